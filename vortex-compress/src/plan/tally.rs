//! Counting the distinct numbers among all the rows.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use vortex_codec::{Word, mapped};

use super::numbers::{Numbers, with_distances};
use super::passes::{count_uses, rows_where};

/// Distances index an array if that then has fewer than this many cells for each row.
const MOST_CELLS_PER_ROW: u64 = 4;

/// The distinct numbers, from the least up. Each has a slot, by which its rows find their code once the order is settled.
pub(super) struct Tally {
    /// Their distances from the least.
    pub values: Vec<u64>,
    pub uses: Vec<u32>,
    pub slots: Vec<u32>,
    /// Each row's slot, unless that is its distance.
    pub row_slots: Option<Vec<u32>>,
}

impl Tally {
    /// Counts every row. Hashing is given up once it has met more than `most` distinct numbers.
    pub fn of(numbers: &Numbers, most: usize) -> Option<Self> {
        let span = numbers.span();
        if span < MOST_CELLS_PER_ROW * numbers.len() as u64 {
            with_distances!(numbers, distances => Some(Self::by_distance(distances, span as usize)))
        } else {
            with_distances!(numbers, distances => Self::by_hash(distances, most))
        }
    }

    fn by_distance<W: Word>(distances: &[W], span: usize) -> Self {
        let uses_of = count_uses(distances, span + 1);
        let slots = rows_where(&uses_of, |uses| uses > 0);
        Self {
            values: mapped(&slots, u64::from),
            uses: mapped(&slots, |slot| uses_of[slot as usize]),
            slots,
            row_slots: None,
        }
    }

    fn by_hash<W: Word>(distances: &[W], most: usize) -> Option<Self> {
        let mut numbering = Numbering::new(most);
        let mut row_slots = vec![0; distances.len()];
        for (&distance, slot) in distances.iter().zip(&mut row_slots) {
            *slot = numbering.number_of(distance)?;
        }
        let uses_of = count_uses(&row_slots, numbering.values.len());
        // Sorting bare words and looking them up again is faster than sorting pairs.
        let mut sorted = numbering.values.clone();
        sorted.sort_unstable();
        let mut slots = Vec::with_capacity(sorted.len());
        for &value in &sorted {
            slots.push(numbering.number_of(value)?);
        }
        Some(Self {
            values: mapped(&sorted, W::widen),
            uses: mapped(&slots, |slot| uses_of[slot as usize]),
            slots,
            row_slots: Some(row_slots),
        })
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }
}

/// Numbers values in the order in which they come. It never grows, and is mostly empty, so nearly every search ends in
/// its first cell. That makes it about twice as fast as a general hash map.
struct Numbering<W> {
    hasher: RandomState,
    /// One more than a value's number, or 0.
    cells: Vec<u32>,
    values: Vec<W>,
    most: usize,
}

impl<W: Word> Numbering<W> {
    fn new(most: usize) -> Self {
        Self {
            hasher: RandomState::default(),
            cells: vec![0; (2 * most + 1).next_power_of_two()],
            values: Vec::with_capacity(most),
            most,
        }
    }

    /// There is none for a new value when there are `most` already.
    #[inline(always)]
    fn number_of(&mut self, value: W) -> Option<u32> {
        let mask = self.cells.len() - 1;
        let mut at = self.hasher.hash_one(value.widen()) as usize & mask;
        while let Some(number) = self.cells[at].checked_sub(1) {
            if self.values[number as usize] == value {
                return Some(number);
            }
            at = (at + 1) & mask;
        }
        if self.values.len() == self.most {
            return None;
        }
        self.values.push(value);
        self.cells[at] = self.values.len() as u32;
        Some(self.cells[at] - 1)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::prelude::*;
    use vortex_array::PType;

    use super::*;

    #[test]
    fn both_ways_count_as_a_map_does() {
        let mut rng = StdRng::seed_from_u64(1);
        for spread in [1, 1 << 10, 1 << 40] {
            let values: Vec<u64> = (0..3000)
                .map(|_| spread * rng.random_range(0..900))
                .collect();
            let least = values.iter().min().unwrap();
            let mut expected = BTreeMap::<u64, u32>::new();
            for value in &values {
                *expected.entry(value - least).or_default() += 1;
            }
            let numbers = Numbers::of(PType::U64, &values);
            let tally = Tally::of(&numbers, expected.len()).unwrap();
            assert!(tally.values.iter().zip(&tally.uses).eq(&expected));
            assert_eq!(tally.row_slots.is_some(), spread > 1);
            assert_eq!(
                Tally::of(&numbers, expected.len() - 1).is_none(),
                spread > 1
            );
        }
    }
}
