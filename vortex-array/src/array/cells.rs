//! The values of a dictionary, decoded for lookup by code.

use std::sync::atomic::Ordering;

use arrow_buffer::{Buffer, NullBuffer};
use bytemuck::{cast_slice, cast_slice_mut};
use vortex_buffer::{BLOCK, BufferMut, Mask, Result, Scratch, Selection, Valid, ensure};
use vortex_codec::gather::gather;
use vortex_codec::{Integer, Word, bits};

use super::Array;
use super::canonical::{Canonical, Values};
use super::lists::{Lists, Ranges};
use crate::bitmap::NullsBuilder;
use crate::context::Context;
use crate::dtype::Form;
use crate::scalar::Value;
use crate::strings::VIEW_BYTES;
use crate::{with_cell, with_word};

/// Repeated reads of a few rows leave a child decoded only if that takes at most this many bytes. A cache that holds
/// the array does not see it grow, and allows about this much for that.
pub(super) const MOST_KEPT_FOR_FEW_ROWS: usize = 32 << 10;

/// How values of a dictionary are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LookupMethod {
    /// All are decoded, and kept as [`Array::cells`].
    InCells,
    /// Only those that are wanted are decoded.
    OneByOne,
}

/// The cell of a list: where its elements start and end.
type ListCell = [usize; 2];

/// Decoded values in cells of one size, for lookup by code: numbers as they are, bools as bytes, strings as views,
/// and lists as a start and an end. The other forms have a byte of zero, so that codes are checked in the same way.
#[derive(Debug)]
pub struct Cells {
    canonical: Canonical,
    bytes: Buffer,
    width: usize,
}

impl Array {
    /// All rows decoded for random access. The result is remembered, so a dictionary is decoded once.
    pub fn cells(&self, cx: &mut Context) -> Result<&Cells> {
        if let Some(cells) = self.0.cells.get() {
            return Ok(cells);
        }
        let cells = cx.as_one_call(|cx| Cells::new(self.execute(cx)?, cx))?;
        Ok(self.0.cells.get_or_init(|| Box::new(cells)))
    }

    /// Chooses how to find `lookups` of these values. What it costs to decode them one by one counts towards later
    /// calls, so a small dictionary of numbers that stays in use is decoded in the end.
    pub(super) fn choose_lookup(&self, lookups: usize) -> LookupMethod {
        /// What decoding some values on their own costs, in values that are decoded with all the others.
        const COST_PER_VALUE: usize = 8;
        const COST_PER_CALL: usize = 512;

        if self.len() <= BLOCK || self.0.cells.get().is_some() {
            return LookupMethod::InCells;
        }
        let spent = &self.0.spent_on_lookups;
        let cost = lookups.saturating_mul(COST_PER_VALUE);
        if spent.load(Ordering::Relaxed).saturating_add(cost) >= self.len() {
            return LookupMethod::InCells;
        }
        // Strings and nested values may be of any size once they are decoded.
        let is_small = |width: usize| self.len() <= MOST_KEPT_FOR_FEW_ROWS / width;
        if self.width().is_some_and(is_small) {
            spent.fetch_add(cost + COST_PER_CALL, Ordering::Relaxed);
        }
        LookupMethod::OneByOne
    }
}

impl Cells {
    pub(super) fn new(mut canonical: Canonical, cx: &mut Context) -> Result<Self> {
        let len = canonical.len();
        let (bytes, width) = match canonical.values() {
            Values::Fixed(bytes) => (bytes.clone(), canonical.dtype().width().unwrap_or(1)),
            Values::Strings(strings) => {
                let strings = strings.to_views(cx)?;
                let (views, _) = strings.views(cx)?;
                canonical = canonical.with_values_unchecked(Values::Strings(strings));
                (views.into_inner(), VIEW_BYTES)
            }
            Values::List(lists) => {
                let mut cells = cx.allocate::<ListCell>(len)?;
                for (cell, range) in cells.iter_mut().zip(lists.ranges().iter()) {
                    *cell = [range.start, range.end];
                }
                (cells.freeze(), size_of::<ListCell>())
            }
            values => {
                let mut cells = cx.allocate::<u8>(len)?;
                match values {
                    Values::Bool(values) => bits::spread(&values.sliced(), &mut cells),
                    _ => cells.fill(0),
                }
                (cells.freeze(), 1)
            }
        };
        Ok(Self {
            canonical,
            bytes,
            width,
        })
    }

    /// The values.
    pub fn canonical(&self) -> &Canonical {
        &self.canonical
    }

    /// Writes the cell of each code in one block of `codes`. A row is null where its code or its value is.
    pub fn look_up(
        &self,
        codes: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        ensure!(
            rows.len() <= BLOCK && out.len() == rows.len() * self.width,
            Invalid,
            "{} codes do not make a block of {} bytes",
            rows.len(),
            out.len()
        );
        // Codes are read as unsigned. A negative one is then a large one, which must not reach a cell.
        let ptype = codes.integer_type()?;
        let reachable = (*ptype.range().end() + 1).min(self.canonical.len() as i128) as usize;
        with_word!(ptype.width(), Code => {
            let mut block = Scratch::<Code>::new(rows.len());
            let valid = codes.read(rows, &mut block, cx)?;
            self.gather_block(&self.bytes[..reachable * self.width], &mut block, valid, out)
        })
    }

    #[inline]
    fn gather_block<C: Word + Integer>(
        &self,
        cells: &[u8],
        codes: &mut [C],
        valid: Valid,
        out: &mut [u8],
    ) -> Result<Valid> {
        let mut gather_all = |codes: &[C]| with_cell!(self.width, Cell => gather::<Cell, C>(cast_slice(cells), codes, cast_slice_mut(out)));
        if !gather_all(codes) {
            // Codes at null rows may be anything. That is rare, so they are only cleared now, for a second try.
            let is_null = !valid.unwrap_or(Mask::ALL);
            if is_null.count(codes.len()) == codes.len() {
                // The dictionary may have no value at all.
                out.fill(0);
                return Ok(valid);
            }
            for slot in is_null.ones(codes.len()) {
                codes[slot] = C::zero();
            }
            ensure!(
                gather_all(codes),
                Corrupt,
                "a code past the end of a dictionary of {}",
                self.canonical.len()
            );
        }
        let values_valid = self
            .canonical
            .nulls()
            .map(|nulls| valid_codes(nulls, codes));
        Ok(Mask::both(valid, values_valid))
    }

    /// [`Cells::look_up`] for any number of rows.
    fn look_up_all(
        &self,
        codes: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<(Buffer, Option<NullBuffer>)> {
        let mut cells = cx.allocate::<u8>(rows.len().saturating_mul(self.width))?;
        let mut nulls = NullsBuilder::new(rows.len());
        for (slots, block) in rows.blocks() {
            let out = &mut cells[slots.start * self.width..slots.end * self.width];
            let valid = self.look_up(codes, block, out, cx)?;
            nulls.append_block(valid, block.len(), cx)?;
        }
        Ok((cells.freeze(), nulls.finish()))
    }

    /// The values that the wanted rows of `codes` name, for the forms that are not read by blocks.
    pub(super) fn take(
        &self,
        codes: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<(Option<NullBuffer>, Values)> {
        let (cells, nulls) = self.look_up_all(codes, rows, cx)?;
        let source = &self.canonical;
        let values = match (source.values(), source.dtype().form()) {
            // Each cell is a copy of one of these strings' views, or zero.
            (Values::Strings(strings), _) => {
                Values::Strings(strings.with_views_unchecked(cells.into()))
            }
            (Values::List(lists), _) => {
                let cells: &[ListCell] = cast_slice(&cells);
                let ranges = Ranges::collect(cells.iter().map(|&[start, end]| start..end), cx)?;
                Values::List(Lists::new(ranges, lists.elements().clone())?)
            }
            // Every code is null, or the lookup would have failed.
            _ if source.is_empty() => {
                let filler = Canonical::repeated(source.dtype(), &Value::Null, rows.len(), cx)?;
                filler.into_parts().1
            }
            (Values::FixedList(elements), Form::FixedList(_, size)) => {
                let indices = self.indices(codes, rows, cx)?;
                let indices = indices.iter().map(|&index| index as usize);
                Values::FixedList(elements.fixed_lists_at(size, indices, cx)?)
            }
            (Values::Struct(fields), _) => {
                let indices = Array::from_values(self.indices(codes, rows, cx)?.to_vec());
                let take_from = |field: &Array| Array::dict(indices.clone(), field.clone());
                Values::Struct(fields.iter().map(take_from).collect::<Result<_>>()?)
            }
            _ => Values::Null,
        };
        Ok((nulls, values))
    }

    /// The codes, with any at null rows brought into range: children have a value under a null parent too.
    fn indices(
        &self,
        codes: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<BufferMut<u64>> {
        let last = self.canonical.len() as u64 - 1;
        let mut indices = codes.integers::<u64>(rows, cx)?;
        for index in indices.iter_mut() {
            *index = last.min(*index);
        }
        Ok(indices)
    }
}

/// Which codes, all in range, name a valid value.
fn valid_codes<C: Integer>(nulls: &NullBuffer, codes: &[C]) -> Mask {
    // A dictionary nearly always has just one null, and that takes only a comparison.
    if nulls.null_count() == 1 {
        let null_index = match nulls.valid_slices().next() {
            Some((0, end)) => end as u64,
            _ => 0,
        };
        let null_code = C::truncate(null_index);
        if null_code.widen() == null_index {
            let mut mask = Mask::NONE;
            bits::mark(codes, &mut mask.0, move |code| code != null_code);
            return mask;
        }
    }
    Mask::from_fn(codes.len(), |slot| {
        nulls.is_valid(codes[slot].widen() as usize)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dtype::{DType, Kind, PType};

    #[test]
    fn single_lookups_leave_only_a_small_dictionary_of_numbers_decoded() {
        let cx = &mut Context::default();
        let text = Value::Bytes("a string".into());
        let strings = Array::constant(DType::new(Kind::Utf8, false), text, 3000).unwrap();
        let few_numbers = Array::counting(PType::U64, 3000).unwrap();
        let many_numbers = Array::counting(PType::U64, 5000).unwrap();
        for (values, is_kept) in [(strings, false), (few_numbers, true), (many_numbers, false)] {
            let codes = Array::counting(PType::U16, 100).unwrap();
            let dictionary = Array::dict(codes, values.clone()).unwrap();
            for row in 0..dictionary.len() {
                let expected = values.value(row, cx).unwrap();
                assert_eq!(dictionary.value(row, cx).unwrap(), expected);
            }
            assert_eq!(values.0.cells.get().is_some(), is_kept, "{values:?}");
        }
    }
}
