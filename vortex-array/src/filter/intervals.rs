use std::borrow::Borrow;
use std::ops::Range;

use itertools::{EitherOrBoth, Itertools};

/// A set of ordered values: any union of half-open intervals.
///
/// It is a list of *edges*, at each of which membership flips. A comparison, a prefix and an IN list of any size are
/// all one such set, and so are their ANDs, ORs and NOTs.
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
            if kept.pop_if(|last| *last == edge).is_none() {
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
        let apart = ranges
            .into_iter()
            .coalesce(|left, right| match right.start <= left.end {
                true => Ok(left.start..left.end.max(right.end)),
                false => Err((left, right)),
            });
        Self {
            starts_inside: false,
            edges: apart.flat_map(|range| [range.start, range.end]).collect(),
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
        let (mut left, mut right) = (self.starts_inside, other.starts_inside);
        let starts_inside = left && right;
        let edges = self
            .edges
            .iter()
            .merge_join_by(&other.edges, Ord::cmp)
            .filter_map(|edge| {
                let before = left && right;
                (left, right) = (left ^ edge.has_left(), right ^ edge.has_right());
                let (EitherOrBoth::Both(edge, _)
                | EitherOrBoth::Left(edge)
                | EitherOrBoth::Right(edge)) = edge;
                (before != (left && right)).then(|| edge.clone())
            });
        Self {
            starts_inside,
            edges: edges.collect(),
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
        self.starts_inside ^ (self.edges.partition_point(|edge| edge.borrow() <= value) % 2 == 1)
    }

    /// The set as seen between two inclusive bounds, where `None` is no bound: whether `min` is in it, and the edges
    /// above `min` up to `max`. Without such edges, all values between the bounds share that answer.
    pub fn between<Q: Ord + ?Sized>(&self, min: Option<&Q>, max: Option<&Q>) -> (bool, &[K])
    where
        K: Borrow<Q>,
    {
        let below = |bound: &Q| self.edges.partition_point(|edge| edge.borrow() <= bound);
        let first = min.map_or(0, below);
        (
            self.starts_inside ^ (first % 2 == 1),
            &self.edges[first..max.map_or(self.edges.len(), below).max(first)],
        )
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn set_operations_agree_with_membership() {
        let mut rng = StdRng::seed_from_u64(3);
        for _ in 0..500 {
            let mut random = || {
                (0..rng.random_range(0..4))
                    .map(|_| rng.random_range(0..12)..rng.random_range(0..12))
                    .collect_vec()
            };
            let (left, right): (Vec<Range<i32>>, _) = (random(), random());
            let (a, b) = (
                IntervalSet::from_ranges(left.clone()),
                IntervalSet::from_ranges(right.clone()).complement(),
            );
            for value in -1..13 {
                let (in_a, in_b) = (
                    left.iter().any(|r| r.contains(&value)),
                    !right.iter().any(|r| r.contains(&value)),
                );
                assert_eq!(a.intersection(&b).contains(&value), in_a && in_b);
                assert_eq!(a.clone().union(b.clone()).contains(&value), in_a || in_b);
                let (inside, edges) = a.between(Some(&value), Some(&(value + 2)));
                assert_eq!(
                    (inside, edges.is_empty()),
                    (in_a, (1..=2).all(|by| a.contains(&(value + by)) == in_a))
                );
            }
        }
    }
}
