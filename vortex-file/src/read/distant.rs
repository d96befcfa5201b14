//! A segment whose bytes take long to come: it is fetched whole or in pages, and nothing here waits for either.
//!
//! For a few rows, the first round trip brings the segment's end, which says where its buffers are. The second brings
//! the pages that those rows [probably](super::guess) need, unless a blind guess in the first had them all. If a
//! decoder then lacks one after all, it fails with [`not_fetched`], and runs again once that has come.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use arrow_buffer::Buffer;
use vortex_array::{Array, Result};
use vortex_buffer::Pages;
use vortex_layout::{SegmentRequest, not_fetched};

use super::fetch::{Fetched, FileRange, Keep, Offer};
use super::guess::{blind_ranges, largest_node, likely_ranges};
use super::verified::{verified, verified_range};
use crate::checksums::CHECKED_BLOCK_BYTES;
use crate::footer::SegmentPlace;

/// Parts of a segment are fetched and cached in pieces of this size.
const PAGE_BYTES: usize = 2 * CHECKED_BLOCK_BYTES;
/// The same for the table of checksums. One of these serves 16 MiB of segments, so most need no request for theirs.
const CHECKSUM_PAGE_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub(super) struct DistantSegment {
    pub fetched: Arc<Fetched>,
    pub file: usize,
    pub place: SegmentPlace,
}

/// Equal pages, end to end over some bytes of a file. The last may be shorter.
struct PageGrid {
    file: usize,
    bytes: Range<u64>,
    page_bytes: usize,
}

impl PageGrid {
    /// The pages that hold `range`, which is not empty.
    fn pages_of(&self, range: &Range<u64>) -> impl Iterator<Item = FileRange> + use<'_> {
        let first = range.start - self.offset_in_page(range.start) as u64;
        let starts = (first..range.end).step_by(self.page_bytes);
        starts.map(|start| FileRange {
            file: self.file,
            bytes: start..self.bytes.end.min(start + self.page_bytes as u64),
        })
    }

    /// The bytes of those pages, if they are all at hand. The others are noted as lacking.
    fn pages(&self, range: &Range<u64>, fetched: &Fetched) -> Option<Vec<Buffer>> {
        let mut pages = Vec::new();
        for page in self.pages_of(range) {
            pages.push(fetched.get(page, Keep::InCache));
        }
        pages.into_iter().collect()
    }

    fn offset_in_page(&self, offset: u64) -> usize {
        ((offset - self.bytes.start) % self.page_bytes as u64) as usize
    }

    /// The bytes in `range`, if they are all at hand.
    fn get(&self, range: Range<u64>, fetched: &Fetched) -> Option<Buffer> {
        if let Some(bytes) = fetched.file(self.file).bytes.in_tail(&range) {
            return Some(bytes);
        }
        let joined = match &self.pages(&range, fetched)?[..] {
            [only] => only.clone(),
            pages => {
                let slices: Vec<_> = pages.iter().map(Buffer::as_slice).collect();
                Buffer::from_vec(slices.concat())
            }
        };
        let len = (range.end - range.start) as usize;
        Some(joined.slice_with_length(self.offset_in_page(range.start), len))
    }
}

impl DistantSegment {
    fn whole_range(&self) -> FileRange {
        FileRange {
            file: self.file,
            bytes: self.place.covered_range(),
        }
    }

    fn grid(&self) -> PageGrid {
        PageGrid {
            file: self.file,
            bytes: self.place.covered_range(),
            page_bytes: PAGE_BYTES,
        }
    }

    fn in_file(&self, range: &Range<usize>) -> Range<u64> {
        self.place.offset + range.start as u64..self.place.offset + range.end as u64
    }

    /// A part of the file's table of checksums, if it is at hand.
    fn checksums_at(&self, range: Range<u64>) -> Option<Buffer> {
        let segments = &self.fetched.file(self.file).footer.segments;
        let table = PageGrid {
            file: self.file,
            bytes: segments[0].checksums.start..segments[segments.len() - 1].checksums.end,
            page_bytes: CHECKSUM_PAGE_BYTES,
        };
        table.get(range, &self.fetched)
    }

    /// All its checksums, if they are at hand. In a file without any, they are empty.
    fn checksums(&self) -> Option<Buffer> {
        self.checksums_at(self.place.checksums.clone())
    }

    /// The bytes that its checksums cover, and those checksums, if both are at hand. Else they are noted as lacking.
    pub fn unverified(&self, keep: Keep) -> Option<(Buffer, Buffer)> {
        let covered = self.fetched.get(self.whole_range(), keep);
        let checksums = self.checksums();
        Some((covered?, checksums?))
    }

    /// All of it, verified, if it is at hand.
    pub fn whole(&self, keep: Keep) -> Result<Option<vortex_array::Buffer>> {
        match self.unverified(keep) {
            Some((covered, checksums)) => Ok(Some(verified(&self.place, &covered, &checksums)?)),
            None => Ok(None),
        }
    }

    /// The verified bytes in `range`, once they are at hand.
    pub fn part(&self, range: Range<usize>) -> Result<Poll<Buffer>> {
        verified_range(&self.place, range, |in_file| {
            if self.place.checksums.contains(&in_file.start) {
                return Ok(self.checksums_at(in_file));
            }
            Ok(self.grid().get(in_file, &self.fetched))
        })
    }

    /// Whether the pages of `range` are at hand. Those that are not are noted as lacking.
    fn ask_for(&self, range: Range<usize>) -> bool {
        let in_file = self.in_file(&(range.start..range.end.min(self.place.len)));
        in_file.is_empty() || self.grid().pages(&in_file, &self.fetched).is_some()
    }

    /// Whether fetching its pages for `request` costs less than getting all of it.
    pub fn is_worth_paging(&self, request: &SegmentRequest<'_>) -> bool {
        // Places that are not known beforehand would be found one round trip at a time.
        if request.rows.is_none() && request.place_count > 1 {
            return false;
        }
        // One more request is for the segment's end.
        let requests = request.place_count.saturating_add(1);
        requests.saturating_mul(self.fetched.bytes_per_request(self.file)) < self.place.len
            && self.fetched.at_hand(&self.whole_range()).is_none()
    }

    /// What might be fetched along with its end.
    fn offer_for(&self, request: &SegmentRequest<'_>) -> Offer {
        let grid = self.grid();
        let pages_in = |ranges: Vec<Range<usize>>| {
            let pages = ranges
                .iter()
                .flat_map(|range| grid.pages_of(&self.in_file(range)));
            pages.collect()
        };
        let guessed = blind_ranges(self.place.len, request).map(pages_in);
        Offer {
            whole: self.whole_range(),
            guessed,
        }
    }

    /// Its array, once the pages that `request` probably needs are at hand. It must not outlive the task's step.
    pub fn paged(self, request: &SegmentRequest<'_>) -> Result<Poll<Array>> {
        let len = self.place.len;
        let has_end = self.ask_for(len.saturating_sub(PAGE_BYTES)..len);
        let has_checksums = self.checksums().is_some();
        if !has_end || !has_checksums {
            self.fetched.offer(self.offer_for(request));
            return Ok(Poll::Pending);
        }

        let fetched = self.fetched.clone();
        let file = fetched.file(self.file);
        let loaders = &file.footer.loaders;
        let end = vortex_array::Buffer::paged(Arc::new(self.clone()), len);
        let nodes = loaders.buffers_by_node(&end)?;
        let mut has_all = true;
        for range in likely_ranges(&nodes, request, file.bytes.cost.bytes_per_read) {
            has_all &= self.ask_for(range);
        }
        if !has_all {
            return Ok(Poll::Pending);
        }

        let pages = GuessedPages {
            segment: self,
            largest_node: largest_node(&nodes),
            place_count: request.place_count,
        };
        let bytes = vortex_array::Buffer::paged(Arc::new(pages), len);
        let array = loaders.deserialize(&bytes, request.dtype, request.len)?;
        Ok(Poll::Ready(array))
    }
}

impl Pages for DistantSegment {
    fn read(&self, range: Range<usize>) -> Result<Buffer> {
        match self.part(range)? {
            Poll::Ready(bytes) => Ok(bytes),
            Poll::Pending => Err(not_fetched()),
        }
    }
}

/// The pages that a decoder reads. Each wrong guess costs a round trip, so after one it asks for much more than what
/// was lacking.
struct GuessedPages {
    segment: DistantSegment,
    largest_node: Range<usize>,
    place_count: usize,
}

impl GuessedPages {
    fn make_up_for(&self, lacking: Range<usize>) {
        let segment = &self.segment;
        if !self.largest_node.contains(&lacking.start) {
            segment.ask_for(0..self.largest_node.start);
            segment.ask_for(self.largest_node.end..segment.place.len);
        } else if self.place_count == 1 && segment.fetched.count_miss(segment.whole_range()) == 1 {
            segment.ask_for(lacking.start.saturating_sub(PAGE_BYTES)..lacking.end + PAGE_BYTES);
        } else {
            segment.unverified(Keep::InCache);
        }
    }
}

impl Pages for GuessedPages {
    fn read(&self, range: Range<usize>) -> Result<Buffer> {
        if let Poll::Ready(bytes) = self.segment.part(range.clone())? {
            return Ok(bytes);
        }
        self.make_up_for(range);
        Err(not_fetched())
    }
}
