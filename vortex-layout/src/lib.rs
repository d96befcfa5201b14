//! How a table is laid out in segments, and the steps of a scan and of a write. Nothing here does I/O.
//!
//! A [`StoredTable`] is a file's parsed footer, and a [`Table`] is one or more of those end to end. A [`scan::Plan`]
//! cuts a query on a table into [`scan::Split`]s. Stepping a split gives a batch, or says that its [`Segments`] have
//! yet to fetch something. [`write`](mod@write) goes the other way.

mod bounds;
pub mod index;
mod layout;
mod parallel;
mod reader;
pub mod scan;
mod segment_uses;
mod segments;
mod statistics;
mod stored_table;
mod table;
pub mod write;
mod zone_map;

pub use layout::Layout;
pub use parallel::{ParallelFor, parallel_map};
pub use segment_uses::{Purpose, SegmentUse};
pub use segments::{SegmentRequest, Segments, is_not_fetched, not_fetched};
pub use statistics::{ColumnFacts, ColumnStatistics};
pub use stored_table::StoredTable;
pub use table::{ColumnOrigin, Conversion, Table, TableFile, name_at};
pub use zone_map::ZONE_ROWS;
