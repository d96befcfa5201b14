//! Bringing entries into the order of their slots, and leaving out those that are not stored.

use super::hashing::{Entry, counts_to_starts};
use super::shape::PartShape;

/// Some neighbouring slots of a part. One serves many in turn, for the sake of its memory.
#[derive(Default)]
pub(super) struct Slots {
    entries: Vec<Entry>,
    /// Slot by slot, and within a slot in the order of the rows.
    pub fields: Vec<u32>,
    /// Where each slot ends among those.
    pub ends: Vec<u32>,
}

impl Slots {
    /// Becomes `count` slots, a power of two, of which `lists` have all the entries in the order of their rows.
    pub fn fill<'a>(
        &mut self,
        lists: impl Iterator<Item = &'a [Entry]>,
        count: usize,
        shape: PartShape,
    ) {
        // Copying brings many short lists into cache sooner than working through them would.
        self.entries.clear();
        for list in lists {
            self.entries.extend_from_slice(list);
        }
        self.ends.clear();
        self.ends.resize(count, 0);
        let places = &mut self.ends[..];
        let slot_of = |hash: u32| shape.slot_of(hash) & (count - 1);
        // A counting sort. The place for a slot's next entry ends up at its end.
        for &[hash, _] in &self.entries {
            places[slot_of(hash)] += 1;
        }
        self.fields.resize(counts_to_starts(places), 0);
        let fields = &mut self.fields[..];
        for &[hash, granule] in &self.entries {
            let place = &mut places[slot_of(hash)];
            let fingerprint = shape.fingerprint_in(shape.prefix_of(hash));
            fields[*place as usize] = granule << shape.fingerprint_bits | fingerprint;
            *place += 1;
        }
    }

    /// The number of slots whose size passes `test`.
    pub fn count(&self, test: impl Fn(u32) -> bool) -> u32 {
        let neighbours = self.ends.iter().zip(&self.ends[1..]);
        let later = neighbours.map(|(start, end)| u32::from(test(end - start)));
        u32::from(test(self.ends[0])) + later.sum::<u32>()
    }

    /// Leaves out each field that repeats the one before it in its slot, and then those of frequent keys. Their
    /// prefixes are added to `frequent`. In the part, the first of these slots is `first_slot`.
    pub fn thin_out(&mut self, first_slot: usize, shape: &PartShape, frequent: &mut Vec<u32>) {
        let most = shape.most_granules_of_a_key as u32;
        // Distinct keys get no further than this test, which is much quicker than a walk through the slots.
        let neighbours = self
            .fields
            .iter()
            .zip(self.fields.get(1..).unwrap_or_default());
        let repeats: u32 = neighbours
            .map(|(left, right)| u32::from(left == right))
            .sum();
        if repeats == 0 && self.count(|size| size > most) == 0 {
            return;
        }
        let mut kept = 0;
        let mut start = 0;
        for (slot, end) in (first_slot as u32..).zip(&mut self.ends) {
            let first_kept = kept;
            for position in start..*end as usize {
                let field = self.fields[position];
                if kept == first_kept || field != self.fields[kept - 1] {
                    self.fields[kept] = field;
                    kept += 1;
                }
            }
            if kept - first_kept > shape.most_granules_of_a_key {
                let mut own = self.fields[first_kept..kept].to_vec();
                for fingerprint in frequent_fingerprints(&own, shape) {
                    frequent.push(slot << shape.fingerprint_bits | fingerprint);
                    own.retain(|&field| shape.fingerprint_in(field) != fingerprint);
                }
                kept = first_kept + own.len();
                self.fields[first_kept..kept].copy_from_slice(&own);
            }
            start = *end as usize;
            *end = kept as u32;
        }
        self.fields.truncate(kept);
    }
}

/// Those that too many of one slot's `fields` have, ascending.
fn frequent_fingerprints(fields: &[u32], shape: &PartShape) -> Vec<u32> {
    let mut all: Vec<_> = fields
        .iter()
        .map(|&field| shape.fingerprint_in(field))
        .collect();
    all.sort_unstable();
    let runs = all.chunk_by(|left, right| left == right);
    runs.filter(|run| run.len() > shape.most_granules_of_a_key)
        .map(|run| run[0])
        .collect()
}
