//! From DuckDB's filters to one of ours.
//!
//! DuckDB applies its own to the rows that we give it. So ours may keep too many, but must never drop a row that they
//! keep. Whatever might mean something else to us is left out: functions, collations, and casts that round or that
//! depend on the time zone.

mod conditions;
mod literals;
mod subjects;
mod types;

pub use subjects::FilterColumns;
