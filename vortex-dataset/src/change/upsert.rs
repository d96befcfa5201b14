//! Replacing the rows that have some keys, and adding those that the table lacks.
//!
//! All the new rows go into new files. Then the old rows with their keys are taken out of the files that have any.

use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, Schema};
use arrow_select::concat::concat;
use vortex_array::arrow::types::value_type;
use vortex_array::arrow::{Conform, conform};
use vortex_array::{Context, DType, Error, Result, ensure, error};
use vortex_expr::Keys;
use vortex_file::Scannable;

use super::compatibility::{Confinement, MergeCheck};
use super::home::TableFolder;
use super::options::{ChangeOptions, Changed};
use super::partitioner::Partitioner;
use super::rewrite::Rewrites;
use super::router::Router;
use super::schema_file::SchemaKeeper;
use super::series::FileStarter;
use super::staging::Description;
use super::table_files::{WholeTable, agreed_metadata, partition_keys};
use crate::dataset::Dataset;

/// The values of one key column in the new rows.
struct KeyColumn {
    field: Field,
    dtype: DType,
    /// The first is empty.
    pieces: Vec<ArrayRef>,
}

impl KeyColumn {
    fn new(table: &Dataset, name: &str) -> Result<Self> {
        let schema = table.schema()?;
        let Some((position, field)) = schema.column_with_name(name) else {
            return Err(error!(
                Invalid,
                "the table has no column {name:?} to upsert on"
            ));
        };
        let row = table.shapes().logical_dtype()?;
        let plain = field
            .clone()
            .with_data_type(match value_type(field.data_type()) {
                DataType::Utf8 | DataType::Utf8View => DataType::LargeUtf8,
                DataType::Binary | DataType::BinaryView => DataType::LargeBinary,
                other => other.clone(),
            });
        Ok(Self {
            pieces: vec![arrow_array::new_empty_array(plain.data_type())],
            field: plain.with_nullable(true),
            dtype: row.fields().unwrap_or_default()[position].dtype.clone(),
        })
    }

    fn push(&mut self, batch: &RecordBatch, rows_before: usize) -> Result<()> {
        let name = self.field.name();
        let Some((index, own)) = batch.schema_ref().column_with_name(name) else {
            return Err(error!(Invalid, "the field {name:?} is missing"));
        };
        let keys = conform(batch.column(index), own, &self.field, Conform::Strict)?;
        let nulls = keys.logical_nulls();
        if let Some(row) = nulls.and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
            let row = rows_before + row;
            return Err(error!(
                Invalid,
                "the key {name:?} is null in row {row} of the new rows"
            ));
        }
        // Joining copies them. They would otherwise keep the rest of their batch alive.
        self.pieces.push(concat(&[&keys, &self.pieces[0]])?);
        Ok(())
    }

    fn all(&self) -> Result<ArrayRef> {
        let pieces: Vec<_> = self.pieces.iter().map(|piece| &**piece).collect();
        Ok(concat(&pieces)?)
    }
}

/// The keys of the new rows, as a lookup takes them. No two are the same.
fn distinct_keys(columns: &[KeyColumn]) -> Result<Vec<(String, ArrayRef)>> {
    let arrays: Vec<_> = columns.iter().map(KeyColumn::all).collect::<Result<_>>()?;
    let dtypes: Vec<_> = columns.iter().map(|column| column.dtype.clone()).collect();
    let keys = Keys::from_arrow(&dtypes, &arrays, &mut Context::default())?;
    if let Some((first, second)) = keys.repeated() {
        let texts = arrays
            .iter()
            .map(|array| array_value_to_string(array, first));
        let key = texts.collect::<Result<Vec<_>, _>>()?.join(", ");
        return Err(error!(
            Invalid,
            "rows {first} and {second} of the new rows have the same key, ({key})"
        ));
    }
    let names = columns.iter().map(|column| column.field.name().clone());
    Ok(names.zip(arrays).collect())
}

/// The columns of `batch` that have the `declared` type, where the files hold another, as what the files hold.
fn as_stored(batch: RecordBatch, declared: &Schema, stored: &Schema) -> Result<RecordBatch> {
    let mut fields = batch.schema_ref().fields().to_vec();
    let mut columns = batch.columns().to_vec();
    for (field, column) in fields.iter_mut().zip(&mut columns) {
        if let Ok(as_declared) = declared.field_with_name(field.name())
            && let Ok(target) = stored.field_with_name(field.name())
            && as_declared.data_type() == field.data_type()
            && !field.data_type().is_nested()
        {
            *column = conform(column, field, target, Conform::Lenient)?;
            *field = target.clone().into();
        }
    }
    Ok(RecordBatch::try_new(Schema::new(fields).into(), columns)?)
}

impl ChangeOptions {
    /// [`Dataset::upsert`] with these options.
    pub fn upsert(
        self,
        table: &mut Dataset,
        rows: impl RecordBatchReader,
        on: &[impl AsRef<str>],
    ) -> Result<Changed> {
        ensure!(
            !on.is_empty(),
            Invalid,
            "an upsert needs at least one key column"
        );
        let folder = TableFolder::of(table)?;
        let declared = folder.options.schema.as_ref();
        let mut transaction = folder.begin(self)?;
        let name = transaction.name.clone();
        let named = |error: Error| error.context(&name);
        let WholeTable {
            table: before,
            is_inferred,
        } = transaction.with_current_files(|now| now.opener.whole(&now.files, declared))?;

        let schema = before.schema()?;
        let writing = &transaction.staging.options.writing;
        writing.check_index(&schema).map_err(named)?;
        let key_columns = on.iter().map(|name| KeyColumn::new(&before, name.as_ref()));
        let mut key_columns: Vec<_> = key_columns.collect::<Result<_>>().map_err(named)?;
        let description = Description {
            schema: schema.clone(),
            metadata: agreed_metadata(&before)?,
            indexed: before.indexed_columns()?,
            replaces: Vec::new(),
        };
        let partitioner = Partitioner::new(&schema, &partition_keys(&transaction.files))?;
        let starter = FileStarter::new(&transaction.staging, description, &[])?;
        let mut router = Router::new(partitioner, starter)?;
        let session = transaction.staging.session();
        let mut confinement = Confinement::new(transaction.outer_partition(), &schema, session)?;
        let mut rows_added = 0;
        for batch in rows {
            let mut batch = batch?;
            if let Some(declared) = declared {
                batch = as_stored(batch, declared, &schema).map_err(named)?;
            }
            confinement.check(&batch).map_err(named)?;
            for column in &mut key_columns {
                column.push(&batch, rows_added).map_err(named)?;
            }
            router.write(&batch, 0).map_err(named)?;
            rows_added += batch.num_rows();
        }
        let keys = distinct_keys(&key_columns).map_err(named)?;
        let new_files = router.finish().map_err(named)?;

        let mut rewrites = Rewrites::default();
        let mut keeper = SchemaKeeper::new(declared.cloned());
        let mut merge_check = MergeCheck::new(schema);
        let changed = transaction.commit(|now| {
            rewrites.forget_all_but(&now.files);

            rewrites.remove_rows(now, &before, |scan| scan.lookup(keys.clone()))?;
            if is_inferred {
                merge_check.check(now, &now.files, &new_files)?;
            }
            let mut edit = rewrites.edit();
            edit.added.extend(new_files.iter().cloned());
            edit.rows_added = rows_added;
            keeper.complete(now, &mut edit)?;
            Ok(edit)
        })?;
        folder.show(table, changed)
    }
}

impl Dataset {
    /// Puts `rows` into its folder, in place of any that have the same values in the columns `on`. It then shows the
    /// changed table.
    ///
    /// The rows need all the table's columns, and are cast to them where that changes no value. A key that is null, or
    /// that comes twice, is an error.
    ///
    /// ```
    /// # use vortex_dataset::Dataset;
    /// # use vortex_file::{arrow_array, arrow_schema};
    /// use arrow_array::{RecordBatchIterator, record_batch};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// # let trips = record_batch!(("id", Int64, [1, 2]), ("delay", Int32, [4, 75]))?;
    /// # vortex_file::write(folder.join("trips.vortex"), trips.schema(), [trips])?;
    /// let mut trips = Dataset::open(folder)?;
    /// let news = record_batch!(("id", Int64, [2, 3]), ("delay", Int32, [70, 0]))?;
    /// let changed = trips.upsert(RecordBatchIterator::new([Ok(news.clone())], news.schema()), &["id"])?;
    /// assert_eq!((changed.rows_added, changed.rows_removed, trips.rows()?), (2, 1, 3));
    /// # Ok::<(), vortex_file::Error>(())
    /// ```
    pub fn upsert(
        &mut self,
        rows: impl RecordBatchReader,
        on: &[impl AsRef<str>],
    ) -> Result<Changed> {
        ChangeOptions::for_table(self).upsert(self, rows, on)
    }
}
