//! Reads the blocks of CSV and TSV.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::{Fields, Schema, SchemaRef};
use indexmap::IndexMap;

use super::formula;
use super::layout::CsvLayout;
use super::marks::{InputSurveys, MarksByInput};
use super::records::{Records, Row};
use super::scanner::Padding;
use crate::blocks::{Block, Blocks, Boundary, Origin};
use crate::builder::ColumnBuilder;
use crate::column::{Cell, ColumnParser};
use crate::error::{Notes, Result, bail, ensure, invalid};
use crate::format::TextFormat;
use crate::options::ReadOptions;
use crate::survey::{self, Locale, Survey};
use crate::syntax::{BlockResult, Syntax};

/// Cells are read a column at a time, from so few rows that their text stays in the nearest caches.
const TILE_ROWS: usize = 128;
/// What spreadsheets call a last row that sums up the others.
const TOTALS_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];
/// Lines that only end a file: the Ctrl-Z of programs from the days of DOS, and the fence of a block in Markdown.
const END_MARKS: [&str; 2] = ["\x1a", "```"];

pub struct Csv;

/// What the rows so far have shown.
#[derive(Clone, Default)]
pub struct Findings {
    columns: IndexMap<Arc<str>, ColumnFindings>,
    delimiters: BTreeSet<u8>,
    marks: MarksByInput,
    /// The inputs that seem from their start to quote every cell, but do not.
    partly_quoted: BTreeSet<usize>,
    /// The first row of bare delimiters that was left out.
    first_empty_row: Option<RowPlace>,
    /// The last row, if it is labelled as a row of totals.
    totals_row: Option<RowPlace>,
    /// The first row that is just like the header, as where files were joined.
    repeated_header: Option<RowPlace>,
    has_rows: bool,
}

#[derive(Clone, Default)]
struct ColumnFindings {
    survey: Survey,
    /// It, or a later column, has a name or a value.
    is_kept: bool,
}

#[derive(Clone)]
struct RowPlace {
    origin: Origin,
    line: usize,
}

impl RowPlace {
    fn new(block: &Block, line: usize) -> Self {
        Self {
            origin: block.origin.clone(),
            line,
        }
    }

    fn describe(&self) -> String {
        match &self.origin.name {
            Some(name) => format!("line {} of {name}", self.line),
            None => format!("line {}", self.line),
        }
    }
}

/// How the cells are read.
#[derive(PartialEq)]
pub struct CsvPlan {
    schema: SchemaRef,
    parsers: IndexMap<Arc<str>, ColumnParser>,
    partly_quoted: BTreeSet<usize>,
}

impl Syntax for Csv {
    type Layout = CsvLayout;
    type Findings = Findings;
    type Plan = CsvPlan;

    fn open(
        blocks: &mut Blocks,
        format: TextFormat,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<(CsvLayout, Box<dyn Boundary>)> {
        let usual_delimiter = match format {
            TextFormat::Tsv => b'\t',
            _ => b',',
        };
        let layout = CsvLayout::detect(blocks, usual_delimiter, options, notes)?;
        blocks.skip_to(layout.first_data_line)?;
        let boundary = Box::new(layout.dialect);
        Ok((layout, boundary))
    }

    fn read_block(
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

    fn merge(findings: &mut Findings, later: Findings) -> Result<()> {
        for (name, later) in later.columns {
            let column = findings.columns.entry(name).or_default();
            column.survey.merge(later.survey);
            column.is_kept |= later.is_kept;
        }
        findings.delimiters.extend(later.delimiters);
        findings.marks.merge(later.marks);
        findings.partly_quoted.extend(later.partly_quoted);
        if findings.first_empty_row.is_none() {
            findings.first_empty_row = later.first_empty_row;
        }
        if findings.repeated_header.is_none() {
            findings.repeated_header = later.repeated_header;
        }
        if later.has_rows {
            findings.totals_row = later.totals_row;
        }
        Ok(())
    }

    fn plan(findings: &Findings, options: &ReadOptions, notes: &mut Notes) -> Result<CsvPlan> {
        if !options.types.is_empty() {
            let names: Vec<_> = findings.columns.keys().map(ToString::to_string).collect();
            options.check_typed_columns(&names)?;
        }
        if let Some(row) = &findings.first_empty_row {
            notes.push(format!(
                "skipped rows of empty cells, the first on {}; see --keep-empty-rows",
                row.describe()
            ));
        }
        if let Some(row) = &findings.repeated_header {
            notes.push(format!(
                "{} repeats the header, and was kept; see --ignore-line",
                row.describe()
            ));
        }
        if let Some(row) = &findings.totals_row {
            notes.push(format!(
                "{} may be a row of totals, and was kept; see --ignore-line",
                row.describe()
            ));
        }

        let surveys = findings.columns.values().map(|column| &column.survey);
        let locale = Locale {
            proven_mark: survey::decimal_mark(surveys),
            delimiter: findings.telling_delimiter(),
        };
        let mut parsers = IndexMap::new();
        for (name, column) in &findings.columns {
            if column.is_kept {
                let parser = column.survey.parser(name, locale, options, notes)?;
                parsers.insert(name.clone(), parser);
            }
        }
        if options.decimal.is_none() {
            findings
                .marks
                .check(&parsers, findings.delimiters.len() == 1)?;
        }
        let fields: Fields = parsers.values().map(ColumnParser::field).collect();
        Ok(CsvPlan {
            schema: Arc::new(Schema::new(fields)),
            parsers,
            partly_quoted: findings.partly_quoted.clone(),
        })
    }

    fn schema(plan: &CsvPlan) -> SchemaRef {
        plan.schema.clone()
    }
}

impl Findings {
    /// Of the inputs' delimiters, the one that casts most doubt on a number such as `1.234`.
    fn telling_delimiter(&self) -> Option<u8> {
        if self.delimiters.contains(&b';') {
            return Some(b';');
        }
        self.delimiters
            .get(&b',')
            .or(self.delimiters.first())
            .copied()
    }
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

impl CsvPlan {
    /// Puts an input's columns in the table's order, with nulls for those that it lacks.
    fn batch(
        &self,
        arrays: IndexMap<&Arc<str>, Result<ArrayRef>>,
        rows: usize,
    ) -> Result<RecordBatch> {
        let mut columns = vec![None; self.parsers.len()];
        for (name, array) in arrays {
            let array = array?;
            columns[self.parsers.get_index_of(name).expect("it had a parser")] = Some(array);
        }
        let columns = columns.into_iter().zip(self.parsers.values());
        let columns = columns.map(|(array, parser)| {
            array.unwrap_or_else(|| new_null_array(&parser.data_type, rows))
        });
        Ok(RecordBatch::try_new(
            self.schema.clone(),
            columns.collect(),
        )?)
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
