//! Converting row by row, with an error for the first value that would change.

use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray, make_array};
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;
use vortex_buffer::{Error, Result, error};

/// A message shows this many characters of a value.
const SHOWN_CHARACTERS: usize = 60;

pub(super) fn no_conversion() -> Error {
    error!(Invalid, "they hold different kinds of values")
}

pub(super) fn would_change(source: &dyn Array, row: usize) -> Error {
    let value = array_value_to_string(source, row).unwrap_or_default();
    let shown: String = value.chars().take(SHOWN_CHARACTERS).collect();
    error!(Invalid, "the value {shown:?} would change")
}

/// Checks that `is_kept` holds for each row of `source` that is not null.
pub(super) fn check_rows(source: &dyn Array, is_kept: impl Fn(usize) -> bool) -> Result<()> {
    let nulls = source.nulls();
    let is_null = |row| nulls.is_some_and(|nulls| nulls.is_null(row));
    match (0..source.len()).find(|&row| !is_null(row) && !is_kept(row)) {
        Some(row) => Err(would_change(source, row)),
        None => Ok(()),
    }
}

/// The result of `convert` for each row of `source` that is not null. `None` says that the value would change.
pub(super) fn map_rows<T: ArrowPrimitiveType>(
    source: &dyn Array,
    convert: impl Fn(usize) -> Option<T::Native>,
) -> Result<PrimitiveArray<T>> {
    let nulls = source.nulls();
    let mut values = vec![T::Native::default(); source.len()];
    for (row, out) in values.iter_mut().enumerate() {
        if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
            *out = convert(row).ok_or_else(|| would_change(source, row))?;
        }
    }
    Ok(PrimitiveArray::new(values.into(), nulls.cloned()))
}

/// Arrow's cast, for types between which it either keeps a value or makes it null. The latter is an error here.
pub(super) fn cast_all(source: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let cast = arrow_cast::cast(source, to)?;
    if cast.null_count() > source.null_count() {
        check_rows(source, |row| cast.is_valid(row))?;
    }
    Ok(cast)
}

/// The same bits as another type of the same width.
pub(super) fn reinterpret(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let data = array.to_data().into_builder().data_type(to.clone());
    Ok(make_array(data.build()?))
}
