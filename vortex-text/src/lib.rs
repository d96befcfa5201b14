//! CSV, TSV and JSON, to and from Arrow.
//!
//! Write with a [`TextWriter`], and read with a [`TextTable`]. That reads text as people save it, and gives each column
//! a type that holds all of its values. Where a file can be read in two ways, the error names the line, the cause and
//! the option that settles it.
//!
//! An input is cut into blocks of whole records, which threads turn into batches. Each value is checked as it is
//! parsed, so a guess at the types is borne out, or corrected, by the pass that uses it.

mod background;
mod batches;
mod bits;
mod blocks;
mod builder;
mod column;
mod copies;
mod csv;
mod dates;
mod decoder;
mod error;
mod format;
mod input;
mod jobs;
mod json;
mod lanes;
mod numbers;
mod options;
mod ordered;
mod passes;
mod shortcut;
mod survey;
mod syntax;
mod table;
mod window;
mod write;

#[doc(hidden)]
pub use background::Job;
pub use batches::Batches;
pub use copies::TemporaryCopy;
pub use encoding_rs::Encoding;
pub use error::{Error, Result};
pub use format::{Compression, TextFormat};
pub use input::TextInput;
pub use numbers::DecimalMark;
pub use options::{GivenType, ReadOptions, parse_delimiter, parse_encoding};
pub use table::TextTable;
pub use write::{Finished, TextWriter, WriteOptions};
