//! A running sum, least or greatest value for each place in the dense array.

use bytemuck::{Pod, cast_slice};
use datafusion::arrow::array::AsArray;
use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::buffer::{Buffer, NullBuffer};
use datafusion::arrow::datatypes::ArrowNativeType;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::datatypes::{Decimal128Type, DecimalType, Float64Type};
use vortex_buffer::{Result, error};

use crate::kernels::narrow::{fixed_array, fixed_cells};
use vortex_array::compute::Aggregate;
use vortex_array::{Context, PType, with_integer};

/// The most digits of a decimal whose mean DataFusion takes from a sum of 128 bits.
const MOST_MEAN_DIGITS: u8 = 25;

pub(super) trait Cells: Send + Sync {
    /// Takes each value into the cell at its place.
    fn add(&mut self, places: &[u32], values: &dyn Array);

    /// The cells at `places`.
    fn finish(&self, places: &[u32], nulls: Option<&NullBuffer>) -> Result<ArrayRef>;
}

struct Folds<T, A, F> {
    cells: Vec<A>,
    step: F,
    output: DataType,
    input: std::marker::PhantomData<T>,
}

impl<T: Pod + Send + Sync, A: ArrowNativeType, F: Fn(A, T) -> A + Send + Sync> Cells
    for Folds<T, A, F>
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

/// Where cells come from.
pub(super) struct Room<'a> {
    pub(super) places: usize,
    pub(super) cx: &'a mut Context,
}

impl Room<'_> {
    pub(super) fn filled<A: Clone>(&mut self, start: A) -> Result<Vec<A>> {
        let mut cells = self.cx.vec(self.places)?;
        cells.resize(self.places, start);
        Ok(cells)
    }

    fn folds<T: Pod + Send + Sync, A: ArrowNativeType>(
        &mut self,
        output: &DataType,
        start: A,
        step: impl Fn(A, T) -> A + Send + Sync + 'static,
    ) -> Result<Box<dyn Cells>> {
        Ok(Box::new(Folds {
            cells: self.filled(start)?,
            step,
            output: output.clone(),
            input: Default::default(),
        }))
    }

    /// The cells that `aggregate` of `input` needs. A mean has those of a sum.
    pub(super) fn cells(
        &mut self,
        aggregate: Aggregate,
        input: &DataType,
    ) -> Result<Box<dyn Cells>> {
        use Aggregate::{Max, Mean, Min, Sum};
        use DataType::{Decimal128, Float64, Int64, Interval, UInt64};
        let is_integer = !input.is_floating() && !matches!(input, Interval(_));
        let width = input
            .primitive_width()
            .filter(|&width| is_integer && width <= 8);
        match (
            aggregate,
            input,
            width.map(|width| PType::integer(width, !input.is_unsigned_integer())),
        ) {
            (Sum | Mean, Float64, _) => self.folds(input, 0.0, |sum: f64, value: f64| sum + value),
            (Sum | Mean, &Decimal128(digits, scale), _)
                if aggregate == Sum || digits <= MOST_MEAN_DIGITS =>
            {
                self.folds(
                    &Decimal128(digits.saturating_add(10).min(38), scale),
                    0,
                    i128::wrapping_add,
                )
            }
            (Sum, Int64 | UInt64, _) => self.folds(input, 0, u64::wrapping_add),
            (Min, Decimal128(..), _) => self.folds(input, i128::MAX, i128::min),
            (Max, Decimal128(..), _) => self.folds(input, i128::MIN, i128::max),
            (Min, _, Some(ptype)) => with_integer!(ptype, T => self.folds(input, T::MAX, T::min)),
            (Max, _, Some(ptype)) => with_integer!(ptype, T => self.folds(input, T::MIN, T::max)),
            _ => Err(error!(Unsupported, "dense {aggregate:?} of {input}")),
        }
    }
}

/// The means of `input`, from its sums. Those of decimals have four more digits, and are cut towards zero.
pub(super) fn means(input: &DataType, sums: &dyn Array, counts: &[i64]) -> Result<ArrayRef> {
    let &DataType::Decimal128(digits, scale) = input else {
        let means = sums
            .as_primitive::<Float64Type>()
            .values()
            .iter()
            .zip(counts)
            .map(|(sum, &n)| sum / n as f64);
        return fixed_array(DataType::Float64, means.collect(), sums.nulls());
    };
    let means = sums
        .as_primitive::<Decimal128Type>()
        .values()
        .iter()
        .zip(counts)
        .map(|(sum, &count)| {
            let mean = sum
                .checked_mul(10_000)
                .map(|sum| sum / i128::from(count.max(1)));
            mean.filter(|&mean| Decimal128Type::is_valid_decimal_precision(mean, digits + 4))
        });
    let means: Vec<_> = means
        .collect::<Option<_>>()
        .ok_or_else(|| error!(Limit, "a mean of {input} overflows"))?;
    fixed_array(
        DataType::Decimal128(digits + 4, scale.saturating_add(4)),
        Buffer::from_vec(means),
        sums.nulls(),
    )
}
