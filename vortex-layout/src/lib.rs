//! How a table is laid out in segments, and the state machines that scan and write it. Nothing here does I/O.
//!
//! A [`Table`] is a file's parsed footer. A [`scan::Plan`] cuts a query into [`scan::Split`]s, and stepping a split
//! gives a batch, or says that its [`Segments`] lack something. [`write`](mod@write) goes the other way.

mod layout;
mod read;
pub mod scan;
mod statistics;
mod table;
pub mod write;
mod zones;

pub use layout::{Layout, Part, Purpose};
pub use read::{Segments, Want};
pub use statistics::{ColumnFacts, ColumnStatistics};
pub use table::Table;
pub use zones::ZONE_ROWS;
