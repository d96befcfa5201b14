//! Frame of reference: integers as their distances from a base.

use bytemuck::cast_slice_mut;
use vortex_array::encodings::Patched;
use vortex_array::filter::{Check, ValuePredicate};
use vortex_array::{
    Array, Context, Encoding, Frame, Result, Selection, Step, Stored, Valid, Value, Wire, ensure,
    with_word,
};
use vortex_codec::{Word, vectorized};

use super::bitpacked::BitPacked;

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

    /// The `distances` from `base`, with that base moved by `addend`, if no value can leave its type's range.
    fn moved(
        distances: &Array,
        base: i128,
        addend: i128,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        let Some(farthest) = farthest(distances, cx)? else {
            return Ok(None);
        };
        let range = distances.integer_type()?.range();
        let holds_all =
            |base: i128| range.contains(&base) && range.contains(&(base + i128::from(farthest)));
        let moved = base.saturating_add(addend);
        // The old values must not have wrapped either.
        if !holds_all(base) || !holds_all(moved) {
            return Ok(None);
        }
        Ok(Some(Self::of(distances.clone(), moved)?))
    }

    #[inline]
    fn read_words<T: Word>(
        &self,
        child: &Array,
        rows: Selection<'_>,
        out: &mut [T],
        cx: &mut Context,
    ) -> Result<Valid> {
        let base = T::truncate(self.0 as u64);
        // Unpacking can add the base on its way, which saves a pass.
        if let Some(packed) = child.encoded_as::<BitPacked>() {
            packed.unpack(rows, base, out)?;
            return Ok(None);
        }
        let valid = child.read(rows, out, cx)?;
        vectorized!(add_to_each(out, base));
        Ok(valid)
    }
}

/// A bound on `distances`, if they are packed, perhaps with patches.
fn farthest(distances: &Array, cx: &mut Context) -> Result<Option<u64>> {
    if distances.encoded_as::<Patched>().is_some()
        && let [base, _, patches] = distances.children()
        && let Some(packed) = base.encoded_as::<BitPacked>()
    {
        // A negative patch becomes a distance that no base has room for.
        let patches = patches.integers::<u64>((0..patches.len()).into(), cx)?;
        return Ok(Some(patches.iter().copied().fold(packed.bound(), u64::max)));
    }
    Ok(distances.encoded_as::<BitPacked>().map(BitPacked::bound))
}

#[inline(always)]
fn add_to_each<T: Word>(values: &mut [T], base: T) {
    for value in values {
        *value = value.wrapping_add(&base);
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

    fn plus(&self, array: &Array, addend: i128, cx: &mut Context) -> Result<Option<Array>> {
        Self::moved(array.child(0), self.0, addend, cx)
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        let distances = array.child(0);
        if let Some(packed) = distances.encoded_as::<BitPacked>() {
            return packed.settled_verdicts(distances, self.0, predicate);
        }
        match predicate.check() {
            Check::Valid => Ok(Some(distances.matches(predicate, cx)?)),
            _ => Ok(None),
        }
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
            self.read_words::<T>(array.child(0), rows, cast_slice_mut(out), cx)
        })
    }
}
