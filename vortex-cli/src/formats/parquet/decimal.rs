//! Decimals that are stored as big-endian bytes of one length, as pyarrow writes them all.
//!
//! The crate widens each with a call to copy its bytes, which takes longer than all else in reading them.

use anyhow::Result;
use arrow_array::{Array, ArrayRef, Decimal128Array, FixedSizeBinaryArray};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType};
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::schema::types::ColumnDescriptor;
use vortex_file::array::arrow::types::precision_and_scale;

const WIDE_BYTES: usize = size_of::<i128>();

/// Whether [`decode`] takes this column.
pub fn is_fixed_decimal(column: &ColumnDescriptor) -> bool {
    column.physical_type() == PhysicalType::FIXED_LEN_BYTE_ARRAY
        && column.converted_type() == ConvertedType::DECIMAL
        && (1..=WIDE_BYTES as i32).contains(&column.type_length())
        && column.type_precision() <= DECIMAL128_MAX_PRECISION.into()
}

/// The column's type: the `original` one of the writer's Arrow schema, if that is for the same numbers.
pub fn data_type(column: &ColumnDescriptor, original: Option<&DataType>) -> DataType {
    let precision = column.type_precision() as u8;
    let scale = column.type_scale() as i8;
    match original {
        Some(decimal) if precision_and_scale(decimal) == Some((precision, scale)) => {
            decimal.clone()
        }
        _ => DataType::Decimal128(precision, scale),
    }
}

/// Turns the stored bytes into decimals of a type that [`data_type`] gave.
pub fn decode(stored: &FixedSizeBinaryArray, target: &DataType) -> Result<ArrayRef> {
    let width = stored.value_length() as usize;
    let bytes = &stored.value_data()[..stored.len() * width];
    // A value is loaded along with the bytes after it. Shifting those out extends its sign.
    let widen = |row: usize| {
        let rest = &bytes[row * width..];
        let wide = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        i128::from_be_bytes(wide) >> (8 * (WIDE_BYTES - width))
    };
    let digits = (0..stored.len()).map(widen).collect();
    let (precision, scale) = precision_and_scale(target).expect("the target is a decimal");
    let decimals = Decimal128Array::new(digits, stored.nulls().cloned())
        .with_precision_and_scale(precision, scale)?;
    let exact = arrow_cast::CastOptions {
        safe: false,
        ..Default::default()
    };
    Ok(arrow_cast::cast_with_options(&decimals, target, &exact)?)
}

#[cold]
fn padded(rest: &[u8]) -> [u8; WIDE_BYTES] {
    let mut wide = [0; WIDE_BYTES];
    wide[..rest.len()].copy_from_slice(rest);
    wide
}
