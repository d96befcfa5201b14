//! What there is to say of a file or a dataset, and of each column.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use arrow_cast::display::array_value_to_string;
use indexmap::IndexMap;
use indicatif::{DecimalBytes, HumanCount};
use serde::{Serialize, Serializer};
use vortex_file::array::{Array, Context, DType, Field, Value};
use vortex_file::{File, Purpose, Scannable, Segment};

use crate::source::VortexSource;

pub const HEADINGS: [&str; 7] = ["column", "type", "size", "ratio", "nulls", "min", "max"];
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
    pub columns: Vec<ColumnSummary>,
}

#[derive(Serialize)]
pub struct ColumnSummary {
    pub name: String,
    dtype: String,
    arrow_type: String,
    pub bytes: u64,
    /// The uncompressed size over the stored one.
    ratio: Option<f64>,
    nulls: Option<usize>,
    /// Bounds, which for long strings are not values.
    min: Option<String>,
    max: Option<String>,
    /// This is known only of one file.
    sorted: bool,
    pub index: Option<IndexSummary>,
    /// The bytes in each cascade, most first.
    pub encodings: IndexMap<String, u64>,
}

/// A column's index, in all the files that have it.
#[derive(Default, Serialize)]
pub struct IndexSummary {
    bytes: u64,
    files: usize,
    rows: usize,
}

fn count<S: Serializer>(files: &[File], serializer: S) -> Result<S::Ok, S::Error> {
    files.len().serialize(serializer)
}

/// A value as text.
pub fn shown(value: Option<&Value>, dtype: &DType) -> Option<String> {
    let array = Array::constant(dtype.clone(), value?.clone(), 1).ok()?;
    let array = array.to_arrow(&mut Context::default()).ok()?;
    array_value_to_string(&array, 0).ok()
}

/// What a segment holds, and in which encodings.
pub fn label(segment: &Segment) -> String {
    let part = match segment.purpose {
        Purpose::Data => "",
        Purpose::Values => "dictionary: ",
        Purpose::Codes => "codes: ",
        Purpose::Validity => "validity: ",
    };
    format!("{part}{}", segment.cascade)
}

/// How one column is stored, in all the files so far.
struct Storage {
    encodings: IndexMap<String, u64>,
    plain_bytes: Option<u64>,
    is_sorted: bool,
    index: Option<IndexSummary>,
}

impl Storage {
    fn add(&mut self, file: &File, index: usize, field: &Field) -> Result<()> {
        for segment in file.segments(index)? {
            let bytes = segment.bytes.end - segment.bytes.start;
            *self.encodings.entry(label(&segment)).or_default() += bytes;
        }
        let statistics = &file.statistics()[index];
        let by_width = |width: usize| (width as u64).saturating_mul(file.rows() as u64);
        let plain = statistics.plain_bytes.or(field.dtype.width().map(by_width));
        self.plain_bytes = match (self.plain_bytes, plain) {
            (Some(so_far), Some(plain)) => Some(so_far.saturating_add(plain)),
            _ => None,
        };
        self.is_sorted = statistics.order.is_some();
        if let Some(bytes) = file.index_bytes(index) {
            let summary = self.index.get_or_insert_default();
            summary.bytes += bytes;
            summary.files += 1;
            summary.rows += file.rows();
        }
        Ok(())
    }
}

/// The storage of each of the table's columns.
fn storage_of(fields: &[Field], files: &[File]) -> Result<Vec<Storage>> {
    let positions: BTreeMap<_, _> = fields.iter().map(|field| &field.name).zip(0..).collect();
    let nothing_yet = |_| Storage {
        encodings: IndexMap::new(),
        plain_bytes: Some(0),
        is_sorted: false,
        index: None,
    };
    let mut columns: Vec<_> = fields.iter().map(nothing_yet).collect();
    for file in files {
        for (index, field) in file.dtype().fields().unwrap_or_default().iter().enumerate() {
            // Another writer's file may have two columns of one name.
            let is_in_place = fields.get(index).is_some_and(|own| own.name == field.name);
            let position = if is_in_place {
                index
            } else {
                positions[&field.name]
            };
            columns[position].add(file, index, field)?;
        }
    }
    Ok(columns)
}

impl Summary {
    pub fn of(source: &VortexSource, name: String) -> Result<Self> {
        let (table, files): (&dyn Scannable, Vec<File>) = match source {
            VortexSource::File(file) => (file, vec![file.clone()]),
            VortexSource::Dataset(dataset) => {
                let files = vortex_file::block_on(dataset.open_files())?;
                (dataset, files.into_iter().cloned().collect())
            }
        };
        let schema = source.scan().schema()?;
        let fields = table.dtype().fields().unwrap_or_default();
        let all = table.files(None)?;
        let mut columns = Vec::new();
        for (index, mut storage) in storage_of(fields, &files)?.into_iter().enumerate() {
            storage
                .encodings
                .sort_by(|_, left, _, right| right.cmp(left));
            let bytes: u64 = storage.encodings.values().sum();
            let Field { name, dtype } = &fields[index];
            let bounds = all.bounds(index);
            columns.push(ColumnSummary {
                name: name.clone(),
                dtype: dtype.to_string(),
                arrow_type: schema.field(index).data_type().to_string(),
                bytes,
                ratio: match storage.plain_bytes {
                    Some(plain) if bytes > 0 => Some(plain as f64 / bytes as f64),
                    _ => None,
                },
                nulls: bounds.nulls,
                min: shown(bounds.min.as_ref(), dtype),
                max: shown(bounds.max.as_ref(), dtype),
                sorted: storage.is_sorted && files.len() == 1,
                index: storage.index,
                encodings: storage.encodings,
            });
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

impl IndexSummary {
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

impl ColumnSummary {
    /// What stands under each of [`HEADINGS`].
    pub fn cells(&self) -> [String; HEADINGS.len()] {
        let order = if self.sorted { ", sorted" } else { "" };
        let ratio = self.ratio.map(|ratio| format!("{ratio:.1}"));
        let nulls = self.nulls.map(|nulls| HumanCount(nulls as u64).to_string());
        [
            self.name.clone(),
            format!("{}{order}", self.dtype),
            DecimalBytes(self.bytes).to_string(),
            ratio.unwrap_or_default(),
            nulls.unwrap_or_default(),
            self.min.clone().unwrap_or_default(),
            self.max.clone().unwrap_or_default(),
        ]
    }
}
