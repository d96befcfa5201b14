//! Keeping a writer from holding on to much more of its input than the rows that it is given.
//!
//! Rows wait in the caller's own buffers, which spares a copy. But a slice keeps all of its parent alive.

use std::cell::Cell;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_data::ArrayData;
use foldhash::HashMap;

/// A batch with less than both of these is cheap to copy, and a stripe could hold very many such.
pub const SMALL_BATCH_ROWS: usize = 8192;
const SMALL_BATCH_BYTES: usize = 1 << 20;
/// From this many rows on, a small batch is not copied if it is known to keep little else alive.
const LEAST_TIGHT_ROWS: usize = 512;
/// Rows may keep this many times their own size alive, and [`SMALL_BATCH_BYTES`] more.
const MOST_EXCESS: usize = 4;

/// The size of each allocation that some arrays use, by its address.
pub type Allocations = HashMap<usize, usize>;

/// The memory that `columns` keep alive.
pub fn allocations_of(columns: &[ArrayRef]) -> Allocations {
    let mut allocations = Allocations::default();
    for column in columns {
        note_allocations(&column.to_data(), &mut allocations);
    }
    allocations
}

fn note_allocations(data: &ArrayData, found: &mut Allocations) {
    let validity = data.nulls().map(|nulls| nulls.buffer());
    for buffer in data.buffers().iter().chain(validity) {
        found.insert(buffer.data_ptr().addr().get(), buffer.capacity());
    }
    for child in data.child_data() {
        note_allocations(child, found);
    }
}

/// `batch` in parts of at most `part_rows` rows, since importing may copy. A batch without rows is one part, as it
/// still has dictionaries to note.
pub fn parts_of(batch: &RecordBatch, part_rows: usize) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    let step = match batch.num_columns() {
        0 => usize::MAX,
        _ => part_rows,
    };
    let starts = (0..rows.max(1)).step_by(step);
    starts.map(move |start| batch.slice(start, step.min(rows - start)))
}

/// Remembers the memory of the last batch, since slices of one parent keep it alive only once.
#[derive(Default)]
pub struct InputTracker {
    last: Option<Allocations>,
    /// The last batch, if it was copied. Another parent could otherwise take its address, and pass for it.
    copied: Option<RecordBatch>,
}

/// What keeping one batch would cost.
pub struct InputCost {
    /// One batch alone is never too much, and is often the whole table.
    is_first: bool,
    rows: usize,
    /// The memory that it keeps alive, and the last batch does not.
    new_bytes: usize,
    /// All that it keeps alive, if the caller has said.
    held_bytes: usize,
    was_copied: Cell<bool>,
}

impl InputTracker {
    /// `held_bytes` is the memory that `batch` keeps alive, if that is more than its buffers show.
    pub fn next(&mut self, batch: &RecordBatch, held_bytes: usize) -> InputCost {
        let allocations = allocations_of(batch.columns());
        let mut new_bytes = 0usize;
        if let Some(last) = &self.last {
            for (address, &bytes) in &allocations {
                // A buffer that importing copied, such as offsets, is freed, and another may take its address.
                if last.get(address) != Some(&bytes) {
                    new_bytes = new_bytes.saturating_add(bytes);
                }
            }
        }
        InputCost {
            is_first: self.last.replace(allocations).is_none(),
            rows: batch.num_rows(),
            held_bytes,
            was_copied: Cell::new(false),
            new_bytes: if new_bytes > 0 {
                new_bytes.max(held_bytes)
            } else {
                0
            },
        }
    }

    /// Notes what has become of the batch.
    pub fn done(&mut self, batch: &RecordBatch, cost: InputCost) {
        self.copied = cost.was_copied.get().then(|| batch.clone());
    }
}

impl InputCost {
    /// Whether to copy `rows` of the batch's rows, whose values weigh `bytes`.
    pub fn should_copy(&self, rows: usize, bytes: usize) -> bool {
        let batch_bytes = bytes.saturating_mul(self.rows) / rows;
        let is_tight =
            self.rows >= LEAST_TIGHT_ROWS && (1..=2 * batch_bytes).contains(&self.held_bytes);
        let is_small = self.rows < SMALL_BATCH_ROWS && batch_bytes < SMALL_BATCH_BYTES && !is_tight;
        let allowed = batch_bytes
            .saturating_mul(MOST_EXCESS)
            .saturating_add(SMALL_BATCH_BYTES);
        let should_copy = !self.is_first && (is_small || self.new_bytes > allowed);
        self.was_copied.set(self.was_copied.get() || should_copy);
        should_copy
    }
}
