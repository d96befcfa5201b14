//! `vtx inspect`

mod html;
mod text;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use arrow_cast::display::array_value_to_string;
use indexmap::IndexMap;
use serde::Serialize;
use vortex_file::array::{self, Array, DType, Value};
use vortex_file::{File, Purpose, Segment};

use crate::input::{name_of, open_vortex};
use crate::output::{Output, StandardOutput};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  vtx inspect flights.vortex\n  vtx inspect flights.vortex --html flights.html"
)]
pub struct Args {
    /// The Vortex file, a URL, or - for standard input
    file: PathBuf,
    /// Print JSON for scripts
    #[arg(long)]
    json: bool,
    /// Write a page that shows where the bytes go, and each zone's range
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(long, short)]
    force: bool,
}

#[derive(Serialize)]
struct Report {
    name: String,
    rows: usize,
    bytes: u64,
    checksums: bool,
    metadata: BTreeMap<String, String>,
    schema_metadata: BTreeMap<String, String>,
    columns: Vec<Column>,
}

#[derive(Serialize)]
struct Column {
    name: String,
    dtype: String,
    arrow_type: String,
    bytes: u64,
    /// The uncompressed size over the stored one.
    ratio: Option<f64>,
    nulls: Option<usize>,
    /// Bounds, which for long strings are not values.
    min: Option<String>,
    max: Option<String>,
    sorted: bool,
    /// The bytes in each cascade, most first.
    encodings: IndexMap<String, u64>,
    #[serde(skip)]
    segments: Vec<Segment>,
}

fn shown(value: Option<&Value>, dtype: &DType) -> Option<String> {
    let array = Array::constant(dtype.clone(), value?.clone(), 1)
        .ok()?
        .to_arrow(&mut array::Context::default())
        .ok()?;
    array_value_to_string(&array, 0).ok()
}

fn label(segment: &Segment) -> String {
    let part = match segment.purpose {
        Purpose::Data => "",
        Purpose::Values => "dictionary: ",
        Purpose::Codes => "codes: ",
        Purpose::Validity => "validity: ",
    };
    format!("{part}{}", segment.cascade)
}

impl Report {
    fn of(file: &File, name: String) -> Result<Self> {
        let (schema, fields) = (file.schema()?, file.dtype().fields().unwrap_or_default());
        let columns =
            fields
                .iter()
                .zip(file.statistics())
                .enumerate()
                .map(|(index, (field, statistics))| {
                    let (segments, mut encodings) = (file.segments(index)?, IndexMap::new());
                    for segment in &segments {
                        *encodings.entry(label(segment)).or_default() +=
                            segment.bytes.end - segment.bytes.start;
                    }
                    encodings.sort_by(|_, left: &u64, _, right| right.cmp(left));
                    let bytes = encodings.values().sum();
                    let plain = statistics.plain_bytes.or(field
                        .dtype
                        .width()
                        .map(|width| (width * file.rows()) as u64));
                    Ok(Column {
                        name: field.name.clone(),
                        dtype: field.dtype.to_string(),
                        arrow_type: schema.field(index).data_type().to_string(),
                        bytes,
                        ratio: plain
                            .filter(|_| bytes > 0)
                            .map(|plain| plain as f64 / bytes as f64),
                        nulls: statistics.bounds.nulls,
                        min: shown(statistics.bounds.min.as_ref(), &field.dtype),
                        max: shown(statistics.bounds.max.as_ref(), &field.dtype),
                        sorted: statistics.order.is_some(),
                        encodings,
                        segments,
                    })
                });
        Ok(Self {
            name,
            rows: file.rows(),
            bytes: file.size(),
            checksums: file.has_checksums(),
            metadata: file.metadata().clone(),
            schema_metadata: schema.metadata().clone().into_iter().collect(),
            columns: columns.collect::<Result<_>>()?,
        })
    }

    fn headline(&self) -> String {
        let (rows, size) = (
            indicatif::HumanCount(self.rows as u64),
            indicatif::DecimalBytes(self.bytes),
        );
        format!(
            "{rows} rows, {} columns, {size}, {} checksums",
            self.columns.len(),
            if self.checksums { "with" } else { "no" }
        )
    }
}

pub fn run(args: &Args) -> Result<()> {
    let file = open_vortex(&args.file)?;
    let report = Report::of(&file, name_of(&args.file, "standard input"))?;
    if let Some(path) = &args.html {
        let page = html::page(&report, &file)?.into_string();
        let write =
            |mut output: Output| output.write_all(page.as_bytes()).map(|()| output)?.commit();
        Output::create(path, args.force)
            .and_then(write)
            .with_context(|| name_of(path, "standard output"))?;
    }
    match (args.json, &args.html) {
        (true, _) => Ok(writeln!(
            StandardOutput,
            "{}",
            serde_json::to_string_pretty(&report)?
        )?),
        (false, None) => text::print(&report),
        (false, Some(_)) => Ok(()),
    }
}
