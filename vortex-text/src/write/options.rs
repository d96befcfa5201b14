//! The choices in writing text.

use crate::format::{Compression, TextFormat};

/// How a [`TextWriter`](crate::TextWriter) writes.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// The kind of text.
    pub format: TextFormat,
    /// What the text is packed in.
    pub compression: Compression,
    /// The character between cells, in place of CSV's comma or TSV's tab.
    pub delimiter: Option<u8>,
    /// Don't put an apostrophe before a cell that a spreadsheet would run as a formula.
    pub no_formula_guard: bool,
}
