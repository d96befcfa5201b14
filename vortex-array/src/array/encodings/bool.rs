//! Uncompressed bools.

use arrow_buffer::{BooleanBuffer, NullBuffer};
use vortex_buffer::{Buffer, Mask, Result, Selection, Valid, ensure};

use crate::array::Array;
use crate::array::block::read_bytes_as_bits;
use crate::array::canonical::Values;
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::stored::Stored;
use crate::array::wire::Wire;
use crate::context::Context;
use crate::dtype::{DType, Form, Kind};

/// A bitmap. It has no children.
#[derive(Clone, Debug)]
pub struct Bool {
    bitmap: Buffer,
    /// The bit of the first byte that is row 0.
    offset: usize,
}

#[derive(prost::Message)]
struct BoolMessage {
    #[prost(uint32, tag = "1")]
    offset: u32,
}

impl Bool {
    /// A copy of `bits` as `dtype`, which is bool.
    pub fn of(dtype: DType, bits: &BooleanBuffer) -> Result<Array> {
        ensure!(
            dtype.form() == Form::Bool,
            Invalid,
            "{dtype} where bools belong"
        );
        Ok(Array::new(
            Self::copy_of(bits),
            dtype,
            bits.len(),
            Vec::new(),
        ))
    }

    /// A copy of `nulls`, as a validity child.
    pub fn validity(nulls: &NullBuffer) -> Array {
        Array::new(
            Self::copy_of(nulls.inner()),
            DType::BOOL,
            nulls.len(),
            Vec::new(),
        )
    }

    /// The copy starts at a byte and is padded with zeros, so that equal bits are stored alike.
    fn copy_of(bits: &BooleanBuffer) -> Self {
        let words: Vec<u64> = bits.bit_chunks().iter_padded().collect();
        let bytes = arrow_buffer::Buffer::from_vec(words);
        Self {
            bitmap: bytes.slice_with_length(0, bits.len().div_ceil(8)).into(),
            offset: 0,
        }
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let bitmap = node.buffer(0)?;
        let offset = node.message::<BoolMessage>()?.offset as usize;
        node.check_type(*node.dtype.kind() == Kind::Bool)?;
        node.check(
            offset < 8 && 8 * bitmap.len() >= offset + node.len,
            "has too few bits",
        )?;
        let array = Array::new(
            Self { bitmap, offset },
            node.dtype.clone(),
            node.len,
            Vec::new(),
        );
        node.with_validity(0, array)
    }
}

impl Encoding for Bool {
    fn id(&self) -> &'static str {
        "vortex.bool"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let wire = Wire::of(array).message(&BoolMessage {
            offset: self.offset as u32,
        });
        Ok(Some(wire.buffer(self.bitmap.clone(), 1).validity_last()))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        // A range needs no copy.
        let Some(bits) = frame.rows.selection().shifted(self.offset).as_range() else {
            return frame.append_blocks();
        };
        let bytes = self.bitmap.share(bits.start / 8..bits.end.div_ceil(8))?;
        let values = BooleanBuffer::new(bytes, bits.start % 8, bits.len());
        frame.finish(None, Values::Bool(values))
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        read_bytes_as_bits(array, rows, out, cx)
    }

    fn read_bits(&self, _: &Array, rows: Selection<'_>, _: &mut Context) -> Result<(Mask, Valid)> {
        let bits = rows.shifted(self.offset);
        let span = bits.span();
        let first_byte = span.start / 8;
        let bytes = self.bitmap.read(first_byte..span.end.div_ceil(8))?;
        Ok((
            Mask::from_bitmap(&bytes, bits.counted_from(8 * first_byte)),
            None,
        ))
    }
}
