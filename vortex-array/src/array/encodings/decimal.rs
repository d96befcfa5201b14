//! Uncompressed decimals.

use arrow_buffer::i256;
use arrow_data::decimal::MAX_DECIMAL256_FOR_EACH_PRECISION;
use vortex_buffer::{Buffer, Mask, Result, Scratch, Selection, Valid, ensure};

use super::Bool;
use super::primitive::read_cells;
use crate::array::Array;
use crate::array::canonical::{Canonical, MAX_VALUE_ALIGNMENT};
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::stored::Stored;
use crate::array::wire::Wire;
use crate::context::Context;
use crate::dtype::{DType, Kind, MAX_DECIMAL_DIGITS};
use crate::scalar::{WIDEST_CELL, sign_extended};

/// Unscaled integers of 1 to 32 bytes, end to end. The only child, if any, is the validity.
#[derive(Clone, Debug)]
pub struct Decimal {
    bytes: Buffer,
    /// Of the stored integers, which may be narrower or wider than decoded ones.
    width: usize,
}

#[derive(prost::Message)]
struct DecimalMessage {
    #[prost(uint32, tag = "1")]
    width_exponent: u32,
}

/// Checks that the decimals from `min` to `max` have no more digits than `dtype` allows. Every source of decimals does,
/// since Arrow takes that for granted.
pub fn check_digits(dtype: &DType, min: i256, max: i256) -> Result<()> {
    let Kind::Decimal { precision, .. } = *dtype.storage_kind() else {
        return Ok(());
    };
    let greatest =
        MAX_DECIMAL256_FOR_EACH_PRECISION[usize::from(precision.min(MAX_DECIMAL_DIGITS))];
    ensure!(
        greatest.wrapping_neg() <= min && max <= greatest,
        Corrupt,
        "a value has too many digits for {dtype}"
    );
    Ok(())
}

/// Clears the values that are null, and checks the digits of the others.
fn check_128_bits(dtype: &DType, values: &mut [i128], has_value: Mask) -> Result<()> {
    for slot in (!has_value).ones(values.len()) {
        values[slot] = 0;
    }
    let mut min = 0;
    let mut max = 0;
    for &value in &*values {
        min = value.min(min);
        max = value.max(max);
    }
    check_digits(dtype, i256::from_i128(min), i256::from_i128(max))
}

impl Decimal {
    /// Decoded decimals as they are.
    pub fn of(decoded: &Canonical) -> Result<Array> {
        let dtype = decoded.dtype().clone();
        let width = dtype.width().unwrap_or(WIDEST_CELL);
        let bytes = Buffer::copy_of(decoded.fixed_unchecked::<u8>());
        Self::from_cells(dtype, bytes, width, decoded.nulls().map(Bool::validity))
    }

    /// The decimals in `bytes`, of `width` bytes each. A validity has a bool for each, and is not nullable.
    pub fn from_cells(
        dtype: DType,
        bytes: Buffer,
        width: usize,
        validity: Option<Array>,
    ) -> Result<Array> {
        let is_decimal = matches!(dtype.kind(), Kind::Decimal { .. });
        let has_cells =
            width.is_power_of_two() && width <= WIDEST_CELL && bytes.len().is_multiple_of(width);
        ensure!(
            is_decimal && has_cells,
            Corrupt,
            "{} bytes of {dtype}, {width} each",
            bytes.len()
        );
        let len = bytes.len() / width;
        let mut children = Vec::new();
        if let Some(validity) = validity {
            ensure!(
                dtype.is_nullable() && *validity.dtype() == DType::BOOL && validity.len() == len,
                Invalid,
                "{validity:?} is no validity for {len} rows of {dtype}"
            );
            children.push(validity);
        }
        Ok(Array::new(Self { bytes, width }, dtype, len, children))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let message: DecimalMessage = node.message()?;
        let width = 1usize.unbounded_shl(message.width_exponent);
        let bytes = node.buffer(0)?;
        node.check(
            node.len.checked_mul(width) == Some(bytes.len()),
            "has a buffer of another size",
        )?;
        Self::from_cells(node.dtype.clone(), bytes, width, node.validity(0)?)
    }
}

impl Encoding for Decimal {
    fn id(&self) -> &'static str {
        "vortex.decimal"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let message = DecimalMessage {
            width_exponent: self.width.ilog2(),
        };
        let alignment = self.width.min(MAX_VALUE_ALIGNMENT);
        Ok(Some(
            Wire::of(array)
                .message(&message)
                .buffer(self.bytes.clone(), alignment),
        ))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame.append_blocks()
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let valid = match array.children().first() {
            Some(validity) => Some(validity.read_bits(rows, cx)?.0),
            None => None,
        };
        // Null rows may hold anything, so they become zero before the digits are checked.
        let has_value = valid.unwrap_or(Mask::ALL);
        let width = out.len() / rows.len();
        if self.width == width && width == size_of::<i128>() {
            read_cells(&self.bytes, rows, out)?;
            check_128_bits(array.dtype(), bytemuck::cast_slice_mut(out), has_value)?;
            return Ok(valid);
        }
        let mut stored = Scratch::<u8>::new(rows.len() * self.width);
        read_cells(&self.bytes, rows, &mut stored)?;
        let mut min = i256::ZERO;
        let mut max = i256::ZERO;
        let cells = out
            .chunks_exact_mut(width)
            .zip(stored.chunks_exact(self.width));
        for (slot, (out, stored)) in cells.enumerate() {
            let value = if has_value.get(slot) {
                sign_extended(stored)
            } else {
                i256::ZERO
            };
            min = min.min(value);
            max = max.max(value);
            out.copy_from_slice(&value.to_le_bytes()[..width]);
        }
        check_digits(array.dtype(), min, max)?;
        Ok(valid)
    }
}
