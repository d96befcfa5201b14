//! Making sure that a table can still be read once new files have joined it.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use foldhash::HashSet;
use vortex_array::arrow::types::contains;
use vortex_array::{Result, ensure, error};
use vortex_file::{File, Session, StringForm, block_on};

use super::partitioner::Partitioner;
use super::staging::NewFile;
use super::table_files::TableFile;
use super::transaction::Transaction;
use crate::dataset::Dataset;
use crate::infer::describe;
use crate::merge::merge_fields;
use crate::origins::is_untyped;

/// The columns of new data that cannot join the table's, unless they have only nulls. They are refused with their
/// first value, long before [`MergeCheck`] would.
#[derive(Clone, Debug, Default)]
pub struct IncompatibleColumns {
    /// As the table has them.
    pub in_table: Vec<FieldRef>,
}

fn is_typed(file: &File, name: &str) -> bool {
    let fields = file.dtype().fields().unwrap_or_default();
    let position = fields.iter().position(|field| field.name == name);
    position.is_some_and(|position| !is_untyped(file, position))
}

impl IncompatibleColumns {
    pub fn new(table: &Dataset, schema: &Schema) -> Result<Self> {
        let files = block_on(table.open_files())?;
        let mut incompatible = Vec::new();
        for in_table in table.schema()?.fields() {
            if let Ok(new) = schema.field_with_name(in_table.name())
                && merge_fields(in_table, new).is_none()
                && files.iter().any(|file| is_typed(file, new.name()))
            {
                incompatible.push(in_table.clone());
            }
        }
        Ok(Self {
            in_table: incompatible,
        })
    }

    pub fn check(&self, batch: &RecordBatch) -> Result<()> {
        for in_table in &self.in_table {
            if let Some((index, new)) = batch.schema_ref().column_with_name(in_table.name())
                && batch.column(index).logical_null_count() < batch.num_rows()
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
            let refused = format!("{}: the new rows cannot join the table", transaction.name);
            let checked = self.open_together(transaction, kept, added);
            checked.map_err(|error| error.context(refused))?;
        }
        self.passed
            .extend(unchecked.into_iter().map(|file| file.key));
        Ok(())
    }

    fn open_together(
        &self,
        transaction: &Transaction,
        kept: &[TableFile],
        added: &[NewFile],
    ) -> Result<()> {
        let mut together = kept.to_vec();
        together.extend(transaction.staging.find_all(added)?);
        let after = transaction.opener.dataset(&together, None)?;
        let before = transaction.opener.dataset(kept, None)?.schema()?;

        // Opening checks by their statistics that values fit a merged float or time. Nested ones have none, and are read.
        let may_not_fit = |inner: &DataType| inner.is_floating() || inner.is_temporal();
        for (position, merged) in after.schema()?.fields().iter().enumerate() {
            let data_type = merged.data_type();
            if !data_type.is_nested() || !contains(data_type, may_not_fit) {
                continue;
            }
            for (schema, files) in [
                (&before, 0..kept.len()),
                (&self.schema, kept.len()..together.len()),
            ] {
                let own = schema.field_with_name(merged.name());
                if own.is_ok_and(|own| own.data_type() != data_type) {
                    let scan = after.subset(&Vec::from_iter(files))?.scan();
                    let scan = scan.fields(vec![(vec![position], StringForm::AsWritten)]);
                    for batch in scan.batches()? {
                        batch?;
                        transaction.staging.check()?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Keeps rows that are written into one partition of a table from belonging in another.
pub struct Confinement {
    /// By the columns that the folders around ours stand for.
    partitioner: Partitioner,
    values: Vec<(String, Option<String>)>,
    session: Session,
}

impl Confinement {
    pub fn new(
        mut values: Vec<(String, Option<String>)>,
        schema: &Schema,
        session: &Session,
    ) -> Result<Self> {
        values.retain(|(key, _)| schema.column_with_name(key).is_some());
        let keys: Vec<_> = values.iter().map(|(key, _)| key.clone()).collect();
        Ok(Self {
            partitioner: Partitioner::new(schema, &keys)?,
            values,
            session: session.clone(),
        })
    }

    pub fn check(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.values.is_empty() || batch.num_rows() == 0 {
            return Ok(());
        }
        self.partitioner.number(batch, &self.session)?;
        let count = self.partitioner.count();
        ensure!(
            count == 1 && self.partitioner.has_partition(&self.values),
            Invalid,
            "the folder is one partition of a table, and not all the rows belong in it; write to the table's own folder"
        );
        Ok(())
    }
}
