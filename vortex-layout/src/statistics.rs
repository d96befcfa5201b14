//! What a file's footer says of each whole column.

use flatbuffers::FlatBufferBuilder;
use vortex_array::compute::Order;
use vortex_array::expr::Bounds;
use vortex_array::{DType, Field, Form, Value, flat};

use crate::zones::has_bounds;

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
    /// The bytes in the longest string.
    pub longest: Option<usize>,
    /// About how many bytes the values take uncompressed.
    pub plain_bytes: Option<u64>,
}

/// The statistics that the format has no place for, which our files keep among their additions.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ColumnFacts {
    /// 0 for unknown, 1 for sorted, 2 for sorted without repeats.
    #[prost(uint32, tag = "1")]
    order: u32,
    #[prost(uint64, optional, tag = "2")]
    longest: Option<u64>,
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
        let (min, max) = (value(entry.min()), value(entry.max()).filter(|_| believed));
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
            order: facts.and_then(|facts| {
                [None, Some(Order::Sorted), Some(Order::Strict)]
                    .get(facts.order as usize)?
                    .to_owned()
            }),
            plain_bytes: entry.uncompressed_size(),
            longest: facts.and_then(|facts| Some(facts.longest? as usize)),
        }
    }

    /// The part that goes among our additions.
    pub fn facts(&self) -> ColumnFacts {
        let order = u32::from(self.order >= Some(Order::Sorted))
            + u32::from(self.order == Some(Order::Strict));
        ColumnFacts {
            order,
            longest: self.longest.map(|longest| longest as u64),
        }
    }

    /// The format's flatbuffer for these columns.
    pub fn to_flatbuffer(columns: &[Self], fields: &[Field]) -> Vec<u8> {
        let mut builder = FlatBufferBuilder::new();
        let entries = columns
            .iter()
            .zip(fields)
            .map(|(column, Field { dtype, .. })| {
                let mut wire = |value: &Option<Value>| {
                    value
                        .as_ref()
                        .map(|value| builder.create_vector(&value.to_wire(dtype)))
                };
                let is_float = dtype.ptype().is_some_and(|ptype| ptype.is_float());
                let args = flat::FieldStatisticsArgs {
                    min: wire(&column.bounds.min),
                    min_exact: column.min_is_exact,
                    max: wire(&column.bounds.max),
                    max_exact: column.max_is_exact,
                    null_count: column.bounds.nulls.map(|count| count as u64),
                    nan_count: column
                        .bounds
                        .nans
                        .filter(|_| is_float)
                        .map(|count| count as u64),
                    uncompressed_size: column.plain_bytes,
                    ..Default::default()
                };
                flat::FieldStatistics::create(&mut builder, &args)
            });
        let entries: Vec<_> = entries.collect();
        let args = flat::FileStatisticsArgs {
            fields: Some(builder.create_vector(&entries)),
        };
        let root = flat::FileStatistics::create(&mut builder, &args);
        builder.finish_minimal(root);
        builder.finished_data().to_vec()
    }
}
