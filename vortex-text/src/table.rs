//! One or more text files as a table.

use std::sync::Arc;

use arrow_schema::SchemaRef;

use crate::batches::Batches;
use crate::csv::Csv;
use crate::error::{Error, Result};
use crate::input::TextInput;
use crate::jobs::Inputs;
use crate::json::Json;
use crate::options::ReadOptions;
use crate::passes::{Passes, TableState};

/// Text files as one table. Columns match by name, missing ones are null, and each has a type that holds its values
/// in every file. Clones share what has been learned.
///
/// ```
/// use arrow_schema::DataType;
/// use vortex_text::{ReadOptions, TextFormat, TextInput, TextTable};
///
/// let text = "day;price\n31.01.2024;1.234,5\n01.02.2024;7\n";
/// let input = TextInput::from_bytes("sales.csv", text.as_bytes(), TextFormat::Csv);
/// let table = TextTable::new(vec![input], ReadOptions::default())?;
///
/// let batch = table.read()?.next().unwrap()?;
/// assert_eq!(batch["day"].data_type(), &DataType::Date32);
/// assert_eq!(batch["price"].data_type(), &DataType::Float64);
/// # Ok::<(), vortex_text::Error>(())
/// ```
#[derive(Clone)]
pub struct TextTable {
    passes: Arc<dyn Passes>,
}

impl TextTable {
    /// Reads nothing yet. CSV and TSV may be mixed, but not with JSON.
    pub fn new(inputs: Vec<TextInput>, mut options: ReadOptions) -> Result<Self> {
        options.check()?;
        let Some(first) = inputs.first() else {
            return Err(Error::WrongOption("a table needs an input".into()));
        };
        let is_json = first.format.is_json();
        if let Some(other) = inputs
            .iter()
            .find(|input| input.format.is_json() != is_json)
        {
            return Err(Error::WrongOption(format!(
                "{} and {}: CSV and JSON cannot be read as one table",
                first.name, other.name
            )));
        }
        let passes: Arc<dyn Passes> = if is_json {
            // JSON has one way to spell a number, whatever was asked for CSV.
            options.decimal = None;
            Arc::new(TableState::<Json>::new(Inputs {
                list: inputs,
                options,
            }))
        } else {
            Arc::new(TableState::<Csv>::new(Inputs {
                list: inputs,
                options,
            }))
        };
        Ok(Self { passes })
    }

    /// The columns and their types. The first call checks every value, unless a read has done so.
    pub fn schema(&self) -> Result<SchemaRef> {
        self.schema_with_progress(|| Ok(()))
    }

    /// Like [`Self::schema`], but calls `after_block` on this thread as it goes. An error from that stops it.
    pub fn schema_with_progress(
        &self,
        mut after_block: impl FnMut() -> Result<()>,
    ) -> Result<SchemaRef> {
        self.passes.clone().settle(&mut after_block)
    }

    /// The rows, with the types of [`Self::schema`].
    pub fn read(&self) -> Result<Batches> {
        self.passes.clone().read()
    }

    /// The rows in one pass, with types that are guessed from the first blocks, for a caller that can start again.
    ///
    /// If the batches end without an error, they are those of [`Self::read`]. If they end with
    /// [`Error::StartAgain`], drop them and call [`Self::read`], which then has nothing left to check.
    ///
    /// ```
    /// use vortex_text::{Error, ReadOptions, TextFormat, TextInput, TextTable};
    ///
    /// let text = format!("n\n{}0.5\n", "1\n".repeat(100));
    /// let input = TextInput::from_bytes("late.csv", text.as_bytes(), TextFormat::Csv);
    /// let options = ReadOptions { block_bytes: 10.try_into().ok(), ..ReadOptions::default() };
    /// let table = TextTable::new(vec![input], options)?;
    ///
    /// let batches: Vec<_> = match table.read_guessing()?.collect() {
    ///     Err(Error::StartAgain) => table.read()?.collect::<Result<_, _>>()?,
    ///     other => other?,
    /// };
    /// assert!(batches[0]["n"].data_type().is_floating());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn read_guessing(&self) -> Result<Batches> {
        self.passes.clone().read_guessing()
    }

    /// The decisions made since the last call that the user may want to overrule, such as a skipped title. They are
    /// complete once the types are settled, and may explain an error.
    pub fn take_notes(&self) -> Vec<String> {
        self.passes.take_notes()
    }
}
