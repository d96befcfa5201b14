//! Integers that are a simple function of their child's.

use bytemuck::cast_slice_mut;
use vortex_array::{
    Array, Context, DType, Encoding, Frame, Kind, PType, Result, Selection, Step, Stored, Valid,
    Value, Wire, ensure, with_word,
};
use vortex_codec::{Integer, vectorized};

use super::{BitPacked, DecimalParts};

/// The only child plus a base, wrapping.
#[derive(Clone, Debug)]
pub struct FrameOfReference(i128);

impl FrameOfReference {
    /// `child` plus `base`. Other readers filter wrongly if a value is below the base.
    pub fn of(child: Array, base: i128) -> Result<Array> {
        ensure!(
            child.integer_type()?.range().contains(&base),
            Invalid,
            "{base} is no {}",
            child.dtype()
        );
        Ok(Array::new(
            Self(base),
            child.dtype().clone(),
            child.len(),
            vec![child],
        ))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let ptype = node.ptype(|ptype| !ptype.is_float())?;
        let Value::Int(base) = Value::from_wire(node.metadata(), &ptype.into())? else {
            return Err(node.fault("has no base"));
        };
        Self::of(node.child(0, node.dtype.clone(), node.len)?, base)
    }
}

impl Encoding for FrameOfReference {
    fn id(&self) -> &'static str {
        "fastlanes.for"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(Wire {
            metadata: Value::Int(self.0).to_wire(array.dtype()),
            ..Wire::of(array)
        }))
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
            let (out, base) = (cast_slice_mut::<_, T>(out), T::truncate(self.0 as u64));
            if let Some(packed) = array.child(0).encoded_as::<BitPacked>() {
                return packed.unpack(rows, base, out).map(|()| None);
            }
            let valid = array.child(0).read(rows, out, cx)?;
            vectorized!(out.iter_mut().for_each(|value| *value = value.wrapping_add(base)));
            Ok(valid)
        })
    }
}

/// Signed integers as unsigned ones, in the order 0, -1, 1, -2.
#[derive(Clone, Debug)]
pub struct ZigZag;

impl ZigZag {
    /// The signed integers that `child` stands for.
    pub fn of(child: Array) -> Result<Array> {
        let signed = PType::integer(child.integer_type()?.width(), true);
        Ok(Array::new(
            Self,
            DType::primitive(signed, child.dtype().is_nullable()),
            child.len(),
            vec![child],
        ))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let unsigned = PType::integer(
            node.ptype(|ptype| ptype.is_signed() && !ptype.is_float())?
                .width(),
            false,
        );
        Self::of(node.child(
            0,
            DType::primitive(unsigned, node.dtype.is_nullable()),
            node.len,
        )?)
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
        with_word!(out.len() / rows.len(), T => vectorized!(for value in cast_slice_mut::<_, T>(out) {
            *value = *value >> 1 ^ (*value & 1).wrapping_neg();
        }));
        Ok(valid)
    }
}

/// The only child's integers in a wider type. It is read and never written.
#[derive(Clone, Debug)]
struct Widen;

#[derive(prost::Message)]
struct WidenMessage {
    #[prost(uint32, tag = "1")]
    ptype: u32,
    #[prost(uint32, tag = "2")]
    precision: u32,
}

pub(super) fn load_widen(node: &Stored<'_>) -> Result<Array> {
    let (message, nullable) = (node.message::<WidenMessage>()?, node.dtype.is_nullable());
    if let Kind::Decimal { precision, scale } = *node.dtype.kind() {
        node.check(
            (1..=precision.into()).contains(&message.precision),
            "is narrower than its child",
        )?;
        let narrow = DType::new(
            Kind::Decimal {
                precision: message.precision as u8,
                scale,
            },
            nullable,
        );
        return Ok(DecimalParts::widened(
            node.dtype.clone(),
            node.child(0, narrow, node.len)?,
        ));
    }
    node.ptype(|ptype| !ptype.is_float())?;
    Ok(Array::new(
        Widen,
        node.dtype.clone(),
        node.len,
        vec![node.integer_child(0, message.ptype, nullable, node.len)?],
    ))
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
        with_word!(out.len() / rows.len(), T => array.child(0).read_as::<T>(rows, cast_slice_mut(out), cx))
    }
}
