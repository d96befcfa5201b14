//! TPC-H in DataFusion, in one process and in turns: on Vortex, on zstd Parquet, and on tables in memory.
//!
//!     cargo run --release -p vortex-benches --features sql --bin tpch [SCALE [ROUNDS [QUERY...]]]

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::common::Result;
use datafusion::datasource::MemTable;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{TrackConsumersPool, UnboundedMemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::{ExecutionPlan, collect, execute_stream};
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::TryStreamExt;
use tokio::runtime::Runtime;
use vortex_benches::{Heap, race, write_parquet};
use vortex_datafusion::{register, register_table};
use vortex_testkit::tpch;

#[global_allocator]
static ALLOCATOR: Heap = Heap;

const RULES: [&str; 10] = [
    "folds",
    "late_fetch",
    "sortedness",
    "encoded_aggregates",
    "dense_grouping",
    "sorted_grouping",
    "narrowing",
    "dense_joins",
    "sorted_joins",
    "narrow_joins",
];

/// The rules change most queries little, so it takes this many times the rounds to tell that from noise.
const RULE_ROUNDS_FACTOR: usize = 7;
const PLANNED_ROUNDS: usize = 31;
const MEGABYTE: usize = 1_000_000;

struct Arguments {
    scale: f64,
    rounds: usize,
    queries: Vec<usize>,
}

impl Arguments {
    fn parse() -> Self {
        let mut numbers = std::env::args()
            .skip(1)
            .map(|argument| argument.parse::<f64>().expect("a number"));
        let scale = numbers.next().unwrap_or(1.0);
        let rounds = numbers.next().unwrap_or(5.0) as usize;
        let named: Vec<f64> = numbers.collect();
        let mut queries: Vec<usize> = (1..=22).collect();
        if !named.is_empty() {
            queries.retain(|&query| named.contains(&(query as f64)));
        }
        Self {
            scale,
            rounds,
            queries,
        }
    }
}

/// The contestants. Each has the same tables.
struct Sessions {
    vortex: SessionContext,
    vortex_without_rules: SessionContext,
    parquet: SessionContext,
    parquet_with_pushdown: SessionContext,
    memory: SessionContext,
}

impl Sessions {
    /// Generates the tables, and writes their files into `folder`.
    async fn new(scale: f64, folder: &Path) -> Result<Self> {
        let pushdown = SessionConfig::new()
            .set_bool("datafusion.execution.parquet.pushdown_filters", true)
            .set_bool("datafusion.execution.parquet.reorder_filters", true);
        let sessions = Self {
            vortex: register(SessionContext::new())?,
            vortex_without_rules: register(SessionContext::new())?,
            parquet: SessionContext::new(),
            parquet_with_pushdown: SessionContext::new_with_config(pushdown),
            memory: SessionContext::new(),
        };
        for rule in RULES {
            let switch_off = format!("SET vortex.{rule} = false");
            sessions.vortex_without_rules.sql(&switch_off).await?;
        }
        for (name, reader) in tpch::tables(scale) {
            let schema = reader.schema();
            let batches = reader.collect::<Result<Vec<_>, _>>()?;

            let path = path_in(folder, &format!("{name}.vortex"));
            vortex_file::write(&path, schema.clone(), batches.clone()).unwrap();
            sessions.add_vortex(name, &path).await?;

            let path = path_in(folder, &format!("{name}.parquet"));
            write_parquet(File::create(&path)?, schema.clone(), &batches)?;
            sessions.add_parquet(name, &path).await?;

            sessions.add_in_memory(name, schema, &batches)?;
        }
        Ok(sessions)
    }

    async fn add_vortex(&self, name: &str, path: &str) -> Result<()> {
        for ctx in [&self.vortex, &self.vortex_without_rules] {
            register_table(ctx, name, path).await?;
        }
        Ok(())
    }

    async fn add_parquet(&self, name: &str, path: &str) -> Result<()> {
        for ctx in [&self.parquet, &self.parquet_with_pushdown] {
            ctx.register_parquet(name, path, Default::default()).await?;
        }
        Ok(())
    }

    fn add_in_memory(&self, name: &str, schema: SchemaRef, batches: &[RecordBatch]) -> Result<()> {
        let partition_count = self.memory.copied_config().target_partitions();
        let partitions = batches
            .chunks(batches.len().div_ceil(partition_count))
            .map(<[RecordBatch]>::to_vec)
            .collect();
        let table = MemTable::try_new(schema, partitions)?;
        self.memory.register_table(name, Arc::new(table))?;
        Ok(())
    }
}

fn path_in(folder: &Path, name: &str) -> String {
    folder.join(name).display().to_string()
}

/// Runs `sql`, and drops each batch as it comes.
async fn drain(ctx: &SessionContext, sql: &str) -> Result<()> {
    let mut batches = ctx.sql(sql).await?.execute_stream().await?;
    while batches.try_next().await?.is_some() {}
    Ok(())
}

async fn answer(ctx: &SessionContext, sql: &str) -> Result<String> {
    let batches = ctx.sql(sql).await?.collect().await?;
    Ok(pretty_format_batches(&batches)?.to_string())
}

async fn plan(ctx: &SessionContext, sql: &str) -> Result<Arc<dyn ExecutionPlan>> {
    ctx.sql(sql).await?.create_physical_plan().await
}

/// The sum of each operator's greatest reservation.
async fn reserved_megabytes(ctx: &SessionContext, sql: &str) -> Result<usize> {
    let pool = TrackConsumersPool::new(UnboundedMemoryPool::default(), NonZeroUsize::MIN);
    let pool = Arc::new(pool);
    let environment = RuntimeEnvBuilder::new()
        .with_memory_pool(pool.clone())
        .build_arc()?;
    let task = TaskContext::from(ctx).with_runtime(environment);
    let mut batches = execute_stream(plan(ctx, sql).await?, Arc::new(task))?;
    // The pool forgets an operator that has finished, so it is asked after the first batch.
    batches.try_next().await?;
    let bytes: usize = pool.metrics().iter().map(|consumer| consumer.peak).sum();
    Ok(bytes / MEGABYTE)
}

fn geometric_mean(values: &[f64]) -> f64 {
    let sum_of_logs: f64 = values.iter().map(|value| value.ln()).sum();
    (sum_of_logs / values.len() as f64).exp()
}

struct Benchmark {
    sessions: Sessions,
    runtime: Runtime,
    rounds: usize,
}

impl Benchmark {
    /// A job that plans and runs `sql`.
    fn job(&self, ctx: &SessionContext, sql: &str) -> impl FnMut() {
        move || self.runtime.block_on(drain(ctx, sql)).unwrap()
    }

    /// A job that only runs `sql`. A plan can run once, so there is one for each of [`PLANNED_ROUNDS`].
    fn planned_job(&self, ctx: &SessionContext, sql: &str) -> impl FnMut() {
        let mut plans = Vec::new();
        for _ in 0..PLANNED_ROUNDS {
            plans.push(self.runtime.block_on(plan(ctx, sql)).unwrap());
        }
        let task = ctx.task_ctx();
        move || {
            let batches = collect(plans.pop().unwrap(), task.clone());
            self.runtime.block_on(batches).unwrap();
        }
    }

    /// The seconds that `sql` takes with our rules, and without them.
    fn race_rules(&self, rounds: usize, sql: &str) -> [f64; 2] {
        let mut on = self.job(&self.sessions.vortex, sql);
        let mut off = self.job(&self.sessions.vortex_without_rules, sql);
        race(rounds, [&mut on, &mut off])
    }

    /// Prints a Markdown table, with a row for each of the TPC-H queries `numbers`.
    fn report_queries(&self, numbers: &[usize]) -> Result<()> {
        println!(
            "| query | Vortex ms | Parquet ms | Parquet / Vortex | memory / Vortex | rules off / on |"
        );
        println!("|--:|--:|--:|--:|--:|--:|");
        let sessions = &self.sessions;
        let mut parquet_ratios = Vec::new();
        let mut memory_ratios = Vec::new();
        let mut rule_ratios = Vec::new();
        for &number in numbers {
            let sql = tpch::query(number);
            let found = self.runtime.block_on(answer(&sessions.vortex, &sql))?;
            let expected = self.runtime.block_on(answer(&sessions.parquet, &sql))?;
            assert_eq!(found, expected, "query {number}");

            let [vortex, parquet, parquet_with_pushdown, memory] = race(
                self.rounds,
                [
                    &mut self.job(&sessions.vortex, &sql),
                    &mut self.job(&sessions.parquet, &sql),
                    &mut self.job(&sessions.parquet_with_pushdown, &sql),
                    &mut self.job(&sessions.memory, &sql),
                ],
            );
            let [rules_on, rules_off] = self.race_rules(RULE_ROUNDS_FACTOR * self.rounds, &sql);

            // Parquet gets the better of its two settings, query by query.
            let parquet = parquet.min(parquet_with_pushdown);
            let parquet_ratio = parquet / vortex;
            let memory_ratio = memory / vortex;
            let rule_ratio = rules_off / rules_on;
            println!(
                "| {number} | {:.0} | {:.0} | {parquet_ratio:.2} | {memory_ratio:.2} | {rule_ratio:.2} |",
                vortex * 1e3,
                parquet * 1e3,
            );
            parquet_ratios.push(parquet_ratio);
            memory_ratios.push(memory_ratio);
            rule_ratios.push(rule_ratio);
        }
        println!(
            "| geometric mean | | | {:.2} | {:.2} | {:.2} |\n",
            geometric_mean(&parquet_ratios),
            geometric_mean(&memory_ratios),
            geometric_mean(&rule_ratios),
        );
        Ok(())
    }

    /// Prints what the rules gain in two queries that they are made for: many sums of one column, and a sort.
    fn report_rules(&self, folder: &Path) -> Result<()> {
        let sessions = &self.sessions;
        let path = path_in(folder, "million.vortex");
        let copy = format!("COPY (SELECT l_partkey AS x FROM lineitem LIMIT 1000000) TO '{path}'");
        self.runtime.block_on(drain(&sessions.vortex, &copy))?;
        self.runtime
            .block_on(sessions.add_vortex("million", &path))?;
        let sums: Vec<_> = (1..=90).map(|term| format!("sum(x + {term})")).collect();
        let ninety_sums = format!("SELECT {} FROM million", sums.join(", "));

        let [on, off] = race(
            PLANNED_ROUNDS,
            [
                &mut self.planned_job(&sessions.vortex, &ninety_sums),
                &mut self.planned_job(&sessions.vortex_without_rules, &ninety_sums),
            ],
        );
        println!(
            "ninety sums, once planned: {:.2} ms with the rules, {:.2} times as fast",
            on * 1e3,
            off / on
        );
        self.report_time_and_memory("ninety sums", &ninety_sums);
        self.report_time_and_memory("sort", "SELECT * FROM lineitem ORDER BY l_shipdate");
        Ok(())
    }

    fn report_time_and_memory(&self, name: &str, sql: &str) {
        let [on, off] = self.race_rules(self.rounds, sql);
        let with_and_without = [&self.sessions.vortex, &self.sessions.vortex_without_rules];
        let held = with_and_without.map(|ctx| Heap::peak_of(self.job(ctx, sql)) / MEGABYTE);
        let reserved = with_and_without
            .map(|ctx| self.runtime.block_on(reserved_megabytes(ctx, sql)).unwrap());
        println!(
            "{name}: {:.1} ms with the rules, {:.1} ms without, {:.2} times as fast",
            on * 1e3,
            off * 1e3,
            off / on
        );
        println!("  MB with and without: {held:?} on the heap, {reserved:?} reserved");
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let runtime = Runtime::new()?;
    let folder = tempfile::tempdir()?;
    let sessions = runtime.block_on(Sessions::new(arguments.scale, folder.path()))?;
    let benchmark = Benchmark {
        sessions,
        runtime,
        rounds: arguments.rounds,
    };
    benchmark.report_queries(&arguments.queries)?;
    benchmark.report_rules(folder.path())
}
