//! Comparing two arrays row by row.

use std::borrow::Cow;
use std::cmp::Ordering;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer, i256};
use half::f16;
use vortex_array::{
    Array, Canonical, Context, DType, Form, Kind, PType, TimeUnit, Value, Values, with_integer,
};
use vortex_buffer::{Mask, Result, Scratch, Selection};
use vortex_codec::{bits, vectorized};

use crate::family::{are_comparable, float_type};
use crate::number::{nearest_float, power_of_ten};
use crate::operators::{Floats, Op};
use crate::time::Grain;

const I128_BYTES: usize = size_of::<i128>();

/// One side of a comparison, as the filter sees it. The arrays may have a plainer type, as those of durations do.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub dtype: &'a DType,
    pub grain: Grain,
}

#[derive(Clone, Debug)]
pub(crate) struct Comparison {
    passes: Passes,
    floats: Floats,
    /// What brings each side to a unit that they share.
    scalings: [Scaling; 2],
}

/// Whether a row passes, by how its left side stands to its right.
#[derive(Clone, Copy, Debug, Default)]
struct Passes {
    less: bool,
    equal: bool,
    greater: bool,
    /// A NaN under [`Floats::Ieee`].
    unordered: bool,
}

impl Passes {
    fn new(op: Op, wanted: bool) -> Self {
        Self {
            less: op.holds(Ordering::Less) == wanted,
            equal: op.holds(Ordering::Equal) == wanted,
            greater: op.holds(Ordering::Greater) == wanted,
            unordered: (op == Op::NotEq) == wanted,
        }
    }

    #[inline]
    fn at(self, ordering: Option<Ordering>) -> bool {
        match ordering {
            Some(Ordering::Less) => self.less,
            Some(Ordering::Equal) => self.equal,
            Some(Ordering::Greater) => self.greater,
            None => self.unordered,
        }
    }

    /// Which rows pass, where no pair is unordered. It has no branches, since the answers may be anything.
    fn of_pairs<T: PartialOrd + Copy>(self, left: &[T], right: &[T]) -> BooleanBuffer {
        BooleanBuffer::collect_bool(left.len(), |row| {
            let ours = left[row];
            let theirs = right[row];
            (self.less & (ours < theirs))
                | (self.equal & (ours == theirs))
                | (self.greater & (ours > theirs))
        })
    }
}

/// A stored integer is divided, rounding down, and then multiplied.
#[derive(Clone, Copy, Debug)]
struct Scaling {
    /// The ticks in a day for a timestamp that is cast to a date, and else one.
    divisor: i64,
    factor: i256,
}

impl Scaling {
    const NONE: Self = Self {
        divisor: 1,
        factor: i256::ONE,
    };

    /// Brings both sides to the finer unit, or to the greater number of decimal places.
    fn for_sides(sides: [Side<'_>; 2]) -> Option<[Self; 2]> {
        if let [Some(left), Some(right)] = sides.map(TimeScale::of) {
            let finest = left.compared.min(right.compared);
            return Some([left, right].map(|side| Self {
                divisor: side.compared / side.stored,
                factor: i256::from_i128((side.compared / finest).into()),
            }));
        }
        let [left, right] = sides.map(|side| decimal_scale(side.dtype));
        let widened = |scale: i32| {
            let factor = power_of_ten(left.max(right).abs_diff(scale).into())?;
            Some(Self { divisor: 1, factor })
        };
        Some([widened(left)?, widened(right)?])
    }
}

/// The nanoseconds in a tick of a temporal column, and in the unit at which it is compared.
#[derive(Clone, Copy)]
struct TimeScale {
    stored: i64,
    compared: i64,
}

impl TimeScale {
    fn of(side: Side<'_>) -> Option<Self> {
        let stored = side.dtype.temporal()?.unit().nanoseconds();
        let compared = match side.grain {
            Grain::Tick => stored,
            Grain::Day => TimeUnit::Day.nanoseconds(),
        };
        Some(Self { stored, compared })
    }
}

fn decimal_scale(dtype: &DType) -> i32 {
    match dtype.storage_kind() {
        Kind::Decimal { scale, .. } => (*scale).into(),
        _ => 0,
    }
}

fn fits_i64(dtype: &DType) -> bool {
    dtype
        .ptype()
        .is_some_and(|ptype| !ptype.is_float() && ptype != PType::U64)
}

impl Comparison {
    /// Passes the rows where it is `wanted` that `op` holds. There is none for types that do not compare.
    pub fn new(op: Op, sides: [Side<'_>; 2], floats: Floats, wanted: bool) -> Option<Self> {
        if !are_comparable(sides[0].dtype, sides[1].dtype) {
            return None;
        }
        if sides.iter().any(|side| side.dtype.form() == Form::Null) {
            return Some(Self {
                passes: Passes::default(),
                floats,
                scalings: [Scaling::NONE; 2],
            });
        }
        Some(Self {
            passes: Passes::new(op, wanted),
            floats,
            scalings: Scaling::for_sides(sides)?,
        })
    }

    /// Which rows pass. The sides have one length.
    pub fn evaluate(&self, left: &Array, right: &Array, cx: &mut Context) -> Result<BooleanBuffer> {
        // That includes every date, time and duration.
        if fits_i64(left.dtype()) && fits_i64(right.dtype()) {
            return self.evaluate_integers(left, right, cx);
        }
        let left = left.execute(cx)?;
        let right = right.execute(cx)?;
        let has_floats = float_type(left.dtype()).is_some() || float_type(right.dtype()).is_some();
        let passing = match (left.values(), right.values()) {
            (Values::Strings(ours), Values::Strings(theirs)) => {
                self.each_row(left.len(), |row| Some(ours.get(row).cmp(theirs.get(row))))
            }
            (Values::Null, _) | (_, Values::Null) => BooleanBuffer::new_unset(left.len()),
            _ if has_floats => self.compare_floats(&floats_of(&left, cx)?, &floats_of(&right, cx)?),
            _ if self.fits_i128([&left, &right]) => {
                let ours = scaled_integers(&left, self.scalings[0].factor.as_i128(), cx)?;
                let theirs = scaled_integers(&right, self.scalings[1].factor.as_i128(), cx)?;
                self.passes.of_pairs(&ours, &theirs)
            }
            _ => self.each_row(left.len(), |row| {
                let ours = widened_at(&left, row, self.scalings[0].factor);
                let theirs = widened_at(&right, row, self.scalings[1].factor);
                Some(ours.cmp(&theirs))
            }),
        };
        match NullBuffer::union(left.nulls(), right.nulls()) {
            Some(valid) => Ok(&passing & valid.inner()),
            None => Ok(passing),
        }
    }

    fn each_row(&self, len: usize, order: impl Fn(usize) -> Option<Ordering>) -> BooleanBuffer {
        BooleanBuffer::collect_bool(len, |row| self.passes.at(order(row)))
    }

    /// Whether the values and their factors do.
    fn fits_i128(&self, sides: [&Canonical; 2]) -> bool {
        let is_narrow =
            |side: &&Canonical| matches!(side.dtype().form(), Form::Fixed(..=I128_BYTES));
        let has_narrow_factor = |scaling: &Scaling| scaling.factor.to_i128().is_some();
        sides.iter().all(is_narrow) && self.scalings.iter().all(has_narrow_factor)
    }

    fn compare_floats(&self, left: &[f64], right: &[f64]) -> BooleanBuffer {
        let has_nan = |side: &[f64]| side.iter().fold(false, |seen, value| seen | value.is_nan());
        if has_nan(left) || has_nan(right) {
            return self.each_row(left.len(), |row| self.order_floats(left[row], right[row]));
        }
        self.passes.of_pairs(left, right)
    }

    fn order_floats(&self, left: f64, right: f64) -> Option<Ordering> {
        if let Some(ordering) = left.partial_cmp(&right) {
            return Some(ordering);
        }
        match self.floats {
            Floats::Sql => Some(left.is_nan().cmp(&right.is_nan())),
            Floats::Ieee => None,
            Floats::Total => Some(left.total_cmp(&right)),
        }
    }

    /// Compares a block at a time, as the sides are decoded.
    fn evaluate_integers(
        &self,
        left: &Array,
        right: &Array,
        cx: &mut Context,
    ) -> Result<BooleanBuffer> {
        cx.charge(left.len() / 8)?;
        let mut passing = BooleanBufferBuilder::new(left.len());
        for (_, rows) in Selection::from(0..left.len()).blocks() {
            let mut ours = Scratch::<i64>::new(rows.len());
            let mut theirs = Scratch::<i64>::new(rows.len());
            let valid = Mask::both(
                left.read_as(rows, &mut ours, cx)?,
                right.read_as(rows, &mut theirs, cx)?,
            );
            let mask = self.compare_block(&mut ours, &mut theirs) & valid.unwrap_or(Mask::ALL);
            passing.append_packed_range(0..rows.len(), mask.bytes());
        }
        Ok(passing.finish())
    }

    /// Overwrites the blocks.
    fn compare_block(&self, left: &mut [i64], right: &mut [i64]) -> Mask {
        divide(left, self.scalings[0].divisor);
        divide(right, self.scalings[1].divisor);
        let [left_factor, right_factor] = self.scalings.map(|side| side.factor.as_i128());
        if left_factor != right_factor {
            // In the finer unit a value may overflow 64 bits. A factor is at most a day's nanoseconds, so 128 suffice.
            return Mask::from_fn(left.len(), |slot| {
                let ours = i128::from(left[slot]) * left_factor;
                let theirs = i128::from(right[slot]) * right_factor;
                self.passes.at(Some(ours.cmp(&theirs)))
            });
        }
        let Passes {
            less,
            equal,
            greater,
            ..
        } = self.passes;
        vectorized!(for (a, &b) in left.iter_mut().zip(&*right) {
            *a = i64::from((less & (*a < b)) | (equal & (*a == b)) | (greater & (*a > b)));
        });
        let mut mask = Mask::NONE;
        bits::mark(left, &mut mask.0, |passes| passes != 0);
        mask
    }
}

/// Rounds down, so that a moment before 1970 stays in its own day.
fn divide(block: &mut [i64], divisor: i64) {
    if divisor > 1 {
        for value in block {
            *value = value.div_euclid(divisor);
        }
    }
}

/// The bool or the number in `row`, whether or not the row is null.
pub(crate) fn value_at(column: &Canonical, row: usize) -> Value {
    match (column.values(), column.dtype().width()) {
        (Values::Bool(bits), _) => Value::Bool(bits.value(row)),
        (Values::Fixed(cells), Some(width)) => {
            Value::from_cell(column.dtype(), &cells[row * width..][..width])
        }
        _ => Value::Null,
    }
}

/// The nearest doubles to a column of numbers.
fn floats_of<'a>(column: &'a Canonical, cx: &mut Context) -> Result<Cow<'a, [f64]>> {
    if column.dtype().ptype() == Some(PType::F64) {
        return Ok(column.fixed::<f64>().into());
    }
    let mut floats = cx.vec(column.len())?;
    let scale = decimal_scale(column.dtype());
    match (column.dtype().ptype(), column.dtype().form()) {
        (Some(PType::F32), _) => {
            floats.extend(column.fixed::<f32>().iter().map(|&value| f64::from(value)))
        }
        (Some(PType::F16), _) => {
            floats.extend(column.fixed::<f16>().iter().map(|&value| f64::from(value)))
        }
        (_, Form::Fixed(..=I128_BYTES)) => {
            let integers = scaled_integers(column, 1, cx)?;
            floats.extend(
                integers
                    .iter()
                    .map(|&digits| nearest_float(i256::from_i128(digits), scale)),
            );
        }
        _ => {
            let digits_at = |row| value_at(column, row).key().unwrap_or_default();
            floats.extend((0..column.len()).map(|row| nearest_float(digits_at(row), scale)));
        }
    }
    Ok(floats.into())
}

/// A column of integers or decimals of up to 128 bits, times `factor`. A product may saturate, as in [`widened_at`].
fn scaled_integers<'a>(
    column: &'a Canonical,
    factor: i128,
    cx: &mut Context,
) -> Result<Cow<'a, [i128]>> {
    let mut integers: Cow<'a, [i128]> = match column.dtype().ptype() {
        None => column.fixed::<i128>().into(),
        Some(ptype) => {
            let mut wide = cx.vec(column.len())?;
            with_integer!(ptype, Stored => {
                wide.extend(column.fixed::<Stored>().iter().map(|&value| i128::from(value)));
            });
            wide.into()
        }
    };
    if factor != 1 {
        cx.charge(column.len() * I128_BYTES)?;
        for value in integers.to_mut() {
            *value = value.saturating_mul(factor);
        }
    }
    Ok(integers)
}

/// Only one side has a factor above one, so a product that saturates still compares rightly.
fn widened_at(column: &Canonical, row: usize, factor: i256) -> i256 {
    let key = value_at(column, row).key().unwrap_or_default();
    match key.checked_mul(factor) {
        Some(product) => product,
        None if key.is_negative() => i256::MIN,
        None => i256::MAX,
    }
}
