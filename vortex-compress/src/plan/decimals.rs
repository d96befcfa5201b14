//! Decimals: planned as integers where they all fit 64 bits, and otherwise stored as they are or in a dictionary.

use std::hash::Hash;
use std::rc::Rc;

use arrow_buffer::NullBuffer;
use bytemuck::{Pod, bytes_of, cast_slice, pod_collect_to_vec};
use foldhash::HashMap;
use vortex_array::encodings::{Decimal, check_digits};
use vortex_array::{Array, Canonical, DType, Error, PType, Result, Value};
use vortex_codec::{mapped, vectorized};

use super::numbers::Numbers;
use super::passes::fill_nulls;
use super::planner::{Allowed, Planner};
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

/// The lowest word of each value, if the valid ones all fit that.
fn lowest_words(decoded: &Canonical) -> Option<Vec<i64>> {
    let words = decoded.fixed_unchecked::<i64>();
    let per_value = words_per_value(decoded);
    let valid_rows_fit = |nulls: &NullBuffer| {
        nulls.valid_slices().all(|(start, end)| {
            fit_lowest_word(&words[start * per_value..end * per_value], per_value)
        })
    };
    // One pass over all rows is faster, and what lies under nulls nearly always fits too.
    if !fit_lowest_word(words, per_value) && !decoded.nulls().is_some_and(valid_rows_fit) {
        return None;
    }
    Some(match per_value {
        2 => mapped(words.as_chunks().0, |[low, _]| low),
        _ => words.iter().copied().step_by(per_value).collect(),
    })
}

/// Wide values as a dictionary.
struct Repeated<Cell> {
    values: Vec<Cell>,
    codes: Vec<u32>,
}

impl<Cell: Copy + Eq + Hash> Repeated<Cell> {
    /// There is none unless the values come twice each, on average.
    fn among(cells: &[Cell]) -> Option<Self> {
        let mut code_of = HashMap::default();
        let mut values = Vec::new();
        let mut codes = Vec::with_capacity(cells.len());
        for &cell in cells {
            codes.push(*code_of.entry(cell).or_insert_with(|| {
                values.push(cell);
                values.len() as u32 - 1
            }));
            if values.len() > cells.len() / 2 {
                return None;
            }
        }
        Some(Self { values, codes })
    }
}

fn checked_decimals<Cell: Pod>(
    dtype: &DType,
    cells: &[Cell],
    validity: Option<Array>,
) -> Result<Array> {
    for cell in cells {
        let value = Value::from_cell(dtype, bytes_of(cell));
        let value = value.key().unwrap_or_default();
        check_digits(dtype, value, value).map_err(Error::into_invalid)?;
    }
    let bytes = cast_slice::<Cell, u8>(cells).to_vec();
    Decimal::from_cells(dtype.clone(), bytes.into(), size_of::<Cell>(), validity)
}

impl Planner {
    /// Compresses decimals. A value with too many digits for its type is an error, since it could not be read back.
    pub(super) fn decimals(self, decoded: &Canonical) -> Result<Array> {
        match lowest_words(decoded) {
            Some(integers) if !self.forces("decimal") => self.narrow_decimals(decoded, integers),
            _ if words_per_value(decoded) == 2 => self.wide_decimals::<u128>(decoded),
            _ => self.wide_decimals::<[u128; 2]>(decoded),
        }
    }

    fn narrow_decimals(self, decoded: &Canonical, mut integers: Vec<i64>) -> Result<Array> {
        let dtype = decoded.dtype();
        let nulls = decoded.nulls();
        if let Some(nulls) = nulls {
            fill_nulls(&mut integers, nulls);
        }
        let nullable = dtype.is_nullable() && nulls.is_none();
        let mut numbers = Numbers::over(PType::I64, nullable, 0, &integers);
        drop(integers);
        check_digits(dtype, numbers.min.into(), numbers.max.into()).map_err(Error::into_invalid)?;
        if i32::try_from(numbers.min).is_ok() && i32::try_from(numbers.max).is_ok() {
            numbers.ptype = PType::I32;
        }
        let integers = self.plan_nullable(Rc::new(numbers), nulls);
        DecimalParts::of(dtype.clone(), integers.build()?)
    }

    /// `Cell` has the width of a value.
    fn wide_decimals<Cell: Pod + Eq + Hash>(self, decoded: &Canonical) -> Result<Array> {
        let dtype = decoded.dtype();
        let nulls = decoded.nulls();
        let mut cells: Vec<Cell> = pod_collect_to_vec(decoded.fixed_unchecked::<u8>());
        if let Some(nulls) = nulls {
            fill_nulls(&mut cells, nulls);
        }
        if !self.forces("decimal")
            && let Some(Repeated { values, codes }) = Repeated::among(&cells)
        {
            let codes = self.codes(values.len(), &codes, Allowed::NO_DICT).build()?;
            let dtype = dtype.with_nullable(dtype.is_nullable() && nulls.is_none());
            let all = Array::dict(codes, checked_decimals(&dtype, &values, None)?)?;
            return self.masked(all, nulls);
        }
        let validity = match nulls {
            Some(nulls) => Some(self.validity(nulls).build()?),
            None => None,
        };
        checked_decimals(dtype, &cells, validity)
    }
}
