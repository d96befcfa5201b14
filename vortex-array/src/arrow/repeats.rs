//! Arrow's two ways to repeat values, dictionaries and runs: building them, and taking them apart.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array, downcast_run_array, make_array};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, FieldRef};
use vortex_buffer::{Result, ensure, error};

use super::distinct::Distinct;

/// No dictionary in memory comes near this many bits of keys, and sums of such counts cannot overflow.
const MAX_KEY_BITS: usize = 48;

/// The number of values that keys of this type can name.
pub(super) fn capacity(keys: &DataType) -> usize {
    let sign_bits = usize::from(keys.is_signed_integer());
    let bits = 8 * keys.primitive_width().unwrap_or(1) - sign_bits;
    1 << bits.min(MAX_KEY_BITS)
}

/// The values in `rows`, which may repeat.
pub(super) fn take_rows(
    values: &ArrayRef,
    rows: impl IntoIterator<Item = usize>,
) -> Result<ArrayRef> {
    let rows = UInt64Array::from_iter_values(rows.into_iter().map(|row| row as u64));
    if rows.is_empty() {
        return Ok(values.slice(0, 0));
    }
    Ok(arrow_select::take::take(values, &rows, None)?)
}

/// `codes` as keys of the type `keys`, for a dictionary of `len` values.
pub(super) fn keys_of(
    codes: Vec<usize>,
    nulls: Option<NullBuffer>,
    keys: &DataType,
    len: usize,
) -> Result<ArrayRef> {
    ensure!(
        len <= capacity(keys),
        Limit,
        "{len} values are more than {keys} keys name"
    );
    let codes = UInt64Array::new(codes.into_iter().map(|code| code as u64).collect(), nulls);
    Ok(arrow_cast::cast(&codes, keys)?)
}

/// The dictionary array of these keys and values.
pub(super) fn dictionary_of(keys: &dyn Array, values: &dyn Array) -> Result<ArrayRef> {
    let data_type = DataType::Dictionary(
        keys.data_type().clone().into(),
        values.data_type().clone().into(),
    );
    let data = keys.to_data().into_builder().data_type(data_type);
    Ok(make_array(data.child_data(vec![values.to_data()]).build()?))
}

/// `values` as a dictionary, in the order in which they first appear.
pub(super) fn encode_dictionary(values: &ArrayRef, keys: &DataType) -> Result<ArrayRef> {
    let mut distinct = Distinct::new(values.data_type());
    let codes = distinct.add(values)?;
    let keys = keys_of(codes, values.logical_nulls(), keys, distinct.len())?;
    dictionary_of(&keys, &distinct.values()?)
}

/// Refuses more rows than run ends of this type can count.
pub(super) fn check_run_ends(ends: &DataType, len: usize) -> Result<()> {
    ensure!(
        len < capacity(ends),
        Limit,
        "{len} rows are more than {ends} run ends reach"
    );
    Ok(())
}

/// `values` as runs, with these two fields.
pub(super) fn encode_runs(
    values: &ArrayRef,
    ends_field: &FieldRef,
    values_field: &FieldRef,
) -> Result<ArrayRef> {
    let len = values.len();
    check_run_ends(ends_field.data_type(), len)?;
    let codes = Distinct::new(values.data_type()).add(values)?;
    let nulls = values.logical_nulls();
    let code_at = |row: usize| match &nulls {
        Some(nulls) if nulls.is_null(row) => None,
        _ => Some(codes[row]),
    };
    let last_rows: Vec<usize> = (0..len)
        .filter(|&row| row + 1 == len || code_at(row) != code_at(row + 1))
        .collect();
    let ends = UInt64Array::from_iter_values(last_rows.iter().map(|&row| row as u64 + 1));
    let children = vec![
        arrow_cast::cast(&ends, ends_field.data_type())?.to_data(),
        take_rows(values, last_rows)?.to_data(),
    ];
    let data_type = DataType::RunEndEncoded(ends_field.clone(), values_field.clone());
    let data = ArrayData::builder(data_type).len(len).child_data(children);
    Ok(make_array(data.build()?))
}

/// Just the runs that hold the rows of a run array, which may be a slice.
pub(super) struct Runs {
    /// Where each run ends, counted from before the slice.
    pub ends: ArrayRef,
    pub values: ArrayRef,
    /// Where the slice starts.
    pub first_row: usize,
}

impl Runs {
    pub fn of(array: &dyn Array) -> Result<Self> {
        let (first_run, last_run) = downcast_run_array!(
            array => (array.get_start_physical_index(), array.get_end_physical_index()),
            other => return Err(error!(Invalid, "{other} where runs belong")),
        );
        let count = if array.is_empty() {
            0
        } else {
            last_run + 1 - first_run
        };
        let data = array.to_data();
        let child =
            |index: usize| make_array(data.child_data()[index].clone()).slice(first_run, count);
        Ok(Self {
            ends: child(0),
            values: child(1),
            first_row: data.offset(),
        })
    }
}

/// The values of a run array, row by row.
pub(super) fn decode_runs(array: &dyn Array) -> Result<ArrayRef> {
    let runs = Runs::of(array)?;
    let ends = arrow_cast::cast(&runs.ends, &DataType::Int64)?;
    let ends = ends.as_primitive::<arrow_array::types::Int64Type>();
    let mut run_of_row = Vec::with_capacity(array.len());
    for (run, end) in ends.values().iter().enumerate() {
        run_of_row.resize((end.as_usize() - runs.first_row).min(array.len()), run);
    }
    take_rows(&runs.values, run_of_row)
}
