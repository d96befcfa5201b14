//! A segment's bytes, checked against their checksums: all at once, or block by block as they are used.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use arrow_buffer::Buffer;
use vortex_array::{Result, ensure};
use vortex_buffer::Pages;
use vortex_layout::scan::Metrics;

use crate::checksums::{self, CHECKED_BLOCK_BYTES, CHECKSUM_BYTES};
use crate::footer::SegmentPlace;
use crate::handle::FileBytes;
use crate::runtime::process::lock;

/// A paged segment keeps this many of its latest reads.
const MOST_EXTENTS: usize = 48;

fn check_is_plain(place: &SegmentPlace) -> Result<()> {
    ensure!(
        place.is_plain,
        Unsupported,
        "segment compression or encryption"
    );
    Ok(())
}

impl SegmentPlace {
    /// The bytes that its checksums cover.
    pub(super) fn covered_range(&self) -> Range<u64> {
        self.offset..self.offset + self.covered as u64
    }
}

/// The segment at `place`, given the bytes of its covered range and of its checksums.
pub(super) fn verified(
    place: &SegmentPlace,
    covered: &Buffer,
    checksums: &[u8],
) -> Result<vortex_array::Buffer> {
    check_is_plain(place)?;
    if !checksums.is_empty() {
        checksums::verify(covered, checksums, place.offset)?;
    }
    Ok(covered.slice_with_length(0, place.len).into())
}

/// A range of the segment at `place`. `read` gives bytes of the file, unless they are lacking.
pub(super) fn verified_range(
    place: &SegmentPlace,
    range: Range<usize>,
    read: impl Fn(Range<u64>) -> Result<Option<Buffer>>,
) -> Result<Poll<Buffer>> {
    check_is_plain(place)?;
    let len = place.len;
    ensure!(
        range.end <= len,
        Corrupt,
        "bytes {range:?} of a segment of {len}"
    );
    let blocks = checksums::blocks_around(range.clone(), place.covered);
    let checksum_at = |byte: usize| place.checksums.start + checksums::table_bytes(byte as u64);
    let offset = place.offset + blocks.start as u64;
    let table = if place.checksums.is_empty() {
        Some(Buffer::default())
    } else {
        read(checksum_at(blocks.start)..checksum_at(blocks.end))?
    };
    let (Some(table), Some(bytes)) = (table, read(offset..offset + blocks.len() as u64)?) else {
        return Ok(Poll::Pending);
    };
    if !table.is_empty() {
        checksums::verify(&bytes, &table, offset)?;
    }
    Ok(Poll::Ready(bytes.slice_with_length(
        range.start - blocks.start,
        range.len(),
    )))
}

/// Reads and verifies the whole segment at `place`.
pub fn whole_bytes(
    file: &FileBytes,
    place: &SegmentPlace,
    scan: Option<&Metrics>,
) -> Result<vortex_array::Buffer> {
    let checksums = file.read(place.checksums.clone(), scan)?;
    verified(place, &file.read(place.covered_range(), scan)?, &checksums)
}

/// The segment at `place`, whose blocks are read and verified as they are used.
pub fn paged_bytes(
    file: &Arc<FileBytes>,
    place: &SegmentPlace,
    scan: Option<&Arc<Metrics>>,
) -> Result<vortex_array::Buffer> {
    check_is_plain(place)?;
    let pages = PagedSegment {
        checksums: file.read(place.checksums.clone(), scan.map(Arc::as_ref))?,
        file: file.clone(),
        place: place.clone(),
        scan: scan.cloned(),
        extents: Mutex::default(),
    };
    Ok(vortex_array::Buffer::paged(Arc::new(pages), place.len))
}

struct PagedSegment {
    file: Arc<FileBytes>,
    place: SegmentPlace,
    checksums: Buffer,
    scan: Option<Arc<Metrics>>,
    /// Its latest reads, the oldest first.
    extents: Mutex<VecDeque<Extent>>,
}

/// Verified blocks of a segment.
struct Extent {
    start: usize,
    bytes: Buffer,
}

impl Extent {
    fn holds(&self, range: &Range<usize>) -> bool {
        self.start <= range.start && range.end <= self.start + self.bytes.len()
    }

    fn cut(&self, range: &Range<usize>) -> Buffer {
        self.bytes
            .slice_with_length(range.start - self.start, range.len())
    }
}

impl PagedSegment {
    fn read_blocks(&self, blocks: Range<usize>) -> Result<Extent> {
        let offset = self.place.offset + blocks.start as u64;
        let range = offset..offset + blocks.len() as u64;
        let bytes = self.file.read(range, self.scan.as_deref())?;
        if !self.checksums.is_empty() {
            let first_checksum = blocks.start / CHECKED_BLOCK_BYTES * CHECKSUM_BYTES;
            checksums::verify(&bytes, &self.checksums[first_checksum..], offset)?;
        }
        Ok(Extent {
            start: blocks.start,
            bytes,
        })
    }

    /// Extents may overlap, so they are also limited to about the size of the segment.
    fn keep(&self, extent: Extent) {
        let mut extents = lock(&self.extents);
        let mut kept: usize = extents.iter().map(|extent| extent.bytes.len()).sum();
        while (extents.len() == MOST_EXTENTS || kept > self.place.covered)
            && let Some(oldest) = extents.pop_front()
        {
            kept -= oldest.bytes.len();
        }
        extents.push_back(extent);
    }
}

impl Pages for PagedSegment {
    fn read(&self, range: Range<usize>) -> Result<Buffer> {
        if let Some(extent) = lock(&self.extents).iter().find(|kept| kept.holds(&range)) {
            return Ok(extent.cut(&range));
        }
        let blocks = checksums::blocks_around(range.clone(), self.place.covered);
        let extent = self.read_blocks(blocks)?;
        let bytes = extent.cut(&range);
        self.keep(extent);
        Ok(bytes)
    }
}
