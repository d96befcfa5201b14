//! Checked arithmetic, by Arrow's kernels.

use std::fmt;

use arrow_arith::numeric;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Decimal256Type};
use arrow_array::{ArrayRef, new_empty_array};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType};
use vortex_buffer::{Result, error};

use super::common_type::{Digits, common_type, finer_unit};
use super::elementwise::{KernelInput, elementwise_with_shortcut};
use super::operand::Operand;
use super::pieces::Window;
use crate::array::Array;
use crate::array::execute::MAX_FUSED_DEPTH;
use crate::arrow::{Shape, logical_dtype};
use crate::context::Context;
use crate::dtype::{DType, Kind, Temporal, TimeUnit};
use crate::scalar::Value;

/// An operation on two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`, which for integers rounds towards zero.
    Divide,
    /// `%`, which has the sign of the left side.
    Remainder,
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        })
    }
}

impl Array {
    /// The sum, difference, product, quotient or remainder of each row and `other`. It is null where either side is.
    ///
    /// Integers and floats are brought to their common type, and decimals get Arrow's precision and scale. Timestamps
    /// and dates differ by durations. Overflow is an error, and so is division by zero, except among floats.
    ///
    /// ```
    /// use vortex_array::{Array, Context, compute::Arithmetic};
    ///
    /// let cx = &mut Context::default();
    /// let small = Array::from_iter([1i8, 100]);
    /// assert_eq!(small.arithmetic(Arithmetic::Add, 20, cx)?.to_string(), "[21, 120]");
    /// assert_eq!(small.arithmetic(Arithmetic::Multiply, 0.5, cx)?.to_string(), "[0.5, 50.0]");
    /// assert!(small.arithmetic(Arithmetic::Add, &small, cx).is_err());
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn arithmetic(
        &self,
        operation: Arithmetic,
        other: impl Into<Operand>,
        cx: &mut Context,
    ) -> Result<Self> {
        let other = other.into().beside(self, cx)?;
        operation.apply(self, &other, cx)
    }
}

impl Arithmetic {
    fn apply(self, left: &Array, right: &Array, cx: &mut Context) -> Result<Array> {
        let undefined = || {
            error!(
                Invalid,
                "there is no {} {self} {}",
                left.dtype(),
                right.dtype()
            )
        };
        let kinds = operand_kinds(left.dtype(), right.dtype()).ok_or_else(undefined)?;
        let dtype = self.result_type(&kinds, cx).map_err(|_| undefined())?;
        let dtype = dtype.with_nullable(left.dtype().is_nullable() || right.dtype().is_nullable());
        let arguments = [
            left.cast_to_kind(&kinds[0], cx)?,
            right.cast_to_kind(&kinds[1], cx)?,
        ];
        let kernel = |inputs: &[ArrayRef], _: &mut Context| self.kernel(&inputs[0], &inputs[1]);
        let shortcut = |piece: &[Window], cx: &mut Context| self.move_base(piece, &dtype, cx);
        elementwise_with_shortcut(&arguments, &dtype, &kernel, &shortcut, cx)
    }

    /// Arrow has the rules, and tells them by its result for no rows.
    fn result_type(self, kinds: &[Kind; 2], cx: &mut Context) -> Result<DType> {
        let [left, right] = kinds.clone().map(|kind| {
            let shape = Shape::of("", &DType::new(kind, true));
            new_empty_array(shape.field().data_type())
        });
        let result = self.kernel(&left, &right)?;
        let stored = Array::from_arrow(&result, cx)?;
        Ok(logical_dtype(stored.dtype(), result.data_type()))
    }

    fn kernel(self, left: &ArrayRef, right: &ArrayRef) -> Result<ArrayRef> {
        let kernel = match self {
            Self::Add => numeric::add,
            Self::Subtract => numeric::sub,
            Self::Multiply => numeric::mul,
            Self::Divide => numeric::div,
            Self::Remainder => numeric::rem,
        };
        let result = kernel(&KernelInput(left), &KernelInput(right))?;
        // Arrow notices an overflow of the bits, but not of the digits.
        match *result.data_type() {
            DataType::Decimal128(precision, _) => result
                .as_primitive::<Decimal128Type>()
                .validate_decimal_precision(precision)?,
            DataType::Decimal256(precision, _) => result
                .as_primitive::<Decimal256Type>()
                .validate_decimal_precision(precision)?,
            _ => {}
        }
        Ok(result)
    }

    /// Integers plus or minus a constant, where their encoding has a base to move.
    fn move_base(self, piece: &[Window], dtype: &DType, cx: &mut Context) -> Result<Option<Array>> {
        let (integers, addend) = match (self, piece[0].constant(), piece[1].constant()) {
            (Self::Add, _, Some(&Value::Int(addend))) => (&piece[0], addend),
            (Self::Add, Some(&Value::Int(addend)), _) => (&piece[1], addend),
            (Self::Subtract, _, Some(&Value::Int(subtrahend))) => (&piece[0], -subtrahend),
            _ => return Ok(None),
        };
        let Window { array, rows } = integers;
        if dtype.temporal().is_some()
            || !dtype.admits(array.dtype())
            || array.depth() > MAX_FUSED_DEPTH
        {
            return Ok(None);
        }
        match array.encoding().plus(array, addend, cx)? {
            Some(sums) => Ok(Some(sums.select(rows)?)),
            None => Ok(None),
        }
    }
}

/// The types in which Arrow's kernels take the two sides, if these are numbers or times.
fn operand_kinds(left: &DType, right: &DType) -> Option<[Kind; 2]> {
    if let (Some(left), Some(right)) = (left.temporal(), right.temporal()) {
        let pair = temporal_operands(left, right)?;
        return Some(pair.map(|temporal| temporal.dtype(false).kind().clone()));
    }
    let common = common_type(left, right).ok()?;
    match common.kind() {
        Kind::Primitive(_) => Some([common.kind().clone(), common.kind().clone()]),
        Kind::Decimal { .. } => {
            // The null type has no digits of its own.
            let digits = |side: &DType| Digits::of(side).or_else(|| Digits::of(&common));
            decimal_operands([digits(left)?, digits(right)?])
        }
        _ => None,
    }
}

/// Each side keeps its scale, but both must have one width.
fn decimal_operands(mut sides: [Digits; 2]) -> Option<[Kind; 2]> {
    let narrow_digits = u16::from(DECIMAL128_MAX_PRECISION);
    if sides.iter().any(|side| side.precision() > narrow_digits) {
        for side in &mut sides {
            side.whole += (narrow_digits + 1).saturating_sub(side.precision());
        }
    }
    Some([sides[0].decimal()?, sides[1].decimal()?])
}

/// Both sides in one unit, with dates as timestamps.
fn temporal_operands<'a>(left: Temporal<'a>, right: Temporal<'a>) -> Option<[Temporal<'a>; 2]> {
    let unit = finer_unit(finer_unit(left.unit(), right.unit()), TimeUnit::Second);
    let in_unit = |temporal: Temporal<'a>| match temporal {
        Temporal::Date(_) => Some(Temporal::Timestamp(unit, None)),
        Temporal::Timestamp(_, zone) => Some(Temporal::Timestamp(unit, zone)),
        Temporal::Duration(_) => Some(Temporal::Duration(unit)),
        Temporal::Time(_) => None,
    };
    match [in_unit(left)?, in_unit(right)?] {
        [
            Temporal::Timestamp(_, zone),
            Temporal::Timestamp(_, other_zone),
        ] if zone.is_some() != other_zone.is_some() => None,
        pair => Some(pair),
    }
}
