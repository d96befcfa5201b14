//! Finds a file's delimiter and header from its first rows.

use std::collections::HashSet;
use std::fs::File;

use anyhow::{Context, Result, bail, ensure};

use super::delimiter::{self, SAMPLE_ROWS};
use super::formula;
use super::records::{Dialect, Records, Row};
use crate::report::note;
use crate::text::TextOptions;
use crate::text::blocks::{Blocks, line_breaks, whole_lines};
use crate::text::survey::looks_typed;

pub struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// The number of columns up to the last that has a name. Later ones are dropped if they hold nothing.
    pub named: usize,
    pub lines_above_data: usize,
    /// Even names that need no quotes have them.
    pub quotes_needlessly: bool,
}

impl Layout {
    pub fn detect(file: &File, usual_delimiter: u8, options: &TextOptions) -> Result<Self> {
        let mut blocks = Blocks::new(file, options, options.skip_rows.unwrap_or(0), whole_lines)?;
        let mut block = blocks
            .next()
            .context("there is no header row: the input is empty")??;
        let delimiter = delimiter::detect(&mut block, usual_delimiter, options)?;
        let mut dialect = Dialect {
            delimiter,
            padded: false,
        };
        let mut sample = Records::split(&block, dialect, SAMPLE_ROWS);

        let header = find_header(&sample, options)?;
        let mut later_cells = sample.rows[header].cells.clone().skip(1).peekable();
        let follows_space = |cell| !sample.is_quoted(cell) && sample.text(cell).starts_with(' ');
        if later_cells.peek().is_some() && later_cells.all(follows_space) {
            dialect.padded = true;
            sample = Records::split(&block, dialect, SAMPLE_ROWS);
        }
        let header = sample
            .rows
            .get(header)
            .context("the header's quotes are never closed")?;

        let cells = header.cells.clone();
        if options.no_header {
            let names = unique_names(cells.map(|_| ""));
            return Ok(Self {
                dialect,
                names,
                named: sample.extent(header),
                lines_above_data: header.line - 1,
                quotes_needlessly: false,
            });
        }
        let names = unique_names(cells.clone().map(|cell| {
            let name = if sample.is_quoted(cell) {
                sample.text(cell)
            } else {
                sample.text(cell).trim()
            };
            if options.no_formula_guard {
                name
            } else {
                formula::unguard(name)
            }
        }));
        let is_word = |text: &str| {
            text.starts_with(char::is_alphabetic)
                && text.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        Ok(Self {
            dialect,
            names,
            named: sample.extent(header).max(1),
            lines_above_data: header.line
                + cells
                    .clone()
                    .map(|cell| line_breaks(sample.text(cell).as_bytes()))
                    .sum::<usize>(),
            quotes_needlessly: cells.clone().any(|cell| {
                sample.is_quoted(cell)
                    && is_word(sample.text(cell))
                    && !looks_typed(sample.text(cell))
            }),
        })
    }
}

/// The position of the header among the rows: the first that is about as wide as the table.
fn find_header(sample: &Records, options: &TextOptions) -> Result<usize> {
    let rows = &sample.rows;
    let is_blank = |row: &Row| sample.extent(row) == 0 && !sample.is_quoted(row.cells.start);
    let Some(first) = rows.iter().position(|row| !is_blank(row)) else {
        match sample.open_quote {
            Some(line) => bail!("line {line}: a quote is never closed"),
            None => bail!("there is no header row: the input is blank"),
        }
    };
    if options.skip_rows.is_some() || options.no_header {
        return Ok(first);
    }

    let mut extents: Vec<_> = rows
        .iter()
        .map(|row| sample.extent(row))
        .filter(|&extent| extent > 0)
        .collect();
    extents.sort_unstable();
    // The upper quartile, since a few rows may be too long and many may end in empty cells.
    let width = extents.get(extents.len() * 3 / 4).copied().unwrap_or(0);
    let is_comment =
        |row: &Row| sample.text(row.cells.start).starts_with('#') && row.cells.len() < width;
    let is_title = |row: &Row| is_comment(row) || sample.extent(row) < width.min(2);
    let mut header = first
        + rows[first..]
            .iter()
            .position(|row| !is_title(row))
            .unwrap_or(0);
    // Details such as "Exported,2024-05-01" are told from a header by the blank row that sets them off.
    if let Some(wide) = rows.iter().position(|row| sample.extent(row) >= width)
        && wide > header
        && is_blank(&rows[wide - 1])
    {
        header = wide;
    }

    let Row { line, cells } = &rows[header];
    let is_value = |cell| !sample.is_quoted(cell) && looks_typed(sample.text(cell));
    let skip = line - 1;
    if header == first {
        let advice = format!("use --no-header, or --skip-rows {skip} if they are names");
        ensure!(
            !cells.clone().all(is_value),
            "line {line}: the first row holds values, not column names; {advice}"
        );
    } else {
        let advice =
            format!("use --skip-rows {skip} if so, or else the number of lines above the header");
        ensure!(
            !cells.clone().skip(1).all(is_value),
            "line {line}: this may be a header under a title; {advice}"
        );
        note(format_args!(
            "took line {line} for the header and skipped what is above it; see --skip-rows"
        ));
    }
    Ok(header)
}

/// Names the unnamed columns by position, and numbers those whose name is taken.
fn unique_names<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let in_header: HashSet<&str> = names.clone().collect();
    let mut taken = HashSet::new();
    let unique = names.zip(1..).map(|(name, position)| {
        let mut unique = if name.is_empty() {
            format!("column_{position}")
        } else {
            name.to_owned()
        };
        while taken.contains(&unique) || (unique != name && in_header.contains(unique.as_str())) {
            unique = format!("{unique}_{position}");
        }
        if !name.is_empty() && unique != name {
            note(format_args!(
                "two columns are named {name:?}, so column {position} is now {unique:?}"
            ));
        }
        taken.insert(unique.clone());
        unique
    });
    unique.collect()
}
