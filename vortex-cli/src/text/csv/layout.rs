//! Finds a file's dialect, its header and the names of its columns, from its first rows.

use std::collections::HashSet;
use std::fs::File;

use anyhow::{Context, Result, bail, ensure};

use super::delimiter::{self, SAMPLE_ROWS};
use super::formula;
use super::records::{Dialect, Records, Row};
use crate::report::note;
use crate::text::blocks::{Blocks, line_breaks, whole_lines};
use crate::text::options::TextOptions;
use crate::text::survey::looks_typed;

/// A title fills one cell, so a row that fills this many is none.
const NARROWEST_HEADER: usize = 2;

pub struct CsvLayout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// The number of columns up to the last that has a name. Later ones are dropped if they hold nothing.
    pub named: usize,
    pub lines_above_data: usize,
    /// Even names that need no quotes have them.
    pub quotes_needlessly: bool,
}

impl CsvLayout {
    pub fn detect(file: &File, usual_delimiter: u8, options: &TextOptions) -> Result<Self> {
        let mut blocks = Blocks::new(file, options, options.skip_rows.unwrap_or(0), whole_lines)?;
        let mut block = blocks
            .next()
            .context("there is no header row: the input is empty")??;
        let mut dialect = Dialect {
            delimiter: delimiter::detect(&mut block, usual_delimiter, options)?,
            padded: false,
        };
        let mut sample = Records::split(&block, dialect, SAMPLE_ROWS);

        let position = find_header(&sample, options)?;
        if is_padded(&sample, &sample.rows[position]) {
            // A quote behind the padding now opens a cell, so the rows may fall differently.
            dialect.padded = true;
            sample = Records::split(&block, dialect, SAMPLE_ROWS);
        }
        let header = sample.rows.get(position);
        let header = header.context("the header's quotes are never closed")?;

        if options.no_header {
            return Ok(Self {
                dialect,
                names: unique_names(&vec![""; header.cells.len()]),
                named: sample.extent(header),
                lines_above_data: header.line - 1,
                quotes_needlessly: false,
            });
        }
        let mut names = Vec::new();
        let mut last_line = header.line;
        let mut quotes_needlessly = false;
        for cell in header.cells.clone() {
            let text = sample.text(cell);
            let is_quoted = sample.is_quoted(cell);
            let name = if is_quoted { text } else { text.trim() };
            names.push(formula::unguard(name, options));
            last_line += line_breaks(text.as_bytes());
            quotes_needlessly |= is_quoted && needs_no_quotes(text);
        }
        Ok(Self {
            dialect,
            names: unique_names(&names),
            named: sample.extent(header).max(1),
            lines_above_data: last_line,
            quotes_needlessly,
        })
    }
}

/// Whether a space follows each delimiter of the header.
fn is_padded(sample: &Records, header: &Row) -> bool {
    let mut later_cells = header.cells.clone().skip(1);
    let follows_space = |cell| !sample.is_quoted(cell) && sample.text(cell).starts_with(' ');
    header.cells.len() > 1 && later_cells.all(follows_space)
}

fn needs_no_quotes(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name
            .chars()
            .all(|letter| letter.is_alphanumeric() || letter == '_')
        && !looks_typed(name)
}

fn is_blank(sample: &Records, row: &Row) -> bool {
    sample.extent(row) == 0 && !sample.is_quoted(row.cells.start)
}

/// The position of the header among the rows. Fails if what is there looks like values.
fn find_header(sample: &Records, options: &TextOptions) -> Result<usize> {
    let Some(first) = sample.rows.iter().position(|row| !is_blank(sample, row)) else {
        match sample.open_quote {
            Some(line) => bail!("line {line}: a quote is never closed"),
            None => bail!("there is no header row: the input is blank"),
        }
    };
    if options.skip_rows.is_some() || options.no_header {
        return Ok(first);
    }

    let header = skip_titles(sample, first);
    let Row { line, cells } = &sample.rows[header];
    let is_value = |cell| !sample.is_quoted(cell) && looks_typed(sample.text(cell));
    let skip = line - 1;
    if header == first {
        ensure!(
            !cells.clone().all(is_value),
            "line {line}: the first row holds values, not column names; \
             use --no-header, or --skip-rows {skip} if they are names"
        );
    } else {
        // A label and then numbers may be a row of data, under a header that we took for a title.
        ensure!(
            !cells.clone().skip(1).all(is_value),
            "line {line}: this may be a header under a title; \
             use --skip-rows {skip} if so, or else the number of lines above the header"
        );
        note(format_args!(
            "took line {line} for the header and skipped what is above it; see --skip-rows"
        ));
    }
    Ok(header)
}

/// The position of the first row, from `first` on, that is about as wide as the table.
fn skip_titles(sample: &Records, first: usize) -> usize {
    let rows = &sample.rows;
    let width = table_width(sample);
    let is_comment =
        |row: &Row| sample.text(row.cells.start).starts_with('#') && row.cells.len() < width;
    let is_title = |row: &Row| is_comment(row) || sample.extent(row) < width.min(NARROWEST_HEADER);
    let titles = rows[first..].iter().position(|row| !is_title(row));
    let header = first + titles.unwrap_or(0);

    // Details such as "Exported,2024-05-01" are told from a header by the blank row that sets them off.
    if let Some(wide) = rows.iter().position(|row| sample.extent(row) >= width)
        && wide > header
        && is_blank(sample, &rows[wide - 1])
    {
        return wide;
    }
    header
}

/// The upper quartile of the rows' extents, since a few rows may be too long and many may end in empty cells.
fn table_width(sample: &Records) -> usize {
    let extents = sample.rows.iter().map(|row| sample.extent(row));
    let mut extents: Vec<_> = extents.filter(|&extent| extent > 0).collect();
    extents.sort_unstable();
    extents.get(extents.len() * 3 / 4).copied().unwrap_or(0)
}

/// Names the unnamed columns by position, and numbers those whose name is taken.
fn unique_names(names: &[&str]) -> Vec<String> {
    let in_header: HashSet<&str> = names.iter().copied().collect();
    let mut taken = HashSet::new();
    let mut unique_names = Vec::new();
    for (&name, position) in names.iter().zip(1..) {
        let mut unique = if name.is_empty() {
            format!("column_{position}")
        } else {
            name.to_owned()
        };
        // A name that we make up must not take that of a later column either.
        while taken.contains(&unique) || (unique != name && in_header.contains(unique.as_str())) {
            unique = format!("{unique}_{position}");
        }
        if !name.is_empty() && unique != name {
            note(format_args!(
                "two columns are named {name:?}, so column {position} is now {unique:?}"
            ));
        }
        taken.insert(unique.clone());
        unique_names.push(unique);
    }
    unique_names
}
