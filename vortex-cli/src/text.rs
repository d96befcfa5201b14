//! CSV, TSV and JSON: their options, and the ends of a conversion that `vortex-text` provides.

use anyhow::{Result, bail};
use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use vortex_text::{
    Compression, DecimalMark, Encoding, Error, GivenType, ReadOptions, TextFormat, TextInput,
    TextTable, TextWriter, WriteOptions, parse_delimiter, parse_encoding,
};

use crate::batches::{Sink, Source, Typing};
use crate::output::Output;
use crate::report::{WrongUsage, note};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Text files")]
pub struct TextOptions {
    /// The character between the input's cells, or "tab" [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    pub delimiter: Option<u8>,
    /// The character between the output's cells [default: comma in CSV, tab in TSV]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    pub out_delimiter: Option<u8>,
    /// A word that means null in every column, text included; may be repeated
    #[arg(long = "null", value_name = "WORD", allow_hyphen_values = true)]
    pub nulls: Vec<String>,
    /// A column's type: text, int, float, bool, date, time, timestamp, timestamptz, decimal(P,S) or an Arrow type
    /// such as Int16. The column * stands for all others; may be repeated
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = parse_column_type)]
    pub types: Vec<GivenType>,
    /// How dates are spelled, such as %d/%m/%Y
    #[arg(long, value_name = "FORMAT")]
    pub date_format: Option<String>,
    /// The decimal mark; the other one may then group thousands [default: detected]
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Mark>,
    /// The number of lines above the header [default: detected]
    #[arg(long, value_name = "N")]
    pub skip_rows: Option<usize>,
    /// A line to leave out, such as a row of units or totals; may be repeated
    #[arg(long = "ignore-line", value_name = "N")]
    pub ignored_lines: Vec<usize>,
    /// In JSON that is one object: the key whose array holds the rows, such as hits.hits, or * if each key holds one
    #[arg(long, value_name = "PATH")]
    pub json_key: Option<String>,
    /// The first row holds values, not column names
    #[arg(long)]
    pub no_header: bool,
    /// Read a row of bare delimiters as nulls instead of skipping it
    #[arg(long)]
    pub keep_empty_rows: bool,
    /// Fill rows that have too few cells with nulls
    #[arg(long)]
    pub fill_short_rows: bool,
    /// The input's encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,
    /// Neither add nor remove the apostrophe that keeps a spreadsheet from running text as a formula
    #[arg(long)]
    pub no_formula_guard: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Mark {
    Point,
    Comma,
}

impl TextOptions {
    /// Fails if an option for reading is given that none of these formats has.
    pub fn check_serve(&self, formats: &[TextFormat]) -> Result<()> {
        self.for_reading().check_serve(formats).map_err(failure)
    }

    fn for_reading(&self) -> ReadOptions {
        ReadOptions {
            delimiter: self.delimiter,
            nulls: self.nulls.clone(),
            types: self.types.clone(),
            date_format: self.date_format.clone(),
            decimal: self.decimal.map(|mark| match mark {
                Mark::Point => DecimalMark::Point,
                Mark::Comma => DecimalMark::Comma,
            }),
            skip_rows: self.skip_rows,
            ignored_lines: self.ignored_lines.clone(),
            json_key: self.json_key.clone(),
            no_header: self.no_header,
            keep_empty_rows: self.keep_empty_rows,
            fill_short_rows: self.fill_short_rows,
            encoding: self.encoding,
            no_formula_guard: self.no_formula_guard,
            threads: rayon::current_num_threads().try_into().ok(),
            ..ReadOptions::default()
        }
    }
}

fn parse_column_type(text: &str) -> Result<GivenType> {
    let Some((column, name)) = text.rsplit_once('=') else {
        bail!("expected COLUMN=TYPE")
    };
    Ok(GivenType::named(column, name)?)
}

fn failure(error: Error) -> anyhow::Error {
    match error {
        Error::WrongOption(message) => WrongUsage(message).into(),
        other => other.into(),
    }
}

/// Whether `error` only says that a value needs a wider type than the one that was guessed.
pub fn is_wrong_guess(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::StartAgain))
}

/// Text files as one table. What is decided about them is told in notes.
#[derive(Clone)]
pub struct TextReader(TextTable);

impl TextReader {
    pub fn new(inputs: Vec<TextInput>, options: &TextOptions) -> Result<Self> {
        let table = TextTable::new(inputs, options.for_reading());
        Ok(Self(table.map_err(failure)?))
    }

    /// Prints the notes so far, which may explain an error in `outcome`.
    fn told<T>(&self, outcome: Result<T, Error>) -> Result<T> {
        for message in self.0.take_notes() {
            note(message);
        }
        outcome.map_err(failure)
    }

    pub fn schema(&self) -> Result<SchemaRef> {
        self.told(self.0.schema())
    }

    pub fn read(&self, typing: Typing) -> Result<TextBatches> {
        let batches = self.told(match typing {
            Typing::Guessed => self.0.read_guessing(),
            Typing::Settled => self.0.read(),
        })?;
        Ok(TextBatches {
            reader: self.clone(),
            batches,
            typing,
        })
    }
}

pub struct TextBatches {
    reader: TextReader,
    batches: vortex_text::Batches,
    typing: Typing,
}

pub struct TextBatch {
    pub batch: RecordBatch,
    /// The position of the input that its rows are from.
    pub input: usize,
}

impl TextBatches {
    pub fn schema(&self) -> SchemaRef {
        self.batches.schema()
    }

    pub fn rows(&self) -> Option<u64> {
        self.batches.rows()
    }

    pub fn into_source(self) -> Source {
        let typing = self.typing;
        let mut source = Source::new(self.schema(), self.rows(), self.map(|next| Ok(next?.batch)));
        source.typing = typing;
        source
    }
}

impl Iterator for TextBatches {
    type Item = Result<TextBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.batches.next().transpose();
        let batch = self.reader.told(next).transpose()?;
        let input = self.batches.input();
        Some(batch.map(|batch| TextBatch { batch, input }))
    }
}

pub fn sink(
    output: Output,
    schema: &Schema,
    format: TextFormat,
    compression: Compression,
    options: &TextOptions,
) -> Result<Box<dyn Sink>> {
    let options = WriteOptions {
        format,
        delimiter: options.out_delimiter,
        no_formula_guard: options.no_formula_guard,
        compression,
    };
    Ok(Box::new(TextWriter::try_new(output, schema, &options)?))
}

impl Sink for TextWriter<Output> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(TextWriter::write(self, batch)?)
    }

    fn finish(self: Box<Self>) -> Result<Output> {
        let finished = TextWriter::finish(*self)?;
        finished.notes.into_iter().for_each(note);
        Ok(finished.output)
    }
}
