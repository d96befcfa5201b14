//! CSV and TSV.

mod block;
pub mod delimiter;
mod dialect;
mod findings;
pub mod formula;
mod header;
mod layout;
mod marks;
mod read;
mod records;
mod sample;
mod scanner;

pub use read::Csv;
