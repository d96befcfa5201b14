//! Zigzag, which gives small negative integers few bits too.

use bytemuck::cast_slice_mut;
use vortex_array::{
    Array, Context, DType, Encoding, Frame, PType, Result, Selection, Step, Stored, Valid, Wire,
    with_word,
};
use vortex_codec::vectorized;

/// Signed integers as unsigned ones, in the order 0, -1, 1, -2.
#[derive(Clone, Debug)]
pub struct ZigZag;

impl ZigZag {
    /// The signed integers that `child` stands for.
    pub fn of(child: Array) -> Result<Array> {
        let signed = PType::integer(child.integer_type()?.width(), true);
        let dtype = DType::primitive(signed, child.dtype().is_nullable());
        Ok(Array::new(Self, dtype, child.len(), vec![child]))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let signed = node.ptype(|ptype| ptype.is_signed() && !ptype.is_float())?;
        let unsigned = PType::integer(signed.width(), false);
        let dtype = DType::primitive(unsigned, node.dtype.is_nullable());
        Self::of(node.child(0, dtype, node.len)?)
    }
}

impl Encoding for ZigZag {
    fn id(&self) -> &'static str {
        "vortex.zigzag"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(Wire::of(array)))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame.append_blocks()
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let valid = array.child(0).read(rows, out, cx)?;
        with_word!(out.len() / rows.len(), T => {
            // The lowest bit is the sign, and flips all the others.
            vectorized!(for value in cast_slice_mut::<_, T>(out) {
                *value = *value >> 1 ^ (*value & 1).wrapping_neg();
            })
        });
        Ok(valid)
    }
}
