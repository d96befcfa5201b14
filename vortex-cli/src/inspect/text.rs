//! The summary for a terminal.

use std::io::Write;

use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str, truncate_str};

use super::summary::{HEADINGS, NUMBER_HEADINGS, Summary, TYPE_HEADING};
use crate::output::StandardOutput;
use crate::report::printable;

const MOST_CASCADES: usize = 3;
/// Longer texts are cut to these widths.
const KEY_WIDTH: usize = 40;
const VALUE_WIDTH: usize = 72;
const CELL_WIDTH: usize = 28;
const TYPE_WIDTH: usize = 60;
const CASCADE_WIDTH: usize = 160;

fn fit(text: &str, width: usize) -> String {
    truncate_str(&printable(text), width, "…").into_owned()
}

pub fn print(summary: &Summary) -> Result<()> {
    let mut out = StandardOutput;
    writeln!(out, "{}: {}", printable(&summary.name), summary.headline())?;
    for (key, value) in summary.all_metadata() {
        writeln!(
            out,
            "  {} = {}",
            fit(key, KEY_WIDTH),
            fit(value, VALUE_WIDTH)
        )?;
    }

    let mut rows = vec![HEADINGS.map(String::from)];
    for column in &summary.columns {
        let mut cells = column.cells();
        for (at, cell) in cells.iter_mut().enumerate() {
            let is_type = at == TYPE_HEADING;
            *cell = fit(cell, if is_type { TYPE_WIDTH } else { CELL_WIDTH });
        }
        rows.push(cells);
    }
    let mut widths = [0; HEADINGS.len()];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = measure_text_width(cell).max(*width);
        }
    }
    writeln!(out)?;
    for row in &rows {
        let mut cells = Vec::new();
        for (at, cell) in row.iter().enumerate() {
            let alignment = if NUMBER_HEADINGS.contains(&at) {
                Alignment::Right
            } else {
                Alignment::Left
            };
            cells.push(pad_str(cell, widths[at], alignment, None));
        }
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }

    let indexes = summary.indexes();
    if !indexes.is_empty() {
        writeln!(out, "\nindexes")?;
    }
    for (name, description) in indexes {
        let name = fit(name, CELL_WIDTH);
        let name = pad_str(&name, widths[0], Alignment::Left, None);
        writeln!(out, "{name}  {description}")?;
    }

    writeln!(out, "\nencodings, by share of each column's bytes")?;
    for (column, row) in summary.columns.iter().zip(&rows[1..]) {
        for (at, (cascade, bytes)) in column.encodings.iter().take(MOST_CASCADES).enumerate() {
            let name = if at == 0 { &row[0] } else { "" };
            let name = pad_str(name, widths[0], Alignment::Left, None);
            let percent = 100 * bytes / column.bytes.max(1);
            writeln!(out, "{name}  {percent:3}%  {}", fit(cascade, CASCADE_WIDTH))?;
        }
    }
    Ok(())
}
