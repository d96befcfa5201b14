//! Finds a file's delimiter from its first rows.

use super::records::Row;
use super::sample::Sample;
use super::scanner::Dialect;
use crate::blocks::{Block, lines};
use crate::error::{Notes, Result, bail};
use crate::options::{ReadOptions, parse_delimiter};
use crate::survey::looks_typed;

/// The delimiters that are recognized unasked. Of two that split a file equally well, the later wins.
pub const DELIMITERS: [u8; 4] = [b'|', b',', b';', b'\t'];
/// Those that only earn a note. Hive's is Ctrl-A.
const UNUSUAL_DELIMITERS: [u8; 5] = *b" :~^\x01";
/// A character that splits fewer than one row in this many is part of the values.
const RAREST_DELIMITER: usize = 3;

/// The delimiter of the file that starts with `block`. `usual` is the one that its format is named for.
pub fn detect(
    block: &mut Block,
    usual: u8,
    options: &ReadOptions,
    notes: &mut Notes,
) -> Result<u8> {
    let announced = take_sep_line(block);
    if let Some(given) = options.delimiter.or(announced) {
        return Ok(given);
    }
    let best = best_splitter(block, usual);
    if best != usual && is_one_column(block, usual, best, options, notes)? {
        return Ok(usual);
    }
    Ok(best)
}

/// Removes the first line if it is Excel's `sep=;`, and gives its delimiter.
fn take_sep_line(block: &mut Block) -> Option<u8> {
    let line = lines(block.text).next()?;
    let bare = line.trim_end_matches(['\r', '\n']).trim_matches('"');
    let (key, announced) = bare.split_once('=')?;
    let delimiter = parse_delimiter(announced).ok()?;
    if !key.eq_ignore_ascii_case("sep") {
        return None;
    }
    block.text = &block.text[line.len()..];
    block.first_line += 1;
    Some(delimiter)
}

/// How well a delimiter splits a file: by the rows of the commonest width, then by what it makes of their cells,
/// and then by that width.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    rows: usize,
    /// Of the cells of the last such row, the percentage that are not text. It keeps `1,5;2,5` in two.
    typed_percent: usize,
    width: usize,
}

/// The delimiter that splits the most rows into one same number of cells.
fn best_splitter(block: &Block, usual: u8) -> u8 {
    let mut best = usual;
    let mut best_score = Score::default();
    for delimiter in DELIMITERS {
        let sample = Sample::new(block, Dialect::standard(delimiter));
        let Some(score) = score(&sample) else {
            continue;
        };
        let filled_rows = sample.rows().iter().filter(|row| sample.extent(row) > 0);
        let is_common = RAREST_DELIMITER * score.rows >= filled_rows.count();
        if (delimiter == usual || is_common) && score >= best_score {
            best = delimiter;
            best_score = score;
        }
    }
    best
}

/// `None` if no row was split.
fn score(sample: &Sample) -> Option<Score> {
    let widths = sample.rows().iter().map(|row| row.cells.len());
    let count = |width| widths.clone().filter(|&other| other == width).count();
    let split_widths = widths.clone().filter(|&width| width > 1);
    let width = split_widths.max_by_key(|&width| (count(width), width))?;
    let last = sample.rows().iter().rfind(|row| row.cells.len() == width)?;
    let typed = last
        .cells
        .clone()
        .filter(|&cell| looks_typed(sample.text(cell)));
    Some(Score {
        rows: count(width),
        typed_percent: 100 * typed.count() / width,
        width,
    })
}

/// Notes if a file that `sample` shows as one column would be a table with a delimiter that is not tried unasked.
pub fn note_unusual(block: &Block, sample: &Sample, notes: &mut Notes) {
    if sample.rows().iter().any(|row| row.cells.len() > 1) {
        return;
    }
    for delimiter in UNUSUAL_DELIMITERS {
        let split = Sample::new(block, Dialect::standard(delimiter));
        let rows: Vec<&Row> = split.rows().iter().collect();
        if let Some((header, below)) = rows.split_first()
            && header.cells.len() > 1
            && !is_unlike_a_header(&split, header, below)
            && split.names_a_typed_column(header, below)
        {
            let character = char::from(delimiter);
            notes.push(format!(
                "read as one column, though every line has {character:?}; see --delimiter"
            ));
            return;
        }
    }
}

/// Whether the file is one column whose values hold `candidate`, and not a table that it delimits.
///
/// The question arises when the first line lacks the candidate. That line is then either the only column's name, or a
/// title, and the first row that does split is either a value or the table's header.
fn is_one_column(
    block: &Block,
    usual: u8,
    candidate: u8,
    options: &ReadOptions,
    notes: &mut Notes,
) -> Result<bool> {
    let unsplit = Sample::new(block, Dialect::standard(usual));
    if unsplit.rows().iter().any(|row| row.cells.len() > 1) {
        return Ok(false);
    }
    let sample = Sample::new(block, Dialect::standard(candidate));
    let is_filled = |row: &&Row| row.cells.len() > 1 || sample.extent(row) > 0;
    let rows: Vec<&Row> = sample.rows().iter().filter(is_filled).collect();
    let Some(first_split @ 1..) = rows.iter().position(|row| row.cells.len() > 1) else {
        return Ok(false);
    };
    // These options say that there is no title.
    if options.skip_rows.is_some() || options.no_header {
        return Ok(true);
    }

    let above = &rows[..first_split];
    let header = rows[first_split];
    let below = &rows[first_split + 1..];
    if sample.names_a_typed_column(header, below) {
        return Ok(false);
    }
    let first_text = |row: &Row| sample.text(row.cells.start);
    let is_set_off = above[first_split - 1].line + 1 < header.line
        || above.iter().all(|row| first_text(row).starts_with('#'));
    let is_value = is_unlike_a_header(&sample, header, below);

    let line = header.line;
    let character = char::from(candidate);
    let as_table = format!("--skip-rows {}", line - 1);
    if is_set_off && !is_value {
        Ok(false)
    } else if !is_set_off && (is_value || is_lowercase_name(first_text(above[0]))) {
        notes.push(format!(
            "read as one column, since the first line has no {character:?}; use {as_table} if that is a title"
        ));
        Ok(true)
    } else {
        bail!(
            "line {line}: this may be a header under a title, or a value that holds {character:?}; \
             use {as_table} for a header, or --skip-rows 0 for a file of one column"
        )
    }
}

/// A header has rows of its width below it, and names that are no numbers and that do not come again as values.
fn is_unlike_a_header(sample: &Sample, header: &Row, below: &[&Row]) -> bool {
    let width = header.cells.len();
    if below.is_empty() || below.iter().any(|row| row.cells.len() != width) {
        return true;
    }
    let mut names = header
        .cells
        .clone()
        .map(|cell| sample.text(cell).trim_ascii());
    let comes_again = |name: &str| {
        let mut values = (0..width).flat_map(|position| sample.column(below, position));
        !name.is_empty() && values.any(|value| value == name)
    };
    names.clone().all(looks_typed) || names.any(comes_again)
}

/// Whether `text` is like `genres` or `tag_ids`, as the names of columns often are and titles are not.
fn is_lowercase_name(text: &str) -> bool {
    text.starts_with(char::is_lowercase)
        && text
            .chars()
            .all(|letter| letter.is_alphanumeric() || letter == '_')
}
