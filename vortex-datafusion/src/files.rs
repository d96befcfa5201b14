//! The engine's files as a dataset's, and the other way round.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::{Result, exec_err, plan_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt};
use vortex_dataset::{DataFile, Dataset, DatasetOptions};
use vortex_file::{File, FileEntry, StringForm, block_on};

use crate::util::{blocking, engine_error};

/// Each holds a descriptor while it is looked at, and a process may have as few as 256.
const FILES_FOUND_AT_ONCE: usize = 16;
/// What errors call a table that the engine has listed.
const LISTED_TABLE: &str = "the table";

/// As in [`DataFile::partition`].
type Partition = Vec<(String, Option<String>)>;

/// What our own tables attach to each file of a scan. The files of a `ListingTable` have nothing attached.
pub enum PlannedFile {
    /// It was planned in this process.
    InDataset { dataset: Dataset, position: usize },
    /// It was planned in another, and must be found through this one's store. `table` has only the schema.
    Received {
        table: Dataset,
        partition: Partition,
    },
}

/// A dataset's columns, with text and bytes as views. The engine is fastest on those, and reads Parquet so too.
///
/// The schema's own metadata is left out, since it would not be true of a query's result.
pub fn engine_schema(dataset: &Dataset) -> Result<SchemaRef> {
    let schema = dataset.scan().strings(StringForm::Views).schema();
    Ok(Schema::new(schema.map_err(engine_error)?.fields().clone()).into())
}

/// [`Dataset::partition_values`], in the type that the engine's `schema` has.
pub fn partition_values(
    dataset: &Dataset,
    schema: &Schema,
    column: usize,
) -> Result<Option<ArrayRef>> {
    match dataset.partition_values(column).map_err(engine_error)? {
        Some(values) => Ok(Some(cast(&values, schema.field(column).data_type())?)),
        None => Ok(None),
    }
}

/// All the files of `dataset`, opened without holding up the executor.
pub async fn open_all(dataset: &Dataset) -> Result<Vec<File>> {
    if dataset.opened_files().count() < dataset.data_files().len() {
        let dataset = dataset.clone();
        blocking(move || {
            block_on(dataset.open_files()).map_err(engine_error)?;
            Ok(())
        })
        .await?;
    }
    Ok(dataset.opened_files().cloned().collect())
}

/// The file at this position, for a scan of the engine's. Its location is only shown: workers get its [`address`].
pub fn part_of(dataset: &Dataset, position: usize) -> PartitionedFile {
    let entry = &dataset.data_files()[position].entry;
    let version = entry.version();
    let from_1970 = Duration::from_nanos(version.modified.unsigned_abs() as u64);
    let modified = if version.modified < 0 {
        UNIX_EPOCH - from_1970
    } else {
        UNIX_EPOCH + from_1970
    };
    let name = entry.name();
    let meta = ObjectMeta {
        location: Path::parse(&name).unwrap_or_else(|_| name.into()),
        last_modified: modified.into(),
        size: version.size,
        e_tag: None,
        version: None,
    };
    PartitionedFile::new_from_meta(meta).with_extension(PlannedFile::InDataset {
        dataset: dataset.clone(),
        position,
    })
}

/// The dataset of just the files that a scan has, if it was planned in this process. They are all open.
pub fn planned_dataset(config: &FileScanConfig) -> Option<&Dataset> {
    let first = config.file_groups.iter().flat_map(FileGroup::iter).next()?;
    match first.extension()? {
        PlannedFile::InDataset { dataset, .. } => Some(dataset),
        PlannedFile::Received { .. } => None,
    }
}

/// The rows in all the files of a [`planned_dataset`].
pub fn stored_rows(planned: &Dataset) -> usize {
    planned.opened_files().map(File::rows).sum()
}

/// Each file once, unless the parts in `groups` leave out some of one.
pub fn whole_files(groups: &[FileGroup]) -> Option<Vec<PartitionedFile>> {
    let mut files = Vec::new();
    let mut bytes_in_parts = 0;
    for part in groups.iter().flat_map(FileGroup::iter) {
        bytes_in_parts += part.effective_size();
        if part.range.as_ref().is_none_or(|range| range.start == 0) {
            let mut whole = part.clone();
            whole.range = None;
            files.push(whole);
        }
    }
    let bytes_in_files: u64 = files.iter().map(PartitionedFile::effective_size).sum();
    (bytes_in_parts == bytes_in_files).then_some(files)
}

/// The store in which the engine would look for a file, and its key there.
pub fn address(entry: &FileEntry) -> Result<(ObjectStoreUrl, Path)> {
    if let Some(url) = vortex_file::as_url(entry.path()) {
        let (store, key) = vortex_file::remote::split_url(url).map_err(engine_error)?;
        return Ok((ObjectStoreUrl::parse(store)?, key));
    }
    if entry.is_remote() {
        return plan_err!("{} is in a store that has no URL", entry.name());
    }
    // A key cannot have `..` in it, and only the file system knows where that leads.
    let key = Path::from_absolute_path(entry.path())
        .or_else(|_| Path::from_filesystem_path(entry.path()))?;
    Ok((ObjectStoreUrl::local_filesystem(), key))
}

/// The version of a file that was `planned`, if `store` lets us read it.
async fn entry_in(store: &Arc<dyn ObjectStore>, planned: &ObjectMeta) -> Result<FileEntry> {
    // A local file is read by position, which spares a copy and a change of thread for each read.
    if store.to_string().starts_with("LocalFileSystem") {
        let found = store.get(&planned.location).await?;
        if found.meta.size != planned.size || found.meta.last_modified != planned.last_modified {
            return exec_err!(
                "{}: the file changed after the query was planned",
                planned.location
            );
        }
        if let GetResultPayload::File(file, path) = found.payload {
            // The entry has the inode of the file that the store gave, and reads no other that takes its path.
            return Ok(FileEntry::local(path, &file.metadata()?));
        }
    }
    Ok(FileEntry::object(store.clone(), planned))
}

/// The partition values that a `ListingTable` has parsed, as text again.
fn listed_partition(part: &PartitionedFile, schema: &TableSchema) -> Result<Partition> {
    let mut partition = Vec::new();
    for (field, value) in schema
        .table_partition_cols()
        .iter()
        .zip(&part.partition_values)
    {
        let text = value.cast_to(&DataType::Utf8)?;
        let text = text.try_as_str().flatten().map(String::from);
        partition.push((field.name().clone(), text));
    }
    Ok(partition)
}

async fn data_files(
    store: &Arc<dyn ObjectStore>,
    objects: Vec<(ObjectMeta, Partition)>,
) -> Result<Vec<DataFile>> {
    let findings = futures::stream::iter(objects).map(|(object, partition)| async move {
        let entry = entry_in(store, &object).await?;
        Ok(DataFile { entry, partition })
    });
    findings.buffered(FILES_FOUND_AT_ONCE).try_collect().await
}

/// The table that these objects make when their schemas are merged.
pub async fn merge_objects(
    store: &Arc<dyn ObjectStore>,
    objects: Vec<ObjectMeta>,
) -> Result<Dataset> {
    let objects = objects.into_iter().map(|object| (object, Partition::new()));
    let files = data_files(store, objects.collect()).await?;
    blocking(move || {
        block_on(DatasetOptions::default().open_files(LISTED_TABLE, files)).map_err(engine_error)
    })
    .await
}

/// Files that a `ListingTable` has found, as a dataset with its schema.
pub async fn dataset_of_parts(
    store: &Arc<dyn ObjectStore>,
    schema: &TableSchema,
    parts: Vec<PartitionedFile>,
) -> Result<Dataset> {
    let mut objects = Vec::with_capacity(parts.len());
    for part in parts {
        let partition = listed_partition(&part, schema)?;
        objects.push((part.object_meta, partition));
    }
    let files = data_files(store, objects).await?;
    let options = DatasetOptions {
        schema: Some(schema.table_schema().clone()),
        ..DatasetOptions::default()
    };
    options
        .open_files(LISTED_TABLE, files)
        .await
        .map_err(engine_error)
}

/// One file of a scan, as a dataset with the table's `schema`.
pub async fn dataset_of_part(
    store: &Arc<dyn ObjectStore>,
    schema: &TableSchema,
    part: &PartitionedFile,
) -> Result<Dataset> {
    match part.extension::<PlannedFile>() {
        // It has already worked out where its file has the columns.
        Some(PlannedFile::InDataset { dataset, .. }) if dataset.data_files().len() == 1 => {
            Ok(dataset.clone())
        }
        Some(PlannedFile::InDataset { dataset, position }) => {
            dataset.subset(&[*position]).map_err(engine_error)
        }
        Some(PlannedFile::Received { table, partition }) => {
            let file = DataFile {
                entry: entry_in(store, &part.object_meta).await?,
                partition: partition.clone(),
            };
            table.with_files(vec![file]).map_err(engine_error)
        }
        None => dataset_of_parts(store, schema, vec![part.clone()]).await,
    }
}
