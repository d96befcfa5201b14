//! Splits a block into rows and cells, and remembers which were quoted.

use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder};
use memchr::{memchr, memchr_iter};

use crate::text::blocks::{Block, line_breaks, whole_lines};

/// A guess at a cell's size, its delimiter included, to reserve room for a block's cells.
const BYTES_PER_CELL: usize = 4;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    /// A space follows each delimiter, and is no part of the value.
    pub padded: bool,
}

impl Dialect {
    /// How much of `bytes` is whole records: up to the last line break outside quotes.
    pub fn whole_records(self, bytes: &[u8]) -> usize {
        // Step from one stretch outside quotes to the next. Each may move the end to its last line break.
        let mut end = 0;
        let mut outside = 0;
        loop {
            let opening = memchr_iter(b'"', &bytes[outside..])
                .map(|at| outside + at)
                .find(|&at| self.opens_quote(&bytes[..at], outside));
            // With the quote in the stretch, a CR just before it is known to have no LF.
            let stretch_end = opening.map_or(bytes.len(), |at| at + 1);
            let length = whole_lines(&bytes[outside..stretch_end]);
            if length > 0 {
                end = outside + length;
            }
            let Some(quoted_length) = memchr(b'"', &bytes[stretch_end..]) else {
                return end;
            };
            outside = stretch_end + quoted_length + 1;
        }
    }

    /// A quote counts at the start of a cell, and straight after a closing quote, where it is a doubled one.
    fn opens_quote(self, before: &[u8], outside: usize) -> bool {
        match *before {
            _ if before.len() == outside => true,
            [.., delimiter, b' '] if self.padded && delimiter == self.delimiter => true,
            [.., last] => last == self.delimiter || last == b'\n' || last == b'\r',
            [] => true,
        }
    }
}

/// The rows of a block. A cell is named by its position among all of the block's cells.
pub struct Records<'a> {
    block: &'a str,
    /// The text of the quoted cells, end to end.
    unquoted: String,
    cells: Vec<Span>,
    pub rows: Vec<Row>,
    /// The line of a quote that is never closed.
    pub open_quote: Option<usize>,
}

/// Where a cell's text is: in `unquoted` if it was quoted, and else in the block.
struct Span {
    start: u32,
    end: u32,
    quoted: bool,
}

pub struct Row {
    pub line: usize,
    pub cells: Range<usize>,
}

impl<'a> Records<'a> {
    /// Splits up to `limit` rows. A blank line is a row of one empty cell.
    pub fn split(block: &'a Block, dialect: Dialect, limit: usize) -> Self {
        let bytes = block.text.as_bytes();
        let mut quoted_cells = QuotedCells::new(dialect);
        let mut cells = Vec::with_capacity(bytes.len() / BYTES_PER_CELL);
        let mut rows = Vec::new();
        let mut open_quote = None;
        let mut line = block.first_line;
        let mut row = Row { line, cells: 0..0 };
        let ends_cell = |&byte: &u8| byte == dialect.delimiter || byte == b'\n' || byte == b'\r';

        // Each turn takes one cell, and the delimiter or the line break behind it.
        let mut start = 0;
        while start < bytes.len() && rows.len() < limit {
            let input = &bytes[start..];
            let length;
            let mut quoted_span = None;
            if input[0] == b'"' {
                let Some(cell) = quoted_cells.read(input) else {
                    open_quote = Some(line);
                    break;
                };
                length = cell.length;
                quoted_span = cell.span;
                line += line_breaks(&input[..length]);
            } else {
                let end = input.iter().position(ends_cell);
                length = end.expect("a block ends with a line break");
            }
            cells.push(quoted_span.unwrap_or(Span {
                start: start as u32,
                end: (start + length) as u32,
                quoted: false,
            }));

            let after = &input[length..];
            start += length + 1;
            if after[0] == dialect.delimiter {
                let has_padding = dialect.padded && after.get(1) == Some(&b' ');
                start += usize::from(has_padding);
            } else {
                let has_line_feed = after.starts_with(b"\r\n");
                start += usize::from(has_line_feed);
                line += 1;
                row.cells.end = cells.len();
                rows.push(row);
                row = Row {
                    line,
                    cells: cells.len()..cells.len(),
                };
            }
        }
        Self {
            block: &block.text,
            unquoted: quoted_cells.into_text(),
            cells,
            rows,
            open_quote,
        }
    }

    #[inline]
    pub fn text(&self, cell: usize) -> &str {
        let Span { start, end, quoted } = self.cells[cell];
        let text = if quoted { &self.unquoted } else { self.block };
        &text[start as usize..end as usize]
    }

    pub fn is_quoted(&self, cell: usize) -> bool {
        self.cells[cell].quoted
    }

    /// The number of cells up to the last that holds anything.
    pub fn extent(&self, row: &Row) -> usize {
        row.cells
            .clone()
            .rposition(|cell| !self.text(cell).trim_ascii().is_empty())
            .map_or(0, |last| last + 1)
    }
}

/// Collects the text of quoted cells.
struct QuotedCells {
    parser: csv_core::Reader,
    /// Room for the rest of the block, of which `length` bytes are filled.
    text: Vec<u8>,
    length: usize,
}

/// A cell that starts with a quote.
struct QuotedCell {
    /// Its bytes in the block, quotes included.
    length: usize,
    /// `None` if text follows the closing quote, since the quotes are then part of the value.
    span: Option<Span>,
}

impl QuotedCells {
    fn new(dialect: Dialect) -> Self {
        Self {
            parser: ReaderBuilder::new().delimiter(dialect.delimiter).build(),
            text: Vec::new(),
            length: 0,
        }
    }

    /// Reads the cell that starts `input`. `None` if its quote is never closed.
    fn read(&mut self, input: &[u8]) -> Option<QuotedCell> {
        if self.text.is_empty() {
            self.text = vec![0; input.len()];
        }
        self.parser.reset();
        let (result, read, written) = self.parser.read_field(input, &mut self.text[self.length..]);
        if !matches!(result, ReadFieldResult::Field { .. }) {
            return None;
        }
        // The parser also took the byte that ends the cell, and copied any spaces behind the closing quote.
        let cell = &input[..read - 1];
        let trimmed = cell.trim_ascii_end();
        let spaces = cell.len() - trimmed.len();
        let mut span = None;
        if trimmed.ends_with(b"\"") {
            let start = self.length as u32;
            self.length += written - spaces;
            span = Some(Span {
                start,
                end: self.length as u32,
                quoted: true,
            });
        }
        Some(QuotedCell {
            length: cell.len(),
            span,
        })
    }

    fn into_text(mut self) -> String {
        self.text.truncate(self.length);
        String::from_utf8(self.text).expect("only ASCII was taken out of valid text")
    }
}
