//! From the batches of a table to the arrays that are stored.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, FieldRef, SchemaRef};
use prost::Message;
use vortex_buffer::{Error, Result, error};

use super::conform::{Conform, conform, match_fields};
use super::describe::describe;
use super::dtypes::struct_kind;
use super::hints::{SchemaHint, trimmed};
use super::import::FieldImporter;
use super::metadata::ENUM_KEYS;
use super::types::{child_fields, with_children};
use crate::array::Array;
use crate::context::Context;
use crate::dtype::DType;
use crate::registry::Registry;

/// Turns batches into arrays of one schema, and notes what it takes to get that schema back.
///
/// ```
/// use arrow_array::record_batch;
/// use vortex_array::arrow::Importer;
/// use vortex_array::{Context, Registry, Value};
///
/// let first = record_batch!(("lat", Int64, [1]), ("lon", Int64, [2]))?;
/// let mut importer = Importer::new(&first.schema(), &Registry::default())?;
///
/// let reordered = record_batch!(("lon", Int8, [4]), ("lat", Int8, [3]))?;
/// let mut cx = Context::default();
/// let columns = importer.import(&reordered, &mut cx)?;
/// assert_eq!(columns[0].value(0, &mut cx)?, Value::Int(3));
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub struct Importer {
    schema: SchemaRef,
    dtype: DType,
    columns: Vec<FieldImporter>,
    /// The schema of the last batch, for which `origins` holds.
    batch_schema: Option<SchemaRef>,
    origins: Vec<Origin>,
}

/// Where a column is in a batch, and what it is conformed to.
struct Origin {
    index: usize,
    target: FieldRef,
}

impl Importer {
    /// Fails if the schema cannot be stored.
    pub fn new(schema: &SchemaRef, registry: &Registry) -> Result<Self> {
        let mut columns = Vec::with_capacity(schema.fields().len());
        for field in schema.fields() {
            columns.push(FieldImporter::new(field, registry, 1).map_err(in_column(field))?);
        }
        let fields = columns.iter().map(FieldImporter::stored_field).collect();
        Ok(Self {
            schema: schema.clone(),
            dtype: DType::new(struct_kind(fields)?, false),
            columns,
            batch_schema: None,
            origins: Vec::new(),
        })
    }

    /// The type of a row.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The columns of `batch`, matched by name and [conformed](conform) to the schema.
    ///
    /// Dictionaries, runs and decimals stay encoded, so a wrong value in them is an error only when it is decoded.
    pub fn import(&mut self, batch: &RecordBatch, cx: &mut Context) -> Result<Vec<Array>> {
        cx.as_one_call(|cx| self.import_columns(batch, cx))
    }

    fn import_columns(&mut self, batch: &RecordBatch, cx: &mut Context) -> Result<Vec<Array>> {
        let batch_schema = batch.schema_ref();
        self.expect(batch_schema)?;
        let mut arrays = Vec::with_capacity(self.columns.len());
        for (column, Origin { index, target }) in self.columns.iter_mut().zip(&self.origins) {
            let source = batch_schema.field(*index);
            let array = conform(batch.column(*index), source, target, Conform::Strict)?;
            arrays.push(column.import(&array, None, cx).map_err(in_column(target))?);
        }
        Ok(arrays)
    }

    /// Prepares for batches of `batch_schema`.
    fn expect(&mut self, batch_schema: &SchemaRef) -> Result<()> {
        if let Some(last) = &self.batch_schema
            && Arc::ptr_eq(last, batch_schema)
        {
            return Ok(());
        }
        self.batch_schema = None;
        self.origins.clear();
        let found = batch_schema.fields();
        let expected = self.schema.fields();
        let indices = match_fields(found, expected, Conform::Strict).map_err(|cause| {
            error!(
                Invalid,
                "{cause}: a batch has {} columns, and the schema {}",
                found.len(),
                expected.len()
            )
        })?;
        for (column, index) in self.columns.iter_mut().zip(indices.into_iter().flatten()) {
            let source = &found[index];
            column.expect(source).map_err(in_column(source))?;
            let target = if *source == column.field || is_viewed(source, &column.field) {
                source.clone()
            } else {
                with_room_to_grow(&column.field)
            };
            self.origins.push(Origin { index, target });
        }
        self.batch_schema = Some(batch_schema.clone());
        Ok(())
    }

    /// The bytes from which [`Shapes`](super::Shapes) restores the schema, and the dictionaries seen so far.
    pub fn hints(&self) -> Result<Vec<u8>> {
        let mut columns = Vec::with_capacity(self.columns.len());
        for column in &self.columns {
            let hint = describe(column, column.field.name())?;
            columns.push(hint.encode_to_vec().into());
        }
        let hint = SchemaHint {
            metadata: self.schema.metadata().clone().into_iter().collect(),
            columns: trimmed(columns),
        };
        Ok(hint.encode_to_vec())
    }
}

/// Whether `source` is `field` with its strings as views, which are imported as they are.
fn is_viewed(source: &FieldRef, field: &FieldRef) -> bool {
    use DataType::*;
    let is_other_layout = matches!(
        (source.data_type(), field.data_type()),
        (Utf8View, Utf8 | LargeUtf8) | (BinaryView, Binary | LargeBinary)
    );
    is_other_layout && source.metadata() == field.metadata()
}

fn in_column(field: &FieldRef) -> impl Fn(Error) -> Error {
    move |error| error.context(format_args!("column {:?}", field.name()))
}

/// The field with no bounds on its dictionaries, at any depth: no narrow keys, and no fixed list of categories.
/// Neither is part of the stored dtype, so both can grow with the batches.
fn with_room_to_grow(field: &FieldRef) -> FieldRef {
    use DataType::*;
    let mut roomy = field.as_ref().clone();
    let data_type = match field.data_type() {
        Dictionary(keys, values) => {
            let metadata = roomy.metadata_mut();
            metadata.retain(|key, _| !ENUM_KEYS.contains(&key.as_str()));
            match **keys {
                Int8 | Int16 | UInt8 | UInt16 => Dictionary(Int32.into(), values.clone()),
                _ => field.data_type().clone(),
            }
        }
        RunEndEncoded(ends, child) => RunEndEncoded(ends.clone(), with_room_to_grow(child)),
        Union(members, mode) => {
            let members = members
                .iter()
                .map(|(id, member)| (id, with_room_to_grow(member)));
            Union(members.collect(), *mode)
        }
        other => match child_fields(other) {
            Some(children) => {
                with_children(other, children.iter().map(with_room_to_grow).collect())
            }
            None => return field.clone(),
        },
    };
    roomy.with_data_type(data_type).into()
}
