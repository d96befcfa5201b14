//! What footers say, in the engine's terms.
//!
//! A table may give a column another type than a file has. The footer speaks of the stored values, so it is heard only
//! if the cast to the table's type leaves them as they are.

use std::cmp::Ordering;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, Result, ScalarValue, Statistics};
use vortex_array::{Array, Context, DType, Value};
use vortex_file::File;

use crate::kernels::Narrowing;
use crate::{casts, schema};

/// One of our values as the engine's, in the usual Arrow type for its dtype.
pub fn scalar(value: &Value, dtype: &DType) -> Option<ScalarValue> {
    let array = Array::constant(dtype.with_nullable(true), value.clone(), 1).ok()?;
    let array = array.to_arrow(&mut Context::default()).ok()?;
    ScalarValue::try_from_array(&array, 0).ok()
}

/// One file's statistics, as they apply to a table's columns.
pub struct FileStatistics<'a> {
    file: &'a File,
    /// The types in which the file is read, before any cast.
    schema: SchemaRef,
}

/// A column of a file whose values are also the table's.
struct StoredColumn<'a> {
    dtype: &'a DType,
    statistics: &'a vortex_file::ColumnStatistics,
}

impl<'a> FileStatistics<'a> {
    pub fn new(file: &'a File) -> Result<Self> {
        let schema = schema::of_file(file)?;
        Ok(Self { file, schema })
    }

    pub fn for_table(&self, table: &Schema) -> Statistics {
        let mut column_statistics = Vec::new();
        let mut total_byte_size = Precision::Inexact(0);
        for field in table.fields() {
            let column = self.for_column(field);
            total_byte_size = total_byte_size.add(&column.byte_size);
            column_statistics.push(column);
        }
        Statistics {
            num_rows: Precision::Exact(self.file.rows()),
            total_byte_size,
            column_statistics,
        }
    }

    fn for_column(&self, field: &Field) -> ColumnStatistics {
        let data_type = field.data_type();
        let mut found = ColumnStatistics::new_unknown();
        let Some((index, _)) = self.schema.fields().find(field.name()) else {
            return found.with_null_count(Precision::Exact(self.file.rows()));
        };
        if let Some(width) = data_type.primitive_width() {
            found.byte_size = Precision::Inexact(width * self.file.rows());
        } else if let Some(bytes) = self.file.statistics()[index].plain_bytes {
            found.byte_size = Precision::Inexact(bytes as usize);
        }

        let Some(column) = self.unchanged_at(index, data_type) else {
            return found;
        };
        let stored = column.statistics;
        // A union's nulls are its members', which the footer does not count.
        if let Some(nulls) = stored.bounds.nulls
            && !matches!(data_type, DataType::Union(..))
        {
            found.null_count = Precision::Exact(nulls);
        }
        // Our bounds leave NaN out, and the engine's do not.
        let may_have_nans = data_type.is_floating() && stored.bounds.nans != Some(0);
        if is_ordered(data_type) && !may_have_nans {
            found.min_value = column.exact_bound(stored.bounds.min.as_ref(), data_type);
            found.max_value = column.exact_bound(stored.bounds.max.as_ref(), data_type);
            if !stored.min_is_exact {
                found.min_value = found.min_value.to_inexact();
            }
            if !stored.max_is_exact {
                found.max_value = found.max_value.to_inexact();
            }
        }
        found
    }

    /// The column, if the file has it and the table's type does not change its values.
    fn unchanged(&self, field: &Field) -> Option<StoredColumn<'a>> {
        let (index, _) = self.schema.fields().find(field.name())?;
        self.unchanged_at(index, field.data_type())
    }

    fn unchanged_at(&self, index: usize, table_type: &DataType) -> Option<StoredColumn<'a>> {
        if !is_lossless(self.schema.field(index).data_type(), table_type) {
            return None;
        }
        Some(StoredColumn {
            dtype: &self.file.dtype().fields()?[index].dtype,
            statistics: &self.file.statistics()[index],
        })
    }
}

impl StoredColumn<'_> {
    fn exact_bound(&self, value: Option<&Value>, data_type: &DataType) -> Precision<ScalarValue> {
        if let Some(value) = value
            && let Some(stored) = scalar(value, self.dtype)
            && let Ok(bound) = stored.cast_to(data_type)
        {
            return Precision::Exact(bound);
        }
        Precision::Absent
    }

    /// Whether the stored integers are those of this type, and need no scaling.
    fn is_stored_as(&self, data_type: &DataType) -> bool {
        scalar(&Value::Null, self.dtype).is_some_and(|null| null.data_type() == *data_type)
    }
}

/// Whether each value of one type is the same value in the other.
fn is_lossless(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (casts::value_type(from), casts::value_type(to)) {
        (Null, _) => true,
        (Timestamp(from_unit, from_zone), Timestamp(to_unit, to_zone)) => {
            from_unit <= to_unit && from_zone == to_zone
        }
        (Int8 | Int16 | Int32 | UInt8 | UInt16 | UInt32, Float64) => true,
        (from, to) if casts::is_binary(from) && casts::is_binary(to) => true,
        (from, to) => casts::keeps_values(from, to),
    }
}

/// Whether the engine orders values of this type as their stored form is ordered.
fn is_ordered(data_type: &DataType) -> bool {
    match data_type {
        DataType::Interval(_) => false,
        DataType::Boolean | DataType::Utf8View | DataType::BinaryView => true,
        other => other.is_primitive(),
    }
}

/// Whether each file has the column in order. Nulls and NaNs, which bounds say nothing of, rule that out.
pub fn is_sorted(files: &[FileStatistics<'_>], field: &Field) -> bool {
    if !is_ordered(field.data_type()) || field.data_type().is_floating() {
        return false;
    }
    files.iter().all(|file| match file.unchanged(field) {
        Some(column) => {
            column.statistics.order.is_some() && column.statistics.bounds.nulls == Some(0)
        }
        None => false,
    })
}

/// How the column can be narrowed, if every file proves its bounds.
pub fn narrowing(files: &[FileStatistics<'_>], field: &Field) -> Option<Narrowing> {
    // Only a file of ours has checksums, and other writers' bounds are not trusted this far.
    if !files
        .iter()
        .all(|statistics| statistics.file.has_checksums())
    {
        return None;
    }
    let columns = files.iter().map(|file| file.unchanged(field));
    let columns = columns.collect::<Option<Vec<_>>>()?;
    let (least, greatest) = overall_bounds(&columns)?;
    let data_type = field.data_type();

    if let (Value::Bytes(least), Value::Bytes(greatest)) = (least, greatest) {
        let mut longest = 0;
        for column in &columns {
            longest = longest.max(column.statistics.longest?);
        }
        return Narrowing::strings(data_type, longest, Some([least, greatest]));
    }
    if !columns.iter().all(|column| column.is_stored_as(data_type)) {
        return None;
    }
    Narrowing::integers(
        data_type,
        least.key()?.to_i128()?,
        greatest.key()?.to_i128()?,
    )
}

/// The least minimum and the greatest maximum, if every column has both.
fn overall_bounds<'a>(columns: &[StoredColumn<'a>]) -> Option<(&'a Value, &'a Value)> {
    let first = &columns.first()?.statistics.bounds;
    let mut least = first.min.as_ref()?;
    let mut greatest = first.max.as_ref()?;
    for column in columns {
        let min = column.statistics.bounds.min.as_ref()?;
        let max = column.statistics.bounds.max.as_ref()?;
        if min.compare(least)? == Ordering::Less {
            least = min;
        }
        if max.compare(greatest)? == Ordering::Greater {
            greatest = max;
        }
    }
    Some((least, greatest))
}
