//! Sets of ordered values, which is what most filters on one column come to.

use std::borrow::Borrow;
use std::ops::Range;

use itertools::Itertools;

/// A set of ordered values: any union of half-open intervals.
///
/// It is a list of *edges*, at each of which membership flips. A comparison, a prefix and an IN list of any size are
/// all one such set, and so are their ANDs, ORs and NOTs.
///
/// ```
/// use vortex_array::filter::IntervalSet;
///
/// let teens = IntervalSet::from_ranges(vec![13..20]);
/// let minors = IntervalSet::at_least(18).complement();
/// let both = teens.intersection(&minors);
/// assert_eq!(both.edges(), [13, 18]);
/// assert!(both.contains(&17) && !both.contains(&18));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IntervalSet<K> {
    starts_inside: bool,
    edges: Vec<K>,
}

impl<K: Ord + Clone> IntervalSet<K> {
    /// The set that holds the values below the first edge if `starts_inside`, and flips at each edge. The edges must
    /// not decrease, and equal neighbours cancel.
    pub fn from_edges(starts_inside: bool, edges: impl IntoIterator<Item = K>) -> Self {
        let mut kept: Vec<K> = Vec::new();
        for edge in edges {
            debug_assert!(kept.last().is_none_or(|last| *last <= edge));
            if kept.last() == Some(&edge) {
                kept.pop();
            } else {
                kept.push(edge);
            }
        }
        Self {
            starts_inside,
            edges: kept,
        }
    }

    /// Every value, or none.
    pub fn uniform(inside: bool) -> Self {
        Self::from_edges(inside, [])
    }

    /// The values from `edge` on.
    pub fn at_least(edge: K) -> Self {
        Self::from_edges(false, [edge])
    }

    /// The union of `ranges`, which may come in any order and overlap.
    pub fn from_ranges(mut ranges: Vec<Range<K>>) -> Self {
        ranges.retain(|range| range.start < range.end);
        ranges.sort_unstable_by(|left, right| left.start.cmp(&right.start));
        let mut edges: Vec<K> = Vec::with_capacity(2 * ranges.len());
        for range in ranges {
            match edges.last_mut() {
                // It touches the last interval, which it may lengthen.
                Some(end) if range.start <= *end => {
                    if range.end > *end {
                        *end = range.end;
                    }
                }
                _ => edges.extend([range.start, range.end]),
            }
        }
        edges.shrink_to_fit();
        Self {
            starts_inside: false,
            edges,
        }
    }

    /// Whether the values below the first edge are in the set.
    pub fn starts_inside(&self) -> bool {
        self.starts_inside
    }

    /// The values at which membership flips, in increasing order.
    pub fn edges(&self) -> &[K] {
        &self.edges
    }

    /// The other values.
    pub fn complement(self) -> Self {
        Self {
            starts_inside: !self.starts_inside,
            ..self
        }
    }

    /// The values in both.
    pub fn intersection(&self, other: &Self) -> Self {
        let mut in_ours = self.starts_inside;
        let mut in_theirs = other.starts_inside;
        let starts_inside = in_ours && in_theirs;
        // Walks both lists of edges in order, and keeps those at which being in both changes.
        let mut edges = Vec::with_capacity(self.edges.len() + other.edges.len());
        for edge in self.edges.iter().merge_join_by(&other.edges, Ord::cmp) {
            let was_in_both = in_ours && in_theirs;
            in_ours ^= edge.has_left();
            in_theirs ^= edge.has_right();
            if was_in_both != (in_ours && in_theirs) {
                edges.push(edge.into_left().clone());
            }
        }
        Self {
            starts_inside,
            edges,
        }
    }

    /// The values in either.
    pub fn union(self, other: Self) -> Self {
        self.complement()
            .intersection(&other.complement())
            .complement()
    }

    /// Whether `value` is in the set.
    #[inline]
    pub fn contains<Q: Ord + ?Sized>(&self, value: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.is_inside_after(self.edges_up_to(value))
    }

    /// The set as seen between two inclusive bounds, where `None` is no bound: whether `min` is in it, and the edges
    /// above `min` up to `max`. Without such edges, all values between the bounds share that answer.
    pub fn between<Q: Ord + ?Sized>(&self, min: Option<&Q>, max: Option<&Q>) -> (bool, &[K])
    where
        K: Borrow<Q>,
    {
        let first = min.map_or(0, |min| self.edges_up_to(min));
        let end = max.map_or(self.edges.len(), |max| self.edges_up_to(max));
        // Bounds come from files, and may be the wrong way round.
        let edges = &self.edges[first..end.max(first)];
        (self.is_inside_after(first), edges)
    }

    /// The number of edges that are not above `value`.
    #[inline]
    fn edges_up_to<Q: Ord + ?Sized>(&self, value: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.edges.partition_point(|edge| edge.borrow() <= value)
    }

    #[inline]
    fn is_inside_after(&self, flips: usize) -> bool {
        self.starts_inside ^ (flips % 2 == 1)
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn random_ranges(rng: &mut StdRng) -> Vec<Range<i32>> {
        (0..rng.random_range(0..4))
            .map(|_| rng.random_range(0..12)..rng.random_range(0..12))
            .collect()
    }

    #[test]
    fn set_operations_agree_with_membership() {
        let mut rng = StdRng::seed_from_u64(3);
        for _ in 0..500 {
            let included = random_ranges(&mut rng);
            let excluded = random_ranges(&mut rng);
            let a = IntervalSet::from_ranges(included.clone());
            let b = IntervalSet::from_ranges(excluded.clone()).complement();
            for value in -1..13 {
                let in_a = included.iter().any(|range| range.contains(&value));
                let in_b = !excluded.iter().any(|range| range.contains(&value));
                assert_eq!(a.intersection(&b).contains(&value), in_a && in_b);
                assert_eq!(a.clone().union(b.clone()).contains(&value), in_a || in_b);

                let (inside, edges) = a.between(Some(&value), Some(&(value + 2)));
                let is_uniform = (1..=2).all(|step| a.contains(&(value + step)) == in_a);
                assert_eq!(inside, in_a);
                assert_eq!(edges.is_empty(), is_uniform);
            }
        }
    }
}
