//! As much of the Parquet Variant binary encoding as it takes to put shredded variants together.
//!
//! A value starts with a header byte. Its low two bits are the basic type, and the others depend on that.

use vortex_buffer::{Error, Result, error};

use crate::dtype::{DType, Form, Kind, PType, Temporal, TimeUnit};
use crate::scalar::Value;

const BASIC_TYPE_BITS: u8 = 2;
const OBJECT: u8 = 2;
/// In an object's header: its count of fields takes four bytes, and not one.
const OBJECT_IS_LARGE: u8 = 0x40;
/// The headers of an object and of an array in which every count, id and offset takes four bytes.
const WIDEST_OBJECT: u8 = 0x7E;
const WIDEST_ARRAY: u8 = 0x1F;

/// The types of primitive values, as the encoding numbers them.
#[derive(Clone, Copy)]
enum PrimitiveType {
    Null = 0,
    True = 1,
    False = 2,
    Int8 = 3,
    Int16 = 4,
    Int32 = 5,
    Int64 = 6,
    Double = 7,
    Decimal4 = 8,
    Decimal8 = 9,
    Decimal16 = 10,
    Date = 11,
    Micros = 12,
    MicrosWithoutZone = 13,
    Float = 14,
    Binary = 15,
    String = 16,
    Time = 17,
    Nanos = 18,
    NanosWithoutZone = 19,
    Uuid = 20,
}

impl PrimitiveType {
    /// A value of this type, whose bytes after the header are `parts`.
    fn with(self, parts: &[&[u8]]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(1 + parts.iter().map(|part| part.len()).sum::<usize>());
        bytes.push((self as u8) << BASIC_TYPE_BITS);
        for part in parts {
            bytes.extend_from_slice(part);
        }
        bytes
    }
}

pub(super) struct ObjectField {
    /// The number of its name in the metadata.
    pub(super) id: usize,
    pub(super) value: Vec<u8>,
}

pub(super) fn malformed() -> Error {
    error!(Corrupt, "a malformed variant")
}

/// A width of one to four bytes, which a header holds less one in the two bits from `shift`.
fn width_at(header: u8, shift: u8) -> usize {
    usize::from(header >> shift & 0b11) + 1
}

/// Takes `count` little-endian numbers of `width` bytes from the front.
fn take_numbers(bytes: &mut &[u8], count: usize, width: usize) -> Result<Vec<usize>> {
    let cells = bytes.split_off(..count * width).ok_or_else(malformed)?;
    let number = |cell: &[u8]| {
        let mut wide = [0; size_of::<usize>()];
        wide[..width].copy_from_slice(cell);
        usize::from_le_bytes(wide)
    };
    Ok(cells.chunks(width).map(number).collect())
}

/// The field names in a variant's metadata: a header, their count, their offsets, and their bytes.
pub(super) fn names(mut metadata: &[u8]) -> Result<Vec<&[u8]>> {
    let header = *metadata.split_off_first().ok_or_else(malformed)?;
    let width = width_at(header, 6);
    let count = take_numbers(&mut metadata, 1, width)?[0];
    let offsets = take_numbers(&mut metadata, count + 1, width)?;
    let name = |ends: &[usize]| metadata.get(ends[0]..ends[1]).ok_or_else(malformed);
    offsets.windows(2).map(name).collect()
}

/// The fields of an object: a header, their count, their ids, their offsets, and their values.
pub(super) fn fields_of(mut object: &[u8]) -> Result<Vec<ObjectField>> {
    let header = *object.split_off_first().ok_or_else(malformed)?;
    if header & 0b11 != OBJECT {
        return Err(malformed());
    }
    let count_width = if header & OBJECT_IS_LARGE == 0 { 1 } else { 4 };
    let count = take_numbers(&mut object, 1, count_width)?[0];
    let ids = take_numbers(&mut object, count, width_at(header, 4))?;
    let offsets = take_numbers(&mut object, count + 1, width_at(header, 2))?;

    // The values may lie in any order, so each ends where the next one starts.
    let mut starts = offsets.clone();
    starts.sort_unstable();
    if !starts.is_sorted_by(|a, b| a < b) {
        return Err(malformed());
    }
    let mut fields = Vec::with_capacity(count);
    for (id, start) in ids.into_iter().zip(offsets) {
        let next = starts.partition_point(|&other| other <= start);
        let end = *starts.get(next).ok_or_else(malformed)?;
        let value = object.get(start..end).ok_or_else(malformed)?.to_vec();
        fields.push(ObjectField { id, value });
    }
    Ok(fields)
}

pub(super) fn null() -> Vec<u8> {
    PrimitiveType::Null.with(&[])
}

/// An object of `fields`, which are in the order of their names.
pub(super) fn object(fields: Vec<ObjectField>) -> Vec<u8> {
    let ids: Vec<_> = fields.iter().map(|field| field.id).collect();
    let values: Vec<_> = fields.into_iter().map(|field| field.value).collect();
    container(WIDEST_OBJECT, &ids, &values)
}

pub(super) fn array(elements: &[Vec<u8>]) -> Vec<u8> {
    container(WIDEST_ARRAY, &[], elements)
}

fn container(header: u8, ids: &[usize], values: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = vec![header];
    let mut push_number = |number: usize| bytes.extend((number as u32).to_le_bytes());
    push_number(values.len());
    for &id in ids {
        push_number(id);
    }
    let mut offset = 0;
    push_number(offset);
    for value in values {
        offset += value.len();
        push_number(offset);
    }
    for value in values {
        bytes.extend_from_slice(value);
    }
    bytes
}

/// `value` as a primitive, if the encoding has a type for `dtype`.
pub(super) fn primitive(value: &Value, dtype: &DType) -> Option<Vec<u8>> {
    const UUID_BYTES: usize = 16;
    match value {
        Value::Bool(true) => Some(PrimitiveType::True.with(&[])),
        Value::Bool(false) => Some(PrimitiveType::False.with(&[])),
        Value::Decimal(_) => decimal(value, dtype),
        Value::Bytes(bytes) => {
            let primitive = if dtype.is_utf8() {
                PrimitiveType::String
            } else {
                PrimitiveType::Binary
            };
            Some(primitive.with(&[&(bytes.len() as u32).to_le_bytes(), bytes]))
        }
        Value::Items(items) if dtype.form() == Form::FixedList(&PType::U8.into(), UUID_BYTES) => {
            let bytes: Vec<u8> = items.iter().map(|byte| byte.cell()[0]).collect();
            Some(PrimitiveType::Uuid.with(&[&bytes]))
        }
        _ => Some(number_type(dtype)?.with(&[&value.cell()[..dtype.width()?]])),
    }
}

/// The type that has the same bytes as the numbers of `dtype`.
fn number_type(dtype: &DType) -> Option<PrimitiveType> {
    use TimeUnit::{Day, Microsecond, Nanosecond};
    if let Some(temporal) = dtype.temporal() {
        return match temporal {
            Temporal::Date(Day) => Some(PrimitiveType::Date),
            Temporal::Time(Microsecond) => Some(PrimitiveType::Time),
            Temporal::Timestamp(Microsecond, Some(_)) => Some(PrimitiveType::Micros),
            Temporal::Timestamp(Microsecond, None) => Some(PrimitiveType::MicrosWithoutZone),
            Temporal::Timestamp(Nanosecond, Some(_)) => Some(PrimitiveType::Nanos),
            Temporal::Timestamp(Nanosecond, None) => Some(PrimitiveType::NanosWithoutZone),
            _ => None,
        };
    }
    match dtype.ptype()? {
        PType::I8 => Some(PrimitiveType::Int8),
        PType::I16 => Some(PrimitiveType::Int16),
        PType::I32 => Some(PrimitiveType::Int32),
        PType::I64 => Some(PrimitiveType::Int64),
        PType::F32 => Some(PrimitiveType::Float),
        PType::F64 => Some(PrimitiveType::Double),
        _ => None,
    }
}

/// A decimal is its scale, and then its digits in the narrowest integer that its precision allows.
fn decimal(value: &Value, dtype: &DType) -> Option<Vec<u8>> {
    let Kind::Decimal { precision, scale } = *dtype.storage_kind() else {
        return None;
    };
    let (primitive, width) = match precision {
        ..=9 => (PrimitiveType::Decimal4, 4),
        10..=18 => (PrimitiveType::Decimal8, 8),
        19..=38 => (PrimitiveType::Decimal16, 16),
        _ => return None,
    };
    let scale = u8::try_from(scale).ok()?;
    Some(primitive.with(&[&[scale], &value.cell()[..width]]))
}
