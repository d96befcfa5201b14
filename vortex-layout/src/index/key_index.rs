//! What the footer says of one column's index, and searching that index.

use std::ops::Range;
use std::task::Poll;

use once_cell::race::OnceBox;
use prost::Message;
use vortex_array::{Context, DType, Result, ensure};

use super::hashing::can_index;
use super::page;
use super::shape::{IndexShape, PartShape};
use crate::segments::{Segments, fetched, read_all};

/// An index of another version is not searched.
const VERSION: u32 = 1;
/// Pages that are this near are read at once, since they mostly share their checked blocks.
const MOST_PAGES_APART: usize = 4;
/// A search is of use while it leaves at most one granule in this many.
const DENSE_ONE_IN: usize = 4;
/// So few are of use in a part of any size: there may be none at all, and then no value is read.
const FEW_GRANULES: usize = 16;

#[derive(Message)]
struct IndexMessage {
    #[prost(uint32, tag = "1")]
    version: u32,
    #[prost(uint32, tag = "2")]
    part_rows: u32,
    #[prost(uint32, tag = "3")]
    granule_bits: u32,
    #[prost(uint32, tag = "4")]
    field_bits: u32,
    #[prost(message, repeated, tag = "5")]
    parts: Vec<PartMessage>,
}

#[derive(PartialEq, Message)]
pub(super) struct PartMessage {
    #[prost(uint32, tag = "1")]
    pub segment: u32,
    /// The slots that are not empty, and their entries.
    #[prost(uint32, tag = "2")]
    pub slots_in_use: u32,
    #[prost(uint32, tag = "3")]
    pub entries: u32,
    /// The [prefixes](PartShape::prefix_of) of its frequent keys, ascending.
    #[prost(fixed32, repeated, tag = "4")]
    pub frequent: Vec<u32>,
}

/// The index of one column of one file.
#[derive(Debug)]
pub struct KeyIndex {
    message: IndexMessage,
    /// The rows of the file.
    rows: usize,
    /// For each part that has been searched, where its pages end.
    directories: Vec<OnceBox<Vec<u32>>>,
}

impl KeyIndex {
    pub(super) fn new(shape: IndexShape, parts: Vec<PartMessage>, rows: usize) -> Self {
        let message = IndexMessage {
            version: VERSION,
            part_rows: shape.part_rows as u32,
            granule_bits: shape.granule_bits,
            field_bits: shape.field_bits,
            parts,
        };
        Self::of_message(message, rows)
    }

    /// Takes any bytes, for a file of this many rows. [`KeyIndex::check`] tells whether they were a description.
    pub(crate) fn from_bytes_unchecked(bytes: &[u8], rows: usize) -> Self {
        Self::of_message(IndexMessage::decode(bytes).unwrap_or_default(), rows)
    }

    fn of_message(message: IndexMessage, rows: usize) -> Self {
        Self {
            directories: message.parts.iter().map(|_| OnceBox::new()).collect(),
            message,
            rows,
        }
    }

    /// The description as it is stored.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.message.encode_to_vec()
    }

    /// Fails unless it can be searched, as the index of a column of this type.
    pub fn check(&self, dtype: &DType) -> Result<()> {
        let version = self.message.version;
        ensure!(
            version <= VERSION,
            Unsupported,
            "version {version} of the index; use a newer release"
        );
        let shape = self.shape();
        ensure!(
            version == VERSION
                && can_index(dtype)
                && shape.is_valid()
                && self.message.parts.len() == self.rows.div_ceil(shape.part_rows),
            Corrupt,
            "the description of the index does not fit its column"
        );
        Ok(())
    }

    /// How it is cut.
    pub fn shape(&self) -> IndexShape {
        IndexShape {
            part_rows: self.message.part_rows as usize,
            granule_bits: self.message.granule_bits,
            field_bits: self.message.field_bits,
        }
    }

    /// The segment of each part.
    pub fn segments(&self) -> impl ExactSizeIterator<Item = u32> {
        self.message.parts.iter().map(|part| part.segment)
    }

    /// The rows of the file that a part is for.
    pub(crate) fn rows_of(&self, part: usize) -> Range<usize> {
        let part_rows = self.shape().part_rows;
        part * part_rows..self.rows.min((part + 1) * part_rows)
    }

    /// If keys are in more of a part's granules than this, comparing all its rows is quicker than picking those.
    pub(crate) fn most_useful_granules(&self, part: usize) -> usize {
        let granules = self.rows_of(part).len() >> self.message.granule_bits;
        (granules / DENSE_ONE_IN).max(FEW_GRANULES)
    }

    /// About how many granules a part has for these sorted `hashes`, if it has all their keys. There is no answer if
    /// one of those is frequent, and so cannot be searched for.
    pub(crate) fn expected_granules(&self, hashes: &[u32]) -> Option<usize> {
        let mut slots = 0;
        let mut entries = 0;
        for (number, part) in self.message.parts.iter().enumerate() {
            let shape = self.shape().of_part(self.rows_of(number).len());
            let is_wanted = |prefix: &u32| {
                hashes
                    .binary_search_by_key(prefix, |&hash| shape.prefix_of(hash))
                    .is_ok()
            };
            if part.frequent.iter().any(is_wanted) {
                return None;
            }
            slots += part.slots_in_use as usize;
            entries += part.entries as usize;
        }
        // Distinct keys share a slot now and then, but fewer than two do on average.
        Some(hashes.len().saturating_mul((entries / slots.max(1)).max(1)))
    }

    /// The granules of a part that may have a key with one of these sorted `hashes`, in order, unless they are too many
    /// to be of use. None of the keys may be frequent. `segments` knows the file by the number `file`.
    pub(crate) fn search(
        &self,
        part: usize,
        hashes: &[u32],
        file: usize,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Poll<Option<Vec<u32>>>> {
        let shape = self.shape().of_part(self.rows_of(part).len());
        let page_ends = fetched!(self.directory(part, &shape, file, segments)?);
        let segment = self.message.parts[part].segment;
        let start_of = |page: usize| match page {
            0 => shape.directory_bytes(),
            _ => shape.directory_bytes() + page_ends[page - 1] as usize,
        };
        let are_near = |&left: &u32, &right: &u32| {
            shape.page_of(right) - shape.page_of(left) <= MOST_PAGES_APART
        };
        let most_granules = self.most_useful_granules(part);
        let mut granules = Vec::new();
        let reads = hashes.chunk_by(are_near).map(|near| {
            if granules.len() > most_granules {
                return Ok(Poll::Ready(()));
            }
            let start = start_of(shape.page_of(near[0]));
            let end = start_of(shape.page_of(near[near.len() - 1]) + 1);
            cx.charge(end - start)?;
            let pages = fetched!(segments.bytes(file, segment, start..end)?);
            for &hash in near {
                let number = shape.page_of(hash);
                let page = &pages[start_of(number) - start..start_of(number + 1) - start];
                page::search(page, &shape, hash, &mut granules);
                if granules.len() > most_granules {
                    break;
                }
            }
            Ok(Poll::Ready(()))
        });
        fetched!(read_all(reads)?);
        if granules.len() > most_granules {
            return Ok(Poll::Ready(None));
        }
        granules.sort_unstable();
        granules.dedup();
        ensure!(
            granules
                .last()
                .is_none_or(|&last| (last as usize) < shape.granules),
            Corrupt,
            "the index names rows that the file lacks"
        );
        Ok(Poll::Ready(Some(granules)))
    }

    fn directory(
        &self,
        part: usize,
        shape: &PartShape,
        file: usize,
        segments: &dyn Segments,
    ) -> Result<Poll<&[u32]>> {
        let kept = &self.directories[part];
        if let Some(page_ends) = kept.get() {
            return Ok(Poll::Ready(page_ends));
        }
        let segment = self.message.parts[part].segment;
        let stored = fetched!(segments.bytes(file, segment, 0..shape.directory_bytes())?);
        let (numbers, _) = stored.as_chunks();
        let page_ends: Vec<_> = numbers.iter().copied().map(u32::from_le_bytes).collect();
        ensure!(
            page_ends.is_sorted(),
            Corrupt,
            "the pages of the index are out of order"
        );
        Ok(Poll::Ready(kept.get_or_init(|| page_ends.into())))
    }
}
