//! Finds how a file pads its cells and escapes its quotes.

use memchr::memmem;

use super::records::{Records, Row};
use super::sample::Sample;
use super::scanner::{Dialect, Escape, Padding};
use crate::blocks::Block;

/// Quotes are taken to be doubled, unless that leaves cells of `block` misquoted and backslashes leave none.
pub fn escape(block: &Block, dialect: Dialect) -> Escape {
    let has_misquoted_cell = |escape| {
        let records = Records::split(block, Dialect { escape, ..dialect }, usize::MAX);
        let mut cells = records.rows.iter().flat_map(|row| row.cells.clone());
        cells.any(|cell| records.is_misquoted(cell))
    };
    if memmem::find(block.text.as_bytes(), br#"\""#).is_some()
        && has_misquoted_cell(Escape::Doubled)
        && !has_misquoted_cell(Escape::Backslash)
    {
        return Escape::Backslash;
    }
    Escape::Doubled
}

/// The padding that the header shows, which is the row at `position`. `sample` was split without any.
pub fn padding(sample: &Sample, position: usize) -> Padding {
    let header = &sample.rows()[position];
    let below = &sample.rows()[position + 1..];
    let names: Vec<&str> = raw_cells(sample, header).collect();
    if names.len() == 1 {
        return Padding::None;
    }
    let has_space_after = names[1..].iter().all(|name| name.starts_with(' '));
    let has_space_before = names[..names.len() - 1]
        .iter()
        .all(|name| name.ends_with(' '));
    let has_any_space = names.iter().any(|name| name.trim_matches(' ') != *name);

    if (has_space_before && has_space_after) || (has_any_space && is_aligned(sample, header, below))
    {
        Padding::Around
    } else if has_space_after {
        Padding::After
    } else {
        Padding::None
    }
}

fn raw_cells<'a>(sample: &'a Sample, row: &Row) -> impl Iterator<Item = &'a str> + use<'a> {
    row.cells.clone().map(|cell| sample.records.raw(cell))
}

/// Whether the delimiters of the rows `below` stand under those of the header.
fn is_aligned(sample: &Sample, header: &Row, below: &[Row]) -> bool {
    let widths = |row: &Row| {
        let delimited = raw_cells(sample, row).take(row.cells.len() - 1);
        delimited.map(|cell| cell.chars().count())
    };
    let mut filled = below.iter().filter(|row| sample.extent(row) > 0).peekable();
    filled.peek().is_some() && filled.all(|row| widths(row).eq(widths(header)))
}
