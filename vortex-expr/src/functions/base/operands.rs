//! What a kernel is given, and the loops that kernels are written with.
//!
//! A loop computes every row, null or not, and only notes whether any failed. That keeps branches out of it. The rare
//! batch with a failure is then searched for a row that is not null.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, ScalarBuffer, i256};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};
use bytemuck::Pod;
use half::f16;
use vortex_array::Context;
use vortex_buffer::{Error, Result};
use vortex_codec::vectorized;

/// What becomes of a value that cannot be cast.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    /// `CAST`
    Error,
    /// `TRY_CAST`
    Null,
}

/// Why a kernel has no result.
pub enum Fault {
    /// This row has none. The call words the error, from the row's values.
    Row(usize),
    Other(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<ArrowError> for Fault {
    fn from(error: ArrowError) -> Self {
        Self::Other(error.into())
    }
}

pub type Outcome<T = ArrayRef> = Result<T, Fault>;

/// A value of fixed width.
pub trait Number: ArrowNativeType {
    /// Its bytes, in a type that a [`Context`] can allocate.
    type Cell: Pod;
    fn cell(self) -> Self::Cell;
}

macro_rules! plain_numbers {
    ($($rust:ty),*) => {$(
        impl Number for $rust {
            type Cell = Self;
            #[inline(always)]
            fn cell(self) -> Self {
                self
            }
        }
    )*};
}

plain_numbers!(i8, i16, i32, i64, i128, u8, u16, u32, u64, f16, f32, f64);

impl Number for i256 {
    type Cell = [u8; 32];
    fn cell(self) -> Self::Cell {
        self.to_le_bytes()
    }
}

/// Where `row` is in an operand of `len` rows. An operand of one row stands for all.
#[inline(always)]
pub fn place(row: usize, len: usize) -> usize {
    if len == 1 { 0 } else { row }
}

/// The value of an operand in `row`.
#[inline(always)]
pub fn at<T: Copy>(values: &[T], row: usize) -> T {
    values[place(row, values.len())]
}

/// The values of a primitive array whose native type has the width of `T`.
pub fn values_of<T: Number>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// A primitive array of `len` values.
pub fn primitive_array(
    data_type: &DataType,
    len: usize,
    values: Buffer,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let data = ArrayData::builder(data_type.clone()).len(len).nulls(nulls);
    Ok(make_array(data.add_buffer(values).build()?))
}

/// The same numbers under another type of their width, such as plain integers as durations. Other arrays stay.
pub fn relabeled(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    if array.data_type() == data_type || !data_type.is_primitive() {
        return Ok(array.clone());
    }
    let data = array.to_data().into_builder().data_type(data_type.clone());
    Ok(make_array(data.build()?))
}

/// One batch of a kernel's arguments, each already in the type that its signature asks for.
pub struct Operands<'a> {
    /// Each has `rows` rows, or one.
    pub arrays: &'a [ArrayRef],
    pub rows: usize,
    /// The rows in which any operand is null, and those that have failed so far.
    pub nulls: Option<NullBuffer>,
    pub result: &'a DataType,
    pub on_failure: OnFailure,
    pub cx: &'a mut Context,
}

impl<'a> Operands<'a> {
    pub fn new(
        arrays: &'a [ArrayRef],
        result: &'a DataType,
        on_failure: OnFailure,
        cx: &'a mut Context,
    ) -> Self {
        let mut lengths = arrays.iter().map(|array| array.len());
        let rows = lengths.find(|&len| len != 1).unwrap_or(1);
        let mut nulls = None;
        for array in arrays {
            if array.len() == rows {
                nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
            } else if array.logical_null_count() > 0 {
                nulls = Some(NullBuffer::new_null(rows));
            }
        }
        Self {
            arrays,
            rows,
            nulls,
            result,
            on_failure,
            cx,
        }
    }

    pub fn values<T: Number>(&self, operand: usize) -> ScalarBuffer<T> {
        values_of(&self.arrays[operand])
    }

    /// The ticks of an operand that has a row for each, and may store them in 32 bits.
    pub fn ticks(&mut self, operand: usize) -> Outcome<ScalarBuffer<i64>> {
        if self.arrays[operand].data_type().primitive_width() == Some(size_of::<i32>()) {
            return self.map(&self.values::<i32>(operand), |ticks| Some(i64::from(ticks)));
        }
        Ok(self.values(operand))
    }

    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// Applies `function` to `values`, of which there is one for each row.
    #[inline]
    pub fn map<A: Copy, R: Number>(
        &mut self,
        values: &[A],
        function: impl Fn(A) -> Option<R> + Copy,
    ) -> Outcome<ScalarBuffer<R>> {
        let mut out = self.cx.allocate::<R::Cell>(self.rows)?;
        let failed = vectorized!(fill(&mut out, values.iter().copied(), function));
        if failed {
            self.settle(&|row| function(values[row]).is_some())?;
        }
        Ok(out.freeze().into())
    }

    /// Applies `function` to pairs. Either side may be one value for all rows.
    #[inline]
    pub fn zip<A: Copy, B: Copy, R: Number>(
        &mut self,
        left: &[A],
        right: &[B],
        function: impl Fn(A, B) -> Option<R> + Copy,
    ) -> Outcome<ScalarBuffer<R>> {
        match (left, right) {
            (_, &[right]) => self.map(left, move |left| function(left, right)),
            (&[left], _) => self.map(right, move |right| function(left, right)),
            _ => {
                let mut out = self.cx.allocate::<R::Cell>(self.rows)?;
                let pairs = left.iter().copied().zip(right.iter().copied());
                let on_pair = move |(left, right)| function(left, right);
                if vectorized!(fill(&mut out, pairs, on_pair)) {
                    self.settle(&|row| function(left[row], right[row]).is_some())?;
                }
                Ok(out.freeze().into())
            }
        }
    }

    /// Computes each row from its number. It is for work that would not vectorise, and compiles to less code.
    #[inline]
    pub fn each<R: Number>(
        &mut self,
        function: impl Fn(usize) -> Option<R>,
    ) -> Outcome<ScalarBuffer<R>> {
        let mut out = self.cx.allocate::<R::Cell>(self.rows)?;
        if fill(&mut out, 0..self.rows, &function) {
            self.settle(&|row| function(row).is_some())?;
        }
        Ok(out.freeze().into())
    }

    /// Deals with the rows that do not succeed: the first that is not null is an error, or they all become null.
    #[cold]
    pub fn settle(&mut self, succeeds: &dyn Fn(usize) -> bool) -> Outcome<()> {
        match self.on_failure {
            OnFailure::Error => {
                match (0..self.rows).find(|&row| self.is_valid(row) && !succeeds(row)) {
                    Some(row) => Err(Fault::Row(row)),
                    None => Ok(()),
                }
            }
            OnFailure::Null => {
                let keep = |row| self.is_valid(row) && succeeds(row);
                self.nulls = Some(BooleanBuffer::collect_bool(self.rows, keep).into());
                Ok(())
            }
        }
    }

    /// The result that has these values.
    pub fn finish<R: Number>(&mut self, values: ScalarBuffer<R>) -> Outcome {
        let nulls = self.nulls.take();
        Ok(primitive_array(
            self.result,
            self.rows,
            values.into_inner(),
            nulls,
        )?)
    }

    /// The result that has these ticks, in whichever width it stores them.
    pub fn finish_ticks(&mut self, ticks: ScalarBuffer<i64>) -> Outcome {
        if self.result.primitive_width() == Some(size_of::<i32>()) {
            let narrow = self.map(&ticks, |ticks| i32::try_from(ticks).ok())?;
            return self.finish(narrow);
        }
        self.finish(ticks)
    }

    /// The result that is true in the rows that pass `test`.
    #[inline]
    pub fn test(&mut self, test: impl FnMut(usize) -> bool) -> Outcome {
        let bits = BooleanBuffer::collect_bool(self.rows, test);
        Ok(Arc::new(BooleanArray::new(bits, self.nulls.take())))
    }
}

/// Writes each result, and says whether any was missing.
#[inline(always)]
fn fill<A, R: Number>(
    out: &mut [R::Cell],
    inputs: impl Iterator<Item = A>,
    function: impl Fn(A) -> Option<R>,
) -> bool {
    let mut failed = false;
    for (out, input) in out.iter_mut().zip(inputs) {
        let result = function(input);
        failed |= result.is_none();
        *out = result.unwrap_or_default().cell();
    }
    failed
}
