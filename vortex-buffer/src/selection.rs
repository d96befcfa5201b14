//! A borrowed selection of rows, and the ways to cut it into groups.

use std::ops::Range;

use crate::block::BLOCK;
use crate::ensure;
use crate::error::Result;

/// A borrowed [`Rows`](crate::Rows). A position in it is a *slot*: the place that the row takes in the output.
///
/// Like a slice, it panics when it is asked for a slot that it lacks.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    list: Option<&'a [usize]>,
    len: usize,
    /// Added to each entry of the list, or without a list the first row. It wraps, and so can subtract too.
    shift: usize,
}

impl From<Range<usize>> for Selection<'_> {
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Self {
            list: None,
            len: range.len(),
            shift: range.start,
        }
    }
}

impl<'a> Selection<'a> {
    /// The rows in `list`, if it is strictly increasing.
    pub fn from_sorted(list: &'a [usize]) -> Result<Self> {
        ensure!(
            list.is_sorted_by(|a, b| a < b),
            Invalid,
            "the rows are not strictly increasing"
        );
        Ok(Self::from_sorted_unchecked(list))
    }

    /// The rows in `list`, which is assumed to be strictly increasing. If it is not, reads give wrong rows or panic.
    #[inline]
    pub fn from_sorted_unchecked(list: &'a [usize]) -> Self {
        Self::from_shifted_list(list, 0)
    }

    #[inline]
    pub(crate) fn from_shifted_list(list: &'a [usize], shift: usize) -> Self {
        Self {
            list: Some(list),
            len: list.len(),
            shift,
        }
    }

    /// The number of rows.
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The row in `slot`.
    #[inline]
    pub fn get(self, slot: usize) -> usize {
        assert!(slot < self.len, "a slot past the end of a selection");
        self.get_in_bounds(slot)
    }

    /// [`Selection::get`] for a loop that has no other slots, and would pay for the check on each row.
    #[inline]
    pub(crate) fn get_in_bounds(self, slot: usize) -> usize {
        let entry = self.list.map_or(slot, |list| list[slot]);
        entry.wrapping_add(self.shift)
    }

    /// The greatest row.
    #[inline]
    pub fn last(self) -> Option<usize> {
        Some(self.get(self.len.checked_sub(1)?))
    }

    /// The rows in order.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = usize> + Clone {
        (0..self.len).map(move |slot| self.get_in_bounds(slot))
    }

    /// The smallest range that holds the rows. No range holds row `usize::MAX`, which no array has: the span then ends
    /// there.
    #[inline]
    pub fn span(self) -> Range<usize> {
        match self.last() {
            Some(last) => self.get(0)..last.saturating_add(1),
            None => 0..0,
        }
    }

    /// The rows as a range, if they make one.
    #[inline]
    pub fn as_range(self) -> Option<Range<usize>> {
        let Some(last) = self.last() else {
            return Some(0..0);
        };
        let span = self.get(0)..last.checked_add(1)?;
        (span.len() == self.len).then_some(span)
    }

    /// The rows in these slots.
    #[inline]
    pub fn slice(self, slots: Range<usize>) -> Self {
        if let Some(list) = self.list {
            return Self::from_shifted_list(&list[slots], self.shift);
        }
        assert!(
            slots.start <= slots.end && slots.end <= self.len,
            "slots outside a selection"
        );
        Self {
            list: None,
            len: slots.len(),
            shift: self.shift.wrapping_add(slots.start),
        }
    }

    /// Each row plus `by`. It panics if a sum reaches `usize::MAX`.
    #[inline]
    pub fn shifted(self, by: usize) -> Self {
        assert!(
            by == 0 || self.last().is_none_or(|last| last < usize::MAX - by),
            "a shifted row overflows"
        );
        Self {
            shift: self.shift.wrapping_add(by),
            ..self
        }
    }

    /// Each row less `origin`. It panics if a row lies before that.
    #[inline]
    pub fn counted_from(self, origin: usize) -> Self {
        assert!(
            self.is_empty() || origin <= self.get(0),
            "a row lies before its origin"
        );
        Self {
            shift: self.shift.wrapping_sub(origin),
            ..self
        }
    }

    #[inline]
    pub(crate) fn shift(self) -> usize {
        self.shift
    }

    /// The number of rows below `row`.
    #[inline]
    pub fn count_below(self, row: usize) -> usize {
        match self.list {
            // Often all are, as when rows are cut at the end of the only chunk that they lie in.
            Some([.., last]) if last.wrapping_add(self.shift) < row => self.len,
            Some(list) => list.partition_point(|entry| entry.wrapping_add(self.shift) < row),
            None => row.saturating_sub(self.shift).min(self.len),
        }
    }

    /// Cuts the rows into groups. `group_len` gets the rows that are left, and says how many of them form the next
    /// group. A group has at least one row whatever it says, so the groups always end. Each comes with its slots.
    #[inline]
    pub fn groups(
        self,
        mut group_len: impl FnMut(Self) -> usize,
    ) -> impl Iterator<Item = (Range<usize>, Self)> {
        let mut done = 0;
        std::iter::from_fn(move || {
            if done == self.len {
                return None;
            }
            let start = done;
            let rest = self.slice(start..self.len);
            done += group_len(rest).clamp(1, rest.len);
            Some((start..done, self.slice(start..done)))
        })
    }

    /// Groups of at most one block. A range is cut at multiples of the block size, where stored blocks end too.
    #[inline]
    pub fn blocks(self) -> impl Iterator<Item = (Range<usize>, Self)> {
        self.groups(|rest| {
            if rest.len <= BLOCK {
                return rest.len;
            }
            let first_left_out = rest.get(BLOCK);
            rest.slice(0..BLOCK)
                .count_below(first_left_out / BLOCK * BLOCK)
        })
    }

    /// Groups that each lie in one stored block, with the block's number, and with rows counted from its start.
    #[inline]
    pub fn by_stored_block(self) -> impl Iterator<Item = (usize, Range<usize>, Self)> {
        let groups = self.groups(|rest| {
            let block_end = (rest.get(0) / BLOCK + 1).saturating_mul(BLOCK);
            rest.slice(0..rest.len.min(BLOCK)).count_below(block_end)
        });
        groups.map(|(slots, group)| {
            let block = group.get(0) / BLOCK;
            (block, slots, group.counted_from(block * BLOCK))
        })
    }

    /// Groups in which neighbours are at most `gap` rows apart.
    #[inline]
    pub fn clusters(self, gap: usize) -> impl Iterator<Item = (Range<usize>, Self)> {
        self.groups(move |rest| {
            // If few rows are left out in all, there is no need to look at each gap.
            let last_slot = rest.len - 1;
            let left_out = rest.get(last_slot) - rest.get(0) - last_slot;
            if left_out < gap {
                return rest.len;
            }
            let follows_a_gap = |&slot: &usize| rest.get(slot) - rest.get(slot - 1) > gap;
            (1..rest.len).find(follows_a_gap).unwrap_or(rest.len)
        })
    }

    /// Copies `values[row]` of each row to `out`, which has a slot for each.
    #[inline]
    pub fn copy<T: Copy>(self, values: &[T], out: &mut [T]) {
        /// A filter that keeps most rows leaves long runs. This many rows are tested for being one, and copied at once.
        const RUN: usize = 16;

        let (None, Some(list)) = (self.as_range(), self.list) else {
            out.copy_from_slice(&values[self.span()]);
            return;
        };
        assert_eq!(out.len(), list.len(), "one slot for each row");
        let copy_each = |entries: &[usize], out: &mut [T]| {
            for (out, entry) in out.iter_mut().zip(entries) {
                *out = values[entry.wrapping_add(self.shift)];
            }
        };
        let (groups, rest) = list.as_chunks::<RUN>();
        let (out_groups, out_rest) = out.as_chunks_mut::<RUN>();
        for (out, group) in out_groups.iter_mut().zip(groups) {
            match values[group[0].wrapping_add(self.shift)..].first_chunk() {
                Some(run) if group[RUN - 1] - group[0] == RUN - 1 => *out = *run,
                _ => copy_each(group, out),
            }
        }
        copy_each(rest, out_rest);
    }
}
