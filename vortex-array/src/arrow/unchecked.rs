//! Imported numbers that are checked only when they are decoded.

use vortex_buffer::{Error, Result, Selection, Valid};

use crate::array::Array;
use crate::array::encoding::{Encoding, Frame, Step};
use crate::context::Context;

/// The only child, in which a wrong value is a fault of the caller's input and not of stored data. It is never stored.
#[derive(Clone, Debug)]
pub(super) struct Unchecked;

impl Unchecked {
    /// For an array whose values have a fixed width.
    pub fn of(numbers: Array) -> Array {
        Array::new(Self, numbers.dtype().clone(), numbers.len(), vec![numbers])
    }
}

impl Encoding for Unchecked {
    fn id(&self) -> &'static str {
        "unchecked"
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
        let numbers = array.child(0);
        numbers.read(rows, out, cx).map_err(Error::into_invalid)
    }
}
