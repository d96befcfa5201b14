//! Encodes one column of one row group.
//!
//! The crate's encoder takes values one by one, puts a dictionary in the order of appearance, and keeps a dictionary
//! that does not pay. This one sees a whole chunk at once, and works on its leaves and pages side by side.
//!
//! `levels` walks down to each leaf, `values` gathers what is there, and `dictionary` numbers it if it repeats. `chunk`
//! makes pages of that, in the encodings of `plain` and `hybrid`, and `statistics` describes them.

mod chunk;
mod dictionary;
mod hybrid;
mod levels;
mod plain;
mod statistics;
mod values;

use anyhow::Result;
use arrow_array::ArrayRef;
use arrow_schema::Field;
use parquet::schema::types::ColumnDescPtr;

pub use self::chunk::EncodedChunk;

/// A chunk for each of the `leaves` of a column, whose rows are `arrays` in turn.
pub fn encode_column(
    field: &Field,
    arrays: &[ArrayRef],
    leaves: &[ColumnDescPtr],
) -> Result<Vec<EncodedChunk>> {
    levels::map_leaves(field, arrays, leaves, values::encode_leaf)
}
