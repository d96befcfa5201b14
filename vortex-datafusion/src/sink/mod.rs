//! `COPY` and `INSERT`, into one file or into a dataset's folder.

mod location;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{Result, not_impl_err};
use datafusion::datasource::physical_plan::FileSinkConfig;
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_expr::LexRequirement;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};
use futures::TryStreamExt;
use tokio::sync::mpsc;
use vortex_array::{ensure, error};
use vortex_dataset::{ChangeOptions, DatasetWriteOptions, WriteMode};
use vortex_file::{Interrupt, WriteOptions, as_url};

pub use self::location::exact_url;
use crate::budget::budget;
use crate::stores::open_options;
use crate::util::{engine_error, join};

/// Lets the query run a little ahead of the writer.
const QUEUED_BATCHES: usize = 8;

pub struct VortexSink {
    pub config: FileSinkConfig,
    pub compact: bool,
    pub index: Vec<String>,
    /// Whether the rows go into a named table, which reads its files through its own schema.
    pub is_insert: bool,
}

/// What the query sends to the thread that writes.
enum Message {
    Rows(RecordBatch),
    /// Without this the query has failed or was cancelled, and nothing must appear.
    End,
}

impl VortexSink {
    pub fn into_plan(
        self,
        input: Arc<dyn ExecutionPlan>,
        order: Option<LexRequirement>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.mode()?;
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(self), order)))
    }

    fn mode(&self) -> Result<WriteMode> {
        match self.config.insert_op {
            InsertOp::Append => Ok(WriteMode::Append),
            InsertOp::Overwrite => Ok(WriteMode::Overwrite),
            InsertOp::Replace => not_impl_err!("Vortex tables have no keys to replace rows by"),
        }
    }

    fn statement(&self, context: &TaskContext, interrupt: Interrupt) -> Result<Statement> {
        let config = &self.config;
        let url = location::output_url(config)?;
        let runtime = context.runtime_env();
        let store = runtime.object_store(&config.object_store_url)?;
        let execution = &context.session_config().options().execution;
        let writing = WriteOptions {
            interrupt,
            index: self.index.clone(),
            session: open_options(&runtime).session,
            budget: Some(budget("VortexSink", context.memory_pool())),
            ..WriteOptions::compact(self.compact)
        };
        let keys = config.table_partition_cols.iter();
        let options = DatasetWriteOptions {
            changing: ChangeOptions {
                writing,
                file_rows: execution.soft_max_rows_per_output_file.get(),
                ..ChangeOptions::default()
            },
            mode: self.mode()?,
            partition_by: keys.map(|(name, _)| name.clone()).collect(),
            partitions_only_in_folders: !config.keep_partition_by_columns,
            has_declared_schema: self.is_insert,
            ..DatasetWriteOptions::default()
        };
        Ok(Statement {
            location: location::plain_location(&url, &*store),
            is_single_file: options.partition_by.is_empty()
                && config.file_output_mode.single_file_output(&url),
            schema: config.output_schema().clone(),
            options,
        })
    }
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
        // That thread cannot be aborted, and must not commit once this future has been dropped.
        let is_wanted = Arc::new(());
        let watcher = Arc::downgrade(&is_wanted);
        let interrupt = Interrupt::new(move || {
            ensure!(
                watcher.strong_count() > 0,
                Interrupted,
                "the query was cancelled"
            );
            Ok(())
        });
        let statement = self.statement(context, interrupt)?;
        let (sender, receiver) = mpsc::channel(QUEUED_BATCHES);
        let writing = SpawnedTask::spawn_blocking(move || {
            statement.write_all(receiver).map_err(engine_error)
        });
        let sent: Result<()> = async {
            // If a message is not taken, the thread has failed, and joining it tells why.
            while let Some(batch) = batches.try_next().await? {
                if sender.send(Message::Rows(batch)).await.is_err() {
                    break;
                }
            }
            let _ = sender.send(Message::End).await;
            Ok(())
        }
        .await;
        drop(sender);
        // Even after a failure, so that its files are gone when the statement ends.
        let written = join(writing).await;
        sent?;
        Ok(written? as u64)
    }
}

/// Without the configuration, whose URLs may have a password.
impl fmt::Debug for VortexSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for VortexSink {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = vortex_file::display_name(self.config.original_url.as_ref());
        write!(f, "VortexSink({shown})")
    }
}

/// The writing that one statement asks for.
struct Statement {
    location: PathBuf,
    /// Whether the location is the file itself, and not a folder for files.
    is_single_file: bool,
    schema: SchemaRef,
    options: DatasetWriteOptions,
}

fn for_each_batch(
    mut messages: mpsc::Receiver<Message>,
    mut write: impl FnMut(&RecordBatch) -> vortex_file::Result<()>,
) -> vortex_file::Result<()> {
    loop {
        match messages.blocking_recv() {
            Some(Message::Rows(batch)) => write(&batch)?,
            Some(Message::End) => return Ok(()),
            None => return Err(error!(Interrupted, "the query did not finish")),
        }
    }
}

impl Statement {
    /// The result is the number of rows.
    fn write_all(self, messages: mpsc::Receiver<Message>) -> vortex_file::Result<usize> {
        if !self.is_single_file {
            let mut writer = self.options.create(&self.location, self.schema)?;
            for_each_batch(messages, |batch| writer.write(batch))?;
            return Ok(writer.finish()?.rows_added);
        }
        if as_url(&self.location).is_none()
            && let Some(folder) = self.location.parent()
        {
            let made = std::fs::create_dir_all(folder);
            made.map_err(|cause| vortex_file::Error::from(cause).context(folder.display()))?;
        }
        let writing = self.options.changing.writing;
        let mut writer = writing.create(&self.location, self.schema)?;
        for_each_batch(messages, |batch| writer.write(batch))?;
        let rows = writer.rows();
        writer.finish()?;
        Ok(rows)
    }
}
