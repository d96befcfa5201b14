//! `vtx scan`

use std::path::PathBuf;

use anyhow::Result;
use vortex_file::Expr;

use crate::convert::ResultArgs;
use crate::formats::read_scan;
use crate::input::name_of;
use crate::source::VortexSource;

const EXAMPLES: &str = "\
Examples:
  vtx scan flights.vortex --limit 10
  vtx scan flights.vortex --columns carrier,dep_delay --where \"origin = 'JFK' AND dep_delay > 600\"
  vtx scan flights.vortex --select 'carrier, distance / air_time * 60 AS mph' --where 'year(time_hour) = 2013'
  vtx scan flights.vortex --rows 5,1,5 --format jsonl
  vtx scan s3://bucket/flights/ --where 'month = 7' -o july.parquet";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A Vortex file, a folder, a glob, a URL, or - for standard input
    source: PathBuf,
    /// The columns to keep; dots reach into structs [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// The columns to compute, as in SQL's SELECT
    #[arg(
        long,
        value_name = "SQL",
        allow_hyphen_values = true,
        conflicts_with = "columns"
    )]
    select: Option<String>,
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
    let condition = args.condition.as_deref().map(Expr::parse).transpose()?;
    let items = args.select.as_deref().map(Expr::parse_list).transpose()?;
    let source = VortexSource::open(&args.source)?;
    let mut scan = source.scan();
    if let Some(names) = &args.columns {
        scan = scan.columns(names);
    }
    if let Some(items) = items {
        scan = scan.select(items);
    }
    if let Some(rows) = &args.rows {
        scan = scan.take(rows);
    }
    if let Some(condition) = condition {
        scan = scan.filter(condition);
    }
    if let Some(limit) = args.limit {
        scan = scan.limit(limit);
    }
    let name = name_of(&args.source, "standard input");
    args.result
        .write(&name, || read_scan(scan, source.metadata()))
}
