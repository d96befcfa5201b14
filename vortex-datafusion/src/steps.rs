//! Sharing a scan's expressions out between our scan and the engine's kernels. It is the same for every file.

use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::utils::conjunction_opt;
use datafusion::physical_expr::{PhysicalExprSimplifier, split_conjunction};
use datafusion::physical_expr_common::physical_expr::{
    snapshot_generation, snapshot_physical_expr,
};
use datafusion::physical_plan::filter::batch_filter;
use vortex_dataset::Dataset;
use vortex_expr::{FieldPath, Predicate};
use vortex_file::{Expr, Scan, Scannable, StringForm};

use crate::util::{EngineExpr, position_or_push};
use crate::{arithmetic, convert};

/// What our scan reads and filters by, and what the engine then does with its batches.
pub struct ScanSteps {
    fields: Vec<(FieldPath, StringForm)>,
    filters: Vec<Expr>,
    hints: Option<Arc<Hints>>,
    /// The filter that our scan cannot apply after all, on the fields that it reads.
    pub residual: Option<EngineExpr>,
    /// The columns of the result, on the fields that our scan reads.
    pub projection: ProjectionExprs,
    result_schema: SchemaRef,
}

impl ScanSteps {
    /// For expressions on `schema`, which is how the engine knows the columns of `table`.
    pub fn new(
        table: &Dataset,
        schema: &SchemaRef,
        projection: &ProjectionExprs,
        exact: &[EngineExpr],
        hints: &[EngineExpr],
    ) -> Result<Self> {
        let mut filters = Vec::new();
        let mut residual = Vec::new();
        for term in exact.iter().flat_map(split_conjunction) {
            match convert::exact(term, schema) {
                Some(filter) if table.bind(&filter).is_ok() => filters.push(filter),
                _ => residual.push(term.clone()),
            }
        }
        let result_schema = projection.project_schema(schema)?.into();
        let mut fields = Vec::new();
        let mut rewrite = |expr| onto_fields(expr, schema, &mut fields);
        let projection = projection.clone().try_map_exprs(&mut rewrite)?;
        let residual = conjunction_opt(residual).map(rewrite).transpose()?;
        let hints = conjunction_opt(hints.iter().cloned()).map(|condition| Hints {
            condition,
            table: table.clone(),
            schema: schema.clone(),
            latest: Mutex::default(),
        });
        Ok(Self {
            fields,
            filters,
            hints: hints.map(Arc::new),
            residual,
            projection,
            result_schema,
        })
    }

    /// Gives `scan` its share of the work.
    pub fn narrow(&self, mut scan: Scan, limit: Option<usize>) -> Scan {
        scan = scan.fields(self.fields.clone());
        for filter in &self.filters {
            scan = scan.filter(filter.clone());
        }
        match (limit, self.hints.clone()) {
            // Under a limit, a row that a hint drops early would let another one in.
            (Some(limit), _) if self.residual.is_none() => scan.limit(limit),
            (None, Some(hints)) => scan.dynamic_filter(move || hints.current()),
            _ => scan,
        }
    }

    /// Does the engine's share to a batch of the scan.
    pub fn finish(&self, mut batch: RecordBatch) -> Result<RecordBatch> {
        if let Some(residual) = &self.residual {
            batch = batch_filter(&batch, residual)?;
        }
        let mut columns = Vec::with_capacity(self.result_schema.fields().len());
        for column in self.projection.iter() {
            columns.push(arithmetic::evaluate(&column.expr, &batch)?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            self.result_schema.clone(),
            columns,
            &options,
        )?)
    }
}

/// `expr` on a batch of `fields`, to which the columns and nested fields that it needs are added.
fn onto_fields(
    expr: EngineExpr,
    schema: &Schema,
    fields: &mut Vec<(FieldPath, StringForm)>,
) -> Result<EngineExpr> {
    let replace = |expr: EngineExpr| {
        if let Some(names) = convert::field_names(&expr, schema)
            && let Some(field) = find_field(&names, schema)
        {
            let index = position_or_push(fields, |known| *known == field, || field.clone());
            let column: EngineExpr = Arc::new(Column::new(&names.join("."), index));
            return Ok(Transformed::new(column, true, TreeNodeRecursion::Jump));
        }
        Ok(Transformed::no(expr))
    };
    expr.transform_down(replace).data()
}

/// The field that `names` lead to, and the form in which the engine expects its text.
fn find_field(names: &[String], schema: &Schema) -> Option<(FieldPath, StringForm)> {
    let (column, nested) = names.split_first()?;
    let (index, mut field) = schema.fields().find(column)?;
    let mut path = vec![index];
    for name in nested {
        let DataType::Struct(children) = field.data_type() else {
            return None;
        };
        let (index, child) = children.find(name)?;
        path.push(index);
        field = child;
    }
    let strings = match field.data_type() {
        DataType::Utf8View | DataType::BinaryView => StringForm::Views,
        _ => StringForm::AsWritten,
    };
    Some((path, strings))
}

/// Filters that the engine applies itself, and of which some change while it runs.
struct Hints {
    condition: EngineExpr,
    table: Dataset,
    schema: SchemaRef,
    latest: Mutex<Option<BoundHints>>,
}

struct BoundHints {
    /// The engine's count of their changes.
    generation: u64,
    predicate: Option<Predicate>,
}

impl Hints {
    /// The hints as they now stand. They are only bound again when they have changed.
    fn current(&self) -> Option<Predicate> {
        let generation = snapshot_generation(&self.condition);
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = &*latest
            && known.generation == generation
        {
            return known.predicate.clone();
        }
        let predicate = self.bind();
        *latest = Some(BoundHints {
            generation,
            predicate: predicate.clone(),
        });
        predicate
    }

    fn bind(&self) -> Option<Predicate> {
        let snapshot = snapshot_physical_expr(self.condition.clone()).ok()?;
        let simplified = PhysicalExprSimplifier::new(&self.schema)
            .simplify(snapshot)
            .ok()?;
        let filter = convert::relaxed(&simplified, &self.schema)?;
        self.table.bind(&filter).ok()
    }
}
