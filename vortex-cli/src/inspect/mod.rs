//! `vtx inspect`

mod html;
mod summary;
mod text;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use self::summary::Summary;
use crate::input::name_of;
use crate::output::{Output, StandardOutput};
use crate::report::WrongUsage;
use crate::source::VortexSource;

const EXAMPLES: &str = "\
Examples:
  vtx inspect flights.vortex
  vtx inspect flights.vortex --html flights.html
  vtx inspect flights/ --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A Vortex file, a folder, a glob, a URL, or - for standard input
    source: PathBuf,
    /// Print JSON for scripts
    #[arg(long)]
    json: bool,
    /// Write a page that shows where one file's bytes go, and each zone's range
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(long, short)]
    force: bool,
}

fn write_page(path: &Path, force: bool, page: &str) -> Result<()> {
    let mut output = Output::create(path, force)?;
    output.write_all(page.as_bytes())?;
    output.commit()?;
    Ok(())
}

pub fn run(args: &Args) -> Result<()> {
    let source = VortexSource::open(&args.source)?;
    let summary = Summary::of(&source, name_of(&args.source, "standard input"))?;
    if let Some(path) = &args.html {
        let [file] = &summary.files[..] else {
            bail!(WrongUsage("--html shows one file, and this is many".into()));
        };
        let own = Summary::of(&VortexSource::File(file.clone()), summary.name.clone())?;
        let page = html::page(&own, file)?.into_string();
        write_page(path, args.force, &page).with_context(|| name_of(path, "standard output"))?;
    }
    if args.json {
        writeln!(
            StandardOutput,
            "{}",
            serde_json::to_string_pretty(&summary)?
        )?;
    } else if args.html.is_none() {
        text::print(&summary)?;
    }
    Ok(())
}
