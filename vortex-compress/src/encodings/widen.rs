//! Integers and decimals that are stored in a narrower type than their own.

use bytemuck::cast_slice_mut;
use vortex_array::{
    Array, Context, DType, Encoding, Frame, Kind, Result, Selection, Step, Stored, Valid, with_word,
};

use super::decimal::DecimalParts;

/// The only child's integers in a wider type. It is read and never written.
#[derive(Clone, Debug)]
struct Widen;

#[derive(prost::Message)]
struct Message {
    #[prost(uint32, tag = "1")]
    ptype: u32,
    #[prost(uint32, tag = "2")]
    precision: u32,
}

pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
    let message: Message = node.message()?;
    let dtype = node.dtype.clone();
    let nullable = dtype.is_nullable();
    if let Kind::Decimal { precision, scale } = *dtype.kind() {
        node.check(
            (1..=precision.into()).contains(&message.precision),
            "is narrower than its child",
        )?;
        let precision = message.precision as u8;
        let narrow = DType::new(Kind::Decimal { precision, scale }, nullable);
        return Ok(DecimalParts::widened(
            dtype,
            node.child(0, narrow, node.len)?,
        ));
    }
    node.ptype(|ptype| !ptype.is_float())?;
    let narrow = node.integer_child(0, message.ptype, nullable, node.len)?;
    Ok(Array::new(Widen, dtype, node.len, vec![narrow]))
}

impl Encoding for Widen {
    fn id(&self) -> &'static str {
        "vortex.widen"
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
        with_word!(out.len() / rows.len(), T => {
            array.child(0).read_as::<T>(rows, cast_slice_mut(out), cx)
        })
    }
}
