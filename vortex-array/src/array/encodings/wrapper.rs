//! The nodes that only give their child another type.

use vortex_buffer::{Result, Selection, Valid, ensure};

use super::ListView;
use crate::array::Array;
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::filter::ValuePredicate;
use crate::array::stored::Stored;
use crate::array::wire::Wire;
use crate::context::Context;
use crate::dtype::{DType, Kind};

/// An extension array around its storage, or a map around its list of entries.
#[derive(Clone, Debug)]
pub struct Wrapper {
    is_map: bool,
}

impl Wrapper {
    /// `inner` as `dtype`, which must wrap its type.
    pub fn of(dtype: DType, inner: Array) -> Result<Array> {
        dtype.check_nesting()?;
        let wraps = dtype
            .wrapped()
            .is_some_and(|wrapped| wrapped.admits(inner.dtype()));
        ensure!(wraps, Invalid, "{dtype} does not wrap {}", inner.dtype());
        let is_map = matches!(dtype.kind(), Kind::Map { .. });
        Ok(Array::new(Self { is_map }, dtype, inner.len(), vec![inner]))
    }

    /// `inner` in as many wrappers as make it a `dtype`, apart from nullability.
    pub(crate) fn up_to(dtype: &DType, inner: &Array) -> Result<Array> {
        match dtype.wrapped() {
            Some(wrapped) if dtype.kind() != inner.dtype().kind() => {
                let dtype = dtype.with_nullable(inner.dtype().is_nullable());
                Self::of(dtype, Self::up_to(&wrapped, inner)?)
            }
            _ => Ok(inner.clone()),
        }
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let wrapped = node.dtype.wrapped().ok_or_else(|| node.wrong_type())?;
        Self::of(node.dtype.clone(), node.child(0, wrapped, node.len)?)
    }
}

impl Encoding for Wrapper {
    fn id(&self) -> &'static str {
        if self.is_map {
            "vortex.map"
        } else {
            "vortex.ext"
        }
    }

    fn wire(&self, array: &Array, cx: &mut Context) -> Result<Option<Wire>> {
        let inner = array.child(0);
        let mut wire = Wire::of(array);
        // The format allows a map no other child.
        if self.is_map && inner.wire(cx)?.id != ListView.id() {
            wire.children = vec![ListView::plain(&inner.execute(cx)?, cx)?];
        }
        Ok(Some(wire))
    }

    /// Finding the stored form of a map may decode it.
    fn buffer_bytes(&self, _: &Array) -> usize {
        0
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        Ok(Step::Become(
            frame.array.child(0).clone(),
            frame.rows.clone(),
        ))
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        array.child(0).read(rows, out, cx)
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        Ok(Some(array.child(0).matches(predicate, cx)?))
    }
}
