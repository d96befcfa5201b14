//! `vtx verify`

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indicatif::HumanCount;
use vortex_dataset::Listing;
use vortex_file::{Session, as_url};

use crate::input::{name_of, open_vortex};
use crate::report::{self, printable};
use crate::source::is_single;

/// Files are checked side by side, this many at a time, and reported in order.
const FILES_AT_ONCE: usize = 256;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  vtx verify flights.vortex\n  vtx verify archive/ s3://bucket/flights/"
)]
pub struct Args {
    /// Vortex files, folders, globs or URLs
    #[arg(value_name = "SOURCE", required = true)]
    sources: Vec<PathBuf>,
}

/// Each file is opened on its own, so that one with a damaged footer does not keep the others from being checked.
fn files_of(source: &Path, session: &Session) -> Result<Vec<PathBuf>> {
    if is_single(source) && as_url(source).is_none() {
        return Ok(vec![source.into()]);
    }
    let files = Listing::into_files(vec![Listing::of(source, session)?]);
    Ok(files.iter().map(|file| file.entry.path().into()).collect())
}

fn verify(path: &Path) -> Result<String> {
    let file = open_vortex(path)?;
    file.verify()?;
    let how = if file.has_checksums() {
        "every byte matches its checksum"
    } else {
        "but it has no checksums, so only its structure was checked"
    };
    let name = name_of(path, "standard input");
    let rows = HumanCount(file.rows() as u64);
    Ok(format!("{name}: ok, {rows} rows, {how}"))
}

pub fn run(args: &Args) -> Result<()> {
    let session = Session::default();
    let mut files = Vec::new();
    let mut failed = 0;
    for source in &args.sources {
        match files_of(source, &session) {
            Ok(found) => files.extend(found),
            Err(error) if args.sources.len() == 1 => return Err(error),
            Err(error) => {
                report::failure(&error);
                failed += 1;
            }
        }
    }
    let total = files.len() + failed;
    for some in files.chunks(FILES_AT_ONCE) {
        for outcome in session.parallel_map(some, |path| verify(path)) {
            match outcome {
                // A closed pipe must not end the run, whose exit status would then say that all is well.
                Ok(line) => drop(writeln!(stdout(), "{}", printable(&line))),
                Err(error) if total == 1 => return Err(error),
                Err(error) => {
                    report::failure(&error);
                    failed += 1;
                }
            }
        }
    }
    if failed > 0 {
        bail!("{failed} of {total} files failed");
    }
    Ok(())
}
