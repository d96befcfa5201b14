//! Finding the table's columns in one file.

use std::sync::Arc;

use arrow_schema::DataType;
use vortex_array::arrow::types::contains;
use vortex_array::{Result, Value, ensure};
use vortex_file::{ColumnOrigin, File, Scannable};

use crate::conversion::ByArrow;
use crate::names::id_in;
use crate::table_schema::TableSchema;

/// Bounds have at most 64 bytes, and end with a whole character.
const LEAST_CUT_BYTES: usize = 60;

/// Whether a column has no values at all, so that its type does not matter.
pub fn is_all_null(file: &File, column: usize) -> bool {
    file.rows() == 0 || file.statistics()[column].bounds.nulls == Some(file.rows())
}

/// Whether a column's type has no bearing on the table's. A change writes a file without rows only to keep a schema,
/// so its types count.
pub fn is_untyped(file: &File, column: usize) -> bool {
    let keeps_a_schema = file.rows() == 0 && id_in(file.name()).is_some();
    is_all_null(file, column) && !keeps_a_schema
}

/// Whether the dtype that these are stored as also stands for Arrow types that mean something else.
fn shares_its_dtype(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(
        data_type,
        FixedSizeBinary(_) | Interval(_) | Duration(_) | Union(..)
    )
}

/// Whether other writers may store values of this type that Arrow forbids.
fn needs_a_check(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::Time32(_) | DataType::Time64(_) | DataType::Date64
    )
}

/// How the column at `index` of `file` becomes the table's column at `position`, unless it is that already.
pub fn conversion(
    file: &File,
    index: usize,
    schema: &TableSchema,
    position: usize,
) -> Result<Option<ByArrow>> {
    let shape = file.shapes().column(index)?;
    let own = shape.field();
    let own_dtype = &file.dtype().fields().unwrap_or_default()[index].dtype;
    let target = &schema.arrow.fields()[position];
    let target_dtype = &schema.dtype.fields().unwrap_or_default()[position].dtype;

    let is_stored_alike = own_dtype.kind() == target_dtype.kind()
        && (target_dtype.is_nullable() || !own_dtype.is_nullable());
    let is_ambiguous = |field: &arrow_schema::Field| contains(field.data_type(), shares_its_dtype);
    let means_the_same = own.extension_type_name() == target.extension_type_name()
        && own.extension_type_metadata() == target.extension_type_metadata()
        && (own.data_type() == target.data_type() || !is_ambiguous(own) && !is_ambiguous(target));
    let is_trusted = file.has_checksums() || !contains(own.data_type(), needs_a_check);
    if is_stored_alike && means_the_same && is_trusted {
        return Ok(None);
    }
    Ok(Some(ByArrow {
        stored: shape.clone(),
        stored_dtype: own_dtype.clone(),
        target: target.clone(),
        registry: schema.registry.clone(),
    }))
}

/// Where files with the schema of `file` have each of the table's columns. Those that they lack are null.
pub fn by_schema(file: &File, schema: &TableSchema) -> Result<Vec<ColumnOrigin>> {
    let mut origins = vec![ColumnOrigin::Constant(Value::Null); schema.arrow.fields().len()];
    for (index, field) in file.dtype().fields().unwrap_or_default().iter().enumerate() {
        if let Some(position) = schema.position(&field.name) {
            ensure!(
                matches!(origins[position], ColumnOrigin::Constant(_)),
                Invalid,
                "two columns are named {:?}, and those of a dataset match by name",
                field.name
            );
            origins[position] = match conversion(file, index, schema, position)? {
                Some(conversion) => ColumnOrigin::Converted(index, Arc::new(conversion)),
                None => ColumnOrigin::Stored(index),
            };
        }
    }
    Ok(origins)
}

/// Whether the statistics of `file` show that the column which it has at `origin` is not all `value`.
pub fn is_known_to_differ(file: &File, origin: &ColumnOrigin, value: &Value) -> bool {
    let (ColumnOrigin::Stored(column) | ColumnOrigin::Converted(column, _)) = origin else {
        return false;
    };
    if is_all_null(file, *column) {
        return false;
    }
    let mut bounds = file.statistics()[*column].bounds.clone();
    if let ColumnOrigin::Converted(_, conversion) = origin {
        bounds = conversion.convert_bounds(bounds);
    }
    // The bounds of long strings are cut short, and lie around the value.
    let is_cut =
        |bound: &Value| matches!(bound, Value::Bytes(bytes) if bytes.len() >= LEAST_CUT_BYTES);
    let mut known = bounds.min.iter().chain(&bounds.max);
    known.any(|bound| bound != value && !is_cut(bound))
}

/// Makes `origins`, which come from [`by_schema`] and the file's partition, right for this very file.
pub fn settle_nulls(origins: &mut [ColumnOrigin], file: &File, schema: &TableSchema) -> Result<()> {
    for (origin, field) in origins
        .iter_mut()
        .zip(schema.dtype.fields().unwrap_or_default())
    {
        if let ColumnOrigin::Converted(index, _) = origin
            && is_all_null(file, *index)
        {
            *origin = ColumnOrigin::Constant(Value::Null);
        }
        let is_null = matches!(origin, ColumnOrigin::Constant(Value::Null));
        ensure!(
            !is_null || field.dtype.is_nullable() || file.rows() == 0,
            Invalid,
            "column {:?} has no values here, and may not be null",
            field.name
        );
    }
    Ok(())
}
