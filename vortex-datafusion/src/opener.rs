//! Fitting a scan's plan to one file, and running it.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpenFuture, FileOpener, FileScanConfig};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::utils::conjunction_opt;
use datafusion::physical_expr::{PhysicalExprSimplifier, split_conjunction};
use datafusion::physical_expr_adapter::{
    DefaultPhysicalExprAdapterFactory, PhysicalExprAdapter, PhysicalExprAdapterFactory,
    replace_columns_with_literals,
};
use datafusion::physical_expr_common::physical_expr::{
    snapshot_generation, snapshot_physical_expr,
};
use datafusion::physical_plan::filter::batch_filter;
use datafusion::physical_plan::metrics::{Count, MetricBuilder};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use object_store::ObjectStore;
use vortex_array::DType;
use vortex_array::expr::{FieldPath, Predicate};
use vortex_file::{File, Metrics, Scan, StringForm, ZONE_ROWS};

use crate::source::VortexSource;
use crate::util::{EngineExpr, engine_error, position_or_push};
use crate::{arithmetic, budget, convert, schema};

/// A filter leaves few rows, so it is given this many batches at once.
const BATCHES_FILTERED_AT_ONCE: usize = 8;
type Counter = fn(&Metrics) -> &AtomicU64;
const COUNTS: [(&str, Counter); 5] = [
    ("bytes_read", |it| &it.bytes_read),
    ("zones_pruned", |it| &it.zones_pruned),
    ("rows_pruned", |it| &it.rows_pruned),
    ("rows_filtered", |it| &it.rows_filtered),
    ("values_scanned", |it| &it.values_scanned),
];

#[derive(Clone)]
pub struct Opener {
    source: VortexSource,
    store: Arc<dyn ObjectStore>,
    adapters: Arc<dyn PhysicalExprAdapterFactory>,
    limit: Option<usize>,
    counts: [Count; COUNTS.len()],
}

/// Rewrites expressions on the table as expressions on one file.
struct Fitter {
    constants: HashMap<String, ScalarValue>,
    adapter: Arc<dyn PhysicalExprAdapter>,
    schema: SchemaRef,
}

impl Fitter {
    fn fit(&self, expr: EngineExpr) -> Result<EngineExpr> {
        let expr = self
            .adapter
            .rewrite(replace_columns_with_literals(expr, &self.constants)?)?;
        PhysicalExprSimplifier::new(&self.schema).simplify(expr)
    }
}

/// A scan of one file, and what is left for the engine's kernels to do with its batches.
pub struct FileScan {
    pub file: File,
    pub scan: Scan,
    pub projection: ProjectionExprs,
    pub residual: Option<EngineExpr>,
    pub tally: Tally,
}

/// Passes a scan's counts on to the engine.
pub struct Tally(Arc<Metrics>, [Count; COUNTS.len()]);

impl Tally {
    pub fn flush(&self) {
        COUNTS
            .iter()
            .zip(&self.1)
            .for_each(|((_, own), count)| count.add(own(&self.0).swap(0, Relaxed) as usize));
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.flush();
    }
}

fn path_of(names: &[String], mut dtype: &DType) -> Option<FieldPath> {
    let step = |name: &String| {
        let (index, field) = dtype
            .fields()?
            .iter()
            .enumerate()
            .find(|(_, field)| field.name == *name)?;
        dtype = &field.dtype;
        Some(index)
    };
    names.iter().map(step).collect()
}

impl Opener {
    pub fn new(
        source: VortexSource,
        store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Self {
        let adapters = config
            .expr_adapter_factory
            .clone()
            .unwrap_or_else(|| Arc::new(DefaultPhysicalExprAdapterFactory));
        let counts =
            COUNTS.map(|(name, _)| MetricBuilder::new(&source.metrics).counter(name, partition));
        Self {
            source,
            store,
            adapters,
            limit: config.limit,
            counts,
        }
    }

    pub async fn plan(&self, part: &PartitionedFile) -> Result<FileScan> {
        let (source, file) = (
            &self.source,
            self.source
                .footers
                .open(&self.store, &part.object_meta)
                .await?,
        );
        let (schema, names) = (
            schema::of_file(&file)?,
            source
                .schema
                .table_partition_cols()
                .iter()
                .map(|it| it.name().clone()),
        );
        let adapter = self
            .adapters
            .create(source.schema.file_schema().clone(), schema.clone())?;
        let fitter = Fitter {
            constants: names.zip(part.partition_values.iter().cloned()).collect(),
            adapter,
            schema: schema.clone(),
        };

        // Ranges of bytes stand for the same shares of the rows, so together they have each row once.
        let row_at = |byte: i64| {
            let row = (file.rows() as u128 * byte as u128 / u128::from(file.size())) as usize;
            row.next_multiple_of(ZONE_ROWS).min(file.rows())
        };
        let (metrics, rows) = (
            Arc::new(Metrics::default()),
            part.range
                .as_ref()
                .map_or(0..file.rows(), |it| row_at(it.start)..row_at(it.end)),
        );
        let mut scan = file
            .scan()
            .range(rows)
            .threads(1)
            .metrics(metrics.clone())
            .budget(budget::budget("VortexScan", &source.pool));

        let mut residual = Vec::new();
        for filter in &source.exact {
            for term in split_conjunction(&fitter.fit(filter.clone())?) {
                match convert::exact(term, &schema)
                    .filter(|term| Predicate::bind(term, file.dtype()).is_ok())
                {
                    Some(term) => scan = scan.filter(term),
                    None => residual.push(term.clone()),
                }
            }
        }
        let mut fields = Vec::new();
        let mut onto_fields = |expr: EngineExpr| {
            let replaced = expr.transform_down(|expr| {
                let Some((names, path)) = convert::field_names(&expr, &schema)
                    .and_then(|it| path_of(&it, file.dtype()).map(|path| (it, path)))
                else {
                    return Ok(Transformed::no(expr));
                };

                let strings = if path.len() == 1 {
                    schema::STRINGS
                } else {
                    StringForm::AsWritten
                };
                let index = position_or_push(
                    &mut fields,
                    |(known, _)| *known == path,
                    || (path.clone(), strings),
                );
                Ok(Transformed::new(
                    Arc::new(Column::new(&names.join("."), index)) as EngineExpr,
                    true,
                    TreeNodeRecursion::Jump,
                ))
            });
            replaced.data()
        };
        let projection = source
            .projection
            .clone()
            .try_map_exprs(|expr| onto_fields(fitter.fit(expr)?))?;
        let residual = conjunction_opt(residual).map(onto_fields).transpose()?;

        let filters = !source.exact.is_empty() || !source.hints.is_empty();
        scan = scan
            .fields(fields)
            .batch_rows(source.batch_size * if filters { BATCHES_FILTERED_AT_ONCE } else { 1 });
        scan = scan.limit(
            self.limit
                .filter(|_| residual.is_none())
                .unwrap_or(usize::MAX),
        );
        // Under a limit, a row that is dropped early would let another one in.
        if let Some(hints) =
            conjunction_opt(source.hints.iter().cloned()).filter(|_| self.limit.is_none())
        {
            scan = scan.dynamic_filter(current(hints, fitter, file.dtype().clone()));
        }
        Ok(FileScan {
            file,
            scan,
            projection,
            residual,
            tally: Tally(metrics, self.counts.clone()),
        })
    }

    pub async fn stream(
        self,
        part: PartitionedFile,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let FileScan {
            file,
            scan,
            projection,
            residual,
            tally,
        } = self.plan(&part).await?;
        let schema = Arc::new(
            self.source
                .projection
                .project_schema(self.source.schema.table_schema())?,
        );
        let batches = if file.is_remote() {
            scan.stream()
        } else {
            scan.batches().map(|it| futures::stream::iter(it).boxed())
        };
        let batches = batches.map_err(engine_error)?.map(move |batch| {
            tally.flush();
            let batch = residual
                .iter()
                .try_fold(batch.map_err(engine_error)?, |batch, filter| {
                    batch_filter(&batch, filter)
                })?;
            let columns = projection
                .iter()
                .map(|it| arithmetic::evaluate(&it.expr, &batch))
                .collect::<Result<_>>()?;
            Ok(RecordBatch::try_new_with_options(
                schema.clone(),
                columns,
                &RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
            )?)
        });
        Ok(batches.boxed())
    }
}

/// Gives the hints as they now stand. They are only converted again when they have changed.
fn current(hints: EngineExpr, fitter: Fitter, dtype: DType) -> impl Fn() -> Option<Predicate> {
    let last = Mutex::new(None::<(u64, Option<Predicate>)>);
    move || {
        let (generation, mut last) = (
            snapshot_generation(&hints),
            last.lock().unwrap_or_else(PoisonError::into_inner),
        );
        last.take_if(|(own, _)| *own != generation);
        let convert = || {
            let fitted = fitter
                .fit(snapshot_physical_expr(hints.clone()).ok()?)
                .ok()?;
            Predicate::bind(&convert::relaxed(&fitted, &fitter.schema)?, &dtype).ok()
        };
        last.get_or_insert_with(|| (generation, convert()))
            .1
            .clone()
    }
}

impl FileOpener for Opener {
    fn open(&self, part: PartitionedFile) -> Result<FileOpenFuture> {
        Ok(self.clone().stream(part).boxed())
    }
}
