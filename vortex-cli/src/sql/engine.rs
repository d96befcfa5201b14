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

const STACK_PER_BYTE: usize = 16 << 10;

fn runtime() -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder
        .worker_threads(rayon::current_num_threads())
        .enable_all();
    builder
}

pub fn run(args: &Args) -> Result<()> {
    // The engine walks a query by recursion, and the tree can be as deep as the text is long.
    let stack = (8 << 20) + args.query.len() * STACK_PER_BYTE;
    let runtime = runtime().thread_stack_size(stack).build()?;
    stacker::grow(stack, || answer(args, &runtime, stack))
}

fn answer(args: &Args, runtime: &Runtime, stack_bytes: usize) -> Result<()> {
    let config = SessionConfig::new().with_information_schema(true);
    let mut batches = runtime.block_on(async {
        let ctx = distributed::session(
            config.with_target_partitions(rayon::current_num_threads()),
            &args.workers,
        )?;
        for (name, path) in &args.tables {
            register_table(&ctx, name, path).await?;
        }
        let mut statements = DFParser::parse_sql(&args.query)?;
        loop {
            let statement = statements.pop_front().context("the query is empty")?;
            let frame = ctx
                .execute_logical_plan(ctx.state().statement_to_plan(statement).await?)
                .await?;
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
    args.result.write("the query", || {
        Ok(Source {
            stack_bytes,
            ..Source::new(schema, None, batches)
        })
    })
}

pub fn serve(args: &WorkerArgs) -> Result<()> {
    runtime().build()?.block_on(async {
        let listener = tokio::net::TcpListener::bind(args.listen)
            .await
            .context(args.listen)?;
        report::say(format_args!(
            "listening on http://{}",
            listener.local_addr()?
        ));
        Ok(distributed::serve(listener).await?)
    })
}
