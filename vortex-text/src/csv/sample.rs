//! The first rows of a file, from which its dialect and its header are found.

use super::records::{Content, Records, Row};
use super::scanner::Dialect;
use crate::blocks::Block;
use crate::column::is_missing;
use crate::survey::looks_typed;

const SAMPLE_ROWS: usize = 200;

pub struct Sample<'a> {
    pub records: Records<'a>,
    contents: Vec<Content<'a>>,
}

impl<'a> Sample<'a> {
    pub fn new(block: &Block<'a>, dialect: Dialect) -> Self {
        let records = Records::split(block, dialect, SAMPLE_ROWS);
        let cells = records.rows.last().map_or(0, |last| last.cells.end);
        Self {
            contents: (0..cells).map(|cell| records.content(cell)).collect(),
            records,
        }
    }

    pub fn rows(&self) -> &[Row] {
        &self.records.rows
    }

    pub fn text(&self, cell: usize) -> &str {
        &self.contents[cell].text
    }

    pub fn is_quoted(&self, cell: usize) -> bool {
        self.contents[cell].is_quoted
    }

    pub fn extent(&self, row: &Row) -> usize {
        self.records.extent(row)
    }

    /// The trimmed text of one column, in the rows that reach it.
    pub fn column<'s>(
        &'s self,
        rows: &'s [&Row],
        position: usize,
    ) -> impl Iterator<Item = &'s str> {
        let cells = rows
            .iter()
            .filter_map(move |row| row.cells.clone().nth(position));
        cells.map(|cell| self.text(cell).trim_ascii())
    }

    /// Whether a column of `rows` has values, and all are numbers, dates or booleans.
    pub fn is_typed(&self, rows: &[&Row], position: usize) -> bool {
        let values = self.column(rows, position);
        let mut values = values.filter(|text| !is_missing(text)).peekable();
        values.peek().is_some() && values.all(looks_typed)
    }

    /// Whether some cell of `header` is text above nothing but numbers, dates or booleans.
    pub fn names_a_typed_column(&self, header: &Row, below: &[&Row]) -> bool {
        let mut names = header.cells.clone().enumerate();
        names
            .any(|(position, name)| !looks_typed(self.text(name)) && self.is_typed(below, position))
    }
}
