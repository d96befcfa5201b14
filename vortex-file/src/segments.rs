//! From a segment's number to its verified bytes and its array.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_buffer::Buffer;
use vortex_array::{Array, Context, MAX_DECODED_BYTES, MemoryBudget, Result, ensure};
use vortex_buffer::Pages;
use vortex_layout::{Segments, Want};

use crate::cache::{Cache, Loaded, lock};
use crate::checksums::{BLOCK_BYTES, blocks_around, verify};
use crate::footer::Place;
use crate::storage::Storage;
use crate::{File, Metrics};

/// A read for one place takes as long as this many more bytes in a large read.
const BYTES_PER_PLACE: usize = 14 << 10;
/// A paged segment keeps this many of its latest reads.
const MOST_EXTENTS: usize = 48;

/// A file's bytes, and the counts of what is read.
pub struct Source {
    pub storage: Storage,
    pub size: u64,
    pub tail: Buffer,
    pub metrics: Metrics,
}

impl Source {
    fn in_tail(&self, range: &Range<u64>) -> Option<Buffer> {
        let start = if range.is_empty() {
            0
        } else {
            range
                .start
                .checked_sub(self.size - self.tail.len() as u64)?
        };
        Some(
            self.tail
                .slice_with_length(start as usize, (range.end - range.start) as usize),
        )
    }

    pub fn count(&self, range: &Range<u64>, scan: Option<&Metrics>) {
        for metrics in scan.into_iter().chain([&self.metrics]) {
            metrics.count_read(range.end - range.start);
        }
    }

    pub fn read(&self, range: Range<u64>, scan: Option<&Metrics>) -> Result<Buffer> {
        self.in_tail(&range).map(Ok).unwrap_or_else(|| {
            self.count(&range, scan);
            self.storage.read(range)
        })
    }
}

/// A segment whose blocks are read and verified as they are needed.
struct Paged {
    source: Arc<Source>,
    place: Place,
    checksums: Buffer,
    scan: Option<Arc<Metrics>>,
    extents: Mutex<Vec<(usize, Buffer)>>,
}

impl Pages for Paged {
    fn read(&self, range: Range<usize>) -> Result<Buffer> {
        let holds = |(start, bytes): &&(usize, Buffer)| {
            *start <= range.start && range.end <= start + bytes.len()
        };
        if let Some((start, bytes)) = lock(&self.extents).iter().find(holds) {
            return Ok(bytes.slice_with_length(range.start - start, range.len()));
        }
        let blocks = blocks_around(range.clone(), self.place.covered);
        let offset = self.place.offset + blocks.start as u64;
        let bytes = self
            .source
            .read(offset..offset + blocks.len() as u64, self.scan.as_deref())?;
        if !self.checksums.is_empty() {
            verify(
                &bytes,
                &self.checksums[4 * (blocks.start / BLOCK_BYTES)..],
                offset,
            )?;
        }
        let mut extents = lock(&self.extents);
        let kept: usize = extents.iter().map(|(_, bytes)| bytes.len()).sum();
        if extents.len() == MOST_EXTENTS || kept > self.place.covered {
            extents.clear();
        }
        extents.push((blocks.start, bytes.clone()));
        Ok(bytes.slice_with_length(range.start - blocks.start, range.len()))
    }
}

/// What one scan shares among its splits.
pub struct Reads {
    pub file: File,
    /// The scan's own. Scattered reads have none, and use the file's.
    pub cache: Option<Cache>,
    /// Whether every row of a long range is wanted, so that the rest of a segment soon will be too.
    pub is_dense: bool,
    pub budget: Option<Arc<dyn MemoryBudget>>,
    pub metrics: Arc<Metrics>,
}

/// The bytes that an asynchronous driver has fetched for a split, and those that the split still lacks.
#[derive(Default)]
pub struct Fetched {
    pub have: Vec<(u64, Buffer)>,
    pub lacking: Mutex<Vec<Range<u64>>>,
}

pub struct Loader<'a> {
    pub reads: &'a Reads,
    /// Without it, reads block.
    pub fetched: Option<&'a Fetched>,
}

impl Loader<'_> {
    fn read(&self, range: Range<u64>) -> Result<Option<Buffer>> {
        let source = &self.reads.file.0.source;
        let Some(fetched) = self.fetched else {
            return source.read(range, Some(&self.reads.metrics)).map(Some);
        };
        let holds = |(start, bytes): &&(u64, Buffer)| {
            *start <= range.start && range.end <= start + bytes.len() as u64
        };
        let cut = |(start, bytes): &(u64, Buffer)| {
            bytes.slice_with_length(
                (range.start - start) as usize,
                (range.end - range.start) as usize,
            )
        };
        let found = source
            .in_tail(&range)
            .or_else(|| fetched.have.iter().find(holds).map(cut));
        if found.is_none() {
            lock(&fetched.lacking).push(range);
        }
        Ok(found)
    }

    /// A segment's bytes: all read and verified, or to be as they are needed.
    pub fn bytes(&self, place: &Place, is_paged: bool) -> Result<Option<vortex_array::Buffer>> {
        ensure!(
            place.is_plain,
            Unsupported,
            "segment compression or encryption"
        );
        let checksums = self.read(place.checksums.clone())?;
        if is_paged {
            // An array in the file's cache outlives this scan.
            let scan = self
                .reads
                .cache
                .as_ref()
                .map(|_| self.reads.metrics.clone());
            let (source, place, extents) = (
                self.reads.file.0.source.clone(),
                place.clone(),
                Mutex::default(),
            );
            let len = place.len;
            return Ok(checksums.map(|checksums| {
                vortex_array::Buffer::paged(
                    Arc::new(Paged {
                        source,
                        place,
                        checksums,
                        scan,
                        extents,
                    }),
                    len,
                )
            }));
        }
        let bytes = self.read(place.offset..place.offset + place.covered as u64)?;
        let Some((bytes, checksums)) = bytes.zip(checksums) else {
            return Ok(None);
        };
        if !checksums.is_empty() {
            verify(&bytes, &checksums, place.offset)?;
        }
        Ok(Some(bytes.slice_with_length(0, place.len).into()))
    }
}

impl Segments for Loader<'_> {
    fn get(&self, want: Want<'_>) -> Result<Option<Array>> {
        let Reads {
            file,
            cache,
            budget,
            ..
        } = self.reads;
        let place = file.0.footer.place(want.segment)?;
        let is_paged = !file.is_remote()
            && !self.reads.is_dense
            && want.places.saturating_mul(BYTES_PER_PLACE) < place.len;
        cache
            .as_ref()
            .unwrap_or(&file.0.cache)
            .get(&want, place.len, is_paged, || {
                let mut charge = Context::new(
                    budget.clone().filter(|_| cache.is_some()),
                    MAX_DECODED_BYTES,
                );
                charge.charge(if is_paged {
                    want.places * BYTES_PER_PLACE
                } else {
                    place.len
                })?;
                let array = self.bytes(place, is_paged)?.map(|bytes| {
                    file.0
                        .footer
                        .loaders
                        .deserialize(&bytes, want.dtype, want.len)
                });
                Ok(array.transpose()?.map(|array| Loaded {
                    array,
                    is_paged,
                    _charge: charge,
                }))
            })
    }
}
