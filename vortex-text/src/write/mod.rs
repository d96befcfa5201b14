//! Writes CSV, TSV and JSON.
//!
//! The [`writer`] cuts batches into jobs of about one [`size`]. Each job spells its [`rows`], a value at a time
//! ([`speller`]), and goes on to their [`compression`].

mod compression;
mod digits;
mod options;
mod rows;
mod size;
mod speller;
mod strings;
mod temporal;
mod writer;

pub use options::WriteOptions;
pub use writer::{Finished, TextWriter};
