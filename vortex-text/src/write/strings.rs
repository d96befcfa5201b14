//! Spells strings: escaped in JSON, and quoted and guarded where need be in CSV.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::{GenericStringArray, OffsetSizeTrait, StringViewArray};

use super::digits::{push_hexadecimal, push_prefix};
use crate::csv::delimiter::DELIMITERS;
use crate::csv::formula;
use crate::lanes::{self, LANES, is_special_in_json};

/// A string and whatever lies behind it in its buffer, which lets it be read in whole lanes.
#[derive(Clone, Copy)]
pub struct PaddedText<'a> {
    bytes: &'a [u8],
    length: usize,
}

impl<'a> PaddedText<'a> {
    /// Without padding.
    pub fn of(text: &'a [u8]) -> Self {
        Self {
            bytes: text,
            length: text.len(),
        }
    }

    #[inline(always)]
    pub fn in_strings<O: OffsetSizeTrait>(array: &'a GenericStringArray<O>, row: usize) -> Self {
        let offsets = array.value_offsets();
        Self {
            bytes: &array.value_data()[offsets[row].as_usize()..],
            length: (offsets[row + 1] - offsets[row]).as_usize(),
        }
    }

    #[inline(always)]
    pub fn in_views(array: &'a StringViewArray, row: usize) -> Self {
        const LONGEST_INLINE: usize = 12;
        // A view is four words: the length, and then either the string, or its prefix, buffer and offset.
        let view = array.views()[row];
        let length = view as u32 as usize;
        let bytes = if length <= LONGEST_INLINE {
            &array.views().inner()[row * size_of::<u128>() + size_of::<u32>()..]
        } else {
            let buffer = &array.data_buffers()[(view >> 64) as u32 as usize];
            &buffer[(view >> 96) as usize..]
        };
        Self { bytes, length }
    }

    fn text(self) -> &'a [u8] {
        &self.bytes[..self.length]
    }

    /// Appends the bytes up to the first that is special. Takes that one off too and gives it, if there is one.
    #[inline(always)]
    fn copy_until(&mut self, is_special: impl Fn(u8) -> bool, out: &mut Vec<u8>) -> Option<u8> {
        loop {
            let lanes = lanes::load(self.bytes);
            let plain = lanes::find(&lanes, &is_special);
            if plain >= self.length {
                push_prefix(&lanes, self.length, out);
                return None;
            }
            if plain < LANES {
                push_prefix(&lanes, plain, out);
                let found = self.bytes[plain];
                self.skip(plain + 1);
                return Some(found);
            }
            out.extend_from_slice(&lanes);
            self.skip(LANES);
        }
    }

    #[inline(always)]
    fn skip(&mut self, count: usize) {
        self.bytes = &self.bytes[count..];
        self.length -= count;
    }
}

#[inline(always)]
pub fn push_json_string(mut text: PaddedText, out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(byte) = text.copy_until(is_special_in_json, out) {
        push_escape(byte, out);
    }
    out.push(b'"');
}

fn push_escape(byte: u8, out: &mut Vec<u8>) {
    match byte {
        b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
        b'\n' => out.extend_from_slice(b"\\n"),
        b'\r' => out.extend_from_slice(b"\\r"),
        b'\t' => out.extend_from_slice(b"\\t"),
        0x08 => out.extend_from_slice(b"\\b"),
        0x0C => out.extend_from_slice(b"\\f"),
        _ => {
            out.extend_from_slice(b"\\u00");
            push_hexadecimal(&[byte], out);
        }
    }
}

/// The rules for the cells of a CSV file, which its jobs share.
pub struct CellRules {
    pub delimiter: u8,
    pub guard_formulas: bool,
    /// Set once a cell has got an apostrophe.
    pub wrote_guard: AtomicBool,
}

impl CellRules {
    /// Whether numbers and dates can be written without a look at their text.
    pub fn has_usual_delimiter(&self) -> bool {
        DELIMITERS.contains(&self.delimiter)
    }

    /// Appends a string as a cell.
    #[inline(always)]
    pub fn push_text(&self, text: PaddedText, out: &mut Vec<u8>) {
        let start = out.len();
        // Only a string that starts so can be blank or a formula.
        let needs_a_look = matches!(
            text.text().first(),
            None | Some(..=b' ' | b'\'' | b'=' | b'+' | b'-' | b'@')
        );
        if needs_a_look {
            self.push_unusual_text(text, out);
        } else if !self.try_push_bare(text, out) {
            out.truncate(start);
            push_quoted(text, b"", out);
        }
    }

    #[inline(never)]
    fn push_unusual_text(&self, text: PaddedText, out: &mut Vec<u8>) {
        let start = out.len();
        let guard = self.guard_for(text.text());
        out.extend_from_slice(guard);
        let is_blank = text.text().trim_ascii().is_empty();
        if is_blank || guard.contains(&self.delimiter) || !self.try_push_bare(text, out) {
            out.truncate(start);
            push_quoted(text, guard, out);
        }
    }

    /// Appends a string in quotes, though it may need none.
    pub fn push_quoted_text(&self, text: PaddedText, out: &mut Vec<u8>) {
        push_quoted(text, self.guard_for(text.text()), out);
    }

    /// Puts the cell that `out` holds from `start` in quotes, if it needs them. It is no string, and so no formula.
    pub fn quote_from(&self, start: usize, out: &mut Vec<u8>) {
        let cell = &out[start..];
        if !cell.is_empty() && !cell.iter().any(|&byte| self.needs_quotes(byte)) {
            return;
        }
        // Move the cell to the right, last byte first, and double each quote on the way.
        let end = out.len();
        let quotes = memchr::memchr_iter(b'"', cell).count();
        out.resize(end + quotes + 2, b'"');
        let mut target = out.len() - 1;
        for source in (start..end).rev() {
            target -= 1;
            out[target] = out[source];
            if out[source] == b'"' {
                target -= 1;
                out[target] = b'"';
            }
        }
        out[start] = b'"';
    }

    /// Appends `text`, unless it turns out to need quotes. Then a part of it has been appended.
    #[inline(always)]
    fn try_push_bare(&self, mut text: PaddedText, out: &mut Vec<u8>) -> bool {
        text.copy_until(|byte| self.needs_quotes(byte), out)
            .is_none()
    }

    /// Every delimiter that a reader might try is quoted, so that none can split a formula off the end of a value.
    #[inline(always)]
    fn needs_quotes(&self, byte: u8) -> bool {
        let mut is_special = byte == self.delimiter;
        is_special |= (byte == b'"') | (byte == b'\r') | (byte == b'\n');
        for delimiter in DELIMITERS {
            is_special |= byte == delimiter;
        }
        is_special
    }

    /// An apostrophe if a spreadsheet would run `text`, or else nothing.
    fn guard_for(&self, text: &[u8]) -> &'static [u8] {
        if !self.guard_formulas || !str::from_utf8(text).is_ok_and(formula::needs_guard) {
            return b"";
        }
        self.wrote_guard.store(true, Relaxed);
        b"'"
    }
}

fn push_quoted(mut text: PaddedText, guard: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    out.extend_from_slice(guard);
    while text.copy_until(|byte| byte == b'"', out).is_some() {
        out.extend_from_slice(b"\"\"");
    }
    out.push(b'"');
}
