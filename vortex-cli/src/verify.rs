//! `vtx verify`

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indicatif::HumanCount;

use crate::input::{name_of, open_vortex};
use crate::report::{self, printable};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  vtx verify archive/*.vortex")]
pub struct Args {
    /// The Vortex files or URLs
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

fn verify(path: &Path) -> Result<String> {
    let file = open_vortex(path)?;
    file.verify()?;
    let how = match file.has_checksums() {
        true => "every byte matches its checksum",
        false => "but it has no checksums, so only its structure was checked",
    };
    Ok(format!(
        "{}: ok, {} rows, {how}",
        name_of(path, "standard input"),
        HumanCount(file.rows() as u64)
    ))
}

pub fn run(args: &Args) -> Result<()> {
    let mut failed = 0;
    for path in &args.files {
        match verify(path) {
            // A closed pipe must not end the run, whose exit status would then say that all is well.
            Ok(line) => drop(writeln!(stdout(), "{}", printable(&line))),
            Err(error) if args.files.len() == 1 => return Err(error),
            Err(error) => {
                report::failure(&error);
                failed += 1;
            }
        }
    }
    if failed > 0 {
        bail!("{failed} of {} files failed", args.files.len());
    }
    Ok(())
}
