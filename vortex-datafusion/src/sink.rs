//! `COPY` and `INSERT`.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::{JoinSet, SpawnedTask};
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::file_format::write::demux::DemuxedStreamReceiver;
use datafusion::datasource::file_format::write::get_writer_schema;
use datafusion::datasource::physical_plan::{FileSink, FileSinkConfig};
use datafusion::datasource::sink::DataSink;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use object_store::ObjectStore;
use vortex_file::{Destination, WriteOptions};

use crate::{budget, engine_error};

#[derive(Debug)]
pub struct VortexSink {
    pub config: FileSinkConfig,
    pub compact: bool,
}

fn joined(error: tokio::task::JoinError) -> DataFusionError {
    DataFusionError::ExecutionJoin(error.into())
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> vortex_file::Result<T> + Send + 'static,
) -> Result<T> {
    SpawnedTask::spawn_blocking(work)
        .join_unwind()
        .await
        .map_err(joined)?
        .map_err(engine_error)
}

#[async_trait]
impl FileSink for VortexSink {
    fn config(&self) -> &FileSinkConfig {
        &self.config
    }

    async fn spawn_writer_tasks_and_join(
        &self,
        context: &Arc<TaskContext>,
        demux: SpawnedTask<Result<()>>,
        mut files: DemuxedStreamReceiver,
        store: Arc<dyn ObjectStore>,
    ) -> Result<u64> {
        let (mut tasks, mut writers, mut rows) = (JoinSet::<Result<_>>::new(), Vec::new(), 0);
        while let Some((path, mut batches)) = files.recv().await {
            let budget = Some(budget::budget("VortexSink", context.memory_pool()));
            let (options, destination) = (
                WriteOptions {
                    budget,
                    ..WriteOptions::compact(self.compact)
                },
                Destination::object(store.clone(), path),
            );
            let mut writer = options
                .writer(destination, get_writer_schema(&self.config))
                .map_err(engine_error)?;
            tasks.spawn(async move {
                while let Some(batch) = batches.recv().await {
                    writer = blocking(move || writer.write(&batch).map(|()| writer)).await?;
                }
                Ok(writer)
            });
        }
        while let Some(writer) = tasks.join_next().await {
            writers.push(writer.map_err(joined)??);
        }
        // A failed input also ends each file's batches, so no file appears until the input is known to be whole.
        demux.join_unwind().await.map_err(joined)??;
        for writer in writers {
            rows += writer.rows() as u64;
            blocking(move || writer.finish().map(drop)).await?;
        }
        Ok(rows)
    }
}

#[async_trait]
impl DataSink for VortexSink {
    fn schema(&self) -> &SchemaRef {
        self.config.output_schema()
    }

    async fn write_all(
        &self,
        data: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        FileSink::write_all(self, data, context).await
    }
}

impl DisplayAs for VortexSink {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "VortexSink({})", self.config.original_url)
    }
}
