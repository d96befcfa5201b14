//! TPC-H in DataFusion, in one process and in turns: on Vortex, on zstd Parquet, and on tables in memory.
//!
//!     cargo run --release -p vortex-benches --features sql --bin tpch [SCALE [ROUNDS [QUERY...]]]

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::common::Result;
use datafusion::datasource::MemTable;
use datafusion::execution::memory_pool::{TrackConsumersPool, UnboundedMemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::TryStreamExt;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use tokio::runtime::Runtime;
use vortex_benches::{Heap, race};
use vortex_datafusion::{register, register_table};
use vortex_testkit::tpch;

#[global_allocator]
static ALLOCATOR: Heap = Heap;

const RULES: [&str; 4] = [
    "sortedness",
    "encoded_aggregates",
    "dense_grouping",
    "narrowing",
];

/// Ours, ours without its rules, Parquet without and with its filters pushed down, and memory.
async fn sessions(scale: f64, folder: &Path) -> Result<[SessionContext; 5]> {
    let pushdown = ["pushdown_filters", "reorder_filters"]
        .map(|name| format!("datafusion.execution.parquet.{name}"));
    let pushing = SessionContext::new_with_config(
        pushdown
            .iter()
            .fold(SessionConfig::new(), |it, name| it.set_bool(name, true)),
    );
    let all = [
        register(SessionContext::new())?,
        register(SessionContext::new())?,
        SessionContext::new(),
        pushing,
        SessionContext::new(),
    ];
    for rule in RULES {
        all[1].sql(&format!("SET vortex.{rule} = false")).await?;
    }
    for (name, reader) in tpch::tables(scale) {
        let (schema, batches) = (reader.schema(), reader.collect::<Result<Vec<_>, _>>()?);
        let [ours, theirs] = ["vortex", "parquet"]
            .map(|it| folder.join(name).with_extension(it).display().to_string());
        vortex_file::write(&ours, schema.clone(), batches.clone()).unwrap();
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .build();
        let mut writer =
            ArrowWriter::try_new(File::create(&theirs)?, schema.clone(), Some(properties))?;
        batches.iter().try_for_each(|batch| writer.write(batch))?;
        writer.close()?;
        for index in 0..2 {
            register_table(&all[index], name, &ours).await?;
            all[2 + index]
                .register_parquet(name, &theirs, Default::default())
                .await?;
        }
        let partitions = batches.chunks(
            batches
                .len()
                .div_ceil(all[4].copied_config().target_partitions()),
        );
        all[4].register_table(
            name,
            Arc::new(MemTable::try_new(
                schema,
                partitions.map(<[_]>::to_vec).collect(),
            )?),
        )?;
    }
    Ok(all)
}

async fn drain(ctx: &SessionContext, sql: &str) -> Result<()> {
    ctx.sql(sql)
        .await?
        .execute_stream()
        .await?
        .try_for_each(async |_| Ok(()))
        .await
}

async fn answer(ctx: &SessionContext, sql: &str) -> Result<String> {
    let batches: Vec<RecordBatch> = ctx.sql(sql).await?.collect().await?;
    Ok(pretty_format_batches(&batches)?.to_string())
}

/// The sum of each operator's greatest reservation.
async fn reserved_megabytes(ctx: &SessionContext, sql: &str) -> Result<usize> {
    let pool = Arc::new(TrackConsumersPool::new(
        UnboundedMemoryPool::default(),
        NonZeroUsize::MIN,
    ));
    let task = Arc::new(
        datafusion::execution::TaskContext::from(ctx).with_runtime(
            RuntimeEnvBuilder::new()
                .with_memory_pool(pool.clone())
                .build_arc()?,
        ),
    );
    let mut batches = datafusion::physical_plan::execute_stream(
        ctx.sql(sql).await?.create_physical_plan().await?,
        task,
    )?;
    batches.try_next().await?;
    Ok(pool
        .metrics()
        .iter()
        .map(|consumer| consumer.peak)
        .sum::<usize>()
        / 1_000_000)
}

fn main() -> Result<()> {
    let arguments: Vec<f64> = std::env::args()
        .skip(1)
        .map(|it| it.parse().expect("a number"))
        .collect();
    let (scale, rounds) = (
        *arguments.first().unwrap_or(&1.0),
        *arguments.get(1).unwrap_or(&5.0) as usize,
    );
    let (runtime, folder) = (Runtime::new()?, tempfile::tempdir()?);
    let all = runtime.block_on(sessions(scale, folder.path()))?;
    let job = |index: usize, sql: &str| {
        let (runtime, ctx, sql) = (&runtime, &all[index], sql.to_owned());
        move || runtime.block_on(drain(ctx, &sql)).unwrap()
    };
    println!(
        "| query | Vortex ms | Parquet ms | Parquet / Vortex | memory / Vortex | rules off / on |\n|--:|--:|--:|--:|--:|--:|"
    );
    let (mut logs, mut count) = ([0.0; 3], 0.0);
    for number in
        (1..=22).filter(|&number| arguments.len() <= 2 || arguments[2..].contains(&(number as f64)))
    {
        let sql = tpch::query(number);
        assert_eq!(
            runtime.block_on(answer(&all[0], &sql))?,
            runtime.block_on(answer(&all[2], &sql))?,
            "query {number}"
        );
        let mut jobs = [0, 2, 3, 4].map(|index| job(index, &sql));
        let [ours, parquet, pushing, memory] = race(rounds, jobs.each_mut().map(|job| job as _));
        // The rules change most queries little, so it takes more rounds to tell that from noise.
        let [on, off] = race(7 * rounds, [&mut job(0, &sql), &mut job(1, &sql)]);
        let parquet = parquet.min(pushing);
        let ratios = [parquet / ours, memory / ours, off / on];
        println!(
            "| {number} | {:.0} | {:.0} | {:.2} | {:.2} | {:.2} |",
            ours * 1e3,
            parquet * 1e3,
            ratios[0],
            ratios[1],
            ratios[2]
        );
        (logs, count) = ([0, 1, 2].map(|at| logs[at] + ratios[at].ln()), count + 1.0);
    }
    let [parquet, memory, plain] = logs.map(|sum| (sum / count).exp());
    println!("| geometric mean | | | {parquet:.2} | {memory:.2} | {plain:.2} |\n");

    let sums: Vec<_> = (1..=90).map(|k| format!("sum(x + {k})")).collect();
    let million = folder.path().join("million.vortex").display().to_string();
    runtime.block_on(drain(
        &all[0],
        &format!("COPY (SELECT l_partkey AS x FROM lineitem LIMIT 1000000) TO '{million}'"),
    ))?;
    all[..2]
        .iter()
        .try_for_each(|ctx| runtime.block_on(register_table(ctx, "million", &million)))?;
    let sums = format!("SELECT {} FROM million", sums.join(", "));
    let planned = |index: usize| {
        let plan = async || all[index].sql(&sums).await?.create_physical_plan().await;
        let mut plans: Vec<_> = (0..31).map(|_| runtime.block_on(plan()).unwrap()).collect();
        let (runtime, task) = (&runtime, all[index].task_ctx());
        move || {
            drop(
                runtime
                    .block_on(datafusion::physical_plan::collect(
                        plans.pop().unwrap(),
                        task.clone(),
                    ))
                    .unwrap(),
            )
        }
    };
    let [on, off] = race(31, [&mut planned(0), &mut planned(1)]);
    println!(
        "ninety sums, once planned: {:.2} ms with the rules, {:.2} times as fast",
        on * 1e3,
        off / on
    );
    for (name, sql) in [
        ("ninety sums", sums.clone()),
        ("sort", "SELECT * FROM lineitem ORDER BY l_shipdate".into()),
    ] {
        let [on, off] = race(rounds, [&mut job(0, &sql), &mut job(1, &sql)]);
        let held = [0, 1].map(|index| Heap::peak_of(job(index, &sql)) / 1_000_000);
        let reserved = [0, 1].map(|index| {
            runtime
                .block_on(reserved_megabytes(&all[index], &sql))
                .unwrap()
        });
        println!(
            "{name}: {:.1} ms with the rules, {:.1} ms without, {:.2} times as fast",
            on * 1e3,
            off * 1e3,
            off / on
        );
        println!("  MB with and without: {held:?} on the heap, {reserved:?} reserved");
    }
    Ok(())
}
