//! Functions that give one of their arguments: `least`, `greatest` and `nullif`.

use arrow_array::{Array, ArrayRef, BooleanArray, Scalar, UInt32Array};
use arrow_buffer::BooleanBuffer;
use arrow_select::take::take;
use arrow_select::zip::zip;
use vortex_array::PType;
use vortex_array::compute::{Comparison, compare_arrow};
use vortex_buffer::Result;

use crate::functions::base::argument::Argument;
use crate::functions::base::common_type::{Purpose, meet};
use crate::functions::base::operands::{Number, Operands, Outcome};
use crate::functions::base::signature::{Nulls, Resolution, Signature};
use crate::functions::base::types::SqlType;
use crate::functions::base::whole::{with_float, with_whole};

pub fn least(arguments: &[Argument]) -> Resolution {
    extreme(arguments, Comparison::Less)
}

pub fn greatest(arguments: &[Argument]) -> Resolution {
    extreme(arguments, Comparison::Greater)
}

/// The first argument that no other `beats`. Nulls are passed over.
fn extreme(arguments: &[Argument], beats: Comparison) -> Resolution {
    let common = match meet(arguments, Purpose::Result)? {
        SqlType::Null => return Signature::null(arguments, SqlType::Null).map(Some),
        SqlType::Float(PType::F16) => SqlType::F32,
        SqlType::Other(_) => return Ok(None),
        common => common,
    };
    let without_nulls: Option<fn(&mut Operands<'_>, Comparison) -> Outcome> = match &common {
        SqlType::Float(_) => Some(with_float!(&common, T => extreme_numbers::<T>)),
        SqlType::Integer(_) | SqlType::Decimal(_) => {
            Some(with_whole!(&common, T => extreme_numbers::<T>))
        }
        _ => None,
    };
    let nullable = arguments.iter().all(Argument::is_nullable);
    let signature = Signature::new(
        vec![common.clone(); arguments.len()],
        common,
        move |operands| match without_nulls {
            Some(kernel) if operands.arrays.iter().all(|array| array.null_count() == 0) => {
                kernel(operands, beats)
            }
            _ => extreme_values(operands, beats),
        },
    );
    Ok(Some(
        signature
            .with_nulls(Nulls::Custom { nullable })
            .never_failing(),
    ))
}

fn extreme_numbers<T: Number>(operands: &mut Operands<'_>, beats: Comparison) -> Outcome {
    /// In the order of SQL, where NaN is the greatest. Only NaN is not comparable with itself.
    #[inline(always)]
    fn is_less<T: Number>(left: T, right: T) -> bool {
        let is_nan = |value: T| value.partial_cmp(&value).is_none();
        left < right || (is_nan(right) && !is_nan(left))
    }
    // A pair needs a side that has all rows.
    let mut best = operands.values::<T>(0);
    if best.len() != operands.rows {
        let only = best[0];
        best = operands.each(|_| Some(only))?;
    }
    for operand in 1..operands.arrays.len() {
        let next = operands.values::<T>(operand);
        best = if beats == Comparison::Less {
            operands.zip(&best, &next, |best, next| {
                Some(if is_less(next, best) { next } else { best })
            })?
        } else {
            operands.zip(&best, &next, |best, next| {
                Some(if is_less(best, next) { next } else { best })
            })?
        };
    }
    operands.finish(best)
}

fn extreme_values(operands: &mut Operands<'_>, beats: Comparison) -> Outcome {
    let mut best = repeated(&operands.arrays[0], operands.rows)?;
    for next in &operands.arrays[1..] {
        let mut wins = holds(beats, next, &best)?;
        if let Some(nulls) = best.nulls() {
            wins |= &!nulls.inner();
        }
        let wins = BooleanArray::from(wins);
        best = if next.len() == operands.rows {
            zip(&wins, next, &best)?
        } else {
            zip(&wins, &Scalar::new(next), &best)?
        };
    }
    Ok(best)
}

/// An operand with a row for each of `rows`.
fn repeated(array: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    if array.len() == rows {
        return Ok(array.clone());
    }
    Ok(take(array, &UInt32Array::from_value(0, rows), None)?)
}

/// The rows where the comparison is true, and not false or null.
pub fn holds(comparison: Comparison, left: &ArrayRef, right: &ArrayRef) -> Result<BooleanBuffer> {
    let (bits, nulls) = compare_arrow(comparison, left, right)?.into_parts();
    Ok(match nulls {
        Some(nulls) => &bits & nulls.inner(),
        None => bits,
    })
}

/// The first argument in its own type, or null where it equals the second.
pub fn nullif(arguments: &[Argument]) -> Resolution {
    let own = arguments[0].own_type()?;
    let common = meet(arguments, Purpose::Comparison)?;
    if matches!(common, SqlType::Other(_)) {
        return Ok(None);
    }
    if own == SqlType::Null {
        return Signature::null(arguments, own).map(Some);
    }
    let signature = Signature::new([own.clone(), common.clone(), common], own, |operands| {
        let [values, left, right] = operands.arrays else {
            unreachable!("there are three parameters");
        };
        let are_equal = BooleanArray::from(holds(Comparison::Equal, left, right)?);
        Ok(arrow_select::nullif::nullif(
            &repeated(values, operands.rows)?,
            &are_equal,
        )?)
    });
    let nulls = Nulls::Custom { nullable: true };
    Ok(Some(
        signature
            .reading([0, 0, 1])
            .with_nulls(nulls)
            .never_failing(),
    ))
}
