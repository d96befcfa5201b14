//! SQL by DataFusion.

use anyhow::{Context, Result};
use datafusion::prelude::SessionConfig;
use datafusion::sql::parser::DFParser;
use futures::StreamExt;
use tokio::runtime::{Builder, Runtime};
use vortex_datafusion::{distributed, register_table};

use super::{Args, WorkerArgs};
use crate::formats::Source;
use crate::report;

fn runtime() -> Result<Runtime> {
    Ok(Builder::new_multi_thread().worker_threads(rayon::current_num_threads()).enable_all().build()?)
}

pub fn run(args: &Args) -> Result<()> {
    let (runtime, config) = (runtime()?, SessionConfig::new().with_information_schema(true));
    let mut batches = runtime.block_on(async {
        let ctx = distributed::session(config.with_target_partitions(rayon::current_num_threads()), &args.workers)?;
        for (name, path) in &args.tables {
            register_table(&ctx, name, path).await?;
        }
        let mut statements = DFParser::parse_sql(&args.query)?;
        loop {
            let statement = statements.pop_front().context("the query is empty")?;
            let frame = ctx.execute_logical_plan(ctx.state().statement_to_plan(statement).await?).await?;
            if statements.is_empty() {
                // A distributed plan only borrows its session.
                return anyhow::Ok((frame.execute_stream().await?, ctx));
            }
            frame.collect().await?;
        }
    })?;
    let (schema, handle) = (batches.0.schema(), runtime.handle().clone());
    let batches = std::iter::from_fn(move || {
        let (stream, _session) = &mut batches;
        handle.block_on(stream.next()).map(|batch| Ok(batch?))
    });
    args.result.write("the query", || Ok(Source::new(schema, None, batches)))
}

pub fn serve(args: &WorkerArgs) -> Result<()> {
    runtime()?.block_on(async {
        let listener = tokio::net::TcpListener::bind(args.listen).await.context(args.listen)?;
        report::say(format_args!("listening on http://{}", listener.local_addr()?));
        Ok(distributed::serve(listener).await?)
    })
}
