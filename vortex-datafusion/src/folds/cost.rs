//! When a fold pays. Each decision rests on totals, which the order of the rows cannot change.

use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryLimit;

use super::fold::{LEFT, RIGHT};

/// Rough costs, in multiply-adds of the matrix kernel, which does some thirty in a nanosecond.
const GROUP_COST: f64 = 64.0;
const EXTRA_TERM_COST: f64 = 32.0;
const EXTRA_SORT_COST: f64 = 1024.0;
/// Less than the engine takes for an input row or a joined pair, so that it gets the doubtful cases.
const ENGINE_ROW_COST: f64 = 128.0;
/// This much work, and so many cells, take less time than it does to plan the engine's operators.
const FREE_WORK: f64 = (1 << 21) as f64;
const FREE_CELLS: f64 = (1 << 16) as f64;
/// One thread sums a group without a pause, so it should not have more terms of repeated keys than this.
const MOST_EXTRA_TERMS_PER_GROUP: f64 = (1 << 22) as f64;
/// Bounds the memory of the matrices by that of the input.
const MAX_CELLS_PER_ROW: f64 = 16.0;
/// Reading so many rows in vain costs a few milliseconds.
const FREE_ROWS: usize = 1 << 20;

/// How many rows of the larger input are worth holding, which the engine would stream, if the smaller one has these
/// rows and distinct join keys. That grows with the partners that each row finds.
pub fn rows_worth_holding(smaller_rows: usize, distinct_keys: usize) -> usize {
    let partners = (smaller_rows / distinct_keys.max(1)).max(1);
    FREE_ROWS
        .saturating_mul(partners)
        .max(smaller_rows.saturating_mul(2))
}

/// The size of the memory pool, as far as it tells.
pub fn pool_bytes(context: &TaskContext) -> usize {
    match context.memory_pool().memory_limit() {
        MemoryLimit::Finite(bytes) => bytes,
        _ => usize::MAX,
    }
}

/// The lengths of the axes.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub batch: usize,
    pub free: [usize; 2],
    pub summed: usize,
}

impl Shape {
    /// The cells in the matrices of one side.
    pub fn cells(&self, side: usize) -> f64 {
        self.batch as f64 * self.free[side] as f64 * self.summed as f64
    }

    /// The cells in the output.
    pub fn groups(&self) -> f64 {
        self.batch as f64 * self.free[LEFT] as f64 * self.free[RIGHT] as f64
    }

    /// Whether inputs of so many rows fill enough of their matrices.
    pub fn is_filled_by(&self, rows: [usize; 2]) -> bool {
        [LEFT, RIGHT]
            .into_iter()
            .all(|side| self.cells(side) <= rows[side] as f64 * MAX_CELLS_PER_ROW + FREE_CELLS)
    }
}

/// What a fold's cost depends on.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub shape: Shape,
    pub rows: [usize; 2],
    /// The rows of the join.
    pub pairs: f64,
    /// The values that the matrices cannot hold.
    pub extras: [f64; 2],
}

impl Sizes {
    /// The cost of the output, once the matrices are filled.
    pub fn work(&self) -> f64 {
        let [left, right] = self.extras;
        let extra_terms = left * self.shape.free[RIGHT] as f64
            + right * self.shape.free[LEFT] as f64
            + self.pairs_of_extras();
        self.shape.groups() * (self.shape.summed as f64 + GROUP_COST)
            + extra_terms * EXTRA_TERM_COST
    }

    pub fn beats_engine(&self) -> bool {
        let sorting = (self.extras[LEFT] + self.extras[RIGHT]) * EXTRA_SORT_COST;
        let engine_rows = self.pairs + (self.rows[LEFT] + self.rows[RIGHT]) as f64;
        self.pairs > 0.0
            && self.work() + sorting <= engine_rows * ENGINE_ROW_COST + FREE_WORK
            && self.pairs_of_extras() <= self.shape.groups() * MOST_EXTRA_TERMS_PER_GROUP
    }

    /// At most this many terms have two extras as their factors.
    fn pairs_of_extras(&self) -> f64 {
        self.pairs.min(self.extras[LEFT] * self.extras[RIGHT])
    }

    /// No group has more terms than this.
    pub fn most_terms(&self) -> f64 {
        let [left, right] = self.extras;
        self.pairs
            .min(self.shape.summed as f64 + left + right + left * right)
    }
}
