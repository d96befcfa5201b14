//! The format's flatbuffers, shared with the layout and file crates. Not part of the stable interface.

use flatbuffers::{Follow, Verifiable, VerifierOptions};
use vortex_buffer::{Result, error};

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, missing_docs, unsafe_code, unsafe_op_in_unsafe_fn, unused)]
#[rustfmt::skip]
mod format_generated;

pub use format_generated::*;

/// The format's limit on tables inside tables.
pub const MAX_DEPTH: usize = 64;

/// Verifies `bytes` as a flatbuffer. `what` names it in the error.
pub fn parse<'a, T: Follow<'a> + Verifiable + 'a>(bytes: &'a [u8], what: &str) -> Result<T::Inner> {
    // Tables may be shared, so a few bytes could stand for a vast tree. These limits keep the work linear.
    let options = VerifierOptions {
        max_depth: MAX_DEPTH,
        max_tables: bytes.len() / 4 + 16,
        max_apparent_size: 16 * bytes.len() + 1024,
        ignore_missing_null_terminator: true,
    };
    flatbuffers::root_with_opts::<T>(&options, bytes).map_err(|cause| {
        error!(
            Corrupt,
            "the {what} does not parse: {}",
            cause.to_string().lines().next().unwrap_or_default()
        )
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
