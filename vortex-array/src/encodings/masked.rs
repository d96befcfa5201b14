use arrow_buffer::NullBuffer;
use vortex_buffer::{Mask, Result, Rows, Selection, Valid, ensure};

use super::Bool;
use crate::filter::ValuePredicate;
use crate::{
    Array, Context, DType, Encoding, Frame, Kind, Step, Stored, ValiditySlot, Values, Wire,
};

/// Nulls laid over another array. The children are that array and the validity.
///
/// A stored node's validity child is loaded as this, and folded back when stored, so few encodings deal with nulls.
#[derive(Clone, Debug)]
pub struct Masked;

impl Array {
    /// This array, null wherever the bool array `validity` is not true.
    pub fn masked(self, validity: Self) -> Result<Self> {
        let fits = *validity.dtype().kind() == Kind::Bool && validity.len() == self.len();
        ensure!(
            fits,
            Invalid,
            "{validity:?} is no validity for {} rows",
            self.len()
        );
        Ok(Self::new(
            Masked,
            self.dtype().with_nullable(true),
            self.len(),
            vec![self, validity],
        ))
    }

    /// This array under `nulls`, if there are any.
    pub fn with_nulls(self, nulls: Option<&NullBuffer>) -> Result<Self> {
        match nulls {
            Some(nulls) => self.masked(Bool::of(DType::BOOL, nulls.inner())),
            None => Ok(self),
        }
    }

    /// This array with nothing left of the rows that `nulls` marks: they are null or, failing that, zero or empty.
    pub fn blanked(self, nulls: Option<&NullBuffer>) -> Result<Self> {
        let Some(nulls) = nulls.filter(|_| !self.dtype().is_nullable()) else {
            return self.with_nulls(nulls);
        };
        let (dtype, len) = (self.dtype().clone(), self.len() as u64);
        let codes = nulls
            .iter()
            .zip(0..)
            .map(|(is_valid, row)| if is_valid { row } else { len })
            .collect();
        let blank = super::Constant::filler(&dtype, crate::Value::Null, 1);
        Self::dict(
            Self::from_values(codes),
            Self::chunked(dtype, vec![self, blank])?,
        )
    }
}

/// The wanted rows of a validity child, if there is one.
pub(crate) fn nulls_at(
    validity: Option<&Array>,
    rows: &Rows,
    cx: &mut Context,
) -> Result<Option<NullBuffer>> {
    validity
        .map(|validity| Ok(NullBuffer::new(validity.trues(rows.selection(), cx)?)))
        .transpose()
}

impl Masked {
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        node.with_validity(1, node.child(0, node.dtype.clone(), node.len)?)
    }

    fn valid(array: &Array, rows: Selection<'_>, cx: &mut Context) -> Result<Valid> {
        array
            .child(1)
            .read_bits(rows, cx)
            .map(|(bits, valid)| Mask::both(Some(bits), valid))
    }
}

impl Encoding for Masked {
    fn id(&self) -> &'static str {
        "vortex.masked"
    }

    fn wire(&self, array: &Array, cx: &mut Context) -> Result<Option<Wire>> {
        let (inner, validity) = (array.child(0), array.child(1));
        if validity.dtype().is_nullable() || inner.encoded_as::<Self>().is_some() {
            return Ok(None);
        }
        let mut wire = inner.wire(cx)?;
        match std::mem::take(&mut wire.validity) {
            ValiditySlot::First => wire.children.insert(0, validity.clone()),
            ValiditySlot::Last => wire.children.push(validity.clone()),
            // The stored form allows no nulls in the child.
            ValiditySlot::None => {
                return Ok((!inner.dtype().is_nullable()).then(|| Wire::of(array)));
            }
        }
        Ok(Some(Wire {
            patches_field: None,
            ..wire
        }))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        if frame.array.dtype().width().is_some() {
            return frame.append_blocks();
        }
        let Some(inner) = frame.input.take() else {
            return Ok(Step::Need(frame.array.child(0).clone(), frame.rows.clone()));
        };
        let (own, values): (_, Values) = inner.into_parts();
        let nulls = nulls_at(frame.array.children().get(1), frame.rows, frame.cx)?;
        frame.finish(NullBuffer::union(own.as_ref(), nulls.as_ref()), values)
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        Ok(Mask::both(
            array.child(0).read(rows, out, cx)?,
            Self::valid(array, rows, cx)?,
        ))
    }

    fn read_bits(
        &self,
        array: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<(Mask, Valid)> {
        let (bits, valid) = array.child(0).read_bits(rows, cx)?;
        Ok((bits, Mask::both(valid, Self::valid(array, rows, cx)?)))
    }

    fn matches(
        &self,
        array: &Array,
        test: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        array
            .child(0)
            .matches(test, cx)?
            .masked(array.child(1).clone())
            .map(Some)
    }
}
