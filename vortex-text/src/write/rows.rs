//! Puts values together into the rows of each format.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow_schema::{ArrowError, DataType, Field, Schema};

use super::options::WriteOptions;
use super::speller::{Key, Speller, Style, speller};
use super::strings::{CellRules, PaddedText};
use crate::error::{Error, Result, ensure, invalid};
use crate::format::TextFormat;
use crate::survey::looks_typed;

/// Some rows of a batch, and what their text depends on besides their values.
pub struct Slice {
    pub rows: RecordBatch,
    /// Whether no row comes before them.
    pub is_first: bool,
    /// See [`marked_column`].
    pub marked_column: Option<usize>,
}

/// The column that gets `""` in a CSV row of nulls, to tell the row from a spreadsheet's spacing.
pub fn marked_column(batch: &RecordBatch) -> Option<usize> {
    batch.columns().iter().position(reads_empty_as_null)
}

/// Whether `column` will be read back as a type in which `""` can only mean null.
fn reads_empty_as_null(column: &ArrayRef) -> bool {
    let is_typed = match column.data_type() {
        DataType::Boolean | DataType::Date32 | DataType::Timestamp(..) => true,
        other => other.is_numeric(),
    };
    is_typed && column.null_count() < column.len()
}

/// The format of one file, which its jobs share.
pub enum RowFormat {
    Csv(CsvRows),
    JsonLines,
    JsonArray,
}

impl RowFormat {
    /// Fails if the format cannot hold a table of `schema`.
    pub fn try_new(schema: &Schema, options: &WriteOptions) -> Result<Self> {
        let format = match options.format {
            TextFormat::Csv => Self::Csv(CsvRows::try_new(b',', options)?),
            TextFormat::Tsv => Self::Csv(CsvRows::try_new(b'\t', options)?),
            TextFormat::JsonLines => Self::JsonLines,
            TextFormat::Json => Self::JsonArray,
        };
        format.check(schema)?;
        Ok(format)
    }

    fn check(&self, schema: &Schema) -> Result<()> {
        let is_csv = matches!(self, Self::Csv(_));
        ensure!(
            !is_csv || !schema.fields().is_empty(),
            "a table without columns is unsupported in CSV"
        );
        let mut names = HashSet::new();
        for field in schema.fields() {
            let name = field.name();
            ensure!(
                is_csv || names.insert(name),
                "two columns are named {name:?}, which is unsupported in JSON"
            );
            match speller(&new_empty_array(field.data_type()), Style::Json) {
                Ok(_) => {}
                Err(ArrowError::NotYetImplemented(data_type)) => {
                    let format = if is_csv { "CSV" } else { "JSON" };
                    return Err(invalid!(
                        "column {name:?}: the type {data_type} is unsupported in {format}"
                    ));
                }
                Err(error) => return Err(in_column(field, &error)),
            }
        }
        Ok(())
    }

    /// What stands before the rows.
    pub fn header(&self, schema: &Schema) -> Vec<u8> {
        match self {
            Self::Csv(csv) => csv.header(schema),
            Self::JsonLines => Vec::new(),
            Self::JsonArray => b"[".into(),
        }
    }

    /// What stands behind them.
    pub fn footer(&self) -> Vec<u8> {
        match self {
            Self::Csv(_) | Self::JsonLines => Vec::new(),
            Self::JsonArray => b"\n]\n".into(),
        }
    }

    pub fn push_rows(&self, slice: &Slice, out: &mut Vec<u8>) -> Result<()> {
        let rows = 0..slice.rows.num_rows();
        match self {
            Self::Csv(csv) => csv.push_rows(slice, out)?,
            Self::JsonLines => {
                let objects = ObjectSpeller::try_new(&slice.rows)?;
                for row in rows {
                    objects.push(row, out)?;
                    out.push(b'\n');
                }
            }
            Self::JsonArray => {
                let objects = ObjectSpeller::try_new(&slice.rows)?;
                for row in rows {
                    if row > 0 || !slice.is_first {
                        out.push(b',');
                    }
                    out.push(b'\n');
                    objects.push(row, out)?;
                }
            }
        }
        Ok(())
    }

    /// What the user should know about the rows that were written.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let Self::Csv(csv) = self else {
            return notes;
        };
        if csv.cells.wrote_guard.load(Relaxed) {
            notes.push(
                "text that a spreadsheet would run as a formula got an apostrophe; see --no-formula-guard"
                    .into(),
            );
        }
        if csv.wrote_empty_row.load(Relaxed) {
            notes.push("some rows hold only nulls; read them back with --keep-empty-rows".into());
        }
        notes
    }
}

/// CSV and TSV. A null is an empty cell, and an empty string is `""`.
pub struct CsvRows {
    cells: CellRules,
    wrote_empty_row: AtomicBool,
}

impl CsvRows {
    fn try_new(usual_delimiter: u8, options: &WriteOptions) -> Result<Self> {
        let delimiter = options.delimiter.unwrap_or(usual_delimiter);
        if !delimiter.is_ascii() || b"\"\r\n".contains(&delimiter) {
            return Err(Error::WrongOption(
                "the delimiter must be an ASCII character other than a quote or a line break"
                    .into(),
            ));
        }
        Ok(Self {
            cells: CellRules {
                delimiter,
                guard_formulas: !options.no_formula_guard,
                wrote_guard: AtomicBool::new(false),
            },
            wrote_empty_row: AtomicBool::new(false),
        })
    }

    fn header(&self, schema: &Schema) -> Vec<u8> {
        let mut out = Vec::new();
        for field in schema.fields() {
            let name = field.name();
            let text = PaddedText::of(name.as_bytes());
            // Reading would trim a bare name, or take it for a value.
            if name.trim() != name || looks_typed(name) {
                self.cells.push_quoted_text(text, &mut out);
            } else {
                self.cells.push_text(text, &mut out);
            }
            out.push(self.cells.delimiter);
        }
        end_row(&mut out);
        out
    }

    fn push_rows(&self, slice: &Slice, out: &mut Vec<u8>) -> Result<()> {
        let columns = ColumnSpeller::all(&slice.rows, Style::Cell(&self.cells))?;
        let delimiter = self.cells.delimiter;
        for row in 0..slice.rows.num_rows() {
            let start = out.len();
            for column in &columns {
                column.push(row, out)?;
                out.push(delimiter);
            }
            let has_only_nulls = out.len() - start == columns.len();
            if has_only_nulls {
                if let Some(column) = slice.marked_column {
                    out.splice(start + column..start + column, *b"\"\"");
                } else if columns.len() > 1 {
                    self.wrote_empty_row.store(true, Relaxed);
                }
            }
            end_row(out);
        }
        Ok(())
    }
}

/// Replaces the delimiter behind the last cell by a line break.
#[inline]
fn end_row(out: &mut Vec<u8>) {
    out.pop();
    out.push(b'\n');
}

/// Spells the rows of a batch as JSON objects.
struct ObjectSpeller<'a> {
    members: Vec<(Key, ColumnSpeller<'a>)>,
}

impl<'a> ObjectSpeller<'a> {
    fn try_new(batch: &'a RecordBatch) -> Result<Self> {
        let mut members = Vec::with_capacity(batch.num_columns());
        for column in ColumnSpeller::all(batch, Style::Json)? {
            members.push((Key::new(column.field.name(), members.len()), column));
        }
        Ok(Self { members })
    }

    #[inline]
    fn push(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        out.push(b'{');
        for (key, column) in &self.members {
            key.push(out);
            column.push(row, out)?;
        }
        out.push(b'}');
        Ok(())
    }
}

/// A speller whose errors name its column.
struct ColumnSpeller<'a> {
    field: &'a Field,
    spell: Speller<'a>,
}

impl<'a> ColumnSpeller<'a> {
    fn all(batch: &'a RecordBatch, style: Style<'a>) -> Result<Vec<Self>> {
        let mut columns = Vec::with_capacity(batch.num_columns());
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let spell = speller(array, style).map_err(|error| in_column(field, &error))?;
            columns.push(Self { field, spell });
        }
        Ok(columns)
    }

    #[inline(always)]
    fn push(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        (self.spell)(row, out).map_err(|error| in_column(self.field, &error))
    }
}

#[cold]
fn in_column(field: &Field, error: &ArrowError) -> Error {
    invalid!("column {:?}: {error}", field.name())
}
