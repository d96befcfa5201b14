//! CSV, TSV and JSON Lines: their options, and the ends of a conversion that `vortex-text` provides.

use anyhow::{Result, bail};
use arrow_array::RecordBatch;
use arrow_schema::Schema;
use vortex_text::{
    DecimalMark, Encoding, Error, GivenType, ReadOptions, TextFormat, TextInput, TextTable,
    TextWriter, WriteOptions, parse_delimiter, parse_encoding,
};

use crate::batches::{Sink, Source};
use crate::input::Input;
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

pub fn open(input: Input, format: TextFormat, options: &TextOptions) -> Result<Source> {
    let input = TextInput::from_file(input.name.clone(), input.into_file()?, format);
    let table = TextTable::new(vec![input], options.for_reading()).map_err(failure)?;
    let batches = table.read();
    table.take_notes().into_iter().for_each(note);
    let batches = batches.map_err(failure)?;
    Ok(Source::new(
        batches.schema(),
        batches.rows(),
        batches.map(|batch| Ok(batch?)),
    ))
}

pub fn sink(
    output: Output,
    schema: &Schema,
    format: TextFormat,
    options: &TextOptions,
) -> Result<Box<dyn Sink>> {
    let options = WriteOptions {
        format,
        delimiter: options.out_delimiter,
        no_formula_guard: options.no_formula_guard,
        ..WriteOptions::default()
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
