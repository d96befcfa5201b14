//! A table for people to read. It is laid out a page at a time, and the header is repeated if the columns must widen.

use std::io::Write;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{FieldRef, SchemaRef};
use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};

use crate::batches::Sink;
use crate::output::Output;
use crate::report::printable;

const PAGE_ROWS: usize = 1000;
const GAP: &str = "  ";
const ELLIPSIS: &str = "…";
/// Text is cut down to this width before columns are left out.
const NARROWEST_TEXT: usize = 16;
/// Without a terminal, one huge value would otherwise pad every row to its width.
const WIDEST_TEXT: usize = 1000;
/// Far more than is ever shown, whatever the characters' widths.
const MOST_CELL_BYTES: usize = 8 * WIDEST_TEXT;

pub struct TableSink {
    output: Output,
    schema: SchemaRef,
    screen_width: usize,
    /// The cells of the rows that are yet to be printed.
    page: Vec<Vec<String>>,
    /// The width of each column's widest value so far.
    needed: Vec<usize>,
    /// The widths under the last header, of the columns that fit.
    shown: Option<Vec<usize>>,
}

impl TableSink {
    pub fn new(output: Output, schema: SchemaRef) -> Self {
        let names = names(schema.fields());
        let needed = names.iter().map(|name| measure_text_width(name).max(1));
        Self {
            output,
            schema,
            screen_width: screen_width(),
            page: Vec::new(),
            needed: needed.collect(),
            shown: None,
        }
    }

    /// Widths for as many columns as fit: first the number of columns is settled, and then how wide their text may be.
    fn fit(&self) -> Vec<usize> {
        let mut count = 1;
        while count < self.needed.len() && self.fits(&self.widths(count + 1, NARROWEST_TEXT)) {
            count += 1;
        }
        for text_width in (1..=WIDEST_TEXT.min(self.screen_width)).rev() {
            let widths = self.widths(count, text_width);
            if self.fits(&widths) {
                return widths;
            }
        }
        self.widths(1, 1)
    }

    /// The widths of the first `count` columns. Only text gives way, since part of a number would mislead.
    fn widths(&self, count: usize, text_width: usize) -> Vec<usize> {
        let mut widths = Vec::new();
        for (field, &needed) in self.schema.fields().iter().zip(&self.needed).take(count) {
            if field.data_type().is_primitive() {
                widths.push(needed);
            } else {
                widths.push(needed.min(text_width));
            }
        }
        widths
    }

    fn fits(&self, widths: &[usize]) -> bool {
        let gaps = GAP.len() * widths.len().saturating_sub(1);
        widths.iter().sum::<usize>() + gaps <= self.screen_width
    }

    fn print_page(&mut self) -> Result<()> {
        let widths = self.fit();
        if self.shown.as_ref() != Some(&widths) {
            self.print_header(&widths)?;
        }
        for row in std::mem::take(&mut self.page) {
            self.print_row(&row, &widths)?;
        }
        self.shown = Some(widths);
        Ok(self.output.flush()?)
    }

    fn print_header(&mut self, widths: &[usize]) -> Result<()> {
        if self.shown.is_some() {
            writeln!(self.output)?;
        }
        self.print_row(&names(self.schema.fields()), widths)?;
        let rules: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
        self.print_row(&rules, widths)
    }

    fn print_row(&mut self, cells: &[String], widths: &[usize]) -> Result<()> {
        let mut padded = Vec::new();
        for (column, &width) in widths.iter().enumerate() {
            let alignment = if self.schema.field(column).data_type().is_numeric() {
                Alignment::Right
            } else {
                Alignment::Left
            };
            let text = &cells[column];
            let text = if measure_text_width(text) > width {
                truncate_str(text, width, ELLIPSIS)
            } else {
                text.into()
            };
            padded.push(pad_str(&text, width, alignment, None).into_owned());
        }
        Ok(writeln!(self.output, "{}", padded.join(GAP).trim_end())?)
    }
}

impl Sink for TableSink {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let options = FormatOptions::new().with_null("null");
        let mut formatters = Vec::new();
        for column in batch.columns() {
            formatters.push(ArrayFormatter::try_new(column, &options)?);
        }
        for row in 0..batch.num_rows() {
            let mut cells = Vec::with_capacity(formatters.len());
            for (formatter, needed) in formatters.iter().zip(&mut self.needed) {
                let text = cell(&formatter.value(row).to_string());
                *needed = measure_text_width(&text).max(*needed);
                cells.push(text);
            }
            self.page.push(cells);
            if self.page.len() == PAGE_ROWS {
                self.print_page()?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Output> {
        self.print_page()?;
        let shown = self.shown.map_or(0, |widths| widths.len());
        let hidden = names(&self.schema.fields()[shown..]);
        if !hidden.is_empty() {
            let line = format!("{} not shown: {}", hidden.len(), hidden.join(", "));
            let line = truncate_str(&line, self.screen_width, ELLIPSIS);
            writeln!(self.output, "{line}")?;
        }
        Ok(self.output)
    }
}

fn screen_width() -> usize {
    if let Ok(columns) = std::env::var("COLUMNS")
        && let Ok(columns) = columns.parse()
    {
        return columns;
    }
    match Term::stdout().size_checked() {
        Some((_rows, columns)) => columns.into(),
        None => usize::MAX,
    }
}

fn names(fields: &[FieldRef]) -> Vec<String> {
    fields.iter().map(|field| cell(field.name())).collect()
}

/// `text` as it can be printed.
fn cell(text: &str) -> String {
    printable(&text[..text.floor_char_boundary(MOST_CELL_BYTES)]).into_owned()
}
