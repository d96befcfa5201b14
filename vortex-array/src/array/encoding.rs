//! The one trait that an encoding implements.

use std::any::Any;
use std::fmt::Debug;

use arrow_buffer::NullBuffer;
use vortex_buffer::{Mask, Result, Rows, Selection, Valid};

use super::builder::Builder;
use super::canonical::{Canonical, Values};
use super::wire::Wire;
use super::{Array, block};
use crate::array::filter::ValuePredicate;
use crate::context::Context;

/// A way to store values. It holds the buffers and parameters; the [`Array`] holds the dtype, length and children.
///
/// Only [`Encoding::id`] and [`Encoding::execute`] are required. Leaving out the others costs speed or size, and never
/// changes an answer. Implementors derive `Clone`.
///
/// These methods are for [`Array`] to call, which has checked the rows by then. Call its methods instead.
///
/// ```
/// use vortex_array::{Array, Context, Encoding, Frame, PType, Result, Step, Values};
///
/// /// Each row is twice the same row of the only child.
/// #[derive(Clone, Debug)]
/// struct Doubled;
///
/// impl Encoding for Doubled {
///     fn id(&self) -> &'static str {
///         "example.doubled"
///     }
///
///     fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
///         // The first step asks for the child's rows, and the second has them.
///         let Some(halves) = frame.input.take() else {
///             return Ok(Step::Need(frame.array.child(0).clone(), frame.rows.clone()));
///         };
///         let mut values = frame.cx.allocate::<i32>(halves.len())?;
///         for (value, half) in values.iter_mut().zip(halves.fixed::<i32>()) {
///             *value = half.wrapping_mul(2);
///         }
///         frame.finish(None, Values::Fixed(values.freeze()))
///     }
/// }
///
/// let halves = Array::from_values(vec![1i32, 2, 3]);
/// let doubled = Array::new(Doubled, PType::I32.into(), 3, vec![halves]);
/// assert_eq!(doubled.slice(1..3)?.execute(&mut Context::default())?.fixed::<i32>(), [4, 6]);
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub trait Encoding: Any + Debug + Send + Sync + Rebuild {
    /// The name of the encoding, such as `vortex.dict`.
    fn id(&self) -> &'static str;

    /// Takes a step towards appending the wanted rows, of which there is at least one, to the frame's builder.
    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step>;

    /// Decodes one block of rows, of a type that has a [width](crate::DType::width), into `out`.
    ///
    /// An encoding that reads its child into `out` and then maps it in place is fused with that child: the block stays
    /// in cache all the way up the cascade. `out` is aligned for the type, and every cell of it must be written.
    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        block::read_by_executing(array, rows, out, cx)
    }

    /// [`Encoding::read`] for bools, as bits.
    fn read_bits(
        &self,
        array: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<(Mask, Valid)> {
        block::read_bits_as_bytes(array, rows, cx)
    }

    /// Whether one row can be had without decoding many of its neighbours.
    fn has_random_access(&self) -> bool {
        true
    }

    /// A cheaper way to [`Array::matches`] than decoding, if there is one.
    fn matches(
        &self,
        _array: &Array,
        _predicate: &ValuePredicate,
        _cx: &mut Context,
    ) -> Result<Option<Array>> {
        Ok(None)
    }

    /// An array of integers plus `addend`, if that needs no decoding and is sure not to overflow in any row.
    fn plus(&self, _array: &Array, _addend: i128, _cx: &mut Context) -> Result<Option<Array>> {
        Ok(None)
    }

    /// The digits of decimals as an array of integers, if that needs no decoding. They have not been checked against
    /// the precision.
    fn unscaled(&self, _array: &Array) -> Option<Array> {
        None
    }

    /// The bytes in the encoding's own buffers, without those of the children. By default they are the stored ones.
    fn buffer_bytes(&self, array: &Array) -> usize {
        match self.wire(array, &mut Context::default()) {
            Ok(Some(wire)) => wire.buffers.iter().map(|(buffer, _)| buffer.len()).sum(),
            _ => 0,
        }
    }

    /// The stored form. Without one the array is stored decoded.
    fn wire(&self, _array: &Array, _cx: &mut Context) -> Result<Option<Wire>> {
        Ok(None)
    }
}

/// Lets an array be copied with other children. Every encoding that is `Clone` has it.
pub trait Rebuild {
    #[doc(hidden)]
    fn rebuild(&self, array: &Array, children: Vec<Array>) -> Array;
}

impl<E: Encoding + Clone> Rebuild for E {
    fn rebuild(&self, array: &Array, children: Vec<Array>) -> Array {
        Array::new(self.clone(), array.dtype().clone(), array.len(), children)
    }
}

/// What the execution loop should do next for an encoding.
pub enum Step {
    /// The wanted rows have been appended.
    Done,
    /// Append these rows of this array to my builder, then step me again.
    Append(Array, Rows),
    /// My wanted rows are these rows of this array.
    Become(Array, Rows),
    /// Decode these rows of this array, then step me again with them as the frame's input.
    Need(Array, Rows),
}

/// One array's state in the execution loop.
pub struct Frame<'a> {
    /// The array.
    pub array: &'a Array,
    /// The wanted rows, which are in bounds.
    pub rows: &'a Rows,
    /// The encoding's own note of its progress. It starts at 0.
    pub cursor: &'a mut usize,
    /// The answer to the last step, if that was [`Step::Need`].
    pub input: Option<Canonical>,
    /// Where the rows go.
    pub out: &'a mut Builder,
    /// Where memory comes from.
    pub cx: &'a mut Context,
}

impl Frame<'_> {
    /// The whole of `execute` for an encoding that has its own [`Encoding::read`].
    pub fn append_blocks(&mut self) -> Result<Step> {
        self.out
            .append_blocks(self.array, self.rows.selection(), self.cx)?;
        Ok(Step::Done)
    }

    /// Appends the wanted rows, decoded as `values`.
    pub fn finish(&mut self, nulls: Option<NullBuffer>, values: Values) -> Result<Step> {
        let decoded = Canonical::new(self.array.dtype().clone(), self.rows.len(), nulls, values)?;
        self.out.append(decoded, self.cx)?;
        Ok(Step::Done)
    }
}
