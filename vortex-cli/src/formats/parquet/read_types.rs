//! Decides the Arrow type of each column of a Parquet file.
//!
//! The column's own type says what its numbers mean. If the writer stored its Arrow schema, that adds what Parquet
//! cannot say, such as a time zone. The crate decodes to a type in which nothing is lost, and [`finish_leaf`] takes
//! the values from there.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor};
use vortex_file::array::arrow::types::UUID_EXTENSION;
use vortex_file::array::arrow::types::value_type;

use super::column_types::{
    ColumnType, JSON_EXTENSION, retype_columns, stays_dictionary, without_views,
};
use super::shared_file::SharedFile;
use super::{decimal, int96, interval};
use crate::batches::view_type;
use crate::formats::nested::{leaves, with_leaves};

/// How a file is read.
pub struct ReadTypes {
    /// What the crate is to decode.
    pub decoding: ArrowReaderMetadata,
    /// What the table is in the end.
    pub schema: SchemaRef,
}

impl ReadTypes {
    pub fn new(file: &SharedFile, metadata: ParquetMetaData) -> Result<Self> {
        let footer = metadata.file_metadata();
        let columns = footer.schema_descr().columns();
        let raw_types = columns.iter().map(|column| raw_type(column));
        let raw_schema = retype_columns(footer.schema_descr(), raw_types)?;

        // The crate's reading of the schema, without the writer's Arrow schema and with it.
        let plain = parquet_to_arrow_schema(&raw_schema, None)?;
        let hinted = parquet_to_arrow_schema(&raw_schema, footer.key_value_metadata())?;
        let plain_leaves = leaves(plain.fields());
        let original_types = original_types(footer);
        let mut keys = hinted.metadata().keys();
        let is_from_spark = keys.any(|key| key.starts_with("org.apache.spark."));

        let mut decoded_leaves = Vec::new();
        let mut final_leaves = Vec::new();
        for (position, leaf) in leaves(hinted.fields()).into_iter().enumerate() {
            let column = &columns[position];
            let original = original_types.get(position);
            let plain = plain_leaves[position].field.data_type();
            let lossless = lossless_type(leaf.field, plain, original);
            let decoded = decodable(&lossless);
            let final_type = if column.physical_type() == PhysicalType::INT96 {
                let (preferred, zone) = match original {
                    Some(DataType::Timestamp(unit, zone)) => (*unit, zone.clone()),
                    _ if is_from_spark => (TimeUnit::Microsecond, None),
                    _ => (TimeUnit::Nanosecond, None),
                };
                let unit = int96::choose_unit(file, &metadata, position, preferred)
                    .with_context(|| format!("column {}", column.path()))?;
                DataType::Timestamp(unit, zone)
            } else if decimal::is_fixed_decimal(column) {
                decimal::data_type(column, original)
            } else {
                restored_type(column, lossless, original)
            };
            decoded_leaves.push(leaf.field.clone().with_data_type(decoded));
            let final_leaf = leaf.field.clone().with_data_type(final_type);
            final_leaves.push(with_extension(final_leaf, column));
        }

        let decoded = with_leaves(hinted.fields(), &mut decoded_leaves.into_iter());
        let decoded = Schema::new(with_string_views(&decoded));
        let options = ArrowReaderOptions::new().with_schema(Arc::new(decoded));
        let metadata = Arc::new(for_decoding(metadata, raw_schema));
        let fields = with_leaves(hinted.fields(), &mut final_leaves.into_iter());
        Ok(Self {
            decoding: ArrowReaderMetadata::try_new(metadata, options)?,
            schema: Arc::new(Schema::new_with_metadata(fields, hinted.metadata)),
        })
    }
}

/// The crate lets INT96 overflow and drops an interval's months, and is slow with decimals. So it is told that
/// these are only bytes.
fn raw_type(column: &ColumnDescriptor) -> Option<ColumnType> {
    if column.physical_type() == PhysicalType::INT96 {
        Some(ColumnType::fixed_bytes(int96::BYTES))
    } else if is_interval(column) {
        Some(ColumnType::fixed_bytes(interval::BYTES))
    } else if decimal::is_fixed_decimal(column) {
        Some(ColumnType::fixed_bytes(column.type_length()))
    } else {
        None
    }
}

fn is_interval(column: &ColumnDescriptor) -> bool {
    column.converted_type() == ConvertedType::INTERVAL && column.type_length() == interval::BYTES
}

/// The type that each column's values had in the writer's Arrow schema. Empty if there is none that fits.
fn original_types(footer: &FileMetaData) -> Vec<DataType> {
    let Some(schema) = original_schema(footer) else {
        return Vec::new();
    };
    let leaves = leaves(schema.fields());
    if leaves.len() != footer.schema_descr().num_columns() {
        return Vec::new();
    }
    let types = leaves.iter().map(|leaf| value_type(leaf.field.data_type()));
    types.cloned().collect()
}

fn original_schema(footer: &FileMetaData) -> Option<Schema> {
    let mut pairs = footer.key_value_metadata()?.iter();
    let pair = pairs.rfind(|pair| pair.key == ARROW_SCHEMA_META_KEY)?;
    let message = BASE64_STANDARD.decode(pair.value.as_ref()?).ok()?;
    arrow_ipc::convert::try_schema_from_ipc_buffer(&message).ok()
}

/// The type in which a column's stored numbers mean what the file says that they do.
fn lossless_type(hinted: &Field, plain: &DataType, original: Option<&DataType>) -> DataType {
    match (plain, original) {
        // The writer may have changed the unit. The crate would then drop the zone, or misread the numbers.
        (DataType::Timestamp(unit, _), Some(DataType::Timestamp(_, Some(zone)))) => {
            DataType::Timestamp(*unit, Some(zone.clone()))
        }
        (DataType::Timestamp(..), _) => plain.clone(),
        _ if stays_dictionary(hinted) => hinted.data_type().clone(),
        _ => value_type(hinted.data_type()).clone(),
    }
}

/// The crate refuses a dictionary that uses the last value of its key type, so keys are decoded wide.
fn decodable(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => {
            DataType::Dictionary(Box::new(DataType::Int32), Box::new(without_views(values)))
        }
        other => other.clone(),
    }
}

/// Gives back the types that a writer must change, because Parquet has no seconds and only one kind of interval.
fn restored_type(
    column: &ColumnDescriptor,
    lossless: DataType,
    original: Option<&DataType>,
) -> DataType {
    use DataType::{Interval, Time32, Timestamp};
    use TimeUnit::{Millisecond, Second};
    match (lossless, original) {
        (_, Some(Interval(unit))) if is_interval(column) => Interval(*unit),
        _ if is_interval(column) => Interval(IntervalUnit::MonthDayNano),
        (Timestamp(Millisecond, zone), Some(Timestamp(Second, _))) => Timestamp(Second, zone),
        (Time32(Millisecond), Some(Time32(Second))) => Time32(Second),
        (other, _) => other,
    }
}

/// Marks UUIDs and JSON as Arrow's extension types.
fn with_extension(mut field: Field, column: &ColumnDescriptor) -> Field {
    let name = match (column.logical_type_ref(), field.data_type()) {
        _ if field.extension_type_name().is_some() => return field,
        (Some(LogicalType::Uuid), DataType::FixedSizeBinary(_)) => UUID_EXTENSION,
        (_, text) if text.is_string() && column.converted_type() == ConvertedType::JSON => {
            JSON_EXTENSION
        }
        _ => return field,
    };
    let metadata = field.metadata_mut();
    metadata.insert(EXTENSION_TYPE_NAME_KEY.into(), name.into());
    metadata.insert(EXTENSION_TYPE_METADATA_KEY.into(), String::new());
    field
}

/// A small page can repeat one long string past the 2 GiB that a string array holds. As views, the strings can be
/// measured before they are copied.
fn with_string_views(columns: &Fields) -> Fields {
    columns
        .iter()
        .map(|column| Field::clone(column).with_data_type(view_type(column.data_type())))
        .collect()
}

/// The footer as the crate is to see it.
fn for_decoding(metadata: ParquetMetaData, schema: SchemaDescriptor) -> ParquetMetaData {
    // Some writers leave the file's row count at zero, and the crate would then read nothing.
    let mut rows = 0_i64;
    for row_group in metadata.row_groups() {
        rows = rows.saturating_add(row_group.num_rows());
    }
    let stored = metadata.file_metadata();
    let footer = FileMetaData::new(
        stored.version(),
        rows,
        stored.created_by().map(Into::into),
        None,
        Arc::new(schema),
        stored.column_orders().cloned(),
    );
    ParquetMetaData::new(footer, metadata.into_builder().take_row_groups())
}

/// Takes a leaf from the type that was decoded to its final one.
pub fn finish_leaf(decoded: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    match (decoded.as_fixed_size_binary_opt(), target) {
        (Some(bytes), DataType::Timestamp(unit, _)) => int96::decode(bytes, *unit, target),
        (Some(bytes), DataType::Interval(unit)) => interval::decode(bytes, *unit),
        (Some(bytes), _) if target.is_decimal() => decimal::decode(bytes, target),
        _ if target.is_temporal() => {
            let seconds = arrow_cast::cast(decoded, target)?;
            ensure!(
                arrow_cast::cast(&seconds, decoded.data_type())? == decoded.clone(),
                "a value does not fit the file's own type, {target}"
            );
            Ok(seconds)
        }
        _ => Ok(arrow_cast::cast(decoded, target)?),
    }
}
