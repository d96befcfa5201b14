//! The asynchronous driver: each split is a task that fetches what it lacks, and a few run ahead of the consumer.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use foldhash::HashMap;
use futures::future::{BoxFuture, Shared, WeakShared, try_join_all};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use itertools::Itertools;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use vortex_array::{Context, Error, ErrorKind, MAX_DECODED_BYTES, Result, error};
use vortex_layout::scan::{Batch, Plan, Split, Stepped};

use super::Task;
use crate::Scan;
use crate::cache::lock;
use crate::segments::{Fetched, Loader, Reads};
use crate::storage::Storage;

/// Ranges this close are fetched as one: the bytes between them take less time than another request.
const GAP_BYTES: u64 = 64 << 10;
const REQUEST_BYTES: u64 = 8 << 20;
/// The stored bytes of the splits that run at once.
const PREFETCH_BYTES: usize = 64 << 20;
const MOST_SPLITS: usize = 16;
const BATCHES_PER_SPLIT: usize = 64;

type Fetch = BoxFuture<'static, Result<(u64, Buffer), (ErrorKind, String)>>;
/// The request that holds each wanted range, for as long as a split has use for it.
type Requests = Mutex<HashMap<Range<u64>, WeakShared<Fetch>>>;

struct Running {
    batches: mpsc::Receiver<Result<Batch>>,
    task: Task<()>,
    bytes: usize,
    end: usize,
}

struct Driver<S: Iterator> {
    plan: Arc<Plan>,
    reads: Arc<Reads>,
    runtime: Handle,
    splits: Peekable<S>,
    running: VecDeque<Running>,
    requests: Arc<Requests>,
    ahead: usize,
    left: usize,
}

impl Scan {
    /// Runs the query on the current Tokio runtime, a bounded way ahead of the consumer. Dropping the stream stops it.
    pub fn stream(self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let runtime =
            Handle::try_current().map_err(|_| error!(Invalid, "a stream needs a Tokio runtime"))?;
        let (plan, reads) = self.plan(false)?;
        Ok(stream(plan, reads, runtime)
            .map(|batch| crate::batches::arrow(batch?))
            .boxed())
    }
}

pub(crate) fn blocking(
    plan: Arc<Plan>,
    reads: Arc<Reads>,
) -> Result<impl Iterator<Item = Result<Batch>>> {
    Ok(futures::executor::block_on_stream(stream(
        plan,
        reads,
        super::runtime()?.clone(),
    )))
}

fn stream(
    plan: Arc<Plan>,
    reads: Arc<Reads>,
    runtime: Handle,
) -> BoxStream<'static, Result<Batch>> {
    let (splits, left) = (
        plan.splits(BATCHES_PER_SPLIT).peekable(),
        plan.query().limit,
    );
    let ahead = if left == usize::MAX { 4 } else { 1 };
    let driver = Driver {
        plan,
        reads,
        runtime,
        splits,
        running: VecDeque::new(),
        requests: Arc::default(),
        ahead,
        left,
    };
    let batches = futures::stream::unfold(driver, |mut driver| async move {
        let batch = driver
            .next()
            .await?
            .and_then(|batch| batch.truncated(driver.left))
            .map_err(driver.reads.file.named());
        driver.left = batch.as_ref().map_or(0, |batch| driver.left - batch.rows);
        Some((batch, driver))
    });
    batches.fuse().boxed()
}

impl<S: Iterator<Item = Split>> Driver<S> {
    fn start_splits(&mut self) {
        while self.running.len() < self.ahead
            && let Some(split) = self.splits.peek()
        {
            let (span, segments, mut bytes) = (split.span(), &self.reads.file.0.footer.segments, 0);
            self.plan.parts(span.clone(), &mut |part| {
                bytes += segments.get(part.segment as usize).map_or(0, |it| it.len)
            });
            let fits =
                self.running.iter().map(|it| it.bytes).sum::<usize>() + bytes <= PREFETCH_BYTES;
            let Some(split) = self.splits.next_if(|_| fits || self.running.is_empty()) else {
                break;
            };
            let (sender, batches) = mpsc::channel(1);
            let (reads, requests, limit) = (self.reads.clone(), self.requests.clone(), self.left);
            let task = Task(self.runtime.spawn(async move {
                if let Err(error) = run(split, &reads, &requests, limit, &sender).await {
                    drop(sender.send(Err(error)).await);
                }
            }));
            self.running.push_back(Running {
                batches,
                task,
                bytes,
                end: span.end,
            });
        }
    }

    async fn next(&mut self) -> Option<Result<Batch>> {
        while self.left > 0 {
            self.start_splits();
            if let Some(batch) = self.running.front_mut()?.batches.recv().await {
                return Some(batch);
            }
            // A task that died must not pass for one that has no more rows.
            let Running { task, end, .. } = self.running.pop_front()?;
            if let Err(error) = task.await {
                return Some(Err(error));
            }
            self.reads
                .cache
                .iter()
                .for_each(|cache| cache.forget_before(end));
            self.ahead = MOST_SPLITS.min(2 * self.ahead);
        }
        None
    }
}

async fn run(
    mut split: Split,
    reads: &Reads,
    requests: &Requests,
    limit: usize,
    out: &mpsc::Sender<Result<Batch>>,
) -> Result<()> {
    let (mut fetched, mut held) = (Fetched::default(), Vec::new());
    let mut charge = Context::new(reads.budget.clone(), MAX_DECODED_BYTES);
    // Waiting for room first keeps a split from decoding a batch that nobody is ready for.
    while let Ok(room) = out.reserve().await {
        let loader = Loader {
            reads,
            fetched: reads.file.is_remote().then_some(&fetched),
        };
        match split.step(&loader, &|count, work| (0..count).for_each(work), limit)? {
            Stepped::Batch(batch) => room.send(Ok(batch)),
            Stepped::Done => break,
            Stepped::Lacking => {
                let lacking = std::mem::take(&mut *lock(&fetched.lacking));
                let started = request(lacking, reads, requests, &mut charge)?;
                held.extend(started.iter().cloned());
                fetched.have.extend(
                    try_join_all(started)
                        .await
                        .map_err(|(kind, message)| Error::new(kind, message))?,
                );
            }
        }
    }
    Ok(())
}

/// Requests that hold these ranges: those that another split has made, and new ones in which neighbours are merged.
fn request(
    mut lacking: Vec<Range<u64>>,
    reads: &Reads,
    requests: &Requests,
    charge: &mut Context,
) -> Result<Vec<Shared<Fetch>>> {
    let (source, mut requests, mut started) = (&reads.file.0.source, lock(requests), Vec::new());
    let Storage::Remote(object) = &source.storage else {
        return Err(error!(Invalid, "a local file lacks nothing"));
    };
    requests.retain(|_, request| request.upgrade().is_some());
    lacking.sort_unstable_by_key(|range| range.start);
    lacking.retain(|range| {
        requests
            .get(range)
            .and_then(WeakShared::upgrade)
            .map(|it| started.push(it))
            .is_none()
    });
    let merged = lacking
        .into_iter()
        .map(|range| (range.clone(), vec![range]))
        .coalesce(|(left, mut inside), (right, more)| {
            if right.start > left.end + GAP_BYTES || right.end - left.start > REQUEST_BYTES {
                return Err(((left, inside), (right, more)));
            }
            inside.extend(more);
            Ok((left.start..left.end.max(right.end), inside))
        });
    for (range, inside) in merged {
        charge.charge((range.end - range.start) as usize)?;
        source.count(&range, Some(&reads.metrics));
        let start = range.start;
        let fetch = object.clone().read(range).map(move |it| {
            it.map(|bytes| (start, bytes))
                .map_err(|it| (it.kind(), it.to_string()))
        });
        let fetch = fetch.boxed().shared();
        requests.extend(
            inside
                .into_iter()
                .filter_map(|range| Some((range, fetch.downgrade()?))),
        );
        started.push(fetch);
    }
    Ok(started)
}
