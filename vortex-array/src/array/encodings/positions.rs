//! Searching a strictly increasing child: the ends of runs, or the rows of patches.

use std::sync::OnceLock;

use arrow_buffer::ScalarBuffer;
use vortex_buffer::{BLOCK, Error, Result, Scratch, Selection, error};
use vortex_codec::vectorized;

use crate::array::Array;
use crate::context::Context;

/// This many positions are compared with a target at once.
const NEAR: usize = 16;
/// A search of the encoded child usually reads no more blocks than this.
const BLOCKS_PER_SEARCH: usize = 2;
/// After this many guesses from the values, every other guess is the middle.
const TRUSTED_GUESSES: usize = 3;

/// The child decoded and checked, once something has needed all of it.
#[derive(Clone, Debug, Default)]
pub(super) struct Positions(OnceLock<ScalarBuffer<u64>>);

/// The first position that is not below some target.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub(super) index: usize,
    pub(super) position: u64,
}

fn out_of_order() -> Error {
    error!(Corrupt, "run ends or patch positions out of order")
}

impl Positions {
    pub(super) fn all(&self, child: &Array, cx: &mut Context) -> Result<&[u64]> {
        if let Some(all) = self.0.get() {
            return Ok(all);
        }
        let all = child.integers::<u64>((0..child.len()).into(), cx)?;
        let all = all.into_values();
        let later = all.get(1..).unwrap_or_default();
        // Without an early exit the comparisons vectorise.
        let increasing = vectorized!(
            all.iter()
                .zip(later)
                .fold(true, |so_far, (a, b)| so_far & (a < b))
        );
        if !increasing {
            return Err(out_of_order());
        }
        Ok(self.0.get_or_init(|| all))
    }

    /// Whether these rows are so few that searching the encoded child for each beats decoding it.
    pub(super) fn are_few(&self, child: &Array, rows: Selection<'_>) -> bool {
        self.0.get().is_none() && rows.len() * BLOCKS_PER_SEARCH * BLOCK < child.len()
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

/// [`Positions::seek`] in one pass over `all` the positions.
#[inline]
fn seek_decoded(all: &[u64], targets: Selection<'_>, mut visit: impl FnMut(usize, Found)) {
    let mut index = 0;
    vectorized!(for (slot, target) in targets.iter().enumerate() {
        let is_below = |&position: &u64| position < target as u64;
        let rest = &all[index..];
        index += match rest.first_chunk::<NEAR>() {
            // Neighbouring targets are usually close, and counting has no branch to mispredict.
            Some(near) if !is_below(&near[NEAR - 1]) => {
                near.iter().filter(|position| is_below(position)).count()
            }
            _ => rest.partition_point(is_below),
        };
        let Some(&position) = all.get(index) else {
            break;
        };
        visit(slot, Found { index, position });
    });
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
