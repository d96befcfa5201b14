//! Nulls laid over another array.

use arrow_buffer::NullBuffer;
use vortex_buffer::{Mask, Result, Rows, Selection, Valid, ensure};

use super::{Bool, Constant};
use crate::array::Array;
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::filter::ValuePredicate;
use crate::array::stored::Stored;
use crate::array::wire::{ValiditySlot, Wire};
use crate::bitmap::check_nulls;
use crate::context::Context;
use crate::dtype::Kind;
use crate::scalar::Value;

/// Nulls laid over another array. The children are that array and the validity.
///
/// A stored node's validity child is loaded as this, and folded back when stored, so few encodings deal with nulls.
#[derive(Clone, Debug)]
pub struct Masked;

const INNER: usize = 0;
const VALIDITY: usize = 1;

impl Array {
    /// This array, null wherever the bool array `validity` is not true.
    pub fn masked(self, validity: Self) -> Result<Self> {
        let len = self.len();
        ensure!(
            *validity.dtype().kind() == Kind::Bool && validity.len() == len,
            Invalid,
            "{validity:?} is no validity for {len} rows"
        );
        let dtype = self.dtype().with_nullable(true);
        Ok(Self::new(Masked, dtype, len, vec![self, validity]))
    }

    /// This array under `nulls`, if there are any.
    pub fn with_nulls(self, nulls: Option<&NullBuffer>) -> Result<Self> {
        match nulls {
            Some(nulls) => self.masked(Bool::validity(nulls)),
            None => Ok(self),
        }
    }

    /// This array with nothing left of the rows that `nulls` marks: they are null or, failing that, zero or empty.
    pub fn blanked(self, nulls: Option<&NullBuffer>) -> Result<Self> {
        check_nulls(nulls, self.len())?;
        let Some(nulls) = nulls else {
            return Ok(self);
        };
        if self.dtype().is_nullable() {
            return self.with_nulls(Some(nulls));
        }
        // One blank row is put after the others, and the marked rows point to it.
        let dtype = self.dtype().clone();
        let blank = Constant::filler(&dtype, Value::Null, 1);
        let blank_row = self.len() as u64;
        let code_of = |(is_valid, row)| if is_valid { row } else { blank_row };
        let codes = Self::from_values(nulls.iter().zip(0..).map(code_of).collect());
        Self::dict(codes, Self::chunked(dtype, vec![self, blank])?)
    }
}

/// The wanted rows of a validity child, if there is one.
pub(super) fn nulls_at(
    validity: Option<&Array>,
    rows: &Rows,
    cx: &mut Context,
) -> Result<Option<NullBuffer>> {
    let Some(validity) = validity else {
        return Ok(None);
    };
    Ok(Some(NullBuffer::new(validity.trues(rows.selection(), cx)?)))
}

impl Masked {
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        node.with_validity(1, node.child(INNER, node.dtype.clone(), node.len)?)
    }

    fn valid(array: &Array, rows: Selection<'_>, cx: &mut Context) -> Result<Valid> {
        let (bits, bits_valid) = array.child(VALIDITY).read_bits(rows, cx)?;
        Ok(Mask::both(Some(bits), bits_valid))
    }
}

impl Encoding for Masked {
    fn id(&self) -> &'static str {
        "vortex.masked"
    }

    fn wire(&self, array: &Array, cx: &mut Context) -> Result<Option<Wire>> {
        let inner = array.child(INNER);
        let validity = array.child(VALIDITY);
        // A stored node has one validity, and that has no nulls.
        if validity.dtype().is_nullable() || inner.encoded_as::<Self>().is_some() {
            return Ok(None);
        }
        let mut wire = inner.wire(cx)?;
        match std::mem::take(&mut wire.validity) {
            ValiditySlot::First => wire.children.insert(0, validity.clone()),
            ValiditySlot::Last => wire.children.push(validity.clone()),
            // A masked node of its own allows no nulls in the child.
            ValiditySlot::None if inner.dtype().is_nullable() => return Ok(None),
            ValiditySlot::None => return Ok(Some(Wire::of(array))),
        }
        // Patches are stored before the validity, so none can be folded in after it.
        wire.patches_field = None;
        Ok(Some(wire))
    }

    /// The stored form has the buffers of the child.
    fn buffer_bytes(&self, _: &Array) -> usize {
        0
    }

    fn plus(&self, array: &Array, addend: i128, cx: &mut Context) -> Result<Option<Array>> {
        let inner = array.child(INNER);
        match inner.encoding().plus(inner, addend, cx)? {
            Some(sums) => Ok(Some(sums.masked(array.child(VALIDITY).clone())?)),
            None => Ok(None),
        }
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        if frame.array.dtype().width().is_some() {
            return frame.append_blocks();
        }
        let Some(inner) = frame.input.take() else {
            return Ok(Step::Need(
                frame.array.child(INNER).clone(),
                frame.rows.clone(),
            ));
        };
        let (inner_nulls, values) = inner.into_parts();
        let nulls = nulls_at(Some(frame.array.child(VALIDITY)), frame.rows, frame.cx)?;
        frame.finish(
            NullBuffer::union(inner_nulls.as_ref(), nulls.as_ref()),
            values,
        )
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let inner_valid = array.child(INNER).read(rows, out, cx)?;
        Ok(Mask::both(inner_valid, Self::valid(array, rows, cx)?))
    }

    fn read_bits(
        &self,
        array: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<(Mask, Valid)> {
        let (bits, inner_valid) = array.child(INNER).read_bits(rows, cx)?;
        Ok((bits, Mask::both(inner_valid, Self::valid(array, rows, cx)?)))
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        let verdicts = array.child(INNER).matches(predicate, cx)?;
        Ok(Some(verdicts.masked(array.child(VALIDITY).clone())?))
    }
}
