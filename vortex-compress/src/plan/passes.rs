//! Passes over all the rows of a plain slice, in shapes that vectorize.

use arrow_buffer::NullBuffer;
use bytemuck::Pod;
use vortex_array::BLOCK;
use vortex_codec::{Word, bits, vectorized};

/// The positions of set bits are written this many at a time.
const POSITIONS_AT_ONCE: usize = 8;

/// Gives null rows the value of a neighbour, which widens no range and breaks no run.
pub(super) fn fill_nulls<T: Pod>(values: &mut [T], nulls: &NullBuffer) {
    let mut neighbour = match nulls.valid_indices().next() {
        Some(first_valid) => values[first_valid],
        None => T::zeroed(),
    };
    let mut done = 0;
    for (start, end) in nulls.valid_slices() {
        values[done..start].fill(neighbour);
        neighbour = values[end - 1];
        done = end;
    }
    values[done..].fill(neighbour);
}

/// For each number below `limit`, how many of `values` are that.
pub(super) fn count_uses<W: Word>(values: &[W], limit: usize) -> Vec<u32> {
    /// Adding to a counter waits for the last addition to it, so rows take turns among this many counters.
    const TURNS: usize = 4;
    /// More counters would not fit the nearest cache, and each is then seldom met twice in a row.
    const MOST_WITH_TURNS: usize = 2048;

    if limit > MOST_WITH_TURNS {
        let mut uses = vec![0; limit];
        for value in values {
            uses[value.widen() as usize] += 1;
        }
        return uses;
    }
    let mut uses = vec![[0; TURNS]; limit];
    let (rounds, rest) = values.as_chunks::<TURNS>();
    for round in rounds {
        for (turn, value) in round.iter().enumerate() {
            uses[value.widen() as usize][turn] += 1;
        }
    }
    for value in rest {
        uses[value.widen() as usize][0] += 1;
    }
    uses.iter().map(|own| own.iter().sum()).collect()
}

/// The rows whose value passes, found without a branch for each.
pub(super) fn rows_where<T: Copy>(values: &[T], passes: impl Fn(T) -> bool) -> Vec<u32> {
    let mut marks = vec![0; values.len().div_ceil(64)];
    bits::mark(values, &mut marks, passes);
    marked_rows(&marks)
}

/// The number of rows whose value differs from the next. There is at least one row.
pub(super) fn count_changes<W: Word>(values: &[W]) -> usize {
    let pairs = values.chunks(BLOCK).zip(values[1..].chunks(BLOCK));
    let mut changes = 0;
    for (values, nexts) in pairs {
        // A block's count fits narrow lanes.
        let neighbours = values.iter().zip(nexts);
        let in_block: u16 =
            vectorized!(neighbours.fold(0, |count, (own, next)| count + u16::from(own != next)));
        changes += usize::from(in_block);
    }
    changes
}

/// Those rows themselves.
pub(super) fn rows_before_change<W: Word>(values: &[W]) -> Vec<u32> {
    let mut marks = vec![0; values.len().div_ceil(64)];
    let mut differences = [W::zero(); BLOCK];
    let pairs = values.chunks(BLOCK).zip(values[1..].chunks(BLOCK));
    for ((values, nexts), marks) in pairs.zip(marks.chunks_mut(BLOCK / 64)) {
        let neighbours = values.iter().zip(nexts);
        vectorized!(
            for (difference, (&own, &next)) in differences.iter_mut().zip(neighbours) {
                *difference = own ^ next;
            }
        );
        bits::mark(&differences[..nexts.len()], marks, |bits| !bits.is_zero());
    }
    marked_rows(&marks)
}

/// The positions of the set bits.
pub(super) fn marked_rows(marks: &[u64]) -> Vec<u32> {
    let count: usize = vectorized!(marks.iter().map(|word| word.count_ones() as usize).sum());
    let mut rows = vec![0; count + POSITIONS_AT_ONCE];
    vectorized!(write_positions(marks, &mut rows));
    rows.truncate(count);
    rows
}

/// A loop that ends with a word's last bit would be mispredicted for each word. So this one writes a few positions too
/// many, which the next word overwrites.
#[inline(always)]
fn write_positions(marks: &[u64], rows: &mut [u32]) {
    let mut found = 0;
    for (index, &word) in marks.iter().enumerate() {
        let mut rest = word;
        let mut at = found;
        while rest != 0 {
            for row in &mut rows[at..at + POSITIONS_AT_ONCE] {
                *row = 64 * index as u32 + rest.trailing_zeros();
                rest &= rest.wrapping_sub(1);
            }
            at += POSITIONS_AT_ONCE;
        }
        found += word.count_ones() as usize;
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn rows_are_those_of_a_plain_loop() {
        let mut rng = StdRng::seed_from_u64(1);
        for len in [1, 2, 64, 65, 1024, 1025, 3000] {
            for share in [0.0, 0.02, 0.5, 1.0] {
                let values: Vec<u8> = (0..len).map(|_| rng.random_bool(share).into()).collect();
                let rows = 0..len as u32;
                let ones = rows.clone().filter(|&row| values[row as usize] == 1);
                assert!(ones.eq(rows_where(&values, |value| value == 1)));

                let differs = |&row: &u32| values[row as usize] != values[row as usize + 1];
                let changes: Vec<_> = rows.take(len - 1).filter(differs).collect();
                assert_eq!(rows_before_change(&values), changes);
                assert_eq!(count_changes(&values), changes.len());
            }
        }
    }
}
