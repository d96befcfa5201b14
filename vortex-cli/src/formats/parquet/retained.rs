//! The memory that batches keep alive while they wait for their row group to fill.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{ArrayRef, GenericByteViewArray};
use arrow_schema::DataType;
use vortex_file::{Allocations, allocations_of};

/// What an array costs to keep, however few rows it has.
const ARRAY_OVERHEAD_BYTES: usize = 256;
/// Views may keep this many times their own strings alive.
const MOST_EXCESS: usize = 4;

/// Remembers the memory of the last batch, since slices of one parent, and a shared dictionary, are kept only once.
#[derive(Default)]
pub struct Retained {
    last: Allocations,
    /// Other memory could take the addresses of these, if they were freed.
    _last_columns: Vec<ArrayRef>,
}

impl Retained {
    /// The bytes that the `columns` of a batch keep alive, and those of the last one did not.
    pub fn add(&mut self, columns: &[ArrayRef]) -> usize {
        let allocations = allocations_of(columns);
        let mut bytes = ARRAY_OVERHEAD_BYTES * columns.len();
        for (address, size) in &allocations {
            if !self.last.contains_key(address) {
                bytes += size;
            }
        }
        self.last = allocations;
        self._last_columns = columns.to_vec();
        bytes
    }
}

/// `column`, or a copy of its strings if they are few among those that it keeps alive, as after a filter.
pub fn without_unused_strings(column: ArrayRef) -> ArrayRef {
    match column.data_type() {
        DataType::Utf8View => compacted(column.as_string_view()).unwrap_or(column),
        DataType::BinaryView => compacted(column.as_binary_view()).unwrap_or(column),
        _ => column,
    }
}

fn compacted<T: ByteViewType>(views: &GenericByteViewArray<T>) -> Option<ArrayRef> {
    let held: usize = views.data_buffers().iter().map(|bytes| bytes.len()).sum();
    let allowed = MOST_EXCESS * size_of_val(&views.views()[..]);
    if held <= allowed || held <= MOST_EXCESS * views.total_buffer_bytes_used() {
        return None;
    }
    Some(Arc::new(views.gc()))
}
