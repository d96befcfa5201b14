//! SQL's logic of three values, and which rows are null.

use std::sync::Arc;

use arrow_arith::boolean;
use arrow_array::cast::AsArray;
use arrow_array::{Array as _, ArrayRef, BooleanArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::ArrowError;
use vortex_buffer::{Result, ensure};

use super::compare::verdict_type;
use super::elementwise::elementwise;
use super::operand::Operand;
use super::pieces::Window;
use crate::array::Array;
use crate::array::filter::Check;
use crate::context::Context;
use crate::dtype::{DType, Kind};
use crate::scalar::Value;

type Connective = fn(&BooleanArray, &BooleanArray) -> Result<BooleanArray, ArrowError>;

impl Array {
    /// True where both are, false where either is, and else null.
    ///
    /// ```
    /// use vortex_array::{Array, Context};
    ///
    /// let unknown = Array::from_iter([None::<bool>, None]);
    /// let both = unknown.and(Array::from_iter([true, false]), &mut Context::default())?;
    /// assert_eq!(both.to_string(), "[null, false]");
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn and(&self, other: impl Into<Operand>, cx: &mut Context) -> Result<Self> {
        connect(boolean::and_kleene, self, other.into(), cx)
    }

    /// True where either is, false where both are, and else null.
    pub fn or(&self, other: impl Into<Operand>, cx: &mut Context) -> Result<Self> {
        connect(boolean::or_kleene, self, other.into(), cx)
    }

    /// True where it is false, and false where it is true.
    pub fn not(&self, cx: &mut Context) -> Result<Self> {
        let bools = as_bools(self, cx)?;
        let kernel = |inputs: &[ArrayRef], _: &mut Context| -> Result<ArrayRef> {
            Ok(Arc::new(boolean::not(inputs[0].as_boolean())?))
        };
        elementwise(std::slice::from_ref(&bools), bools.dtype(), &kernel, cx)
    }

    /// Whether each row is not null.
    pub fn is_valid(&self, cx: &mut Context) -> Result<Self> {
        let matches = self.matches(&Check::Valid.into(), cx)?;
        if let Some(value) = Window::whole(&matches).constant() {
            return Ok(Self::all(*value == Value::Bool(true), self.len()));
        }
        let valid = matches.trues((0..self.len()).into(), cx)?;
        Ok(Self::from_bits(valid, None))
    }

    /// Whether each row is null.
    pub fn is_null(&self, cx: &mut Context) -> Result<Self> {
        self.is_valid(cx)?.not(cx)
    }

    /// The number of null rows.
    pub fn null_count(&self, cx: &mut Context) -> Result<usize> {
        let valid = self.is_valid(cx)?;
        Ok(match Window::whole(&valid).constant() {
            Some(Value::Bool(true)) => 0,
            Some(_) => self.len(),
            None => self.len() - valid.trues((0..self.len()).into(), cx)?.count_set_bits(),
        })
    }

    /// The validity, unless it is plain that no row is null.
    pub(super) fn nulls(&self, cx: &mut Context) -> Result<Option<NullBuffer>> {
        let valid = self.is_valid(cx)?;
        if Window::whole(&valid).constant() == Some(&Value::Bool(true)) {
            return Ok(None);
        }
        Ok(Some(valid.trues((0..self.len()).into(), cx)?.into()))
    }
}

/// An array of bools as it is, or one of nulls as bools.
pub(super) fn as_bools(array: &Array, cx: &mut Context) -> Result<Array> {
    ensure!(
        matches!(array.dtype().kind(), Kind::Bool | Kind::Null),
        Invalid,
        "{} where bools belong",
        array.dtype()
    );
    array.cast_to_kind(DType::BOOL.kind(), cx)
}

fn connect(
    connective: Connective,
    left: &Array,
    right: Operand,
    cx: &mut Context,
) -> Result<Array> {
    let left = as_bools(left, cx)?;
    let right = as_bools(&right.beside(&left, cx)?, cx)?;
    let kernel = |inputs: &[ArrayRef], _: &mut Context| -> Result<ArrayRef> {
        let len = inputs[0].len().max(inputs[1].len());
        let left = spread(inputs[0].as_boolean(), len);
        let right = spread(inputs[1].as_boolean(), len);
        Ok(Arc::new(connective(&left, &right)?))
    };
    let dtype = verdict_type(&left, &right);
    elementwise(&[left, right], &dtype, &kernel, cx)
}

/// A kernel's input as `len` rows, since Arrow's logic takes no scalars.
fn spread(input: &BooleanArray, len: usize) -> BooleanArray {
    if input.len() == len {
        input.clone()
    } else if input.is_null(0) {
        BooleanArray::new_null(len)
    } else if input.value(0) {
        BooleanBuffer::new_set(len).into()
    } else {
        BooleanBuffer::new_unset(len).into()
    }
}
