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
use arrow_schema::{DataType, FieldRef, UnionFields, UnionMode};
use vortex_buffer::{Result, ensure, error};

use super::Shape;
use super::distinct::Distinct;
use super::repeats::{capacity, dictionary_of, encode_runs, keys_of};
use crate::{
    Array, Canonical, Context, Executed, Kind, Strings, Target, Temporal, TimeUnit, Values,
};

impl Shape {
    /// Decodes `array`, which has the dtype that this shape was made for. Nothing is copied where the layouts agree.
    pub fn export(&self, array: &Array, cx: &mut Context) -> Result<ArrayRef> {
        use DataType::*;
        if let Kind::Unsupported(name) = array.dtype().storage_kind() {
            return Err(error!(Unsupported, "dtype {name}"));
        }
        let (data_type, len) = (self.field.data_type(), array.len());
        let decoded = match data_type {
            Dictionary(keys, _) => return self.dictionary(array, keys, cx),
            RunEndEncoded(ends, _) => return self.runs(array, ends, cx),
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
                let columns = self
                    .children
                    .iter()
                    .zip(&arrays)
                    .map(|(shape, array)| shape.export(array, cx));
                Arc::new(StructArray::try_new_with_length(
                    fields.clone(),
                    columns.collect::<Result<_>>()?,
                    nulls,
                    len,
                )?)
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
            (_, Values::FixedList(elements)) => {
                let bytes = Buffer::from(elements.execute(cx)?.fixed::<u8>());
                make_array(
                    ArrayData::builder(data_type.clone())
                        .len(len)
                        .add_buffer(bytes)
                        .nulls(nulls)
                        .build()?,
                )
            }
            (_, Values::List(lists)) => {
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

    fn lists(
        &self,
        offsets: OffsetBuffer<i32>,
        elements: ArrayRef,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        fn viewed<O: OffsetSizeTrait>(lists: GenericListArray<O>) -> ArrayRef {
            Arc::new(GenericListViewArray::from(lists))
        }
        Ok(match self.field.data_type().clone() {
            DataType::List(field) => {
                Arc::new(GenericListArray::try_new(field, offsets, elements, nulls)?)
            }
            DataType::ListView(field) => {
                viewed(GenericListArray::try_new(field, offsets, elements, nulls)?)
            }
            DataType::Map(field, sorted) => {
                let entries = elements
                    .as_struct_opt()
                    .ok_or_else(|| error!(Corrupt, "a map without entries"))?;
                Arc::new(MapArray::try_new(
                    field,
                    offsets,
                    entries.clone(),
                    nulls,
                    sorted,
                )?)
            }
            large => {
                let offsets = OffsetBuffer::<i64>::from_lengths(offsets.lengths());
                let lists = GenericListArray::try_new(
                    self.children[0].field.clone(),
                    offsets,
                    elements,
                    nulls,
                )?;
                if matches!(large, DataType::LargeList(_)) {
                    Arc::new(lists)
                } else {
                    viewed(lists)
                }
            }
        })
    }

    fn union(
        &self,
        members: &UnionFields,
        mode: UnionMode,
        fields: &[Array],
        nulls: Option<NullBuffer>,
        cx: &mut Context,
    ) -> Result<ArrayRef> {
        let chosen = fields[0].integers::<u8>((0..fields[0].len()).into(), cx)?;
        let ids: Vec<i8> = members.iter().map(|(id, _)| id).collect();
        let type_ids = chosen
            .iter()
            .map(|&member| ids.get(usize::from(member)).copied())
            .collect::<Option<Vec<_>>>();
        let type_ids =
            type_ids.ok_or_else(|| error!(Corrupt, "a union lacks the member of a row"))?;
        let mut counts = [0; 256];
        let next_in = |&member: &u8| {
            counts[usize::from(member)] += 1;
            counts[usize::from(member)] - 1
        };
        let offsets = (mode == UnionMode::Dense).then(|| chosen.iter().map(next_in).collect());
        let children =
            self.children
                .iter()
                .zip(&fields[1..])
                .enumerate()
                .map(|(member, (shape, field))| {
                    let field = field.clone().with_nulls(nulls.as_ref())?;
                    let own = BooleanBuffer::collect_bool(chosen.len(), |row| {
                        usize::from(chosen[row]) == member
                    });
                    shape.export(
                        &if mode == UnionMode::Dense {
                            field.filter(&own)?
                        } else {
                            field
                        },
                        cx,
                    )
                });
        Ok(Arc::new(UnionArray::try_new(
            members.clone(),
            type_ids.into(),
            offsets,
            children.collect::<Result<_>>()?,
        )?))
    }

    fn dictionary(&self, array: &Array, keys: &DataType, cx: &mut Context) -> Result<ArrayRef> {
        let (codes, values) = match array.execute_until(Target::Dictionary, cx)? {
            Executed::Dictionary { codes, values }
                if values.len() <= array.len().min(capacity(keys)) =>
            {
                (Some(codes), values)
            }
            Executed::Canonical(decoded) => (None, decoded.into()),
            _ => (None, array.clone()),
        };
        let values = self.children[0].export(&values, cx)?;
        cx.charge(values.get_array_memory_size().min(64 * values.len()) + 32 * array.len())?;
        let written = self.dictionary.as_deref();
        let found = written
            .map(|(distinct, _)| distinct.find(&values))
            .transpose()?
            .flatten();
        let (numbers, dictionary) = match found.zip(written) {
            Some((numbers, (_, dictionary))) => (numbers, dictionary.clone()),
            None => {
                let start = written.filter(|(it, _)| it.len() + values.len() <= capacity(keys));
                let mut distinct =
                    start.map_or_else(|| Distinct::new(values.data_type()), |(it, _)| it.clone());
                (distinct.add(&values)?, distinct.values()?)
            }
        };
        let mut numbers = keys_of(numbers, values.logical_nulls(), keys, dictionary.len())?;
        if let Some(codes) = codes {
            numbers = Array::dict(codes, Array::from_arrow(&numbers, cx)?)?.to_arrow(cx)?;
        }
        dictionary_of(&numbers, &dictionary)
    }

    fn runs(&self, array: &Array, ends: &FieldRef, cx: &mut Context) -> Result<ArrayRef> {
        let values = self.children[0].export(array, cx)?;
        cx.charge(32 * array.len())?;
        encode_runs(&values, ends, &self.children[0].field)
    }
}

/// Arrow allows no time outside a day, and no date that is not a whole day.
fn check_times(decoded: &Canonical) -> Result<()> {
    let Some(temporal) = decoded.dtype().temporal() else {
        return Ok(());
    };
    let day = TimeUnit::Day.nanoseconds() / temporal.unit().nanoseconds();
    let is_wrong = |row: usize| match temporal {
        Temporal::Date(_) => decoded.fixed::<i64>()[row] % day != 0,
        _ if decoded.dtype().width() == Some(4) => {
            !(0..day).contains(&decoded.fixed::<i32>()[row].into())
        }
        _ => !(0..day).contains(&decoded.fixed::<i64>()[row]),
    };
    if matches!(
        temporal,
        Temporal::Time(_) | Temporal::Date(TimeUnit::Millisecond)
    ) {
        let mut rows = (0..decoded.len())
            .filter(|&row| decoded.nulls().is_none_or(|nulls| nulls.is_valid(row)));
        ensure!(!rows.any(is_wrong), Corrupt, "a value is no {temporal}");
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
        // A decimal of another width. Its digits were checked, so it fits.
        let (stored, mut resized) = (bytes.len() / len, cx.allocate::<u8>(len * width)?);
        for (out, cell) in resized
            .chunks_exact_mut(width)
            .zip(bytes.chunks_exact(stored))
        {
            out.copy_from_slice(&crate::scalar::sign_extended(cell).to_le_bytes()[..width]);
        }
        bytes = resized.freeze();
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
