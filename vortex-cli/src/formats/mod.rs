//! The formats, each of which opens as a [`Source`] of batches or is created as a [`Sink`] for them.

mod guard;
mod ipc;
mod nested;
mod parquet;
mod table;
mod vortex;

use std::fmt;
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use vortex_file::{StringForm, display_name, without_query};
use vortex_text::{Compression, TextFormat};

pub use self::ipc::open as open_ipc;
pub use self::parquet::ParquetFile;
pub use self::vortex::{IndexChoice, read_scan};
use crate::batches::{Sink, Source};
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
    Json,
    Table,
}

/// The options of a table that is written. Each format heeds its own.
pub struct SinkOptions<'a> {
    pub compact: bool,
    pub indexes: &'a IndexChoice,
    pub text: &'a TextOptions,
}

impl Format {
    /// The format that the extension of `path` names, if that can be read. Text may have `.gz` or `.zst` after it.
    pub fn by_extension(path: &Path) -> Option<Self> {
        let path = without_query(path);
        if Compression::of_path(path) != Compression::None {
            let format = Self::named_by(path.file_stem()?.as_ref())?;
            return format.text_format().is_some().then_some(format);
        }
        Self::named_by(path).filter(|format| *format != Self::Table)
    }

    fn named_by(path: &Path) -> Option<Self> {
        Self::from_str(without_query(path).extension()?.to_str()?, true).ok()
    }

    /// The format of a file that must have one. `option` is the other way to name it.
    pub fn of(path: &Path, option: &str) -> Result<Self, WrongUsage> {
        if let Some(format) = Self::by_extension(path).or(Self::named_by(path)) {
            return Ok(format);
        }
        let names: Vec<_> = Self::readable_names()
            .map(|name| name.get_name().to_owned())
            .collect();
        Err(WrongUsage(format!(
            "{}: no known extension; name the format: {option} {}",
            display_name(path),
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
        self.text_format().is_some() || self == Self::Table
    }

    pub fn text_format(self) -> Option<TextFormat> {
        match self {
            Self::Csv => Some(TextFormat::Csv),
            Self::Tsv => Some(TextFormat::Tsv),
            Self::Jsonl => Some(TextFormat::JsonLines),
            Self::Json => Some(TextFormat::Json),
            Self::Vortex | Self::Parquet | Self::Arrow | Self::Table => None,
        }
    }

    /// The form in which text and bytes are cheapest to write.
    pub fn strings(self) -> StringForm {
        match self {
            Self::Arrow | Self::Table => StringForm::AsWritten,
            _ => StringForm::Views,
        }
    }

    /// The extension of `path` says whether text is compressed.
    pub fn create(
        self,
        output: Output,
        path: &Path,
        source: &Source,
        options: &SinkOptions,
    ) -> Result<Box<dyn Sink>> {
        let schema = &source.schema;
        if let Some(format) = self.text_format() {
            return text::sink(
                output,
                schema,
                format,
                Compression::of_path(without_query(path)),
                options.text,
            );
        }
        Ok(match self {
            Self::Vortex => vortex::sink(output, source, options.compact, options.indexes)?,
            Self::Parquet => Box::new(parquet::ParquetSink::new(
                output,
                &source.schema_with_pairs(),
            )?),
            Self::Arrow => Box::new(ipc::IpcSink::new(output, &source.schema_with_pairs())?),
            _ => Box::new(table::TableSink::new(output, schema.clone())),
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().expect("every format has a name");
        formatter.write_str(value.get_name())
    }
}
