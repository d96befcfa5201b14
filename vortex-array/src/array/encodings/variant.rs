//! Semi-structured values, stored as the columns of a Parquet Variant group.

use vortex_buffer::Result;

use super::nested::{ParquetMessage, Struct};
use super::shredded::{Members, Shredded};
use crate::array::Array;
use crate::array::stored::Stored;
use crate::dtype::{DType, DTypeMessage, Kind};
use crate::scalar::Value;

#[derive(prost::Message)]
struct VariantMessage {
    #[prost(message, optional, tag = "1")]
    shredded: Option<DTypeMessage>,
}

/// The stored children are the validity, `metadata`, `value` and `typed_value`. Only `metadata` is always there.
pub(super) fn load_parquet(node: &Stored<'_>) -> Result<Array> {
    node.check_type(*node.dtype.kind() == Kind::Variant)?;
    let message: ParquetMessage = node.message()?;
    let columns = 1 + usize::from(message.has_value) + usize::from(message.typed_value.is_some());
    let has_validity = node.child_count() > columns;
    let first_column = usize::from(has_validity);

    let binary = |nullable| DType::new(Kind::Binary, nullable);
    let metadata = node.child(first_column, binary(false), node.len)?;
    let value = if message.has_value {
        node.child(first_column + 1, binary(message.value_nullable), node.len)?
    } else {
        Array::constant(binary(true), Value::Null, node.len)?
    };
    let mut array = Struct::of(node.dtype.clone(), node.len, vec![metadata, value])?;
    if has_validity {
        array = array.masked(node.child(0, DType::BOOL, node.len)?)?;
    }
    let Some(typed) = message.typed_value else {
        return Ok(array);
    };
    let typed = node.child(node.child_count() - 1, typed.to_dtype()?, node.len)?;
    Ok(Shredded::of(array, typed, Members::Groups))
}

/// The stored children are the variants, and their shredded parts if they have any.
pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
    node.check_type(*node.dtype.kind() == Kind::Variant)?;
    let core = node.child(0, node.dtype.clone(), node.len)?;
    let Some(typed) = node.message::<VariantMessage>()?.shredded else {
        return Ok(core);
    };
    let typed = node.child(1, typed.to_dtype()?, node.len)?;
    Ok(Shredded::of(core, typed, Members::Plain))
}
