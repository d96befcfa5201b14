//! What the format asks of a stored type, in either of its forms.

use vortex_buffer::{Result, ensure};

use super::temporal::is_temporal_id;
use super::{DType, Field, Kind, MAX_DECIMAL_DIGITS};

pub(super) fn decimal(precision: i64, scale: i64) -> Result<Kind> {
    let precisions = 1..=MAX_DECIMAL_DIGITS.into();
    let scales = i8::MIN.into()..=precision;
    ensure!(
        precisions.contains(&precision) && scales.contains(&scale),
        Corrupt,
        "a decimal of precision {precision} and scale {scale}"
    );
    Ok(Kind::Decimal {
        precision: precision as u8,
        scale: scale as i8,
    })
}

pub(super) fn structure(names: Vec<&str>, dtypes: Vec<DType>) -> Result<Kind> {
    ensure!(
        names.len() == dtypes.len(),
        Corrupt,
        "a struct has {} names for {} fields",
        names.len(),
        dtypes.len()
    );
    let pairs = names.into_iter().zip(dtypes);
    Ok(Kind::Struct(
        pairs.map(|(name, dtype)| Field::new(name, dtype)).collect(),
    ))
}

pub(super) fn extension(id: &str, storage: DType, metadata: &[u8]) -> Result<DType> {
    let dtype = DType::extension(id, storage, metadata.to_vec());
    ensure!(
        !is_temporal_id(id) || dtype.temporal().is_some(),
        Corrupt,
        "a malformed {id} dtype"
    );
    Ok(dtype)
}
