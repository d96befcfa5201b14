//! From a request for a segment to its array, which is loaded once for all who share it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Poll;

use arrow_buffer::Buffer;
use foldhash::HashMap;
use vortex_array::{Array, Context, MAX_DECODED_BYTES, Result};
use vortex_layout::scan::{Output, Plan, Stretch};
use vortex_layout::{SegmentRequest, Segments, ZONE_ROWS};

use super::distant::DistantSegment;
use super::fetch::{Fetched, HeldRequests, Keep};
use super::scannable::FileSet;
use super::verified::{paged_bytes, verified_range, whole_bytes};
use crate::footer::SegmentPlace;
use crate::handle::Handle;
use crate::runtime::process::lock;
use crate::runtime::spin::lock_awake;

/// An array also keeps what it decodes once for all rows: dictionaries, run ends and recent pages. In the cache it
/// counts as this many times its stored size, and some more.
const CACHED_GROWTH: usize = 2;
const CACHED_OVERHEAD_BYTES: usize = 32 << 10;

/// The place for one segment's array.
struct Slot {
    /// The [layout_id](SegmentRequest::layout_id) of the layout that it is for.
    layout_id: usize,
    /// Locked while it is being loaded, so that a second thread waits for the result and does not load it again.
    loaded: Mutex<Option<Loaded>>,
    /// Whether the next request is likely the only one. Its array is then not kept, so that its memory serves the next
    /// segment while that is still in the CPU's cache.
    expects_one_use: AtomicBool,
}

struct Loaded {
    array: Array,
    /// Whether its bytes are read as they are used.
    is_paged: bool,
    _charge: Context,
}

impl Slot {
    fn new(layout_id: usize) -> Self {
        Self {
            layout_id,
            loaded: Mutex::new(None),
            expects_one_use: AtomicBool::new(false),
        }
    }
}

/// The segments of one stretch of a scan, which its tasks share. Each is freed with the last task that may need it.
#[derive(Default)]
pub(super) struct StretchSegments {
    slots: HashMap<usize, Arc<Slot>>,
    pub requests: HeldRequests,
}

impl StretchSegments {
    /// For `stretch`. A segment that reaches into it from the stretch before keeps its array. The number is the
    /// stored size of the other segments.
    pub fn following(&self, stretch: &Stretch, file: &Handle) -> (Self, usize) {
        let mut slots =
            HashMap::with_capacity_and_hasher(stretch.segments.len(), Default::default());
        let mut new_bytes = 0;
        for found in &stretch.segments {
            let is_first_use = !slots.contains_key(&found.layout_id);
            let slot = slots.entry(found.layout_id).or_insert_with(|| {
                if let Some(slot) = self.slots.get(&found.layout_id) {
                    return slot.clone();
                }
                new_bytes += file
                    .footer
                    .place(found.segment)
                    .map_or(0, |place| place.len);
                Arc::new(Slot::new(found.layout_id))
            });
            let is_only_use = is_first_use && stretch.one_split_covers(found);
            slot.expects_one_use.store(is_only_use, Ordering::Relaxed);
        }
        let requests = HeldRequests::default();
        (Self { slots, requests }, new_bytes)
    }

    /// Frees the arrays. They are loaded again if they are needed.
    pub fn unload(&self) {
        self.requests.clear();
        for slot in self.slots.values() {
            lock(&slot.loaded).take();
        }
    }
}

/// Gives one task its segments.
pub(super) struct TaskSegments<'a> {
    pub plan: &'a Plan,
    pub files: &'a FileSet,
    /// A scan of scattered rows has no stretches. It uses the cache, where later takes find what it has read.
    pub stretch: Option<&'a StretchSegments>,
    /// A scan has this if any of its files is slow to answer.
    pub fetched: Option<&'a Arc<Fetched>>,
    /// Whether every row of a long range is wanted, so that the rest of a segment soon will be too.
    pub reads_every_row: bool,
}

/// See [`TaskSegments::reads_every_row`].
pub(super) fn reads_every_row(plan: &Plan) -> bool {
    !plan.is_scattered() && plan.known_rows().is_some_and(|rows| rows > ZONE_ROWS)
}

impl TaskSegments<'_> {
    /// Where the array is kept, if anywhere.
    fn slot(&self, request: &SegmentRequest<'_>, place: &SegmentPlace) -> Option<Arc<Slot>> {
        if let Some(stretch) = self.stretch {
            return stretch.slots.get(&request.layout_id).cloned();
        }
        let weight = CACHED_GROWTH * place.len + CACHED_OVERHEAD_BYTES;
        let file = &self.files.handles[request.file];
        // Keeping all that a small take has read would make it a third slower, and many files see only one.
        // The price is that a second take reads those segments again.
        let is_quick_to_read = !file.bytes.cost.has_latency;
        if self.plan.is_small_take() && is_quick_to_read && file.note_request(request.segment) {
            return None;
        }
        let slot = file.cached(request.segment, weight, || Slot::new(request.layout_id))?;
        (slot.layout_id == request.layout_id).then_some(slot)
    }

    /// The segment at `place`, if its bytes take long to come.
    fn distant(&self, file: usize, place: &SegmentPlace) -> Option<DistantSegment> {
        let fetched = self.fetched?;
        if !self.files.handles[file].bytes.cost.has_latency {
            return None;
        }
        Some(DistantSegment {
            fetched: fetched.clone(),
            file,
            place: place.clone(),
        })
    }

    /// Whether only some parts of a segment may be read.
    fn may_page(&self) -> bool {
        !self.reads_every_row && self.plan.query().tuning.shortcuts
    }

    /// Starts to fetch all the segments of `stretch` that are not loaded, for a scan that reads every row.
    pub fn start_fetching(&self, stretch: &Stretch) -> Result<()> {
        let (Some(own), Some(fetched)) = (self.stretch, self.fetched) else {
            return Ok(());
        };
        for found in &stretch.segments {
            // A segment that is not listed is an error for the task that gets to it.
            if let Ok(place) = fetched.file(stretch.file).footer.place(found.segment)
                && let Some(segment) = self.distant(stretch.file, place)
                && lock(&own.slots[&found.layout_id].loaded).is_none()
            {
                segment.unverified(Keep::InTask);
            }
        }
        fetched.start_lacking(&own.requests)
    }

    /// The bytes that small reads would be worth, if they cost less than reading the whole segment.
    fn cost_of_paging(&self, request: &SegmentRequest<'_>, place: &SegmentPlace) -> Option<usize> {
        let cost = self.files.handles[request.file].bytes.cost;
        if cost.has_latency || !self.may_page() {
            return None;
        }
        let paged = request.place_count.saturating_mul(cost.bytes_per_read);
        (paged < place.len).then_some(paged)
    }

    fn load(
        &self,
        request: &SegmentRequest<'_>,
        place: &SegmentPlace,
        paged_cost: Option<usize>,
    ) -> Result<Option<Loaded>> {
        let file = &self.files.handles[request.file];
        let query = self.plan.query();
        // An array in the cache outlives the scan, and so is not on its accounts.
        let is_scans_own = self.stretch.is_some();
        let budget = if is_scans_own {
            query.budget.clone()
        } else {
            None
        };
        let mut charge = Context::new(budget, MAX_DECODED_BYTES);
        charge.charge(paged_cost.unwrap_or(place.len))?;

        let bytes = if paged_cost.is_some() {
            paged_bytes(&file.bytes, place, is_scans_own.then_some(&query.metrics))?
        } else if let Some(segment) = self.distant(request.file, place) {
            // A scan of every row would push all else out of the cache, and seldom fit it.
            let keep = if self.reads_every_row {
                Keep::InTask
            } else {
                Keep::InCache
            };
            let Some(bytes) = segment.whole(keep)? else {
                return Ok(None);
            };
            bytes
        } else {
            whole_bytes(&file.bytes, place, Some(&query.metrics))?
        };
        let loaders = &file.footer.loaders;
        Ok(Some(Loaded {
            array: loaders.deserialize(&bytes, request.dtype, request.len)?,
            is_paged: paged_cost.is_some(),
            _charge: charge,
        }))
    }
}

impl Segments for TaskSegments<'_> {
    fn get(&self, request: SegmentRequest<'_>) -> Result<Poll<Array>> {
        let file = &self.files.handles[request.file];
        let place = file.footer.place(request.segment)?;
        // An array that is given out encoded is decoded after the step, when a page can no longer be fetched.
        if let Some(segment) = self.distant(request.file, place)
            && self.may_page()
            && self.plan.query().output == Output::Arrow
            && segment.is_worth_paging(&request)
        {
            return segment.paged(&request);
        }
        let paged_cost = self.cost_of_paging(&request, place);
        let slot = self.slot(&request, place);
        let slot = slot.unwrap_or_else(|| Arc::new(Slot::new(request.layout_id)));
        let mut loaded = lock_awake(&slot.loaded);
        // A whole segment serves a few rows too, but a paged one would be slow for many.
        let will_do = |loaded: &Loaded| !loaded.is_paged || paged_cost.is_some();
        if !loaded.as_ref().is_some_and(will_do) {
            *loaded = self.load(&request, place, paged_cost)?;
        }
        // A budget is charged only while the slot has the array.
        if slot.expects_one_use.swap(false, Ordering::Relaxed)
            && self.plan.query().budget.is_none()
            && !file.bytes.cost.has_latency
            && let Some(loaded) = loaded.take()
        {
            return Ok(Poll::Ready(loaded.array));
        }
        Ok(match &*loaded {
            Some(loaded) => Poll::Ready(loaded.array.clone()),
            None => Poll::Pending,
        })
    }

    fn bytes(&self, file: usize, segment: u32, range: Range<usize>) -> Result<Poll<Buffer>> {
        let handle = &self.files.handles[file];
        let place = handle.footer.place(segment)?;
        if let Some(segment) = self.distant(file, place) {
            return segment.part(range);
        }
        let metrics = &self.plan.query().metrics;
        verified_range(place, range, |range| {
            handle.bytes.read(range, Some(metrics)).map(Some)
        })
    }
}
