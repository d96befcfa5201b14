//! The size, statistics and encodings of each column of a file or a dataset.

use std::collections::BTreeMap;

use arrow_array::ArrayRef;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, FieldRef, IntervalUnit};
use vortex_array::arrow::types::value_type;
use vortex_array::{Array, Context, DType, Kind, Result, Value, error};

use crate::file::File;
use crate::read::Scannable;

/// What the footers of a table's files say of one column.
///
/// ```
/// # use vortex_file::arrow_array::record_batch;
/// # use vortex_file::{ColumnSummary, File, WriteOptions};
/// # let batch = record_batch!(("delay", Int32, [4, 75, 120]))?;
/// # let mut writer = WriteOptions::default().writer(Vec::new(), batch.schema())?;
/// # writer.write(&batch)?;
/// # let file = File::from_bytes(writer.finish()?)?;
/// let delay = ColumnSummary::of(&file, 0)?;
/// assert_eq!(delay.text_of(delay.max.as_ref()).as_deref(), Some("120"));
/// let encodings = delay.encodings()?;
/// assert_eq!(encodings.iter().map(|(_, bytes)| bytes).sum::<u64>(), delay.bytes);
/// # Ok::<(), vortex_file::Error>(())
/// ```
pub struct ColumnSummary {
    /// Its name and its type in Arrow.
    pub field: FieldRef,
    /// The type that is stored.
    pub dtype: DType,
    /// The size of its values in the files.
    pub bytes: u64,
    /// About how many bytes they take uncompressed.
    pub plain_bytes: Option<u64>,
    /// The number of nulls.
    pub nulls: Option<usize>,
    /// No value is below this, apart from nulls and NaNs. For long strings it is not one of them.
    pub min: Option<Value>,
    /// No value is above this, likewise.
    pub max: Option<Value>,
    /// Whether it is known to be sorted, which it is only in a table of one file.
    pub is_sorted: bool,
    /// Its index, if any file has one.
    pub index: Option<IndexSummary>,
    /// Each file that stores it, and its position there.
    places: Vec<(File, usize)>,
}

/// A column's index, in all the files that have it.
#[derive(Clone, Copy, Debug, Default)]
pub struct IndexSummary {
    /// Its size.
    pub bytes: u64,
    /// The number of those files.
    pub files: usize,
    /// The number of their rows.
    pub rows: usize,
}

/// Where `file` stores the column `name`, which is at `position` in the table.
fn position_in(file: &File, name: &str, position: usize) -> Option<usize> {
    let fields = file.dtype().fields()?;
    // Another writer's file may have two columns of one name.
    if fields.get(position).is_some_and(|own| own.name == name) {
        return Some(position);
    }
    fields.iter().position(|own| own.name == name)
}

impl ColumnSummary {
    /// That of the column at `position`. It opens all the table's files, and reads nothing but their footers.
    pub fn of(table: &dyn Scannable, position: usize) -> Result<Self> {
        let Some(stored) = table.dtype().fields().unwrap_or_default().get(position) else {
            return Err(error!(OutOfBounds, "there is no column {position}"));
        };
        let all = table.files(None)?;
        let bounds = all.bounds(position);
        let mut summary = Self {
            field: table.shapes().column(position)?.field().clone(),
            dtype: stored.dtype.clone(),
            bytes: 0,
            plain_bytes: Some(0),
            nulls: bounds.nulls,
            min: bounds.min,
            max: bounds.max,
            is_sorted: false,
            index: None,
            places: Vec::new(),
        };
        for file in all.files() {
            if let Some(own_position) = position_in(&file, &stored.name, position) {
                summary.add(file, own_position)?;
            }
        }
        summary.is_sorted &= all.files().len() == 1;
        Ok(summary)
    }

    fn add(&mut self, file: File, position: usize) -> Result<()> {
        self.bytes += file.column_bytes(position)?;
        let statistics = &file.statistics()[position];
        let dtype = &file.dtype().fields().unwrap_or_default()[position].dtype;
        let by_width = |width: usize| (width as u64).saturating_mul(file.rows() as u64);
        let plain = statistics.plain_bytes.or(dtype.width().map(by_width));
        self.plain_bytes = match (self.plain_bytes, plain) {
            (Some(so_far), Some(plain)) => Some(so_far.saturating_add(plain)),
            _ => None,
        };
        self.is_sorted = statistics.order.is_some();
        if let Some(bytes) = file.index_bytes(position) {
            let index = self.index.get_or_insert_default();
            index.bytes += bytes;
            index.files += 1;
            index.rows += file.rows();
        }
        self.places.push((file, position));
        Ok(())
    }

    /// The uncompressed size over the stored one.
    pub fn ratio(&self) -> Option<f64> {
        let plain = self.plain_bytes.filter(|_| self.bytes > 0)?;
        Some(plain as f64 / self.bytes as f64)
    }

    /// The [label](crate::Segment::label) of each cascade and the bytes in it, most first. This reads a little of
    /// each segment.
    pub fn encodings(&self) -> Result<Vec<(String, u64)>> {
        let mut sizes = BTreeMap::<String, u64>::new();
        for (file, position) in &self.places {
            for segment in file.segments(*position)? {
                *sizes.entry(segment.label()).or_default() +=
                    segment.bytes.end - segment.bytes.start;
            }
        }
        let mut sizes = Vec::from_iter(sizes);
        sizes.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
        Ok(sizes)
    }

    /// Its type as Arrow names it. An extension type has its own name in front.
    pub fn type_name(&self) -> String {
        if matches!(self.dtype.storage_kind(), Kind::Unsupported(_)) {
            return self.dtype.to_string();
        }
        let data_type = self.field.data_type();
        match self.field.extension_type_name() {
            Some(extension) => format!("{extension}({data_type})"),
            None => data_type.to_string(),
        }
    }

    /// A bound of the column, or of a zone of it, as an Arrow array of one value. That is null for an unknown bound.
    pub fn arrow_of(&self, bound: Option<&Value>) -> Result<ArrayRef> {
        let value = bound.cloned().unwrap_or(Value::Null);
        let stored = Array::constant(self.dtype.with_nullable(true), value, 1)?;
        let stored = stored.to_arrow(&mut Context::default())?;
        match value_type(self.field.data_type()) {
            // These are stored as plain integers.
            with_unit @ (DataType::Duration(_) | DataType::Interval(IntervalUnit::YearMonth)) => {
                Ok(arrow_cast::cast(&stored, with_unit)?)
            }
            _ => Ok(stored),
        }
    }

    /// Such a bound as text, if it has any.
    pub fn text_of(&self, bound: Option<&Value>) -> Option<String> {
        let array = self.arrow_of(Some(bound?)).ok()?;
        array_value_to_string(&array, 0).ok()
    }
}
