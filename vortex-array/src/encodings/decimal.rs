use arrow_buffer::i256;
use vortex_buffer::{Buffer, Mask, Result, Scratch, Selection, Valid, ensure};

use super::{Bool, read_cells};
use crate::scalar::sign_extended;
use crate::{Array, Canonical, Context, DType, Encoding, Frame, Kind, Step, Stored, Wire};

/// Unscaled integers of 1 to 32 bytes, end to end. The only child, if any, is the validity.
#[derive(Clone, Debug)]
pub struct Decimal {
    bytes: Buffer,
    width: usize,
}

#[derive(prost::Message)]
struct Message {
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
        arrow_data::decimal::MAX_DECIMAL256_FOR_EACH_PRECISION[usize::from(precision.min(76))];
    ensure!(
        greatest.wrapping_neg() <= min && max <= greatest,
        Corrupt,
        "a value has too many digits for {dtype}"
    );
    Ok(())
}

impl Decimal {
    /// Decoded decimals as they are.
    pub fn of(decoded: &Canonical) -> Result<Array> {
        let validity = decoded
            .nulls()
            .map(|nulls| Bool::of(DType::BOOL, nulls.inner()));
        Self::from_cells(
            decoded.dtype().clone(),
            Buffer::copy_of(decoded.fixed::<u8>()),
            decoded.dtype().width().unwrap_or(32),
            validity,
        )
    }

    /// The decimals in `bytes`, of `width` bytes each.
    pub fn from_cells(
        dtype: DType,
        bytes: Buffer,
        width: usize,
        validity: Option<Array>,
    ) -> Result<Array> {
        let fits =
            matches!(dtype.kind(), Kind::Decimal { .. }) && width.is_power_of_two() && width <= 32;
        ensure!(
            fits && bytes.len().is_multiple_of(width),
            Corrupt,
            "{} bytes of {dtype}, {width} each",
            bytes.len()
        );
        let len = bytes.len() / width;
        Ok(Array::new(
            Self { bytes, width },
            dtype,
            len,
            validity.into_iter().collect(),
        ))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let width = 1 << node.message::<Message>()?.width_exponent.min(6);
        Self::from_cells(
            node.dtype.clone(),
            node.buffer(0)?,
            width,
            node.validity(0)?,
        )
    }
}

impl Encoding for Decimal {
    fn id(&self) -> &'static str {
        "vortex.decimal"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let wire = Wire::of(array).message(&Message {
            width_exponent: self.width.ilog2(),
        });
        Ok(Some(wire.buffer(self.bytes.clone(), self.width.min(16))))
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
        let valid = array
            .children()
            .first()
            .map(|validity| validity.read_bits(rows, cx))
            .transpose()?
            .map(|read| read.0);
        let mut stored = Scratch::<u8>::new(rows.len() * self.width);
        read_cells(&self.bytes, rows, &mut stored)?;
        let (width, wanted) = (out.len() / rows.len(), valid.unwrap_or(Mask::ALL));
        let (mut min, mut max) = (i256::ZERO, i256::ZERO);
        for (slot, (out, stored)) in out
            .chunks_exact_mut(width)
            .zip(stored.chunks_exact(self.width))
            .enumerate()
        {
            let value = if wanted.get(slot) {
                sign_extended(stored)
            } else {
                i256::ZERO
            };
            (min, max) = (min.min(value), max.max(value));
            out.copy_from_slice(&value.to_le_bytes()[..width]);
        }
        check_digits(array.dtype(), min, max).map(|()| valid)
    }
}
