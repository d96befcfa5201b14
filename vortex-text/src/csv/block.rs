//! Reads one block of CSV or TSV: which of its rows are data, and then their cells.

use indexmap::IndexMap;

use super::findings::{ColumnFindings, CsvPlan, Findings, RowPlace};
use super::formula;
use super::layout::CsvLayout;
use super::marks::{InputSurveys, MarksByInput};
use super::records::{Records, Row};
use super::scanner::Padding;
use crate::blocks::Block;
use crate::builder::ColumnBuilder;
use crate::column::Cell;
use crate::error::{Result, bail, ensure, invalid};
use crate::options::ReadOptions;
use crate::survey;
use crate::syntax::BlockResult;

/// Cells are read a column at a time, from so few rows that their text stays in the nearest caches.
const TILE_ROWS: usize = 128;
/// What spreadsheets call a last row that sums up the others.
const TOTALS_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];
/// Lines that only end a file: the Ctrl-Z of programs from the days of DOS, and the fence of a block in Markdown.
const END_MARKS: [&str; 2] = ["\x1a", "```"];

/// Surveys the rows of `block` and, given a `plan`, makes a batch of them.
pub fn read_block(
    block: &Block,
    layout: &CsvLayout,
    plan: Option<&CsvPlan>,
    options: &ReadOptions,
) -> Result<BlockResult<Findings>> {
    let mut reader = BlockReader {
        block,
        layout,
        options,
        records: Records::split(block, layout.dialect, usize::MAX),
        findings: Findings::default(),
        extent: layout.named,
    };
    reader.keep_data_rows()?;
    reader.look_at_rows();
    Ok(reader.read_columns(plan))
}

struct BlockReader<'a> {
    block: &'a Block<'a>,
    layout: &'a CsvLayout,
    options: &'a ReadOptions,
    records: Records<'a>,
    findings: Findings,
    /// The number of columns up to the last that has a name or a value.
    extent: usize,
}

impl BlockReader<'_> {
    /// Leaves out the rows that are no data, and checks that the others are as wide as the header.
    fn keep_data_rows(&mut self) -> Result<()> {
        let mut rows = std::mem::take(&mut self.records.rows);
        let mut kept = 0;
        for position in 0..rows.len() {
            let row = &rows[position];
            if self.options.ignored_lines.contains(&row.line) {
                continue;
            }
            let is_one_line = rows
                .get(position + 1)
                .is_some_and(|next| next.line == row.line + 1);
            if !is_one_line {
                self.check_quoted_lines(row)?;
            }
            if self.is_plainly_data(row) || self.is_data(row)? {
                rows.swap(kept, position);
                kept += 1;
            }
        }
        rows.truncate(kept);
        self.records.rows = rows;
        if let Some(line) = self.records.open_quote {
            bail!(
                "line {line}: a quote is never closed; write a quote inside a quoted value twice"
            );
        }
        Ok(())
    }

    /// A lone quote at the start of a value would join all the rows up to the next quote, wherever that is.
    fn check_quoted_lines(&self, row: &Row) -> Result<()> {
        let mut cells = row.cells.clone();
        ensure!(
            !cells.any(|cell| self.records.swallows_lines(cell)),
            "line {}: a quote is closed on a later line, in the middle of a cell; \
             write a quote inside a quoted value twice",
            row.line
        );
        Ok(())
    }

    /// The usual row: it has a cell for each name, and the first is not blank.
    #[inline]
    fn is_plainly_data(&self, row: &Row) -> bool {
        let first = self.records.raw(row.cells.start).as_bytes();
        let value = first.strip_prefix(b"\"").unwrap_or(first);
        // Spaces, control characters and the closing quote all lie at or below the quote.
        row.cells.len() == self.layout.named && value.first().is_some_and(|&byte| byte > b'"')
    }

    fn is_data(&mut self, row: &Row) -> Result<bool> {
        let line = row.line;
        let count = row.cells.len();
        let extent = self.records.extent(row);
        let named = self.layout.named;
        let width = self.layout.names.len();
        if count == 1 && width > 1 && END_MARKS.contains(&self.records.raw(row.cells.start)) {
            return Ok(false);
        }
        if count == 1
            && self.layout.has_doubled_line_ends
            && self.records.raw(row.cells.start).is_empty()
        {
            return Ok(false);
        }
        // In a table of one column, a blank line is the only way to write a null.
        if extent == 0 && width > 1 {
            let is_blank_line = count == 1;
            if is_blank_line {
                return Ok(false);
            }
            let is_left_out = !self.options.keep_empty_rows && self.is_filler(row);
            if is_left_out && self.findings.first_empty_row.is_none() {
                self.findings.first_empty_row = Some(RowPlace::new(self.block, line));
            }
            return Ok(!is_left_out);
        }
        ensure!(
            extent <= width,
            "line {line}: {count} cells where the header has {width}; quote the values that \
             hold the delimiter, or use --delimiter, --skip-rows or --ignore-line"
        );
        ensure!(
            count >= named || self.options.fill_short_rows,
            "line {line}: only {count} of the header's {named} cells; \
             use --fill-short-rows or --ignore-line"
        );
        self.extent = self.extent.max(extent);
        Ok(true)
    }

    /// Whether a row of empty cells is a spreadsheet's spacing. Deliberate quotes make it data.
    fn is_filler(&self, row: &Row) -> bool {
        let cells = row.cells.clone();
        let quoted = cells.filter(|&cell| self.records.is_quoted(cell)).count();
        quoted == 0 || (quoted == row.cells.len() && self.layout.quotes_needlessly)
    }

    /// Notes what the rows show apart from their values.
    fn look_at_rows(&mut self) {
        let records = &self.records;
        let findings = &mut self.findings;
        findings.delimiters.insert(self.layout.dialect.delimiter);
        if self.layout.quotes_everything {
            let mut cells = records.rows.iter().flat_map(|row| row.cells.clone());
            if cells.any(|cell| !records.raw(cell).trim_ascii_start().starts_with('"')) {
                findings.partly_quoted.insert(self.block.origin.position);
            }
        }
        let names = &self.layout.names[..self.layout.named];
        let is_header = |row: &&Row| {
            let mut cells = row.cells.clone().zip(names);
            row.cells.len() >= names.len()
                && cells.all(|(cell, name)| records.raw(cell).trim_matches('"') == &**name)
        };
        if !names.is_empty()
            && let Some(row) = records.rows.iter().find(is_header)
        {
            findings.repeated_header = Some(RowPlace::new(self.block, row.line));
        }
        if let Some(last) = records.rows.last() {
            findings.has_rows = true;
            let label = records.text(last.cells.start);
            let label = label.trim_ascii().trim_end_matches(':');
            if TOTALS_LABELS
                .iter()
                .any(|totals| totals.eq_ignore_ascii_case(label))
            {
                findings.totals_row = Some(RowPlace::new(self.block, last.line));
            }
        }
    }

    fn read_columns(mut self, plan: Option<&CsvPlan>) -> BlockResult<Findings> {
        let rows = self.records.rows.len();
        let names = &self.layout.names;
        let origin = &self.block.origin;
        let mut builders = Vec::with_capacity(names.len());
        for name in names {
            let parser = plan.and_then(|plan| plan.parsers.get(name));
            let mut builder = ColumnBuilder::new(parser, self.options, rows);
            if self
                .options
                .type_of(name)
                .is_some_and(|given| given.is_numeric() || given.is_temporal())
            {
                builder.survey_every_value();
            }
            builders.push(builder);
        }
        // A program that quotes every cell has no other way to write a null than `""`.
        let quoted_empty_is_null = self.layout.quotes_everything
            && plan.is_some_and(|plan| !plan.partly_quoted.contains(&origin.position));
        let cells = CellReader {
            records: &self.records,
            options: self.options,
            is_padded: self.layout.dialect.padding != Padding::None,
            quoted_empty_is_null,
        };
        for tile in self.records.rows.chunks(TILE_ROWS) {
            for (position, builder) in builders.iter_mut().enumerate() {
                if !builder.is_satisfied() {
                    cells.read(tile, position, builder);
                }
            }
        }

        let mut arrays = IndexMap::with_capacity(names.len());
        for (position, (name, builder)) in names.iter().zip(builders).enumerate() {
            let (survey, array) = builder.finish(origin);
            let is_kept = position < self.extent;
            let column = ColumnFindings { survey, is_kept };
            self.findings.columns.insert(name.clone(), column);
            match array {
                Some(array) => arrays.insert(name, array),
                None if is_kept && plan.is_some() => {
                    arrays.insert(name, Err(invalid!("the column {name:?} is new")))
                }
                None => None,
            };
        }
        let has_other_inputs = origin.name.is_some();
        if has_other_inputs {
            let columns = self.findings.columns.iter();
            self.findings.marks = MarksByInput::of_block(InputSurveys {
                position: origin.position,
                delimiter: self.layout.dialect.delimiter,
                columns: columns
                    .map(|(name, column)| (name.clone(), column.survey.clone()))
                    .collect(),
            });
        }
        BlockResult {
            findings: self.findings,
            rows,
            batch: plan.map(|plan| plan.batch(arrays, rows)),
        }
    }
}

/// Hands the cells of a column to its builder.
struct CellReader<'a> {
    records: &'a Records<'a>,
    options: &'a ReadOptions,
    is_padded: bool,
    quoted_empty_is_null: bool,
}

impl CellReader<'_> {
    fn read(&self, mut rows: &[Row], position: usize, builder: &mut ColumnBuilder) {
        if !builder.has_parsing_shortcut() {
            for row in rows {
                self.read_cell(row, position, builder);
            }
            return;
        }
        // Runs of familiar values, and between them one that takes the long way.
        loop {
            let cells = rows.iter().map_while(|row| row.cells.clone().nth(position));
            let taken = builder.push_familiar(cells.map(|cell| self.records.window(cell)));
            let Some((row, rest)) = rows[taken..].split_first() else {
                return;
            };
            self.read_cell(row, position, builder);
            rows = rest;
        }
    }

    #[inline(always)]
    fn read_cell(&self, row: &Row, position: usize, builder: &mut ColumnBuilder) {
        // A short row is filled with nulls.
        let Some(cell) = row.cells.clone().nth(position) else {
            return builder.push_null();
        };
        let text = self.records.raw(cell);
        let line = row.line;
        match text.as_bytes().first() {
            None => builder.push_null(),
            Some(b'"' | b'\'') => self.read_wrapped(cell, line, builder),
            Some(_) if self.is_padded => self.read_wrapped(cell, line, builder),
            Some(_) => builder.push(Cell { text, line }, survey::ANY),
        }
    }

    /// Reads a cell that may have quotes, padding or a formula's guard around its value.
    #[inline(never)]
    fn read_wrapped(&self, cell: usize, line: usize, builder: &mut ColumnBuilder) {
        let content = self.records.content(cell);
        let text = formula::unguard(&content.text, self.options);
        if text.is_empty() && (self.quoted_empty_is_null || !content.is_quoted) {
            builder.push_null();
        } else {
            builder.push(Cell { text, line }, survey::ANY);
        }
    }
}
