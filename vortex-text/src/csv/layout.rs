//! Finds a file's dialect, its header and the names of its columns, from its first rows.

use std::collections::HashSet;
use std::sync::Arc;

use super::records::Row;
use super::sample::Sample;
use super::scanner::{Dialect, Padding};
use super::{delimiter, dialect, formula};
use crate::blocks::{Blocks, Origin, line_breaks};
use crate::column::is_missing;
use crate::error::{Notes, Result, bail, ensure};
use crate::options::ReadOptions;
use crate::survey::looks_typed;

/// How much of a file is looked at. It does not follow the size of the blocks, which must not change the result.
const SAMPLE_BYTES: usize = 256 << 10;
/// A title fills one cell, so a row that fills this many is none.
const NARROWEST_HEADER: usize = 2;

pub struct CsvLayout {
    pub dialect: Dialect,
    pub names: Vec<Arc<str>>,
    /// The number of columns up to the last that has a name. Later ones are dropped if they hold nothing.
    pub named: usize,
    pub first_data_line: usize,
    /// Even names that need no quotes have them.
    pub quotes_needlessly: bool,
    /// So has every cell of the first rows.
    pub quotes_everything: bool,
}

impl CsvLayout {
    pub fn detect(
        blocks: &mut Blocks,
        usual_delimiter: u8,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<Self> {
        let start = blocks.peek_lines(SAMPLE_BYTES)?;
        let mut block = start.check(Origin::default())?;
        ensure!(
            !block.text.is_empty(),
            "there is no header row: the input is empty"
        );
        let delimiter = delimiter::detect(&mut block, usual_delimiter, options, notes)?;
        let mut dialect = Dialect::standard(delimiter);
        dialect.escape = dialect::escape(&block, dialect);
        let mut sample = Sample::new(&block, dialect);

        let position = find_header(&sample, options, notes)?;
        dialect.padding = dialect::padding(&sample, position);
        if dialect.padding != Padding::None {
            // A quote behind the padding now opens a cell, so the rows may fall differently.
            sample = Sample::new(&block, dialect);
        }
        let Some([header, below @ ..]) = sample.rows().get(position..) else {
            bail!("the header's quotes are never closed")
        };

        if options.no_header {
            return Ok(Self {
                dialect,
                names: unique_names(&vec![""; header.cells.len()], notes),
                named: sample.extent(header).max(1),
                first_data_line: header.line,
                quotes_needlessly: false,
                quotes_everything: false,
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
        let has_bare_cell = |row: &Row| {
            let is_data = sample.extent(row) > 0 && !options.ignored_lines.contains(&row.line);
            is_data && row.cells.clone().any(|cell| !sample.is_quoted(cell))
        };
        Ok(Self {
            dialect,
            names: unique_names(&names, notes),
            named: sample.extent(header).max(1),
            first_data_line: last_line + 1,
            quotes_needlessly,
            quotes_everything: quotes_needlessly && !below.iter().any(has_bare_cell),
        })
    }
}

fn needs_no_quotes(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name
            .chars()
            .all(|letter| letter.is_alphanumeric() || letter == '_')
        && !looks_typed(name)
}

fn is_blank(sample: &Sample, row: &Row) -> bool {
    sample.extent(row) == 0 && !sample.is_quoted(row.cells.start)
}

/// The position of the header among the rows. Fails if what is there looks like values.
fn find_header(sample: &Sample, options: &ReadOptions, notes: &mut Notes) -> Result<usize> {
    let Some(first) = sample.rows().iter().position(|row| !is_blank(sample, row)) else {
        match sample.records.open_quote {
            Some(line) => bail!("line {line}: a quote is never closed"),
            None => bail!("there is no header row: the input is blank"),
        }
    };
    if options.skip_rows.is_some() || options.no_header {
        return Ok(first);
    }

    let header = skip_titles(sample, first);
    let Row { line, cells } = &sample.rows()[header];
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
        notes.push(format!(
            "took line {line} for the header and skipped what is above it; see --skip-rows"
        ));
    }
    if let Some(names) = second_header(sample, header, options) {
        bail!(
            "line {names}: this may be a second row of the header; use --skip-rows {} if it has the names, \
             --ignore-line {names} if it has units, or --skip-rows {skip} if it has values",
            names - 1
        );
    }
    Ok(header)
}

/// The line of the row under `header`, if the header has gaps, as names over groups of columns do, and that row fills
/// them all with text that stands above numbers, dates or booleans.
fn second_header(sample: &Sample, header: usize, options: &ReadOptions) -> Option<usize> {
    let [first, second, below @ ..] = &sample.rows()[header..] else {
        return None;
    };
    let is_empty = |cell| sample.text(cell).trim_ascii().is_empty();
    let is_name =
        |cell| !is_missing(sample.text(cell).trim_ascii()) && !looks_typed(sample.text(cell));
    // A gap in the first cell alone is how a data frame writes its index.
    let is_candidate = first.cells.clone().skip(1).any(is_empty)
        && second.cells.len() == first.cells.len()
        && second.cells.clone().all(is_name)
        && !options.ignored_lines.contains(&second.line);
    let below: Vec<&Row> = below.iter().collect();
    if is_candidate && sample.names_a_typed_column(second, &below) {
        return Some(second.line);
    }
    None
}

/// The position of the first row, from `first` on, that is about as wide as the table.
fn skip_titles(sample: &Sample, first: usize) -> usize {
    let rows = sample.rows();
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
fn table_width(sample: &Sample) -> usize {
    let extents = sample.rows().iter().map(|row| sample.extent(row));
    let mut extents: Vec<_> = extents.filter(|&extent| extent > 0).collect();
    extents.sort_unstable();
    extents.get(extents.len() * 3 / 4).copied().unwrap_or(0)
}

/// Names the unnamed columns by position, and numbers those whose name is taken.
fn unique_names(names: &[&str], notes: &mut Notes) -> Vec<Arc<str>> {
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
            notes.push(format!(
                "two columns are named {name:?}, so column {position} is now {unique:?}"
            ));
        }
        taken.insert(unique.clone());
        unique_names.push(unique.into());
    }
    unique_names
}
