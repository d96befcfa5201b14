//! The end of a file, both ways. `docs/format.md` has the picture.

mod build;
mod foreign;
mod parse;
mod wire;

pub use build::FooterDraft;
pub use foreign::{HEAD_BYTES, not_vortex};
pub use parse::{Footer, Parsed, SegmentPlace};
pub use wire::MAGIC;
