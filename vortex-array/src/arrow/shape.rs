//! From dtypes and hints to Arrow types.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, UnionFields, UnionMode};
use vortex_buffer::{Error, Result, ensure, error};

use super::distinct::Distinct;
use super::dtypes::{is_uuid, usual_child_name, usual_leaf};
use super::hints::{Container, Hint, StoredValues};
use super::types::{self, UUID_EXTENSION};
use crate::context::Context;
use crate::dtype::{DType, Form, Kind};
use crate::registry::Registry;
use crate::serde::Loaders;

/// A hint's type is parsed only if it is shorter than this, since Arrow's parser recurses. No leaf's name comes near.
const MAX_LEAF_BYTES: usize = 64;

/// The Arrow type that text and bytes are given in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StringForm {
    /// The one that was written, or views where the file does not say.
    #[default]
    AsWritten,
    /// Views, which spare a copy of each repeated string.
    Views,
    /// Views, also inside lists, maps and structs.
    NestedViews,
    /// Dictionaries of views with 32-bit keys, which pass on a stored dictionary as it is.
    Dictionaries,
}

/// An Arrow field that arrays of some dtype can be exported as.
///
/// ```
/// use arrow_schema::DataType;
/// use vortex_array::arrow::Shape;
/// use vortex_array::{Array, Context};
///
/// let array = Array::from_values(vec![1i32, 2]);
/// let shape = Shape::of("n", array.dtype());
/// assert_eq!(shape.field().data_type(), &DataType::Int32);
/// assert_eq!(shape.export(&array, &mut Context::default())?.len(), 2);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Shape {
    pub(super) field: FieldRef,
    pub(super) children: Arc<[Shape]>,
    pub(super) dictionary: Option<Arc<WrittenDictionary>>,
    /// Whether the values came from Arrow, and so go back without a check on their meaning.
    pub(super) was_arrow: bool,
}

/// The dictionary that a field was written with. Every batch that is read shares it.
#[derive(Debug)]
pub(super) struct WrittenDictionary {
    pub values: ArrayRef,
    /// Finds a value's place in `values`.
    pub codes: Distinct,
}

/// The metadata that names the Arrow extension type for `dtype`, if it needs one.
fn extension_metadata(dtype: &DType) -> HashMap<String, String> {
    let (name, parameters): (&str, &[u8]) = match dtype.kind() {
        Kind::Variant => ("arrow.parquet.variant", b""),
        _ if is_uuid(dtype) => (UUID_EXTENSION, b""),
        Kind::Extension(extension) if extension.id == "vortex.json" && dtype.is_utf8() => {
            ("arrow.json", b"")
        }
        // Arrow reserves its prefix for types whose storage it checks.
        Kind::Extension(extension)
            if dtype.temporal().is_none() && !extension.id.starts_with("arrow.") =>
        {
            (&extension.id, &extension.metadata)
        }
        _ => return HashMap::new(),
    };
    let parameters = String::from_utf8_lossy(parameters);
    HashMap::from([
        (EXTENSION_TYPE_NAME_KEY.into(), name.into()),
        (EXTENSION_TYPE_METADATA_KEY.into(), parameters.into()),
    ])
}

/// Works out the Arrow type of one field, and collects the shapes of its children on the way.
struct ShapeBuilder<'a> {
    dtype: &'a DType,
    /// Where there is none, this is an empty one.
    hint: &'a Hint,
    was_arrow: bool,
    children: Vec<Shape>,
}

impl ShapeBuilder<'_> {
    fn misfit(&self) -> Error {
        error!(Corrupt, "the Arrow type does not fit {}", self.dtype)
    }

    /// Adds the next child, and returns its field.
    fn add_child(&mut self, usual_name: &str, dtype: &DType) -> Result<FieldRef> {
        // Empty hints at the end are not stored.
        let empty = Hint::default();
        let hint = self
            .hint
            .children
            .get(self.children.len())
            .unwrap_or(&empty);
        let child = Shape::new(usual_name, dtype, self.was_arrow.then_some(hint))?;
        let field = child.field.clone();
        self.children.push(child);
        Ok(field)
    }

    /// The type without children that the hint names.
    fn leaf(&self) -> Result<DataType> {
        if self.hint.leaf.len() >= MAX_LEAF_BYTES {
            return Err(self.misfit());
        }
        match self.hint.leaf.parse::<DataType>() {
            Ok(DataType::Dictionary(..) | DataType::RunEndEncoded(..)) => Err(self.misfit()),
            Ok(leaf) if !leaf.is_nested() => Ok(leaf),
            _ => Err(self.misfit()),
        }
    }

    fn data_type(&mut self, container: Container) -> Result<DataType> {
        let dtype = self.dtype;
        match container {
            Container::Dictionary | Container::OrderedDictionary => {
                let values = self.add_child("values", dtype)?.data_type().clone();
                Ok(DataType::Dictionary(self.leaf()?.into(), values.into()))
            }
            Container::RunEnd => self.runs(),
            Container::SparseUnion => self.union(UnionMode::Sparse),
            Container::DenseUnion => self.union(UnionMode::Dense),
            Container::LargeList | Container::ListView | Container::LargeListView => {
                self.list(container)
            }
            Container::Usual if !self.hint.leaf.is_empty() => self.leaf(),
            Container::Usual => match (usual_leaf(dtype), dtype.form()) {
                (Some(leaf), _) => Ok(leaf),
                (None, Form::Struct(fields)) => {
                    let fields = fields
                        .iter()
                        .map(|field| self.add_child(&field.name, &field.dtype));
                    Ok(DataType::Struct(fields.collect::<Result<_>>()?))
                }
                (None, _) => self.list(container),
            },
        }
    }

    fn runs(&mut self) -> Result<DataType> {
        let values = self.add_child("values", self.dtype)?;
        let ends_name = match &self.hint.children[..] {
            [_, ends, ..] => ends.name(),
            _ => "",
        };
        let ends = Field::new(ends_name, self.leaf()?, false);
        Ok(DataType::RunEndEncoded(ends.into(), values))
    }

    fn union(&mut self, mode: UnionMode) -> Result<DataType> {
        // The first field says which member each row has.
        let Form::Struct([_, members @ ..]) = self.dtype.form() else {
            return Err(self.misfit());
        };
        let mut fields = Vec::with_capacity(members.len());
        for member in members {
            fields.push(self.add_child("", &member.dtype)?);
        }
        let ids = self.hint.type_ids.iter().map(|&id| id as i8);
        let members = UnionFields::try_new(ids, fields).map_err(|_| self.misfit())?;
        Ok(DataType::Union(members, mode))
    }

    fn list(&mut self, container: Container) -> Result<DataType> {
        let dtype = self.dtype;
        let (Form::List(element) | Form::FixedList(element, _)) = dtype.form() else {
            return Err(self.misfit());
        };
        let element = self.add_child(usual_child_name(dtype, 0), element)?;
        Ok(match (dtype.storage_kind(), container) {
            (&Kind::Map { keys_sorted, .. }, _) => DataType::Map(element, keys_sorted),
            (&Kind::FixedList(_, size), _) => {
                DataType::FixedSizeList(element, size.try_into().unwrap_or(i32::MAX))
            }
            (_, Container::LargeList) => DataType::LargeList(element),
            (_, Container::ListView) => DataType::ListView(element),
            (_, Container::LargeListView) => DataType::LargeListView(element),
            _ => DataType::List(element),
        })
    }
}

impl Shape {
    /// The usual field for `dtype`.
    pub fn of(name: &str, dtype: &DType) -> Self {
        Self::new(name, dtype, None).expect("only hints can be wrong")
    }

    /// There is a hint, if only an empty one, wherever the values were imported from Arrow.
    pub(super) fn new(usual_name: &str, dtype: &DType, hint: Option<&Hint>) -> Result<Self> {
        let was_arrow = hint.is_some();
        let empty = Hint::default();
        let hint = hint.unwrap_or(&empty);
        let mut builder = ShapeBuilder {
            dtype,
            hint,
            was_arrow,
            children: Vec::new(),
        };
        let container = Container::try_from(hint.container).map_err(|_| builder.misfit())?;
        let data_type = builder.data_type(container)?;
        let dictionary = match (&data_type, &hint.dictionary) {
            (DataType::Dictionary(..), Some(stored)) => {
                Some(builder.children[0].load_dictionary(stored, dtype)?.into())
            }
            _ => None,
        };
        let metadata = if was_arrow {
            hint.metadata.clone().into_iter().collect()
        } else {
            extension_metadata(dtype)
        };
        let name = hint.name.as_deref().unwrap_or(usual_name);
        let nullable = hint.nullable.unwrap_or(dtype.is_nullable());
        let field = Field::new(name, data_type, nullable)
            .with_metadata(metadata)
            .with_dict_is_ordered(container == Container::OrderedDictionary);
        Ok(Self {
            field: field.into(),
            children: builder.children.into(),
            dictionary,
            was_arrow,
        })
    }

    /// Decodes the values of a dictionary, of which this is the shape.
    fn load_dictionary(&self, stored: &StoredValues, dtype: &DType) -> Result<WrittenDictionary> {
        // A value takes a bit at least, so this bounds what a damaged count can allocate.
        ensure!(
            stored.len <= 8 * stored.array.len() as u64,
            Corrupt,
            "a dictionary claims {} values",
            stored.len
        );
        let encodings = stored.encodings.iter().map(String::as_str);
        let loaders = Loaders::new(encodings, &Registry::default());
        let bytes = arrow_buffer::Buffer::from(stored.array.clone()).into();
        let array = loaders.deserialize(&bytes, &dtype.with_nullable(true), stored.len as usize)?;
        let values = self.export(&array, &mut Context::default())?;
        let mut codes = Distinct::new(values.data_type());
        codes.add_verbatim(&values)?;
        Ok(WrittenDictionary { values, codes })
    }

    /// A struct without nulls, whose fields have these shapes.
    pub fn structure(name: &str, fields: Vec<Self>) -> Self {
        let arrow_fields: Vec<_> = fields.iter().map(|shape| shape.field.clone()).collect();
        Self {
            field: Field::new_struct(name, arrow_fields, false).into(),
            children: fields.into(),
            dictionary: None,
            was_arrow: false,
        }
    }

    /// The Arrow field.
    pub fn field(&self) -> &FieldRef {
        &self.field
    }

    /// The field at `index` of a struct, on its own. It is nullable if the struct is.
    pub fn child(&self, index: usize) -> Option<Self> {
        if !matches!(self.field.data_type(), DataType::Struct(_)) {
            return None;
        }
        let child = self.children.get(index)?;
        let nullable = child.field.is_nullable() || self.field.is_nullable();
        Some(child.with_field(|field| field.with_nullable(nullable)))
    }

    /// The same under another name.
    pub fn renamed(&self, name: &str) -> Self {
        self.with_field(|field| field.with_name(name))
    }

    fn with_field(&self, change: impl FnOnce(Field) -> Field) -> Self {
        Self {
            field: change(Field::clone(&self.field)).into(),
            ..self.clone()
        }
    }

    /// The same with its text and bytes in another form. Extension types and dictionaries keep theirs.
    pub fn with_strings(&self, form: StringForm) -> Self {
        if form == StringForm::AsWritten || self.field.extension_type_name().is_some() {
            return self.clone();
        }
        let views = match self.field.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8View,
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => DataType::BinaryView,
            _ if form == StringForm::NestedViews => return self.with_views_in_children(),
            _ => return self.clone(),
        };
        let plain = self.with_field(|field| field.with_data_type(views.clone()));
        if form != StringForm::Dictionaries {
            return plain;
        }
        let keyed = DataType::Dictionary(DataType::UInt32.into(), views.into());
        Self {
            children: [plain].into(),
            ..self.with_field(|field| field.with_data_type(keyed))
        }
    }

    fn with_views_in_children(&self) -> Self {
        let container = self.field.data_type();
        if types::child_fields(container).is_none() {
            return self.clone();
        }
        let children: Arc<[Self]> = self
            .children
            .iter()
            .map(|child| child.with_strings(StringForm::NestedViews))
            .collect();
        let fields = children.iter().map(|child| child.field.clone()).collect();
        let data_type = types::with_children(container, fields);
        Self {
            children,
            ..self.with_field(|field| field.with_data_type(data_type))
        }
    }
}
