//! The formats, each of which opens as a [`Source`] of batches or is created as a [`Sink`] for them.

mod guard;
mod ipc;
mod nested;
mod parquet;
mod table;
mod vortex;

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use vortex_text::TextFormat;

pub use self::vortex::read_scan;
pub use crate::batches::{Sink, Source};
use crate::input::Input;
use crate::output::Output;
use crate::report::WrongUsage;
use crate::text::{self, TextOptions};

/// A format's name and aliases are also its file extensions.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Vortex,
    #[value(alias = "pq")]
    Parquet,
    #[value(aliases = ["arrows", "feather", "ipc"])]
    Arrow,
    Csv,
    #[value(alias = "tab")]
    Tsv,
    #[value(alias = "ndjson")]
    Jsonl,
    Table,
}

/// The options of a table that is written. Each format heeds its own.
pub struct SinkOptions<'a> {
    pub compact: bool,
    pub text: &'a TextOptions,
}

impl Format {
    /// The format that the extension of `path` names. `option` is the other way to name it.
    pub fn of(path: &Path, option: &str) -> Result<Self, WrongUsage> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        if let Ok(format) = Self::from_str(&extension, true) {
            return Ok(format);
        }
        let names: Vec<_> = Self::readable_names()
            .map(|name| name.get_name().to_owned())
            .collect();
        Err(WrongUsage(format!(
            "{}: no known extension; name the format: {option} {}",
            path.display(),
            names.join("|")
        )))
    }

    /// Parses the name of a format that can be read.
    pub fn readable() -> impl TypedValueParser<Value = Self> {
        PossibleValuesParser::new(Self::readable_names())
            .try_map(|name| Self::from_str(&name, true))
    }

    fn readable_names() -> impl Iterator<Item = PossibleValue> {
        Self::value_variants()
            .iter()
            .filter(|format| **format != Self::Table)
            .filter_map(Self::to_possible_value)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Jsonl | Self::Table)
    }

    pub fn open(self, input: Input, options: &TextOptions) -> Result<Source> {
        match self {
            Self::Vortex => {
                let file = input.into_vortex()?;
                read_scan(file.scan(), file.metadata().clone())
            }
            Self::Parquet => parquet::open(input.into_file()?),
            Self::Arrow => ipc::open(input),
            Self::Csv => text::open(input, TextFormat::Csv, options),
            Self::Tsv => text::open(input, TextFormat::Tsv, options),
            Self::Jsonl => text::open(input, TextFormat::JsonLines, options),
            Self::Table => Err(WrongUsage("a printed table cannot be read back".into()).into()),
        }
    }

    pub fn create(
        self,
        output: Output,
        source: &Source,
        options: &SinkOptions,
    ) -> Result<Box<dyn Sink>> {
        let schema = source.reader.schema();
        Ok(match self {
            Self::Vortex => vortex::sink(output, source, options.compact)?,
            Self::Parquet => Box::new(parquet::ParquetSink::new(output, &schema)?),
            Self::Arrow => Box::new(ipc::IpcSink::new(output, &schema)?),
            Self::Csv => text::sink(output, &schema, TextFormat::Csv, options.text)?,
            Self::Tsv => text::sink(output, &schema, TextFormat::Tsv, options.text)?,
            Self::Jsonl => text::sink(output, &schema, TextFormat::JsonLines, options.text)?,
            Self::Table => Box::new(table::TableSink::new(output, schema)),
        })
    }
}
