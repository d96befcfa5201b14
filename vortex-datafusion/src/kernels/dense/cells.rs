//! A running sum, least or greatest value for each place in the dense array.

use std::marker::PhantomData;

use bytemuck::{Pod, cast_slice};
use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::buffer::{Buffer, NullBuffer};
use datafusion::arrow::datatypes::{
    ArrowNativeType, DataType, Decimal128Type, DecimalType, Float64Type,
};
use vortex_array::compute::Aggregate;
use vortex_array::{Context, with_integer};
use vortex_buffer::{Result, error};

use crate::kernels::fixed::{fixed_array, fixed_cells, stored_integer};

/// The most digits of a decimal whose mean DataFusion takes from a sum of 128 bits.
const MAX_MEAN_DIGITS: u8 = 25;
/// The digits that DataFusion adds to a decimal's precision for its sum.
const EXTRA_SUM_DIGITS: u8 = 10;
/// The digits that it adds after the point for its mean.
const EXTRA_MEAN_DIGITS: u8 = 4;

pub(super) trait Accumulator: Send + Sync {
    /// Takes each value into the cell at its place.
    fn add(&mut self, places: &[u32], values: &dyn Array);

    /// The cells at `places`.
    fn finish(&self, places: &[u32], nulls: Option<&NullBuffer>) -> Result<ArrayRef>;
}

/// Folds values of type `T` into cells of type `A`.
struct Fold<T, A, F> {
    cells: Vec<A>,
    step: F,
    output: DataType,
    input: PhantomData<T>,
}

impl<T, A, F> Accumulator for Fold<T, A, F>
where
    T: Pod + Send + Sync,
    A: ArrowNativeType,
    F: Fn(A, T) -> A + Send + Sync,
{
    fn add(&mut self, places: &[u32], values: &dyn Array) {
        let cells = self.cells.as_mut_slice();
        for (&place, &value) in places.iter().zip(cast_slice::<u8, T>(&fixed_cells(values))) {
            cells[place as usize] = (self.step)(cells[place as usize], value);
        }
    }

    fn finish(&self, places: &[u32], nulls: Option<&NullBuffer>) -> Result<ArrayRef> {
        let cells = places
            .iter()
            .map(|&place| self.cells[place as usize])
            .collect();
        fixed_array(self.output.clone(), Buffer::from_vec(cells), nulls)
    }
}

/// Makes arrays that have a cell for each place, and charges for them.
pub(super) struct CellAllocator<'a> {
    pub(super) places: usize,
    pub(super) cx: &'a mut Context,
}

impl CellAllocator<'_> {
    pub(super) fn filled<A: Clone>(&mut self, start: A) -> Result<Vec<A>> {
        let mut cells = self.cx.vec(self.places)?;
        cells.resize(self.places, start);
        Ok(cells)
    }

    /// What `aggregate` of `input` needs. For a mean, that is a sum.
    pub(super) fn accumulator(
        &mut self,
        aggregate: Aggregate,
        input: &DataType,
    ) -> Result<Box<dyn Accumulator>> {
        use Aggregate::{Max, Mean, Min, Sum};
        use DataType::{Decimal128, Float64, Int64, UInt64};
        match (aggregate, input, stored_integer(input)) {
            (Sum | Mean, Float64, _) => self.fold(input, 0.0, |sum: f64, value: f64| sum + value),
            (Sum | Mean, &Decimal128(digits, scale), _)
                if aggregate == Sum || digits <= MAX_MEAN_DIGITS =>
            {
                let digits = digits
                    .saturating_add(EXTRA_SUM_DIGITS)
                    .min(Decimal128Type::MAX_PRECISION);
                self.fold(&Decimal128(digits, scale), 0, i128::wrapping_add)
            }
            // A wrapping sum has the same bits with a sign as without.
            (Sum, Int64 | UInt64, _) => self.fold(input, 0, u64::wrapping_add),
            (Min, Decimal128(..), _) => self.fold(input, i128::MAX, i128::min),
            (Max, Decimal128(..), _) => self.fold(input, i128::MIN, i128::max),
            (Min, _, Some(ptype)) => with_integer!(ptype, T => self.fold(input, T::MAX, T::min)),
            (Max, _, Some(ptype)) => with_integer!(ptype, T => self.fold(input, T::MIN, T::max)),
            _ => Err(error!(Unsupported, "dense {aggregate:?} of {input}")),
        }
    }

    fn fold<T: Pod + Send + Sync, A: ArrowNativeType>(
        &mut self,
        output: &DataType,
        start: A,
        step: impl Fn(A, T) -> A + Send + Sync + 'static,
    ) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Fold {
            cells: self.filled(start)?,
            step,
            output: output.clone(),
            input: PhantomData,
        }))
    }
}

/// The means of `input`, from its sums. Those of decimals have four more digits, and are cut towards zero.
pub(super) fn means(input: &DataType, sums: &dyn Array, counts: &[i64]) -> Result<ArrayRef> {
    let &DataType::Decimal128(digits, scale) = input else {
        let floats = sums.as_primitive::<Float64Type>().values();
        let means = floats
            .iter()
            .zip(counts)
            .map(|(sum, &count)| sum / count as f64);
        return fixed_array(DataType::Float64, means.collect(), sums.nulls());
    };
    let digits = digits + EXTRA_MEAN_DIGITS;
    let scale = scale.saturating_add_unsigned(EXTRA_MEAN_DIGITS);
    let mut means = Vec::with_capacity(counts.len());
    for (&sum, &count) in sums
        .as_primitive::<Decimal128Type>()
        .values()
        .iter()
        .zip(counts)
    {
        let mean = decimal_mean(sum, count, digits);
        means.push(mean.ok_or_else(|| error!(Limit, "a mean of {input} overflows"))?);
    }
    fixed_array(
        DataType::Decimal128(digits, scale),
        Buffer::from_vec(means),
        sums.nulls(),
    )
}

fn decimal_mean(sum: i128, count: i64, digits: u8) -> Option<i128> {
    let scaled = sum.checked_mul(10i128.pow(EXTRA_MEAN_DIGITS.into()))?;
    // A group without values is null, whatever this gives.
    let mean = scaled / i128::from(count.max(1));
    Decimal128Type::is_valid_decimal_precision(mean, digits).then_some(mean)
}
