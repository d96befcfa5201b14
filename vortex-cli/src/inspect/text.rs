//! The report for a terminal.

use std::io::Write;

use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str, truncate_str};
use indicatif::{DecimalBytes, HumanCount};

use super::{Column, Report};
use crate::output::StandardOutput;
use crate::report::printable;

pub const HEADINGS: [&str; 7] = ["column", "type", "size", "ratio", "nulls", "min", "max"];
const MOST_CASCADES: usize = 3;

impl Column {
    pub fn cells(&self) -> [String; 7] {
        [
            self.name.clone(),
            format!(
                "{}{}",
                self.dtype,
                if self.sorted { ", sorted" } else { "" }
            ),
            DecimalBytes(self.bytes).to_string(),
            self.ratio
                .map(|ratio| format!("{ratio:.1}"))
                .unwrap_or_default(),
            self.nulls
                .map(|nulls| HumanCount(nulls as u64).to_string())
                .unwrap_or_default(),
            self.min.clone().unwrap_or_default(),
            self.max.clone().unwrap_or_default(),
        ]
    }
}

pub fn print(report: &Report) -> Result<()> {
    let (mut out, fit) = (StandardOutput, |text: &str, width| {
        truncate_str(&printable(text), width, "…").into_owned()
    });
    writeln!(out, "{}: {}", printable(&report.name), report.headline())?;
    for (key, value) in report.metadata.iter().chain(&report.schema_metadata) {
        writeln!(out, "  {} = {}", fit(key, 40), fit(value, 72))?;
    }
    let rows = [HEADINGS.map(String::from)]
        .into_iter()
        .chain(report.columns.iter().map(Column::cells));
    let rows: Vec<_> = rows.map(|cells| cells.map(|cell| fit(&cell, 28))).collect();
    let widths: [usize; 7] = std::array::from_fn(|at| {
        rows.iter()
            .map(|row| measure_text_width(&row[at]))
            .max()
            .unwrap_or(0)
    });
    writeln!(out)?;
    for row in &rows {
        let align = |at| {
            if (2..5).contains(&at) {
                Alignment::Right
            } else {
                Alignment::Left
            }
        };
        let cells: Vec<_> = row
            .iter()
            .enumerate()
            .map(|(at, cell)| pad_str(cell, widths[at], align(at), None))
            .collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    writeln!(out, "\nencodings, by share of each column's bytes")?;
    for (column, row) in report.columns.iter().zip(&rows[1..]) {
        for (at, (cascade, bytes)) in column.encodings.iter().take(MOST_CASCADES).enumerate() {
            let name = pad_str(
                if at == 0 { &row[0] } else { "" },
                widths[0],
                Alignment::Left,
                None,
            );
            writeln!(
                out,
                "{name}  {:3}%  {}",
                100 * bytes / column.bytes.max(1),
                fit(cascade, 160)
            )?;
        }
    }
    Ok(())
}
