//! Reads CSV and TSV.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use super::formula;
use super::layout::Layout;
use super::records::{Records, Row};
use crate::formats::Source;
use crate::report::note;
use crate::text::TextOptions;
use crate::text::blocks::{Block, Blocks};
use crate::text::column::{Cell, Plan};
use crate::text::survey::{self, Locale, Survey};

pub fn open(file: File, usual_delimiter: u8, options: &TextOptions) -> Result<Source> {
    let layout = Layout::detect(&file, usual_delimiter, options)?;
    options.check_typed_columns(&layout.names.iter().map(String::as_str).collect::<Vec<_>>())?;
    let (dialect, skipped) = (layout.dialect, layout.lines_above_data);
    let blocks = || {
        Blocks::new(&file, options, skipped, move |bytes: &[u8]| {
            dialect.whole_records(bytes)
        })
    };
    let reader = Reader {
        layout,
        options: options.clone(),
    };

    let mut found = Findings {
        columns: vec![Survey::default(); reader.layout.names.len()],
        ..Findings::default()
    };
    for later in blocks()?.map_parallel(|block| reader.survey(&block)) {
        found.merge(later?);
    }
    if let Some(line) = found.first_empty_row {
        note(format_args!(
            "skipped rows of empty cells, the first on line {line}; see --keep-empty-rows"
        ));
    }
    let locale = Locale {
        proven_mark: survey::decimal_mark(&found.columns),
        delimiter: Some(dialect.delimiter),
    };
    let columns = reader
        .layout
        .names
        .iter()
        .zip(&found.columns)
        .take(found.extent.max(reader.layout.named));
    let plans = columns
        .map(|(name, column)| column.plan(name, locale, options))
        .collect::<Result<Vec<_>>>()?;

    let schema = Arc::new(Schema::new(
        plans.iter().map(Plan::field).collect::<Vec<_>>(),
    ));
    // A program that quotes every cell has no other way to write a null than "".
    let empty_is_null = reader.layout.quotes_needlessly && !found.has_bare_cell;
    let batch_schema = schema.clone();
    let batches = blocks()?
        .map_parallel(move |block| reader.build(&block, &batch_schema, &plans, empty_is_null));
    Ok(Source::new(schema, Some(found.rows), batches))
}

/// What the first pass learns.
#[derive(Default)]
struct Findings {
    columns: Vec<Survey>,
    rows: u64,
    extent: usize,
    has_bare_cell: bool,
    first_empty_row: Option<usize>,
}

impl Findings {
    fn merge(&mut self, later: Self) {
        self.columns
            .iter_mut()
            .zip(later.columns)
            .for_each(|(column, later)| column.merge(later));
        self.rows += later.rows;
        self.extent = self.extent.max(later.extent);
        self.has_bare_cell |= later.has_bare_cell;
        self.first_empty_row = self.first_empty_row.or(later.first_empty_row);
    }
}

struct Reader {
    layout: Layout,
    options: TextOptions,
}

impl Reader {
    /// The block's rows of data, and the line of the first row of bare delimiters that was left out.
    fn split<'a>(&self, block: &'a Block) -> Result<(Records<'a>, Option<usize>)> {
        let mut records = Records::split(block, self.layout.dialect, usize::MAX);
        let (named, width) = (self.layout.named, self.layout.names.len());
        let mut first_empty_row = None;
        for row in std::mem::take(&mut records.rows) {
            let (line, count, extent) = (row.line, row.cells.len(), records.extent(&row));
            if self.options.ignored_lines.contains(&line) {
                continue;
            }
            // In a table of one column, a blank line is the only way to write a null.
            if extent == 0 && width > 1 {
                if count == 1 {
                    continue;
                }
                if !self.options.keep_empty_rows && self.is_filler(&records, &row) {
                    first_empty_row.get_or_insert(line);
                    continue;
                }
            } else if extent > width {
                let advice = "quote the values that hold the delimiter, or use --delimiter, --skip-rows or --ignore-line";
                bail!("line {line}: {count} cells where the header has {width}; {advice}");
            } else if count < named && !self.options.fill_short_rows {
                bail!(
                    "line {line}: only {count} of the header's {named} cells; use --fill-short-rows or --ignore-line"
                );
            }
            records.rows.push(row);
        }
        if let Some(line) = records.open_quote {
            bail!(
                "line {line}: a quote is never closed; write a quote inside a quoted value twice"
            );
        }
        Ok((records, first_empty_row))
    }

    /// Whether a row of empty cells is a spreadsheet's spacing. Deliberate quotes make it data.
    fn is_filler(&self, records: &Records, row: &Row) -> bool {
        let quoted = row
            .cells
            .clone()
            .filter(|&cell| records.is_quoted(cell))
            .count();
        quoted == 0 || (quoted == row.cells.len() && self.layout.quotes_needlessly)
    }

    fn survey(&self, block: &Block) -> Result<Findings> {
        let (records, first_empty_row) = self.split(block)?;
        let mut columns = vec![Survey::default(); self.layout.names.len()];
        for row in &records.rows {
            for (column, cell) in columns.iter_mut().zip(row.cells.clone()) {
                column.observe(
                    Cell {
                        text: records.text(cell),
                        line: row.line,
                    },
                    survey::ANY,
                    &self.options,
                );
            }
        }
        Ok(Findings {
            columns,
            rows: records.rows.len() as u64,
            extent: records
                .rows
                .iter()
                .map(|row| records.extent(row))
                .max()
                .unwrap_or(0),
            has_bare_cell: records
                .rows
                .iter()
                .any(|row| row.cells.clone().any(|cell| !records.is_quoted(cell))),
            first_empty_row,
        })
    }

    fn build(
        &self,
        block: &Block,
        schema: &SchemaRef,
        plans: &[Plan],
        empty_is_null: bool,
    ) -> Result<RecordBatch> {
        let (records, _) = self.split(block)?;
        let columns = plans.iter().enumerate().map(|(position, plan)| {
            let cells = records.rows.iter().map(|row| {
                let cell = row.cells.clone().nth(position)?;
                let text = records.text(cell);
                let text = if self.options.no_formula_guard {
                    text
                } else {
                    formula::unguard(text)
                };
                let is_null = text.is_empty() && (empty_is_null || !records.is_quoted(cell));
                (!is_null).then_some(Cell {
                    text,
                    line: row.line,
                })
            });
            plan.build(cells, &self.options)
        });
        Ok(RecordBatch::try_new(
            schema.clone(),
            columns.collect::<Result<_>>()?,
        )?)
    }
}
