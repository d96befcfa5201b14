//! CSV, TSV and JSON Lines.
//!
//! Text is read twice, both times in parallel blocks: once to find each column's type from all of its values
//! ([`survey`]), and once to build the arrays ([`column`]).

mod blocks;
mod column;
pub mod csv;
mod dates;
pub mod json;
mod message;
mod numbers;
mod options;
mod survey;
mod waves;

pub use options::TextOptions;
