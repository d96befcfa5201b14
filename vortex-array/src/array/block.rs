//! Reading fixed-width values a block at a time.
//!
//! Here an encoding calls its children, so that a block stays in cache all the way up a cascade. These calls nest at
//! most [`MAX_FUSED_DEPTH`] deep: a deeper array is handed to the execution loop.

use arrow_buffer::BooleanBuffer;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use vortex_buffer::{BLOCK, BufferMut, Mask, Result, Scratch, Selection, Valid, ensure, error};
use vortex_codec::{Integer, bits, vectorized};

use super::Array;
use super::canonical::Values;
use super::encoding::Encoding;
use super::execute::MAX_FUSED_DEPTH;
use crate::context::Context;
use crate::dtype::PType;
use crate::{with_cell, with_integer};

/// With more than one row in this many wanted, a cascade decodes a range faster than it finds each row.
const DENSE: usize = 4;

/// Whether `rows` have gaps, but so few that they are best read with the gaps.
#[inline]
fn is_dense(rows: Selection<'_>) -> bool {
    let span = rows.span().len();
    rows.len() < span && span < DENSE * rows.len()
}

impl Array {
    /// Checks that `rows` are in bounds, and make one block of `bytes` bytes.
    fn check_block(&self, rows: Selection<'_>, bytes: usize) -> Result<()> {
        let fills = |width: usize| width * rows.len() == bytes;
        ensure!(
            rows.len() <= BLOCK && self.width().is_some_and(fills),
            Invalid,
            "{} rows of {} do not make a block of {bytes} bytes",
            rows.len(),
            self.dtype()
        );
        self.check_rows(rows)
    }

    /// Decodes up to a block of rows into `out`, which has one value of the type's [width](crate::DType::width) for
    /// each, at that width's alignment. `T` only gives the values' bits a home. They are arbitrary at null rows.
    #[inline]
    pub fn read<T: Pod>(
        &self,
        rows: Selection<'_>,
        out: &mut [T],
        cx: &mut Context,
    ) -> Result<Valid> {
        let out = cast_slice_mut(out);
        self.check_block(rows, out.len())?;
        if rows.is_empty() {
            return Ok(None);
        }
        cx.as_one_call(|cx| {
            if self.depth() > MAX_FUSED_DEPTH {
                read_by_executing(self, rows, out, cx)
            } else if self.depth() > 0 && is_dense(rows) {
                self.read_dense(rows, out, cx)
            } else {
                self.encoding().read(self, rows, out, cx)
            }
        })
    }

    /// Decodes the rows between the wanted ones too, and then picks.
    fn read_dense(&self, rows: Selection<'_>, out: &mut [u8], cx: &mut Context) -> Result<Valid> {
        let width = out.len() / rows.len();
        let mut valid = None;
        for (block, slots, wanted) in rows.by_stored_block() {
            let span = wanted.span();
            let wanted = wanted.counted_from(span.start);
            let span = Selection::from(span).shifted(block * BLOCK);
            let out = &mut out[slots.start * width..slots.end * width];
            if wanted.len() == span.len() {
                if let Some(span_valid) = self.encoding().read(self, span, out, cx)? {
                    valid.get_or_insert(Mask::ALL).put(slots, &span_valid);
                }
                continue;
            }
            let mut cells = Scratch::<u8>::new(span.len() * width);
            let span_valid = self.encoding().read(self, span, &mut cells, cx)?;
            with_cell!(width, Cell => wanted.copy::<Cell>(cast_slice(&cells), cast_slice_mut(out)));
            if let Some(span_valid) = span_valid {
                let wanted_valid = Mask::from_bitmap(span_valid.bytes(), wanted);
                valid.get_or_insert(Mask::ALL).put(slots, &wanted_valid);
            }
        }
        Ok(valid)
    }

    /// [`Array::read`] for bools, as bits.
    pub fn read_bits(&self, rows: Selection<'_>, cx: &mut Context) -> Result<(Mask, Valid)> {
        self.check_block(rows, rows.len())?;
        if rows.is_empty() || self.depth() > MAX_FUSED_DEPTH {
            return read_bits_as_bytes(self, rows, cx);
        }
        cx.as_one_call(|cx| self.encoding().read_bits(self, rows, cx))
    }

    /// The type of an integer array.
    pub fn integer_type(&self) -> Result<PType> {
        match self.dtype().ptype() {
            Some(ptype) if !ptype.is_float() => Ok(ptype),
            _ => Err(error!(Corrupt, "{} where integers belong", self.dtype())),
        }
    }

    /// [`Array::read`] for integers of any type, converted as by `as`.
    pub fn read_as<T: Integer>(
        &self,
        rows: Selection<'_>,
        out: &mut [T],
        cx: &mut Context,
    ) -> Result<Valid> {
        let ptype = self.integer_type()?;
        if ptype.width() == size_of::<T>() {
            return self.read(rows, out, cx);
        }
        with_integer!(ptype, Stored => {
            // An `out` of a wrong length makes this one wrong too, which `read` refuses.
            let mut stored = Scratch::<Stored>::new(out.len().min(BLOCK + 1));
            let valid = self.read(rows, &mut stored, cx)?;
            let stored = &*stored;
            vectorized!(for (out, value) in out.iter_mut().zip(stored) {
                *out = T::truncate(value.widen());
            });
            Ok(valid)
        })
    }

    /// Any number of rows of an integer array, converted as by `as`. Values at null rows are arbitrary.
    pub fn integers<T: Integer>(
        &self,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<BufferMut<T>> {
        cx.as_one_call(|cx| {
            let mut out = cx.allocate(rows.len())?;
            for (slots, block) in rows.blocks() {
                self.read_as(block, &mut out[slots], cx)?;
            }
            Ok(out)
        })
    }

    /// The rows that are true, for a bool array. Null counts as false.
    pub fn trues(&self, rows: Selection<'_>, cx: &mut Context) -> Result<BooleanBuffer> {
        let decoded = self.execute_rows(rows.to_rows(), cx)?;
        match (decoded.values(), decoded.nulls()) {
            (Values::Bool(bits), None) => Ok(bits.clone()),
            (Values::Bool(bits), Some(nulls)) => Ok(bits & nulls.inner()),
            _ => Err(error!(Invalid, "{} where bools belong", self.dtype())),
        }
    }
}

/// [`Encoding::read`] by way of the execution loop.
pub(crate) fn read_by_executing(
    array: &Array,
    rows: Selection<'_>,
    out: &mut [u8],
    cx: &mut Context,
) -> Result<Valid> {
    // The copy is gone again on return, so it is not added to the caller's account.
    let decoded = array.execute_rows(rows.to_rows(), &mut cx.sibling())?;
    decoded.read(array, (0..rows.len()).into(), out, cx)
}

/// [`Encoding::read_bits`] by way of [`Array::read`].
pub(crate) fn read_bits_as_bytes(
    array: &Array,
    rows: Selection<'_>,
    cx: &mut Context,
) -> Result<(Mask, Valid)> {
    let mut bytes = Scratch::<u8>::new(rows.len());
    let valid = array.read(rows, &mut bytes, cx)?;
    let mut mask = Mask::NONE;
    bits::mark(&bytes, &mut mask.0, |byte| byte != 0);
    Ok((mask, valid))
}

/// [`Encoding::read`] for an encoding that has its own [`Encoding::read_bits`].
pub(crate) fn read_bytes_as_bits(
    array: &Array,
    rows: Selection<'_>,
    out: &mut [u8],
    cx: &mut Context,
) -> Result<Valid> {
    let (mask, valid) = array.encoding().read_bits(array, rows, cx)?;
    bits::spread(mask.bytes(), out);
    Ok(valid)
}
