//! Comparing two columns row by row.

use std::cmp::Ordering;

use arrow_buffer::{BooleanBuffer, NullBuffer, i256};
use vortex_buffer::{Mask, Result, Scratch};
use vortex_codec::{bits, vectorized};

use super::literal::power_of_ten;
use super::{Floats, Op};
use crate::builder::bitmap;
use crate::{Array, Context, DType, Form, Kind, PType, Temporal, Value, Values};

#[derive(Clone, Debug)]
pub(super) struct Comparison {
    /// Whether a row passes where the left side is less, equal, greater, or in no order.
    passes: [bool; 4],
    floats: Floats,
    /// What brings each side's integers to a common unit.
    factors: [i256; 2],
}

fn scale(dtype: &DType) -> i32 {
    if let Kind::Decimal { scale, .. } = dtype.storage_kind() {
        (*scale).into()
    } else {
        0
    }
}

/// Types of one family can be compared.
pub(super) fn family(dtype: &DType) -> Option<u8> {
    match (dtype.temporal(), dtype.form()) {
        (Some(Temporal::Date(_) | Temporal::Timestamp(..)), _) => Some(0),
        (Some(Temporal::Time(_)), _) => Some(1),
        (_, Form::Fixed(_)) => Some(2),
        (_, Form::Bool) => Some(3),
        (_, Form::Strings) => Some(4),
        _ => None,
    }
}

impl Comparison {
    pub fn new(left: &DType, right: &DType, op: Op, floats: Floats, wanted: bool) -> Option<Self> {
        let has_values = left.form() != Form::Null && right.form() != Form::Null;
        if has_values && family(left)? != family(right)? {
            return None;
        }
        let factors = match left.temporal().zip(right.temporal()) {
            Some((left, right)) => {
                let ticks = [left, right].map(|side| side.unit().nanoseconds());
                ticks.map(|tick| i256::from_i128((tick / ticks[0].min(ticks[1])).into()))
            }
            None => {
                let factor =
                    |side| power_of_ten((scale(left).max(scale(right)) - scale(side)) as u32);
                [factor(left)?, factor(right)?]
            }
        };
        let [less, same, greater] = op.outcomes();
        Some(Self {
            passes: [less, same, greater, less && greater].map(|it| has_values && it == wanted),
            floats,
            factors,
        })
    }

    pub fn evaluate(&self, left: &Array, right: &Array, cx: &mut Context) -> Result<BooleanBuffer> {
        let fits_i64 = |side: &Array| {
            side.dtype()
                .ptype()
                .is_some_and(|it| !it.is_float() && it != PType::U64)
        };
        if fits_i64(left) && fits_i64(right) && self.factors[0] == self.factors[1] {
            return self.integers(left, right, cx);
        }
        let sides = [left.execute(cx)?, right.execute(cx)?];
        let order = |row: usize| {
            if let (Values::Strings(left), Values::Strings(right)) =
                (sides[0].values(), sides[1].values())
            {
                return Some(left.get(row).cmp(right.get(row)));
            }
            let values = sides
                .each_ref()
                .map(|side| match (side.values(), side.dtype().width()) {
                    (Values::Bool(bits), _) => Value::Bool(bits.value(row)),
                    (Values::Fixed(bytes), Some(width)) => {
                        Value::from_cell(side.dtype(), &bytes[row * width..][..width])
                    }
                    _ => Value::Null,
                });
            self.order(&values, [left.dtype(), right.dtype()])
        };
        let slot = |order: Option<Ordering>| order.map_or(3, |order| (order as i8 + 1) as usize);
        let passing = BooleanBuffer::collect_bool(left.len(), |row| self.passes[slot(order(row))]);
        let nulls = NullBuffer::union(sides[0].nulls(), sides[1].nulls());
        Ok(nulls.map_or(passing.clone(), |nulls| &passing & nulls.inner()))
    }

    fn order(&self, values: &[Value; 2], dtypes: [&DType; 2]) -> Option<Ordering> {
        if !dtypes
            .iter()
            .any(|dtype| dtype.ptype().is_some_and(PType::is_float))
        {
            let [left, right] = [0, 1].map(|side| {
                let key = values[side].key().unwrap_or_default();
                key.checked_mul(self.factors[side])
                    .unwrap_or(if key.is_negative() {
                        i256::MIN
                    } else {
                        i256::MAX
                    })
            });
            return Some(left.cmp(&right));
        }
        let [left, right] = [0, 1].map(|side| match values[side] {
            Value::F16(value) => value.into(),
            Value::F32(value) => value.into(),
            Value::F64(value) => value,
            ref other => {
                let number =
                    super::Literal::Number(other.key().unwrap_or_default(), scale(dtypes[side]));
                number.to_float(PType::F64).unwrap_or_default()
            }
        });
        left.partial_cmp(&right).or(match self.floats {
            Floats::Sql => Some(left.is_nan().cmp(&right.is_nan())),
            Floats::Ieee => None,
            Floats::Total => Some(left.total_cmp(&right)),
        })
    }

    fn integers(&self, left: &Array, right: &Array, cx: &mut Context) -> Result<BooleanBuffer> {
        let mut passing = bitmap(left.len(), cx)?;
        let [less, same, greater, _] = self.passes;
        for (_, rows) in crate::Selection::from(0..left.len()).blocks() {
            let (mut a, mut b) = (
                Scratch::<i64>::new(rows.len()),
                Scratch::<i64>::new(rows.len()),
            );
            let valid = Mask::both(
                left.read_as(rows, &mut a, cx)?,
                right.read_as(rows, &mut b, cx)?,
            );
            let (a, b, mut mask) = (&mut *a, &*b, Mask::NONE);
            vectorized!(for (a, &b) in a.iter_mut().zip(b) {
                *a = i64::from((less & (*a < b)) | (same & (*a == b)) | (greater & (*a > b)));
            });
            bits::mark(a, &mut mask.0, |passes| passes != 0);
            passing.append_packed_range(0..rows.len(), (mask & valid.unwrap_or(Mask::ALL)).bytes());
        }
        Ok(passing.finish())
    }
}
