//! From dtypes and hints to Arrow types.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, UnionFields, UnionMode};
use bytes::Bytes;
use once_cell::race::OnceBox;
use vortex_buffer::{Result, ensure, error};

use super::distinct::Distinct;
use super::dtypes::{dtype_of, is_uuid, usual_child_name, usual_leaf};
use super::hints::{Container, Hint, SchemaHint, StoredValues};
use crate::serde::Loaders;
use crate::{Context, DType, Form, Kind, Registry, flat};

/// The Arrow type that text and bytes are given in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StringForm {
    /// The one that was written, or views where the file does not say.
    #[default]
    AsWritten,
    /// Views, which spare a copy of each repeated string.
    Views,
    /// Dictionaries of views with 32-bit keys, which pass on a stored dictionary as it is.
    Dictionaries,
}

/// An Arrow field that arrays of some dtype can be exported as.
#[derive(Clone, Debug)]
pub struct Shape {
    pub(super) field: FieldRef,
    pub(super) children: Arc<[Shape]>,
    /// The dictionary that was written.
    pub(super) dictionary: Option<Arc<(Distinct, ArrayRef)>>,
    /// Whether the values came from Arrow, and so go back without a check on their meaning.
    pub(super) was_arrow: bool,
}

/// The metadata that names the Arrow extension type for `dtype`, if it needs one.
fn extension_metadata(dtype: &DType) -> HashMap<String, String> {
    let (name, metadata) = match dtype.kind() {
        Kind::Variant => ("arrow.parquet.variant", &[][..]),
        _ if is_uuid(dtype) => ("arrow.uuid", &[][..]),
        Kind::Extension(it) if it.id == "vortex.json" && dtype.is_utf8() => ("arrow.json", &[][..]),
        Kind::Extension(it) if dtype.temporal().is_none() && !it.id.starts_with("arrow.") => {
            (&*it.id, &*it.metadata)
        }
        _ => return HashMap::new(),
    };
    let metadata = String::from_utf8_lossy(metadata).into();
    [
        (EXTENSION_TYPE_NAME_KEY.into(), name.into()),
        (EXTENSION_TYPE_METADATA_KEY.into(), metadata),
    ]
    .into()
}

impl Shape {
    /// The usual field for `dtype`.
    pub fn of(name: &str, dtype: &DType) -> Self {
        Self::new(name, dtype, None).expect("only hints can be wrong")
    }

    fn new(name: &str, dtype: &DType, given: Option<&Hint>) -> Result<Self> {
        let nothing = Hint::default();
        let (hint, wrong) = (given.unwrap_or(&nothing), || {
            error!(Corrupt, "the Arrow type does not fit {dtype}")
        });
        let child = |index: usize, name: &str, dtype: &DType| {
            Self::new(
                name,
                dtype,
                given.map(|hint| hint.children.get(index).unwrap_or(&nothing)),
            )
        };
        let leaf = || {
            let parsed = Some(&hint.leaf)
                .filter(|text| text.len() < 64)
                .and_then(|text| text.parse::<DataType>().ok());
            parsed
                .filter(|leaf| leaf.is_primitive() || !(leaf.is_nested() || has_repeats(leaf)))
                .ok_or_else(wrong)
        };
        let container = Container::try_from(hint.container).map_err(|_| wrong())?;
        let (mut children, mut dictionary) = (Vec::new(), None);
        let data_type = match (container, dtype.form()) {
            (Container::Dictionary | Container::OrderedDictionary, _) => {
                children.push(child(0, "values", dtype)?);
                dictionary = hint
                    .dictionary
                    .as_ref()
                    .map(|it| children[0].load_values(it, dtype))
                    .transpose()?;
                DataType::Dictionary(leaf()?.into(), children[0].field.data_type().clone().into())
            }
            (Container::RunEnd, _) => {
                children.push(child(0, "values", dtype)?);
                let name = hint
                    .children
                    .get(1)
                    .and_then(|ends| ends.name.clone())
                    .unwrap_or_default();
                DataType::RunEndEncoded(
                    Field::new(name, leaf()?, false).into(),
                    children[0].field.clone(),
                )
            }
            (Container::SparseUnion | Container::DenseUnion, Form::Struct([_, members @ ..])) => {
                children = members
                    .iter()
                    .enumerate()
                    .map(|(at, it)| child(at, "", &it.dtype))
                    .collect::<Result<_>>()?;
                let (ids, fields) = (
                    hint.type_ids.iter().map(|&id| id as i8),
                    children.iter().map(Self::field).cloned(),
                );
                let mode = if container == Container::DenseUnion {
                    UnionMode::Dense
                } else {
                    UnionMode::Sparse
                };
                DataType::Union(
                    UnionFields::try_new(ids, fields).map_err(|_| wrong())?,
                    mode,
                )
            }
            (Container::Usual, _) if !hint.leaf.is_empty() => leaf()?,
            (Container::Usual, _) if !dtype.is_nested() || is_uuid(dtype) => {
                usual_leaf(dtype).ok_or_else(wrong)?
            }
            (Container::Usual, Form::Struct(fields)) => {
                let fields = fields
                    .iter()
                    .enumerate()
                    .map(|(at, field)| child(at, &field.name, &field.dtype));
                children = fields.collect::<Result<_>>()?;
                DataType::Struct(children.iter().map(Self::field).cloned().collect())
            }
            (_, Form::List(element) | Form::FixedList(element, _)) => {
                children.push(child(0, usual_child_name(dtype, 0), element)?);
                let element = children[0].field.clone();
                match (container, dtype.storage_kind()) {
                    (_, &Kind::Map { keys_sorted, .. }) => DataType::Map(element, keys_sorted),
                    (_, &Kind::FixedList(_, size)) => {
                        DataType::FixedSizeList(element, size.min(i32::MAX as u32) as i32)
                    }
                    (Container::LargeList, _) => DataType::LargeList(element),
                    (Container::ListView, _) => DataType::ListView(element),
                    (Container::LargeListView, _) => DataType::LargeListView(element),
                    _ => DataType::List(element),
                }
            }
            _ => return Err(wrong()),
        };
        let metadata = given.map_or_else(
            || extension_metadata(dtype),
            |it| it.metadata.clone().into_iter().collect(),
        );
        let (name, nullable) = (
            hint.name.as_deref().unwrap_or(name),
            hint.nullable.unwrap_or(dtype.is_nullable()),
        );
        let field = Field::new(name, data_type, nullable).with_metadata(metadata);
        let field = field
            .with_dict_is_ordered(container == Container::OrderedDictionary)
            .into();
        Ok(Self {
            field,
            children: children.into(),
            dictionary,
            was_arrow: given.is_some(),
        })
    }

    fn load_values(
        &self,
        stored: &StoredValues,
        dtype: &DType,
    ) -> Result<Arc<(Distinct, ArrayRef)>> {
        ensure!(
            stored.len <= 8 * stored.array.len() as u64,
            Corrupt,
            "a dictionary claims {} values",
            stored.len
        );
        let loaders = Loaders::new(
            stored.encodings.iter().map(String::as_str),
            &Registry::default(),
        );
        let bytes = arrow_buffer::Buffer::from(stored.array.clone()).into();
        let values =
            loaders.deserialize(&bytes, &dtype.with_nullable(true), stored.len as usize)?;
        let values = self.export(&values, &mut Context::default())?;
        let mut distinct = Distinct::new(values.data_type());
        distinct.add_verbatim(&values)?;
        Ok(Arc::new((distinct, values)))
    }

    /// The Arrow field.
    pub fn field(&self) -> &FieldRef {
        &self.field
    }

    /// The field at `index` of a struct, on its own. It is nullable if the struct is.
    pub fn child(&self, index: usize) -> Option<Self> {
        let child = self
            .children
            .get(index)
            .filter(|_| matches!(self.field.data_type(), DataType::Struct(_)))?;
        Some(child.changed(|field| {
            field.with_nullable(child.field.is_nullable() || self.field.is_nullable())
        }))
    }

    /// The same under another name.
    pub fn renamed(&self, name: &str) -> Self {
        self.changed(|field| field.with_name(name))
    }

    fn changed(&self, change: impl FnOnce(Field) -> Field) -> Self {
        Self {
            field: change(Field::clone(&self.field)).into(),
            ..self.clone()
        }
    }

    /// The same in another form, if it is a plain column of text or bytes.
    pub fn with_strings(&self, form: StringForm) -> Self {
        let views = match self.field.data_type() {
            _ if form == StringForm::AsWritten || self.field.extension_type_name().is_some() => {
                return self.clone();
            }
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8View,
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => DataType::BinaryView,
            _ => return self.clone(),
        };
        let plain = self.changed(|field| field.with_data_type(views.clone()));
        if form == StringForm::Views {
            return plain;
        }
        let keyed = DataType::Dictionary(DataType::UInt32.into(), views.into());
        Self {
            children: [plain].into(),
            ..self.changed(|field| field.with_data_type(keyed))
        }
    }
}

fn has_repeats(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::Dictionary(..) | DataType::RunEndEncoded(..)
    )
}

/// The Arrow form of a table. Each column's is worked out when it is first asked for.
#[derive(Debug)]
pub struct Shapes {
    pub(super) dtype: DType,
    pub(super) hints: Option<SchemaHint>,
    registry: Arc<Registry>,
    // These cells never block, so a child that is forked while another thread fills one cannot hang on it.
    columns: Vec<OnceBox<Shape>>,
    schema: OnceBox<SchemaRef>,
}

impl Shapes {
    /// For rows of the struct type `dtype`, with an [`Importer`](super::Importer)'s hints if there are any.
    pub fn new(dtype: DType, hints: Option<Bytes>, registry: Arc<Registry>) -> Result<Self> {
        let hints = hints.map(prost::Message::decode).transpose();
        let hints = hints.map_err(|cause| error!(Corrupt, "the Arrow schema: {cause}"))?;
        let columns = dtype
            .fields()
            .unwrap_or_default()
            .iter()
            .map(|_| OnceBox::new())
            .collect();
        Ok(Self {
            dtype,
            hints,
            registry,
            columns,
            schema: OnceBox::new(),
        })
    }

    /// The metadata of the schema.
    pub fn metadata(&self) -> HashMap<String, String> {
        self.hints
            .iter()
            .flat_map(|hints| hints.metadata.clone())
            .collect()
    }

    /// The column at `index`, which must exist.
    pub fn column(&self, index: usize) -> Result<&Shape> {
        if let Some(shape) = self.columns[index].get() {
            return Ok(shape);
        }
        let crate::Field { name, dtype } = &self.dtype.fields().unwrap_or_default()[index];
        let hint = self
            .hints
            .as_ref()
            .map(|hints| hints.columns.get(index).map_or(&[][..], |bytes| bytes));
        let hint = hint
            .map(|bytes| flat::message::<Hint>(bytes, "the Arrow schema"))
            .transpose()?;
        let shape = Shape::new(name, dtype, hint.as_ref())?;
        if hint.is_some_and(|hint| hint != Hint::default()) {
            let stored_as = dtype_of(&shape.field, &self.registry, 0);
            let fits = stored_as.is_ok_and(|stored_as| stored_as.is_stored_like(dtype));
            ensure!(
                fits,
                Corrupt,
                "the Arrow type of column {name:?} does not fit {dtype}"
            );
        }
        if let Kind::Extension(extension) = dtype.kind()
            && let Some((check, storage)) =
                self.registry.extension(&extension.id).zip(dtype.wrapped())
        {
            check(&storage, &extension.metadata)?;
        }
        Ok(self.columns[index].get_or_init(|| Box::new(shape)))
    }

    /// All the columns.
    pub fn schema(&self) -> Result<SchemaRef> {
        if let Some(schema) = self.schema.get() {
            return Ok(schema.clone());
        }
        let fields = (0..self.columns.len()).map(|index| Ok(self.column(index)?.field.clone()));
        let schema =
            Schema::new_with_metadata(fields.collect::<Result<Vec<_>>>()?, self.metadata());
        Ok(self.schema.get_or_init(|| Box::new(schema.into())).clone())
    }
}

impl DType {
    /// Whether the two differ at most in extensions, of which a reader may know fewer than the writer did.
    fn is_stored_like(&self, other: &Self) -> bool {
        self.is_nullable() == other.is_nullable()
            && match (self.form(), other.form()) {
                (Form::Struct(own), Form::Struct(others)) => {
                    own.len() == others.len()
                        && own
                            .iter()
                            .zip(others)
                            .all(|(a, b)| a.dtype.is_stored_like(&b.dtype))
                }
                (Form::List(own), Form::List(other)) => own.is_stored_like(other),
                (Form::FixedList(own, a), Form::FixedList(other, b)) => {
                    a == b && own.is_stored_like(other)
                }
                _ => self.storage_kind() == other.storage_kind(),
            }
    }
}
