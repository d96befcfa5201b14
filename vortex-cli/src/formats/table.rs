//! A table for people to read. It is laid out a page at a time, and the header is repeated if the columns must widen.

use std::io::Write;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::SchemaRef;
use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};

use super::Sink;
use crate::output::Output;
use crate::report::printable;

const PAGE_ROWS: usize = 1000;
const GAP: &str = "  ";
/// Text is cut down to this width before columns are left out.
const NARROWEST_TEXT: usize = 16;
/// Without a terminal, one huge value would otherwise pad every row to its width.
const WIDEST_TEXT: usize = 1000;

pub struct TableSink {
    output: Output,
    schema: SchemaRef,
    screen_width: usize,
    page: Vec<Vec<String>>,
    /// The width of each column's widest value so far.
    needed: Vec<usize>,
    /// The widths under the last header, of the columns that fit.
    shown: Option<Vec<usize>>,
}

impl TableSink {
    pub fn new(output: Output, schema: SchemaRef) -> Self {
        let screen_width = std::env::var("COLUMNS")
            .ok()
            .and_then(|columns| columns.parse().ok());
        let screen_width = screen_width
            .or_else(|| Some(Term::stdout().size_checked()?.1.into()))
            .unwrap_or(usize::MAX);
        let needed = schema
            .fields()
            .iter()
            .map(|field| measure_text_width(&cell(field.name())).max(1))
            .collect();
        Self {
            output,
            schema,
            screen_width,
            page: Vec::new(),
            needed,
            shown: None,
        }
    }

    /// Widths for as many columns as fit. Only text gives way, since part of a number would mislead.
    fn fit(&self) -> Vec<usize> {
        let widths = |count: usize, text_width: usize| -> Vec<usize> {
            let columns = self.schema.fields().iter().zip(&self.needed).take(count);
            columns
                .map(|(field, &width)| {
                    if field.data_type().is_primitive() {
                        width
                    } else {
                        width.min(text_width)
                    }
                })
                .collect()
        };
        let fits = |widths: &Vec<usize>| {
            widths.iter().sum::<usize>() + GAP.len() * widths.len().saturating_sub(1)
                <= self.screen_width
        };
        let count = (1..=self.needed.len())
            .take_while(|&count| fits(&widths(count, NARROWEST_TEXT)))
            .last();
        let mut choices = (1..=WIDEST_TEXT.min(self.screen_width))
            .rev()
            .map(|width| widths(count.unwrap_or(1), width));
        choices.find(fits).unwrap_or_else(|| widths(1, 1))
    }

    fn print_page(&mut self) -> Result<()> {
        let widths = self.fit();
        if self.shown.as_ref() != Some(&widths) {
            if self.shown.is_some() {
                writeln!(self.output)?;
            }
            let names: Vec<_> = self
                .schema
                .fields()
                .iter()
                .map(|field| cell(field.name()))
                .collect();
            self.print_row(&names, &widths)?;
            self.print_row(
                &widths
                    .iter()
                    .map(|&width| "─".repeat(width))
                    .collect::<Vec<_>>(),
                &widths,
            )?;
        }
        for row in std::mem::take(&mut self.page) {
            self.print_row(&row, &widths)?;
        }
        self.shown = Some(widths);
        Ok(self.output.flush()?)
    }

    fn print_row(&mut self, cells: &[String], widths: &[usize]) -> Result<()> {
        let cells =
            cells
                .iter()
                .zip(widths)
                .zip(self.schema.fields())
                .map(|((text, &width), field)| {
                    let alignment = if field.data_type().is_numeric() {
                        Alignment::Right
                    } else {
                        Alignment::Left
                    };
                    let text = if measure_text_width(text) > width {
                        truncate_str(text, width, "…")
                    } else {
                        text.into()
                    };
                    pad_str(&text, width, alignment, None).into_owned()
                });
        Ok(writeln!(
            self.output,
            "{}",
            cells.collect::<Vec<_>>().join(GAP).trim_end()
        )?)
    }
}

impl Sink for TableSink {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let options = FormatOptions::new().with_null("null");
        let formatters = batch
            .columns()
            .iter()
            .map(|column| ArrayFormatter::try_new(column, &options));
        let formatters = formatters.collect::<Result<Vec<_>, _>>()?;
        for row in 0..batch.num_rows() {
            let cells: Vec<_> = formatters
                .iter()
                .map(|column| cell(&column.value(row).to_string()))
                .collect();
            for (needed, text) in self.needed.iter_mut().zip(&cells) {
                *needed = measure_text_width(text).max(*needed);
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
        let hidden = &self.schema.fields()[self.shown.map_or(0, |widths| widths.len())..];
        if !hidden.is_empty() {
            let names: Vec<_> = hidden.iter().map(|field| cell(field.name())).collect();
            let line = format!("{} not shown: {}", hidden.len(), names.join(", "));
            writeln!(
                self.output,
                "{}",
                truncate_str(&line, self.screen_width, "…")
            )?;
        }
        Ok(self.output)
    }
}

fn cell(text: &str) -> String {
    // Far more than is ever shown, whatever the characters' widths.
    printable(&text[..text.floor_char_boundary(8 * WIDEST_TEXT)]).into_owned()
}
