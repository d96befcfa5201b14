//! The one way that a function of single rows runs on encoded arrays.

use arrow_array::{ArrayRef, Datum};
use vortex_buffer::{Result, ensure, error};

use super::pieces::{Window, pieces};
use super::repetition::Repetition;
use crate::array::Array;
use crate::arrow::Shape;
use crate::context::Context;
use crate::dtype::DType;

/// A function over Arrow arrays, in which each row of the result depends on that row of the inputs alone.
///
/// The inputs are in the types that [`Array::to_arrow`] gives. They have one length, except that an input of one row
/// stands for that row repeated. So may the result. What lies under a null must raise no error.
pub type Kernel<'a> = dyn Fn(&[ArrayRef], &mut Context) -> Result<ArrayRef> + 'a;

/// Applies `kernel` to `arguments`, which have one length, and gives an array of the type `result`.
///
/// Chunks go one by one. Constants reach the kernel as one row. Beside constants, a dictionary or runs are computed
/// once for each value, and stay a dictionary or runs. All else is decoded. A value that is in no row raises no error.
///
/// ```
/// use std::sync::Arc;
/// use arrow_array::{Float64Array, cast::AsArray, types::Float64Type};
/// use vortex_array::compute::elementwise;
/// use vortex_array::{Array, Context, PType, Value};
///
/// let squares = Array::dict(Array::from_values(vec![0u8, 1, 1, 0]), Array::from_values(vec![4.0, 9.0]))?;
/// let cx = &mut Context::default();
/// let roots = elementwise(&[squares], &PType::F64.into(), &|inputs, _| {
///     assert_eq!(inputs[0].len(), 2);
///     let roots: Float64Array = inputs[0].as_primitive::<Float64Type>().unary(f64::sqrt);
///     Ok(Arc::new(roots))
/// }, cx)?;
/// assert_eq!(roots.value(2, cx)?, Value::F64(3.0));
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub fn elementwise(
    arguments: &[Array],
    result: &DType,
    kernel: &Kernel<'_>,
    cx: &mut Context,
) -> Result<Array> {
    elementwise_with_shortcut(arguments, result, kernel, &|_, _| Ok(None), cx)
}

/// The result for one piece without the kernel, where the encodings allow that.
pub(super) type Shortcut<'a> = dyn Fn(&[Window], &mut Context) -> Result<Option<Array>> + 'a;

/// [`elementwise`], which first offers each piece to `shortcut`.
pub(super) fn elementwise_with_shortcut(
    arguments: &[Array],
    result: &DType,
    kernel: &Kernel<'_>,
    shortcut: &Shortcut<'_>,
    cx: &mut Context,
) -> Result<Array> {
    let mut chunks = Vec::new();
    if common_len(arguments)? == 0 {
        return Array::chunked(result.clone(), chunks);
    }
    let shape_of = |argument: &Array| Shape::of("", argument.dtype());
    let function = Function {
        shapes: arguments.iter().map(shape_of).collect(),
        result,
        kernel,
    };
    cx.as_one_call(|cx| {
        for piece in pieces(arguments) {
            chunks.push(match shortcut(&piece, cx)? {
                Some(chunk) => chunk,
                None => function.apply(&piece, cx)?,
            });
        }
        Array::chunked(result.clone(), chunks)
    })
}

/// The length that all `arguments` have.
pub(super) fn common_len(arguments: &[Array]) -> Result<usize> {
    let Some(first) = arguments.first() else {
        return Err(error!(Invalid, "a function needs an argument"));
    };
    for argument in arguments {
        ensure!(
            argument.len() == first.len(),
            Invalid,
            "arrays of {} and of {} rows do not pair up",
            first.len(),
            argument.len()
        );
    }
    Ok(first.len())
}

struct Function<'a> {
    /// How each argument goes to Arrow.
    shapes: Vec<Shape>,
    result: &'a DType,
    kernel: &'a Kernel<'a>,
}

impl Function<'_> {
    fn apply(&self, piece: &[Window], cx: &mut Context) -> Result<Array> {
        let mut inputs = Vec::with_capacity(piece.len());
        let mut varying = Vec::new();
        for (index, window) in piece.iter().enumerate() {
            if window.constant().is_some() {
                inputs.push(window.array.slice(0..1)?);
            } else {
                inputs.push(window.to_array()?);
                varying.push(index);
            }
        }
        if let [index] = varying[..]
            && let Some(repetition) = Repetition::of(&piece[index], cx)?
        {
            let mut distinct = inputs.clone();
            distinct[index] = repetition.values.clone();
            // The value that fails may be in no row, so only a failure on the rows themselves counts.
            if let Ok(results) = self.call(&distinct, repetition.values.len(), cx) {
                return repetition.repeat(results, cx);
            }
        }
        self.call(&inputs, piece[0].rows.len(), cx)
    }

    /// The kernel's result as `len` rows.
    fn call(&self, inputs: &[Array], len: usize, cx: &mut Context) -> Result<Array> {
        let mut decoded = Vec::with_capacity(inputs.len());
        for (shape, input) in self.shapes.iter().zip(inputs) {
            decoded.push(shape.export(input, cx)?);
        }
        let output = (self.kernel)(&decoded, cx)?;
        let output = Array::from_arrow_as(&output, self.result, cx)?;
        if output.len() == len {
            return Ok(output);
        }
        ensure!(
            output.len() == 1,
            Invalid,
            "a kernel gave {} rows for {len}",
            output.len()
        );
        Array::constant(self.result.clone(), output.value(0, cx)?, len)
    }
}

/// An input of a [`Kernel`] as Arrow's kernels take it: as a scalar if it has one row.
pub struct KernelInput<'a>(pub &'a dyn arrow_array::Array);

impl Datum for KernelInput<'_> {
    fn get(&self) -> (&dyn arrow_array::Array, bool) {
        (self.0, self.0.len() == 1)
    }
}
