//! The names that SQL has for types.

use sqlparser::ast::{ArrayElemTypeDef, DataType, ExactNumberInfo, TimezoneInfo};
use sqlparser::keywords::Keyword;
use vortex_array::{DType, PType, TimeUnit};
use vortex_buffer::{Result, ensure, error};

use super::base::types::{Digits, SqlType};
use crate::names::suggestion;
use crate::place::excerpt;

/// What `DECIMAL` means without a size, in DuckDB.
const DEFAULT_DECIMAL: Digits = Digits {
    precision: 18,
    scale: 3,
};
/// DuckDB's limit on the size of an array. Here it also limits the product of nested sizes, which even a null takes.
const MOST_ELEMENTS: u64 = 100_000;

/// The names that an error may suggest.
#[rustfmt::skip]
const USUAL_NAMES: [&str; 20] = [
    "BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT",
    "FLOAT", "DOUBLE", "DECIMAL", "VARCHAR", "BLOB", "UUID", "DATE", "TIME", "TIMESTAMP", "INTERVAL",
];

/// Whether the name of a type that [`sql_type`] knows may begin like this. None of them holds another type in brackets.
pub fn starts_type(keyword: Keyword) -> bool {
    use Keyword::*;
    matches!(keyword, BOOL | BOOLEAN | UUID | BLOB | BYTEA | BINARY | VARBINARY)
        || matches!(keyword, TINYINT | SMALLINT | INT | INTEGER | BIGINT | HUGEINT)
        || matches!(keyword, INT2 | INT4 | INT8 | INT16 | INT32 | INT64 | INT128)
        || matches!(keyword, UTINYINT | USMALLINT | UBIGINT | UINT8 | UINT16 | UINT32 | UINT64)
        || matches!(keyword, REAL | FLOAT | FLOAT4 | FLOAT32 | DOUBLE | FLOAT8 | FLOAT64)
        || matches!(keyword, DECIMAL | DEC | NUMERIC)
        || matches!(keyword, TEXT | VARCHAR | STRING | CHAR | CHARACTER)
        || matches!(keyword, DATE | DATETIME | TIMESTAMP | TIMESTAMPTZ | TIME | TIMETZ | INTERVAL)
        // Such as UINTEGER and TIMESTAMP_NS, which the parser takes for names.
        || keyword == NoKeyword
}

/// The nullable dtype that a written type stands for.
pub fn sql_type(written: &DataType) -> Result<DType> {
    ensure!(
        fixed_elements(written) <= MOST_ELEMENTS,
        Invalid,
        "{} has more than {MOST_ELEMENTS} elements",
        excerpt(written)
    );
    if let Some(sql_type) = named(written, 0) {
        return Ok(sql_type.dtype(true));
    }
    let name = excerpt(written);
    let suggestion = match written {
        DataType::Custom(..) => suggestion(&name, USUAL_NAMES.into_iter()),
        _ => String::new(),
    };
    Err(error!(Invalid, "nothing can be cast to {name}{suggestion}"))
}

/// The product of the sizes of nested lists.
fn fixed_elements(mut written: &DataType) -> u64 {
    let mut product: u64 = 1;
    while let DataType::Array(ArrayElemTypeDef::SquareBracket(element, size)) = written {
        product = product.saturating_mul(size.unwrap_or(1));
        written = element;
    }
    product
}

fn named(written: &DataType, depth: usize) -> Option<SqlType> {
    use DataType::*;
    use ExactNumberInfo as Size;
    Some(match written {
        Bool | Boolean => SqlType::Bool,
        TinyInt(None) => SqlType::Integer(PType::I8),
        SmallInt(None) | Int2(None) | Int16 => SqlType::Integer(PType::I16),
        Int(None) | Integer(None) | Int4(None) | Int32 => SqlType::I32,
        BigInt(None) | Int8(None) | Int64 => SqlType::I64,
        HugeInt | Int128 => SqlType::Int128,
        UTinyInt | UInt8 => SqlType::Integer(PType::U8),
        USmallInt | UInt16 => SqlType::Integer(PType::U16),
        UInt32 => SqlType::Integer(PType::U32),
        UBigInt | UInt64 => SqlType::Integer(PType::U64),
        // The precision of a float is in bits.
        Real | Float4 | Float32 | Float(Size::None | Size::Precision(1..=24)) => SqlType::F32,
        Double(Size::None) | DoublePrecision | Float8 | Float64 => SqlType::F64,
        Float(Size::Precision(25..=53)) => SqlType::F64,
        Decimal(size) | Dec(size) | Numeric(size) => SqlType::Decimal(decimal_size(size)?),
        // As in DuckDB, a length cuts nothing off.
        Text | Varchar(_) | String(_) | Char(_) | Character(_) | CharacterVarying(_) => {
            SqlType::Text
        }
        Blob(None) | Bytea | Binary(None) | Varbinary(None) => SqlType::Bytes,
        Uuid => SqlType::Uuid,
        Date => SqlType::DATE,
        Time(None, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
            SqlType::Time(TimeUnit::Microsecond)
        }
        Datetime(digits)
        | Timestamp(digits, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
            SqlType::Timestamp(unit_with(*digits)?, None)
        }
        Timestamp(digits, _) => SqlType::Timestamp(unit_with(*digits)?, Some("UTC".into())),
        Interval {
            fields: None,
            precision: None,
        } => SqlType::Duration(TimeUnit::Microsecond),
        Custom(name, modifiers) if modifiers.is_empty() => unknown_to_parser(&name.to_string())?,
        Array(ArrayElemTypeDef::SquareBracket(element, size)) if depth < DType::MAX_NESTING => {
            let size = match *size {
                Some(size @ 1..=MOST_ELEMENTS) => Some(size as u32),
                Some(_) => return None,
                None => None,
            };
            SqlType::List(named(element, depth + 1)?.dtype(true), size)
        }
        _ => return None,
    })
}

fn unknown_to_parser(name: &str) -> Option<SqlType> {
    Some(match name.to_ascii_lowercase().as_str() {
        "int1" => SqlType::Integer(PType::I8),
        "uinteger" => SqlType::Integer(PType::U32),
        "long" => SqlType::I64,
        "time_ns" => SqlType::Time(TimeUnit::Nanosecond),
        "timestamp_s" => SqlType::Timestamp(TimeUnit::Second, None),
        "timestamp_ms" => SqlType::Timestamp(TimeUnit::Millisecond, None),
        "timestamp_us" => SqlType::TIMESTAMP,
        "timestamp_ns" => SqlType::Timestamp(TimeUnit::Nanosecond, None),
        _ => return None,
    })
}

fn decimal_size(size: &ExactNumberInfo) -> Option<Digits> {
    let (precision, scale) = match *size {
        ExactNumberInfo::None => return Some(DEFAULT_DECIMAL),
        ExactNumberInfo::Precision(precision) => (precision, 0),
        ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
    };
    let is_valid = (1..=arrow_schema::DECIMAL256_MAX_PRECISION.into()).contains(&precision)
        && (0..=precision as i64).contains(&scale);
    is_valid.then_some(Digits {
        precision: precision as u8,
        scale: scale as i8,
    })
}

/// The unit that keeps this many digits of a second.
fn unit_with(digits: Option<u64>) -> Option<TimeUnit> {
    match digits {
        Some(0) => Some(TimeUnit::Second),
        Some(1..=3) => Some(TimeUnit::Millisecond),
        Some(4..=6) | None => Some(TimeUnit::Microsecond),
        Some(7..=9) => Some(TimeUnit::Nanosecond),
        Some(_) => None,
    }
}
