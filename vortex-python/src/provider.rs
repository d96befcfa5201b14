//! A dataset as a table for the `datafusion` package, which has its own copy of the engine.
//!
//! Filters cross the border between the two copies only before planning. So each scan is planned on our side, and the
//! other side sees just the streams of its partitions.

use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, project_schema};
use datafusion::execution::{SendableRecordBatchStream, TaskContext, TaskContextProvider};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::{SessionConfig, SessionContext, ident};
use datafusion_ffi::table_provider::FFI_TableProvider;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use vortex_datafusion::VortexTable;

use crate::dataset::Dataset;
use crate::errors::raised;

struct PlannedHere {
    context: Arc<SessionContext>,
    table: Arc<VortexTable>,
}

/// One partition of a plan of ours.
#[derive(Debug)]
struct Partition {
    plan: Arc<dyn ExecutionPlan>,
    index: usize,
    context: Arc<TaskContext>,
    schema: SchemaRef,
}

impl fmt::Debug for PlannedHere {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.fmt(f)
    }
}

#[async_trait::async_trait]
impl TableProvider for PlannedHere {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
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
        let schema = project_schema(&self.schema(), projection)?;
        let mut frame = self.context.read_table(self.table.clone())?;
        for filter in filters {
            frame = frame.filter(filter.clone())?;
        }
        let columns = schema.fields().iter().map(|field| ident(field.name()));
        let plan = frame.select(columns)?.create_physical_plan().await?;

        let mut partitions: Vec<Arc<dyn PartitionStream>> = Vec::new();
        for index in 0..plan.output_partitioning().partition_count() {
            partitions.push(Arc::new(Partition {
                plan: plan.clone(),
                index,
                context: self.context.task_ctx(),
                schema: schema.clone(),
            }));
        }
        let is_infinite = false;
        let streams = StreamingTableExec::try_new(schema, partitions, None, [], is_infinite, limit);
        Ok(Arc::new(streams?))
    }
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        match self.plan.execute(self.index, self.context.clone()) {
            Ok(stream) => stream,
            Err(error) => {
                let failure = futures::stream::iter([Err(error)]);
                Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), failure))
            }
        }
    }
}

#[pyfunction]
pub fn table_provider<'py>(py: Python<'py>, dataset: &Dataset) -> PyResult<Bound<'py, PyCapsule>> {
    let as_exception = |error| PyValueError::new_err(format!("{error}"));
    let context = vortex_datafusion::distributed::session(SessionConfig::new(), &[]);
    let context = Arc::new(context.map_err(as_exception)?);
    let table = VortexTable::new(dataset.0.clone()).map_err(as_exception)?;

    let runtime = vortex_file::remote::runtime().map_err(raised)?.clone();
    let task_contexts: Arc<dyn TaskContextProvider> = context.clone();
    let provider = Arc::new(PlannedHere {
        context,
        table: Arc::new(table),
    });
    let takes_filters = true;
    let exported =
        FFI_TableProvider::new(provider, takes_filters, Some(runtime), &task_contexts, None);
    PyCapsule::new_with_value(py, exported, c"datafusion_table_provider")
}
