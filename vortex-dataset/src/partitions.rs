//! The columns that folders stand for: their types, their values, and the files that a filter on them rules out.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field};
use chrono::NaiveDate;
use vortex_array::{Array, Canonical, Context, Result, ensure, error};
use vortex_expr::{Predicate, is_row_failure};
use vortex_file::{ColumnOrigin, File};

use crate::conversion::import_as;
use crate::data_file::DataFile;
use crate::origins::is_known_to_differ;
use crate::table_schema::TableSchema;

/// The names of the partition columns, in the order in which they first come.
pub fn names(files: &[DataFile]) -> Vec<&str> {
    let mut names = Vec::new();
    for (name, _) in files.iter().flat_map(|file| &file.partition) {
        if !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    names
}

/// Whether `text` is just how its value is written, so that nothing is lost with the text. `007` is not.
fn is_exactly<T: std::str::FromStr + ToString>(text: &str) -> bool {
    text.parse::<T>()
        .is_ok_and(|value| value.to_string() == text)
}

/// Integers or dates, if all the column's values are that, and else text.
pub fn infer_field(name: &str, files: &[DataFile]) -> Field {
    let mut texts: Vec<_> = files
        .iter()
        .filter_map(|file| file.partition_value(name)?)
        .collect();
    texts.dedup();
    let is_date = |text: &&str| text.len() == "2026-01-31".len() && is_exactly::<NaiveDate>(text);
    let data_type = if texts.iter().all(|text| is_exactly::<i64>(text)) {
        DataType::Int64
    } else if texts.iter().all(is_date) {
        DataType::Date32
    } else {
        DataType::Utf8
    };
    Field::new(name, data_type, true)
}

/// The values of the partition columns, with a row for each file.
pub struct Partitions(Vec<PartitionColumn>);

struct PartitionColumn {
    name: String,
    /// Its position in the table.
    position: usize,
    values: Canonical,
    /// Which files have it in their folders. The others may store it.
    is_given: Vec<bool>,
}

impl PartitionColumn {
    fn new(position: usize, files: &[DataFile], schema: &TableSchema) -> Result<Self> {
        // Files that store the column have no value here.
        let field = Arc::new(schema.arrow.field(position).clone().with_nullable(true));
        let parse = |files: &[DataFile]| {
            let texts = files
                .iter()
                .map(|file| file.partition_value(field.name()).flatten());
            let texts: ArrayRef = Arc::new(texts.collect::<StringArray>());
            let as_text = Field::new(field.name(), DataType::Utf8, true);
            let cx = &mut Context::default();
            import_as(&texts, &as_text, &field, &schema.registry, cx)?.execute(cx)
        };
        let values = parse(files).map_err(|error| {
            match files.chunks(1).find(|one| parse(one).is_err()) {
                Some(culprit) => error.context(culprit[0].entry.name()),
                None => error,
            }
        })?;
        let is_given = files
            .iter()
            .map(|file| file.partition_value(field.name()).is_some());
        Ok(Self {
            name: field.name().clone(),
            position,
            values,
            is_given: is_given.collect(),
        })
    }
}

impl Partitions {
    /// Keys that are no column of `schema` are passed over.
    pub fn new(files: &[DataFile], schema: &TableSchema) -> Result<Self> {
        let positions = names(files)
            .into_iter()
            .filter_map(|name| schema.position(name));
        let columns = positions.map(|position| PartitionColumn::new(position, files, schema));
        Ok(Self(columns.collect::<Result<_>>()?))
    }

    /// The positions in the table of the columns that any file has in its folders.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|column| column.position)
    }

    /// The column at this position in the table, if every file has it in its folders.
    pub fn values_of_all(&self, position: usize) -> Option<Array> {
        let column = self.column(&[position])?;
        if column.is_given.contains(&false) {
            return None;
        }
        Some(column.values.clone().into())
    }

    /// Makes the columns that `file`, which is at `position`, has in its folders constants.
    ///
    /// Under a given schema, folders count before a file is opened. One that stores other values cannot then be read.
    pub fn fill_in(
        &self,
        position: usize,
        file: &File,
        origins: &mut [ColumnOrigin],
    ) -> Result<()> {
        for column in self.0.iter().filter(|column| column.is_given[position]) {
            let value = column.values.value(position, &mut Context::default())?;
            ensure!(
                !is_known_to_differ(file, &origins[column.position], &value),
                Invalid,
                "column {:?} holds other values than its folder says; rename the folder, or give no schema",
                column.name
            );
            origins[column.position] = ColumnOrigin::Constant(value);
        }
        Ok(())
    }

    fn column(&self, path: &[usize]) -> Option<&PartitionColumn> {
        self.0.iter().find(|column| path == [column.position])
    }

    /// The files, of `count`, that pass the terms of `filter` which name only partition columns.
    pub fn files_passing(&self, filter: &Predicate, count: usize) -> Result<Vec<usize>> {
        let mut files: Vec<_> = (0..count).collect();
        for term in filter.conjuncts() {
            let paths = term.columns();
            let columns: Option<Vec<_>> = paths.iter().map(|path| self.column(path)).collect();
            let Some(columns) = columns else {
                continue;
            };
            let may_pass = self.may_pass(&term, count)?;
            let is_decided = |file: usize| columns.iter().all(|column| column.is_given[file]);
            files.retain(|&file| may_pass[file] || !is_decided(file));
        }
        Ok(files)
    }

    /// Which of `count` files have folders that `term` does not rule out.
    fn may_pass(&self, term: &Predicate, count: usize) -> Result<Vec<bool>> {
        let evaluate = |files: Range<usize>| {
            let mut values_of = |path: &[usize]| match self.column(path) {
                Some(column) => Array::from(column.values.clone()).slice(files.clone()),
                None => Err(error!(Invalid, "an unlisted column")),
            };
            term.evaluate(files.len(), &mut values_of, &mut Context::default())
        };
        match evaluate(0..count) {
            Ok(passing) => Ok(passing.iter().collect()),
            // A file for which it fails is left to the scan, where another term may drop all its rows.
            Err(error) if is_row_failure(&error) => {
                let may_pass =
                    |file: usize| evaluate(file..file + 1).map_or(true, |own| own.value(0));
                Ok((0..count).map(may_pass).collect())
            }
            Err(error) => Err(error),
        }
    }
}
