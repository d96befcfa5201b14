//! A dtype's two stored forms: the flatbuffer of files and streams, and the protobuf inside some metadata.

use std::sync::Arc;

use flatbuffers::{FlatBufferBuilder, WIPOffset};
use vortex_buffer::{Result, ensure, error};

use super::{DType, Field, Kind, PType};
use crate::flat;

fn decimal(precision: i64, scale: i64) -> Result<Kind> {
    let fits = (1..=76).contains(&precision) && (i8::MIN.into()..=precision).contains(&scale);
    ensure!(
        fits,
        Corrupt,
        "a decimal of precision {precision} and scale {scale}"
    );
    Ok(Kind::Decimal {
        precision: precision as u8,
        scale: scale as i8,
    })
}

fn structure(names: Vec<&str>, dtypes: Vec<DType>) -> Result<Kind> {
    ensure!(
        names.len() == dtypes.len(),
        Corrupt,
        "a struct has {} names for {} fields",
        names.len(),
        dtypes.len()
    );
    Ok(Kind::Struct(
        names
            .into_iter()
            .zip(dtypes)
            .map(|(name, dtype)| Field::new(name, dtype))
            .collect(),
    ))
}

fn extension(id: &str, storage: DType, metadata: &[u8]) -> Result<DType> {
    let dtype = DType::extension(id, storage, metadata.to_vec());
    let must_be_temporal = matches!(
        id,
        "vortex.date" | "vortex.time" | "vortex.timestamp" | "vortex.duration"
    );
    ensure!(
        !must_be_temporal || dtype.temporal().is_some(),
        Corrupt,
        "a malformed {id} dtype"
    );
    Ok(dtype)
}

impl DType {
    /// Reads the flatbuffer form.
    pub fn from_flatbuffer(bytes: &[u8]) -> Result<Self> {
        Self::from_table(flat::parse::<flat::DType>(bytes, "dtype")?)
    }

    fn from_table(table: flat::DType<'_>) -> Result<Self> {
        let (kind, nullable) = if table.kind_as_null_type().is_some() {
            (Kind::Null, true)
        } else if let Some(t) = table.kind_as_bool_type() {
            (Kind::Bool, t.nullable())
        } else if let Some(t) = table.kind_as_primitive_type() {
            (
                Kind::Primitive(PType::from_code(t.ptype().into())?),
                t.nullable(),
            )
        } else if let Some(t) = table.kind_as_decimal_type() {
            (
                decimal(t.precision().into(), t.scale().into())?,
                t.nullable(),
            )
        } else if let Some(t) = table.kind_as_utf_8_type() {
            (Kind::Utf8, t.nullable())
        } else if let Some(t) = table.kind_as_binary_type() {
            (Kind::Binary, t.nullable())
        } else if let Some(t) = table.kind_as_struct_type() {
            let dtypes = t
                .dtypes()
                .into_iter()
                .flatten()
                .map(Self::from_table)
                .collect::<Result<_>>()?;
            (
                structure(t.names().into_iter().flatten().collect(), dtypes)?,
                t.nullable(),
            )
        } else if let Some(t) = table.kind_as_list_type() {
            (
                Kind::List(Arc::new(Self::from_table(t.element())?)),
                t.nullable(),
            )
        } else if let Some(t) = table.kind_as_extension_type() {
            return extension(
                t.id(),
                Self::from_table(t.storage())?,
                flat::bytes(t.metadata()),
            );
        } else if let Some(t) = table.kind_as_fixed_list_type() {
            (
                Kind::FixedList(Arc::new(Self::from_table(t.element())?), t.size()),
                t.nullable(),
            )
        } else if let Some(t) = table.kind_as_variant_type() {
            (Kind::Variant, t.nullable())
        } else if let Some(t) = table.kind_as_map_type() {
            let (key, value) = (Self::from_table(t.key())?, Self::from_table(t.value())?);
            return Ok(Self::map(&key, value, t.keys_sorted(), t.nullable()));
        } else {
            match table.kind_type().0 {
                12 => (Kind::Unsupported("union"), true),
                14 => (Kind::Unsupported("fixed_size_binary"), true),
                tag => return Err(error!(Unsupported, "dtype with tag {tag}")),
            }
        };
        Ok(Self::new(kind, nullable))
    }

    /// The flatbuffer form.
    pub fn to_flatbuffer(&self) -> Result<Vec<u8>> {
        let mut builder = FlatBufferBuilder::new();
        let root = self.to_table(&mut builder, 0)?;
        builder.finish_minimal(root);
        Ok(builder.finished_data().to_vec())
    }

    fn to_table<'a>(
        &self,
        builder: &mut FlatBufferBuilder<'a>,
        depth: usize,
    ) -> Result<WIPOffset<flat::DType<'a>>> {
        ensure!(
            depth <= Self::MAX_NESTING,
            Limit,
            "a type is nested more than {} deep",
            Self::MAX_NESTING
        );
        macro_rules! table {
            ($table:ident, $args:ident { $($fields:tt)* }) => {{
                let args = flat::$args { $($fields)* };
                (flat::Kind::$table, flat::$table::create(builder, &args).as_union_value())
            }};
        }
        let nullable = self.nullable;
        let mut child = |dtype: &Self| dtype.to_table(builder, depth + 1).map(Some);
        let (kind_type, kind) = match &self.kind {
            Kind::Null => table!(NullType, NullTypeArgs {}),
            Kind::Bool => table!(BoolType, BoolTypeArgs { nullable }),
            Kind::Primitive(ptype) => table!(
                PrimitiveType,
                PrimitiveTypeArgs {
                    ptype: *ptype as u8,
                    nullable
                }
            ),
            &Kind::Decimal { precision, scale } => table!(
                DecimalType,
                DecimalTypeArgs {
                    precision,
                    scale,
                    nullable
                }
            ),
            Kind::Utf8 => table!(Utf8Type, Utf8TypeArgs { nullable }),
            Kind::Binary => table!(BinaryType, BinaryTypeArgs { nullable }),
            Kind::Variant => table!(VariantType, VariantTypeArgs { nullable }),
            Kind::List(element) => table!(
                ListType,
                ListTypeArgs {
                    element: child(element)?,
                    nullable
                }
            ),
            Kind::FixedList(element, size) => {
                table!(
                    FixedListType,
                    FixedListTypeArgs {
                        element: child(element)?,
                        size: *size,
                        nullable
                    }
                )
            }
            Kind::Struct(fields) => {
                let dtypes: Vec<_> = fields
                    .iter()
                    .filter_map(|f| child(&f.dtype).transpose())
                    .collect::<Result<_>>()?;
                let names: Vec<_> = fields
                    .iter()
                    .map(|field| builder.create_string(&field.name))
                    .collect();
                let (names, dtypes) = (
                    Some(builder.create_vector(&names)),
                    Some(builder.create_vector(&dtypes)),
                );
                table!(
                    StructType,
                    StructTypeArgs {
                        names,
                        dtypes,
                        nullable
                    }
                )
            }
            Kind::Map { entry, keys_sorted } => {
                let Some([key, value]) = entry.fields() else {
                    return Err(error!(Invalid, "a map of {entry}"));
                };
                let (key, value) = (child(&key.dtype)?, child(&value.dtype)?);
                table!(
                    MapType,
                    MapTypeArgs {
                        key,
                        value,
                        keys_sorted: *keys_sorted,
                        nullable
                    }
                )
            }
            Kind::Extension(extension) => {
                let storage = child(&Self::new(extension.storage.clone(), nullable))?;
                let (id, metadata) = (
                    builder.create_string(&extension.id),
                    builder.create_vector(&extension.metadata),
                );
                table!(
                    ExtensionType,
                    ExtensionTypeArgs {
                        id: Some(id),
                        storage,
                        metadata: Some(metadata)
                    }
                )
            }
            Kind::Unsupported(name) => return Err(error!(Unsupported, "dtype {name}")),
        };
        Ok(flat::DType::create(
            builder,
            &flat::DTypeArgs {
                kind_type,
                kind: Some(kind),
            },
        ))
    }
}

/// The protobuf form, which only shredded variants use. It is read and never written.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct DTypeMessage {
    #[prost(oneof = "Member", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11")]
    member: Option<Member>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
enum Member {
    #[prost(message, tag = "1")]
    Null(Numbers),
    #[prost(message, tag = "2")]
    Bool(Numbers),
    #[prost(message, tag = "3")]
    Primitive(Numbers),
    #[prost(message, tag = "4")]
    Decimal(Numbers),
    #[prost(message, tag = "5")]
    Utf8(Numbers),
    #[prost(message, tag = "6")]
    Binary(Numbers),
    #[prost(message, tag = "7")]
    Struct(StructMember),
    #[prost(message, tag = "8")]
    List(Box<ListMember>),
    #[prost(message, tag = "9")]
    Extension(Box<ExtensionMember>),
    #[prost(message, tag = "10")]
    FixedList(Box<ListMember>),
    #[prost(message, tag = "11")]
    Variant(Numbers),
}

/// The members whose fields are all numbers. The last that a member has is its nullability.
#[derive(Clone, PartialEq, prost::Message)]
struct Numbers {
    #[prost(int64, tag = "1")]
    first: i64,
    #[prost(int64, tag = "2")]
    second: i64,
    #[prost(int64, tag = "3")]
    third: i64,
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
    /// The nullability of a list, and the size of a fixed-size one.
    #[prost(uint32, tag = "2")]
    second: u32,
    #[prost(bool, tag = "3")]
    fixed_nullable: bool,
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
        let (kind, nullable) = match self
            .member
            .as_ref()
            .ok_or_else(|| error!(Unsupported, "dtype in a variant"))?
        {
            Member::Null(_) => (Kind::Null, true),
            Member::Bool(m) => (Kind::Bool, m.first != 0),
            Member::Primitive(m) => (
                Kind::Primitive(PType::from_code(m.first as u32)?),
                m.second != 0,
            ),
            Member::Decimal(m) => (decimal(m.first, m.second)?, m.third != 0),
            Member::Utf8(m) => (Kind::Utf8, m.first != 0),
            Member::Binary(m) => (Kind::Binary, m.first != 0),
            Member::Variant(m) => (Kind::Variant, m.first != 0),
            Member::Struct(m) => {
                let dtypes = m.dtypes.iter().map(Self::to_dtype).collect::<Result<_>>()?;
                (
                    structure(m.names.iter().map(String::as_str).collect(), dtypes)?,
                    m.nullable,
                )
            }
            Member::List(m) => (Kind::List(Arc::new(m.element.to_dtype()?)), m.second != 0),
            Member::FixedList(m) => (
                Kind::FixedList(Arc::new(m.element.to_dtype()?), m.second),
                m.fixed_nullable,
            ),
            Member::Extension(m) => return extension(&m.id, m.storage.to_dtype()?, &m.metadata),
        };
        Ok(DType::new(kind, nullable))
    }
}
