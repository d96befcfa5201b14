//! Finds a file's dialect, its header and the names of its columns, from its first rows.

use std::collections::HashSet;
use std::sync::Arc;

use super::records::Row;
use super::sample::Sample;
use super::scanner::{Dialect, Padding};
use super::{delimiter, dialect, formula, header};
use crate::blocks::{Blocks, Origin, line_breaks};
use crate::error::{Notes, Result, bail, ensure};
use crate::options::ReadOptions;
use crate::survey::looks_typed;

/// How much of a file is looked at. It does not follow the size of the blocks, which must not change the result.
const SAMPLE_BYTES: usize = 256 << 10;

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
    /// Lines end in CR CR LF, as when Python writes CSV as text on Windows. That reads as a blank line after each.
    pub has_doubled_line_ends: bool,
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
        let first_line = block.text.split_inclusive('\n').next();
        let has_doubled_line_ends = first_line.is_some_and(|line| line.ends_with("\r\r\n"));
        let delimiter = delimiter::detect(&mut block, usual_delimiter, options, notes)?;
        let mut dialect = Dialect::standard(delimiter);
        dialect.escape = dialect::escape(&block, dialect);
        let mut sample = Sample::new(&block, dialect);

        let position = header::find(&sample, options, notes)?;
        delimiter::note_unusual(&block, &sample, notes);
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
                has_doubled_line_ends,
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
            has_doubled_line_ends,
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
