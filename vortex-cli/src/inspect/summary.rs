//! What there is to say of a file or a dataset, and of each column, as text and as JSON.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use indexmap::IndexMap;
use indicatif::{DecimalBytes, HumanCount};
use serde::{Serialize, Serializer};
use vortex_file::{ColumnSummary, File, Scannable};

use crate::source::VortexSource;

pub const HEADINGS: [&str; 7] = ["column", "type", "size", "ratio", "nulls", "min", "max"];
/// The heading that types stand under.
pub const TYPE_HEADING: usize = 1;
/// The headings that numbers stand under.
pub const NUMBER_HEADINGS: Range<usize> = 2..5;

#[derive(Serialize)]
pub struct Summary {
    pub name: String,
    pub rows: usize,
    pub bytes: u64,
    #[serde(serialize_with = "count")]
    pub files: Vec<File>,
    pub checksums: bool,
    pub metadata: BTreeMap<String, String>,
    pub schema_metadata: BTreeMap<String, String>,
    pub columns: Vec<ShownColumn>,
}

/// A column as the JSON has it.
#[derive(Serialize)]
pub struct ShownColumn {
    #[serde(skip)]
    pub summary: ColumnSummary,
    pub name: String,
    #[serde(rename = "type")]
    type_name: String,
    dtype: String,
    arrow_type: String,
    pub bytes: u64,
    ratio: Option<f64>,
    nulls: Option<usize>,
    min: Option<String>,
    max: Option<String>,
    sorted: bool,
    index: Option<ShownIndex>,
    pub encodings: IndexMap<String, u64>,
}

#[derive(Serialize)]
struct ShownIndex {
    bytes: u64,
    files: usize,
    rows: usize,
}

fn count<S: Serializer>(files: &[File], serializer: S) -> Result<S::Ok, S::Error> {
    files.len().serialize(serializer)
}

impl Summary {
    pub fn of(source: &VortexSource, name: String) -> Result<Self> {
        let table: &dyn Scannable = match source {
            VortexSource::File(file) => file,
            VortexSource::Dataset(dataset) => dataset,
        };
        let schema = source.scan().schema()?;
        let all = table.files(None)?;
        let files: Vec<File> = all.files().collect();
        let mut columns = Vec::new();
        for position in 0..schema.fields().len() {
            columns.push(ShownColumn::new(ColumnSummary::of(table, position)?)?);
        }
        Ok(Self {
            name,
            rows: all.rows(),
            bytes: files.iter().map(File::size).sum(),
            checksums: files.iter().all(File::has_checksums),
            files,
            metadata: source.metadata(),
            schema_metadata: schema.metadata().clone().into_iter().collect(),
            columns,
        })
    }

    pub fn headline(&self) -> String {
        let rows = HumanCount(self.rows as u64);
        let columns = self.columns.len();
        let size = DecimalBytes(self.bytes);
        let files = match self.files.len() {
            1 => String::new(),
            count => format!(" in {} files", HumanCount(count as u64)),
        };
        let checksums = match self
            .files
            .iter()
            .filter(|file| file.has_checksums())
            .count()
        {
            0 => "no",
            _ if self.checksums => "with",
            _ => "only some with",
        };
        format!("{rows} rows, {columns} columns, {size}{files}, {checksums} checksums")
    }

    /// The name of each column that has an index, and what there is to say of that.
    pub fn indexes(&self) -> Vec<(&str, String)> {
        let mut indexes = Vec::new();
        for column in &self.columns {
            if let Some(index) = &column.index {
                indexes.push((&*column.name, index.describe(self.files.len())));
            }
        }
        indexes
    }

    /// The writer's pairs, and then those of the Arrow schema.
    pub fn all_metadata(&self) -> impl Iterator<Item = (&String, &String)> {
        self.metadata.iter().chain(&self.schema_metadata)
    }
}

impl ShownIndex {
    fn describe(&self, all_files: usize) -> String {
        let bytes_per_row = self.bytes as f64 / self.rows.max(1) as f64;
        let size = format!(
            "{}, {bytes_per_row:.1} bytes a row",
            DecimalBytes(self.bytes)
        );
        if self.files == all_files {
            return size;
        }
        let files = HumanCount(self.files as u64);
        format!(
            "{size}, in {files} of {} files",
            HumanCount(all_files as u64)
        )
    }
}

impl ShownColumn {
    fn new(summary: ColumnSummary) -> Result<Self> {
        Ok(Self {
            name: summary.field.name().clone(),
            type_name: summary.type_name(),
            dtype: summary.dtype.to_string(),
            arrow_type: summary.field.data_type().to_string(),
            bytes: summary.bytes,
            ratio: summary.ratio(),
            nulls: summary.nulls,
            min: summary.text_of(summary.min.as_ref()),
            max: summary.text_of(summary.max.as_ref()),
            sorted: summary.is_sorted,
            index: summary.index.map(|index| ShownIndex {
                bytes: index.bytes,
                files: index.files,
                rows: index.rows,
            }),
            encodings: summary.encodings()?.into_iter().collect(),
            summary,
        })
    }

    /// What stands under each of [`HEADINGS`].
    pub fn cells(&self) -> [String; HEADINGS.len()] {
        let order = if self.sorted { ", sorted" } else { "" };
        let ratio = self.ratio.map(|ratio| format!("{ratio:.1}"));
        let nulls = self.nulls.map(|nulls| HumanCount(nulls as u64).to_string());
        [
            self.name.clone(),
            format!("{}{order}", self.type_name),
            DecimalBytes(self.bytes).to_string(),
            ratio.unwrap_or_default(),
            nulls.unwrap_or_default(),
            self.min.clone().unwrap_or_default(),
            self.max.clone().unwrap_or_default(),
        ]
    }
}
