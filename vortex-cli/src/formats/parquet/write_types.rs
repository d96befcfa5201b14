//! Decides how each Arrow type is stored in Parquet, so that other programs read the same values.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Date64Type, Time32MillisecondType, Time32SecondType};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field, Schema, SchemaRef,
    TimeUnit,
};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{ConvertedType, LogicalType};
use parquet::schema::types::SchemaDescriptor;
use vortex_file::array::arrow::types::{UUID_EXTENSION, child_fields, value_type, with_children};

use super::column_types::{
    ColumnType, JSON_EXTENSION, is_ordered, retype_columns, stays_dictionary, without_views,
};
use super::interval;
use crate::formats::nested::{leaves, with_leaves};
use crate::report::note;

const UUID_BYTES: i32 = 16;
const MILLIS_PER_DAY: i64 = 86_400_000;

/// How a table is written.
pub struct WriteTypes {
    /// What the file tells Arrow's readers to make of it.
    pub declared: Schema,
    /// What the crate is given to encode.
    pub stored: SchemaRef,
    pub parquet: SchemaDescriptor,
}

impl WriteTypes {
    pub fn new(schema: &Schema) -> Result<Self> {
        let mut fields = Vec::new();
        for field in schema.fields() {
            let context = || format!("column {:?}", field.name());
            fields.push(declared_field(field).with_context(context)?);
        }
        let declared = Schema::new_with_metadata(fields, schema.metadata().clone());

        let leaves = leaves(declared.fields());
        let mut stored_leaves = leaves.iter().map(|leaf| stored_leaf(leaf.field));
        let stored = Schema::new(with_leaves(declared.fields(), &mut stored_leaves));
        let parquet = ArrowSchemaConverter::new().convert(&stored)?;
        let parquet = retype_columns(&parquet, leaves.iter().map(|leaf| annotated(leaf.field)))?;
        Ok(Self {
            declared,
            stored: Arc::new(stored),
            parquet,
        })
    }
}

/// `field` without the encodings and decimal scales that no reader can restore.
fn declared_field(field: &Field) -> Result<Field> {
    if stays_dictionary(field) {
        return Ok(field.clone());
    }
    if is_ordered(field) {
        note(format_args!(
            "{:?} is written as plain values: Parquet keeps the order of categories only for text",
            field.name()
        ));
    }
    let data_type = value_type(field.data_type());
    let declared = match data_type {
        _ if is_beyond_parquet(data_type) => {
            bail!("the type {data_type} is unsupported in Parquet")
        }
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale)
            if !(0..=i16::from(*precision)).contains(&i16::from(*scale)) =>
        {
            rescaled_decimal(*precision, *scale)
        }
        // The crate stores one digit in 64 bits, and cannot cast between those and 32.
        DataType::Decimal32(1, scale) => DataType::Decimal64(1, *scale),
        _ => match child_fields(data_type) {
            Some(children) => {
                let children = children.iter().map(|child| declared_field(child));
                with_children(data_type, children.collect::<Result<_>>()?)
            }
            None => data_type.clone(),
        },
    };
    let is_nullable = field.is_nullable() || declared == DataType::Null;
    let mut metadata = field.metadata().clone();
    // Runs name their values' extension type on the inner field.
    if let DataType::RunEndEncoded(_, values) = field.data_type() {
        metadata.extend(values.metadata().clone());
    }
    Ok(Field::new(field.name(), declared, is_nullable).with_metadata(metadata))
}

fn is_beyond_parquet(data_type: &DataType) -> bool {
    match data_type {
        DataType::Union(..) | DataType::FixedSizeBinary(0) => true,
        DataType::Struct(fields) => fields.is_empty(),
        _ => false,
    }
}

/// A decimal for the same numbers whose scale is between zero and its precision, as Parquet demands.
fn rescaled_decimal(precision: u8, scale: i8) -> DataType {
    let digits = if scale < 0 {
        precision.saturating_add(scale.unsigned_abs())
    } else {
        scale.unsigned_abs()
    };
    if digits <= DECIMAL128_MAX_PRECISION {
        DataType::Decimal128(digits, scale.max(0))
    } else {
        DataType::Decimal256(digits.min(DECIMAL256_MAX_PRECISION), scale.max(0))
    }
}

/// Replaces the types that the crate would write as bare integers, or not at all.
fn stored_leaf(declared: &Field) -> Field {
    let stored = match declared.data_type() {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Date64 => DataType::Date32,
        DataType::Interval(_) => DataType::FixedSizeBinary(interval::BYTES),
        DataType::Dictionary(keys, values) => {
            DataType::Dictionary(keys.clone(), Box::new(without_views(values)))
        }
        other => other.clone(),
    };
    declared.clone().with_data_type(stored)
}

/// The Parquet type of a leaf that the crate would leave as mere bytes or text.
fn annotated(declared: &Field) -> Option<ColumnType> {
    match (declared.data_type(), declared.extension_type_name()) {
        (DataType::Interval(_), _) => Some(ColumnType {
            converted: ConvertedType::INTERVAL,
            ..ColumnType::fixed_bytes(interval::BYTES)
        }),
        (DataType::FixedSizeBinary(UUID_BYTES), Some(UUID_EXTENSION)) => Some(ColumnType {
            logical: Some(LogicalType::Uuid),
            ..ColumnType::fixed_bytes(UUID_BYTES)
        }),
        (text, Some(JSON_EXTENSION)) if text.is_string() => Some(ColumnType::json()),
        _ => None,
    }
}

/// Takes a leaf to its stored type, exactly or not at all.
pub fn store_leaf(values: &ArrayRef, stored: &DataType) -> Result<ArrayRef> {
    match values.data_type() {
        DataType::Interval(_) => interval::encode(values),
        DataType::Date64 => {
            let millis = values.as_primitive::<Date64Type>();
            Ok(Arc::new(millis.try_unary::<_, Date32Type, _>(whole_days)?))
        }
        DataType::Time32(_) => {
            let seconds = values.as_primitive::<Time32SecondType>();
            let millis = seconds.try_unary::<_, Time32MillisecondType, _>(millis_of_day)?;
            Ok(Arc::new(millis))
        }
        _ => {
            let exact = CastOptions {
                safe: false,
                ..CastOptions::default()
            };
            cast_with_options(values, stored, &exact)
                .with_context(|| format!("a value does not fit Parquet's {stored}"))
        }
    }
}

fn whole_days(millis: i64) -> Result<i32> {
    match i32::try_from(millis / MILLIS_PER_DAY) {
        Ok(days) if millis % MILLIS_PER_DAY == 0 => Ok(days),
        _ => bail!(
            "the Date64 of {millis} ms is unsupported in Parquet, whose dates are whole days in 32 bits"
        ),
    }
}

fn millis_of_day(seconds: i32) -> Result<i32> {
    let millis = seconds.checked_mul(1000);
    millis.with_context(|| format!("{seconds} s is no time of day"))
}
