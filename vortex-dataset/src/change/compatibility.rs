//! Making sure that a table can still be read once new files have joined it.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
use foldhash::HashSet;
use vortex_array::{Result, error};
use vortex_file::{File, block_on};

use super::files::NewFile;
use super::table_files::TableFile;
use super::transaction::Transaction;
use crate::dataset::Dataset;
use crate::infer::describe;
use crate::merge::merge_fields;
use crate::origins::is_all_null;

/// The columns of new data that cannot join the table's, unless they have only nulls. They are refused with their
/// first value, long before [`MergeCheck`] would.
#[derive(Default)]
pub struct Misfits(Vec<Misfit>);

struct Misfit {
    new: Field,
    in_table: Field,
}

fn has_values(file: &File, name: &str) -> bool {
    let fields = file.dtype().fields().unwrap_or_default();
    let position = fields.iter().position(|field| field.name == name);
    position.is_some_and(|position| !is_all_null(file, position))
}

impl Misfits {
    pub fn new(table: &Dataset, schema: &Schema) -> Result<Self> {
        let files = block_on(table.open_files())?;
        let mut misfits = Vec::new();
        for in_table in table.schema()?.fields() {
            if let Ok(new) = schema.field_with_name(in_table.name())
                && merge_fields(in_table, new).is_none()
                && files.iter().any(|file| has_values(file, new.name()))
            {
                misfits.push(Misfit {
                    new: new.clone(),
                    in_table: Field::clone(in_table),
                });
            }
        }
        Ok(Self(misfits))
    }

    pub fn check(&self, batch: &RecordBatch) -> Result<()> {
        for Misfit { new, in_table } in &self.0 {
            if let Some(column) = batch.column_by_name(new.name())
                && column.logical_null_count() < column.len()
            {
                return Err(error!(
                    Invalid,
                    "column {:?} is {}, but is {} in the table; no type holds both, so cast it first",
                    new.name(),
                    describe(new),
                    describe(in_table)
                ));
            }
        }
        Ok(())
    }
}

/// `schema`, for files that join `table`. Where the table has a column of integers only in its folders, the type of a
/// stored one would count for them all, and so it must not be narrower.
pub fn wide_enough_for_folders(schema: &SchemaRef, table: &Dataset) -> Result<SchemaRef> {
    let table_schema = table.schema()?;
    let mut fields = schema.fields().to_vec();
    for position in table.partition_columns() {
        let in_table = table_schema.field(position);
        if let Some((index, new)) = schema.column_with_name(in_table.name())
            && new.data_type().is_integer()
            && let Some(merged) = merge_fields(in_table, new)
            && merged.data_type().is_integer()
        {
            fields[index] = Arc::new(new.clone().with_data_type(merged.data_type().clone()));
        }
    }
    Ok(Schema::new_with_metadata(fields, schema.metadata().clone()).into())
}

/// Opens new files beside those of the table, just as a reader will.
pub struct MergeCheck {
    schema: SchemaRef,
    /// The keys of the files that have passed.
    passed: HashSet<String>,
}

impl MergeCheck {
    /// For new files of this schema.
    pub fn new(schema: SchemaRef) -> Self {
        Self {
            schema,
            passed: HashSet::default(),
        }
    }

    /// `kept` are the table's files that stay.
    pub fn check(
        &mut self,
        transaction: &Transaction,
        kept: &[TableFile],
        added: &[NewFile],
    ) -> Result<()> {
        let mut unchecked = kept.to_vec();
        unchecked.retain(|file| !self.passed.contains(&file.key));
        let mut schemas = HashSet::default();
        let mut are_alike = true;
        for file in &transaction.opener.files(&unchecked)? {
            if schemas.insert(file.schema_bytes()) {
                are_alike &= file.schema()?.fields() == self.schema.fields();
            }
        }
        if !are_alike {
            let workshop = &transaction.workshop;
            let mut together = kept.to_vec();
            together
                .extend(workshop.side_by_side(added.iter().collect(), |new| workshop.find(new))?);
            let refused = format!("{}: the new rows cannot join the table", transaction.name);
            let opened = transaction.opener.dataset(&together, None);
            opened.map_err(|error| error.context(refused))?;
        }
        self.passed
            .extend(unchecked.into_iter().map(|file| file.key));
        Ok(())
    }
}
