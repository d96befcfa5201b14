//! From an open dataset to a change of its folder, and back.

use std::path::PathBuf;

use vortex_array::{Result, error};
use vortex_file::{Scannable, WriteOptions};

use super::options::{ChangeOptions, Changed};
use super::transaction::Transaction;
use crate::dataset::Dataset;
use crate::listing::no_files;
use crate::options::DatasetOptions;

/// The folder of a dataset, and how it was opened.
pub struct TableFolder {
    path: PathBuf,
    pub options: DatasetOptions,
}

impl TableFolder {
    pub fn of(table: &Dataset) -> Result<Self> {
        let Some(home) = table.home() else {
            return Err(error!(
                Invalid,
                "{}: only a dataset that is one whole folder can be changed, not a file, a glob or a list",
                table.name()
            ));
        };
        let mut options = DatasetOptions {
            opening: table.opening().clone(),
            schema: None,
        };
        if home.has_declared_schema {
            options.schema = Some(table.schema()?);
        }
        Ok(Self {
            path: home.folder.clone(),
            options,
        })
    }

    /// The change starts from the files that are there now, and not from those that the dataset once listed.
    pub fn begin(&self, options: ChangeOptions) -> Result<Transaction> {
        let transaction = Transaction::begin(&self.path, options, self.options.opening.clone())?;
        if transaction.files.is_empty() {
            return Err(no_files(&self.path));
        }
        Ok(transaction)
    }

    /// Makes `table` show the folder after a change.
    pub fn show(&self, table: &mut Dataset, changed: Changed) -> Result<Changed> {
        let reopened = self.options.open([&self.path]);
        *table = reopened.map_err(|error| error.context("the change was made, but then"))?;
        Ok(changed)
    }
}

impl ChangeOptions {
    /// The default options, in the session of `table`.
    pub fn for_table(table: &Dataset) -> Self {
        let writing = WriteOptions {
            registry: table.opening().registry.clone(),
            session: table.session().clone(),
            ..WriteOptions::default()
        };
        Self {
            writing,
            ..Self::default()
        }
    }
}
