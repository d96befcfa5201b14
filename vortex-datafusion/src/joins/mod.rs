//! Joins on integer keys, in place of the engine's hash join.
//!
//! One side is the build side: its rows are held and indexed. The rows of the probe side stream past them. The
//! [strategies](Strategy) differ only in how much of the build side is held at once, and for whom.

mod build;
mod exec;
mod index;
mod key_filter;
mod key_ranges;
mod keys;
mod output;
mod probe;
mod shape;
mod sorted;
mod whole;

pub use exec::{KeyJoinExec, Strategy};
pub use key_filter::KeyFilter;
pub use key_ranges::KeyRanges;
pub use shape::{JoinShape, join_outputs};
pub use sorted::SortedSide;

/// One thread indexes a shared build side, so it should have no more rows than this.
pub const MOST_SHARED_ROWS: usize = 1 << 24;
