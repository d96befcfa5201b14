//! How messages quote a file.

const EXCERPT_BYTES: usize = 40;

/// A value as a message shows it: quoted, and cut if it is long.
pub fn excerpt(text: &str) -> String {
    let end = text.floor_char_boundary(EXCERPT_BYTES);
    let ellipsis = if end < text.len() { "…" } else { "" };
    format!("{:?}{ellipsis}", &text[..end])
}
