//! One value in every row.

use arrow_buffer::{BooleanBuffer, NullBuffer};
use bytemuck::cast_slice_mut;
use bytes::Bytes;
use vortex_buffer::{Mask, Result, Selection, Valid, ensure};
use vortex_codec::vectorized;

use super::check_digits;
use super::select::Select;
use super::wrapper::Wrapper;
use crate::array::canonical::{Canonical, Values};
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::filter::ValuePredicate;
use crate::array::lists::{Lists, Ranges};
use crate::array::stored::Stored;
use crate::array::wire::Wire;
use crate::array::{Array, check_len};
use crate::bitmap::BitmapBuilder;
use crate::context::Context;
use crate::dtype::{DType, Form, Kind};
use crate::scalar::Value;
use crate::strings::Strings;
use crate::with_cell;

/// One value in every row.
///
/// A child under a null parent needs rows too, even if its type is not nullable. It gets a *filler*: a constant null
/// that decodes to zeros or to empty values.
#[derive(Clone, Debug)]
pub struct Constant(Value);

impl Array {
    /// `len` times `value`.
    pub fn constant(dtype: DType, value: Value, len: usize) -> Result<Self> {
        dtype.check_nesting()?;
        check_len(len)?;
        ensure!(value.fits(&dtype), Invalid, "{value:?} is no {dtype}");
        Ok(Self::new(Constant(value), dtype, len, Vec::new()))
    }

    /// `len` times `bit`, not nullable.
    pub fn all(bit: bool, len: usize) -> Self {
        Self::new(Constant(Value::Bool(bit)), DType::BOOL, len, Vec::new())
    }

    /// Whether its encoding says that all rows have one value. No value is looked at.
    pub fn is_stored_as_constant(&self) -> bool {
        let mut array = self;
        while array.encoded_as::<Select>().is_some() || array.encoded_as::<Wrapper>().is_some() {
            array = array.child(0);
        }
        array.encoded_as::<Constant>().is_some()
    }
}

pub(super) fn load_null(node: &Stored<'_>) -> Result<Array> {
    node.check_type(*node.dtype.kind() == Kind::Null)?;
    Array::constant(node.dtype.clone(), Value::Null, node.len)
}

impl Constant {
    /// A constant whose value is of `dtype`, or else null for a filler.
    pub(super) fn filler(dtype: &DType, value: Value, len: usize) -> Array {
        Array::new(Self(value), dtype.clone(), len, Vec::new())
    }

    /// The value.
    pub fn value(&self) -> &Value {
        &self.0
    }

    pub(crate) fn is_filler(&self, array: &Array) -> bool {
        self.0.is_null() && !array.dtype().is_nullable()
    }

    fn valid(&self, array: &Array) -> Valid {
        (self.0.is_null() && array.dtype().is_nullable()).then_some(Mask::NONE)
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let value = Value::from_wire(&node.buffer(0)?.whole()?, &node.dtype)?;
        Ok(Array::new(
            Self(value),
            node.dtype.clone(),
            node.len,
            Vec::new(),
        ))
    }
}

impl Encoding for Constant {
    fn id(&self) -> &'static str {
        "vortex.constant"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        if *array.dtype().kind() == Kind::Null {
            return Ok(Some(Wire {
                id: "vortex.null",
                ..Wire::default()
            }));
        }
        // Some releases reject nested scalars, and a variant's has a form of its own.
        if self.is_filler(array) || matches!(self.0, Value::Items(_)) {
            return Ok(None);
        }
        let scalar = self.0.to_wire(array.dtype());
        Ok(Some(Wire::of(array).buffer(scalar.into(), 1)))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        if frame.array.dtype().width().is_some() {
            return frame.append_blocks();
        }
        let run = Canonical::repeated(frame.array.dtype(), &self.0, frame.rows.len(), frame.cx)?;
        frame.out.append(run, frame.cx)?;
        Ok(Step::Done)
    }

    fn read(
        &self,
        array: &Array,
        _: Selection<'_>,
        out: &mut [u8],
        _: &mut Context,
    ) -> Result<Valid> {
        fill(array.dtype(), &self.0, out)?;
        Ok(self.valid(array))
    }

    fn read_bits(&self, array: &Array, _: Selection<'_>, _: &mut Context) -> Result<(Mask, Valid)> {
        let bits = match self.0 {
            Value::Bool(true) => Mask::ALL,
            _ => Mask::NONE,
        };
        Ok((bits, self.valid(array)))
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        _: &mut Context,
    ) -> Result<Option<Array>> {
        if self.is_filler(array) {
            return Ok(None);
        }
        Ok(Some(Array::all(predicate.passes(&self.0), array.len())))
    }
}

impl Canonical {
    /// `len` times `value`. In a type that is not nullable, null stands for a filler.
    pub(in crate::array) fn repeated(
        dtype: &DType,
        value: &Value,
        len: usize,
        cx: &mut Context,
    ) -> Result<Self> {
        let mut nulls = None;
        if value.is_null() && dtype.is_nullable() && dtype.form() != Form::Null {
            nulls = Some(NullBuffer::new(repeated_bit(false, len, cx)?));
        }
        let items: &[Value] = match value {
            Value::Items(items) => items,
            _ => &[],
        };
        let values = match dtype.form() {
            Form::Null => Values::Null,
            Form::Bool => Values::Bool(repeated_bit(*value == Value::Bool(true), len, cx)?),
            Form::Fixed(width) => {
                let mut cells = cx.allocate::<u8>(len.saturating_mul(width))?;
                fill(dtype, value, &mut cells)?;
                Values::Fixed(cells.freeze())
            }
            Form::Strings => {
                let bytes = match value {
                    Value::Bytes(bytes) => bytes.clone(),
                    _ => Bytes::new(),
                };
                Values::Strings(Strings::repeated(bytes.into(), len, dtype.is_utf8(), cx)?)
            }
            Form::Struct(declared) => {
                let mut fields = Vec::with_capacity(declared.len());
                for (index, field) in declared.iter().enumerate() {
                    let item = items.get(index).cloned().unwrap_or(Value::Null);
                    fields.push(Constant::filler(&field.dtype, item, len));
                }
                Values::Struct(fields)
            }
            Form::FixedList(element, size) if items.is_empty() => {
                let count = len.saturating_mul(size);
                Values::FixedList(Constant::filler(element, Value::Null, count))
            }
            Form::FixedList(element, _) => {
                let one_row = array_of(element, items)?.execute(cx)?;
                let mut chunks = cx.vec(len)?;
                chunks.resize(len, Array::from(one_row));
                Values::FixedList(Array::chunked(element.clone(), chunks)?)
            }
            Form::List(element) => {
                // All the rows share one run of elements.
                let ranges = Ranges::collect(std::iter::repeat_n(0..items.len(), len), cx)?;
                Values::List(Lists::new(ranges, array_of(element, items)?)?)
            }
        };
        Self::new(dtype.clone(), len, nulls, values)
    }
}

fn repeated_bit(bit: bool, len: usize, cx: &mut Context) -> Result<BooleanBuffer> {
    let mut bits = BitmapBuilder::new(len, cx)?;
    bits.append_n(len, bit);
    Ok(bits.finish())
}

/// The items as an array, with a chunk for each.
fn array_of(dtype: &DType, items: &[Value]) -> Result<Array> {
    let chunks = items
        .iter()
        .map(|item| Constant::filler(dtype, item.clone(), 1));
    Array::chunked(dtype.clone(), chunks.collect())
}

/// Fills `out` with the cell of `value`.
fn fill(dtype: &DType, value: &Value, out: &mut [u8]) -> Result<()> {
    if let Value::Decimal(value) = value {
        check_digits(dtype, *value, *value)?;
    }
    with_cell!(dtype.width().unwrap_or(1), Cell => {
        let cell: Cell = bytemuck::pod_read_unaligned(&value.cell()[..size_of::<Cell>()]);
        vectorized!(cast_slice_mut(out).fill(cell));
    });
    Ok(())
}
