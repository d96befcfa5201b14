//! A dataset's schema, in all the forms that scans need.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_empty_array};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use foldhash::HashMap;
use vortex_array::arrow::types::{child_fields, has_dictionary, with_children};
use vortex_array::arrow::{Conform, Importer, Shapes, conform};
use vortex_array::{Array, Context, DType, Registry, Result};
use vortex_file::{File, Scannable};

use crate::merge::merge_fields;

/// The type of a dataset's rows. It is kept just as a file's is: as a dtype, and hints for Arrow.
pub struct TableSchema {
    pub dtype: DType,
    pub hints: Vec<u8>,
    pub shapes: Shapes,
    pub arrow: SchemaRef,
    pub registry: Arc<Registry>,
    positions: HashMap<String, usize>,
}

/// An array without rows of one column of the type `row`, which has the dictionaries that were written.
fn dictionary_in(shapes: &Shapes, column: usize, row: &DType) -> Result<ArrayRef> {
    let dtype = &row.fields().unwrap_or_default()[column].dtype;
    let no_rows = Array::chunked(dtype.clone(), Vec::new())?;
    shapes
        .column(column)?
        .export(&no_rows, &mut Context::default())
}

/// A batch of `schema` without rows, which has the dictionaries that `file` was written with.
fn dictionaries_of(file: &File, schema: &SchemaRef) -> Result<RecordBatch> {
    let own_fields = file.dtype().fields().unwrap_or_default();
    let mut columns = Vec::new();
    for field in schema.fields() {
        let mut column = new_empty_array(field.data_type());
        if has_dictionary(field.data_type())
            && let Some(index) = own_fields.iter().position(|own| own.name == *field.name())
        {
            // A column of only nulls may have any type, and then its dictionary means nothing here.
            let own_field = file.shapes().column(index)?.field();
            if merge_fields(own_field, field).is_some() {
                let own = dictionary_in(file.shapes(), index, file.dtype())?;
                column = conform(&own, own_field, field, Conform::Lenient)?;
            }
        }
        columns.push(column);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(0));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &options,
    )?)
}

/// `field`, where every dictionary at any depth has 32-bit keys and no order.
fn loosened(field: &FieldRef) -> FieldRef {
    let data_type = match (field.data_type(), child_fields(field.data_type())) {
        (DataType::Dictionary(_, values), _) => {
            DataType::Dictionary(DataType::Int32.into(), values.clone())
        }
        (container, Some(children)) => {
            with_children(container, children.iter().map(loosened).collect())
        }
        _ => return field.clone(),
    };
    let field = Field::clone(field).with_data_type(data_type);
    field.with_dict_is_ordered(false).into()
}

/// `field`, with dictionaries that hold the values of all the `files`. Their keys are wider if they must be, and they
/// are not ordered if the files contradict each other.
fn with_room_for_all(
    field: &FieldRef,
    files: &[&File],
    registry: &Arc<Registry>,
) -> Result<FieldRef> {
    let alone =
        |field: &Field| TableSchema::new(&Schema::new(vec![field.clone()]).into(), files, registry);
    let DataType::Dictionary(keys, values) = field.data_type() else {
        if has_dictionary(field.data_type()) && alone(field).is_err() {
            return Ok(loosened(field));
        }
        return Ok(field.clone());
    };
    let mut wide = Field::clone(field)
        .with_data_type(DataType::Dictionary(DataType::Int32.into(), values.clone()));
    let schema = match alone(&wide) {
        Ok(schema) => schema,
        Err(_) => {
            wide = wide.with_dict_is_ordered(false);
            alone(&wide)?
        }
    };
    let dictionary = dictionary_in(&schema.shapes, 0, &schema.dtype)?;
    let count = dictionary.as_any_dictionary().values().len();
    let key_bits =
        8 * keys.primitive_width().unwrap_or(0) as u32 - u32::from(keys.is_signed_integer());
    if count as u128 <= 1 << key_bits {
        wide.set_data_type(field.data_type().clone());
    }
    Ok(wide.into())
}

impl TableSchema {
    pub fn from_parts(dtype: DType, hints: Vec<u8>, registry: Arc<Registry>) -> Result<Self> {
        let shapes = Shapes::new(dtype.clone(), Some(hints.clone().into()), registry.clone())?;
        let arrow = shapes.schema()?;
        let names = arrow.fields().iter().map(|field| field.name().clone());
        Ok(Self {
            positions: names.zip(0..).collect(),
            dtype,
            hints,
            shapes,
            arrow,
            registry,
        })
    }

    /// For `schema`. Its dictionaries have the values of those in `files`, in an order that agrees with them all.
    pub fn new(schema: &SchemaRef, files: &[&File], registry: &Arc<Registry>) -> Result<Self> {
        let mut importer = Importer::new(schema, registry)?;
        if schema
            .fields()
            .iter()
            .any(|field| has_dictionary(field.data_type()))
        {
            for file in files {
                importer.import(&dictionaries_of(file, schema)?, &mut Context::default())?;
            }
        }
        Self::from_parts(
            importer.dtype().clone(),
            importer.hints()?,
            registry.clone(),
        )
    }

    /// [`TableSchema::new`] for a schema that was merged from those of `files`.
    pub fn merged(schema: Schema, files: &[&File], registry: &Arc<Registry>) -> Result<Self> {
        let mut fields = schema.fields().to_vec();
        if files.len() > 1 {
            for field in &mut fields {
                *field = with_room_for_all(field, files, registry)?;
            }
        }
        Self::new(
            &Schema::new_with_metadata(fields, schema.metadata).into(),
            files,
            registry,
        )
    }

    /// A batch without rows, which has the table's dictionaries.
    pub fn no_rows(&self) -> Result<RecordBatch> {
        let columns = 0..self.arrow.fields().len();
        let columns = columns.map(|column| dictionary_in(&self.shapes, column, &self.dtype));
        let options = RecordBatchOptions::new().with_row_count(Some(0));
        Ok(RecordBatch::try_new_with_options(
            self.arrow.clone(),
            columns.collect::<Result<_>>()?,
            &options,
        )?)
    }

    /// The position of the column with this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }
}
