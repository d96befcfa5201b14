//! Zstandard frames of numbers, or of strings that each follow their length.
//!
//! `frames` has the stored form and decompresses one frame, `strings` makes rows of those, and `write` compresses.

mod frames;
mod strings;
mod write;

use vortex_array::{Array, Form, Result, Stored};
pub(crate) use write::{ZstdAttempt, ZstdSettings};

use self::frames::ZstdFrames;
use self::strings::ZstdStrings;
use super::paged::{PageStarts, Paged};
use super::spread::over_valid_rows;

pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
    let frames = ZstdFrames::load(node)?;
    let dtype = node.dtype.clone();
    if dtype.form() == Form::Strings {
        return over_valid_rows(node, ZstdStrings::of(dtype, frames));
    }
    let width = node.ptype(|_| true)?.width();
    let listed = frames.listed().iter();
    let starts = PageStarts::new(listed.map(|frame| frame.bytes as usize / width));
    over_valid_rows(node, Paged::of(dtype, starts, frames))
}
