//! Dtypes as the typing rules see them: one flat enum to match on, without nullability.

use std::fmt;
use std::sync::Arc;

use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, IntervalUnit};
use vortex_array::arrow::{Shape, is_months, logical_dtype};
use vortex_array::{DType, Form, Kind, PType, Temporal, TimeUnit};

/// The most digits in a decimal of DuckDB's, and in 128 bits.
pub const NARROW_DIGITS: u8 = DECIMAL128_MAX_PRECISION;
pub const UUID_BYTES: usize = 16;

/// The extension that marks a decimal as an integer. It is never stored.
const INT128: &str = "int128";
const UUID: &str = "vortex.uuid";

/// The type of an argument or a result.
#[derive(Clone, Debug, PartialEq)]
pub enum SqlType {
    Null,
    Bool,
    Integer(PType),
    /// DuckDB's `HUGEINT`, which is what a `u64` and a signed integer have in common. It has up to 38 digits.
    Int128,
    Float(PType),
    Decimal(Digits),
    Text,
    Bytes,
    Uuid,
    Date(TimeUnit),
    Time(TimeUnit),
    Timestamp(TimeUnit, Option<Arc<str>>),
    Duration(TimeUnit),
    Months,
    /// The elements, and their number if that is fixed.
    List(DType, Option<u32>),
    /// Maps, structs and variants.
    Other(DType),
}

/// The size of a decimal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digits {
    pub precision: u8,
    pub scale: i8,
}

impl Digits {
    /// Room for `whole` digits before the point and `scale` after it, but for no more than `most` in all.
    pub fn new(whole: i32, scale: i32, most: u8) -> Self {
        Self {
            precision: (whole + scale).clamp(1, most.into()) as u8,
            scale: scale as i8,
        }
    }

    /// The number of digits before the point.
    pub fn whole(self) -> i32 {
        i32::from(self.precision) - i32::from(self.scale)
    }

    /// The number of digits after the point.
    pub fn fraction(self) -> i32 {
        i32::from(self.scale.max(0))
    }

    /// Whether it takes 256 bits.
    pub fn is_wide(self) -> bool {
        self.precision > NARROW_DIGITS
    }
}

impl SqlType {
    pub const I32: Self = Self::Integer(PType::I32);
    pub const I64: Self = Self::Integer(PType::I64);
    pub const F32: Self = Self::Float(PType::F32);
    pub const F64: Self = Self::Float(PType::F64);
    pub const DATE: Self = Self::Date(TimeUnit::Day);
    pub const TIMESTAMP: Self = Self::Timestamp(TimeUnit::Microsecond, None);

    /// The type of a logical dtype. An extension that means nothing here counts as its storage.
    pub fn of(dtype: &DType) -> Self {
        if let Some(temporal) = dtype.temporal() {
            return match temporal {
                Temporal::Date(unit) => Self::Date(unit),
                Temporal::Time(unit) => Self::Time(unit),
                Temporal::Timestamp(unit, zone) => Self::Timestamp(unit, zone.map(Arc::from)),
                Temporal::Duration(unit) => Self::Duration(unit),
            };
        }
        match dtype.kind() {
            Kind::Null => Self::Null,
            Kind::Bool => Self::Bool,
            &Kind::Primitive(ptype) if ptype.is_float() => Self::Float(ptype),
            &Kind::Primitive(ptype) => Self::Integer(ptype),
            &Kind::Decimal { precision, scale } => Self::Decimal(Digits { precision, scale }),
            Kind::Utf8 => Self::Text,
            Kind::Binary => Self::Bytes,
            Kind::List(element) => Self::List(DType::clone(element), None),
            Kind::FixedList(element, size) => Self::List(DType::clone(element), Some(*size)),
            Kind::Extension(extension) => match (extension.id.as_str(), dtype.form()) {
                (INT128, _) if extension.storage == int128_storage() => Self::Int128,
                (UUID, Form::FixedList(byte, UUID_BYTES)) if *byte == PType::U8.into() => {
                    Self::Uuid
                }
                _ if is_months(dtype) => Self::Months,
                _ => Self::of(&DType::new(extension.storage.clone(), false)),
            },
            _ => Self::Other(dtype.with_nullable(false)),
        }
    }

    /// The logical dtype.
    pub fn dtype(&self, nullable: bool) -> DType {
        let plain = |kind| DType::new(kind, nullable);
        match self {
            Self::Null => plain(Kind::Null),
            Self::Bool => plain(Kind::Bool),
            Self::Integer(ptype) | Self::Float(ptype) => plain(Kind::Primitive(*ptype)),
            Self::Int128 => DType::extension(INT128, plain(int128_storage()), Vec::new()),
            &Self::Decimal(Digits { precision, scale }) => {
                plain(Kind::Decimal { precision, scale })
            }
            Self::Text => plain(Kind::Utf8),
            Self::Bytes => plain(Kind::Binary),
            Self::Uuid => {
                let bytes = Kind::FixedList(Arc::new(PType::U8.into()), UUID_BYTES as u32);
                DType::extension(UUID, plain(bytes), Vec::new())
            }
            Self::Date(unit) => Temporal::Date(*unit).dtype(nullable),
            Self::Time(unit) => Temporal::Time(*unit).dtype(nullable),
            Self::Timestamp(unit, zone) => {
                Temporal::Timestamp(*unit, zone.as_deref()).dtype(nullable)
            }
            Self::Duration(unit) => Temporal::Duration(*unit).dtype(nullable),
            Self::Months => logical_dtype(
                &plain(Kind::Primitive(PType::I32)),
                &DataType::Interval(IntervalUnit::YearMonth),
            ),
            Self::List(element, None) => DType::list(element.clone(), nullable),
            Self::List(element, Some(size)) => {
                plain(Kind::FixedList(element.clone().into(), *size))
            }
            Self::Other(dtype) => dtype.with_nullable(nullable),
        }
    }

    /// The smallest decimal that holds every value, if this is an integer or a decimal.
    pub fn digits(&self) -> Option<Digits> {
        let precision = match self {
            Self::Decimal(digits) => return Some(*digits),
            Self::Integer(ptype) => ptype.range().end().ilog10() as u8 + 1,
            Self::Int128 => NARROW_DIGITS,
            _ => return None,
        };
        Some(Digits {
            precision,
            scale: 0,
        })
    }

    /// The key and the value, if this is a map.
    pub fn entry(&self) -> Option<[Self; 2]> {
        if let Self::Other(dtype) = self
            && let Kind::Map { entry, .. } = dtype.kind()
            && let [key, value] = entry.fields()?
        {
            return Some([Self::of(&key.dtype), Self::of(&value.dtype)]);
        }
        None
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Int128)
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || matches!(self, Self::Float(_) | Self::Decimal(_))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List(..) | Self::Other(_))
    }
}

fn int128_storage() -> Kind {
    Kind::Decimal {
        precision: NARROW_DIGITS,
        scale: 0,
    }
}

impl fmt::Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int128 => f.write_str(INT128),
            Self::Uuid => f.write_str("uuid"),
            Self::Months => f.write_str("months"),
            _ => self.dtype(false).fmt(f),
        }
    }
}

/// The Arrow type in which functions give values of a logical dtype.
pub fn arrow_type(dtype: &DType) -> DataType {
    if is_months(dtype) {
        return DataType::Interval(IntervalUnit::YearMonth);
    }
    Shape::of("", dtype).field().data_type().clone()
}

/// The unit with the shorter tick.
pub fn finer(left: TimeUnit, right: TimeUnit) -> TimeUnit {
    std::cmp::min_by_key(left, right, |unit| unit.nanoseconds())
}

/// How many ticks of `unit` make one of `longer`.
pub fn ticks_in(longer: TimeUnit, unit: TimeUnit) -> i64 {
    longer.nanoseconds() / unit.nanoseconds()
}
