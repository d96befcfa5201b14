//! Bounds as they are stored.

use arrow_buffer::NullBuffer;
use vortex_array::encodings::Struct;
use vortex_array::{
    Array, Canonical, Context, DType, Form, PType, Result, Strings, Value, Values, error,
};
use vortex_expr::{Bounds, prefix};

use crate::zone_map::{Statistic, ZoneMap};

/// Longer strings are stored as bounds on themselves.
pub(super) const BOUND_BYTES: usize = 64;

/// Cuts a long string to one byte past [`BOUND_BYTES`]. Its order, and the bounds made from it, stay the same.
fn clipped(value: Value) -> Value {
    match value {
        Value::Bytes(bytes) if bytes.len() > BOUND_BYTES => {
            Value::Bytes(bytes[..=BOUND_BYTES].to_vec().into())
        }
        other => other,
    }
}

/// The exact bounds of some values, but that long strings are [`clipped`].
pub(super) fn bounds_of(zone: Array, cx: &mut Context) -> Result<Bounds> {
    let summary = zone.summary(cx)?;
    let unless_null = |value: Value| (!value.is_null()).then(|| clipped(value));
    Ok(Bounds {
        rows: zone.len(),
        min: unless_null(summary.min),
        max: unless_null(summary.max),
        nulls: Some(summary.nulls),
        nans: Some(summary.nans),
    })
}

/// A bound that is short enough to store.
pub(super) struct StoredBound {
    /// There is none above a long string of only the greatest character.
    pub value: Option<Value>,
    /// Whether it is the least or the greatest value itself.
    pub is_exact: bool,
}

impl StoredBound {
    pub fn lower(bounds: &Bounds, dtype: &DType) -> Self {
        Self::new(&bounds.min, |head| {
            Some(prefix::lower_bound(head, dtype.is_utf8()).to_vec())
        })
    }

    pub fn upper(bounds: &Bounds, dtype: &DType) -> Self {
        Self::new(&bounds.max, |head| {
            prefix::upper_bound(head, dtype.is_utf8())
        })
    }

    /// `shorten` makes a bound from the first bytes of a long string.
    fn new(value: &Option<Value>, shorten: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Self {
        match value {
            Some(Value::Bytes(bytes)) if bytes.len() > BOUND_BYTES => Self {
                value: shorten(&bytes[..BOUND_BYTES]).map(|bound| Value::Bytes(bound.into())),
                is_exact: false,
            },
            _ => Self {
                value: value.clone(),
                is_exact: value.is_some(),
            },
        }
    }
}

fn array_of(dtype: DType, values: &[Option<Value>], cx: &mut Context) -> Result<Array> {
    let nulls: NullBuffer = values.iter().map(Option::is_some).collect();
    let decoded = match dtype.form() {
        Form::Fixed(width) => {
            let mut cells = cx.allocate::<u8>(values.len() * width)?;
            for (cell, value) in cells.chunks_mut(width).zip(values) {
                match value {
                    Some(value) => cell.copy_from_slice(&value.cell()[..width]),
                    None => cell.fill(0),
                }
            }
            Values::Fixed(cells.freeze())
        }
        Form::Strings => {
            let mut offsets = vec![0];
            let mut joined = Vec::new();
            for value in values {
                if let Some(Value::Bytes(bytes)) = value {
                    joined.extend_from_slice(bytes);
                }
                offsets.push(joined.len() as i32);
            }
            let utf8 = dtype.is_utf8();
            Values::Strings(Strings::packed(
                offsets.into(),
                joined.into(),
                utf8,
                None,
                cx,
            )?)
        }
        _ => {
            let is_true = |value: &Option<Value>| *value == Some(Value::Bool(true));
            Values::Bool(values.iter().map(is_true).collect())
        }
    };
    Ok(Canonical::new(dtype, values.len(), Some(nulls), decoded)?.into())
}

/// A column of bounds, and one that says which of them were shortened.
fn bound_arrays(
    bounds: impl Iterator<Item = StoredBound>,
    dtype: &DType,
    cx: &mut Context,
) -> Result<[Array; 2]> {
    let mut values = Vec::new();
    let mut shortened = Vec::new();
    for bound in bounds {
        shortened.push(Some(Value::Bool(bound.value.is_some() && !bound.is_exact)));
        values.push(bound.value);
    }
    Ok([
        array_of(dtype.with_nullable(true), &values, cx)?,
        array_of(DType::BOOL, &shortened, cx)?,
    ])
}

fn count_array(counts: impl Iterator<Item = Option<usize>>, cx: &mut Context) -> Result<Array> {
    let counts: Vec<_> = counts
        .map(|count| Some(Value::Int(count? as i128)))
        .collect();
    array_of(DType::primitive(PType::U64, true), &counts, cx)
}

/// The zone map of a column of `dtype`, and its table.
pub(super) fn zone_table(
    zones: &[Bounds],
    zone_rows: usize,
    dtype: &DType,
    cx: &mut Context,
) -> Result<(Box<ZoneMap>, Array)> {
    let upper = zones.iter().map(|zone| StoredBound::upper(zone, dtype));
    let lower = zones.iter().map(|zone| StoredBound::lower(zone, dtype));
    let mut statistics = vec![Statistic::Max, Statistic::Min, Statistic::Nulls];
    let mut columns = Vec::new();
    columns.extend(bound_arrays(upper, dtype, cx)?);
    columns.extend(bound_arrays(lower, dtype, cx)?);
    columns.push(count_array(zones.iter().map(|zone| zone.nulls), cx)?);
    if dtype.ptype().is_some_and(PType::is_float) {
        statistics.push(Statistic::Nans);
        columns.push(count_array(zones.iter().map(|zone| zone.nans), cx)?);
    }
    let map = ZoneMap::of(&statistics, zone_rows);
    let schema = map
        .schema(dtype)
        .ok_or_else(|| error!(Invalid, "{dtype} has no bounds"))?;
    Ok((map, Struct::of(schema.dtype, zones.len(), columns)?))
}
