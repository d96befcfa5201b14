//! One order that agrees with many partial ones.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashSet;
use itertools::Itertools;
use vortex_buffer::{Result, ensure};

/// What is known of the order of some values, which are numbered from zero.
///
/// Every known pair is kept, and not only one order that fits so far: after `a < c` and `b < c`, either of `a` and
/// `b` may still turn out to be the first.
#[derive(Debug, Default)]
pub(super) struct Precedence {
    /// Each pair is a value and one that comes after it.
    pairs: HashSet<(usize, usize)>,
    /// Each value's place in an order that agrees with all pairs.
    places: Vec<usize>,
}

impl Precedence {
    /// Notes that `sequence` is in order, of `len` values in all. It fails if that contradicts what is known.
    pub fn add(&mut self, sequence: impl Iterator<Item = usize>, len: usize) -> Result<()> {
        self.places.extend(self.places.len()..len);
        let mut still_agrees = true;
        for (earlier, later) in sequence.unique().tuple_windows() {
            self.pairs.insert((earlier, later));
            still_agrees &= self.places[earlier] < self.places[later];
        }
        if !still_agrees {
            for (place, value) in self.order(len)?.into_iter().enumerate() {
                self.places[value] = place;
            }
        }
        Ok(())
    }

    /// The values `0..len` in an order that agrees with all pairs. Where there is a choice, lower numbers go first.
    pub fn order(&self, len: usize) -> Result<Vec<usize>> {
        let mut successors = vec![Vec::new(); len];
        let mut waits_for = vec![0usize; len];
        for &(earlier, later) in &self.pairs {
            successors[earlier].push(later);
            waits_for[later] += 1;
        }
        // A topological sort: a value is ready once all that come before it are placed. Those in a circle never are.
        let mut ready: BinaryHeap<_> = (0..len)
            .filter(|&value| waits_for[value] == 0)
            .map(Reverse)
            .collect();
        let mut order = Vec::with_capacity(len);
        while let Some(Reverse(value)) = ready.pop() {
            order.push(value);
            for &later in &successors[value] {
                waits_for[later] -= 1;
                if waits_for[later] == 0 {
                    ready.push(Reverse(later));
                }
            }
        }
        ensure!(
            order.len() == len,
            Invalid,
            "the order of the categories contradicts an earlier one"
        );
        Ok(order)
    }
}
