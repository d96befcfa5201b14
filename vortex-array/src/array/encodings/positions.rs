//! Searching a strictly increasing child: the ends of runs, or the rows of patches.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use arrow_buffer::ScalarBuffer;
use vortex_buffer::{BLOCK, Error, Result, Scratch, Selection, error};
use vortex_codec::vectorized;

use crate::array::Array;
use crate::array::cells::MOST_KEPT_FOR_FEW_ROWS;
use crate::context::Context;

/// This many targets are searched for side by side.
const TARGETS_AT_ONCE: usize = 16;
/// A search of the encoded child usually reads no more blocks than this.
const BLOCKS_PER_SEARCH: usize = 2;
/// Each search so far is taken as a sign of this many more.
const SEARCHES_TO_COME: usize = 3;
/// After this many guesses from the values, every other guess is the middle.
const TRUSTED_GUESSES: usize = 3;

/// What has been learnt of the child. An array shares it with the verdicts that a filter makes of it.
#[derive(Clone, Debug, Default)]
pub(super) struct Positions(Arc<Known>);

#[derive(Debug, Default)]
struct Known {
    /// The child decoded and checked, once something has needed all of it.
    all: OnceLock<ScalarBuffer<u64>>,
    /// How many blocks of the encoded child have been searched.
    blocks_searched: AtomicUsize,
}

/// The first position that is not below some target.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub(super) index: usize,
    pub(super) position: u64,
}

fn out_of_order() -> Error {
    error!(Corrupt, "run ends or patch positions out of order")
}

fn check_increasing(positions: &[u64]) -> Result<()> {
    let pairs = positions.iter().zip(positions.get(1..).unwrap_or_default());
    // Without an early exit the comparisons vectorise.
    if vectorized!(pairs.fold(true, |so_far, (a, b)| so_far & (a < b))) {
        Ok(())
    } else {
        Err(out_of_order())
    }
}

/// About how many blocks of the encoded child it takes to find `targets`.
fn blocks_to_search(targets: Selection<'_>) -> usize {
    // Neighbours, such as the elements of one list, are found together. A whole block is likely one of very many.
    if targets.as_range().is_some() && (2..BLOCK).contains(&targets.len()) {
        return BLOCKS_PER_SEARCH + 1;
    }
    targets.len() * BLOCKS_PER_SEARCH
}

impl Positions {
    pub(super) fn all(&self, child: &Array, cx: &mut Context) -> Result<&[u64]> {
        if let Some(all) = self.0.all.get() {
            return Ok(all);
        }
        let all = child.integers::<u64>((0..child.len()).into(), cx)?;
        let all = all.into_values();
        check_increasing(&all)?;
        Ok(self.0.all.get_or_init(|| all))
    }

    /// Whether these rows are so few that searching the encoded child for each beats decoding it. Earlier searches
    /// may count too, so that an array that stays in use is decoded in the end.
    pub(super) fn are_few(&self, child: &Array, rows: Selection<'_>) -> bool {
        if self.0.all.get().is_some() {
            return false;
        }
        let to_come = SEARCHES_TO_COME * self.0.blocks_searched.load(Ordering::Relaxed);
        (to_come + blocks_to_search(rows)) * BLOCK < child.len()
    }

    /// Calls `visit` for each target with its slot, and the first position that is not below it. It stops at the first
    /// target that has none. The indices never decrease. `greatest` is about the last position, as a hint.
    pub(super) fn seek(
        &self,
        child: &Array,
        targets: Selection<'_>,
        greatest: usize,
        cx: &mut Context,
        mut visit: impl FnMut(usize, Found),
    ) -> Result<()> {
        if !self.are_few(child, targets) {
            seek_decoded(self.all(child, cx)?, targets, visit);
            return Ok(());
        }
        let are_neighbours = targets.len() > 1 && targets.as_range().is_some();
        // One read may want very many lists, and must not search for each. Single rows keep only a small child.
        if are_neighbours || child.len() <= MOST_KEPT_FOR_FEW_ROWS / size_of::<u64>() {
            let blocks = blocks_to_search(targets);
            self.0.blocks_searched.fetch_add(blocks, Ordering::Relaxed);
        }
        if are_neighbours {
            return seek_neighbours(child, targets, greatest, cx, visit);
        }
        let mut least_index = 0;
        for (slot, target) in targets.iter().enumerate() {
            let Some(found) = search(child, target as u64, greatest as u64, cx)? else {
                break;
            };
            if found.index < least_index {
                return Err(out_of_order());
            }
            least_index = found.index;
            visit(slot, found);
        }
        Ok(())
    }
}

/// [`Positions::seek`] in the encoded child, for up to a block of targets without gaps.
fn seek_neighbours(
    child: &Array,
    targets: Selection<'_>,
    greatest: usize,
    cx: &mut Context,
    mut visit: impl FnMut(usize, Found),
) -> Result<()> {
    let Some(first) = search(child, targets.get(0) as u64, greatest as u64, cx)? else {
        return Ok(());
    };
    // Each further target is at most one position further on.
    let indices = first.index..child.len().min(first.index + targets.len());
    let mut near = Scratch::<u64>::new(indices.len());
    child.read_as(indices.into(), &mut near, cx)?;
    check_increasing(&near)?;
    seek_decoded(&near, targets, |slot, mut found| {
        found.index += first.index;
        visit(slot, found);
    });
    Ok(())
}

/// [`Positions::seek`] in one pass over `all` the positions.
///
/// Each step of a binary search waits for the one before. So a group of targets take their steps together, among the
/// positions that lie between the last group and their own last target.
#[inline]
fn seek_decoded(all: &[u64], targets: Selection<'_>, mut visit: impl FnMut(usize, Found)) {
    // A few targets are not worth a group.
    if targets.len() < TARGETS_AT_ONCE / 4 {
        for (slot, target) in targets.iter().enumerate() {
            let index = all.partition_point(|&position| position < target as u64);
            if let Some(&position) = all.get(index) {
                visit(slot, Found { index, position });
            }
        }
        return;
    }
    let mut passed = 0;
    for (slots, group) in targets.groups(|_| TARGETS_AT_ONCE) {
        // A short group repeats its last target.
        let group: [u64; TARGETS_AT_ONCE] =
            std::array::from_fn(|slot| group.get(slot.min(group.len() - 1)) as u64);
        let near = up_to_first_reaching(&all[passed..], group[TARGETS_AT_ONCE - 1]);
        let counts = count_below_each(near, &group);
        for (slot, below) in slots.zip(counts) {
            let index = passed + below;
            let Some(&position) = all.get(index) else {
                return;
            };
            visit(slot, Found { index, position });
        }
        passed += counts[TARGETS_AT_ONCE - 1];
    }
}

/// A start of `positions` that has all those below `target`, and not many more.
#[inline]
fn up_to_first_reaching(positions: &[u64], target: u64) -> &[u64] {
    /// Growing fast takes fewer mispredicted branches, and costs the search only one step more.
    const GROWTH: usize = 4;
    let mut len = TARGETS_AT_ONCE;
    while len < positions.len() && positions[len] < target {
        len *= GROWTH;
    }
    &positions[..len.min(positions.len())]
}

/// For each target, the number of positions below it.
#[inline]
fn count_below_each(
    positions: &[u64],
    targets: &[u64; TARGETS_AT_ONCE],
) -> [usize; TARGETS_AT_ONCE] {
    let mut counts = [0; TARGETS_AT_ONCE];
    // Each answer is from its count so far up to `open` more.
    let mut open = positions.len();
    while open > 0 {
        let step = open.div_ceil(2);
        for (count, &target) in counts.iter_mut().zip(targets) {
            let is_below = positions[*count + step - 1] < target;
            *count = std::hint::select_unpredictable(is_below, *count + step, *count);
        }
        open -= step;
    }
    counts
}

/// Searches the encoded `child`, a block at a time. Guessing from the values usually finds `target` in the first or
/// second block read. Halving in between bounds the worst case.
fn search(child: &Array, target: u64, greatest: u64, cx: &mut Context) -> Result<Option<Found>> {
    // The blocks that are left, and the positions on either side of them.
    let mut blocks = 0..child.len().div_ceil(BLOCK);
    let mut below = 0;
    let mut above = greatest;
    let mut best = None;
    let mut guesses = 0;
    while !blocks.is_empty() {
        let share = if guesses >= TRUSTED_GUESSES && guesses % 2 == 1 {
            0.5
        } else {
            target.saturating_sub(below) as f64 / above.saturating_sub(below).max(1) as f64
        };
        guesses += 1;
        let block = blocks.start + ((share * blocks.len() as f64) as usize).min(blocks.len() - 1);
        let rows = block * BLOCK..child.len().min((block + 1) * BLOCK);
        let mut positions = Scratch::<u64>::new(rows.len());
        child.read_as(rows.clone().into(), &mut positions, cx)?;

        let at = positions.partition_point(|&position| position < target);
        if at == rows.len() {
            blocks.start = block + 1;
            below = positions[at - 1];
            continue;
        }
        best = Some(Found {
            index: rows.start + at,
            position: positions[at],
        });
        if at > 0 {
            break;
        }
        // The block's first position is the answer, unless an earlier block has one.
        blocks.end = block;
        above = positions[0];
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    /// Seeks in a child that nothing has read yet.
    fn check(all: &[u64], targets: &[usize], greatest: usize) {
        let mut expected = Vec::new();
        for (slot, &target) in targets.iter().enumerate() {
            let index = all.partition_point(|&position| position < target as u64);
            if let Some(&position) = all.get(index) {
                expected.push((slot, index, position));
            }
        }
        let child = Array::from_values(all.to_vec());
        let selection = Selection::from_sorted(targets).unwrap();
        let mut visits = Vec::new();
        let visit = |slot, found: Found| visits.push((slot, found.index, found.position));
        let cx = &mut Context::default();
        Positions::default()
            .seek(&child, selection, greatest, cx, visit)
            .unwrap();
        assert_eq!(visits, expected, "{} positions, {targets:?}", all.len());
    }

    #[test]
    fn seeking_agrees_with_a_binary_search_for_each_target() {
        let random = &mut StdRng::seed_from_u64(1);
        // Only the longest children are searched while they are encoded.
        for len in [0, 1, 17, 1000, 5000, 40_000] {
            let mut all = Vec::new();
            let mut end = 0;
            for _ in 0..len {
                all.push(end as u64);
                end += random.random_range(1..4);
            }
            for count in [1, 2, 3, 4, 15, 16, 17, 100, BLOCK - 1, BLOCK] {
                let mut scattered = rand::seq::index::sample(random, end + BLOCK, count).into_vec();
                scattered.sort_unstable();
                check(&all, &scattered, end);
                let around_the_end = end.saturating_sub(count / 2);
                for start in [0, random.random_range(0..=end), around_the_end, end] {
                    check(&all, &Vec::from_iter(start..start + count), end);
                }
            }
        }
    }
}
