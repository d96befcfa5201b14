//! Searching a strictly increasing child: the ends of runs, or the rows of patches.

use std::sync::OnceLock;

use arrow_buffer::ScalarBuffer;
use vortex_buffer::{BLOCK, Result, Scratch, Selection, ensure};
use vortex_codec::vectorized;

use crate::{Array, Context};

/// This many positions are compared with a target at once.
const NEAR: usize = 16;

/// The child decoded and checked, once something has needed all of it.
#[derive(Clone, Debug, Default)]
pub(super) struct Positions(OnceLock<ScalarBuffer<u64>>);

impl Positions {
    pub(super) fn all(&self, child: &Array, cx: &mut Context) -> Result<&[u64]> {
        if let Some(all) = self.0.get() {
            return Ok(all);
        }
        let all = child
            .integers::<u64>((0..child.len()).into(), cx)?
            .into_values();
        let later = all.get(1..).unwrap_or_default();
        let increasing = vectorized!(
            all.iter()
                .zip(later)
                .fold(true, |so_far, (a, b)| so_far & (a < b))
        );
        ensure!(
            increasing,
            Corrupt,
            "run ends or patch positions out of order"
        );
        Ok(self.0.get_or_init(|| all))
    }

    /// Whether these rows are so few that searching the encoded child for each beats decoding it.
    pub(super) fn are_few(&self, child: &Array, rows: Selection<'_>) -> bool {
        self.0.get().is_none() && rows.len() * 2 * BLOCK < child.len()
    }

    /// Calls `found` for each target with its slot, and the index and value of the first position that is not below
    /// it. It stops at the first target that has none. The indices never decrease.
    pub(super) fn seek(
        &self,
        child: &Array,
        targets: Selection<'_>,
        greatest: usize,
        cx: &mut Context,
        mut found: impl FnMut(usize, usize, u64),
    ) -> Result<()> {
        let mut index = 0;
        if self.are_few(child, targets) {
            for (slot, target) in targets.iter().enumerate() {
                let Some((at, position)) = search(child, target as u64, greatest as u64, cx)?
                else {
                    break;
                };
                ensure!(
                    at >= index,
                    Corrupt,
                    "run ends or patch positions out of order"
                );
                index = at;
                found(slot, at, position);
            }
            return Ok(());
        }
        let all = self.all(child, cx)?;
        vectorized!(for (slot, target) in targets.iter().enumerate() {
            let below = |&position: &u64| position < target as u64;
            // Neighbouring targets are usually close, and counting has no branch to mispredict.
            let near = all[index..]
                .first_chunk::<NEAR>()
                .filter(|near| !below(&near[NEAR - 1]));
            index += match near {
                Some(near) => near.iter().filter(|position| below(position)).count(),
                None => all[index..].partition_point(below),
            };
            let Some(&position) = all.get(index) else {
                break;
            };
            found(slot, index, position);
        });
        Ok(())
    }
}

/// The index and value of the first position that is not below `target`. Guessing from the values usually finds it in
/// the first or second block read. Every other guess is the middle, which bounds the worst case.
fn search(
    child: &Array,
    target: u64,
    greatest: u64,
    cx: &mut Context,
) -> Result<Option<(usize, u64)>> {
    let (mut blocks, mut values, mut best) = (0..child.len().div_ceil(BLOCK), (0, greatest), None);
    for attempt in 0.. {
        if blocks.is_empty() {
            break;
        }
        let share = match attempt {
            3.. if attempt % 2 == 1 => 0.5,
            _ => {
                target.saturating_sub(values.0) as f64
                    / values.1.saturating_sub(values.0).max(1) as f64
            }
        };
        let block = blocks.start + ((share * blocks.len() as f64) as usize).min(blocks.len() - 1);
        let rows = block * BLOCK..child.len().min((block + 1) * BLOCK);
        let mut positions = Scratch::<u64>::new(rows.len());
        child.read_as(rows.clone().into(), &mut positions, cx)?;
        match positions.partition_point(|&position| position < target) {
            at if at == rows.len() => (blocks.start, values.0) = (block + 1, positions[at - 1]),
            0 => {
                (blocks.end, values.1, best) =
                    (block, positions[0], Some((rows.start, positions[0])))
            }
            at => return Ok(Some((rows.start + at, positions[at]))),
        }
    }
    Ok(best)
}
