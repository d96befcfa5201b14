//! Reads CSV and TSV: one pass to survey the columns, and one to build them.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::RecordBatch;
use arrow_schema::{Fields, Schema, SchemaRef};

use super::formula;
use super::layout::CsvLayout;
use super::records::{Records, Row};
use crate::batches::Source;
use crate::report::note;
use crate::text::blocks::{Block, Blocks};
use crate::text::column::{Cell, ColumnParser};
use crate::text::options::TextOptions;
use crate::text::survey::{self, Locale, Survey};

pub fn open(file: File, usual_delimiter: u8, options: &TextOptions) -> Result<Source> {
    let layout = CsvLayout::detect(&file, usual_delimiter, options)?;
    options.check_typed_columns(&layout.names)?;
    let dialect = layout.dialect;
    let lines_above_data = layout.lines_above_data;
    let whole_records = move |bytes: &[u8]| dialect.whole_records(bytes);
    let blocks = || Blocks::new(&file, options, lines_above_data, whole_records);
    let reader = CsvReader {
        layout,
        options: options.clone(),
    };

    let mut found = Findings::new(reader.layout.names.len());
    for later in blocks()?.map_parallel(|block| reader.survey(&block)) {
        found.merge(later?);
    }
    if let Some(line) = found.first_empty_row {
        note(format_args!(
            "skipped rows of empty cells, the first on line {line}; see --keep-empty-rows"
        ));
    }

    let columns = reader.decide(&found)?;
    let schema = columns.schema.clone();
    let batches = blocks()?.map_parallel(move |block| reader.build(&block, &columns));
    Ok(Source::new(schema, Some(found.rows), batches))
}

/// What the first pass learns.
struct Findings {
    columns: Vec<Survey>,
    rows: u64,
    /// The number of columns up to the last that holds anything.
    extent: usize,
    /// Whether some cell has no quotes.
    has_bare_cell: bool,
    /// The line of the first row of bare delimiters that was left out.
    first_empty_row: Option<usize>,
}

impl Findings {
    fn new(columns: usize) -> Self {
        Self {
            columns: vec![Survey::default(); columns],
            rows: 0,
            extent: 0,
            has_bare_cell: false,
            first_empty_row: None,
        }
    }

    fn merge(&mut self, later: Self) {
        for (column, later) in self.columns.iter_mut().zip(later.columns) {
            column.merge(later);
        }
        self.rows += later.rows;
        self.extent = self.extent.max(later.extent);
        self.has_bare_cell |= later.has_bare_cell;
        self.first_empty_row = self.first_empty_row.or(later.first_empty_row);
    }
}

/// How the second pass reads the cells.
struct CsvColumns {
    schema: SchemaRef,
    parsers: Vec<ColumnParser>,
    /// Whether `""` is a null, and not an empty string.
    quoted_empty_is_null: bool,
}

/// The rows of a block that hold data.
struct DataRows<'a> {
    records: Records<'a>,
    /// The line of the first row of bare delimiters that was left out.
    first_empty_row: Option<usize>,
}

struct CsvReader {
    layout: CsvLayout,
    options: TextOptions,
}

impl CsvReader {
    /// Leaves out the rows that are no data, and checks that the others are as wide as the header.
    fn data_rows<'a>(&self, block: &'a Block) -> Result<DataRows<'a>> {
        let mut records = Records::split(block, self.layout.dialect, usize::MAX);
        let named = self.layout.named;
        let width = self.layout.names.len();
        let mut first_empty_row = None;
        for row in std::mem::take(&mut records.rows) {
            let line = row.line;
            if self.options.ignored_lines.contains(&line) {
                continue;
            }
            let count = row.cells.len();
            let extent = records.extent(&row);
            // In a table of one column, a blank line is the only way to write a null.
            if extent == 0 && width > 1 {
                let is_blank_line = count == 1;
                if is_blank_line {
                    continue;
                }
                if !self.options.keep_empty_rows && self.is_filler(&records, &row) {
                    first_empty_row.get_or_insert(line);
                    continue;
                }
            } else if extent > width {
                bail!(
                    "line {line}: {count} cells where the header has {width}; quote the values that \
                     hold the delimiter, or use --delimiter, --skip-rows or --ignore-line"
                );
            } else if count < named && !self.options.fill_short_rows {
                bail!(
                    "line {line}: only {count} of the header's {named} cells; \
                     use --fill-short-rows or --ignore-line"
                );
            }
            records.rows.push(row);
        }
        if let Some(line) = records.open_quote {
            bail!(
                "line {line}: a quote is never closed; write a quote inside a quoted value twice"
            );
        }
        Ok(DataRows {
            records,
            first_empty_row,
        })
    }

    /// Whether a row of empty cells is a spreadsheet's spacing. Deliberate quotes make it data.
    fn is_filler(&self, records: &Records, row: &Row) -> bool {
        let cells = row.cells.clone();
        let quoted = cells.filter(|&cell| records.is_quoted(cell)).count();
        quoted == 0 || (quoted == row.cells.len() && self.layout.quotes_needlessly)
    }

    fn survey(&self, block: &Block) -> Result<Findings> {
        let data = self.data_rows(block)?;
        let records = &data.records;
        let mut found = Findings::new(self.layout.names.len());
        found.rows = records.rows.len() as u64;
        found.first_empty_row = data.first_empty_row;
        for row in &records.rows {
            for (column, cell) in found.columns.iter_mut().zip(row.cells.clone()) {
                let text = records.text(cell);
                let line = row.line;
                column.observe(Cell { text, line }, survey::ANY, &self.options);
            }
            found.extent = found.extent.max(records.extent(row));
            if !found.has_bare_cell {
                found.has_bare_cell = row.cells.clone().any(|cell| !records.is_quoted(cell));
            }
        }
        Ok(found)
    }

    fn decide(&self, found: &Findings) -> Result<CsvColumns> {
        let locale = Locale {
            proven_mark: survey::decimal_mark(&found.columns),
            delimiter: Some(self.layout.dialect.delimiter),
        };
        let kept = found.extent.max(self.layout.named);
        let mut parsers = Vec::new();
        for (name, survey) in self.layout.names.iter().zip(&found.columns).take(kept) {
            parsers.push(survey.parser(name, locale, &self.options)?);
        }
        let fields: Fields = parsers.iter().map(ColumnParser::field).collect();
        Ok(CsvColumns {
            schema: Arc::new(Schema::new(fields)),
            parsers,
            // A program that quotes every cell has no other way to write a null.
            quoted_empty_is_null: self.layout.quotes_needlessly && !found.has_bare_cell,
        })
    }

    fn build(&self, block: &Block, columns: &CsvColumns) -> Result<RecordBatch> {
        let records = self.data_rows(block)?.records;
        let mut arrays = Vec::with_capacity(columns.parsers.len());
        for (position, parser) in columns.parsers.iter().enumerate() {
            let cells = records.rows.iter().map(|row| {
                // A short row is filled with nulls.
                let cell = row.cells.clone().nth(position)?;
                let text = formula::unguard(records.text(cell), &self.options);
                if text.is_empty() && (columns.quoted_empty_is_null || !records.is_quoted(cell)) {
                    return None;
                }
                let line = row.line;
                Some(Cell { text, line })
            });
            arrays.push(parser.build(cells, &self.options.nulls)?);
        }
        Ok(RecordBatch::try_new(columns.schema.clone(), arrays)?)
    }
}
