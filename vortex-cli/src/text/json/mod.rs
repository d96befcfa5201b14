//! JSON Lines: one object a line.

mod read;
mod values;
mod write;

pub use read::open;
pub use write::{JsonSink, encoder_options};
