//! A stable sort of any number of rows, in bounded memory and on all threads.
//!
//! Rows are sorted a *block* at a time, which is small enough to stay in cache. A *run* is rows in order, in small
//! *pages*: one block, or many that were merged and spilled to a file. A merge takes the next *cut* off the front of
//! all its runs, which needs a look at only the ends of their pages, and any thread then sorts that cut like a block.
//!
//! In the order to read them: `order`, `block`, `spill`, `merge`, `limits`, `columns` and `sorter`.

mod block;
mod columns;
mod limits;
mod merge;
mod order;
mod sorter;
mod spill;

pub(super) use columns::ColumnSorter;
pub use sorter::{SortedBatches, Sorter};
