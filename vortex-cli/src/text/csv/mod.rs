//! CSV and TSV.

mod delimiter;
mod formula;
mod layout;
mod read;
mod records;
mod write;

pub use read::open;
pub use write::CsvSink;
