//! JSON Lines: one object a line.

mod read;
mod values;
mod write;

pub use read::Json;
pub use write::{JsonWriter, encoder_options};
