//! Some rows of another array. Slices and filters are this, so no encoding needs its own. It is never stored.

use vortex_buffer::{Result, Rows, Scratch, Selection, Valid};

use crate::array::Array;
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::filter::ValuePredicate;
use crate::context::Context;

/// These rows of the only child.
#[derive(Clone, Debug)]
pub(crate) struct Select(pub(crate) Rows);

impl Select {
    /// The `rows` of `array`, which are in bounds. A selection of a selection becomes one.
    pub(crate) fn of(array: &Array, rows: &Rows) -> Array {
        let (rows, source) = match array.encoded_as::<Self>() {
            Some(Self(selected)) => (selected.select(rows), array.child(0)),
            None => (rows.clone(), array),
        };
        let len = rows.len();
        Array::new(Self(rows), array.dtype().clone(), len, vec![source.clone()])
    }
}

impl Encoding for Select {
    fn id(&self) -> &'static str {
        "select"
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let source = frame.array.child(0);
        Ok(Step::Become(source.clone(), self.0.select(frame.rows)))
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let source = array.child(0);
        let selected = self.0.selection();
        if let Some(slots) = rows.as_range() {
            return source.read(selected.slice(slots), out, cx);
        }
        if let Some(range) = selected.as_range() {
            return source.read(rows.shifted(range.start), out, cx);
        }
        let mut composed = Scratch::<usize>::new(rows.len());
        for (row, slot) in composed.iter_mut().zip(rows.iter()) {
            *row = selected.get(slot);
        }
        source.read(Selection::from_sorted_unchecked(&composed), out, cx)
    }

    fn unscaled(&self, array: &Array) -> Option<Array> {
        let source = array.child(0);
        Some(Self::of(&source.encoding().unscaled(source)?, &self.0))
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        let verdicts = array.child(0).matches(predicate, cx)?;
        Ok(Some(verdicts.select(&self.0)?))
    }
}
