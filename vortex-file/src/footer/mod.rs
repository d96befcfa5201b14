//! The end of a file, both ways. `docs/format.md` has the picture.

mod build;
mod parse;
mod wire;

pub use build::FooterDraft;
pub use parse::{Footer, Parsed, SegmentPlace};
pub use wire::MAGIC;
