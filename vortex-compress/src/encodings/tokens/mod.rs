//! Strings as codes into a table of tokens: FSST and OnPair.
//!
//! `coded` has the array and decodes it, `stored` has its two stored forms, and `search` answers predicates on its
//! codes. This file joins them into an [`Encoding`].

mod coded;
mod search;
mod stored;

pub use coded::Tokens;
use vortex_array::filter::ValuePredicate;
use vortex_array::{Array, Canonical, Context, Encoding, Frame, Result, Step, Values, Wire};

/// With more than one row in this many wanted, decoding all and then picking beats finding each row's codes.
const DENSE_RATIO: usize = 4;

impl Encoding for Tokens {
    fn id(&self) -> &'static str {
        self.buffers.id()
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(self.stored_form(array)?))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let rows = frame.rows.selection();
        let span = rows.span();
        let is_range = rows.len() == span.len();
        if is_range || rows.len() * DENSE_RATIO < span.len() {
            let strings = self.decode(frame.array, rows, frame.cx)?;
            return frame.finish(None, Values::Strings(strings));
        }
        let all = Values::Strings(self.decode(frame.array, span.clone().into(), frame.cx)?);
        let all = Canonical::new(frame.array.dtype().clone(), span.len(), None, all)?;
        Ok(Step::Become(all.into(), frame.rows.within(span)))
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        _: &mut Context,
    ) -> Result<Option<Array>> {
        Ok(search::matches(array, predicate))
    }
}
