//! Splits a block into rows and cells, and takes the quotes off a cell.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr2;

use super::scanner::{Dialect, Escape, Padding, Scanner};
use crate::bits::push_positions;
use crate::blocks::{Block, line_breaks};
use crate::lanes::run_length;
use crate::window::Window;

/// A guess at a cell's size, its delimiter included, to reserve room for a block's cells.
const BYTES_PER_CELL: usize = 4;

/// The rows of a block. A cell is named by its position among all of the block's cells.
pub struct Records<'a> {
    text: &'a str,
    dialect: Dialect,
    /// Where each cell starts. It ends one byte before the next, so no row has the cell between a CR and its LF.
    starts: Vec<u32>,
    pub rows: Vec<Row>,
    /// The line of a quote that is never closed.
    pub open_quote: Option<usize>,
}

pub struct Row {
    pub line: usize,
    pub cells: Range<usize>,
}

/// What a cell holds.
pub struct Content<'a> {
    pub text: Cow<'a, str>,
    pub is_quoted: bool,
}

impl<'a> Records<'a> {
    /// Splits up to `limit` rows. A blank line is a row of one empty cell.
    pub fn split(block: &Block<'a>, dialect: Dialect, limit: usize) -> Self {
        let bytes = block.text.as_bytes();
        let mut starts = Vec::new();
        if limit == usize::MAX {
            starts.reserve(bytes.len() / BYTES_PER_CELL);
        }
        starts.push(0);
        let mut rows = Vec::new();
        let mut line = block.first_line;
        let mut row_line = line;
        let mut row_start = 0;

        // Every separator starts a cell. The few that are line breaks also end a row.
        let mut scanner = Scanner::new(bytes, dialect);
        while rows.len() < limit
            && let Some(marks) = scanner.next()
        {
            let cells_before = starts.len();
            let after = marks.start as u32 + 1;
            push_positions(&mut starts, marks.separators, after);

            let mut breaks = marks.line_breaks;
            while breaks != 0 {
                let bit = breaks.trailing_zeros();
                breaks &= breaks - 1;
                let ends_crlf = bytes[..=marks.start + bit as usize].ends_with(b"\r\n");
                line += usize::from(!ends_crlf);
                if marks.quoted >> bit & 1 == 1 {
                    continue;
                }
                let earlier = marks.separators & ((1 << bit) - 1);
                let row_end = cells_before + earlier.count_ones() as usize;
                if !ends_crlf {
                    rows.push(Row {
                        line: row_line,
                        cells: row_start..row_end,
                    });
                }
                row_line = line;
                row_start = row_end;
            }
        }

        let mut open_quote = None;
        if rows.len() < limit && scanner.is_in_quotes() {
            let open_cell = starts[starts.len() - 1] as usize;
            open_quote = Some(block.first_line + line_breaks(&bytes[..open_cell]));
        }
        rows.truncate(limit);
        Self {
            text: block.text,
            dialect,
            starts,
            rows,
            open_quote,
        }
    }

    /// A cell as the file spells it.
    #[inline(always)]
    pub fn raw(&self, cell: usize) -> &'a str {
        let start = self.starts[cell] as usize;
        let end = self.starts[cell + 1] as usize - 1;
        &self.text[start..end]
    }

    /// The same, for the parsers of numbers.
    #[inline(always)]
    pub fn window(&self, cell: usize) -> Window<'a> {
        let start = self.starts[cell] as usize;
        let end = self.starts[cell + 1] as usize - 1;
        Window::new(&self.text.as_bytes()[start..], end - start)
    }

    /// A cell without its padding and its quotes.
    #[inline]
    pub fn content(&self, cell: usize) -> Content<'a> {
        let mut text = self.raw(cell);
        let mut cell_proper = text;
        if self.dialect.padding != Padding::None {
            cell_proper = text.trim_start_matches(' ');
            text = self.without_padding(cell);
        }
        match self.unquoted(cell_proper) {
            Some(text) => Content {
                text,
                is_quoted: true,
            },
            None => Content {
                text: text.into(),
                is_quoted: false,
            },
        }
    }

    fn without_padding(&self, cell: usize) -> &'a str {
        let text = self.raw(cell);
        if self.dialect.padding == Padding::Around {
            return text.trim_matches(' ');
        }
        let before = &self.text.as_bytes()[..self.starts[cell] as usize];
        match text.strip_prefix(' ') {
            Some(rest) if before.last() == Some(&self.dialect.delimiter) => rest,
            _ => text,
        }
    }

    /// `None` unless `text` is one quoted value. In `"Hi" she said`, the quotes are part of the value.
    #[inline]
    fn unquoted(&self, text: &'a str) -> Option<Cow<'a, str>> {
        let inner = within_quotes(text)?;
        // Backslashes may first show far below the rows that the dialect was found from.
        unescaped(inner, self.dialect.escape).or_else(|| unescaped(inner, Escape::Backslash))
    }

    pub fn text(&self, cell: usize) -> Cow<'a, str> {
        self.content(cell).text
    }

    pub fn is_quoted(&self, cell: usize) -> bool {
        self.content(cell).is_quoted
    }

    /// Whether a cell starts with a quote, and yet is no quoted value of the dialect.
    pub fn is_misquoted(&self, cell: usize) -> bool {
        let text = self.raw(cell);
        match within_quotes(text) {
            Some(inner) => unescaped(inner, self.dialect.escape).is_none(),
            None => text.starts_with('"'),
        }
    }

    /// Whether a cell runs over several lines on the strength of a quote that does not enclose it.
    pub fn swallows_lines(&self, cell: usize) -> bool {
        memchr2(b'\n', b'\r', self.raw(cell).as_bytes()).is_some() && !self.is_quoted(cell)
    }

    /// The number of cells up to the last that holds anything.
    pub fn extent(&self, row: &Row) -> usize {
        let holds_anything = |cell| !self.text(cell).trim_ascii().is_empty();
        let last = row.cells.clone().rposition(holds_anything);
        last.map_or(0, |last| last + 1)
    }
}

#[inline]
fn within_quotes(text: &str) -> Option<&str> {
    text.strip_prefix('"')?.trim_ascii_end().strip_suffix('"')
}

/// Removes the escape before each quote, and before itself. `None` if a quote has none.
#[inline]
fn unescaped(mut rest: &str, escape: Escape) -> Option<Cow<'_, str>> {
    let escape = match escape {
        Escape::Doubled => b'"',
        Escape::Backslash => b'\\',
    };
    // Most quoted cells are short, and have nothing to remove.
    if run_length(rest.as_bytes(), |byte| (byte == b'"') | (byte == escape)) == rest.len() {
        return Some(rest.into());
    }
    let mut text = String::with_capacity(rest.len());
    while let Some(at) = memchr2(b'"', escape, rest.as_bytes()) {
        let kept = match rest.as_bytes()[at..] {
            [first, second, ..] if first == escape && (second == b'"' || second == escape) => {
                at + 1
            }
            [b'"', ..] => return None,
            _ => at,
        };
        text.push_str(&rest[..at]);
        text.push_str(&rest[kept..=kept]);
        rest = &rest[kept + 1..];
    }
    Some((text + rest).into())
}
