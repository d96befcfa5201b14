//! Reads that take long: a task notes the ranges that it lacks, and then asks for all of them at once.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_buffer::Buffer;
use foldhash::HashMap;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, WeakShared, try_join_all};
use vortex_array::{Context, Error, Result};
use vortex_layout::scan::Metrics;

use super::scannable::FileSet;
use crate::runtime::process::lock;

/// Neighbouring ranges are merged up to this size. Beyond it, more requests side by side are faster.
const MOST_REQUEST_BYTES: u64 = 8 << 20;

/// Some bytes of one of a scan's files.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct FileRange {
    pub file: usize,
    pub bytes: Range<u64>,
}

/// A request that several tasks may wait for, and that stops when none does.
type Request = BoxFuture<'static, Result<Buffer, Arc<Error>>>;

/// A request, and the bytes that it is for.
#[derive(Clone)]
struct Started<R> {
    range: FileRange,
    request: R,
}

/// The request that holds each range that a scan's tasks have lacked, for as long as one of them has use for it.
#[derive(Default)]
pub(super) struct SharedRequests(Mutex<HashMap<FileRange, Started<WeakShared<Request>>>>);

/// Keeps the requests for one stretch known until all its tasks are done. One of them may have found a segment lacking
/// just before another loaded it and ended.
#[derive(Default)]
pub(super) struct HeldRequests(Mutex<Vec<Shared<Request>>>);

impl HeldRequests {
    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

/// The bytes that one task has fetched, and those that it still lacks.
pub(super) struct Fetched {
    /// All of these have their bytes.
    finished: Vec<Started<Shared<Request>>>,
    lacking: Mutex<Vec<FileRange>>,
    charge: Context,
}

impl FileRange {
    fn holds(&self, other: &Self) -> bool {
        self.file == other.file
            && self.bytes.start <= other.bytes.start
            && other.bytes.end <= self.bytes.end
    }

    fn len(&self) -> usize {
        (self.bytes.end - self.bytes.start) as usize
    }
}

/// Joins the sorted `ranges` where the bytes between two cost less than another request. Each result comes with the
/// ranges that it holds.
fn coalesce(ranges: Vec<FileRange>, files: &FileSet) -> Vec<(FileRange, Vec<FileRange>)> {
    let mut requests: Vec<(FileRange, Vec<FileRange>)> = Vec::new();
    for range in ranges {
        let most_gap = files.handles[range.file].bytes.cost.bytes_per_read as u64;
        match requests.last_mut() {
            Some((last, inside))
                if last.file == range.file
                    && range.bytes.start <= last.bytes.end.saturating_add(most_gap)
                    && range.bytes.end - last.bytes.start <= MOST_REQUEST_BYTES =>
            {
                last.bytes.end = last.bytes.end.max(range.bytes.end);
                inside.push(range);
            }
            _ => requests.push((range.clone(), vec![range])),
        }
    }
    requests
}

impl Fetched {
    /// What is fetched stays charged to `charge`.
    pub fn new(charge: Context) -> Self {
        Self {
            finished: Vec::new(),
            lacking: Mutex::default(),
            charge,
        }
    }

    /// The bytes in `range`, if they are here. Otherwise it notes that they are lacking.
    pub fn get(&self, range: FileRange) -> Option<Buffer> {
        for Started {
            range: own,
            request,
        } in &self.finished
        {
            if own.holds(&range)
                && let Some(Ok(bytes)) = request.peek()
            {
                let start = (range.bytes.start - own.bytes.start) as usize;
                return Some(bytes.slice_with_length(start, range.len()));
            }
        }
        lock(&self.lacking).push(range);
        None
    }

    /// Fetches all that has been lacking.
    pub async fn fetch_lacking(
        &mut self,
        files: &FileSet,
        shared: &SharedRequests,
        held: Option<&HeldRequests>,
        metrics: &Metrics,
    ) -> Result<()> {
        let started = self.start_requests(files, shared, metrics)?;
        if let Some(held) = held {
            lock(&held.0).extend(started.iter().map(|started| started.request.clone()));
        }
        let waits: Vec<_> = started
            .iter()
            .map(|started| {
                let name = files.handles[started.range.file].name.clone();
                started.request.clone().map(move |result| {
                    result.map_err(|cause| Error::wrap(cause.kind(), cause).context(name))
                })
            })
            .collect();
        try_join_all(waits).await?;
        self.finished.extend(started);
        Ok(())
    }

    /// Requests that hold the lacking ranges: those that another task has made, and new ones.
    fn start_requests(
        &mut self,
        files: &FileSet,
        shared: &SharedRequests,
        metrics: &Metrics,
    ) -> Result<Vec<Started<Shared<Request>>>> {
        let mut lacking = std::mem::take(&mut *lock(&self.lacking));
        lacking.sort_unstable_by_key(|range| (range.file, range.bytes.start));
        let mut shared = lock(&shared.0);
        shared.retain(|_, known| known.request.upgrade().is_some());

        // A range joins a request that another task has under way. The rest are merged into new ones.
        let mut started: Vec<Started<_>> = Vec::new();
        let mut unrequested = Vec::new();
        for range in lacking {
            if started.last().is_some_and(|last| last.range.holds(&range)) {
                continue;
            }
            let known = shared.get(&range).and_then(|known| {
                Some(Started {
                    range: known.range.clone(),
                    request: known.request.upgrade()?,
                })
            });
            match known {
                Some(known) => started.push(known),
                None => unrequested.push(range),
            }
        }
        for (range, inside) in coalesce(unrequested, files) {
            self.charge.charge(range.len())?;
            let file = &files.handles[range.file].bytes;
            let fetch = file.fetch(range.bytes.clone(), Some(metrics));
            let request = fetch
                .map(|result| result.map_err(Arc::new))
                .boxed()
                .shared();
            if let Some(weak) = request.downgrade() {
                let known = Started {
                    range: range.clone(),
                    request: weak,
                };
                shared.extend(inside.into_iter().map(|part| (part, known.clone())));
            }
            started.push(Started { range, request });
        }
        Ok(started)
    }
}
