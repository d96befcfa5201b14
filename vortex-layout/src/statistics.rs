//! What a file's footer says of each whole column.

use std::sync::Arc;

use flatbuffers::FlatBufferBuilder;
use vortex_array::compute::Order;
use vortex_array::{DType, Field, Form, PType, Value, flat};
use vortex_expr::Bounds;

use crate::bounds::has_bounds;
use crate::index::KeyIndex;

/// The stored codes of [`ColumnFacts::order`]. Zero says that the order is not known.
const SORTED: u32 = 1;
const STRICTLY_SORTED: u32 = 2;

/// What is known of a column without reading it.
#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    /// Bounds on the values that are neither null nor NaN, and the numbers of those that are.
    pub bounds: Bounds,
    /// Whether the lower bound is one of the values.
    pub min_is_exact: bool,
    /// Whether the upper bound is one of the values.
    pub max_is_exact: bool,
    /// How the values are ordered.
    pub order: Option<Order>,
    /// No string has more bytes. The longest has just as many, unless rows were left out when the file was copied.
    pub longest: Option<usize>,
    /// About how many bytes the values take uncompressed.
    pub plain_bytes: Option<u64>,
    /// Where its index is, if it has one.
    pub index: Option<Arc<KeyIndex>>,
}

/// The statistics that the format has no place for, which our files keep among their additions.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ColumnFacts {
    #[prost(uint32, tag = "1")]
    order: u32,
    #[prost(uint64, optional, tag = "2")]
    longest: Option<u64>,
    #[prost(bytes = "vec", optional, tag = "3")]
    pub(crate) index: Option<Vec<u8>>,
}

impl ColumnStatistics {
    /// Reads one column's entry. `facts` are there only in our own files, whose string bounds can be believed.
    pub(crate) fn read(
        entry: flat::FieldStatistics<'_>,
        facts: Option<&ColumnFacts>,
        dtype: &DType,
        rows: usize,
    ) -> Self {
        let believed = facts.is_some() || dtype.form() != Form::Strings;
        let value = |bytes| {
            let value = Value::from_wire(flat::bytes(bytes), &dtype.with_nullable(true)).ok();
            value.filter(|value| !value.is_null() && has_bounds(dtype))
        };
        let count = |count: Option<u64>| {
            count
                .map(|count| count as usize)
                .filter(|&count| count <= rows)
        };
        let index = facts.and_then(|facts| facts.index.as_deref());
        let min = value(entry.min());
        let max = if believed { value(entry.max()) } else { None };
        Self {
            min_is_exact: believed && entry.min_exact() && min.is_some(),
            max_is_exact: entry.max_exact() && max.is_some(),
            bounds: Bounds {
                rows,
                min,
                max,
                nulls: count(entry.null_count()),
                nans: count(entry.nan_count()),
            },
            order: match facts.map(|facts| facts.order) {
                Some(SORTED) => Some(Order::Sorted),
                Some(STRICTLY_SORTED) => Some(Order::Strict),
                _ => None,
            },
            plain_bytes: entry.uncompressed_size(),
            longest: facts.and_then(|facts| Some(facts.longest? as usize)),
            index: index.map(|bytes| Arc::new(KeyIndex::from_bytes_unchecked(bytes, rows))),
        }
    }

    /// The part that goes among our additions.
    pub fn facts(&self) -> ColumnFacts {
        let order = match self.order {
            Some(Order::Sorted) => SORTED,
            Some(Order::Strict) => STRICTLY_SORTED,
            Some(Order::Unsorted) | None => 0,
        };
        ColumnFacts {
            order,
            longest: self.longest.map(|longest| longest as u64),
            index: self.index.as_ref().map(|index| index.to_bytes()),
        }
    }

    /// The format's flatbuffer for these columns.
    pub fn to_flatbuffer(columns: &[Self], fields: &[Field]) -> Vec<u8> {
        let mut builder = FlatBufferBuilder::new();
        let mut entries = Vec::with_capacity(columns.len());
        for (column, field) in columns.iter().zip(fields) {
            let bounds = &column.bounds;
            let mut wire = |value: &Value| builder.create_vector(&value.to_wire(&field.dtype));
            let is_float = field.dtype.ptype().is_some_and(PType::is_float);
            let nans = if is_float { bounds.nans } else { None };
            let args = flat::FieldStatisticsArgs {
                min: bounds.min.as_ref().map(&mut wire),
                min_exact: column.min_is_exact,
                max: bounds.max.as_ref().map(&mut wire),
                max_exact: column.max_is_exact,
                null_count: bounds.nulls.map(|count| count as u64),
                nan_count: nans.map(|count| count as u64),
                uncompressed_size: column.plain_bytes,
                ..Default::default()
            };
            entries.push(flat::FieldStatistics::create(&mut builder, &args));
        }
        let args = flat::FileStatisticsArgs {
            fields: Some(builder.create_vector(&entries)),
        };
        let root = flat::FileStatistics::create(&mut builder, &args);
        builder.finish_minimal(root);
        builder.finished_data().to_vec()
    }
}
