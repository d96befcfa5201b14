//! Building an index, a part at a time. Its bytes depend on the values and its shape alone.

use std::ops::Range;

use vortex_array::Result;

use super::hashing::{HashedRows, SHARDS, STORED_ENTRY_BYTES};
use super::key_index::{KeyIndex, PartMessage};
use super::page;
use super::shape::{IndexShape, PAGE_SLOTS, PartShape};
use super::slots::Slots;
use crate::parallel::{ParallelFor, parallel_map};

/// Threads share a part in sections of this many pages, of which a full part has 32.
const SECTION_PAGES: usize = 512;

/// Writes these pieces end to end as the next segment, and returns its number.
pub type StorePart<'a> = &'a mut dyn FnMut(&[&[u8]]) -> Result<u32>;

/// Takes the rows of one column in order, and stores each part as soon as it is full.
pub struct IndexBuilder {
    shape: IndexShape,
    /// The rows of the current part.
    waiting: Vec<HashedRows>,
    waiting_rows: usize,
    parts: Vec<PartMessage>,
    rows: usize,
}

impl IndexBuilder {
    /// For an index of this shape.
    pub fn new(shape: IndexShape) -> Self {
        Self {
            shape,
            waiting: Vec::new(),
            waiting_rows: 0,
            parts: Vec::new(),
            rows: 0,
        }
    }

    /// Adds the next rows, which were hashed for the same shape.
    pub fn push(
        &mut self,
        pieces: Vec<HashedRows>,
        parallel_for: ParallelFor<'_>,
        store: StorePart<'_>,
    ) -> Result<()> {
        for piece in pieces {
            self.rows += piece.rows;
            self.waiting_rows += piece.rows;
            self.waiting.push(piece);
            if self.waiting_rows == self.shape.part_rows {
                self.end_part(parallel_for, store)?;
            }
        }
        Ok(())
    }

    /// Stores the last part, and returns what the footer is to say.
    pub fn finish(
        mut self,
        parallel_for: ParallelFor<'_>,
        store: StorePart<'_>,
    ) -> Result<KeyIndex> {
        if self.waiting_rows > 0 {
            self.end_part(parallel_for, store)?;
        }
        Ok(KeyIndex::new(self.shape, self.parts, self.rows))
    }

    fn end_part(&mut self, parallel_for: ParallelFor<'_>, store: StorePart<'_>) -> Result<()> {
        let shape = self.shape.of_part(std::mem::take(&mut self.waiting_rows));
        let waiting = std::mem::take(&mut self.waiting);
        let count = shape.pages().div_ceil(SECTION_PAGES);
        let shards_each = SHARDS / count;
        let sections = parallel_map(parallel_for, count, |section| {
            let shards = section * shards_each..(section + 1) * shards_each;
            Section::of(&waiting, shards, &shape)
        });
        let sections: Vec<_> = sections.collect();

        let mut part = PartMessage::default();
        let mut directory = Vec::with_capacity(shape.directory_bytes());
        let mut start = 0;
        for section in &sections {
            for end in &section.page_ends {
                directory.extend(((start + end) as u32).to_le_bytes());
            }
            start += section.pages.len();
            part.slots_in_use += section.slots_in_use;
            part.entries += section.entries as u32;
            part.frequent.extend(&section.frequent);
        }
        let mut pieces = vec![&directory[..]];
        pieces.extend(sections.iter().map(|section| &section.pages[..]));
        part.segment = store(&pieces)?;
        self.parts.push(part);
        Ok(())
    }
}

/// The pages of some neighbouring shards.
#[derive(Default)]
struct Section {
    pages: Vec<u8>,
    page_ends: Vec<usize>,
    slots_in_use: u32,
    entries: usize,
    /// The prefixes of the keys that are left out of the pages.
    frequent: Vec<u32>,
}

impl Section {
    fn of(pieces: &[HashedRows], shards: Range<usize>, shape: &PartShape) -> Self {
        // A large part has several pages to a shard, and a small one several shards to a page.
        let shard_slots = shape.slots() / SHARDS;
        let shards_at_once = PAGE_SLOTS.div_ceil(shard_slots);
        let mut section = Self::default();
        section
            .pages
            .reserve(shards.len() * shard_slots * STORED_ENTRY_BYTES);
        let mut slots = Slots::default();
        for first in shards.step_by(shards_at_once) {
            let lists = pieces
                .iter()
                .map(|piece| piece.in_shards(first..first + shards_at_once));
            slots.fill(lists, shards_at_once * shard_slots, *shape);
            slots.thin_out(first * shard_slots, shape, &mut section.frequent);
            section.add_pages(&slots, shape);
        }
        section
    }

    fn add_pages(&mut self, slots: &Slots, shape: &PartShape) {
        self.slots_in_use += slots.count(|size| size > 0);
        self.entries += slots.fields.len();
        let mut start = 0;
        for ends in slots.ends.as_chunks().0 {
            page::write(&slots.fields, start, ends, shape, &mut self.pages);
            self.page_ends.push(self.pages.len());
            start = ends[PAGE_SLOTS - 1];
        }
    }
}
