//! The Arrow types of a table's columns, each worked out and checked when it is first used.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;
use once_cell::race::OnceBox;
use vortex_buffer::{Result, ensure, error};

use super::dtypes::dtype_of;
use super::hints::{Hint, SchemaHint};
use super::shape::Shape;
use crate::dtype::{DType, Form, Kind};
use crate::flat;
use crate::registry::Registry;

/// The Arrow form of a table. Each column's is worked out when it is first asked for.
///
/// ```
/// use arrow_array::record_batch;
/// use vortex_array::Registry;
/// use vortex_array::arrow::{Importer, Shapes};
///
/// let schema = record_batch!(("city", LargeUtf8, ["Oslo"]))?.schema();
/// let importer = Importer::new(&schema, &Registry::default())?;
/// let hints = importer.hints()?.into();
/// let shapes = Shapes::new(importer.dtype().clone(), Some(hints), Default::default())?;
/// assert_eq!(shapes.schema()?, schema);
/// # Ok::<(), vortex_array::Error>(())
/// ```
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
        let fields = dtype.fields().unwrap_or_default();
        let columns = fields.iter().map(|_| OnceBox::new()).collect();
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
        match &self.hints {
            Some(hints) => hints.metadata.clone().into_iter().collect(),
            None => HashMap::new(),
        }
    }

    /// The column at `index`, which must exist.
    pub fn column(&self, index: usize) -> Result<&Shape> {
        self.columns[index].get_or_try_init(|| self.load_column(index).map(Box::new))
    }

    fn load_column(&self, index: usize) -> Result<Shape> {
        let stored = &self.dtype.fields().unwrap_or_default()[index];
        let dtype = &stored.dtype;
        let hint = self.hint(index)?;
        let shape = Shape::new(&stored.name, dtype, hint.as_ref())?;
        // A hint is trusted only if its type would have been stored as this dtype.
        // An empty one needs no check, and its length tells that much faster than comparing its fields would.
        let says_anything = |hint: Hint| prost::Message::encoded_len(&hint) > 0;
        if hint.is_some_and(says_anything) {
            let hinted = dtype_of(&shape.field, &self.registry, 0);
            ensure!(
                hinted.is_ok_and(|hinted| are_stored_alike(&hinted, dtype)),
                Corrupt,
                "the Arrow type of column {:?} does not fit {dtype}",
                stored.name
            );
        }
        if let Kind::Extension(extension) = dtype.kind()
            && let Some(check) = self.registry.extension(&extension.id)
            && let Some(storage) = dtype.wrapped()
        {
            check(&storage, &extension.metadata)?;
        }
        Ok(shape)
    }

    fn hint(&self, index: usize) -> Result<Option<Hint>> {
        let Some(hints) = &self.hints else {
            return Ok(None);
        };
        // Empty hints at the end are not stored.
        let bytes = hints.columns.get(index).map_or(&[][..], |bytes| bytes);
        flat::message(bytes, "the Arrow schema").map(Some)
    }

    /// All the columns.
    pub fn schema(&self) -> Result<SchemaRef> {
        let schema = self
            .schema
            .get_or_try_init(|| self.load_schema().map(Box::new))?;
        Ok(schema.clone())
    }

    fn load_schema(&self) -> Result<SchemaRef> {
        let mut fields = Vec::with_capacity(self.columns.len());
        for index in 0..self.columns.len() {
            fields.push(self.column(index)?.field.clone());
        }
        Ok(Schema::new_with_metadata(fields, self.metadata()).into())
    }
}

/// Whether the two differ at most in extensions, of which a reader may know fewer than the writer did.
fn are_stored_alike(left: &DType, right: &DType) -> bool {
    if left.is_nullable() != right.is_nullable() {
        return false;
    }
    match (left.form(), right.form()) {
        (Form::Struct(left), Form::Struct(right)) => {
            left.len() == right.len()
                && std::iter::zip(left, right)
                    .all(|(left, right)| are_stored_alike(&left.dtype, &right.dtype))
        }
        (Form::List(left), Form::List(right)) => are_stored_alike(left, right),
        (Form::FixedList(left, left_size), Form::FixedList(right, right_size)) => {
            left_size == right_size && are_stored_alike(left, right)
        }
        _ => left.storage_kind() == right.storage_kind(),
    }
}
