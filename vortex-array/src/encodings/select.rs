//! Some rows of another array. Slices and filters are this, so no encoding needs its own. It is never stored.

use vortex_buffer::{Result, Rows, Scratch, Selection, Valid};

use crate::filter::ValuePredicate;
use crate::{Array, Context, Encoding, Frame, Step};

#[derive(Clone, Debug)]
pub(crate) struct Select(pub(crate) Rows);

impl Select {
    pub(crate) fn of(array: &Array, rows: &Rows) -> Array {
        let (rows, source) = match array.encoded_as::<Self>() {
            Some(inner) => (inner.0.select(rows), array.child(0)),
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
        Ok(Step::Become(
            frame.array.child(0).clone(),
            self.0.select(frame.rows),
        ))
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let own = self.0.selection();
        match (own.as_range(), rows.as_range()) {
            (_, Some(slots)) => array.child(0).read(own.slice(slots), out, cx),
            (Some(range), None) => array.child(0).read(rows.shifted(range.start), out, cx),
            (None, None) => {
                let mut composed = Scratch::<usize>::new(rows.len());
                composed
                    .iter_mut()
                    .zip(rows.iter())
                    .for_each(|(row, slot)| *row = own.get(slot));
                array
                    .child(0)
                    .read(Selection::from_sorted(&composed), out, cx)
            }
        }
    }

    fn matches(
        &self,
        array: &Array,
        test: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        array.child(0).matches(test, cx)?.select(&self.0).map(Some)
    }
}
