//! `vtx delete` and `vtx optimize`, and what they share with `vtx convert` into a folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use indicatif::{HumanCount, ProgressBar};
use vortex_dataset::{ChangeOptions, Changed, Dataset};
use vortex_file::{Compressor, Expr, SortKey};

use crate::{report, signals};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  vtx delete flights/ --where \"carrier = 'OO'\"
  vtx delete s3://bucket/flights/ --where 'year < 2020'")]
pub struct DeleteArgs {
    /// A folder of Vortex files, local or at a URL
    folder: PathBuf,
    /// Delete the rows for which this SQL condition is true
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    condition: String,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  vtx optimize flights/
  vtx optimize flights/ --index tailnum
  vtx optimize flights/ --sort-by 'carrier,dep_delay desc'")]
pub struct OptimizeArgs {
    /// A folder of Vortex files, local or at a URL
    folder: PathBuf,
    /// Sort each partition by these columns, each of which `desc` may follow
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    sort_by: Vec<String>,
    /// Index these columns too, in every file
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    index: Vec<String>,
    /// Make the rewritten files as small as can be, which takes longer to read
    #[arg(long)]
    compact: bool,
}

/// Options with which `bar` counts the rows that are written, and Ctrl-C undoes the change.
pub fn options(bar: &ProgressBar) -> ChangeOptions {
    let bar = bar.downgrade();
    let count_rows = move |rows| {
        if let Some(bar) = bar.upgrade() {
            bar.inc(rows as u64);
        }
    };
    let mut options = ChangeOptions {
        progress: Some(Arc::new(count_rows)),
        ..ChangeOptions::default()
    };
    options.writing.interrupt = signals::stop_gently();
    options
}

/// The items of a list such as `a, b`.
pub fn column_names(items: &[String]) -> Vec<String> {
    items.iter().map(|item| item.trim().to_owned()).collect()
}

fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", HumanCount(count as u64))
}

/// Says how many rows and files have changed.
pub fn report(changed: &Changed, started: Instant) {
    report::say(format_args!(
        "{} added, {} removed; {} added, {} removed; in {:.2} s",
        counted(changed.rows_added, "row"),
        HumanCount(changed.rows_removed as u64),
        counted(changed.files_added, "file"),
        HumanCount(changed.files_removed as u64),
        started.elapsed().as_secs_f64()
    ));
}

fn run(
    folder: &Path,
    change: impl FnOnce(ChangeOptions, &mut Dataset) -> vortex_file::Result<Changed>,
) -> Result<()> {
    let started = Instant::now();
    let bar = report::progress();
    let mut table = Dataset::open(folder)?;
    let changed = change(options(&bar), &mut table)?;
    drop(bar);
    report(&changed, started);
    Ok(())
}

pub fn delete(args: &DeleteArgs) -> Result<()> {
    let condition = Expr::parse(&args.condition)?;
    run(&args.folder, |options, table| {
        options.delete(table, condition)
    })
}

pub fn optimize(args: &OptimizeArgs) -> Result<()> {
    run(&args.folder, |mut options, table| {
        options.writing.sort_by = args.sort_by.iter().cloned().map(SortKey::from).collect();
        options.writing.index = column_names(&args.index);
        if args.compact {
            options.writing.compressor = Compressor::compact();
        }
        options.optimize(table)
    })
}
