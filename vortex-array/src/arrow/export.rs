//! From arrays to Arrow arrays of a given type.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ArrowPrimitiveType;
use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeBinaryArray, FixedSizeListArray, GenericListArray,
    GenericListViewArray, MapArray, NullArray, OffsetSizeTrait, PrimitiveArray, StructArray,
    UnionArray, downcast_primitive, make_array,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, FieldRef, Fields, UnionFields, UnionMode};
use vortex_buffer::{Result, ensure, error};

use super::categories::MAX_GUESSED_VALUE_BYTES;
use super::distinct::Distinct;
use super::repeats::{capacity, dictionary_of, encode_runs, keys_of};
use super::shape::Shape;
use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::array::execute::{Executed, Target};
use crate::context::Context;
use crate::dtype::{Form, Kind, Temporal, TimeUnit};
use crate::scalar::sign_extended;
use crate::strings::Strings;

/// What is charged for each row while its value is numbered: the code is held in up to four forms of 8 bytes.
const NUMBERING_BYTES_PER_ROW: usize = 32;
/// Up to this many numbers take less time to decode than the execution loop takes to set up.
const FEW_NUMBERS: usize = 128;

impl Shape {
    /// Decodes `array`, which has the dtype that this shape was made for. Nothing is copied where the layouts agree.
    pub fn export(&self, array: &Array, cx: &mut Context) -> Result<ArrayRef> {
        cx.as_one_call(|cx| self.decode(array, cx))
    }

    fn decode(&self, array: &Array, cx: &mut Context) -> Result<ArrayRef> {
        use DataType::*;
        if let Kind::Unsupported(name) = array.dtype().storage_kind() {
            return Err(error!(Unsupported, "dtype {name}"));
        }
        let data_type = self.field.data_type();
        let len = array.len();
        let decoded = match data_type {
            Dictionary(keys, _) => return self.dictionary(array, keys, cx),
            RunEndEncoded(ends, _) => return self.runs(array, ends, cx),
            _ if self.are_few_numbers(array) => return few_numbers(data_type, array, cx),
            _ => array.execute(cx)?,
        };
        if !self.was_arrow {
            check_times(&decoded)?;
        }
        let (nulls, values) = decoded.into_parts();
        Ok(match (data_type, values) {
            (Null, _) => Arc::new(NullArray::new(len)),
            (Boolean, Values::Bool(bits)) => Arc::new(BooleanArray::new(bits, nulls)),
            (&FixedSizeBinary(size), Values::Strings(strings)) => {
                let bytes = padded(&strings, size as usize, cx)?;
                Arc::new(FixedSizeBinaryArray::try_new_with_len(
                    size, bytes, nulls, len,
                )?)
            }
            (_, Values::Strings(strings)) => strings.to_arrow(data_type, nulls, cx)?,
            (_, Values::Fixed(bytes)) => numbers(data_type, bytes, len, nulls, cx)?,
            (Struct(fields), Values::Struct(arrays)) => {
                self.structs(fields, &arrays, len, nulls, cx)?
            }
            (Union(members, mode), Values::Struct(arrays)) => {
                self.union(members, *mode, &arrays, nulls, cx)?
            }
            (FixedSizeList(field, size), Values::FixedList(elements)) => {
                let elements = self.children[0].export(&elements, cx)?;
                Arc::new(FixedSizeListArray::try_new_with_length(
                    field.clone(),
                    *size,
                    elements,
                    nulls,
                    len,
                )?)
            }
            // A UUID or an interval, which is stored as a list of its bytes or words.
            (_, Values::FixedList(elements)) => {
                let bytes = Buffer::from(elements.execute(cx)?.fixed_unchecked::<u8>());
                let data = ArrayData::builder(data_type.clone()).len(len).nulls(nulls);
                make_array(data.add_buffer(bytes).build()?)
            }
            (_, Values::List(lists)) if !self.children.is_empty() => {
                let (offsets, elements) = lists.end_to_end(nulls.as_ref(), cx)?;
                self.lists(offsets, self.children[0].export(&elements, cx)?, nulls)?
            }
            _ => {
                return Err(error!(
                    Invalid,
                    "{} does not make a {data_type}",
                    array.dtype()
                ));
            }
        })
    }

    /// Whether [`few_numbers`] can export `array`.
    fn are_few_numbers(&self, array: &Array) -> bool {
        let needs_no_check = self.was_arrow || array.dtype().temporal().is_none();
        let is_numbers =
            self.field.data_type().is_primitive() && matches!(array.dtype().form(), Form::Fixed(_));
        (1..=FEW_NUMBERS).contains(&array.len()) && is_numbers && needs_no_check
    }

    fn structs(
        &self,
        fields: &Fields,
        arrays: &[Array],
        len: usize,
        nulls: Option<NullBuffer>,
        cx: &mut Context,
    ) -> Result<ArrayRef> {
        let mut columns = Vec::with_capacity(arrays.len());
        for (shape, array) in self.children.iter().zip(arrays) {
            columns.push(shape.export(array, cx)?);
        }
        let structs = StructArray::try_new_with_length(fields.clone(), columns, nulls, len)?;
        Ok(Arc::new(structs))
    }

    fn lists(
        &self,
        offsets: OffsetBuffer<i32>,
        elements: ArrayRef,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        fn viewed<O: OffsetSizeTrait>(lists: GenericListArray<O>) -> ArrayRef {
            Arc::new(GenericListViewArray::from(lists))
        }
        let field = self.children[0].field.clone();
        let wide_offsets = || OffsetBuffer::<i64>::from_lengths(offsets.lengths());
        Ok(match *self.field.data_type() {
            DataType::List(_) => {
                Arc::new(GenericListArray::try_new(field, offsets, elements, nulls)?)
            }
            DataType::ListView(_) => {
                viewed(GenericListArray::try_new(field, offsets, elements, nulls)?)
            }
            DataType::LargeList(_) => Arc::new(GenericListArray::try_new(
                field,
                wide_offsets(),
                elements,
                nulls,
            )?),
            DataType::LargeListView(_) => viewed(GenericListArray::try_new(
                field,
                wide_offsets(),
                elements,
                nulls,
            )?),
            DataType::Map(_, sorted) => {
                let Some(entries) = elements.as_struct_opt().cloned() else {
                    return Err(error!(Corrupt, "a map without entries"));
                };
                Arc::new(MapArray::try_new(field, offsets, entries, nulls, sorted)?)
            }
            ref other => return Err(error!(Invalid, "lists do not make a {other}")),
        })
    }

    /// `fields` are the position of each row's member, and then each member's values, with a slot for every row.
    fn union(
        &self,
        members: &UnionFields,
        mode: UnionMode,
        fields: &[Array],
        nulls: Option<NullBuffer>,
        cx: &mut Context,
    ) -> Result<ArrayRef> {
        let positions = fields[0].integers::<u8>((0..fields[0].len()).into(), cx)?;
        let ids: Vec<i8> = members.iter().map(|(id, _)| id).collect();
        let type_ids: Option<Vec<i8>> = positions
            .iter()
            .map(|&position| ids.get(usize::from(position)).copied())
            .collect();
        let type_ids =
            type_ids.ok_or_else(|| error!(Corrupt, "a union lacks the member of a row"))?;
        let mut children = Vec::with_capacity(ids.len());
        for (position, (shape, member)) in self.children.iter().zip(&fields[1..]).enumerate() {
            // A union has no nulls of its own.
            let mut member = member.clone().with_nulls(nulls.as_ref())?;
            if mode == UnionMode::Dense {
                let is_own = |row: usize| usize::from(positions[row]) == position;
                member = member.filter(&BooleanBuffer::collect_bool(positions.len(), is_own))?;
            }
            children.push(shape.export(&member, cx)?);
        }
        let offsets = (mode == UnionMode::Dense).then(|| dense_offsets(&positions, ids.len()));
        let union = UnionArray::try_new(members.clone(), type_ids.into(), offsets, children)?;
        Ok(Arc::new(union))
    }

    fn dictionary(&self, array: &Array, keys: &DataType, cx: &mut Context) -> Result<ArrayRef> {
        // Of an array that is stored as a dictionary, only the distinct values need to be numbered.
        let mut stored_codes = None;
        let values = match array.execute_until(Target::Dictionary, cx)? {
            Executed::Dictionary { codes, values }
                if values.len() <= array.len().min(capacity(keys)) =>
            {
                stored_codes = Some(codes);
                values
            }
            Executed::Canonical(decoded) => decoded.into(),
            _ => array.clone(),
        };
        let values = self.children[0].export(&values, cx)?;
        let value_bytes = values
            .get_array_memory_size()
            .min(MAX_GUESSED_VALUE_BYTES * values.len());
        cx.charge(value_bytes + NUMBERING_BYTES_PER_ROW * array.len())?;
        let (codes, dictionary) = self.number(&values, keys)?;
        let mut keys = keys_of(codes, values.logical_nulls(), keys, dictionary.len())?;
        if let Some(stored_codes) = stored_codes {
            keys = Array::dict(stored_codes, Array::from_arrow(&keys, cx)?)?.to_arrow(cx)?;
        }
        dictionary_of(&keys, &dictionary)
    }

    /// The code of each value, and the dictionary that the codes are for. That is the written one if it has them all.
    fn number(&self, values: &ArrayRef, keys: &DataType) -> Result<(Vec<usize>, ArrayRef)> {
        let written = self.dictionary.as_deref();
        if let Some(written) = written
            && let Some(codes) = written.codes.find(values)?
        {
            return Ok((codes, written.values.clone()));
        }
        // Otherwise it goes on from the written one, unless the keys might run out.
        let mut distinct = match written {
            Some(written) if written.codes.len() + values.len() <= capacity(keys) => {
                written.codes.clone()
            }
            _ => Distinct::new(values.data_type()),
        };
        let codes = distinct.add(values)?;
        Ok((codes, distinct.values()?))
    }

    fn runs(&self, array: &Array, ends: &FieldRef, cx: &mut Context) -> Result<ArrayRef> {
        let values = self.children[0].export(array, cx)?;
        cx.charge(NUMBERING_BYTES_PER_ROW * array.len())?;
        encode_runs(&values, ends, &self.children[0].field)
    }
}

/// For each row of a dense union, the number of earlier rows that have the same member.
fn dense_offsets(positions: &[u8], members: usize) -> ScalarBuffer<i32> {
    let mut counts = vec![0; members];
    let mut offsets = Vec::with_capacity(positions.len());
    for &position in positions {
        let count = &mut counts[usize::from(position)];
        offsets.push(*count);
        *count += 1;
    }
    offsets.into()
}

/// Arrow allows no time outside a day, and no date that is not a whole day.
pub(crate) fn check_times(decoded: &Canonical) -> Result<()> {
    let Some(temporal) = decoded.dtype().temporal() else {
        return Ok(());
    };
    if !matches!(
        temporal,
        Temporal::Time(_) | Temporal::Date(TimeUnit::Millisecond)
    ) {
        return Ok(());
    }
    let day = TimeUnit::Day.nanoseconds() / temporal.unit().nanoseconds();
    let is_narrow = decoded.dtype().width() == Some(size_of::<i32>());
    for row in 0..decoded.len() {
        if decoded.nulls().is_some_and(|nulls| nulls.is_null(row)) {
            continue;
        }
        let ticks = if is_narrow {
            decoded.fixed::<i32>()[row].into()
        } else {
            decoded.fixed::<i64>()[row]
        };
        let is_allowed = match temporal {
            Temporal::Date(_) => ticks % day == 0,
            _ => (0..day).contains(&ticks),
        };
        ensure!(is_allowed, Corrupt, "a value is no {temporal}");
    }
    Ok(())
}

/// The strings end to end, `size` bytes each. Those under a null may be empty.
fn padded(strings: &Strings, size: usize, cx: &mut Context) -> Result<Buffer> {
    let mut bytes = cx.allocate::<u8>(strings.len().saturating_mul(size))?;
    for (row, out) in bytes.chunks_exact_mut(size.max(1)).enumerate() {
        match strings.get(row) {
            value if value.len() == size => out.copy_from_slice(value),
            _ => out.fill(0),
        }
    }
    Ok(bytes.freeze())
}

/// Reads the numbers as one block, which spares the execution loop and its builder.
fn few_numbers(data_type: &DataType, array: &Array, cx: &mut Context) -> Result<ArrayRef> {
    let len = array.len();
    let mut bytes = cx.allocate::<u8>(len * array.width().unwrap_or(1))?;
    let nulls = match array.read((0..len).into(), &mut bytes, cx)? {
        Some(valid) if valid.count(len) < len => {
            let bits = Buffer::from(&valid.bytes()[..len.div_ceil(8)]);
            Some(NullBuffer::new(BooleanBuffer::new(bits, 0, len)))
        }
        _ => None,
    };
    numbers(data_type, bytes.freeze(), len, nulls, cx)
}

fn numbers(
    data_type: &DataType,
    mut bytes: Buffer,
    len: usize,
    nulls: Option<NullBuffer>,
    cx: &mut Context,
) -> Result<ArrayRef> {
    fn typed<T: ArrowPrimitiveType>(
        data_type: &DataType,
        bytes: Buffer,
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        Arc::new(
            PrimitiveArray::<T>::new(ScalarBuffer::from(bytes), nulls)
                .with_data_type(data_type.clone()),
        )
    }
    let width = data_type.primitive_width().unwrap_or(1);
    if bytes.len() != len * width {
        bytes = resize_decimals(&bytes, len, width, cx)?;
    }
    macro_rules! typed {
        ($T:ty) => {
            Ok(typed::<$T>(data_type, bytes, nulls))
        };
    }
    downcast_primitive! {
        data_type => (typed),
        _ => Err(error!(Invalid, "numbers do not make a {data_type}")),
    }
}

/// `len` decimals in `width` bytes each. Their digits were checked, so they fit.
fn resize_decimals(bytes: &[u8], len: usize, width: usize, cx: &mut Context) -> Result<Buffer> {
    let mut resized = cx.allocate::<u8>(len * width)?;
    let cells = bytes.chunks_exact(bytes.len() / len);
    for (out, cell) in resized.chunks_exact_mut(width).zip(cells) {
        out.copy_from_slice(&sign_extended(cell).to_le_bytes()[..width]);
    }
    Ok(resized.freeze())
}
