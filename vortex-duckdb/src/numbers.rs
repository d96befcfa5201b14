//! Decodes numbers straight into DuckDB's vectors, a block at a time, so that they never leave the cache.

use std::ops::Range;

use bytemuck::{Pod, cast_slice_mut};
use vortex_file::Result;
use vortex_file::array::{Array, Context, Kind, Selection, Valid};

use crate::api::{NumberType, Vector};

const WORD_BITS: usize = u64::BITS as usize;

/// One batch of a column whose numbers DuckDB holds as they are, but for the width of decimals.
pub struct Numbers {
    array: Array,
    decimals: Option<Decimals>,
}

/// Ours are decoded in 16 bytes, and DuckDB's take only as many as their digits need.
struct Decimals {
    /// The integers that they are stored as, if they are.
    unscaled: Option<Array>,
    /// The least magnitude that has too many digits.
    too_large: u128,
    wide: Vec<i128>,
}

impl Numbers {
    pub fn new(mut array: Array) -> Result<Self> {
        // Without it, each block would decode much more than its own rows.
        if !array.has_random_access() {
            array = array.execute(&mut Context::default())?.into();
        }
        let mut decimals = None;
        if let Kind::Decimal { precision, .. } = *array.dtype().storage_kind() {
            decimals = Some(Decimals {
                unscaled: array.encoding().unscaled(&array),
                too_large: 10u128.saturating_pow(precision.into()),
                wide: Vec::new(),
            });
        }
        Ok(Self { array, decimals })
    }

    pub fn fill(
        &mut self,
        rows: Range<usize>,
        number_type: &NumberType,
        vector: &mut Vector<'_>,
    ) -> Result<()> {
        let cx = &mut Context::default();
        let width = number_type.width();
        let cells = vector.cells(number_type, rows.len())?;
        let mut masks = Vec::new();
        for (slots, block) in Selection::from(rows).blocks() {
            let cells = &mut cells[slots.start * width..slots.end * width];
            let valid = match &mut self.decimals {
                Some(decimals) => decimals.read(&self.array, block, cells, cx)?,
                None => self.array.read(block, cells, cx)?,
            };
            if let Some(mask) = valid {
                masks.push((slots, mask));
            }
        }
        for (slots, mask) in masks {
            let words =
                &mut vector.validity()?[slots.start / WORD_BITS..slots.end.div_ceil(WORD_BITS)];
            words.copy_from_slice(&mask.0[..words.len()]);
        }
        Ok(())
    }
}

impl Decimals {
    fn read(
        &mut self,
        array: &Array,
        block: Selection<'_>,
        cells: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let width = cells.len() / block.len();
        if let Some(unscaled) = &self.unscaled
            && width == size_of::<i64>()
        {
            let digits: &mut [i64] = cast_slice_mut(cells);
            let valid = unscaled.read_as(block, digits, cx)?;
            // No magnitude is above all their bits together. Where that proves too little, the long way checks each.
            let all_bits = digits
                .iter()
                .fold(0, |bits, value| bits | value.unsigned_abs());
            if u128::from(all_bits) < self.too_large {
                return Ok(valid);
            }
        }
        self.wide.resize(block.len(), 0);
        let valid = array.read(block, &mut self.wide, cx)?;
        match width {
            2 => self.narrow(cells, |digits| digits as i16),
            4 => self.narrow(cells, |digits| digits as i32),
            8 => self.narrow(cells, |digits| digits as i64),
            // DuckDB aligns these to only 8 bytes.
            _ => self.narrow(cells, i128::to_le_bytes),
        }
        Ok(valid)
    }

    fn narrow<T: Pod>(&self, cells: &mut [u8], convert: impl Fn(i128) -> T) {
        for (cell, &digits) in cast_slice_mut(cells).iter_mut().zip(&self.wide) {
            *cell = convert(digits);
        }
    }
}
