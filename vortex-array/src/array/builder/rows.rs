//! Building one row at a time: from a value, or through the builders of the children.

use vortex_buffer::{Error, Result, ensure, error};

use super::{Builder, ValuesBuilder, bytes_of};
use crate::context::Context;
use crate::dtype::{DType, Form};
use crate::scalar::Value;

impl Builder {
    /// Appends one row. An integer serves for a float or a decimal too, and for the ticks of a date or a time. A value
    /// that the type cannot hold is an error, and appends nothing.
    pub fn append_value(&mut self, value: impl Into<Value>, cx: &mut Context) -> Result<()> {
        let value = value.into();
        let Some(value) = value.converted(&self.dtype) else {
            return Err(error!(Invalid, "{value:?} is no {}", self.dtype));
        };
        cx.as_one_call(|cx| self.append_fitting(&value, cx))
    }

    /// Appends a null, if the type is nullable.
    pub fn append_null(&mut self, cx: &mut Context) -> Result<()> {
        self.append_value(Value::Null, cx)
    }

    /// Appends a value of the builder's type. Where that is not nullable, null stands for the zeros or the empty value
    /// that a child has under a null parent.
    fn append_fitting(&mut self, value: &Value, cx: &mut Context) -> Result<()> {
        let slots = self.next_slots(1, cx)?;
        let items: &[Value] = match value {
            Value::Items(items) => items,
            _ => &[],
        };
        let item = |index: usize| items.get(index).unwrap_or(&Value::Null);
        match (&mut self.values, self.dtype.form()) {
            (ValuesBuilder::Bool(bits), _) => bits.append_bit(*value == Value::Bool(true)),
            (ValuesBuilder::Fixed { bytes, width }, _) => {
                bytes[bytes_of(&slots, *width)].copy_from_slice(&value.cell()[..*width]);
            }
            (ValuesBuilder::Strings(strings), _) => match value {
                Value::Bytes(bytes) => strings.append_copy(bytes, cx)?,
                _ => strings.append_copy(&[], cx)?,
            },
            (ValuesBuilder::Struct(children), Form::Struct(fields)) => {
                for (index, (child, field)) in children.iter_mut().zip(fields).enumerate() {
                    child.tail(&field.dtype).append_fitting(item(index), cx)?;
                }
            }
            (ValuesBuilder::FixedList { elements, .. }, Form::FixedList(element, size)) => {
                for index in 0..size {
                    elements.tail(element).append_fitting(item(index), cx)?;
                }
            }
            (ValuesBuilder::List(lists), Form::List(element)) => {
                for item in items {
                    lists.elements.tail(element).append_fitting(item, cx)?;
                }
                lists.finish_row()?;
            }
            _ => {}
        }
        if value.is_null() && self.dtype.is_nullable() {
            self.nulls.append_null(cx)?;
        } else {
            self.nulls.append_valid(1);
        }
        self.len = slots.end;
        Ok(())
    }

    /// The builder of a struct's field. Append one value to each field, and then call [`Builder::finish_row`].
    ///
    /// ```
    /// use vortex_array::{Array, Builder, Context, DType, Field, Kind, PType};
    ///
    /// let tags = DType::list(DType::new(Kind::Utf8, false), false);
    /// let dtype = DType::structure([Field::new("id", PType::U8.into()), Field::new("tags", tags)], true);
    ///
    /// let cx = &mut Context::default();
    /// let mut posts = Builder::new(dtype, 2);
    /// posts.field(0, cx)?.append_value(7, cx)?;
    /// let tags = posts.field(1, cx)?;
    /// tags.elements(cx)?.append_value("rust", cx)?;
    /// tags.elements(cx)?.append_value("arrow", cx)?;
    /// tags.finish_row(cx)?;
    /// posts.finish_row(cx)?;
    /// posts.append_null(cx)?;
    ///
    /// let posts = Array::from(posts.finish(cx)?);
    /// assert_eq!(posts.to_string(), r#"[{id: 7, tags: ["rust", "arrow"]}, null]"#);
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn field(&mut self, index: usize, cx: &mut Context) -> Result<&mut Self> {
        self.lend_children(cx)?;
        match (&mut self.values, self.dtype.form()) {
            (ValuesBuilder::Struct(children), Form::Struct(fields)) if index < fields.len() => {
                Ok(children[index].tail(&fields[index].dtype))
            }
            _ => Err(error!(
                Invalid,
                "there is no field {index} in {}", self.dtype
            )),
        }
    }

    /// The builder of the elements of lists, or of the entries of maps. Append those of one row, and then call
    /// [`Builder::finish_row`].
    pub fn elements(&mut self, cx: &mut Context) -> Result<&mut Self> {
        self.lend_children(cx)?;
        match (&mut self.values, self.dtype.form()) {
            (ValuesBuilder::FixedList { elements, .. }, Form::FixedList(element, _)) => {
                Ok(elements.tail(element))
            }
            (ValuesBuilder::List(lists), Form::List(element)) => Ok(lists.elements.tail(element)),
            _ => Err(error!(Invalid, "{} has no elements", self.dtype)),
        }
    }

    /// Makes one row of what the children have been given since the last. It is not null.
    pub fn finish_row(&mut self, cx: &mut Context) -> Result<()> {
        self.lend_children(cx)?;
        let len = self.len + 1;
        match &mut self.values {
            ValuesBuilder::List(lists) => lists.finish_row()?,
            ValuesBuilder::Struct(_) | ValuesBuilder::FixedList { .. } => ensure!(
                self.values.children_make(len),
                Invalid,
                "the children have not been given exactly one row of {}",
                self.dtype
            ),
            _ => return Err(error!(Invalid, "{} has no children", self.dtype)),
        }
        self.nulls.append_valid(1);
        self.len = len;
        Ok(())
    }

    /// Makes room for the row that the children are about to be given, since nothing can grow while that is open.
    fn lend_children(&mut self, cx: &mut Context) -> Result<()> {
        if self.len == self.capacity || matches!(self.values, ValuesBuilder::Unallocated) {
            cx.as_one_call(|cx| self.next_slots(1, cx))?;
        }
        self.has_lent_children = true;
        Ok(())
    }

    /// Checks that the children hold nothing for a row that is still to be finished.
    pub(super) fn check_no_open_row(&mut self) -> Result<()> {
        if self.has_lent_children && !self.values.children_make(self.len) {
            return Err(open_row(&self.dtype));
        }
        self.has_lent_children = false;
        Ok(())
    }
}

impl ValuesBuilder {
    /// Whether the children hold exactly `rows` rows' worth.
    fn children_make(&mut self, rows: usize) -> bool {
        match self {
            Self::Struct(fields) => fields.iter_mut().all(|field| field.len() == rows),
            Self::FixedList { elements, size } => rows.checked_mul(*size) == Some(elements.len()),
            Self::List(lists) => !lists.has_open_row(),
            _ => true,
        }
    }
}

fn open_row(dtype: &DType) -> Error {
    error!(
        Invalid,
        "a row of {dtype} was begun in its children, and needs `finish_row` first"
    )
}
