//! What the rows of CSV show, and the plan for reading their cells that follows from it.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::{Fields, Schema, SchemaRef};
use indexmap::IndexMap;

use super::marks::MarksByInput;
use crate::blocks::{Block, Origin};
use crate::column::ColumnParser;
use crate::error::{Notes, Result};
use crate::options::ReadOptions;
use crate::survey::{self, Locale, Survey};

/// What the rows so far have shown.
#[derive(Clone, Default)]
pub struct Findings {
    pub columns: IndexMap<Arc<str>, ColumnFindings>,
    pub delimiters: BTreeSet<u8>,
    pub marks: MarksByInput,
    /// The inputs that seem from their start to quote every cell, but do not.
    pub partly_quoted: BTreeSet<usize>,
    /// The first row of bare delimiters that was left out.
    pub first_empty_row: Option<RowPlace>,
    /// The last row, if it is labelled as a row of totals.
    pub totals_row: Option<RowPlace>,
    /// The first row that is just like the header, as where files were joined.
    pub repeated_header: Option<RowPlace>,
    pub has_rows: bool,
}

#[derive(Clone, Default)]
pub struct ColumnFindings {
    pub survey: Survey,
    /// It, or a later column, has a name or a value.
    pub is_kept: bool,
}

#[derive(Clone)]
pub struct RowPlace {
    origin: Origin,
    line: usize,
}

impl RowPlace {
    pub fn new(block: &Block, line: usize) -> Self {
        Self {
            origin: block.origin.clone(),
            line,
        }
    }

    fn describe(&self) -> String {
        match &self.origin.name {
            Some(name) => format!("line {} of {name}", self.line),
            None => format!("line {}", self.line),
        }
    }
}

/// How the cells are read.
#[derive(PartialEq)]
pub struct CsvPlan {
    pub schema: SchemaRef,
    pub parsers: IndexMap<Arc<str>, ColumnParser>,
    pub partly_quoted: BTreeSet<usize>,
}

impl Findings {
    /// Takes in what the rows that follow have shown.
    pub fn merge(&mut self, later: Self) {
        for (name, later) in later.columns {
            let column = self.columns.entry(name).or_default();
            column.survey.merge(later.survey);
            column.is_kept |= later.is_kept;
        }
        self.delimiters.extend(later.delimiters);
        self.marks.merge(later.marks);
        self.partly_quoted.extend(later.partly_quoted);
        if self.first_empty_row.is_none() {
            self.first_empty_row = later.first_empty_row;
        }
        if self.repeated_header.is_none() {
            self.repeated_header = later.repeated_header;
        }
        if later.has_rows {
            self.totals_row = later.totals_row;
        }
    }

    pub fn plan(&self, options: &ReadOptions, notes: &mut Notes) -> Result<CsvPlan> {
        if !options.types.is_empty() {
            let names: Vec<_> = self.columns.keys().map(ToString::to_string).collect();
            options.check_typed_columns(&names)?;
        }
        self.note_odd_rows(notes);

        let surveys = self.columns.values().map(|column| &column.survey);
        let locale = Locale {
            proven_mark: survey::decimal_mark(surveys),
            delimiter: self.telling_delimiter(),
        };
        let mut parsers = IndexMap::new();
        for (name, column) in &self.columns {
            if column.is_kept {
                let parser = column.survey.parser(name, locale, options, notes)?;
                parsers.insert(name.clone(), parser);
            }
        }
        if options.decimal.is_none() {
            self.marks.check(&parsers, self.delimiters.len() == 1)?;
        }
        let fields: Fields = parsers.values().map(ColumnParser::field).collect();
        Ok(CsvPlan {
            schema: Arc::new(Schema::new(fields)),
            parsers,
            partly_quoted: self.partly_quoted.clone(),
        })
    }

    fn note_odd_rows(&self, notes: &mut Notes) {
        if let Some(row) = &self.first_empty_row {
            notes.push(format!(
                "skipped rows of empty cells, the first on {}; see --keep-empty-rows",
                row.describe()
            ));
        }
        if let Some(row) = &self.repeated_header {
            notes.push(format!(
                "{} repeats the header, and was kept; see --ignore-line",
                row.describe()
            ));
        }
        if let Some(row) = &self.totals_row {
            notes.push(format!(
                "{} may be a row of totals, and was kept; see --ignore-line",
                row.describe()
            ));
        }
    }

    /// Of the inputs' delimiters, the one that casts most doubt on a number such as `1.234`.
    fn telling_delimiter(&self) -> Option<u8> {
        if self.delimiters.contains(&b';') {
            return Some(b';');
        }
        self.delimiters
            .get(&b',')
            .or(self.delimiters.first())
            .copied()
    }
}

impl CsvPlan {
    /// Puts an input's columns in the table's order, with nulls for those that it lacks.
    pub fn batch(
        &self,
        arrays: IndexMap<&Arc<str>, Result<ArrayRef>>,
        rows: usize,
    ) -> Result<RecordBatch> {
        let mut columns = vec![None; self.parsers.len()];
        for (name, array) in arrays {
            let array = array?;
            columns[self.parsers.get_index_of(name).expect("it had a parser")] = Some(array);
        }
        let columns = columns.into_iter().zip(self.parsers.values());
        let columns = columns.map(|(array, parser)| {
            array.unwrap_or_else(|| new_null_array(&parser.data_type, rows))
        });
        Ok(RecordBatch::try_new(
            self.schema.clone(),
            columns.collect(),
        )?)
    }
}
