//! Uncompressed numbers and bools.

use arrow_buffer::BooleanBuffer;
use vortex_buffer::{Buffer, Mask, Result, Selection, Valid, ensure};

use crate::block::read_bytes_as_bits;
use crate::{Array, Context, DType, Encoding, Frame, Kind, Step, Stored, Values, Wire, with_cell};

/// Numbers end to end, or bools as bytes.
#[derive(Clone, Debug)]
pub struct Primitive(Buffer);

/// Copies the wanted cells of `buffer` to `out`, whose size gives their width.
pub(crate) fn read_cells(buffer: &Buffer, rows: Selection<'_>, out: &mut [u8]) -> Result<()> {
    let width = out.len() / rows.len();
    for (slots, near) in rows.clusters(buffer.worthwhile_gap() / width) {
        let span = near.span();
        let (bytes, out) = (
            buffer.read(span.start * width..span.end * width)?,
            &mut out[slots.start * width..slots.end * width],
        );
        with_cell!(width, Cell => {
            const WIDTH: usize = size_of::<Cell>();
            near.counted_from(span.start).copy(bytes.as_chunks::<WIDTH>().0, out.as_chunks_mut().0);
        });
    }
    Ok(())
}

impl Primitive {
    /// The numbers in `bytes`.
    pub fn of(dtype: DType, bytes: Buffer) -> Result<Array> {
        let width = dtype.ptype().map_or(0, |ptype| ptype.width());
        ensure!(
            width > 0 && bytes.len().is_multiple_of(width),
            Invalid,
            "{} bytes of {dtype}",
            bytes.len()
        );
        let len = bytes.len() / width;
        Ok(Array::new(Self(bytes), dtype, len, Vec::new()))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        Self::load_cells(node, node.ptype(|_| true)?.width())
    }

    pub(super) fn load_bytebool(node: &Stored<'_>) -> Result<Array> {
        node.check(*node.dtype.kind() == Kind::Bool, "cannot hold that type")?;
        Self::load_cells(node, 1)
    }

    fn load_cells(node: &Stored<'_>, width: usize) -> Result<Array> {
        let bytes = node.buffer(0)?;
        node.check(
            bytes.len() == node.len * width,
            "has a buffer of another size",
        )?;
        node.with_validity(
            0,
            Array::new(Self(bytes), node.dtype.clone(), node.len, Vec::new()),
        )
    }
}

impl Encoding for Primitive {
    fn id(&self) -> &'static str {
        "vortex.primitive"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let Kind::Primitive(ptype) = array.dtype().kind() else {
            return Ok(None);
        };
        Ok(Some(
            Wire::of(array)
                .buffer(self.0.clone(), ptype.width())
                .validity_last(),
        ))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        if let (Some(rows), Some(ptype)) = (
            frame.rows.selection().as_range(),
            frame.array.dtype().ptype(),
        ) {
            let bytes = self
                .0
                .share(rows.start * ptype.width()..rows.end * ptype.width())?;
            if bytes.as_ptr().align_offset(ptype.width()) == 0 {
                return frame.finish(None, Values::Fixed(bytes));
            }
        }
        frame.append_blocks()
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        _: &mut Context,
    ) -> Result<Valid> {
        read_cells(&self.0, rows, out)?;
        if *array.dtype().kind() == Kind::Bool {
            out.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(None)
    }
}

/// A bitmap.
#[derive(Clone, Debug)]
pub struct Bool {
    bitmap: Buffer,
    offset: usize,
}

#[derive(prost::Message)]
struct BoolMessage {
    #[prost(uint32, tag = "1")]
    offset: u32,
}

impl Bool {
    /// A copy of `bits` that starts at a byte and is padded with zeros, so that equal bits are stored alike.
    pub fn of(dtype: DType, bits: &BooleanBuffer) -> Array {
        let words: Vec<u64> = bits.bit_chunks().iter_padded().collect();
        let bitmap = arrow_buffer::Buffer::from_vec(words)
            .slice_with_length(0, bits.len().div_ceil(8))
            .into();
        Array::new(Self { bitmap, offset: 0 }, dtype, bits.len(), Vec::new())
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let (bitmap, offset) = (
            node.buffer(0)?,
            node.message::<BoolMessage>()?.offset as usize,
        );
        node.check(*node.dtype.kind() == Kind::Bool, "cannot hold that type")?;
        node.check(
            offset < 8 && 8 * bitmap.len() >= offset + node.len,
            "has too few bits",
        )?;
        node.with_validity(
            0,
            Array::new(
                Self { bitmap, offset },
                node.dtype.clone(),
                node.len,
                Vec::new(),
            ),
        )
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
        let Some(bits) = frame.rows.selection().shifted(self.offset).as_range() else {
            return frame.append_blocks();
        };
        let bytes = self.bitmap.share(bits.start / 8..bits.end.div_ceil(8))?;
        frame.finish(
            None,
            Values::Bool(BooleanBuffer::new(bytes, bits.start % 8, bits.len())),
        )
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
        let bytes = bits.span().start / 8..bits.span().end.div_ceil(8);
        Ok((
            Mask::from_bitmap(
                &self.bitmap.read(bytes.clone())?,
                bits.counted_from(8 * bytes.start),
            ),
            None,
        ))
    }
}
