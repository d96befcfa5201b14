//! `vtx scan`

use std::path::PathBuf;

use anyhow::Result;
use vortex_file::Expr;

use crate::convert::ResultArgs;
use crate::formats::vortex_source;
use crate::input::{name_of, open_vortex};

const EXAMPLES: &str = "\
Examples:
  vtx scan flights.vortex --limit 10
  vtx scan flights.vortex --columns carrier,dep_delay --where \"origin = 'JFK' AND dep_delay > 600\"
  vtx scan flights.vortex --rows 5,1,5 --format jsonl
  vtx scan s3://bucket/flights.vortex --where 'month = 7' -o july.parquet";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The Vortex file, a URL, or - for standard input
    file: PathBuf,
    /// The columns to keep; dots reach into structs [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Keep the rows for which this SQL condition is true
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    condition: Option<String>,
    /// Look only at these rows, counted from 0, in this order
    #[arg(long, value_name = "5,1,5", value_delimiter = ',')]
    rows: Option<Vec<usize>>,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    result: ResultArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let (condition, file) = (
        args.condition.as_deref().map(Expr::parse).transpose()?,
        open_vortex(&args.file)?,
    );
    args.result
        .write(&name_of(&args.file, "standard input"), || {
            vortex_source(&file, |scan| {
                let scan = args
                    .columns
                    .iter()
                    .fold(scan, |scan, names| scan.columns(names));
                let scan = args.rows.iter().fold(scan, |scan, rows| scan.take(rows));
                condition
                    .into_iter()
                    .fold(scan, |scan, it| scan.filter(it))
                    .limit(args.limit.unwrap_or(usize::MAX))
            })
        })
}
