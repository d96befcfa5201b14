//! Planning the scans of a table, and inserts into it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{
    Constraints, DFSchema, Result, SchemaExt, Statistics, plan_err, project_schema,
};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::physical_plan::{
    FileGroup, FileOutputMode, FileScanConfigBuilder, FileSinkConfig,
};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExecBuilder;
use vortex_dataset::Dataset;

use super::locations::{Locations, resolve};
use super::pruning::{Pruned, is_on_partitions, prune};
use crate::files::{self, engine_schema};
use crate::format::VortexFormat;
use crate::sink::exact_url;
use crate::source::VortexSource;
use crate::statistics::Footers;
use crate::util::{PlanRef, blocking};

/// A [`Dataset`] as a table. It has the same columns and rows, with text and bytes as views.
///
/// [`register_table`](crate::register_table), `CREATE EXTERNAL TABLE` and a path in `FROM` make one too.
///
/// ```
/// use std::sync::Arc;
///
/// use datafusion::prelude::SessionContext;
/// use vortex_datafusion::VortexTable;
/// use vortex_dataset::Dataset;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// # use vortex_file::{arrow_array, arrow_schema};
/// # let batch = arrow_array::record_batch!(("delay", Int64, [4, 75]))?;
/// # vortex_file::write(folder.join("0.vortex"), batch.schema(), [batch])?;
/// let ctx = vortex_datafusion::register(SessionContext::new())?;
/// let trips = VortexTable::new(Dataset::open(folder)?)?;
/// ctx.register_table("trips", Arc::new(trips))?;
/// assert_eq!(ctx.sql("SELECT * FROM trips WHERE delay > 60").await?.count().await?, 1);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct VortexTable {
    files: TableFiles,
    schema: SchemaRef,
    /// The columns that were in folders when the table was made.
    partition_keys: Vec<String>,
    pub(super) declared: Declarations,
}

#[derive(Debug)]
enum TableFiles {
    Fixed(Dataset),
    Listed(Arc<Locations>),
}

/// What `CREATE EXTERNAL TABLE` says besides the columns and the locations.
#[derive(Debug, Default)]
pub(super) struct Declarations {
    pub partitioned_by: Vec<String>,
    pub orderings: Vec<LexOrdering>,
    pub format: VortexFormat,
    pub constraints: Constraints,
    pub column_defaults: HashMap<String, Expr>,
    pub definition: Option<String>,
}

/// The names of the columns that any file has in its folders, the outermost first.
fn partition_keys(dataset: &Dataset, schema: &SchemaRef) -> Vec<String> {
    let columns = dataset.partition_columns().into_iter();
    columns
        .map(|column| schema.field(column).name().clone())
        .collect()
}

impl VortexTable {
    /// A table of just the files that `dataset` has. It cannot be inserted into.
    pub fn new(dataset: Dataset) -> Result<Self> {
        let schema = engine_schema(&dataset)?;
        Ok(Self {
            partition_keys: partition_keys(&dataset, &schema),
            files: TableFiles::Fixed(dataset),
            schema,
            declared: Declarations::default(),
        })
    }

    /// A table of whatever files these locations have when it is read. Without a `schema`, it merges those of the
    /// files that they have now.
    pub(crate) async fn open(
        runtime: &Arc<RuntimeEnv>,
        locations: &[String],
        schema: Option<SchemaRef>,
    ) -> Result<Self> {
        let sources = locations.iter().map(|location| resolve(location, runtime));
        let sources = sources.collect::<Result<_>>()?;
        let runtime = runtime.clone();
        let declared_schema = schema.clone();
        let locations =
            blocking(move || Locations::open(sources, declared_schema, &runtime)).await?;
        let mut table = Self::new(locations.latest().clone())?;
        table.files = TableFiles::Listed(Arc::new(locations));
        if let Some(schema) = schema {
            table.schema = schema;
        }
        Ok(table)
    }

    async fn current_files(&self) -> Result<Dataset> {
        match &self.files {
            TableFiles::Fixed(dataset) => Ok(dataset.clone()),
            TableFiles::Listed(locations) => {
                let locations = locations.clone();
                blocking(move || locations.refresh()).await
            }
        }
    }

    /// The columns on which the scan promises to apply every filter, whatever files it finds.
    fn promised_keys(&self) -> Vec<String> {
        [&self.partition_keys[..], &self.declared.partitioned_by].concat()
    }

    async fn files_passing(&self, state: &dyn Session, filters: &[Expr]) -> Result<Pruned> {
        let dataset = self.current_files().await?;
        let mut keys = self.promised_keys();
        keys.extend(partition_keys(&dataset, &self.schema));
        let mut on_partitions = Vec::new();
        for filter in filters
            .iter()
            .filter(|filter| is_on_partitions(filter, &keys))
        {
            let schema = DFSchema::try_from(self.schema.clone())?;
            on_partitions.push(state.create_physical_expr(filter.clone(), &schema)?);
        }
        prune(dataset, &self.schema, on_partitions)
    }

    /// The columns whose statistics matter: those that are read, and those by which the engine checks a declared order.
    fn columns_to_describe(&self, projection: Option<&Vec<usize>>) -> Vec<usize> {
        let Some(projection) = projection else {
            return (0..self.schema.fields().len()).collect();
        };
        let mut columns: BTreeSet<usize> = projection.iter().copied().collect();
        for key in self.declared.orderings.iter().flatten() {
            columns.extend(
                collect_columns(&key.expr)
                    .iter()
                    .map(|column| column.index()),
            );
        }
        columns.into_iter().collect()
    }

    async fn scan_files(
        &self,
        state: &dyn Session,
        dataset: &Dataset,
        projection: Option<&Vec<usize>>,
        limit: Option<usize>,
    ) -> Result<PlanRef> {
        let columns = self.columns_to_describe(projection);
        let footers = Footers::read(dataset, self.schema.clone(), columns).await?;
        let groups = self.file_groups(state, dataset, &footers)?;
        if groups.is_empty() {
            return Ok(Arc::new(EmptyExec::new(project_schema(
                &self.schema,
                projection,
            )?)));
        }
        let of_groups = groups
            .iter()
            .filter_map(|group| group.file_statistics(None));
        let statistics = Statistics::try_merge_iter(of_groups, &self.schema)?;
        // The dataset fills in partitions, so to the engine they are columns like any other.
        let source = Arc::new(VortexSource::new(self.schema.clone().into()));
        let config = FileScanConfigBuilder::new(known_store(state, dataset), source)
            .with_file_groups(groups)
            .with_statistics(statistics)
            .with_constraints(self.declared.constraints.clone())
            .with_output_ordering(self.declared.orderings.clone())
            .with_projection_indices(projection.cloned())?
            .with_limit(limit)
            .build();
        VortexSource::plan(state, config, &footers)
    }

    /// The files that have rows, in their order, shared out among the engine's partitions.
    fn file_groups(
        &self,
        state: &dyn Session,
        dataset: &Dataset,
        footers: &Footers,
    ) -> Result<Vec<FileGroup>> {
        let mut positions: Vec<usize> = (0..dataset.data_files().len()).collect();
        positions.retain(|&position| footers.rows_of(position) > 0);
        let partitions = state.config().target_partitions().max(1);
        let mut groups = Vec::new();
        for members in positions.chunks(positions.len().div_ceil(partitions).max(1)) {
            let mut parts = Vec::with_capacity(members.len());
            for &position in members {
                let mut part = files::part_of(dataset, position);
                if state.config().collect_statistics() {
                    part.statistics = Some(footers.statistics_of(position).into());
                }
                parts.push(part);
            }
            let of_files = parts.iter().filter_map(|part| part.statistics.as_deref());
            let statistics = Statistics::try_merge_iter(of_files, &self.schema)?;
            groups.push(FileGroup::new(parts).with_statistics(statistics.into()));
        }
        Ok(groups)
    }
}

/// The engine looks a store up for every scan, though a dataset brings its own. This is one that it will find.
fn known_store(state: &dyn Session, dataset: &Dataset) -> ObjectStoreUrl {
    let local = ObjectStoreUrl::local_filesystem();
    if state.runtime_env().object_store(&local).is_err()
        && let Ok((store, _)) = files::address(&dataset.data_files()[0].entry)
    {
        return store;
    }
    local
}

#[async_trait]
impl TableProvider for VortexTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn constraints(&self) -> Option<&Constraints> {
        Some(&self.declared.constraints)
    }

    fn get_table_definition(&self) -> Option<&str> {
        self.declared.definition.as_deref()
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.declared.column_defaults.get(column)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let keys = self.promised_keys();
        // Other filters are offered to the scan again once the plan is physical.
        let answer = |filter: &&Expr| {
            if is_on_partitions(filter, &keys) {
                TableProviderFilterPushDown::Exact
            } else {
                TableProviderFilterPushDown::Inexact
            }
        };
        Ok(filters.iter().map(answer).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<PlanRef> {
        let Pruned { dataset, unsettled } = self.files_passing(state, filters).await?;
        let Some(unsettled) = unsettled else {
            return self.scan_files(state, &dataset, projection, limit).await;
        };
        // The filter may need columns that are not projected. The engine drops those that it does not need.
        let all_columns = self.scan_files(state, &dataset, None, None).await?;
        let filter =
            FilterExecBuilder::new(unsettled, all_columns).apply_projection(projection.cloned())?;
        Ok(Arc::new(filter.build()?))
    }

    async fn insert_into(
        &self,
        state: &dyn Session,
        input: PlanRef,
        insert_op: InsertOp,
    ) -> Result<PlanRef> {
        let TableFiles::Listed(locations) = &self.files else {
            return plan_err!("cannot insert into a table of a dataset, whose files are fixed");
        };
        self.schema
            .logically_equivalent_names_and_types(&input.schema())?;
        let mut keys = self.declared.partitioned_by.clone();
        if keys.is_empty() {
            keys = partition_keys(&self.current_files().await?, &self.schema);
        }
        let folder = locations.folder_to_insert_into(!keys.is_empty())?;
        if insert_op == InsertOp::Overwrite && !locations.is_just(folder) {
            return plan_err!("cannot overwrite a table that is not one whole folder");
        }
        let url = exact_url(folder)?;
        let config = FileSinkConfig {
            original_url: folder.into(),
            object_store_url: url.object_store(),
            table_paths: vec![url],
            file_group: FileGroup::default(),
            output_schema: self.schema.clone(),
            // The sink takes the types from the schema.
            table_partition_cols: keys.into_iter().map(|key| (key, DataType::Null)).collect(),
            insert_op,
            keep_partition_by_columns: state.config_options().execution.keep_partition_by_columns,
            file_extension: self.declared.format.get_ext(),
            file_output_mode: FileOutputMode::Directory,
        };
        let order = self.declared.orderings.first().cloned().map(Into::into);
        self.declared
            .format
            .sink(config, true)
            .into_plan(input, order)
    }
}
