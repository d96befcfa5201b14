//! Text that a spreadsheet would run as a formula is written behind an apostrophe, which reading removes.

use crate::options::ReadOptions;

/// Whether `text` gets an apostrophe. Apostrophes that it already has are looked past, so that reading can always
/// remove exactly one.
pub fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches('\'').trim_start_matches(' ');
    match bare.as_bytes() {
        // A lone sign, or a signed number, does nothing.
        [b'+' | b'-', rest @ ..] => !rest
            .iter()
            .all(|byte| byte.is_ascii_digit() || *byte == b'.'),
        [b'=' | b'@' | b'\t' | b'\r' | b'\n', ..] => true,
        _ => false,
    }
}

/// `text` without the apostrophe that writing would have added, unless the user wants it kept.
#[inline]
pub fn unguard<'a>(text: &'a str, options: &ReadOptions) -> &'a str {
    match text.strip_prefix('\'') {
        Some(rest) if !options.no_formula_guard && needs_guard(rest) => rest,
        _ => text,
    }
}
