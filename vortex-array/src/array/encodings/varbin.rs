//! Uncompressed strings.

use std::sync::Arc;

use vortex_buffer::{Buffer, Result, ensure};

use super::indices::{bounds_at, checked_indices};
use super::masked::nulls_at;
use super::primitive::read_cells;
use crate::array::Array;
use crate::array::canonical::Values;
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::stored::Stored;
use crate::array::wire::Wire;
use crate::context::Context;
use crate::dtype::{DType, Form};
use crate::strings::{Strings, VIEW_BYTES};

/// Strings end to end. The children are the offsets and, if there is one, the validity. It holds its own validity
/// because the bytes of a null row need not be text.
#[derive(Clone, Debug)]
pub struct VarBin(Buffer);

const OFFSETS: usize = 0;
const VALIDITY: usize = 1;

#[derive(prost::Message)]
struct VarBinMessage {
    #[prost(uint32, tag = "1")]
    offsets_ptype: u32,
}

impl VarBin {
    /// The strings between neighbouring `offsets` of `bytes`. Both are checked when read.
    pub fn of(dtype: DType, bytes: Buffer, offsets: Array) -> Result<Array> {
        let offsets = checked_indices(offsets, "offsets")?;
        ensure!(
            dtype.form() == Form::Strings && !offsets.is_empty(),
            Invalid,
            "{offsets:?} are no offsets of {dtype}"
        );
        let len = offsets.len() - 1;
        Ok(Array::new(Self(bytes), dtype, len, vec![offsets]))
    }

    /// The bytes of all strings.
    pub fn bytes(&self) -> &Buffer {
        &self.0
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        node.check_type(node.dtype.form() == Form::Strings)?;
        let message: VarBinMessage = node.message()?;
        let offsets = node.integer_child(OFFSETS, message.offsets_ptype, false, node.len + 1)?;
        let children = match node.validity(1)? {
            Some(validity) => vec![offsets, validity],
            None => vec![offsets],
        };
        Ok(Array::new(
            Self(node.buffer(0)?),
            node.dtype.clone(),
            node.len,
            children,
        ))
    }

    /// The bytes within `bounds`, `total` in all, end to end. They are copied only if there are gaps.
    fn join(
        &self,
        bounds: &[[usize; 2]],
        total: usize,
        cx: &mut Context,
    ) -> Result<arrow_buffer::Buffer> {
        let [first, _] = bounds[0];
        let [_, last] = bounds[bounds.len() - 1];
        if last - first == total {
            return self.0.share(first..last);
        }
        let mut joined = cx.allocate::<u8>(total)?;
        let mut at = 0;
        for &[start, end] in bounds {
            joined[at..][..end - start].copy_from_slice(&self.0.read(start..end)?);
            at += end - start;
        }
        Ok(joined.freeze())
    }
}

impl Encoding for VarBin {
    fn id(&self) -> &'static str {
        "vortex.varbin"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let message = VarBinMessage {
            offsets_ptype: array.child(OFFSETS).integer_type()? as u32,
        };
        let wire = Wire::of(array).message(&message).buffer(self.0.clone(), 1);
        let has_validity = array.children().len() > VALIDITY;
        Ok(Some(if has_validity {
            wire
        } else {
            wire.validity_last()
        }))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let array = frame.array;
        let rows = frame.rows.selection();
        let cx = &mut *frame.cx;
        let bounds = bounds_at(array.child(OFFSETS), rows, self.0.len(), cx)?;

        let mut offsets = cx.allocate::<i32>(rows.len() + 1)?;
        let mut total = 0;
        offsets[0] = 0;
        for (offset, [start, end]) in offsets[1..].iter_mut().zip(bounds.iter()) {
            total += end - start;
            *offset = total as i32;
        }
        Strings::check_can_pack(total)?;

        let bytes = self.join(&bounds, total, cx)?;
        let nulls = nulls_at(array.children().get(VALIDITY), frame.rows, cx)?;
        let utf8 = array.dtype().is_utf8();
        let strings = Strings::packed(offsets.into_values(), bytes, utf8, nulls.as_ref(), cx)?;
        frame.finish(nulls, Values::Strings(strings))
    }
}

/// Arrow's string views, which are read and never written. The only child, if any, is the validity.
#[derive(Clone, Debug)]
pub(super) struct VarBinView {
    data: Vec<Buffer>,
    views: Buffer,
}

impl VarBinView {
    /// The last stored buffer holds the views, and those before it the long strings.
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        node.check_type(node.dtype.form() == Form::Strings)?;
        let last = node.buffer_count().saturating_sub(1);
        let data = (0..last)
            .map(|index| node.buffer(index))
            .collect::<Result<_>>()?;
        let views = node.buffer(last)?;
        node.check(
            views.len() == VIEW_BYTES * node.len,
            "has views of another size",
        )?;
        let children = Vec::from_iter(node.validity(0)?);
        Ok(Array::new(
            Self { data, views },
            node.dtype.clone(),
            node.len,
            children,
        ))
    }
}

impl Encoding for VarBinView {
    fn id(&self) -> &'static str {
        "vortex.varbinview"
    }

    fn buffer_bytes(&self, _: &Array) -> usize {
        self.views.len() + self.data.iter().map(Buffer::len).sum::<usize>()
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let mut views = frame.cx.allocate::<u8>(VIEW_BYTES * frame.rows.len())?;
        read_cells(&self.views, frame.rows.selection(), &mut views)?;
        let data: Arc<[_]> = self.data.iter().map(Buffer::whole).collect::<Result<_>>()?;
        let nulls = nulls_at(frame.array.children().first(), frame.rows, frame.cx)?;
        let utf8 = frame.array.dtype().is_utf8();
        let strings = Strings::from_views(&views, data, utf8, nulls.as_ref(), frame.cx)?;
        frame.finish(nulls, Values::Strings(strings))
    }
}
