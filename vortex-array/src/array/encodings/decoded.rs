//! Decoded rows are an encoding too, so that they can stand wherever an array does. It is never stored.

use bytemuck::cast_slice_mut;
use vortex_buffer::{Mask, Result, Rows, Selection, Valid};
use vortex_codec::bits;

use super::plain;
use crate::array::Array;
use crate::array::access::select_each;
use crate::array::block::read_bits_as_bytes;
use crate::array::canonical::{Canonical, Values};
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::filter::{Check, ValuePredicate};
use crate::array::lists::{Lists, Ranges};
use crate::array::wire::Wire;
use crate::bitmap::{NullsBuilder, bits_at, valid_at};
use crate::context::Context;
use crate::dtype::Form;
use crate::with_cell;

impl From<Canonical> for Array {
    fn from(canonical: Canonical) -> Self {
        let dtype = canonical.dtype().clone();
        let len = canonical.len();
        Self::new(canonical, dtype, len, Vec::new())
    }
}

impl Encoding for Canonical {
    fn id(&self) -> &'static str {
        "canonical"
    }

    fn wire(&self, _: &Array, cx: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(plain(self, cx)?.wire(cx)?))
    }

    fn buffer_bytes(&self, _: &Array) -> usize {
        let bitmap_bytes = self.len().div_ceil(8);
        let null_bytes = self.nulls().map_or(0, |_| bitmap_bytes);
        let value_bytes = match self.values() {
            Values::Bool(_) => bitmap_bytes,
            Values::Fixed(bytes) => bytes.len(),
            Values::Strings(strings) => strings.nbytes(),
            Values::List(lists) => match lists.ranges() {
                Ranges::Offsets(offsets) => size_of_val(&offsets[..]),
                Ranges::Views { starts, sizes } => starts.inner().len() + sizes.inner().len(),
            },
            Values::Null | Values::Struct(_) | Values::FixedList(_) => 0,
        };
        null_bytes + value_bytes
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        _: &mut Context,
    ) -> Result<Option<Array>> {
        match (self.nulls(), predicate.check()) {
            (None, _) => Ok(predicate.verdicts_without_nulls(array)),
            (Some(nulls), Check::Valid) => Ok(Some(Array::from_bits(nulls.inner().clone(), None))),
            (Some(_), _) => Ok(None),
        }
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let rows = frame.rows.selection();
        if let Some(range) = rows.as_range() {
            frame.out.append_range(self, range, frame.cx)?;
            return Ok(Step::Done);
        }
        if self.dtype().width().is_some() {
            return frame.append_blocks();
        }
        let mut nulls = NullsBuilder::new(rows.len());
        for (_, block) in rows.blocks() {
            nulls.append_block(valid_at(self.nulls(), block), block.len(), frame.cx)?;
        }
        let values = pick(self, frame.rows, frame.cx)?;
        frame.finish(nulls.finish(), values)
    }

    fn read(
        &self,
        _: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        _: &mut Context,
    ) -> Result<Valid> {
        if let Values::Bool(values) = self.values() {
            bits::spread(bits_at(values, rows).bytes(), out);
        } else {
            let width = out.len() / rows.len();
            with_cell!(width, Cell => rows.copy(self.fixed_unchecked::<Cell>(), cast_slice_mut(out)));
        }
        Ok(valid_at(self.nulls(), rows))
    }

    fn read_bits(
        &self,
        array: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<(Mask, Valid)> {
        match self.values() {
            Values::Bool(values) => Ok((bits_at(values, rows), valid_at(self.nulls(), rows))),
            _ => read_bits_as_bytes(array, rows, cx),
        }
    }
}

/// The values of the wanted rows, for the forms that are not read by blocks.
fn pick(decoded: &Canonical, rows: &Rows, cx: &mut Context) -> Result<Values> {
    let selection = rows.selection();
    Ok(match (decoded.values(), decoded.dtype().form()) {
        (Values::Strings(strings), _) => Values::Strings(strings.pick(selection, cx)?),
        (Values::Struct(fields), _) => Values::Struct(select_each(fields, rows)?),
        (Values::FixedList(elements), Form::FixedList(_, size)) => {
            Values::FixedList(elements.fixed_lists_at(size, selection.iter(), cx)?)
        }
        (Values::List(lists), _) => {
            let ranges = selection.iter().map(|row| lists.ranges().get(row));
            let ranges = Ranges::collect(ranges, cx)?;
            Values::List(Lists::new(ranges, lists.elements().clone())?)
        }
        _ => Values::Null,
    })
}
