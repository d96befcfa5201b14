//! Writes CSV and TSV. A null is an empty cell, and an empty string is `""`.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_json::writer::{EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{DataType, FieldRef, Schema};

use super::delimiter::DELIMITERS;
use super::formula;
use crate::error::{Error, Notes, Result, ensure, invalid};
use crate::json;
use crate::survey::looks_typed;
use crate::waves::write_rows;

/// Writes batches as CSV or TSV.
pub struct CsvWriter<W> {
    output: W,
    encoder: RowEncoder,
}

impl<W: Write> CsvWriter<W> {
    /// Writes the header.
    pub fn new(
        mut output: W,
        schema: &Schema,
        delimiter: u8,
        guard_formulas: bool,
    ) -> Result<Self> {
        ensure!(
            !schema.fields().is_empty(),
            "a table without columns is unsupported in CSV"
        );
        // Every delimiter that a reader might try is quoted, so that none can split a formula off the end of a value.
        let is_special =
            |byte| byte == delimiter || DELIMITERS.contains(&byte) || b"\"\r\n".contains(&byte);
        let encoder = RowEncoder {
            delimiter,
            needs_quotes: std::array::from_fn(|byte| is_special(byte as u8)),
            guard_formulas,
            wrote_guard: AtomicBool::new(false),
            wrote_empty_row: AtomicBool::new(false),
        };
        output.write_all(&encoder.header(schema))?;
        Ok(Self { output, encoder })
    }

    /// Writes the rows of `batch`.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        // A row of nulls gets `""` in one column, to tell it from a spreadsheet's spacing.
        let marked_column = batch.columns().iter().position(reads_empty_as_null);
        write_rows(&mut self.output, batch, |slice| {
            self.encoder.encode(slice, marked_column)
        })
    }

    /// Hands back the output, and notes for the user.
    pub fn finish(self) -> (W, Notes) {
        let mut notes = Notes::new();
        if self.encoder.wrote_guard.into_inner() {
            notes.push(
                "text that a spreadsheet would run as a formula got an apostrophe; see --no-formula-guard".into(),
            );
        }
        if self.encoder.wrote_empty_row.into_inner() {
            notes.push("some rows hold only nulls; read them back with --keep-empty-rows".into());
        }
        (self.output, notes)
    }
}

/// Shared by the threads that encode a batch.
struct RowEncoder {
    delimiter: u8,
    /// For each byte, whether a cell that holds it is quoted.
    needs_quotes: [bool; 256],
    guard_formulas: bool,
    /// These two are for the notes at the end.
    wrote_guard: AtomicBool,
    wrote_empty_row: AtomicBool,
}

impl RowEncoder {
    fn header(&self, schema: &Schema) -> Vec<u8> {
        let mut out = Vec::new();
        for field in schema.fields() {
            let name = field.name();
            // Reading would trim a bare name, or take it for a value.
            if name.trim() != name || looks_typed(name) {
                push_quoted(name, self.guard_for(name), &mut out);
            } else {
                self.push_cell(name, self.guard_for(name), &mut out);
            }
            out.push(self.delimiter);
        }
        end_row(&mut out);
        out
    }

    fn encode(&self, batch: &RecordBatch, marked_column: Option<usize>) -> Result<Vec<u8>> {
        let json_options = json::encoder_options();
        let fields = batch.schema_ref().fields();
        let context = |position: usize| format!("column {:?}", fields[position].name());
        let mut columns = Vec::with_capacity(fields.len());
        for (position, array) in batch.columns().iter().enumerate() {
            let column = ColumnSpeller::new(&fields[position], array, &json_options);
            columns.push(column.map_err(|error: Error| error.context(context(position)))?);
        }

        let mut out = Vec::new();
        let mut text = String::new();
        for row in 0..batch.num_rows() {
            let only_nulls = columns.iter().all(|column| column.is_null(row));
            if only_nulls && marked_column.is_none() && columns.len() > 1 {
                self.wrote_empty_row.store(true, Relaxed);
            }
            for (position, column) in columns.iter_mut().enumerate() {
                if !column.is_null(row) {
                    column
                        .spell(row, &mut text)
                        .map_err(|error: Error| error.context(context(position)))?;
                    let guard = if column.is_text {
                        self.guard_for(&text)
                    } else {
                        None
                    };
                    self.push_cell(&text, guard, &mut out);
                } else if only_nulls && marked_column == Some(position) {
                    out.extend(b"\"\"");
                }
                out.push(self.delimiter);
            }
            end_row(&mut out);
        }
        Ok(out)
    }

    /// The apostrophe that goes before `text`, if a spreadsheet would run it.
    fn guard_for(&self, text: &str) -> Option<u8> {
        if !self.guard_formulas || !formula::needs_guard(text) {
            return None;
        }
        self.wrote_guard.store(true, Relaxed);
        Some(b'\'')
    }

    /// Appends `text`, in quotes if it needs them.
    fn push_cell(&self, text: &str, guard: Option<u8>, out: &mut Vec<u8>) {
        let is_special = |byte: u8| self.needs_quotes[usize::from(byte)];
        if text.trim_ascii().is_empty() || text.bytes().any(is_special) {
            push_quoted(text, guard, out);
            return;
        }
        if let Some(guard) = guard {
            out.push(guard);
        }
        out.extend_from_slice(text.as_bytes());
    }
}

fn push_quoted(text: &str, guard: Option<u8>, out: &mut Vec<u8>) {
    out.push(b'"');
    if let Some(guard) = guard {
        out.push(guard);
    }
    for part in text.split_inclusive('"') {
        out.extend_from_slice(part.as_bytes());
        // A quote within the value is doubled.
        if part.ends_with('"') {
            out.push(b'"');
        }
    }
    out.push(b'"');
}

/// Replaces the delimiter behind the last cell by a line break.
fn end_row(out: &mut Vec<u8>) {
    out.pop();
    out.push(b'\n');
}

/// Whether `column` will be read back as a type in which `""` can only mean null.
fn reads_empty_as_null(column: &ArrayRef) -> bool {
    let is_typed = match column.data_type() {
        DataType::Boolean | DataType::Date32 | DataType::Timestamp(..) => true,
        other => other.is_numeric(),
    };
    is_typed && column.null_count() < column.len()
}

/// Spells the values of one column.
struct ColumnSpeller<'a> {
    spelling: Spelling<'a>,
    nulls: Option<NullBuffer>,
    is_text: bool,
}

enum Spelling<'a> {
    Plain(ArrayFormatter<'a>),
    Json(NullableEncoder<'a>),
}

impl<'a> ColumnSpeller<'a> {
    fn new(
        field: &'a FieldRef,
        array: &'a ArrayRef,
        json_options: &'a EncoderOptions,
    ) -> Result<Self> {
        let value_type = match field.data_type() {
            DataType::Dictionary(_, values) => values,
            DataType::RunEndEncoded(_, values) => values.data_type(),
            other => other,
        };
        let spelling = if value_type.is_nested() {
            let encoder = make_encoder(field, array, json_options)
                .map_err(|error| invalid!("{value_type} is unsupported in CSV: {error}"))?;
            Spelling::Json(encoder)
        } else {
            Spelling::Plain(ArrayFormatter::try_new(
                array,
                &const { FormatOptions::new() },
            )?)
        };
        Ok(Self {
            spelling,
            nulls: array.logical_nulls(),
            is_text: !value_type.is_primitive(),
        })
    }

    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Replaces `text` by the value in `row`, reusing its memory.
    fn spell(&mut self, row: usize, text: &mut String) -> Result<()> {
        text.clear();
        match &mut self.spelling {
            Spelling::Plain(formatter) => formatter.value(row).write(text)?,
            Spelling::Json(encoder) => {
                let mut bytes = std::mem::take(text).into_bytes();
                encoder.encode(row, &mut bytes);
                *text = String::from_utf8(bytes).expect("JSON is UTF-8");
            }
        }
        Ok(())
    }
}
