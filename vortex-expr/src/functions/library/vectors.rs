//! Distances and similarities of vectors, which are lists of numbers.

use arrow_array::Array;
use num_traits::Float;
use vortex_array::PType;
use vortex_buffer::{Result, ensure};
use vortex_codec::vectorized;

use crate::functions::base::argument::Argument;
use crate::functions::base::lists::ListOperand;
use crate::functions::base::operands::{Number, OnFailure, Operands, Outcome, values_of};
use crate::functions::base::signature::{Nulls, Resolution, Signature};
use crate::functions::base::types::SqlType;
use crate::functions::base::whole::with_float;

/// The sums that are kept side by side: two AVX2 registers of floats. It is the same on every CPU, and so is the result.
const LANES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    /// Euclid's.
    Distance,
    InnerProduct,
    /// The cosine of the angle.
    Cosine,
}

pub fn measure(arguments: &[Argument], measure: Measure) -> Resolution {
    let mut elements = Vec::new();
    let mut sizes = Vec::new();
    for argument in arguments {
        let (element, size) = match argument.own_type()? {
            SqlType::List(element, size) => (SqlType::of(&element), size),
            SqlType::Null => (SqlType::Null, None),
            _ => return Ok(None),
        };
        if !element.is_number() && element != SqlType::Null {
            return Ok(None);
        }
        elements.push(element);
        sizes.push(size);
    }
    if let [Some(left), Some(right)] = sizes[..] {
        check_sizes(left as usize, right as usize)?;
    }
    // A written list takes the floats of the column of vectors beside it, which then need no cast.
    for [written, column] in [[0, 1], [1, 0]] {
        if !arguments[written].varies() && sizes[written].is_none() && sizes[column].is_some() {
            elements[written] = elements[column].clone();
        }
    }
    let is_single = |element: &SqlType| matches!(element, SqlType::Float(PType::F16 | PType::F32));
    let float = if elements.iter().any(is_single) && !elements.contains(&SqlType::F64) {
        SqlType::F32
    } else {
        SqlType::F64
    };
    let mut parameters = Vec::new();
    for (argument, size) in arguments.iter().zip(sizes) {
        parameters.push(match argument.own_type()? {
            SqlType::List(element, _) if SqlType::of(&element) == float => {
                SqlType::List(element, size)
            }
            _ => SqlType::List(float.dtype(true), size),
        });
    }
    let kernel: fn(&mut Operands<'_>, Measure) -> Outcome =
        with_float!(&float, T => measure_rows::<T>);
    let signature = Signature::new(parameters, float.clone(), move |operands| {
        kernel(operands, measure)
    });
    if measure == Measure::Cosine {
        return Ok(Some(signature.with_nulls(Nulls::StrictAndMore)));
    }
    Ok(Some(signature))
}

fn check_sizes(left: usize, right: usize) -> Result<()> {
    ensure!(
        left == right,
        Invalid,
        "one vector has {left} elements, and the other {right}"
    );
    Ok(())
}

fn measure_rows<T: Number + Float>(operands: &mut Operands<'_>, measure: Measure) -> Outcome {
    let sides = [0, 1].map(|side| ListOperand::of(&operands.arrays[side]));
    for row in 0..operands.rows {
        if operands.is_valid(row) {
            check_row(sides, row)?;
        }
    }
    let [left, right] = sides.map(|side| values_of::<T>(side.elements));
    // Vectors without elements have no angle.
    operands.on_failure = OnFailure::Null;
    let results = operands.each(|row| {
        let left = &left[sides[0].range(row)];
        let right = &right[sides[1].range(row)];
        match measure {
            Measure::Distance => {
                Some(sum(left, right, |left, right| (left - right) * (left - right)).sqrt())
            }
            Measure::InnerProduct => Some(inner_product(left, right)),
            Measure::Cosine if left.is_empty() => None,
            Measure::Cosine => Some(cosine(left, right)),
        }
    })?;
    operands.finish(results)
}

fn check_row(sides: [ListOperand<'_>; 2], row: usize) -> Result<()> {
    check_sizes(sides[0].range(row).len(), sides[1].range(row).len())?;
    for side in sides {
        if let Some(nulls) = side.elements.nulls() {
            let range = side.range(row);
            let is_whole =
                nulls.null_count() == 0 || nulls.slice(range.start, range.len()).null_count() == 0;
            ensure!(is_whole, Invalid, "a vector has a null element");
        }
    }
    Ok(())
}

fn inner_product<T: Float>(left: &[T], right: &[T]) -> T {
    sum(left, right, |left, right| left * right)
}

fn cosine<T: Float>(left: &[T], right: &[T]) -> T {
    let norms = (inner_product(left, left) * inner_product(right, right)).sqrt();
    // Rounding may take it past 1. A NaN stays.
    (inner_product(left, right) / norms).clamp(-T::one(), T::one())
}

/// Sums `term` over the pairs.
#[inline(always)]
fn sum<T: Float>(left: &[T], right: &[T], term: impl Fn(T, T) -> T + Copy) -> T {
    vectorized!(sum_in_lanes(left, right, term))
}

#[inline(always)]
fn sum_in_lanes<T: Float>(left: &[T], right: &[T], term: impl Fn(T, T) -> T) -> T {
    let (left_groups, left_rest) = left.as_chunks::<LANES>();
    let (right_groups, right_rest) = right.as_chunks::<LANES>();
    let mut lanes = [T::zero(); LANES];
    for (left, right) in left_groups.iter().zip(right_groups) {
        for lane in 0..LANES {
            lanes[lane] = lanes[lane] + term(left[lane], right[lane]);
        }
    }
    let mut total = T::zero();
    for lane in lanes {
        total = total + lane;
    }
    for (&left, &right) in left_rest.iter().zip(right_rest) {
        total = total + term(left, right);
    }
    total
}
