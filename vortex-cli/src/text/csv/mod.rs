//! CSV and TSV.

mod delimiter;
mod formula;
mod layout;
mod read;
mod records;
mod write;

pub use read::open;
pub use write::CsvSink;

/// The delimiters that are recognized unasked. Of two that split a file equally well, the later wins.
const DELIMITERS: [u8; 4] = [b'|', b',', b';', b'\t'];
