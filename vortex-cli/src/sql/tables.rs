//! Paths as tables, where they hold Parquet, Arrow or text. They have the columns and values that converting them gives.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, TableReference};
use datafusion::datasource::TableType;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::prelude::{Expr, SessionContext};
use datafusion::sql::parser::Statement;
use futures::{StreamExt, TryStreamExt};
use url::Url;
use vortex_file::{StringForm, as_url, is_presigned, url_has_escapes};

use crate::batches::{Typing, in_form};
use crate::formats::Format;
use crate::inputs::{Inputs, Listed, Reading};
use crate::text::TextOptions;

/// The batches that may wait for the engine.
const BATCHES_AHEAD: usize = 2;

/// Who reads the files.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    ThisProcess,
    /// They can be sent only the engine's own scans.
    Workers,
}

/// Gives `name` to the table at `path`.
pub async fn register(
    session: &SessionContext,
    name: &str,
    path: &str,
    readers: Readers,
) -> Result<()> {
    let Some(listed) = Listed::unless_vortex(&with_home(path))? else {
        return Ok(vortex_datafusion::register_table(session, name, path).await?);
    };
    let table = match readers {
        Readers::ThisProcess => open(session, listed).await?,
        Readers::Workers => session.table_provider(TableReference::bare(path)).await?,
    };
    session.register_table(name, table)?;
    Ok(())
}

/// Registers the paths that `statement` names as tables, and gives their names. Vortex is left to the session.
pub async fn register_paths(
    session: &SessionContext,
    statement: &Statement,
    readers: Readers,
) -> Result<Vec<TableReference>> {
    let mut registered = Vec::new();
    for name in session.state().resolve_table_references(statement)? {
        let TableReference::Bare { table } = &name else {
            continue;
        };
        let path = with_home(table);
        if !looks_like_a_path(&path) || session.table_exist(name.clone())? {
            continue;
        }
        let listed = match Listed::unless_vortex(&path) {
            Ok(listed) => listed,
            // It may be a table that is yet to be made, or that need not exist.
            Err(_) if !only_reads(statement) => continue,
            Err(error) => return Err(error),
        };
        if let Some(listed) = listed
            && readers == Readers::ThisProcess
        {
            session.register_table(name.clone(), open(session, listed).await?)?;
            registered.push(name);
        }
    }
    Ok(registered)
}

fn only_reads(statement: &Statement) -> bool {
    use datafusion::sql::sqlparser::ast::Statement::{ExplainTable, Query};
    match statement {
        Statement::Statement(plain) => matches!(**plain, Query(_) | ExplainTable { .. }),
        Statement::Explain(explain) => only_reads(&explain.statement),
        Statement::CopyTo(_) => true,
        _ => false,
    }
}

fn looks_like_a_path(path: &Path) -> bool {
    let has_sign = |sign: char| std::path::is_separator(sign) || sign == '*';
    path.to_string_lossy().contains(has_sign)
        || Format::by_extension(path).is_some()
        || path.is_dir()
}

/// No shell has seen a path within a query.
fn with_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(below), Some(home)) => home.join(below),
        _ => path.into(),
    }
}

async fn open(session: &SessionContext, listed: Listed) -> Result<Arc<dyn TableProvider>> {
    let parquet_files = listed.unpartitioned(Format::Parquet);
    let inputs = Inputs::new(listed, &TextOptions::default())?;
    let schema = in_form(&inputs.schema()?, StringForm::Views);

    // The engine's own scan skips row groups, and reads objects in place. It serves where it finds the same types.
    if let Some(files) = parquet_files
        && let Ok(table) = engine_parquet_table(session, &files).await
        && has_same_columns(&table.schema(), &schema)
    {
        return Ok(Arc::new(table));
    }
    let inputs = Arc::new(inputs);
    Ok(Arc::new(ConvertedTable { inputs, schema }))
}

fn has_same_columns(left: &SchemaRef, right: &SchemaRef) -> bool {
    let mut pairs = left.fields().iter().zip(right.fields());
    left.fields().len() == right.fields().len()
        && pairs.all(|(left, right)| {
            left.name() == right.name() && left.data_type() == right.data_type()
        })
}

async fn engine_parquet_table(session: &SessionContext, files: &[PathBuf]) -> Result<ListingTable> {
    let urls = files.iter().map(|file| engine_url(file));
    let state = session.state();
    let format = ParquetFormat::default().with_options(state.table_options().parquet.clone());
    let options = ListingOptions::new(Arc::new(format)).with_file_extension("");
    let urls = urls.collect::<Result<Vec<_>>>()?;
    let at_once = state.config_options().execution.meta_fetch_concurrency;
    let schemas = futures::stream::iter(&urls).map(|url| options.infer_schema(&state, url));
    let mut schemas: Vec<_> = schemas.buffered(at_once.into()).try_collect().await?;
    anyhow::ensure!(
        schemas
            .iter()
            .all(|schema| schema.fields == schemas[0].fields),
        "the files differ"
    );
    let config = ListingTableConfig::new_with_multi_paths(urls)
        .with_listing_options(options)
        .with_schema(schemas.swap_remove(0));
    Ok(ListingTable::try_new(config)?)
}

/// The URL of just this file, in which `#`, `?` and `%` stand for themselves.
fn engine_url(file: &Path) -> Result<ListingTableUrl> {
    let url = match as_url(file) {
        Some(url) if is_presigned(url) => anyhow::bail!("the engine would drop the query"),
        Some(url) if url_has_escapes(url) => Url::parse(&url.replace('#', "%23"))?,
        Some(url) => {
            let escaped = url.replace('%', "%25").replace('#', "%23");
            Url::parse(&escaped.replace('?', "%3F"))?
        }
        None => Url::from_file_path(std::path::absolute(file)?)
            .map_err(|()| anyhow::anyhow!("not a local path"))?,
    };
    Ok(ListingTableUrl::try_new(url, None)?)
}

/// Files that are read as `vtx convert` reads them.
struct ConvertedTable {
    inputs: Arc<Inputs>,
    schema: SchemaRef,
}

/// Some columns of a [`ConvertedTable`].
#[derive(Clone)]
struct ConvertedScan {
    inputs: Arc<Inputs>,
    /// The columns that are read, rising.
    read: Vec<usize>,
    /// Where each column of the result is among those.
    order: Vec<usize>,
    schema: SchemaRef,
}

#[async_trait]
impl TableProvider for ConvertedTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        let wanted = match projection {
            Some(columns) => columns.clone(),
            None => (0..self.schema.fields().len()).collect(),
        };
        let mut read = wanted.clone();
        read.sort_unstable();
        read.dedup();
        let place = |column: &usize| read.partition_point(|earlier| earlier < column);
        let schema = Arc::new(self.schema.project(&wanted)?);
        let scan = ConvertedScan {
            inputs: self.inputs.clone(),
            order: wanted.iter().map(place).collect(),
            read,
            schema: schema.clone(),
        };
        let plan =
            StreamingTableExec::try_new(schema, vec![Arc::new(scan)], None, [], false, limit)?;
        Ok(Arc::new(plan))
    }
}

impl ConvertedScan {
    /// Passes on each batch, until `send` says that no more are wanted.
    fn run(&self, send: impl Fn(RecordBatch) -> bool) -> Result<()> {
        let source = self.inputs.read(&Reading {
            columns: Some(self.read.clone()),
            strings: StringForm::Views,
            typing: Typing::Settled,
        })?;
        for batch in source.batches {
            let batch = batch?;
            let mut columns = Vec::new();
            for (&place, field) in self.order.iter().zip(self.schema.fields()) {
                columns.push(arrow_cast::cast(batch.column(place), field.data_type())?);
            }
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            if !send(RecordBatch::try_new_with_options(
                self.schema.clone(),
                columns,
                &options,
            )?) {
                break;
            }
        }
        Ok(())
    }
}

impl PartitionStream for ConvertedScan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.schema.clone(), BATCHES_AHEAD);
        let sender = stream.tx();
        let scan = self.clone();
        stream.spawn_blocking(move || {
            let outcome = scan.run(|batch| sender.blocking_send(Ok(batch)).is_ok());
            outcome.map_err(|error| DataFusionError::External(error.into()))
        });
        stream.build()
    }
}

impl fmt::Debug for ConvertedTable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("ConvertedTable")
    }
}

impl fmt::Debug for ConvertedScan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("ConvertedScan")
    }
}
