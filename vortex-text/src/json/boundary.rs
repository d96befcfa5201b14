//! Finds where a block of whole rows can end. One thread does this for all the others, so it looks at as little as
//! it can.
//!
//! A cut always leaves some bytes behind it, so that the last block can tell whether the input ends as it should.

use memchr::memrchr2;

use super::cursor::{line_length, starts_comment};
use crate::lanes::{is_special_in_json, run_length};

/// For rows that follow each other, as in JSON Lines.
pub fn in_sequence(bytes: &[u8]) -> usize {
    // No string holds a line break, and within a row a comma would have to stand between two brackets like these.
    let mut before = bytes;
    while let Some(line_end) = memrchr2(b'\n', b'\r', before) {
        before = before[..line_end].trim_ascii_end();
        let behind = bytes[line_end..].trim_ascii_start();
        if let (Some(b'}' | b']'), Some(b'{' | b'[')) = (before.last(), behind.first()) {
            return bytes.len() - behind.len();
        }
    }
    last_row_start(bytes, AtClosing::GoOn)
}

/// For the rows of an array, which other arrays of rows may follow.
pub fn in_array(bytes: &[u8]) -> usize {
    last_row_start(bytes, AtClosing::GoOn)
}

/// For the rows of an array within an object. The last block gets all that follows the array.
pub fn in_wrapped_array(bytes: &[u8]) -> usize {
    last_row_start(bytes, AtClosing::Stop)
}

/// What to do at the bracket that ends the rows.
#[derive(PartialEq)]
enum AtClosing {
    GoOn,
    Stop,
}

/// Follows the strings and brackets from the start of a row, to find the last place between two rows.
fn last_row_start(bytes: &[u8], at_closing: AtClosing) -> usize {
    let mut cut = 0;
    let mut is_between_arrays = false;
    let mut position = 0;
    while let Some(&byte) = bytes.get(position) {
        let rest = &bytes[position..];
        if !is_between_arrays && matches!(byte, b',' | b'{' | b'[') {
            cut = position;
        }
        position += match byte {
            b']' if at_closing == AtClosing::Stop => break,
            b']' => {
                is_between_arrays = true;
                1
            }
            b'[' if is_between_arrays => {
                is_between_arrays = false;
                1
            }
            b'{' | b'[' => container_length(rest),
            b'"' => string_length(rest),
            _ if starts_comment(rest) => line_length(rest),
            _ => 1,
        };
    }
    cut
}

/// The length of the object or array that `bytes` start with, or at least their own length if it goes on.
fn container_length(bytes: &[u8]) -> usize {
    let mut depth = 1;
    let mut length = 1;
    while depth > 0 && length < bytes.len() {
        length += run_length(&bytes[length..], is_quote_or_bracket);
        match bytes.get(length) {
            Some(b'"') => length += string_length(&bytes[length..]),
            Some(b'{' | b'[') => {
                depth += 1;
                length += 1;
            }
            _ => {
                depth -= 1;
                length += 1;
            }
        }
    }
    length
}

#[inline(always)]
fn is_quote_or_bracket(byte: u8) -> bool {
    // Square and curly brackets differ in the same bit as upper and lower case.
    let folded = byte | (b'[' ^ b'{');
    (byte == b'"') | (folded == b'{') | (folded == b'}')
}

/// The same for a string. A line break ends a broken one.
#[inline(always)]
fn string_length(bytes: &[u8]) -> usize {
    let mut length = 1;
    while length < bytes.len() {
        length += run_length(&bytes[length..], is_special_in_json);
        if bytes.get(length) != Some(&b'\\') {
            return length + 1;
        }
        length += 2;
    }
    length
}
