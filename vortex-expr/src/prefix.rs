//! Bounds on all the strings that start with some bytes, for statistics that have no room for a whole one.

/// A string that is at or below all that start with `head`. For text it is valid UTF-8, wherever `head` was cut.
pub fn lower_bound(head: &[u8], is_text: bool) -> &[u8] {
    if is_text {
        whole_characters(head).as_bytes()
    } else {
        head
    }
}

/// A string above all that start with `head`, unless that has only the greatest byte or character. For text it is valid
/// UTF-8.
///
/// ```
/// use vortex_expr::prefix::upper_bound;
///
/// assert_eq!(upper_bound(b"ab\xff", false).unwrap(), b"ac");
/// assert_eq!(upper_bound(&"abé".as_bytes()[..3], true).unwrap(), b"ac");
/// assert_eq!(upper_bound(b"\xff", false), None);
/// ```
pub fn upper_bound(head: &[u8], is_text: bool) -> Option<Vec<u8>> {
    if is_text {
        text_above(whole_characters(head))
    } else {
        bytes_above(head)
    }
}

fn whole_characters(head: &[u8]) -> &str {
    head.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// The last character that has a next one becomes that.
fn text_above(prefix: &str) -> Option<Vec<u8>> {
    prefix.char_indices().rev().find_map(|(at, last)| {
        let next = (last..=char::MAX).nth(1)?;
        Some(format!("{}{next}", &prefix[..at]).into_bytes())
    })
}

/// The least bytes that are above all that start with `prefix`.
pub(crate) fn bytes_above(prefix: &[u8]) -> Option<Vec<u8>> {
    let at = prefix.iter().rposition(|&byte| byte < u8::MAX)?;
    let mut above = prefix[..=at].to_vec();
    above[at] += 1;
    Some(above)
}
