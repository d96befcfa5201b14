//! Decimals: planned as integers where they all fit 64 bits, and otherwise stored as they are.

use arrow_buffer::i256;
use vortex_array::encodings::{Decimal, check_digits};
use vortex_array::{Array, Canonical, DType, Error, PType, Result, Value};
use vortex_codec::{min_max, vectorized};

use super::fixed::fit_i32;
use super::numbers::fill_nulls;
use super::planner::Planner;
use crate::encodings::DecimalParts;

/// The 64-bit words in a decoded value.
fn words_per_value(decoded: &Canonical) -> usize {
    decoded.dtype().width().unwrap_or(16) / 8
}

/// Whether each value of `per_value` words fits the lowest, so that the others only repeat its sign.
fn fit_lowest_word(words: &[i64], per_value: usize) -> bool {
    if per_value == 2 {
        // Nearly every decimal has 128 bits, and this shape vectorizes.
        let (values, _) = words.as_chunks();
        let strays = vectorized!(
            values
                .iter()
                .fold(0, |strays, [low, high]| strays | (high ^ low >> 63))
        );
        return strays == 0;
    }
    let fits = |value: &[i64]| value[1..].iter().all(|&word| word == value[0] >> 63);
    words.chunks(per_value).all(fits)
}

fn valid_rows_fit_i64(decoded: &Canonical) -> bool {
    let words = decoded.fixed_unchecked::<i64>();
    let per_value = words_per_value(decoded);
    match decoded.nulls() {
        Some(nulls) => nulls.valid_slices().all(|(start, end)| {
            fit_lowest_word(&words[start * per_value..end * per_value], per_value)
        }),
        None => fit_lowest_word(words, per_value),
    }
}

impl Planner {
    /// Compresses decimals. A value with too many digits for its type is an error, since it could not be read back.
    pub(super) fn decimals(self, decoded: &Canonical) -> Result<Array> {
        if valid_rows_fit_i64(decoded) && !self.forces("decimal") {
            self.narrow_decimals(decoded)
        } else {
            self.wide_decimals(decoded)
        }
    }

    fn narrow_decimals(self, decoded: &Canonical) -> Result<Array> {
        let dtype = decoded.dtype();
        let values = decoded
            .fixed_unchecked::<i64>()
            .chunks_exact(words_per_value(decoded));
        let mut keys: Vec<i64> = values.map(|words| words[0]).collect();
        if let Some(nulls) = decoded.nulls() {
            fill_nulls(&mut keys, nulls);
        }
        let (min, max) = min_max(&keys);
        check_digits(dtype, i256::from(min), i256::from(max)).map_err(Error::into_invalid)?;

        let ptype = if fit_i32(min, max) {
            PType::I32
        } else {
            PType::I64
        };
        let integers_dtype = DType::primitive(ptype, dtype.is_nullable());
        let integers = self.plan_nullable(&integers_dtype, keys, decoded.nulls());
        DecimalParts::of(dtype.clone(), integers.build()?)
    }

    fn wide_decimals(self, decoded: &Canonical) -> Result<Array> {
        let dtype = decoded.dtype();
        let nulls = decoded.nulls();
        let width = 8 * words_per_value(decoded);
        let mut cells = decoded.fixed_unchecked::<u8>().to_vec();
        for (row, cell) in cells.chunks_mut(width).enumerate() {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                cell.fill(0);
            }
            let value = Value::from_cell(dtype, cell).key().unwrap_or_default();
            check_digits(dtype, value, value).map_err(Error::into_invalid)?;
        }
        let validity = match nulls {
            Some(nulls) => Some(self.validity(nulls).build()?),
            None => None,
        };
        Decimal::from_cells(dtype.clone(), cells.into(), width, validity)
    }
}
