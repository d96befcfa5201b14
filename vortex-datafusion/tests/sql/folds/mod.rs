//! A fold gives what the engine's join and grouping give, and takes the path that it should.

mod forms;
mod limits;
mod random;

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::{cast, concat_batches};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::datasource::MemTable;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::{SessionConfig, SessionContext};

use crate::{metric, rows};

const PRODUCT: &str =
    "SELECT a.i, b.j, sum(a.x * b.x) AS x FROM a JOIN b ON a.j = b.i GROUP BY a.i, b.j";

/// A matrix `(i, j, x)` of small multiples of a quarter, whose products add up without rounding.
fn matrix(height: usize, width: usize) -> String {
    format!(
        "SELECT value / {width} AS i, value % {width} AS j, (value * value % 37 - 18) / 4.0 AS x FROM range({})",
        height * width
    )
}

fn session(partitions: usize) -> SessionContext {
    let config = SessionConfig::new().with_target_partitions(partitions);
    vortex_datafusion::register(SessionContext::new_with_config(config)).unwrap()
}

async fn set(ctx: &SessionContext, assignment: &str) {
    rows(ctx, &format!("SET {assignment}")).await.unwrap();
}

async fn create(ctx: &SessionContext, name: &str, select: &str) {
    let statement = format!("CREATE OR REPLACE TABLE {name} AS {select}");
    rows(ctx, &statement).await.expect(select);
}

/// Makes `table` one of so many partitions, in batches of so many rows.
fn register(
    ctx: &SessionContext,
    name: &str,
    table: &RecordBatch,
    partitions: usize,
    batch_rows: usize,
) {
    let mut parts = vec![Vec::new(); partitions];
    for (index, start) in (0..table.num_rows()).step_by(batch_rows).enumerate() {
        parts[index % partitions]
            .push(table.slice(start, batch_rows.min(table.num_rows() - start)));
    }
    let table = MemTable::try_new(table.schema(), parts).unwrap();
    ctx.deregister_table(name).unwrap();
    ctx.register_table(name, Arc::new(table)).unwrap();
}

/// A query that has run.
struct Run {
    plan: Arc<dyn ExecutionPlan>,
    answer: RecordBatch,
}

impl Run {
    async fn new(ctx: &SessionContext, sql: &str) -> Self {
        let frame = ctx.sql(sql).await.expect(sql);
        let plan = frame.create_physical_plan().await.expect(sql);
        let batches = collect(plan.clone(), ctx.task_ctx()).await.expect(sql);
        let answer = concat_batches(&plan.schema(), &batches).unwrap();
        Self { plan, answer }
    }

    async fn without_folds(ctx: &SessionContext, sql: &str) -> Self {
        set(ctx, "vortex.folds = false").await;
        let run = Self::new(ctx, sql).await;
        set(ctx, "vortex.folds = true").await;
        assert_eq!(run.paths(), "");
        run
    }

    /// The path that each fold took.
    fn paths(&self) -> String {
        let names = [
            "folded",
            "fallback_sparse",
            "fallback_memory",
            "fallback_values",
        ];
        let taken = names.map(|name| vec![name; metric(&self.plan, name)]);
        taken.concat().join(" ")
    }

    fn tasks(&self) -> usize {
        metric(&self.plan, "tasks")
    }

    /// The first so many columns of a row.
    fn text(&self, row: usize, columns: usize) -> Vec<String> {
        let columns = self.answer.columns()[..columns].iter();
        columns
            .map(|column| array_value_to_string(column, row).unwrap())
            .collect()
    }

    fn sorted_rows(&self) -> Vec<Vec<String>> {
        let rows = 0..self.answer.num_rows();
        let mut rows: Vec<_> = rows
            .map(|row| self.text(row, self.answer.num_columns()))
            .collect();
        rows.sort();
        rows
    }

    /// The numbers in one column, by the keys in the first so many.
    fn by_keys(&self, keys: usize, column: usize) -> BTreeMap<Vec<String>, Option<f64>> {
        let numbers = cast(self.answer.column(column), &DataType::Float64).unwrap();
        let numbers = numbers.as_primitive::<Float64Type>().iter().enumerate();
        let groups: BTreeMap<_, _> = numbers
            .map(|(row, number)| (self.text(row, keys), number))
            .collect();
        assert_eq!(groups.len(), self.answer.num_rows());
        groups
    }
}

/// Checks the paths that `sql` takes, and that it gives just what it gives with the rule off.
async fn agree(ctx: &SessionContext, sql: &str, paths: &str) -> Run {
    let run = Run::new(ctx, sql).await;
    assert_eq!(run.paths(), paths, "{sql}");
    let expected = Run::without_folds(ctx, sql).await;
    assert_eq!(run.answer.schema(), expected.answer.schema(), "{sql}");
    assert_eq!(run.sorted_rows(), expected.sorted_rows(), "{sql}");
    run
}
