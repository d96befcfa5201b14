//! The decoded form of each type.

use std::any::{TypeId, type_name};
use std::ops::Range;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use bytemuck::{Pod, cast_slice};
use vortex_buffer::{Result, ensure, error};

use super::Array;
use super::access::{out_of_bounds, select_each};
use super::lists::{Lists, Ranges};
use crate::context::Context;
use crate::dtype::{DType, Form};
use crate::scalar::{Value, rust_type_of};
use crate::strings::Strings;

/// Values are aligned to their width, but no Rust type that holds one needs more than this.
pub(super) const MAX_VALUE_ALIGNMENT: usize = 16;

/// Rows whose top level is decoded and validated, in memory that Arrow can use as it is.
///
/// ```
/// use vortex_array::{Array, Context, Value};
///
/// let nulls = vec![true, false, true].into();
/// let array = Array::from_values(vec![1.5f64, 0.0, 2.5]).with_nulls(Some(&nulls))?;
///
/// let cx = &mut Context::default();
/// let decoded = array.execute(cx)?;
/// assert_eq!(decoded.null_count(), 1);
/// assert_eq!(decoded.fixed::<f64>()[2], 2.5);
/// assert_eq!(decoded.value(1, cx)?, Value::Null);
/// assert!(decoded.try_fixed::<i64>().is_err());
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Canonical {
    dtype: DType,
    len: usize,
    nulls: Option<NullBuffer>,
    values: Values,
}

/// The values of a [`Canonical`], by the [`Form`] of its type. They are arbitrary at null rows.
#[derive(Clone, Debug)]
pub enum Values {
    /// Every row is null, and there is no null buffer.
    Null,
    /// Bits.
    Bool(BooleanBuffer),
    /// Numbers, aligned.
    Fixed(Buffer),
    /// Text or bytes.
    Strings(Strings),
    /// An array for each field.
    Struct(Vec<Array>),
    /// The elements of all rows, end to end.
    FixedList(Array),
    /// A range of elements for each row.
    List(Lists),
}

impl Values {
    /// Whether these are `len` values of `dtype`.
    fn agree_with(&self, dtype: &DType, len: usize) -> bool {
        match (dtype.form(), self) {
            (Form::Null, Self::Null) => true,
            (Form::Bool, Self::Bool(bits)) => bits.len() == len,
            (Form::Fixed(width), Self::Fixed(bytes)) => {
                let is_aligned = bytes.as_ptr().align_offset(width.min(MAX_VALUE_ALIGNMENT)) == 0;
                is_aligned && len.checked_mul(width) == Some(bytes.len())
            }
            (Form::Strings, Self::Strings(strings)) => {
                strings.len() == len && (strings.is_utf8() || !dtype.is_utf8())
            }
            (Form::Struct(_), Self::Struct(fields)) => are_fields_of(fields, dtype, len),
            (Form::FixedList(element, size), Self::FixedList(elements)) => {
                len.checked_mul(size) == Some(elements.len()) && element.admits(elements.dtype())
            }
            (Form::List(element), Self::List(lists)) => {
                lists.ranges().len() == len && element.admits(lists.elements().dtype())
            }
            _ => false,
        }
    }
}

/// Whether `fields` make `len` rows of the struct `dtype`.
pub(super) fn are_fields_of(fields: &[Array], dtype: &DType, len: usize) -> bool {
    let Form::Struct(declared) = dtype.form() else {
        return false;
    };
    let mut pairs = declared.iter().zip(fields);
    declared.len() == fields.len()
        && pairs.all(|(declared, field)| field.len() == len && declared.dtype.admits(field.dtype()))
}

impl Canonical {
    /// Checks that the parts agree with the type and the length. It takes no time per row.
    pub fn new(
        dtype: DType,
        len: usize,
        nulls: Option<NullBuffer>,
        values: Values,
    ) -> Result<Self> {
        dtype.check_nesting()?;
        let nulls_agree = nulls.as_ref().is_none_or(|nulls| nulls.len() == len);
        ensure!(
            nulls_agree && values.agree_with(&dtype, len),
            Corrupt,
            "not {len} values of {dtype}"
        );
        let canonical = Self::new_unchecked(dtype, len, nulls, values);
        ensure!(
            canonical.nulls.is_none() || canonical.dtype.is_nullable(),
            Corrupt,
            "a null in {}",
            canonical.dtype
        );
        Ok(canonical)
    }

    /// Assumes what [`Canonical::new`] checks.
    pub(crate) fn new_unchecked(
        dtype: DType,
        len: usize,
        nulls: Option<NullBuffer>,
        values: Values,
    ) -> Self {
        let nulls = match values {
            Values::Null => None,
            _ => nulls.filter(|nulls| nulls.null_count() > 0),
        };
        Self {
            dtype,
            len,
            nulls,
            values,
        }
    }

    /// The same bits as another type of the same form.
    pub fn with_dtype(self, dtype: DType) -> Result<Self> {
        Self::new(dtype, self.len, self.nulls, self.values)
    }

    /// Assumes that `values` are the same rows, laid out in another way.
    pub(super) fn with_values_unchecked(self, values: Values) -> Self {
        Self { values, ..self }
    }

    /// The logical type.
    #[inline]
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The validity, if any row is null. The null type has none.
    #[inline]
    pub fn nulls(&self) -> Option<&NullBuffer> {
        self.nulls.as_ref()
    }

    /// The number of null rows.
    pub fn null_count(&self) -> usize {
        if matches!(self.values, Values::Null) {
            self.len
        } else {
            self.nulls().map_or(0, NullBuffer::null_count)
        }
    }

    /// The values.
    #[inline]
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// The validity and the values.
    pub fn into_parts(self) -> (Option<NullBuffer>, Values) {
        (self.nulls, self.values)
    }

    /// The numbers. `T` is the Rust type of the storage: `i32` for a date in days, `i128` for a decimal of up to 38
    /// digits, and `[u128; 2]` for a wider one.
    ///
    /// # Panics
    ///
    /// If `T` is any other type, or the values are not numbers. [`Canonical::try_fixed`] gives an error instead.
    #[track_caller]
    pub fn fixed<T: Pod>(&self) -> &[T] {
        match self.try_fixed() {
            Ok(numbers) => numbers,
            Err(error) => panic!("{error}"),
        }
    }

    /// [`Canonical::fixed`], with an error for a wrong `T`.
    pub fn try_fixed<T: Pod>(&self) -> Result<&[T]> {
        if rust_type_of(&self.dtype) == Some(TypeId::of::<T>()) {
            return Ok(self.fixed_unchecked());
        }
        Err(error!(
            Invalid,
            "values of {} cannot be read as {}",
            self.dtype,
            type_name::<T>()
        ))
    }

    /// The bytes of the numbers, seen as values of `T` whatever their type is: floats as their bits, or decimals as
    /// words. It assumes that `T` is no wider than the numbers, and may panic otherwise. Other forms have no bytes.
    #[inline]
    pub fn fixed_unchecked<T: Pod>(&self) -> &[T] {
        match &self.values {
            Values::Fixed(bytes) => cast_slice(bytes),
            _ => &[],
        }
    }

    pub(super) fn check_range(&self, rows: &Range<usize>) -> Result<()> {
        ensure!(
            rows.start <= rows.end && rows.end <= self.len,
            OutOfBounds,
            "rows {rows:?} of {}",
            self.len
        );
        Ok(())
    }

    /// The rows in `range`, without a copy.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        self.check_range(&range)?;
        let start = range.start;
        let len = range.len();
        if len == self.len {
            return Ok(self.clone());
        }
        let values = match (&self.values, self.dtype.form()) {
            (Values::Bool(bits), _) => Values::Bool(bits.slice(start, len)),
            (Values::Fixed(bytes), Form::Fixed(width)) => {
                Values::Fixed(bytes.slice_with_length(start * width, len * width))
            }
            (Values::Strings(strings), _) => Values::Strings(strings.slice(range)),
            (Values::Struct(fields), _) => Values::Struct(select_each(fields, &range.into())?),
            (Values::FixedList(elements), Form::FixedList(_, size)) => {
                Values::FixedList(elements.slice(start * size..range.end * size)?)
            }
            (Values::List(lists), _) => Values::List(lists.slice(range)),
            _ => Values::Null,
        };
        let nulls = self.nulls().map(|nulls| nulls.slice(start, len));
        Ok(Self::new_unchecked(self.dtype.clone(), len, nulls, values))
    }

    /// The value in `row`.
    pub fn value(&self, row: usize, cx: &mut Context) -> Result<Value> {
        if row >= self.len {
            return Err(out_of_bounds(row, self.len));
        }
        if self.nulls().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(Value::Null);
        }
        match (&self.values, self.dtype.form()) {
            (Values::Bool(bits), _) => Ok(Value::Bool(bits.value(row))),
            (Values::Fixed(bytes), Form::Fixed(width)) => Ok(Value::from_cell(
                &self.dtype,
                &bytes[row * width..][..width],
            )),
            (Values::Strings(strings), _) => Ok(Value::Bytes(strings.get(row).to_vec().into())),
            (Values::Struct(fields), _) => struct_value(fields, row, cx),
            (Values::FixedList(elements), Form::FixedList(_, size)) => {
                list_value(elements, row * size..(row + 1) * size, cx)
            }
            (Values::List(lists), _) => list_value(lists.elements(), lists.ranges().get(row), cx),
            _ => Ok(Value::Null),
        }
    }

    /// Decodes the children too, at every level. It calls itself once for each level of the type.
    pub(super) fn flatten(self, cx: &mut Context) -> Result<Self> {
        let values = match &self.values {
            Values::Struct(fields) => {
                let fields = fields.iter().map(|field| flattened(field, cx));
                Values::Struct(fields.collect::<Result<_>>()?)
            }
            Values::FixedList(elements) => Values::FixedList(flattened(elements, cx)?),
            Values::List(lists) => {
                let (offsets, elements) = lists.end_to_end(self.nulls(), cx)?;
                let elements = flattened(&elements, cx)?;
                Values::List(Lists::new(Ranges::Offsets(offsets), elements)?)
            }
            _ => return Ok(self),
        };
        Ok(self.with_values_unchecked(values))
    }
}

fn flattened(child: &Array, cx: &mut Context) -> Result<Array> {
    Ok(child.execute(cx)?.flatten(cx)?.into())
}

fn struct_value(fields: &[Array], row: usize, cx: &mut Context) -> Result<Value> {
    cx.as_one_call(|cx| {
        let items = fields.iter().map(|field| field.value(row, cx));
        Ok(Value::Items(items.collect::<Result<_>>()?))
    })
}

fn list_value(elements: &Array, range: Range<usize>, cx: &mut Context) -> Result<Value> {
    cx.as_one_call(|cx| {
        cx.charge(range.len().saturating_mul(size_of::<Value>()))?;
        let elements = elements.execute_rows(range.into(), cx)?;
        let items = (0..elements.len()).map(|row| elements.value(row, cx));
        Ok(Value::Items(items.collect::<Result<_>>()?))
    })
}
