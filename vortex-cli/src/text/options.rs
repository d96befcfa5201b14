//! The options that settle what a text file leaves open.

use anyhow::{Result, bail};
use arrow_schema::{DataType, TimeUnit};
use chrono::format::StrftimeItems;
use encoding_rs::Encoding;

use super::column;
use super::message::excerpt;
use super::numbers::DecimalMark;
use crate::report::WrongUsage;

const ALL_OTHER_COLUMNS: &str = "*";
/// In an error message.
const MOST_COLUMNS_LISTED: usize = 20;

/// One `--type`.
#[derive(Clone)]
pub struct GivenType {
    column: String,
    data_type: DataType,
}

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
    #[arg(long, value_name = "FORMAT", value_parser = parse_date_format)]
    pub date_format: Option<String>,
    /// The decimal mark; the other one may then group thousands [default: detected]
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<DecimalMark>,
    /// The number of lines above the header [default: detected]
    #[arg(long, value_name = "N")]
    pub skip_rows: Option<usize>,
    /// A line to leave out, such as a row of units or totals; may be repeated
    #[arg(long = "ignore-line", value_name = "N")]
    pub ignored_lines: Vec<usize>,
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

impl TextOptions {
    /// The type that the user gave for a column.
    pub fn type_of(&self, column: &str) -> Option<&DataType> {
        let last_for = |wanted| self.types.iter().rfind(|given| given.column == wanted);
        let given = last_for(column).or_else(|| last_for(ALL_OTHER_COLUMNS))?;
        Some(&given.data_type)
    }

    /// Fails if a type was given for a column that is not among `columns`.
    pub fn check_typed_columns(&self, columns: &[String]) -> Result<()> {
        for GivenType { column, .. } in &self.types {
            if column != ALL_OTHER_COLUMNS && !columns.contains(column) {
                let listed = columns.iter().take(MOST_COLUMNS_LISTED);
                let listed: Vec<_> = listed.map(|name| excerpt(name)).collect();
                bail!(WrongUsage(format!(
                    "--type names {column:?}, but the columns start {}",
                    listed.join(", ")
                )));
            }
        }
        Ok(())
    }
}

fn parse_delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => bail!("expected \"tab\" or one ASCII character other than a quote or a line break"),
    }
}

fn parse_column_type(text: &str) -> Result<GivenType> {
    let Some((column, name)) = text.rsplit_once('=') else {
        bail!("expected COLUMN=TYPE")
    };
    let data_type = match name.to_lowercase().as_str() {
        "text" | "string" => DataType::Utf8,
        "int" | "integer" => DataType::Int64,
        "float" | "double" => DataType::Float64,
        "bool" | "boolean" => DataType::Boolean,
        "date" => DataType::Date32,
        "time" => DataType::Time64(TimeUnit::Microsecond),
        "timestamp" => DataType::Timestamp(TimeUnit::Microsecond, None),
        "timestamptz" => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        // Arrow's own names, of which the commonest may be in lower case.
        _ => name
            .replace("decimal(", "Decimal128(")
            .replace("uint", "UInt")
            .replace("int", "Int")
            .parse()?,
    };
    column::check_type(&data_type)?;
    Ok(GivenType {
        column: column.into(),
        data_type,
    })
}

fn parse_date_format(format: &str) -> Result<String> {
    StrftimeItems::new(format)
        .parse()
        .map_err(anyhow::Error::msg)?;
    Ok(format.into())
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a name such as windows-1252 or utf-16le")
}
