//! A dtype's protobuf form, which only the metadata of shredded variants uses. It is read and never written.

use std::sync::Arc;

use vortex_buffer::{Result, error};

use super::{DType, Kind, PType, validate};

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct DTypeMessage {
    #[prost(oneof = "Member", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11")]
    member: Option<Member>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
enum Member {
    #[prost(message, tag = "1")]
    Null(LeafMember),
    #[prost(message, tag = "2")]
    Bool(LeafMember),
    #[prost(message, tag = "3")]
    Primitive(PrimitiveMember),
    #[prost(message, tag = "4")]
    Decimal(DecimalMember),
    #[prost(message, tag = "5")]
    Utf8(LeafMember),
    #[prost(message, tag = "6")]
    Binary(LeafMember),
    #[prost(message, tag = "7")]
    Struct(StructMember),
    #[prost(message, tag = "8")]
    List(Box<ListMember>),
    #[prost(message, tag = "9")]
    Extension(Box<ExtensionMember>),
    #[prost(message, tag = "10")]
    FixedList(Box<FixedListMember>),
    #[prost(message, tag = "11")]
    Variant(LeafMember),
}

#[derive(Clone, PartialEq, prost::Message)]
struct LeafMember {
    #[prost(bool, tag = "1")]
    nullable: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
struct PrimitiveMember {
    #[prost(uint32, tag = "1")]
    ptype: u32,
    #[prost(bool, tag = "2")]
    nullable: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
struct DecimalMember {
    #[prost(int64, tag = "1")]
    precision: i64,
    #[prost(int64, tag = "2")]
    scale: i64,
    #[prost(bool, tag = "3")]
    nullable: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
struct StructMember {
    #[prost(string, repeated, tag = "1")]
    names: Vec<String>,
    #[prost(message, repeated, tag = "2")]
    dtypes: Vec<DTypeMessage>,
    #[prost(bool, tag = "3")]
    nullable: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
struct ListMember {
    #[prost(message, required, tag = "1")]
    element: DTypeMessage,
    #[prost(bool, tag = "2")]
    nullable: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
struct FixedListMember {
    #[prost(message, required, tag = "1")]
    element: DTypeMessage,
    #[prost(uint32, tag = "2")]
    size: u32,
    #[prost(bool, tag = "3")]
    nullable: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
struct ExtensionMember {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(message, required, tag = "2")]
    storage: DTypeMessage,
    #[prost(bytes, tag = "3")]
    metadata: Vec<u8>,
}

impl DTypeMessage {
    pub(crate) fn to_dtype(&self) -> Result<DType> {
        let Some(member) = &self.member else {
            return Err(error!(Unsupported, "dtype in a variant"));
        };
        Ok(match member {
            Member::Null(_) => DType::new(Kind::Null, true),
            Member::Bool(leaf) => DType::new(Kind::Bool, leaf.nullable),
            Member::Utf8(leaf) => DType::new(Kind::Utf8, leaf.nullable),
            Member::Binary(leaf) => DType::new(Kind::Binary, leaf.nullable),
            Member::Variant(leaf) => DType::new(Kind::Variant, leaf.nullable),
            Member::Primitive(primitive) => {
                DType::primitive(PType::from_code(primitive.ptype)?, primitive.nullable)
            }
            Member::Decimal(decimal) => {
                let kind = validate::decimal(decimal.precision, decimal.scale)?;
                DType::new(kind, decimal.nullable)
            }
            Member::Struct(structure) => {
                let names = structure.names.iter().map(String::as_str).collect();
                let dtypes = structure.dtypes.iter().map(Self::to_dtype);
                let kind = validate::structure(names, dtypes.collect::<Result<_>>()?)?;
                DType::new(kind, structure.nullable)
            }
            Member::List(list) => DType::list(list.element.to_dtype()?, list.nullable),
            Member::FixedList(list) => {
                let element = Arc::new(list.element.to_dtype()?);
                DType::new(Kind::FixedList(element, list.size), list.nullable)
            }
            Member::Extension(extension) => {
                let storage = extension.storage.to_dtype()?;
                validate::extension(&extension.id, storage, &extension.metadata)?
            }
        })
    }
}
