//! What a typing rule answers with: the types that a kernel takes and gives, and what is known of its results.

use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::DataType;
use vortex_array::{Context, Value};
use vortex_buffer::Result;

use super::argument::Argument;
use super::operands::{Number, OnFailure, Operands, Outcome, relabeled};
use super::types::{SqlType, arrow_type};
use crate::like::Anchor;

/// Which way results go as the argument grows. They may also stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Up.
    Increasing,
    /// Down.
    Decreasing,
}

/// Whether something holds for the arguments from a least to a greatest.
type RangeTest = dyn Fn(&Value, &Value) -> bool + Send + Sync;

/// How results follow the one argument that varies.
#[derive(Clone)]
pub enum Monotonicity {
    Unknown,
    /// Over all arguments. Those that fail lie beyond both ends of those that don't.
    Everywhere(Direction),
    /// In a range that passes this test, the results at the two ends bound all the others.
    Within(Arc<RangeTest>),
}

impl Monotonicity {
    pub const INCREASING: Self = Self::Everywhere(Direction::Increasing);
    pub const DECREASING: Self = Self::Everywhere(Direction::Decreasing);

    /// [`Monotonicity::Within`] for integers, ticks, or the digits of decimals. Bounds beyond 64 bits do not pass.
    pub fn within_integers(test: impl Fn(i64, i64) -> bool + Send + Sync + 'static) -> Self {
        let integer = |bound: &Value| i64::try_from(bound.key()?.to_i128()?).ok();
        Self::Within(Arc::new(move |min, max| {
            match (integer(min), integer(max)) {
                (Some(min), Some(max)) => test(min, max),
                _ => false,
            }
        }))
    }

    /// [`Monotonicity::Within`] for floats.
    pub fn within_floats(test: impl Fn(f64, f64) -> bool + Send + Sync + 'static) -> Self {
        Self::Within(Arc::new(move |min, max| match (min, max) {
            (&Value::F32(min), &Value::F32(max)) => test(min.into(), max.into()),
            (&Value::F64(min), &Value::F64(max)) => test(min, max),
            _ => false,
        }))
    }
}

/// Which results are null.
#[derive(Clone, Copy, PartialEq)]
pub enum Nulls {
    /// Those with a null argument.
    Strict,
    /// Those, and perhaps others.
    StrictAndMore,
    /// The kernel looks at the nulls itself.
    Custom { nullable: bool },
}

/// What it means that a row has no result.
#[derive(Clone, Copy, PartialEq)]
pub enum Failure {
    /// It does not happen.
    Never,
    Overflow,
    Cast,
}

/// What a typing rule answers: `None` if it does not take such arguments.
pub type Resolution = Result<Option<Signature>>;

type Kernel = dyn Fn(&mut Operands<'_>) -> Outcome + Send + Sync;

/// An argument that a kernel reads, and the type that it is cast to first.
#[derive(Clone)]
pub struct Parameter {
    pub position: usize,
    pub sql_type: SqlType,
}

/// A kernel that has been prepared for certain arguments.
#[derive(Clone)]
pub struct Signature {
    /// Constants that the kernel has built in are left out.
    pub parameters: Vec<Parameter>,
    pub result: SqlType,
    pub nulls: Nulls,
    pub failure: Failure,
    pub monotonicity: Monotonicity,
    /// Where it seeks its second argument in its first, if it is a search of text.
    pub anchor: Option<Anchor>,
    /// Roughly the memory of what the kernel has prepared, if that may be far more than its arguments take.
    pub held_bytes: usize,
    arrow_result: DataType,
    kernel: Arc<Kernel>,
}

impl Signature {
    /// A kernel over the first arguments. Until more is said, nulls give null, it may overflow, and it has no order.
    pub fn new(
        parameters: impl IntoIterator<Item = SqlType>,
        result: SqlType,
        kernel: impl Fn(&mut Operands<'_>) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        Self::with_kernel(parameters.into_iter().collect(), result, Arc::new(kernel))
    }

    /// Apart from [`Signature::new`], which is compiled again for every kernel.
    fn with_kernel(types: Vec<SqlType>, result: SqlType, kernel: Arc<Kernel>) -> Self {
        let mut parameters = Vec::with_capacity(types.len());
        for (position, sql_type) in types.into_iter().enumerate() {
            parameters.push(Parameter { position, sql_type });
        }
        Self {
            parameters,
            arrow_result: arrow_type(&result.dtype(true)),
            result,
            nulls: Nulls::Strict,
            failure: Failure::Overflow,
            monotonicity: Monotonicity::Unknown,
            anchor: None,
            held_bytes: 0,
            kernel,
        }
    }

    /// A function of one number.
    pub fn unary<A: Number, R: Number>(
        parameter: &SqlType,
        result: &SqlType,
        function: impl Fn(A) -> Option<R> + Copy + Send + Sync + 'static,
    ) -> Self {
        Self::new([parameter.clone()], result.clone(), move |operands| {
            let results = operands.map(&operands.values(0), function)?;
            operands.finish(results)
        })
    }

    /// A function of two numbers.
    pub fn binary<A: Number, B: Number, R: Number>(
        parameters: [&SqlType; 2],
        result: &SqlType,
        function: impl Fn(A, B) -> Option<R> + Copy + Send + Sync + 'static,
    ) -> Self {
        let parameters = parameters.map(SqlType::clone);
        Self::new(parameters, result.clone(), move |operands| {
            let results = operands.zip(&operands.values(0), &operands.values(1), function)?;
            operands.finish(results)
        })
    }

    /// The values as they are, under the same type or one that stores them alike.
    pub fn relabel(parameter: &SqlType, result: &SqlType) -> Self {
        let signature = Self::new([parameter.clone()], result.clone(), |operands| {
            Ok(relabeled(&operands.arrays[0], operands.result)?)
        });
        signature.never_failing().increasing()
    }

    /// Null in every row, for a call with a null where a type or a constant was needed.
    pub fn null(arguments: &[Argument], result: SqlType) -> Result<Self> {
        let parameters: Result<Vec<_>> = arguments.iter().map(Argument::own_type).collect();
        Ok(Self::new(parameters?, result, all_null)
            .with_nulls(Nulls::StrictAndMore)
            .never_failing())
    }

    /// The kernel reads the arguments at these positions, and not the first ones.
    pub fn reading(mut self, positions: impl IntoIterator<Item = usize>) -> Self {
        for (parameter, position) in self.parameters.iter_mut().zip(positions) {
            parameter.position = position;
        }
        self
    }

    pub fn seeking(self, anchor: Anchor) -> Self {
        Self {
            anchor: Some(anchor),
            ..self
        }
    }

    pub fn holding(self, held_bytes: usize) -> Self {
        Self { held_bytes, ..self }
    }

    pub fn with_nulls(self, nulls: Nulls) -> Self {
        Self { nulls, ..self }
    }

    pub fn with_failure(self, failure: Failure) -> Self {
        Self { failure, ..self }
    }

    pub fn never_failing(self) -> Self {
        self.with_failure(Failure::Never)
    }

    /// [`Signature::never_failing`], if `is_safe`.
    pub fn never_failing_if(self, is_safe: bool) -> Self {
        if is_safe { self.never_failing() } else { self }
    }

    pub fn with_monotonicity(self, monotonicity: Monotonicity) -> Self {
        Self {
            monotonicity,
            ..self
        }
    }

    pub fn increasing(self) -> Self {
        self.with_monotonicity(Monotonicity::INCREASING)
    }

    /// This conversion and then another.
    pub fn then(self, next: Self) -> Self {
        let failure = match self.failure {
            Failure::Never => next.failure,
            failure => failure,
        };
        let monotonicity = match (&self.monotonicity, &next.monotonicity) {
            (first, Monotonicity::Everywhere(Direction::Increasing)) => first.clone(),
            _ => Monotonicity::Unknown,
        };
        let parameter = self.parameters[0].sql_type.clone();
        Self::new([parameter], next.result.clone(), move |operands| {
            let halfway = self.run(operands.arrays, operands.on_failure, operands.cx)?;
            next.run(&[halfway], operands.on_failure, operands.cx)
        })
        .with_failure(failure)
        .with_monotonicity(monotonicity)
    }

    pub fn is_strict(&self) -> bool {
        !matches!(self.nulls, Nulls::Custom { .. })
    }

    /// Runs the kernel on an array for each parameter. A strict kernel always gets a row that is not null, so it may
    /// take the value of an operand of one row without looking.
    pub fn run(&self, arrays: &[ArrayRef], on_failure: OnFailure, cx: &mut Context) -> Outcome {
        let mut operands = Operands::new(arrays, &self.arrow_result, on_failure, cx);
        let nulls = match &operands.nulls {
            Some(nulls) if self.is_strict() => nulls.null_count(),
            _ => 0,
        };
        if nulls == operands.rows {
            return all_null(&mut operands);
        }
        (self.kernel)(&mut operands)
    }
}

fn all_null(operands: &mut Operands<'_>) -> Outcome {
    if operands.result.is_nested() {
        operands
            .cx
            .charge(null_bytes(operands.result).saturating_mul(operands.rows))?;
    }
    Ok(new_null_array(operands.result, operands.rows))
}

/// Roughly what a null takes. That of a list of a fixed size has room for all its elements.
fn null_bytes(data_type: &DataType) -> usize {
    match data_type {
        DataType::FixedSizeList(element, size) => {
            null_bytes(element.data_type()).saturating_mul(*size as usize)
        }
        DataType::Struct(fields) => {
            let sizes = fields.iter().map(|field| null_bytes(field.data_type()));
            sizes.fold(0, usize::saturating_add)
        }
        // No view, offset or UUID is wider.
        _ => data_type.primitive_width().unwrap_or(size_of::<u128>()),
    }
}
