//! Casts. Arrow converts the leaves; containers are taken apart here, so that their children stay encoded.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Time64MicrosecondType;
use arrow_buffer::NullBuffer;
use arrow_cast::{CastOptions, can_cast_types, cast_with_options};
use arrow_schema::{DataType, TimeUnit};
use vortex_buffer::{Error, Result, ensure, error};

use super::elementwise::elementwise;
use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::array::lists::{Lists, Ranges};
use crate::arrow::{Shape, check_times};
use crate::context::Context;
use crate::dtype::{DType, Field, Form, Kind};
use crate::scalar::Value;

impl Array {
    /// The values as `dtype`, by Arrow's rules: a float loses its fraction as an integer, and text is parsed. Fields
    /// match by name. A value that does not convert is an error, and so is a null where the type has none.
    ///
    /// ```
    /// use vortex_array::{Array, Context, PType};
    ///
    /// let cx = &mut Context::default();
    /// let text = Array::from_iter(["7", "300"]);
    /// assert_eq!(text.cast(&PType::I16.into(), cx)?, Array::from_iter([7i16, 300]));
    /// assert!(text.cast(&PType::U8.into(), cx).is_err());
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn cast(&self, dtype: &DType, cx: &mut Context) -> Result<Self> {
        if dtype.admits(self.dtype()) {
            return Self::chunked(dtype.clone(), vec![self.clone()]);
        }
        cx.as_one_call(|cx| match (self.dtype().kind(), dtype.kind()) {
            (Kind::Null, _) if dtype.is_nullable() => {
                Self::constant(dtype.clone(), Value::Null, self.len())
            }
            (Kind::Struct(_), Kind::Struct(_))
            | (Kind::List(_), Kind::List(_))
            | (Kind::Map { .. }, Kind::Map { .. }) => cast_children(self, dtype, cx),
            (Kind::FixedList(_, size), Kind::FixedList(_, wanted)) if size == wanted => {
                cast_children(self, dtype, cx)
            }
            // Arrow is left only the change of the container, so it never converts an element that lies under a null.
            (Kind::FixedList(_, size), Kind::List(element)) => {
                let converted = Kind::FixedList(element.clone(), *size);
                cast_by_arrow(&self.cast_to_kind(&converted, cx)?, dtype, cx)
            }
            // Arrow would wrap values in lists and unwrap them, and lose the nulls of the lists.
            (from, to) if is_container(from) != is_container(to) => {
                Err(no_cast(self.dtype(), dtype))
            }
            _ => cast_by_arrow(self, dtype, cx),
        })
    }

    /// [`Array::cast`] to a type that is as nullable as this one.
    pub(super) fn cast_to_kind(&self, kind: &Kind, cx: &mut Context) -> Result<Self> {
        self.cast(&DType::new(kind.clone(), self.dtype().is_nullable()), cx)
    }
}

fn is_container(kind: &Kind) -> bool {
    matches!(
        kind,
        Kind::Struct(_) | Kind::List(_) | Kind::FixedList(..) | Kind::Map { .. }
    )
}

fn no_cast(from: &DType, to: &DType) -> Error {
    error!(Invalid, "there is no cast from {from} to {to}")
}

fn cast_by_arrow(array: &Array, dtype: &DType, cx: &mut Context) -> Result<Array> {
    let source = Shape::of("", array.dtype());
    let target = Shape::of("", dtype);
    let target = target.field().data_type();
    if !can_cast_types(source.field().data_type(), target) {
        return Err(no_cast(array.dtype(), dtype));
    }
    let kernel = |inputs: &[ArrayRef], _: &mut Context| cast_kernel(&inputs[0], target);
    let converted = elementwise(std::slice::from_ref(array), dtype, &kernel, cx)?;
    // Arrow takes any integer for a time of day, or for a date in milliseconds.
    let has_gaps = matches!(
        target,
        DataType::Time32(_) | DataType::Time64(_) | DataType::Date64
    );
    if has_gaps && array.dtype().temporal().is_none() {
        check_times(&converted.execute(cx)?).map_err(Error::into_invalid)?;
    }
    Ok(converted)
}

/// Arrow's cast, with a way round the few places where it does not check its arithmetic or its result.
fn cast_kernel(input: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let cast_to = |data_type: DataType| cast_with_options(input, &data_type, &options);
    let prepared = match (input.data_type(), target) {
        (Date32 | Date64, Timestamp(..)) => cast_to(Timestamp(TimeUnit::Millisecond, None))?,
        // It would keep the time of day.
        (Timestamp(..), Date64) => cast_to(Date32)?,
        // It multiplies what lies under nulls too.
        (Time64(TimeUnit::Microsecond), _) => {
            let times = input.as_primitive::<Time64MicrosecondType>();
            Arc::new(times.unary_opt::<_, Time64MicrosecondType>(Some))
        }
        _ => input.clone(),
    };
    Ok(cast_with_options(&prepared, target, &options)?)
}

/// The same container around children of other types.
fn cast_children(array: &Array, dtype: &DType, cx: &mut Context) -> Result<Array> {
    let (nulls, values) = array.execute(cx)?.into_parts();
    let nulls = nulls.as_ref();
    let values = match (values, dtype.form()) {
        (Values::Struct(fields), Form::Struct(wanted)) => {
            let present = array.dtype().fields().unwrap_or_default();
            let Some(sources) = matched_by_name(present, wanted) else {
                return Err(no_cast(array.dtype(), dtype));
            };
            let mut converted = Vec::with_capacity(wanted.len());
            for (field, source) in wanted.iter().zip(sources) {
                converted.push(cast_child(&fields[source], nulls, &field.dtype, cx)?);
            }
            Values::Struct(converted)
        }
        (Values::FixedList(elements), Form::FixedList(element, size)) => {
            let hidden = nulls.map(|nulls| nulls.expand(size));
            Values::FixedList(cast_child(&elements, hidden.as_ref(), element, cx)?)
        }
        (Values::List(lists), Form::List(element)) => {
            let (offsets, elements) = lists.end_to_end(nulls, cx)?;
            let elements = elements.cast(element, cx)?;
            Values::List(Lists::new(Ranges::Offsets(offsets), elements)?)
        }
        _ => return Err(no_cast(array.dtype(), dtype)),
    };
    let converted = Canonical::new(dtype.clone(), array.len(), nulls.cloned(), values);
    Ok(converted.map_err(Error::into_invalid)?.into())
}

/// For each wanted field its place among the present ones, if both have the same names.
fn matched_by_name(present: &[Field], wanted: &[Field]) -> Option<Vec<usize>> {
    if present.len() != wanted.len() {
        return None;
    }
    let place = |wanted: &Field| present.iter().position(|field| field.name == wanted.name);
    wanted.iter().map(place).collect()
}

/// Casts the rows of a child, but for those that are `hidden` under a null parent.
fn cast_child(
    child: &Array,
    hidden: Option<&NullBuffer>,
    dtype: &DType,
    cx: &mut Context,
) -> Result<Array> {
    let Some(hidden) = hidden else {
        return child.cast(dtype, cx);
    };
    if dtype.admits(child.dtype()) {
        return Ok(child.clone());
    }
    let shown = child.clone().with_nulls(Some(hidden))?;
    let converted = shown.cast(&dtype.with_nullable(true), cx)?;
    if dtype.is_nullable() {
        return Ok(converted);
    }
    let decoded = converted.execute(cx)?;
    ensure!(
        decoded.null_count() == hidden.null_count(),
        Invalid,
        "a null in {dtype}"
    );
    let (_, values) = decoded.into_parts();
    Ok(Canonical::new(dtype.clone(), child.len(), None, values)?.into())
}
