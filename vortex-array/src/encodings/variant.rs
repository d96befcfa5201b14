//! Semi-structured values, stored as the columns of a Parquet Variant group.

use vortex_buffer::Result;

use super::Struct;
use super::shredded::Shredded;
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
    let message = ParquetMessage {
        has_value: true,
        typed_value: None,
        value_nullable: true,
    };
    Wire {
        id: "vortex.parquet.variant",
        ..fields
    }
    .message(&message)
}

pub(super) fn load_parquet(node: &Stored<'_>) -> Result<Array> {
    node.check(*node.dtype.kind() == Kind::Variant, "cannot hold that type")?;
    let message: ParquetMessage = node.message()?;
    let first = usize::from(
        node.child_count()
            > 1 + usize::from(message.has_value) + usize::from(message.typed_value.is_some()),
    );
    let metadata = node.child(first, DType::new(Kind::Binary, false), node.len)?;
    let value = match message.has_value {
        true => node.child(
            first + 1,
            DType::new(Kind::Binary, message.value_nullable),
            node.len,
        )?,
        false => Array::constant(DType::new(Kind::Binary, true), Value::Null, node.len)?,
    };
    let array = Struct::of(node.dtype.clone(), node.len, vec![metadata, value])?;
    let array = if first == 1 {
        array.masked(node.child(0, DType::BOOL, node.len)?)?
    } else {
        array
    };
    let Some(typed) = message.typed_value else {
        return Ok(array);
    };
    Ok(Shredded::of(
        array,
        node.child(node.child_count() - 1, typed.to_dtype()?, node.len)?,
        true,
    ))
}

pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
    node.check(*node.dtype.kind() == Kind::Variant, "cannot hold that type")?;
    let core = node.child(0, node.dtype.clone(), node.len)?;
    match node.message::<VariantMessage>()?.shredded {
        Some(shredded) => Ok(Shredded::of(
            core,
            node.child(1, shredded.to_dtype()?, node.len)?,
            false,
        )),
        None => Ok(core),
    }
}
