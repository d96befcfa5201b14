//! Text that a spreadsheet would run as a formula is written behind an apostrophe, which reading removes.

/// Whether `text` gets an apostrophe. Apostrophes that it already has are looked past, so that reading can always
/// remove exactly one.
pub fn needs_guard(text: &str) -> bool {
    match text
        .trim_start_matches('\'')
        .trim_start_matches(' ')
        .as_bytes()
    {
        // A lone sign, or a signed number, does nothing.
        [b'+' | b'-', rest @ ..] => !rest
            .iter()
            .all(|byte| byte.is_ascii_digit() || *byte == b'.'),
        [b'=' | b'@' | b'\t' | b'\r' | b'\n', ..] => true,
        _ => false,
    }
}

#[inline]
pub fn unguard(text: &str) -> &str {
    text.strip_prefix('\'')
        .filter(|rest| needs_guard(rest))
        .unwrap_or(text)
}
