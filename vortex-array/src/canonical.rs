//! The decoded form of each type.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use vortex_buffer::{Mask, Result, Rows, Selection, Valid, ensure};

use crate::block::valid_at;
use crate::builder::{NullsBuilder, bitmap};
use crate::encodings::{self, check_digits};
use crate::{
    Array, Cells, Context, DType, Encoding, Form, Frame, Lists, Ranges, Step, Strings, Value, Wire,
    with_cell,
};

/// Rows whose top level is decoded and validated, in memory that Arrow can use as it is.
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

impl Canonical {
    /// Checks that the parts agree with the type and the length. It takes no time per row.
    pub fn new(
        dtype: DType,
        len: usize,
        nulls: Option<NullBuffer>,
        values: Values,
    ) -> Result<Self> {
        let agree = match (dtype.form(), &values) {
            (Form::Null, Values::Null) => true,
            (Form::Bool, Values::Bool(bits)) => bits.len() == len,
            (Form::Fixed(width), Values::Fixed(bytes)) => {
                len.checked_mul(width) == Some(bytes.len())
                    && bytes.as_ptr().align_offset(width.min(16)) == 0
            }
            (Form::Strings, Values::Strings(strings)) => {
                strings.len() == len && (strings.is_utf8() || !dtype.is_utf8())
            }
            (Form::Struct(fields), Values::Struct(arrays)) => {
                fields.len() == arrays.len() && arrays.iter().all(|array| array.len() == len)
            }
            (Form::FixedList(_, size), Values::FixedList(elements)) => {
                len.checked_mul(size) == Some(elements.len())
            }
            (Form::List(_), Values::List(lists)) => lists.ranges().len() == len,
            _ => false,
        };
        ensure!(
            agree && nulls.as_ref().is_none_or(|nulls| nulls.len() == len),
            Corrupt,
            "not {len} values of {dtype}"
        );
        let canonical = Self::trusted(dtype, len, nulls, values);
        ensure!(
            canonical.nulls.is_none() || canonical.dtype.is_nullable(),
            Corrupt,
            "a null in {}",
            canonical.dtype
        );
        Ok(canonical)
    }

    pub(crate) fn trusted(
        dtype: DType,
        len: usize,
        nulls: Option<NullBuffer>,
        values: Values,
    ) -> Self {
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0 && !matches!(values, Values::Null));
        Self {
            dtype,
            len,
            nulls,
            values,
        }
    }

    /// The same rows as another type of the same form.
    pub fn with_dtype(self, dtype: DType) -> Result<Self> {
        Self::new(dtype, self.len, self.nulls, self.values)
    }

    pub(crate) fn with_values(self, values: Values) -> Self {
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

    /// The numbers, as a type of their width. Other forms have none.
    pub fn fixed<T: Pod>(&self) -> &[T] {
        match &self.values {
            Values::Fixed(bytes) => cast_slice(bytes),
            _ => &[],
        }
    }

    /// The rows in `range`, without a copy.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        ensure!(
            range.start <= range.end && range.end <= self.len,
            OutOfBounds,
            "rows {range:?} of {}",
            self.len
        );
        let (start, len) = (range.start, range.len());
        if len == self.len {
            return Ok(self.clone());
        }
        let values = match (&self.values, self.dtype.form()) {
            (Values::Bool(bits), _) => Values::Bool(bits.slice(start, len)),
            (Values::Fixed(bytes), Form::Fixed(width)) => {
                Values::Fixed(bytes.slice_with_length(start * width, len * width))
            }
            (Values::Strings(strings), _) => Values::Strings(strings.slice(range)),
            (Values::Struct(fields), _) => Values::Struct(
                fields
                    .iter()
                    .map(|field| field.slice(range.clone()))
                    .collect::<Result<_>>()?,
            ),
            (Values::FixedList(elements), Form::FixedList(_, size)) => {
                Values::FixedList(elements.slice(start * size..range.end * size)?)
            }
            (Values::List(lists), _) => Values::List(lists.slice(range)),
            _ => Values::Null,
        };
        Ok(Self::trusted(
            self.dtype.clone(),
            len,
            self.nulls().map(|nulls| nulls.slice(start, len)),
            values,
        ))
    }

    /// The value in `row`, which must be in bounds.
    pub fn value(&self, row: usize, cx: &mut Context) -> Result<Value> {
        let mut items = |elements: &Array, range: Range<usize>| {
            cx.charge(range.len().saturating_mul(size_of::<Value>()))?;
            let elements = elements.execute_rows(range.into(), cx)?;
            (0..elements.len())
                .map(|row| elements.value(row, cx))
                .collect::<Result<_>>()
                .map(Value::Items)
        };
        Ok(match (&self.values, self.dtype.form()) {
            _ if self.nulls().is_some_and(|nulls| nulls.is_null(row)) => Value::Null,
            (Values::Bool(bits), _) => Value::Bool(bits.value(row)),
            (Values::Fixed(bytes), Form::Fixed(width)) => {
                Value::from_cell(&self.dtype, &bytes[row * width..][..width])
            }
            (Values::Strings(strings), _) => Value::Bytes(strings.get(row).to_vec().into()),
            (Values::Struct(fields), _) => Value::Items(
                fields
                    .iter()
                    .map(|field| field.value(row, cx))
                    .collect::<Result<_>>()?,
            ),
            (Values::FixedList(elements), Form::FixedList(_, size)) => {
                items(elements, row * size..(row + 1) * size)?
            }
            (Values::List(lists), _) => items(lists.elements(), lists.ranges().get(row))?,
            _ => Value::Null,
        })
    }

    /// `len` times `value`. In a type that is not nullable, null stands for a filler under a null parent.
    pub(crate) fn repeated(
        dtype: &DType,
        value: &Value,
        len: usize,
        cx: &mut Context,
    ) -> Result<Self> {
        let mut bits = |bit: bool| {
            let mut bits = bitmap(len, cx)?;
            bits.append_n(len, bit);
            Ok::<_, crate::Error>(bits.finish())
        };
        let is_null = value.is_null() && dtype.is_nullable() && dtype.form() != Form::Null;
        let nulls = is_null
            .then(|| bits(false).map(NullBuffer::new))
            .transpose()?;
        let items = if let Value::Items(items) = value {
            &items[..]
        } else {
            &[]
        };
        let elements = |element: &DType| {
            let one_each = items
                .iter()
                .map(|item| encodings::Constant::filler(element, item.clone(), 1));
            Array::chunked(element.clone(), one_each.collect())
        };
        let values = match dtype.form() {
            Form::Null => Values::Null,
            Form::Bool => Values::Bool(bits(*value == Value::Bool(true))?),
            Form::Fixed(width) => {
                let mut out = cx.allocate::<u8>(len.saturating_mul(width))?;
                fill(dtype, value, &mut out)?;
                Values::Fixed(out.freeze())
            }
            Form::Strings => {
                let bytes = if let Value::Bytes(bytes) = value {
                    bytes.clone()
                } else {
                    Default::default()
                };
                Values::Strings(Strings::repeated(bytes.into(), len, dtype.is_utf8(), cx)?)
            }
            Form::Struct(fields) => {
                let item = |index: usize| items.get(index).cloned().unwrap_or(Value::Null);
                let fields = fields.iter().enumerate();
                Values::Struct(
                    fields
                        .map(|(index, f)| encodings::Constant::filler(&f.dtype, item(index), len))
                        .collect(),
                )
            }
            Form::FixedList(element, size) if items.is_empty() => Values::FixedList(
                encodings::Constant::filler(element, Value::Null, len.saturating_mul(size)),
            ),
            Form::FixedList(element, _) => {
                let (one, mut chunks) =
                    (Array::from(elements(element)?.execute(cx)?), cx.vec(len)?);
                chunks.resize(len, one);
                Values::FixedList(Array::chunked(element.clone(), chunks)?)
            }
            Form::List(element) => {
                let ranges = Ranges::collect(std::iter::repeat_n(0..items.len(), len), cx)?;
                Values::List(Lists::new(ranges, elements(element)?)?)
            }
        };
        Self::new(dtype.clone(), len, nulls, values)
    }

    /// The values of the wanted rows, for the forms that are not read by blocks.
    fn pick(&self, rows: &Rows, cx: &mut Context) -> Result<Values> {
        Ok(match (&self.values, self.dtype.form()) {
            (Values::Strings(strings), _) => Values::Strings(strings.pick(rows.selection(), cx)?),
            (Values::Struct(fields), _) => Values::Struct(
                fields
                    .iter()
                    .map(|field| field.select(rows))
                    .collect::<Result<_>>()?,
            ),
            (Values::FixedList(elements), Form::FixedList(_, size)) => Values::FixedList(
                elements.join_ranges(
                    rows.selection()
                        .iter()
                        .map(|row| row * size..(row + 1) * size),
                    cx,
                )?,
            ),
            (Values::List(lists), _) => {
                let ranges = Ranges::collect(
                    rows.selection().iter().map(|row| lists.ranges().get(row)),
                    cx,
                )?;
                Values::List(Lists::new(ranges, lists.elements().clone())?)
            }
            _ => Values::Null,
        })
    }

    /// Decodes the children too, at every level.
    pub(crate) fn flatten(self, cx: &mut Context) -> Result<Self> {
        let flat =
            |child: &Array, cx: &mut Context| child.execute(cx)?.flatten(cx).map(Array::from);
        let values = match &self.values {
            Values::Struct(fields) => Values::Struct(
                fields
                    .iter()
                    .map(|field| flat(field, cx))
                    .collect::<Result<_>>()?,
            ),
            Values::FixedList(elements) => Values::FixedList(flat(elements, cx)?),
            Values::List(lists) => {
                let (offsets, elements) = lists.end_to_end(self.nulls(), cx)?;
                Values::List(Lists::new(Ranges::Offsets(offsets), flat(&elements, cx)?)?)
            }
            _ => return Ok(self),
        };
        Ok(self.with_values(values))
    }
}

impl Cells {
    /// The values that the wanted rows of `codes` name, for the forms that are not read by blocks.
    pub(crate) fn take(
        &self,
        codes: &Array,
        rows: &Rows,
        cx: &mut Context,
    ) -> Result<(Option<NullBuffer>, Values)> {
        let source = self.canonical();
        if let Values::Strings(strings) = source.values() {
            return strings
                .look_up(self, codes, rows.selection(), cx)
                .map(|(nulls, taken)| (nulls, Values::Strings(taken)));
        }
        let (cells, nulls) = self.look_up_all(codes, rows.selection(), cx)?;
        let values = match (source.values(), source.dtype().form()) {
            (Values::List(lists), _) => {
                let ranges = cast_slice::<_, [usize; 2]>(&cells)
                    .iter()
                    .map(|&[start, end]| start..end);
                Values::List(Lists::new(
                    Ranges::collect(ranges, cx)?,
                    lists.elements().clone(),
                )?)
            }
            (Values::Null, _) => Values::Null,
            _ if source.is_empty() => {
                Canonical::repeated(source.dtype(), &Value::Null, rows.len(), cx)?.values
            }
            (values, form) => {
                // Codes at null rows may be anything, and the children must not be null there.
                let mut indices = codes.integers::<u64>(rows.selection(), cx)?;
                indices
                    .iter_mut()
                    .for_each(|index| *index = (*index).min(source.len() as u64 - 1));
                let indices: &[usize] = cast_slice(&indices);
                match (values, form) {
                    (Values::FixedList(elements), Form::FixedList(_, size)) => Values::FixedList(
                        elements
                            .join_ranges(indices.iter().map(|i| i * size..(i + 1) * size), cx)?,
                    ),
                    (Values::Struct(fields), _) => {
                        let codes = Array::from_values(cast_slice::<_, u64>(indices).to_vec());
                        let fields = fields
                            .iter()
                            .map(|field| Array::dict(codes.clone(), field.clone()));
                        Values::Struct(fields.collect::<Result<_>>()?)
                    }
                    _ => Values::Null,
                }
            }
        };
        Ok((nulls, values))
    }
}

/// Fills `out` with the cell of `value`.
pub(crate) fn fill(dtype: &DType, value: &Value, out: &mut [u8]) -> Result<()> {
    if let Value::Decimal(value) = value {
        check_digits(dtype, *value, *value)?;
    }
    with_cell!(dtype.width().unwrap_or(1), Cell => {
        let cell: Cell = bytemuck::pod_read_unaligned(&value.cell()[..size_of::<Cell>()]);
        vortex_codec::vectorized!(cast_slice_mut(out).fill(cell));
    });
    Ok(())
}

impl From<Canonical> for Array {
    fn from(canonical: Canonical) -> Self {
        let (dtype, len) = (canonical.dtype.clone(), canonical.len);
        Self::new(canonical, dtype, len, Vec::new())
    }
}

impl Encoding for Canonical {
    fn id(&self) -> &'static str {
        "canonical"
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let rows = frame.rows.selection();
        if let Some(range) = rows.as_range() {
            return frame
                .out
                .append_range(self, range, frame.cx)
                .map(|()| Step::Done);
        }
        if self.dtype.width().is_some() {
            return frame.append_blocks();
        }
        let mut nulls = NullsBuilder::new(rows.len());
        for (_, block) in rows.blocks() {
            nulls.append_block(valid_at(self.nulls(), block), block.len(), frame.cx)?;
        }
        let values = self.pick(frame.rows, frame.cx)?;
        frame.finish(nulls.finish(), values)
    }

    fn read(
        &self,
        _: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        _: &mut Context,
    ) -> Result<Valid> {
        match &self.values {
            Values::Bool(bits) => {
                let mask = Mask::from_bitmap(bits.values(), rows.shifted(bits.offset()));
                vortex_codec::bits::spread(mask.bytes(), out);
            }
            _ => {
                with_cell!(out.len() / rows.len(), Cell => rows.copy(self.fixed::<Cell>(), cast_slice_mut(out)))
            }
        }
        Ok(valid_at(self.nulls(), rows))
    }

    fn read_bits(
        &self,
        array: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<(Mask, Valid)> {
        let Values::Bool(bits) = &self.values else {
            return crate::block::read_bits_as_bytes(array, rows, cx);
        };
        Ok((
            Mask::from_bitmap(bits.values(), rows.shifted(bits.offset())),
            valid_at(self.nulls(), rows),
        ))
    }

    fn wire(&self, _: &Array, cx: &mut Context) -> Result<Option<Wire>> {
        encodings::plain(self, cx)?.wire(cx).map(Some)
    }
}
