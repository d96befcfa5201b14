//! Writes CSV and TSV. A null is an empty cell, and an empty string is `""`.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_json::writer::{EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{DataType, FieldRef, Schema};

use super::{DELIMITERS, formula};
use crate::formats::Sink;
use crate::output::Output;
use crate::report::note;
use crate::text::survey::looks_typed;
use crate::text::{TextOptions, json, write_rows};

pub struct CsvSink {
    output: Output,
    encoder: Encoder,
}

impl CsvSink {
    pub fn new(
        mut output: Output,
        schema: &Schema,
        usual_delimiter: u8,
        options: &TextOptions,
    ) -> Result<Self> {
        ensure!(
            !schema.fields().is_empty(),
            "a table without columns is unsupported in CSV"
        );
        let delimiter = options.out_delimiter.unwrap_or(usual_delimiter);
        // Every delimiter that a reader might try is quoted, so that none can split a formula off the end of a value.
        let is_special =
            |byte| byte == delimiter || DELIMITERS.contains(&byte) || b"\"\r\n".contains(&byte);
        let encoder = Encoder {
            delimiter,
            needs_quotes: std::array::from_fn(|byte| is_special(byte as u8)),
            guard_formulas: !options.no_formula_guard,
            wrote_guard: AtomicBool::new(false),
            wrote_empty_row: AtomicBool::new(false),
        };
        let mut header = Vec::new();
        for name in schema.fields().iter().map(|field| field.name()) {
            encoder.push_cell(
                name,
                true,
                name.trim() != name || looks_typed(name),
                &mut header,
            );
            header.push(delimiter);
        }
        header.pop();
        header.push(b'\n');
        output.write_all(&header)?;
        Ok(Self { output, encoder })
    }
}

impl Sink for CsvSink {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        // A row of nulls gets `""` in a column where that can only mean null, to tell it from a spreadsheet's spacing.
        let marked = batch.columns().iter().position(|column| {
            let data_type = column.data_type();
            let is_typed = data_type.is_numeric()
                || matches!(
                    data_type,
                    DataType::Boolean | DataType::Date32 | DataType::Timestamp(..)
                );
            is_typed && column.null_count() < column.len()
        });
        write_rows(&mut self.output, batch, |slice| {
            self.encoder.encode(slice, marked)
        })
    }

    fn finish(self: Box<Self>) -> Result<Output> {
        if self.encoder.wrote_guard.into_inner() {
            note(
                "text that a spreadsheet would run as a formula got an apostrophe; see --no-formula-guard",
            );
        }
        if self.encoder.wrote_empty_row.into_inner() {
            note("some rows hold only nulls; read them back with --keep-empty-rows");
        }
        Ok(self.output)
    }
}

struct Encoder {
    delimiter: u8,
    needs_quotes: [bool; 256],
    guard_formulas: bool,
    wrote_guard: AtomicBool,
    wrote_empty_row: AtomicBool,
}

impl Encoder {
    fn encode(&self, batch: &RecordBatch, marked: Option<usize>) -> Result<Vec<u8>> {
        let (json_options, fields) = (json::encoder_options(), batch.schema_ref().fields());
        let context = |position: usize| format!("column {:?}", fields[position].name());
        let columns = batch.columns().iter().enumerate().map(|(position, array)| {
            Column::new(&fields[position], array, &json_options).with_context(|| context(position))
        });
        let mut columns = columns.collect::<Result<Vec<_>>>()?;

        let (mut out, mut text) = (Vec::new(), String::new());
        for row in 0..batch.num_rows() {
            let only_nulls = columns.iter().all(|column| column.is_null(row));
            if only_nulls && marked.is_none() && columns.len() > 1 {
                self.wrote_empty_row.store(true, Relaxed);
            }
            for (position, column) in columns.iter_mut().enumerate() {
                if !column.is_null(row) {
                    column
                        .spell(row, &mut text)
                        .with_context(|| context(position))?;
                    self.push_cell(&text, column.is_text, false, &mut out);
                } else if only_nulls && marked == Some(position) {
                    out.extend(b"\"\"");
                }
                out.push(self.delimiter);
            }
            out.pop();
            out.push(b'\n');
        }
        Ok(out)
    }

    fn push_cell(&self, text: &str, is_text: bool, force_quotes: bool, out: &mut Vec<u8>) {
        let is_special = |byte: u8| self.needs_quotes[usize::from(byte)];
        let quoted = force_quotes || text.trim_ascii().is_empty() || text.bytes().any(is_special);
        out.extend(quoted.then_some(b'"'));
        if is_text && self.guard_formulas && formula::needs_guard(text) {
            self.wrote_guard.store(true, Relaxed);
            out.push(b'\'');
        }
        if !quoted {
            return out.extend_from_slice(text.as_bytes());
        }
        for part in text.split_inclusive('"') {
            out.extend_from_slice(part.as_bytes());
            out.extend(part.ends_with('"').then_some(b'"'));
        }
        out.push(b'"');
    }
}

struct Column<'a> {
    spelling: Spelling<'a>,
    nulls: Option<NullBuffer>,
    is_text: bool,
}

enum Spelling<'a> {
    Plain(ArrayFormatter<'a>),
    Json(NullableEncoder<'a>),
}

impl<'a> Column<'a> {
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
        let spelling = match value_type.is_nested() {
            true => Spelling::Json(
                make_encoder(field, array, json_options)
                    .with_context(|| format!("{value_type} is unsupported in CSV"))?,
            ),
            false => Spelling::Plain(ArrayFormatter::try_new(
                array,
                &const { FormatOptions::new() },
            )?),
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

    fn spell(&mut self, row: usize, text: &mut String) -> Result<()> {
        text.clear();
        match &mut self.spelling {
            Spelling::Plain(formatter) => formatter.value(row).write(text)?,
            Spelling::Json(encoder) => {
                let mut bytes = std::mem::take(text).into_bytes();
                encoder.encode(row, &mut bytes);
                *text = String::from_utf8(bytes)?;
            }
        }
        Ok(())
    }
}
