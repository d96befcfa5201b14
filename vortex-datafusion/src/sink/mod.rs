//! `COPY` and `INSERT`.
//!
//! Rows are shared out among files here, and not by DataFusion's `FileSink`, which writes a null partition value as 0.

mod location;
mod partitions;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::physical_plan::FileSinkConfig;
use datafusion::datasource::sink::DataSink;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use vortex_file::{WriteOptions, Writer};

pub use self::location::exact_url;
use self::location::{LazyDestination, Location};
use self::partitions::Partitioner;
use crate::budget::budget;
use crate::util::{blocking, engine_error, join};

/// Lets the query run a little ahead of the writer.
const QUEUED_BATCHES: usize = 8;
/// Finishing a small file is mostly waiting for the disk or the store.
const FILES_FINISHED_AT_ONCE: usize = 8;

type FileWriter = Writer<LazyDestination>;

#[derive(Debug)]
pub struct VortexSink {
    pub config: FileSinkConfig,
    pub compact: bool,
}

#[async_trait]
impl DataSink for VortexSink {
    fn schema(&self) -> &SchemaRef {
        self.config.output_schema()
    }

    async fn write_all(
        &self,
        mut batches: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        // Writing blocks, so one thread does it for the whole statement. The writers spread their own work.
        let files = OpenFiles::new(self, context)?;
        let (sender, receiver) = mpsc::channel(QUEUED_BATCHES);
        let writing = SpawnedTask::spawn_blocking(move || files.write_all(receiver));
        while let Some(batch) = batches.try_next().await? {
            if sender.send(batch).await.is_err() {
                // The thread has failed, and joining it tells why.
                break;
            }
        }
        drop(sender);
        let writers = join(writing).await?;

        // No file appears until here, where the input is known to be whole.
        let rows: usize = writers.iter().map(Writer::rows).sum();
        futures::stream::iter(writers)
            .map(Ok)
            .try_for_each_concurrent(FILES_FINISHED_AT_ONCE, finish)
            .await?;
        Ok(rows as u64)
    }
}

impl DisplayAs for VortexSink {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = vortex_file::display_name(self.config.original_url.as_ref());
        write!(f, "VortexSink({shown})")
    }
}

async fn finish(writer: FileWriter) -> Result<()> {
    blocking(move || writer.finish().map_err(engine_error)).await?;
    Ok(())
}

/// The unfinished files of one statement. Dropping them abandons them.
struct OpenFiles {
    location: Location,
    partitioner: Partitioner,
    options: WriteOptions,
    /// Whether the location is the file itself, and not a folder for files.
    is_single_file: bool,
    /// Sets this statement's files apart from the others in a folder.
    write_id: String,
    /// In a folder, a file with this many rows is followed by a new one.
    rows_per_file: usize,
    writers: Vec<FileWriter>,
    /// For each partition's folder, the writer that takes its rows.
    current: HashMap<String, usize>,
}

impl OpenFiles {
    fn new(sink: &VortexSink, context: &TaskContext) -> Result<Self> {
        let config = &sink.config;
        let url = location::output_url(config)?;
        let store = context
            .runtime_env()
            .object_store(&config.object_store_url)?;
        let execution = &context.session_config().options().execution;
        Ok(Self {
            location: Location::new(&url, store),
            partitioner: Partitioner::new(config)?,
            options: WriteOptions {
                budget: Some(budget("VortexSink", context.memory_pool())),
                ..WriteOptions::compact(sink.compact)
            },
            is_single_file: config.table_partition_cols.is_empty()
                && config.file_output_mode.single_file_output(&url),
            write_id: uuid::Uuid::new_v4().simple().to_string(),
            rows_per_file: execution.soft_max_rows_per_output_file.get(),
            writers: Vec::new(),
            current: HashMap::new(),
        })
    }

    fn write_all(mut self, mut batches: mpsc::Receiver<RecordBatch>) -> Result<Vec<FileWriter>> {
        if self.is_single_file {
            // It is written even if no rows come.
            self.writer_for(String::new())?;
        }
        while let Some(batch) = batches.blocking_recv() {
            for (folder, rows) in self.partitioner.split(&batch)? {
                self.writer_for(folder)?
                    .write(&rows)
                    .map_err(engine_error)?;
            }
        }
        Ok(self.writers)
    }

    fn writer_for(&mut self, folder: String) -> Result<&mut FileWriter> {
        if let Some(&index) = self.current.get(&folder)
            && (self.is_single_file || self.writers[index].rows() < self.rows_per_file)
        {
            return Ok(&mut self.writers[index]);
        }
        let index = self.writers.len();
        let location = if self.is_single_file {
            self.location.clone()
        } else {
            self.location
                .join(&format!("{folder}{}_{index}.vortex", self.write_id))?
        };
        let schema = self.partitioner.file_schema();
        let writer = self
            .options
            .clone()
            .writer(LazyDestination::new(location), schema);
        self.writers.push(writer.map_err(engine_error)?);
        self.current.insert(folder, index);
        Ok(&mut self.writers[index])
    }
}
