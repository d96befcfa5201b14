//! Running `vtx sql` and `vtx worker`, on DataFusion.

use anyhow::{Context, Result, bail};
use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::{CopyToStatement, Statement};
use futures::StreamExt;
use tokio::runtime::{Builder, Handle, Runtime};
use vortex_datafusion::distributed::{self, Credentials, Identity, Token, Worker, WorkerOptions};
use vortex_datafusion::escape_hashes;
use vortex_dataset::RangeLabels;

use super::args::{Args, CredentialArgs, WorkerArgs};
use super::tables::{self, Readers};
use super::{limits, plans};
use crate::batches::Source;
use crate::formats::Format;
use crate::report::{self, WrongUsage};

/// The engine walks a query by recursion, so its threads get more stack for each byte of the text.
const BASE_STACK_BYTES: usize = 8 << 20;
const STACK_BYTES_PER_QUERY_BYTE: usize = 16 << 10;
/// Enough for the deepest query within the limits. Only the pages that are touched take memory.
const MAX_STACK_BYTES: usize = 1 << 30;

pub fn run(args: &Args) -> Result<()> {
    limits::check_length(&args.query)?;
    let wanted_bytes = args.query.len().saturating_mul(STACK_BYTES_PER_QUERY_BYTE);
    let stack_bytes = BASE_STACK_BYTES
        .saturating_add(wanted_bytes)
        .min(MAX_STACK_BYTES);
    let runtime = runtime(stack_bytes)?;
    let outcome = stacker::grow(stack_bytes, || {
        let answer = runtime.block_on(answer(args))?;
        let schema = RangeLabels::dropped_from(&answer.batches.schema());
        let source = Source::new(schema, None, answer).named("the query");
        args.result
            .write(|_| source.read_ahead_with_stack(stack_bytes))
    });
    shut_down(runtime);
    outcome
}

/// Stops the query's tasks, and waits until they have removed their unfinished files.
///
/// A task of `datafusion-distributed` panics if one that it waits for is stopped first. That is no news to the user.
fn shut_down(runtime: Runtime) {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let message = panic.payload().downcast_ref::<String>();
        if !message.is_some_and(|message| message.ends_with("was cancelled")) {
            print_panic(panic);
        }
    }));
    drop(runtime);
}

pub fn serve(args: &WorkerArgs) -> Result<()> {
    let identity = match (args.tls_cert.clone(), args.tls_key.clone()) {
        (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
        _ => None,
    };
    let options = WorkerOptions {
        credentials: credentials(&args.credentials)?,
        roots: args.roots.clone(),
        identity,
    };
    runtime(BASE_STACK_BYTES)?.block_on(async {
        let worker = Worker::bind(args.listen, options).await?;
        report::say(format_args!("listening on {}", worker.url()?));
        Ok(worker.serve().await?)
    })
}

fn runtime(stack_bytes: usize) -> std::io::Result<Runtime> {
    Builder::new_multi_thread()
        .worker_threads(rayon::current_num_threads())
        .thread_stack_size(stack_bytes)
        .enable_all()
        .build()
}

fn credentials(args: &CredentialArgs) -> Result<Credentials> {
    let token = match &args.token_file {
        Some(path) => Token::from_file(path)?,
        None => Token::from_env()?,
    };
    Ok(Credentials {
        token,
        certificate_authority: args.tls_ca.clone(),
    })
}

/// The rows of the last statement, for a thread that may block.
struct Answer {
    batches: SendableRecordBatchStream,
    runtime: Handle,
    /// A distributed plan only borrows its session.
    _session: SessionContext,
    is_plan: bool,
    is_for_people: bool,
}

impl Iterator for Answer {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.runtime.block_on(self.batches.next())?;
        Some(match batch {
            Ok(batch) if self.is_plan => plans::shown(&batch, self.is_for_people),
            other => other.map_err(Into::into),
        })
    }
}

/// Runs all statements but the last, and starts that one.
async fn answer(args: &Args) -> Result<Answer> {
    let mut statements = limits::parse(&args.query)?;
    let last = statements.pop_back().context("the query is empty")?;
    let session = session(args)?;
    let readers = if args.workers.is_empty() {
        Readers::ThisProcess
    } else {
        Readers::Workers
    };
    for (name, path) in &args.tables {
        tables::register(&session, name, path, readers).await?;
    }
    for statement in statements {
        plan(&session, statement, readers).await?.collect().await?;
    }
    Ok(Answer {
        is_plan: matches!(last, Statement::Explain(_)),
        is_for_people: args.result.format()? == Format::Table,
        batches: plan(&session, last, readers)
            .await?
            .execute_stream()
            .await?,
        runtime: Handle::current(),
        _session: session,
    })
}

fn session(args: &Args) -> Result<SessionContext> {
    let config = SessionConfig::new()
        .with_information_schema(true)
        .with_target_partitions(rayon::current_num_threads());
    if !args.workers.is_empty() {
        let credentials = credentials(&args.credentials)?;
        return Ok(distributed::session_with_credentials(
            config,
            &args.workers,
            credentials,
        )?);
    }
    if args.credentials.token_file.is_some() || args.credentials.tls_ca.is_some() {
        bail!(WrongUsage(
            "--token-file and --tls-ca need --workers".into()
        ));
    }
    Ok(distributed::session(config, &[])?)
}

async fn plan(
    session: &SessionContext,
    mut statement: Statement,
    readers: Readers,
) -> Result<DataFrame> {
    keep_hashes_in_urls(&mut statement);
    let paths = tables::register_paths(session, &statement, readers).await?;
    let plan = session.state().statement_to_plan(statement).await?;
    // The plan keeps them. A later statement looks again, since this one may write there.
    for name in paths {
        session.deregister_table(name)?;
    }
    Ok(session.execute_logical_plan(plan).await?)
}

/// DataFusion would write `run#2.csv` and `run#3.csv` to one object, `run`. Vortex takes a URL as it is.
fn keep_hashes_in_urls(statement: &mut Statement) {
    match statement {
        Statement::CopyTo(copy) if !writes_vortex(copy) => {
            copy.target = escape_hashes(&copy.target);
        }
        Statement::CreateExternalTable(table) if !is_vortex(&table.file_type) => {
            for location in &mut table.locations {
                *location = escape_hashes(location);
            }
        }
        Statement::Explain(explain) => keep_hashes_in_urls(&mut explain.statement),
        _ => {}
    }
}

fn writes_vortex(copy: &CopyToStatement) -> bool {
    let extension = copy.target.rsplit('.').next().unwrap_or_default();
    is_vortex(copy.stored_as.as_deref().unwrap_or(extension))
}

fn is_vortex(format: &str) -> bool {
    format.eq_ignore_ascii_case("vortex")
}
