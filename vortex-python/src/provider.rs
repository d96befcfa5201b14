//! A dataset as a table for the `datafusion` package, which has its own copy of the engine.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use arrow_schema::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::listing::{ListingTableUrl, PartitionedFile};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, TaskContextProvider};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_ffi::table_provider::FFI_TableProvider;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use vortex_datafusion::VortexFormat;
use vortex_file::remote::object_store::ObjectStoreExt;

/// These files, each with its row of the partition columns, which come last in the schema.
#[derive(Debug)]
struct Files {
    paths: Vec<String>,
    schema: SchemaRef,
    partitions: RecordBatch,
    format: VortexFormat,
}

#[async_trait::async_trait]
impl TableProvider for Files {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let url_of = |path: &String| match vortex_file::as_url(path.as_ref()) {
            Some(url) => ListingTableUrl::parse(url),
            None => url::Url::from_file_path(path).map_or_else(
                |()| ListingTableUrl::parse(path),
                |url| ListingTableUrl::try_new(url, None),
            ),
        };
        let (store_url, mut files) = (url_of(&self.paths[0])?.object_store(), Vec::new());
        for (row, path) in self.paths.iter().enumerate() {
            let url = url_of(path)?;
            if url.object_store() != store_url {
                return datafusion::common::plan_err!("the files of a table must be in one store");
            }
            let meta = state
                .runtime_env()
                .object_store(&url)?
                .head(url.prefix())
                .await?;
            let values = self
                .partitions
                .columns()
                .iter()
                .map(|column| ScalarValue::try_from_array(column, row));
            files.push(
                PartitionedFile::new_from_meta(meta)
                    .with_partition_values(values.collect::<Result<_>>()?),
            );
        }
        let (stored, partitions) = self
            .schema
            .fields()
            .split_at(self.schema.fields().len() - self.partitions.num_columns());
        let schema = TableSchema::builder(Schema::new(stored).into())
            .with_table_partition_cols(partitions.to_vec())
            .build();
        let config = FileScanConfigBuilder::new(store_url, self.format.file_source(schema))
            .with_projection_indices(projection.cloned())?;
        let groups = FileGroup::new(files).split_files(state.config().target_partitions());
        self.format
            .create_physical_plan(state, config.with_file_groups(groups).build())
            .await
    }
}

/// Plans each scan on our side of the border, which filters can only cross before planning.
struct Provider(Arc<SessionContext>, Arc<Files>);

#[derive(Debug)]
struct Partition(Arc<dyn ExecutionPlan>, usize, Arc<TaskContext>, SchemaRef);

impl std::fmt::Debug for Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.1.fmt(f)
    }
}

#[async_trait::async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.1.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = datafusion::common::project_schema(&self.schema(), projection)?;
        let frame = filters
            .iter()
            .cloned()
            .try_fold(self.0.read_table(self.1.clone())?, |frame, filter| {
                frame.filter(filter)
            })?;
        let frame = frame.select(
            schema
                .fields()
                .iter()
                .map(|field| datafusion::prelude::ident(field.name())),
        )?;
        let plan = frame.create_physical_plan().await?;
        let partition = |index| {
            Arc::new(Partition(
                plan.clone(),
                index,
                self.0.task_ctx(),
                schema.clone(),
            )) as _
        };
        let partitions = (0..plan.output_partitioning().partition_count())
            .map(partition)
            .collect();
        Ok(Arc::new(StreamingTableExec::try_new(
            schema.clone(),
            partitions,
            None,
            [],
            false,
            limit,
        )?))
    }
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.3
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let failed = |error| {
            Box::pin(RecordBatchStreamAdapter::new(
                self.3.clone(),
                futures::stream::iter([Err(error)]),
            )) as _
        };
        self.0
            .execute(self.1, self.2.clone())
            .unwrap_or_else(failed)
    }
}

#[pyfunction]
pub fn table_provider(
    py: Python<'_>,
    paths: Vec<String>,
    schema: PyArrowType<Schema>,
    partitions: PyArrowType<RecordBatch>,
) -> PyResult<Bound<'_, PyCapsule>> {
    let session = vortex_datafusion::distributed::session(SessionConfig::new(), &[]);
    let session = Arc::new(session.map_err(|error| PyValueError::new_err(error.to_string()))?);
    let files = Files {
        paths,
        schema: schema.0.into(),
        partitions: partitions.0,
        format: VortexFormat::new(),
    };
    let (runtime, tasks) = (
        vortex_file::remote::runtime()
            .map_err(crate::errors::raised)?
            .clone(),
        session.clone() as Arc<dyn TaskContextProvider>,
    );
    let provider = FFI_TableProvider::new(
        Arc::new(Provider(session, files.into())),
        true,
        Some(runtime),
        &tasks,
        None,
    );
    PyCapsule::new_with_value(py, provider, c"datafusion_table_provider")
}
