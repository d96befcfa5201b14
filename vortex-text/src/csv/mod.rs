//! CSV and TSV.

pub mod delimiter;
mod dialect;
pub mod formula;
mod header;
mod layout;
mod marks;
mod read;
mod records;
mod sample;
mod scanner;

pub use read::Csv;
