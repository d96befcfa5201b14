//! Structs and fixed-size lists: the containers that need nothing but their children.

use vortex_buffer::{Result, ensure, error};

use crate::array::canonical::{Values, are_fields_of};
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::stored::Stored;
use crate::array::wire::{ValiditySlot, Wire};
use crate::array::{Array, check_len};
use crate::context::Context;
use crate::dtype::{DType, DTypeMessage, Field, Form, Kind};

/// A child for each field.
#[derive(Clone, Debug)]
pub struct Struct;

impl Array {
    /// A struct without nulls that has these columns as its fields: a table. They have one length, and there is one
    /// at least.
    pub fn from_fields<N: Into<String>>(
        columns: impl IntoIterator<Item = (N, Self)>,
    ) -> Result<Self> {
        let mut declared: Vec<Field> = Vec::new();
        let mut fields: Vec<Self> = Vec::new();
        for (name, column) in columns {
            declared.push(Field::new(name, column.dtype().clone()));
            fields.push(column);
        }
        let Some(len) = fields.first().map(Self::len) else {
            return Err(error!(Invalid, "a struct needs a field to have a length"));
        };
        Struct::of(DType::structure(declared, false), len, fields)
    }
}

impl Struct {
    /// `len` structs or variants with these fields.
    pub fn of(dtype: DType, len: usize, fields: Vec<Array>) -> Result<Array> {
        dtype.check_nesting()?;
        check_len(len)?;
        ensure!(
            are_fields_of(&fields, &dtype, len),
            Invalid,
            "these fields do not make {len} rows of {dtype}"
        );
        Ok(Array::new(Self, dtype, len, fields))
    }

    /// The stored children are the validity, if there is one, and then the fields.
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let declared = node.dtype.fields().ok_or_else(|| node.wrong_type())?;
        let has_validity = node.child_count() == declared.len() + 1 && node.dtype.is_nullable();
        let first_field = usize::from(has_validity);
        node.check(
            node.child_count() == first_field + declared.len(),
            "has a wrong number of children",
        )?;
        let mut fields = Vec::with_capacity(declared.len());
        for (index, field) in declared.iter().enumerate() {
            fields.push(node.child(first_field + index, field.dtype.clone(), node.len)?);
        }
        let array = Array::new(Self, node.dtype.clone(), node.len, fields);
        if has_validity {
            array.masked(node.child(0, DType::BOOL, node.len)?)
        } else {
            Ok(array)
        }
    }
}

/// Which columns of a Parquet Variant group are stored.
#[derive(prost::Message)]
pub(super) struct ParquetMessage {
    #[prost(bool, tag = "1")]
    pub has_value: bool,
    #[prost(message, optional, tag = "2")]
    pub typed_value: Option<DTypeMessage>,
    #[prost(bool, tag = "3")]
    pub value_nullable: bool,
}

/// Turns the node of a struct of `metadata` and `value` into that of a variant.
fn as_parquet_variant(fields: Wire) -> Wire {
    let message = ParquetMessage {
        has_value: true,
        typed_value: None,
        value_nullable: true,
    };
    let wire = Wire {
        id: "vortex.parquet.variant",
        ..fields
    };
    wire.message(&message)
}

impl Encoding for Struct {
    fn id(&self) -> &'static str {
        "vortex.struct"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let wire = Wire {
            validity: ValiditySlot::First,
            ..Wire::of(array)
        };
        if *array.dtype().kind() == Kind::Variant {
            return Ok(Some(as_parquet_variant(wire)));
        }
        Ok(Some(wire))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame
            .out
            .append_fields(frame.array.children(), frame.rows, frame.cx)?;
        Ok(Step::Done)
    }
}

/// The only child holds the elements of all rows.
#[derive(Clone, Debug)]
pub struct FixedList {
    size: usize,
}

impl FixedList {
    /// `len` lists of the size that `dtype` gives.
    pub fn of(dtype: DType, len: usize, elements: Array) -> Result<Array> {
        dtype.check_nesting()?;
        check_len(len)?;
        if let Form::FixedList(element, size) = dtype.form()
            && len.checked_mul(size) == Some(elements.len())
            && element.admits(elements.dtype())
        {
            return Ok(Array::new(Self { size }, dtype, len, vec![elements]));
        }
        Err(error!(
            Invalid,
            "{elements:?} do not make {len} rows of {dtype}"
        ))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let Kind::FixedList(element, size) = node.dtype.kind() else {
            return Err(node.wrong_type());
        };
        let count = node.len.saturating_mul(*size as usize);
        let elements = node.child(0, DType::clone(element), count)?;
        node.with_validity(1, Self::of(node.dtype.clone(), node.len, elements)?)
    }
}

impl Encoding for FixedList {
    fn id(&self) -> &'static str {
        "vortex.fixed_size_list"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(Wire::of(array).validity_last()))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let elements = frame.array.child(0);
        let rows = frame.rows.selection();
        let elements = match rows.as_range() {
            Some(rows) => elements.slice(rows.start * self.size..rows.end * self.size)?,
            None => elements.fixed_lists_at(self.size, rows.iter(), frame.cx)?,
        };
        frame.finish(None, Values::FixedList(elements))
    }
}
