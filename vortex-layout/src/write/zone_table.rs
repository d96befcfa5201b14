//! Bounds as they are stored.

use arrow_buffer::NullBuffer;
use vortex_array::encodings::Struct;
use vortex_array::expr::Bounds;
use vortex_array::{
    Array, Canonical, Context, DType, Form, PType, Result, Strings, Value, Values, error,
};

use crate::zones::{Statistic, ZoneMap};

/// Longer strings are stored as bounds on themselves.
const BOUND_BYTES: usize = 64;

/// Cuts long strings to a few bytes past [`BOUND_BYTES`]. Their order, and the bounds made from them, stay the same.
pub(super) fn clipped(bounds: Bounds) -> Bounds {
    let clip = |value| match value {
        Value::Bytes(bytes) if bytes.len() > BOUND_BYTES => {
            Value::Bytes(bytes[..=BOUND_BYTES].to_vec().into())
        }
        other => other,
    };
    Bounds {
        min: bounds.min.map(clip),
        max: bounds.max.map(clip),
        ..bounds
    }
}

/// A bound on `value` that is short enough to store, if there is one, and whether it is the value itself.
pub(super) fn shortened(
    value: Option<&Value>,
    dtype: &DType,
    upper: bool,
) -> (Option<Value>, bool) {
    let Some(head) = value.and_then(|it| {
        if let Value::Bytes(bytes) = it {
            bytes.split_at_checked(BOUND_BYTES + 1)
        } else {
            None
        }
    }) else {
        return (value.cloned(), value.is_some());
    };
    let head = &head.0[..BOUND_BYTES];
    let bound = if dtype.is_utf8() {
        let text = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let next = |(at, last): (usize, char)| {
            Some(format!("{}{}", &text[..at], (last..=char::MAX).nth(1)?).into_bytes())
        };
        if upper {
            text.char_indices().rev().find_map(next)
        } else {
            Some(text.into())
        }
    } else if upper {
        head.iter()
            .rposition(|&byte| byte < u8::MAX)
            .map(|at| [&head[..at], &[head[at] + 1]].concat())
    } else {
        Some(head.to_vec())
    };
    (bound.map(|bound| Value::Bytes(bound.into())), false)
}

fn column(dtype: DType, values: &[Option<Value>], cx: &mut Context) -> Result<Array> {
    let nulls: NullBuffer = values.iter().map(Option::is_some).collect();
    let decoded = match dtype.form() {
        Form::Fixed(width) => {
            let mut cells = cx.allocate::<u8>(values.len() * width)?;
            for (cell, value) in cells.chunks_mut(width).zip(values) {
                cell.copy_from_slice(&value.as_ref().map_or([0; 32], Value::cell)[..width]);
            }
            Values::Fixed(cells.freeze())
        }
        Form::Strings => {
            let (mut offsets, mut joined) = (vec![0], Vec::new());
            for value in values {
                if let Some(Value::Bytes(bytes)) = value {
                    joined.extend_from_slice(bytes);
                }
                offsets.push(joined.len() as i32);
            }
            Values::Strings(Strings::packed(
                offsets.into(),
                joined.into(),
                dtype.is_utf8(),
                None,
                cx,
            )?)
        }
        _ => Values::Bool(
            values
                .iter()
                .map(|value| *value == Some(Value::Bool(true)))
                .collect(),
        ),
    };
    Canonical::new(dtype, values.len(), Some(nulls), decoded).map(Array::from)
}

/// The zone map of a column of `dtype`, and its table.
pub(super) fn zone_table(
    zones: &[Bounds],
    dtype: &DType,
    cx: &mut Context,
) -> Result<(Box<ZoneMap>, Array)> {
    let is_float = dtype.ptype().is_some_and(PType::is_float);
    let map = ZoneMap::of(
        &[
            Statistic::Max,
            Statistic::Min,
            Statistic::Nulls,
            Statistic::Nans,
        ][..3 + usize::from(is_float)],
    );
    let (.., table) = map
        .describe(dtype)
        .ok_or_else(|| error!(Invalid, "{dtype} has no bounds"))?;
    let mut columns = Vec::new();
    for upper in [true, false] {
        let bound = |zone: &Bounds| {
            let (bound, is_exact) = shortened(
                if upper {
                    zone.max.as_ref()
                } else {
                    zone.min.as_ref()
                },
                dtype,
                upper,
            );
            let was_shortened = Some(Value::Bool(bound.is_some() && !is_exact));
            (bound, was_shortened)
        };
        let (bounds, flags): (Vec<_>, Vec<_>) = zones.iter().map(bound).unzip();
        columns.extend([
            column(dtype.with_nullable(true), &bounds, cx)?,
            column(DType::BOOL, &flags, cx)?,
        ]);
    }
    for nans in [false, true].into_iter().take(1 + usize::from(is_float)) {
        let count = |zone: &Bounds| {
            if nans { zone.nans } else { zone.nulls }.map(|count| Value::Int(count as i128))
        };
        columns.push(column(
            DType::primitive(PType::U64, true),
            &zones.iter().map(count).collect::<Vec<_>>(),
            cx,
        )?);
    }
    Ok((map, Struct::of(table, zones.len(), columns)?))
}
