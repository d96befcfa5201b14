//! CSV and TSV.

mod delimiter;
mod dialect;
mod formula;
mod layout;
mod read;
mod records;
mod sample;
mod scanner;
mod write;

pub use read::Csv;
pub use write::CsvWriter;
