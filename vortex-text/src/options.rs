//! The options that settle what a text file leaves open.

use std::num::NonZeroUsize;

use arrow_schema::{ArrowError, DataType, Schema, TimeUnit};
use chrono::format::StrftimeItems;
use encoding_rs::Encoding;

use crate::column;
use crate::error::{Error, Result, excerpt};
use crate::format::TextFormat;
use crate::numbers::DecimalMark;

const ALL_OTHER_COLUMNS: &str = "*";
/// In an error message.
const MOST_COLUMNS_LISTED: usize = 20;

/// How to read text. What is left at its default is detected.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The character between the cells.
    pub delimiter: Option<u8>,
    /// Words that mean null in every column, text included.
    pub nulls: Vec<String>,
    /// Types for some columns. Of two for one column, the later counts.
    pub types: Vec<GivenType>,
    /// How dates are spelled, such as `%d/%m/%Y`.
    pub date_format: Option<String>,
    /// The decimal mark. The other one may then group thousands.
    pub decimal: Option<DecimalMark>,
    /// The number of lines above the header.
    pub skip_rows: Option<usize>,
    /// The rows that start on these lines are left out. The first line is 1.
    pub ignored_lines: Vec<usize>,
    /// The first row holds values, not column names.
    pub no_header: bool,
    /// A row of bare delimiters is read as nulls, and not skipped.
    pub keep_empty_rows: bool,
    /// Rows that have too few cells are filled with nulls.
    pub fill_short_rows: bool,
    /// The encoding of text that has no byte-order mark.
    pub encoding: Option<&'static Encoding>,
    /// The apostrophe that keeps a spreadsheet from running text as a formula is not removed.
    pub no_formula_guard: bool,
    /// In JSON, the path of the key that holds the rows, such as `data.items`.
    pub json_key: Option<String>,
    /// The number of threads that parse. The default is one for each core.
    pub threads: Option<NonZeroUsize>,
    /// About how much text makes one batch. The default is 1 MiB.
    pub block_bytes: Option<NonZeroUsize>,
}

impl ReadOptions {
    /// Fails if an option makes no sense, whatever the input.
    pub(crate) fn check(&self) -> Result<()> {
        if let Some(delimiter) = self.delimiter {
            check_delimiter(delimiter)?;
        }
        if let Some(format) = &self.date_format
            && StrftimeItems::new(format).parse().is_err()
        {
            return Err(Error::WrongOption(format!(
                "--date-format {format:?} is no strftime format; expected one such as %d/%m/%Y"
            )));
        }
        Ok(())
    }

    /// Fails if an option is given that none of these `formats` has.
    pub fn check_serve(&self, formats: &[TextFormat]) -> Result<()> {
        let has_csv = formats.iter().any(|format| !format.is_json());
        let has_json = formats.iter().any(|format| format.is_json());
        let has_text = has_csv || has_json;
        for (option, is_given, serves) in [
            ("--delimiter", self.delimiter.is_some(), has_csv),
            ("--decimal", self.decimal.is_some(), has_csv),
            ("--json-key", self.json_key.is_some(), has_json),
            ("--null", !self.nulls.is_empty(), has_text),
            ("--type", !self.types.is_empty(), has_text),
            ("--date-format", self.date_format.is_some(), has_text),
            ("--skip-rows", self.skip_rows.is_some(), has_text),
            ("--ignore-line", !self.ignored_lines.is_empty(), has_text),
            ("--no-header", self.no_header, has_text),
            ("--keep-empty-rows", self.keep_empty_rows, has_text),
            ("--fill-short-rows", self.fill_short_rows, has_text),
            ("--encoding", self.encoding.is_some(), has_text),
        ] {
            if is_given && !serves {
                return Err(wrong_option(format!(
                    "{option} is not for the format of any input"
                )));
            }
        }
        Ok(())
    }

    /// A note, if there is a date format and no column of `schema` has come of it.
    pub(crate) fn note_on_unused(&self, schema: &Schema) -> Option<String> {
        let format = self.date_format.as_ref()?;
        let fields = schema.flattened_fields();
        let has_dates = fields.iter().any(|field| field.data_type().is_temporal());
        (!has_dates).then(|| format!("no column has only dates that fit --date-format {format:?}"))
    }

    /// The type that the user gave for a column.
    pub(crate) fn type_of(&self, column: &str) -> Option<&DataType> {
        let last_for = |wanted| self.types.iter().rfind(|given| given.column == wanted);
        let given = last_for(column).or_else(|| last_for(ALL_OTHER_COLUMNS))?;
        Some(&given.data_type)
    }

    /// Fails if a type was given for a column that is not among `columns`.
    pub(crate) fn check_typed_columns(&self, columns: &[String]) -> Result<()> {
        for GivenType { column, .. } in &self.types {
            if column != ALL_OTHER_COLUMNS && !columns.contains(column) {
                let listed = columns.iter().take(MOST_COLUMNS_LISTED);
                let listed: Vec<_> = listed.map(|name| excerpt(name)).collect();
                return Err(Error::WrongOption(format!(
                    "--type names {column:?}, but the columns start {}",
                    listed.join(", ")
                )));
            }
        }
        Ok(())
    }
}

/// The type that a column is to have. The column `*` stands for all others.
#[derive(Clone, Debug)]
pub struct GivenType {
    column: String,
    data_type: DataType,
}

impl GivenType {
    /// Fails if text cannot be read as `data_type`.
    pub fn try_new(column: impl Into<String>, data_type: DataType) -> Result<Self> {
        column::check_type(&data_type).map_err(wrong_option)?;
        Ok(Self {
            column: column.into(),
            data_type,
        })
    }

    /// The type called `name`, such as `int`, `decimal(9,2)` or Arrow's `Timestamp(ms)`.
    pub fn named(column: impl Into<String>, name: &str) -> Result<Self> {
        Self::try_new(column, parse_type(name).map_err(wrong_option)?)
    }
}

fn wrong_option(cause: impl ToString) -> Error {
    Error::WrongOption(cause.to_string())
}

fn parse_type(name: &str) -> Result<DataType, ArrowError> {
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
    Ok(data_type)
}

/// The delimiter that `text` names: one character, or `tab`.
pub fn parse_delimiter(text: &str) -> Result<u8> {
    let delimiter = match text.as_bytes() {
        b"tab" | b"\\t" => b'\t',
        [byte] => *byte,
        _ => return Err(wrong_delimiter()),
    };
    check_delimiter(delimiter)?;
    Ok(delimiter)
}

fn check_delimiter(delimiter: u8) -> Result<()> {
    if !delimiter.is_ascii() || b"\"\r\n".contains(&delimiter) {
        return Err(wrong_delimiter());
    }
    Ok(())
}

fn wrong_delimiter() -> Error {
    wrong_option("a delimiter is \"tab\" or one ASCII character other than a quote or a line break")
}

/// The encoding with this label, such as `windows-1252`.
pub fn parse_encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        wrong_option(format!(
            "no encoding is called {label:?}; expected a name such as windows-1252 or utf-16le"
        ))
    })
}
