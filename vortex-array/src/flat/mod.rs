//! The format's flatbuffers, shared with the layout and file crates. Not part of the stable interface.

use flatbuffers::{Follow, Verifiable, VerifierOptions};
use vortex_buffer::{Result, error};

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, missing_docs, unsafe_code, unsafe_op_in_unsafe_fn, unused)]
#[rustfmt::skip]
mod format_generated;

pub use format_generated::*;

/// The format's limit on tables inside tables.
pub const MAX_DEPTH: usize = 64;

/// A table takes at least this many bytes, so more tables than that allows must be shared.
const LEAST_TABLE_BYTES: usize = 4;
/// How many times its size a flatbuffer may seem to be, with each shared part counted wherever it is used.
const MOST_SHARING: usize = 16;
/// Room for the smallest flatbuffers on top of those two limits.
const SPARE_TABLES: usize = 16;
const SPARE_BYTES: usize = 1024;

/// Verifies `bytes` as a flatbuffer. `what` names it in the error.
pub fn parse<'a, T: Follow<'a> + Verifiable + 'a>(bytes: &'a [u8], what: &str) -> Result<T::Inner> {
    // Tables may be shared, so a few bytes could stand for a vast tree. These limits keep the work linear.
    let options = VerifierOptions {
        max_depth: MAX_DEPTH,
        max_tables: bytes.len() / LEAST_TABLE_BYTES + SPARE_TABLES,
        max_apparent_size: MOST_SHARING * bytes.len() + SPARE_BYTES,
        ignore_missing_null_terminator: true,
    };
    flatbuffers::root_with_opts::<T>(&options, bytes).map_err(|cause| {
        // The lines after the first trace the path through the tables.
        let cause = cause.to_string();
        let cause = cause.lines().next().unwrap_or_default();
        error!(Corrupt, "the {what} does not parse: {cause}")
    })
}

/// The bytes of an optional vector.
pub fn bytes<'a>(vector: Option<flatbuffers::Vector<'a, u8>>) -> &'a [u8] {
    vector.map_or(&[], |vector| vector.bytes())
}

/// Decodes a protobuf message. `what` names it in the error.
pub fn message<M: prost::Message + Default>(bytes: &[u8], what: &str) -> Result<M> {
    M::decode(bytes).map_err(|cause| error!(Corrupt, "{what}: {cause}"))
}
