//! Uncompressed numbers.

use vortex_buffer::{Buffer, Result, Selection, Valid, ensure, error};

use crate::array::Array;
use crate::array::canonical::Values;
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::filter::ValuePredicate;
use crate::array::stored::Stored;
use crate::array::wire::Wire;
use crate::context::Context;
use crate::dtype::{DType, Kind};
use crate::with_cell;

/// Numbers end to end, or bools as bytes. It has no children.
#[derive(Clone, Debug)]
pub struct Primitive(Buffer);

/// Copies the wanted cells of `buffer` to `out`, whose size gives their width.
pub(super) fn read_cells(buffer: &Buffer, rows: Selection<'_>, out: &mut [u8]) -> Result<()> {
    let width = out.len() / rows.len();
    // Rows that are near each other are fetched together.
    for (slots, near) in rows.clusters(buffer.worthwhile_gap() / width) {
        let span = near.span();
        let bytes = buffer.read(span.start * width..span.end * width)?;
        let out = &mut out[slots.start * width..slots.end * width];
        with_cell!(width, Cell => {
            // The buffer may be unaligned, so cells are copied as arrays of bytes.
            const WIDTH: usize = size_of::<Cell>();
            let (cells, _) = bytes.as_chunks::<WIDTH>();
            near.counted_from(span.start).copy(cells, out.as_chunks_mut().0);
        });
    }
    Ok(())
}

impl Primitive {
    /// The numbers in `bytes`.
    pub fn of(dtype: DType, bytes: Buffer) -> Result<Array> {
        let Some(ptype) = dtype.ptype() else {
            return Err(error!(Invalid, "{dtype} where numbers belong"));
        };
        ensure!(
            bytes.len().is_multiple_of(ptype.width()),
            Invalid,
            "{} bytes of {dtype}",
            bytes.len()
        );
        let len = bytes.len() / ptype.width();
        Ok(Array::new(Self(bytes), dtype, len, Vec::new()))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        Self::load_cells(node, node.ptype(|_| true)?.width())
    }

    pub(super) fn load_bytebool(node: &Stored<'_>) -> Result<Array> {
        node.check_type(*node.dtype.kind() == Kind::Bool)?;
        Self::load_cells(node, 1)
    }

    fn load_cells(node: &Stored<'_>, width: usize) -> Result<Array> {
        let bytes = node.buffer(0)?;
        node.check(
            bytes.len() == node.len * width,
            "has a buffer of another size",
        )?;
        let array = Array::new(Self(bytes), node.dtype.clone(), node.len, Vec::new());
        node.with_validity(0, array)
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
        let wire = Wire::of(array).buffer(self.0.clone(), ptype.width());
        Ok(Some(wire.validity_last()))
    }

    fn buffer_bytes(&self, _: &Array) -> usize {
        self.0.len()
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        _: &mut Context,
    ) -> Result<Option<Array>> {
        Ok(predicate.verdicts_without_nulls(array))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        // A range of aligned numbers needs no copy.
        if let Some(rows) = frame.rows.selection().as_range()
            && let Some(ptype) = frame.array.dtype().ptype()
        {
            let width = ptype.width();
            let bytes = self.0.share(rows.start * width..rows.end * width)?;
            if bytes.as_ptr().align_offset(width) == 0 {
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
            // Any stored byte but zero is true.
            for byte in out {
                *byte = u8::from(*byte != 0);
            }
        }
        Ok(None)
    }
}
