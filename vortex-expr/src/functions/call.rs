//! A kernel together with its constants and implicit casts.

use std::fmt;
use std::sync::Arc;

use arrow_array::{Array as _, ArrayRef};
use arrow_buffer::Buffer;
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;
use itertools::Itertools;
use vortex_array::{Array, Context, DType, Form, Scalar, Value};
use vortex_buffer::{Error, Result, ensure, error};

use super::base::argument::Argument;
use super::base::operands::{Fault, OnFailure, primitive_array, relabeled};
use super::base::signature::{Direction, Failure, Monotonicity, Nulls, Signature};
use super::base::types::{SqlType, arrow_type};
use super::cast::conversion_of;
use crate::like::Anchor;
use crate::number::power_of_ten;
use crate::place::excerpt;

/// An operator, a cast or a function that is bound to its arguments. Cloning is cheap.
///
/// It keeps the arguments that are constant, and makes its own implicit casts. Its *inputs* are the arguments that
/// vary, in their order.
#[derive(Clone)]
pub struct Call(Arc<PreparedCall>);

struct PreparedCall {
    signature: Signature,
    on_failure: OnFailure,
    /// One for each parameter.
    operands: Vec<Supply>,
    inputs: Vec<Input>,
    dtype: DType,
}

/// Where the values for a parameter come from.
enum Supply {
    Constant(ArrayRef),
    Input { index: usize, cast: Option<Call> },
}

struct Input {
    dtype: DType,
    data_type: DataType,
}

/// Binds `CAST` or `TRY_CAST`. Whether `to` is nullable makes no difference.
pub fn cast(argument: &Argument, to: &DType, on_failure: OnFailure) -> Result<Call> {
    let signature = conversion_of(argument, &SqlType::of(to))?;
    Call::new(signature, std::slice::from_ref(argument), on_failure)
}

/// The value of a constant argument in another type, as an array of one row.
fn constant_array(argument: &Argument, value: &Value, to: &SqlType) -> Result<ArrayRef> {
    let own = argument.own_type()?;
    if own == *to {
        let dtype = own.dtype(true);
        return array_of(value, &dtype, &arrow_type(&dtype));
    }
    let call = cast(argument, &to.dtype(true), OnFailure::Error)?;
    call.evaluate(&[], &mut Context::default())
}

/// The value of an argument in the type `to`, unless it varies.
pub(super) fn constant(argument: &Argument, to: &SqlType) -> Result<Option<Value>> {
    match argument.value()? {
        Some(value) => {
            let array = constant_array(argument, &value, to)?;
            Ok(Some(value_of(&array, &to.dtype(true))?))
        }
        None => Ok(None),
    }
}

impl Call {
    pub(super) fn new(
        signature: Signature,
        arguments: &[Argument],
        on_failure: OnFailure,
    ) -> Result<Self> {
        let mut inputs = Vec::new();
        let mut inputs_before = Vec::with_capacity(arguments.len());
        for argument in arguments {
            inputs_before.push(inputs.len());
            if let Argument::Varying(dtype) = argument {
                inputs.push(Input {
                    dtype: dtype.clone(),
                    data_type: arrow_type(dtype),
                });
            }
        }

        let mut operands = Vec::with_capacity(signature.parameters.len());
        for parameter in &signature.parameters {
            let argument = &arguments[parameter.position];
            let wanted = &parameter.sql_type;
            operands.push(match argument.value()? {
                Some(value) => Supply::Constant(constant_array(argument, &value, wanted)?),
                None => Supply::Input {
                    index: inputs_before[parameter.position],
                    cast: implicit_cast(argument, wanted)?,
                },
            });
        }

        let nullable = match signature.nulls {
            Nulls::Strict if fails_to_null(&signature, on_failure) => true,
            Nulls::Strict => arguments.iter().any(Argument::is_nullable),
            Nulls::StrictAndMore => true,
            Nulls::Custom { nullable } => nullable,
        };
        Ok(Self(Arc::new(PreparedCall {
            dtype: signature.result.dtype(nullable),
            signature,
            on_failure,
            operands,
            inputs,
        })))
    }

    /// The logical dtype of the result.
    pub fn dtype(&self) -> &DType {
        &self.0.dtype
    }

    /// Where it seeks its second argument in its first, if it is a search of text.
    pub(crate) fn anchor(&self) -> Option<Anchor> {
        self.0.signature.anchor
    }

    /// Roughly the memory that it takes beyond that of its constants.
    pub(crate) fn held_bytes(&self) -> usize {
        self.0.signature.held_bytes
    }

    /// Whether a null in any input gives null.
    pub fn is_strict(&self) -> bool {
        self.0.signature.is_strict()
    }

    /// Whether some value of an input may be an error.
    pub fn can_fail(&self) -> bool {
        let PreparedCall {
            signature,
            on_failure,
            operands,
            ..
        } = &*self.0;
        let cast_can_fail = |operand: &Supply| match operand {
            Supply::Input {
                cast: Some(cast), ..
            } => cast.can_fail(),
            _ => false,
        };
        (signature.failure != Failure::Never && *on_failure == OnFailure::Error)
            || operands.iter().any(cast_can_fail)
    }

    /// Computes the result, in the [`arrow_type`] of its dtype.
    ///
    /// Each input has the `arrow_type` of its own dtype, or is the plain integers of a duration. They all have the same
    /// length, but for those of one row, which stands for every row. What lies under a null is never an error.
    pub fn evaluate(&self, inputs: &[ArrayRef], cx: &mut Context) -> Result<ArrayRef> {
        let call = &*self.0;
        let lengths = inputs.iter().map(|input| input.len());
        ensure!(
            inputs.len() == call.inputs.len() && lengths.filter(|&len| len != 1).all_equal(),
            Invalid,
            "the call takes {} inputs of one length",
            call.inputs.len()
        );
        let mut arrays = Vec::with_capacity(call.operands.len());
        for operand in &call.operands {
            arrays.push(match operand {
                Supply::Constant(array) => array.clone(),
                Supply::Input { index, cast } => {
                    let input = call.inputs[*index].checked(&inputs[*index])?;
                    match cast {
                        Some(cast) => cast.evaluate(&[input], cx)?,
                        None => input,
                    }
                }
            });
        }
        match cx.as_one_call(|cx| call.signature.run(&arrays, call.on_failure, cx)) {
            Ok(result) => Ok(result),
            Err(Fault::Row(row)) => Err(self.failure_in(&arrays, row)),
            Err(Fault::Other(error)) => Err(error),
        }
    }

    fn failure_in(&self, arrays: &[ArrayRef], row: usize) -> Error {
        let signature = &self.0.signature;
        let values = arrays.iter().map(|array| quoted(array, row)).join(" and ");
        let result = &signature.result;
        match signature.failure {
            Failure::Cast => error!(Invalid, "cannot cast {values} to {result}"),
            _ => error!(
                Invalid,
                "overflow: the result for {values} is out of range for {result}"
            ),
        }
    }

    /// The result of a call that has no inputs.
    pub fn fold(&self) -> Result<Scalar> {
        let array = self.evaluate(&[], &mut Context::default())?;
        Ok(Scalar {
            value: value_of(&array, self.dtype())?,
            dtype: self.dtype().clone(),
        })
    }

    /// The result for this value of the one input.
    pub fn apply(&self, input: &Value) -> Result<Value> {
        let [Input { dtype, data_type }] = &self.0.inputs[..] else {
            return Err(error!(Invalid, "the call does not have one input"));
        };
        let array = array_of(input, &dtype.with_nullable(true), data_type)?;
        let result = self.evaluate(&[array], &mut Context::default())?;
        value_of(&result, self.dtype())
    }

    /// Which way the result follows the one input, if it does so over all values, in the order of SQL.
    ///
    /// The result is then null just where the input is. A NaN gives NaN or fails, and the values that do not fail are
    /// one interval.
    pub fn monotonic(&self) -> Option<Direction> {
        let signature = &self.0.signature;
        if !self.follows_one_input() {
            return None;
        }
        if let Some(cast) = self.input_cast()
            && cast.monotonic() != Some(Direction::Increasing)
        {
            return None;
        }
        let makes_nulls = fails_to_null(signature, self.0.on_failure);
        match signature.monotonicity {
            Monotonicity::Everywhere(direction) if !makes_nulls => Some(direction),
            _ => None,
        }
    }

    /// Bounds on the result while the one input lies in `min..=max`. If there are any, no such input fails, or gives
    /// null or NaN. Some calls that are not [monotonic](Self::monotonic) have them in places, as a month does in a year.
    pub fn image(&self, min: &Value, max: &Value) -> Option<(Value, Value)> {
        if !self.follows_one_input() {
            return None;
        }
        let (least, greatest) = match self.input_cast() {
            Some(cast) => cast.image(min, max)?,
            None => (min.clone(), max.clone()),
        };
        match &self.0.signature.monotonicity {
            Monotonicity::Everywhere(_) => {}
            Monotonicity::Within(test) if test(&least, &greatest) => {}
            _ => return None,
        }
        let at_min = self.apply(min).ok().filter(is_ordered)?;
        let at_max = self.apply(max).ok().filter(is_ordered)?;
        if at_min.compare(&at_max)?.is_gt() {
            return Some((at_max, at_min));
        }
        Some((at_min, at_max))
    }

    /// Whether the result depends on one input, and is null just where that is.
    fn follows_one_input(&self) -> bool {
        let mut reads_input = false;
        for supply in &self.0.operands {
            match supply {
                Supply::Constant(array) if array.logical_null_count() > 0 => return false,
                Supply::Constant(_) => {}
                Supply::Input { .. } => reads_input = true,
            }
        }
        reads_input && self.0.inputs.len() == 1 && self.0.signature.nulls == Nulls::Strict
    }

    /// The implicit cast of the one input.
    fn input_cast(&self) -> Option<&Self> {
        self.0.operands.iter().find_map(|supply| match supply {
            Supply::Input { cast, .. } => cast.as_ref(),
            Supply::Constant(_) => None,
        })
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = self.0.inputs.iter().map(|input| &input.dtype);
        write!(f, "Call({}) -> {}", inputs.format(", "), self.dtype())
    }
}

impl Input {
    /// The array in the type that kernels count on.
    fn checked(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let given = array.data_type();
        if given.is_integer() && given.primitive_width() == self.data_type.primitive_width() {
            return relabeled(array, &self.data_type);
        }
        // A struct may hold durations as plain integers. No kernel looks into one.
        ensure!(
            *given == self.data_type || self.dtype.fields().is_some(),
            Invalid,
            "an input is {given}, not {}",
            self.data_type
        );
        Ok(array.clone())
    }
}

fn fails_to_null(signature: &Signature, on_failure: OnFailure) -> bool {
    on_failure == OnFailure::Null && signature.failure != Failure::Never
}

fn implicit_cast(argument: &Argument, to: &SqlType) -> Result<Option<Call>> {
    if argument.own_type()? == *to {
        return Ok(None);
    }
    cast(argument, &to.dtype(true), OnFailure::Error).map(Some)
}

fn is_ordered(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::F16(value) => !value.is_nan(),
        Value::F32(value) => !value.is_nan(),
        Value::F64(value) => !value.is_nan(),
        _ => true,
    }
}

/// The value in `row`, for a message.
fn quoted(array: &ArrayRef, row: usize) -> String {
    match array_value_to_string(array, row.min(array.len() - 1)) {
        Ok(text) if array.data_type().is_string() => format!("'{}'", excerpt(text)),
        // Arrow cannot print the most distant dates, and says so in their place.
        Ok(text) if !text.starts_with("ERROR") => excerpt(text),
        _ => format!("a {}", array.data_type()),
    }
}

/// An array of one row. Numbers take a short cut, since pruning makes many such arrays.
fn array_of(value: &Value, dtype: &DType, data_type: &DataType) -> Result<ArrayRef> {
    ensure!(
        value.fits(dtype) && has_room(dtype, value),
        Invalid,
        "a value is no {dtype}"
    );
    if let Form::Fixed(width) = dtype.form()
        && !value.is_null()
    {
        let cell = Buffer::from_slice_ref(&value.cell()[..width]);
        return primitive_array(data_type, 1, cell, None);
    }
    let array = Array::constant(dtype.clone(), value.clone(), 1)?;
    relabeled(&array.to_arrow(&mut Context::default())?, data_type)
}

/// Kernels skip the checks that a decimal's precision makes needless, so it must be true.
fn has_room(dtype: &DType, value: &Value) -> bool {
    match (SqlType::of(dtype).digits(), value) {
        (Some(size), Value::Decimal(digits)) => power_of_ten(size.precision.into())
            .is_some_and(|limit| -limit < *digits && *digits < limit),
        _ => true,
    }
}

/// The value in the first row.
fn value_of(array: &ArrayRef, dtype: &DType) -> Result<Value> {
    if array.logical_null_count() > 0 {
        return Ok(Value::Null);
    }
    if let Form::Fixed(width) = dtype.form() {
        let data = array.to_data();
        let cell = &data.buffers()[0][data.offset() * width..][..width];
        return Ok(Value::from_cell(dtype, cell));
    }
    let cx = &mut Context::default();
    match Array::from_arrow(array, cx)?.value(0, cx)? {
        // Only its field would have said that the array holds UUIDs, which are stored as lists.
        Value::Bytes(bytes) if dtype.is_nested() => {
            let items = bytes.iter().map(|&byte| Value::Int(byte.into()));
            Ok(Value::Items(items.collect()))
        }
        value => Ok(value),
    }
}
