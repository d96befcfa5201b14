//! Semi-structured values, stored as the columns of a Parquet Variant group.

use vortex_buffer::{Result, error};

use super::Struct;
use crate::dtype::DTypeMessage;
use crate::{Array, DType, Kind, Stored, Value, Wire};

#[derive(prost::Message)]
struct ParquetMessage {
    #[prost(bool, tag = "1")]
    has_value: bool,
    #[prost(message, optional, tag = "2")]
    typed_value: Option<DTypeMessage>,
    #[prost(bool, tag = "3")]
    value_nullable: bool,
}

#[derive(prost::Message)]
struct VariantMessage {
    #[prost(message, optional, tag = "1")]
    shredded: Option<DTypeMessage>,
}

/// Turns the node of a struct of `metadata` and `value` into that of a variant.
pub(super) fn as_parquet(fields: Wire) -> Wire {
    let message = ParquetMessage { has_value: true, typed_value: None, value_nullable: true };
    Wire { id: "vortex.parquet.variant", ..fields }.message(&message)
}

pub(super) fn load_parquet(node: &Stored<'_>) -> Result<Array> {
    node.check(*node.dtype.kind() == Kind::Variant, "cannot hold that type")?;
    let message: ParquetMessage = node.message()?;
    if let Some(typed) = &message.typed_value {
        return Err(error!(Unsupported, "vortex.parquet.variant shredded as {}", typed.to_dtype()?));
    }
    let first = usize::from(node.child_count() > 1 + usize::from(message.has_value));
    let metadata = node.child(first, DType::new(Kind::Binary, false), node.len)?;
    let value = match message.has_value {
        true => node.child(first + 1, DType::new(Kind::Binary, message.value_nullable), node.len)?,
        false => Array::constant(DType::new(Kind::Binary, true), Value::Null, node.len)?,
    };
    let array = Struct::of(node.dtype.clone(), node.len, vec![metadata, value])?;
    if first == 1 { array.masked(node.child(0, DType::BOOL, node.len)?) } else { Ok(array) }
}

pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
    match node.message::<VariantMessage>()?.shredded {
        Some(shredded) => Err(error!(Unsupported, "vortex.variant shredded as {}", shredded.to_dtype()?)),
        None => node.child(0, node.dtype.clone(), node.len),
    }
}
