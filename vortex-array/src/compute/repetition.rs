//! Takes a dictionary or runs apart into values and the way that they repeat, and puts other values in their place.

use vortex_buffer::{Result, Rows};

use super::pieces::Window;
use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::array::encodings::{Dict, Masked, RunEnd};
use crate::array::execute::MAX_FUSED_DEPTH;
use crate::context::Context;
use crate::dtype::PType;
use crate::scalar::Value;

/// Rows that are made of fewer values.
pub(super) struct Repetition {
    /// Some may be in no row.
    pub values: Array,
    arrangement: Arrangement,
}

enum Arrangement {
    /// If the codes are nullable, the last value is a null that stands for those that are null.
    Codes(Array),
    /// The wanted `rows` of runs that have these `ends`.
    Runs { ends: Array, rows: Rows },
}

impl Repetition {
    /// The window taken apart, if it has fewer values than rows.
    pub fn of(window: &Window, cx: &mut Context) -> Result<Option<Self>> {
        let Window { array, rows } = window;
        if array.depth() > MAX_FUSED_DEPTH {
            return Ok(None);
        }
        if let Some(run_end) = array.encoded_as::<RunEnd>() {
            let (runs, _) = run_end.runs(array, rows.selection().span(), cx)?;
            if runs.len() >= rows.len() {
                return Ok(None);
            }
            return Ok(Some(Self {
                values: array.child(1).slice(runs.clone())?,
                arrangement: Arrangement::Runs {
                    ends: array.child(0).slice(runs)?,
                    rows: rows.clone(),
                },
            }));
        }
        match as_dictionary(array)? {
            Some(dictionary) if dictionary.child(1).len() < rows.len() => {
                Self::of_dictionary(dictionary.child(0).select(rows)?, dictionary.child(1))
            }
            _ => Ok(None),
        }
    }

    fn of_dictionary(codes: Array, values: &Array) -> Result<Option<Self>> {
        let mut values = values.clone();
        if codes.dtype().is_nullable() {
            let dtype = values.dtype().with_nullable(true);
            let null = Array::constant(dtype.clone(), Value::Null, 1)?;
            values = Array::chunked(dtype, vec![values, null])?;
        }
        if values.is_empty() {
            return Ok(None);
        }
        let arrangement = Arrangement::Codes(codes);
        Ok(Some(Self {
            values,
            arrangement,
        }))
    }

    /// The rows, with each value replaced by its entry in `results`.
    pub fn repeat(self, results: Array, cx: &mut Context) -> Result<Array> {
        match self.arrangement {
            Arrangement::Runs { ends, rows } => {
                Array::run_end(ends, results, rows.selection().span().end)?.select(&rows)
            }
            Arrangement::Codes(codes) if codes.dtype().is_nullable() => {
                let null_code = results.len() - 1;
                if results.value(null_code, cx)?.is_null() {
                    return Array::dict(codes, results.slice(0..null_code)?);
                }
                Array::dict(with_code_for_null(&codes, null_code, cx)?, results)
            }
            Arrangement::Codes(codes) => Array::dict(codes, results),
        }
    }
}

/// `array` as a dictionary, if it is one, or is a dictionary or runs under nulls.
fn as_dictionary(array: &Array) -> Result<Option<Array>> {
    if array.encoded_as::<Dict>().is_some() {
        return Ok(Some(array.clone()));
    }
    if array.encoded_as::<Masked>().is_none() {
        return Ok(None);
    }
    let inner = array.child(0);
    let codes = if inner.encoded_as::<Dict>().is_some() {
        inner.child(0).clone()
    } else if inner.encoded_as::<RunEnd>().is_some() {
        let ends = inner.child(0);
        let run_numbers = Array::counting(PType::U64, ends.len())?;
        Array::run_end(ends.clone(), run_numbers, inner.len())?
    } else {
        return Ok(None);
    };
    let codes = codes.masked(array.child(1).clone())?;
    Ok(Some(Array::dict(codes, inner.child(1).clone())?))
}

/// The codes without nulls: those become `null_code`.
fn with_code_for_null(codes: &Array, null_code: usize, cx: &mut Context) -> Result<Array> {
    let decoded = codes.execute(cx)?;
    let Some(nulls) = decoded.nulls().cloned() else {
        let dtype = codes.dtype().with_nullable(false);
        return Ok(decoded.with_dtype(dtype)?.into());
    };
    // The codes' own type may have no room for one more.
    let mut wide = Array::from(decoded).integers::<u64>((0..codes.len()).into(), cx)?;
    for row in (!nulls.inner()).set_indices() {
        wide[row] = null_code as u64;
    }
    let values = Values::Fixed(wide.freeze());
    Ok(Canonical::new(PType::U64.into(), codes.len(), None, values)?.into())
}
