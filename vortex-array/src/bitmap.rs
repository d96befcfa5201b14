//! Building and reading the bitmaps of bools and of validity.

use std::ops::Range;

use arrow_buffer::bit_util::{apply_bitwise_binary_op, apply_bitwise_unary_op};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use vortex_buffer::{BufferMut, Mask, Result, Selection, Valid, ensure};

use crate::context::Context;

/// The validity of one block of rows.
pub(crate) fn valid_at(nulls: Option<&NullBuffer>, rows: Selection<'_>) -> Valid {
    nulls.map(|nulls| bits_at(nulls.inner(), rows))
}

/// The bits of one block of rows.
pub(crate) fn bits_at(bits: &BooleanBuffer, rows: Selection<'_>) -> Mask {
    Mask::from_bitmap(bits.values(), rows.shifted(bits.offset()))
}

/// Checks that a caller's `nulls` has a bit for each of `rows`.
pub(crate) fn check_nulls(nulls: Option<&NullBuffer>, rows: usize) -> Result<()> {
    let bits = nulls.map_or(rows, NullBuffer::len);
    ensure!(
        bits == rows,
        Invalid,
        "a validity of {bits} bits for {rows} rows"
    );
    Ok(())
}

/// Collects up to a known number of bits, in memory from a [`Context`].
pub(crate) struct BitmapBuilder {
    /// Arrow's operations may write past the first `len` bits, so each append sets all of its own.
    bytes: BufferMut<u8>,
    len: usize,
}

impl BitmapBuilder {
    pub(crate) fn new(capacity: usize, cx: &mut Context) -> Result<Self> {
        let mut bytes = cx.allocate(capacity.div_ceil(64) * size_of::<u64>())?;
        bytes.fill(0);
        Ok(Self { bytes, len: 0 })
    }

    pub(crate) fn append_bit(&mut self, bit: bool) {
        let byte = &mut self.bytes[self.len / 8];
        let place = self.len % 8;
        *byte = (*byte & !(1 << place)) | (u8::from(bit) << place);
        self.len += 1;
    }

    /// Appends `count` times `bit`.
    pub(crate) fn append_n(&mut self, count: usize, bit: bool) {
        let word = if bit { u64::MAX } else { 0 };
        apply_bitwise_unary_op(&mut self.bytes, self.len, count, |_| word);
        self.len += count;
    }

    /// Appends the bits of `bitmap` in `range`.
    pub(crate) fn append_packed_range(&mut self, range: Range<usize>, bitmap: &[u8]) {
        let count = range.len();
        let overwrite = |_, new| new;
        apply_bitwise_binary_op(
            &mut self.bytes,
            self.len,
            bitmap,
            range.start,
            count,
            overwrite,
        );
        self.len += count;
    }

    pub(crate) fn append_range(&mut self, bits: &BooleanBuffer, rows: Range<usize>) {
        let offset = bits.offset();
        self.append_packed_range(offset + rows.start..offset + rows.end, bits.values());
    }

    pub(crate) fn finish(mut self) -> BooleanBuffer {
        self.bytes.truncate(self.len.div_ceil(8));
        BooleanBuffer::new(self.bytes.freeze(), 0, self.len)
    }
}

/// Collects validity. Neighbouring runs of valid rows are only counted, until a null needs a bitmap.
pub(crate) struct NullsBuilder {
    capacity: usize,
    /// The valid rows that are not in `bits` yet.
    pending_valid: usize,
    bits: Option<BitmapBuilder>,
}

impl NullsBuilder {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            pending_valid: 0,
            bits: None,
        }
    }

    /// The bitmap, made and brought up to date.
    fn bits(&mut self, cx: &mut Context) -> Result<&mut BitmapBuilder> {
        let bits = match self.bits.take() {
            Some(bits) => bits,
            None => BitmapBuilder::new(self.capacity, cx)?,
        };
        let bits = self.bits.insert(bits);
        bits.append_n(std::mem::take(&mut self.pending_valid), true);
        Ok(bits)
    }

    pub(crate) fn append_valid(&mut self, len: usize) {
        self.pending_valid += len;
    }

    pub(crate) fn append_null(&mut self, cx: &mut Context) -> Result<()> {
        self.bits(cx)?.append_bit(false);
        Ok(())
    }

    pub(crate) fn append_block(
        &mut self,
        valid: Valid,
        len: usize,
        cx: &mut Context,
    ) -> Result<()> {
        match valid {
            Some(mask) => self.bits(cx)?.append_packed_range(0..len, mask.bytes()),
            None => self.append_valid(len),
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn append_range(
        &mut self,
        nulls: Option<&NullBuffer>,
        rows: Range<usize>,
        cx: &mut Context,
    ) -> Result<()> {
        match nulls {
            Some(nulls) => self.bits(cx)?.append_range(nulls.inner(), rows),
            None => self.append_valid(rows.len()),
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Option<NullBuffer> {
        let mut bits = self.bits?;
        bits.append_n(self.pending_valid, true);
        Some(NullBuffer::new(bits.finish()))
    }
}
