//! Reads that take long: a task notes the ranges that it lacks, and then asks for all of them at once.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_buffer::Buffer;
use foldhash::{HashMap, HashSet};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, WeakShared, try_join_all};
use vortex_array::{Context, Error, MAX_DECODED_BYTES, Result, ensure};
use vortex_layout::scan::Plan;

use super::scannable::FileSet;
use crate::handle::Handle;
use crate::runtime::process::lock;

/// Neighbouring ranges are merged up to this size. Beyond it, more requests side by side are faster.
const MOST_REQUEST_BYTES: u64 = 8 << 20;
/// The requests for a single row are so few that none waits for another. That makes each this many times cheaper.
const ONE_ROW_DISCOUNT: usize = 4;
/// A further round trip takes at least as long as the bytes that this many requests are worth.
const REQUESTS_PER_ROUND_TRIP: usize = 8;

/// Some bytes of one of a scan's files.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct FileRange {
    pub file: usize,
    pub bytes: Range<u64>,
}

impl FileRange {
    fn len(&self) -> usize {
        (self.bytes.end - self.bytes.start) as usize
    }
}

/// Where fetched bytes are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    InTask,
    InCache,
}

/// A range that a task needs.
struct Lacking {
    range: FileRange,
    keep: Keep,
}

/// Ways to spare a task the round trip for the pages of a segment, at the price of more bytes.
pub(super) struct Offer {
    /// This is sure to.
    pub whole: FileRange,
    /// These pages may, if there is a guess.
    pub guessed: Option<Vec<FileRange>>,
}

/// A request that several tasks may wait for, and that stops when none does.
type Request = BoxFuture<'static, Result<Buffer, Arc<Error>>>;

/// A request, and the offset in its file of the first byte that it brings.
struct Started<R> {
    offset: u64,
    request: R,
}

/// Keeps requests known after their bytes have come. One task may have found a segment lacking just before another
/// loaded it and ended.
#[derive(Default)]
pub(super) struct HeldRequests(Mutex<Vec<Shared<Request>>>);

impl HeldRequests {
    fn hold(&self, started: &[Started<Shared<Request>>]) {
        lock(&self.0).extend(started.iter().map(|started| started.request.clone()));
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

/// Makes the requests of all the tasks of one scan.
pub(super) struct Fetcher {
    plan: Arc<Plan>,
    files: Arc<FileSet>,
    is_for_one_row: bool,
    /// The request that holds each range that a task has lacked, for as long as one of them has use for it.
    known: Mutex<HashMap<FileRange, Started<WeakShared<Request>>>>,
}

impl Fetcher {
    pub fn new(plan: Arc<Plan>, files: Arc<FileSet>) -> Self {
        Self {
            is_for_one_row: plan.known_rows() == Some(1),
            plan,
            files,
            known: Mutex::default(),
        }
    }

    /// How many needless bytes are as bad as one more request to `file`.
    fn bytes_per_request(&self, file: usize) -> usize {
        let usual = self.files.handles[file].bytes.cost.bytes_per_read;
        if self.is_for_one_row {
            usual / ONE_ROW_DISCOUNT
        } else {
            usual
        }
    }

    /// Joins the sorted `ranges` where the bytes between two cost less than another request. Each result comes with
    /// the ranges that it holds.
    fn coalesce(&self, ranges: Vec<FileRange>) -> Vec<(FileRange, Vec<FileRange>)> {
        let mut requests: Vec<(FileRange, Vec<FileRange>)> = Vec::new();
        for range in ranges {
            let most_gap = self.bytes_per_request(range.file) as u64;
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

    fn request(&self, range: &FileRange) -> Shared<Request> {
        let file = &self.files.handles[range.file];
        let name = file.name.clone();
        let metrics = &self.plan.query().metrics;
        let fetch = file.bytes.fetch(range.bytes.clone(), Some(metrics));
        let named = async move { fetch.await.map_err(|cause| Arc::new(cause.context(name))) };
        named.boxed().shared()
    }

    /// For each of the sorted ranges, a request that holds it. A range joins a request that another task has under
    /// way. The rest are merged into new ones, which go on the account of `charge`.
    fn start(
        &self,
        lacking: &[Lacking],
        charge: &mut Context,
    ) -> Result<Vec<Started<Shared<Request>>>> {
        let mut known = lock(&self.known);
        let mut alive = HashMap::default();
        let mut unrequested = Vec::new();
        for Lacking { range, .. } in lacking {
            if let Some(earlier) = known.get(range)
                && let Some(request) = earlier.request.upgrade()
            {
                let offset = earlier.offset;
                alive.insert(range.clone(), Started { offset, request });
            } else {
                unrequested.push(range.clone());
            }
        }
        known.retain(|_, earlier| earlier.request.upgrade().is_some());
        for (merged, inside) in self.coalesce(unrequested) {
            charge.charge(merged.len())?;
            let offset = merged.bytes.start;
            let request = self.request(&merged);
            for range in inside {
                if let Some(request) = request.downgrade() {
                    known.insert(range.clone(), Started { offset, request });
                }
                let request = request.clone();
                alive.insert(range, Started { offset, request });
            }
        }
        let in_order = lacking.iter().filter_map(|own| alive.remove(&own.range));
        Ok(in_order.collect())
    }
}

/// The bytes that one task has fetched, and those that it still lacks.
pub(super) struct Fetched {
    fetcher: Arc<Fetcher>,
    requests: HeldRequests,
    notes: Mutex<FetchNotes>,
}

struct FetchNotes {
    /// They stay here whatever the cache evicts, so that the task is sure to get on.
    arrived: HashMap<FileRange, Buffer>,
    lacking: Vec<Lacking>,
    /// See [`Fetched::offer`].
    offers: Vec<Offer>,
    /// See [`Fetched::count_miss`].
    misses: HashMap<FileRange, usize>,
    charge: Context,
}

impl Fetched {
    pub fn new(fetcher: Arc<Fetcher>) -> Self {
        let budget = fetcher.plan.query().budget.clone();
        let notes = FetchNotes {
            arrived: HashMap::default(),
            lacking: Vec::new(),
            offers: Vec::new(),
            misses: HashMap::default(),
            charge: Context::new(budget, MAX_DECODED_BYTES),
        };
        Self {
            fetcher,
            requests: HeldRequests::default(),
            notes: Mutex::new(notes),
        }
    }

    pub fn file(&self, file: usize) -> &Handle {
        &self.fetcher.files.handles[file]
    }

    /// How many needless bytes are as bad as one more request to `file`.
    pub fn bytes_per_request(&self, file: usize) -> usize {
        self.fetcher.bytes_per_request(file)
    }

    /// The bytes in `range`, if they are in the file's tail or were fetched as just this range.
    pub fn at_hand(&self, range: &FileRange) -> Option<Buffer> {
        let file = self.file(range.file);
        if let Some(bytes) = file.bytes.in_tail(&range.bytes) {
            return Some(bytes);
        }
        let mut notes = lock(&self.notes);
        if let Some(bytes) = notes.arrived.get(range) {
            return Some(bytes.clone());
        }
        let bytes = file.cached_range(range.bytes.clone())?;
        notes.arrived.insert(range.clone(), bytes.clone());
        Some(bytes)
    }

    /// [`Fetched::at_hand`], which notes the range if it is lacking.
    pub fn get(&self, range: FileRange, keep: Keep) -> Option<Buffer> {
        let bytes = self.at_hand(&range);
        if bytes.is_none() {
            lock(&self.notes).lacking.push(Lacking { range, keep });
        }
        bytes
    }

    /// A round trip is spared only if no segment needs it, so the offers of all are taken up together, or none.
    pub fn offer(&self, offer: Offer) {
        lock(&self.notes).offers.push(offer);
    }

    /// The ranges of `offers` that are quicker to fetch along with `lacking` than another round trip would be.
    fn worthwhile(&self, offers: Vec<Offer>, lacking: &[Lacking]) -> Vec<FileRange> {
        let Some(first) = offers.first() else {
            return Vec::new();
        };
        let bytes_per_read = self.file(first.whole.file).bytes.cost.bytes_per_read;
        let most_bytes = bytes_per_read.saturating_mul(REQUESTS_PER_ROUND_TRIP);
        let whole_bytes: usize = offers.iter().map(|offer| offer.whole.len()).sum();
        if whole_bytes <= most_bytes {
            return offers.into_iter().map(|offer| offer.whole).collect();
        }
        let mut guessed = Vec::new();
        for offer in offers {
            match offer.guessed {
                Some(pages) => guessed.extend(pages),
                None => return Vec::new(),
            }
        }
        let all = guessed.iter().chain(lacking.iter().map(|own| &own.range));
        let distinct: HashSet<_> = all.collect();
        if distinct.into_iter().map(FileRange::len).sum::<usize>() <= most_bytes {
            return guessed;
        }
        Vec::new()
    }

    /// Counts that a decoder has lacked a part of `segment`, and says how often it has now.
    pub fn count_miss(&self, segment: FileRange) -> usize {
        let mut notes = lock(&self.notes);
        let misses = notes.misses.entry(segment).or_default();
        *misses += 1;
        *misses
    }

    /// What is to be fetched next, sorted and without repeats.
    fn take_lacking(&self) -> Vec<Lacking> {
        let mut notes = lock(&self.notes);
        let mut lacking = std::mem::take(&mut notes.lacking);
        for range in self.worthwhile(std::mem::take(&mut notes.offers), &lacking) {
            let keep = Keep::InCache;
            lacking.push(Lacking { range, keep });
        }
        lacking.sort_unstable_by_key(|Lacking { range, .. }| {
            (range.file, range.bytes.start, range.bytes.end)
        });
        lacking.dedup_by(|next, last| next.range == last.range);
        lacking
    }

    /// Starts the requests for all that has been lacking, which any task then finds for as long as they are `held`.
    pub fn start_lacking(&self, held: &HeldRequests) -> Result<()> {
        let lacking = self.take_lacking();
        let charge = &mut lock(&self.notes).charge;
        held.hold(&self.fetcher.start(&lacking, charge)?);
        Ok(())
    }

    /// Fetches all that has been lacking.
    pub async fn fetch_lacking(&self, held: Option<&HeldRequests>) -> Result<()> {
        let lacking = self.take_lacking();
        ensure!(!lacking.is_empty(), Invalid, "a scan waits for no bytes");
        let started = self
            .fetcher
            .start(&lacking, &mut lock(&self.notes).charge)?;
        held.unwrap_or(&self.requests).hold(&started);
        let waits: Vec<_> = started.iter().map(|own| own.request.clone()).collect();
        let answers = try_join_all(waits).await;
        let answers = answers.map_err(|cause| Error::wrap(cause.kind(), cause))?;
        for ((lacking, started), answer) in lacking.into_iter().zip(started).zip(answers) {
            self.receive(lacking, started.offset, &answer);
        }
        Ok(())
    }

    /// Takes a range out of the answer to a request, whose bytes start at `offset`.
    fn receive(&self, Lacking { range, keep }: Lacking, offset: u64, answer: &Buffer) {
        let start = (range.bytes.start - offset) as usize;
        let bytes = answer.slice_with_length(start, range.len());
        if keep == Keep::InCache {
            // A slice would keep all of the answer in memory, and count for less.
            let own = if bytes.len() < answer.len() {
                Buffer::from(bytes.as_slice())
            } else {
                bytes.clone()
            };
            self.file(range.file).cache_range(range.bytes.clone(), own);
        }
        lock(&self.notes).arrived.insert(range, bytes);
    }
}
