//! `vtx scan`

use std::path::{Path, PathBuf};

use anyhow::Result;
use vortex_dataset::RangeLabels;
use vortex_file::Expr;

use crate::export::ResultArgs;
use crate::formats::{Format, read_scan};
use crate::input::name_of;
use crate::inputs::{Inputs, Listed};
use crate::piecewise::Query;
use crate::source::VortexSource;
use crate::text::TextOptions;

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
    /// A file of any format, a folder, a glob, a URL, or - for Vortex on standard input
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
    let query = Query {
        columns: args.columns.clone(),
        items: args.select.as_deref().map(Expr::parse_list).transpose()?,
        condition: args.condition.as_deref().map(Expr::parse).transpose()?,
        rows: args.rows.clone(),
        limit: args.limit,
    };
    let opened = open(&args.source)?;
    args.result.write(|strings| {
        let mut result = match opened {
            Opened::Vortex(source) => {
                read_scan(query.narrow(source.scan()), source.metadata(), strings)?
            }
            Opened::Other(listed) => {
                let inputs = Inputs::new(listed, &TextOptions::default())?;
                query.run(&inputs, &name_of(&args.source, "standard input"), strings)?
            }
        };
        if args.rows.is_some() {
            result.schema = RangeLabels::dropped_from(&result.schema);
        }
        Ok(result)
    })
}

enum Opened {
    Vortex(VortexSource),
    Other(Listed),
}

/// Vortex is tried first unless the extension speaks against it, so that a dataset is listed only once.
fn open(path: &Path) -> Result<Opened> {
    if Format::by_extension(path).is_some_and(|format| format != Format::Vortex) {
        return Ok(match Listed::unless_vortex(path)? {
            Some(listed) => Opened::Other(listed),
            None => Opened::Vortex(VortexSource::open(path)?),
        });
    }
    match VortexSource::open(path) {
        Ok(source) => Ok(Opened::Vortex(source)),
        Err(error) => match Listed::unless_vortex(path) {
            Ok(Some(listed)) => Ok(Opened::Other(listed)),
            _ => Err(error),
        },
    }
}
