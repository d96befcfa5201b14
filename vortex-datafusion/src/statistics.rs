//! What footers say, in the engine's terms.

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use vortex_array::{Array, Context, DType, Value};
use vortex_file::File;

use crate::kernels::Narrowing;

pub fn scalar(value: &Value, dtype: &DType) -> Option<ScalarValue> {
    let array = Array::constant(dtype.with_nullable(true), value.clone(), 1).ok()?;
    ScalarValue::try_from_array(&array.to_arrow(&mut Context::default()).ok()?, 0).ok()
}

/// The stored type and the statistics of a column, if the file has it.
fn column<'a>(
    file: &'a File,
    name: &str,
) -> Option<(&'a DType, &'a vortex_file::ColumnStatistics)> {
    let fields = file.dtype().fields()?;
    fields
        .iter()
        .position(|field| field.name == name)
        .map(|index| (&fields[index].dtype, &file.statistics()[index]))
}

/// Whether the engine orders values of this type as their stored form is ordered, also after widening them.
fn is_ordered(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_primitive() && !matches!(data_type, Interval(_))
        || matches!(data_type, Boolean | Utf8View | BinaryView)
}

pub fn of_file(file: &File, schema: &Schema) -> Statistics {
    let of_column = |field: &Field| {
        let Some((dtype, known)) = column(file, field.name()) else {
            return ColumnStatistics::new_unknown().with_null_count(Precision::Exact(file.rows()));
        };
        let has_bounds = is_ordered(field.data_type())
            && (!field.data_type().is_floating() || known.bounds.nans == Some(0));
        let bound = |value: &Option<Value>, is_exact: bool| {
            let value = value
                .as_ref()
                .filter(|_| has_bounds)
                .and_then(|it| scalar(it, dtype)?.cast_to(field.data_type()).ok());
            value.map_or(
                Precision::Absent,
                if is_exact {
                    Precision::Exact
                } else {
                    Precision::Inexact
                },
            )
        };
        let nulls = known
            .bounds
            .nulls
            .filter(|_| !matches!(field.data_type(), DataType::Union(..)));
        let bytes = field
            .data_type()
            .primitive_width()
            .map(|width| width * file.rows())
            .or(known.plain_bytes.map(|it| it as usize));
        ColumnStatistics {
            null_count: nulls.map_or(Precision::Absent, Precision::Exact),
            min_value: bound(&known.bounds.min, known.min_is_exact),
            max_value: bound(&known.bounds.max, known.max_is_exact),
            byte_size: bytes.map_or(Precision::Absent, Precision::Inexact),
            ..ColumnStatistics::new_unknown()
        }
    };
    let columns: Vec<_> = schema
        .fields()
        .iter()
        .map(|field| of_column(field))
        .collect();
    let total_byte_size = columns.iter().fold(Precision::Inexact(0), |all, column| {
        all.add(&column.byte_size)
    });
    Statistics {
        num_rows: Precision::Exact(file.rows()),
        total_byte_size,
        column_statistics: columns,
    }
}

/// Whether each file has the column in order. Nulls and NaNs, which bounds say nothing of, rule that out.
pub fn is_sorted(files: &[File], field: &Field) -> bool {
    let in_order = |file| {
        column(file, field.name())
            .is_some_and(|(_, it)| it.order.is_some() && it.bounds.nulls == Some(0))
    };
    is_ordered(field.data_type()) && !field.data_type().is_floating() && files.iter().all(in_order)
}

/// How the column can be narrowed, if every file proves its bounds.
pub fn narrowing(files: &[File], field: &Field) -> Option<Narrowing> {
    let all = files
        .iter()
        .map(|file| column(file, field.name()).filter(|_| file.has_checksums()))
        .collect::<Option<Vec<_>>>()?;
    let bounds = all
        .iter()
        .map(|(_, it)| it.bounds.min.as_ref().zip(it.bounds.max.as_ref()))
        .collect::<Option<Vec<_>>>()?;
    let least = bounds.iter().map(|it| it.0).reduce(|a, b| {
        if a.compare(b).is_some_and(|it| it.is_le()) {
            a
        } else {
            b
        }
    })?;
    let most = bounds.iter().map(|it| it.1).reduce(|a, b| {
        if a.compare(b).is_some_and(|it| it.is_ge()) {
            a
        } else {
            b
        }
    })?;
    if let (Value::Bytes(least), Value::Bytes(most)) = (least, most) {
        let longest = all
            .iter()
            .map(|(_, it)| it.longest)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .max()?;
        return Narrowing::strings(field.data_type(), longest, Some([least, most]));
    }
    let is_as_stored = |(dtype, _): &(&DType, _)| {
        scalar(&Value::Null, dtype).is_some_and(|it| it.data_type() == *field.data_type())
    };
    let [least, most] = [least, most].map(|value| value.key()?.to_i128());
    Narrowing::integers(field.data_type(), least?, most?).filter(|_| all.iter().all(is_as_stored))
}
