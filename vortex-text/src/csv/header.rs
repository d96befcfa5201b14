//! Tells the header from the titles above it and the values below it.

use std::ops::RangeInclusive;

use super::records::Row;
use super::sample::Sample;
use crate::column::is_missing;
use crate::error::{Notes, Result, bail, ensure, excerpt};
use crate::options::ReadOptions;
use crate::survey::{looks_typed, readings_of};

const LIKELY_YEARS: RangeInclusive<u32> = 1800..=2100;
/// A title fills one cell, so a row that fills this many is none.
const NARROWEST_HEADER: usize = 2;

fn is_blank(sample: &Sample, row: &Row) -> bool {
    sample.extent(row) == 0 && !sample.is_quoted(row.cells.start)
}

/// Whether every cell of `row` holds text.
fn is_all_names(sample: &Sample, row: &Row) -> bool {
    let mut texts = row.cells.clone().map(|cell| sample.text(cell).trim_ascii());
    texts.all(|text| !is_missing(text) && !looks_typed(text))
}

/// The position of the header among the rows. Fails if what is there looks like values.
pub fn find(sample: &Sample, options: &ReadOptions, notes: &mut Notes) -> Result<usize> {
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
        check_names(sample, header, notes)?;
    } else {
        // A label and then numbers may be a row of data, under a header that we took for a title.
        ensure!(
            !cells.clone().skip(1).all(is_value),
            "line {line}: this may be a header under a title; \
             use --skip-rows {skip} if so, or else the number of lines above the header, \
             or another --delimiter for one column"
        );
        ensure!(
            !may_be_data(sample, header),
            "line {line}: this may be a row of data, or a header under a title; \
             use --skip-rows with the number of lines above the header, \
             or another --delimiter for one column"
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

/// Whether the row at `header`, which has others above it, may as well be data under one of those.
fn may_be_data(sample: &Sample, header: usize) -> bool {
    let row = &sample.rows()[header];
    let below: Vec<&Row> = sample.rows()[header + 1..].iter().collect();
    if sample.names_a_typed_column(row, &below) {
        return false;
    }
    // With no types to go by, only a row of names under a blank row, a comment or a padded title is a header.
    let above = &sample.rows()[header - 1];
    let is_padded = above.cells.len() == row.cells.len();
    let is_set_off =
        is_padded || is_blank(sample, above) || sample.text(above.cells.start).starts_with('#');
    let has_value = row.cells.clone().any(|cell| looks_typed(sample.text(cell)));
    has_value || !is_set_off
}

/// Fails if the row at `header` is just like those below it: a number above each column of numbers, and so on.
fn check_names(sample: &Sample, header: usize, notes: &mut Notes) -> Result<()> {
    let row = &sample.rows()[header];
    let below: Vec<&Row> = sample.rows()[header + 1..].iter().collect();
    let mut alike = Vec::new();
    for (position, cell) in row.cells.clone().enumerate() {
        let name = sample.text(cell).trim_ascii();
        if !sample.is_typed(&below, position) || (position > 0 && is_missing(name)) {
            continue;
        }
        let is_like_name = |value| readings_of(value) & readings_of(name) != 0;
        if sample.is_quoted(cell) || !sample.column(&below, position).any(is_like_name) {
            return Ok(());
        }
        alike.push(name);
    }
    let Some(example) = alike.first() else {
        return Ok(());
    };
    let line = row.line;
    ensure!(
        are_years_or_a_count(&alike),
        "line {line}: the first row may hold values, such as {}, and not column names; \
         use --no-header, or --skip-rows {} if they are names",
        excerpt(example),
        line - 1
    );
    notes.push(format!(
        "took the numbers on line {line} for column names; see --no-header"
    ));
    Ok(())
}

/// Whether `names` are numbers that often name columns: years, or 0, 1, 2 and so on.
fn are_years_or_a_count(names: &[&str]) -> bool {
    let numbers: Result<Vec<u32>, _> = names.iter().map(|name| name.parse()).collect();
    let Ok(numbers) = numbers else {
        return false;
    };
    let is_count = numbers.len() > 1 && numbers.is_sorted_by(|a, b| b.checked_sub(*a) == Some(1));
    is_count || numbers.iter().all(|number| LIKELY_YEARS.contains(number))
}

/// The line of the row under `header`, if the header has gaps, as names over groups of columns do, and that row fills
/// them all with text that stands above numbers, dates or booleans.
fn second_header(sample: &Sample, header: usize, options: &ReadOptions) -> Option<usize> {
    let [first, second, below @ ..] = &sample.rows()[header..] else {
        return None;
    };
    let is_empty = |cell| sample.text(cell).trim_ascii().is_empty();
    // A gap in the first cell alone is how a data frame writes its index.
    let is_candidate = first.cells.clone().skip(1).any(is_empty)
        && second.cells.len() == first.cells.len()
        && is_all_names(sample, second)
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
    // A line with a hash and as many cells as the table is its header, unless a header follows the hashes.
    let has_hash = |row: &Row| sample.text(row.cells.start).starts_with('#');
    let is_hashed = |row: &&Row| has_hash(row) || is_blank(sample, row);
    let unhashed: Vec<&Row> = rows[first..].iter().skip_while(is_hashed).collect();
    let header_follows = match unhashed.split_first() {
        Some((header, below)) if has_hash(&rows[first]) => {
            is_all_names(sample, header) && sample.names_a_typed_column(header, below)
        }
        _ => false,
    };
    let is_comment = |row: &Row| has_hash(row) && (row.cells.len() < width || header_follows);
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
