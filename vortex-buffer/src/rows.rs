use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;

use crate::BLOCK;

/// The wanted rows of an array, ascending and without repeats: a range, or a list.
///
/// Cloning, slicing and shifting copy nothing, so one selection serves many columns and chunks.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    list: Option<Arc<Vec<usize>>>,
    /// The part of `list` in use, or without a list the rows themselves.
    part: Range<usize>,
    /// Added to each entry of the list, wrapping.
    shift: usize,
}

/// A borrowed [`Rows`]. A position in it is a *slot*: the place that the row takes in the output.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    list: Option<&'a [usize]>,
    len: usize,
    /// Added to each entry of the list, wrapping, or without a list the first row.
    shift: usize,
}

impl From<Range<usize>> for Rows {
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Self {
            list: None,
            part: range,
            shift: 0,
        }
    }
}

impl Rows {
    /// The rows in `list`, which must be strictly increasing.
    pub fn from_sorted(list: Vec<usize>) -> Self {
        debug_assert!(list.is_sorted_by(|a, b| a < b));
        match Selection::from_sorted(&list).as_range() {
            Some(range) => range.into(),
            None => Self {
                part: 0..list.len(),
                list: Some(Arc::new(list)),
                shift: 0,
            },
        }
    }

    /// The distinct rows among `indices`, and for each index its slot in them. There are no slots where the indices
    /// were strictly increasing already.
    pub fn from_any_order(indices: &[usize]) -> (Self, Option<Vec<u64>>) {
        if indices.is_sorted_by(|a, b| a < b) {
            return (Self::from_sorted(indices.to_vec()), None);
        }
        let mut order: Vec<(usize, usize)> = indices.iter().copied().zip(0..).collect();
        order.sort_unstable();
        let (mut distinct, mut slots) = (Vec::new(), vec![0; indices.len()]);
        for (row, place) in order {
            if distinct.last() != Some(&row) {
                distinct.push(row);
            }
            slots[place] = distinct.len() as u64 - 1;
        }
        (Self::from_sorted(distinct), Some(slots))
    }

    /// A borrowed view, which has the accessors.
    #[inline]
    pub fn selection(&self) -> Selection<'_> {
        match &self.list {
            Some(list) => Selection {
                list: Some(&list[self.part.clone()]),
                len: self.part.len(),
                shift: self.shift,
            },
            None => self.part.clone().into(),
        }
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.part.len()
    }

    /// Whether there are no rows.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.part.is_empty()
    }

    /// The rows in these slots.
    pub fn slice(&self, slots: Range<usize>) -> Self {
        assert!(slots.start <= slots.end && slots.end <= self.len());
        Self {
            part: self.part.start + slots.start..self.part.start + slots.end,
            ..self.clone()
        }
    }

    /// The rows that lie in `range`, counted from its start.
    pub fn within(&self, range: Range<usize>) -> Self {
        let inside = self.slice(self.selection().slots_in(range.clone()));
        if inside.is_empty() {
            Self::default()
        } else {
            inside.shifted(range.start.wrapping_neg())
        }
    }

    /// Each row plus `by`, wrapping.
    pub fn shifted(mut self, by: usize) -> Self {
        match self.list {
            Some(_) => self.shift = self.shift.wrapping_add(by),
            None => self.part = self.part.start.wrapping_add(by)..self.part.end.wrapping_add(by),
        }
        self
    }

    /// The rows in the slots that `slots` names.
    pub fn select(&self, slots: &Self) -> Self {
        let own = self.selection();
        match (own.as_range(), slots.selection().as_range()) {
            (_, Some(range)) => self.slice(range),
            (Some(range), None) => slots.clone().shifted(range.start),
            (None, None) => {
                Self::from_sorted(slots.selection().iter().map(|slot| own.get(slot)).collect())
            }
        }
    }

    /// The rows whose slot is set in `keep`.
    pub fn filter(&self, keep: &BooleanBuffer) -> Self {
        assert_eq!(keep.len(), self.len());
        let kept = keep.count_set_bits();
        if kept == self.len() {
            return self.clone();
        }
        let (own, mut list) = (self.selection(), Vec::with_capacity(kept));
        for (index, word) in keep.bit_chunks().iter_padded().enumerate() {
            if let (u64::MAX, None) = (word, own.list) {
                list.extend(own.get(index * 64)..own.get(index * 64) + 64);
                continue;
            }
            let mut rest = word;
            list.extend((0..word.count_ones()).map(|_| {
                let slot = index * 64 + rest.trailing_zeros() as usize;
                rest &= rest - 1;
                own.get(slot)
            }));
        }
        Self::from_sorted(list)
    }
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
    /// The rows in `list`, which must be strictly increasing.
    #[inline]
    pub fn from_sorted(list: &'a [usize]) -> Self {
        Self {
            list: Some(list),
            len: list.len(),
            shift: 0,
        }
    }

    /// An owned copy.
    pub fn to_rows(self) -> Rows {
        self.as_range()
            .map_or_else(|| Rows::from_sorted(self.iter().collect()), Rows::from)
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
        self.list
            .map_or(slot, |list| list[slot])
            .wrapping_add(self.shift)
    }

    /// The rows in order.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = usize> + Clone {
        (0..self.len).map(move |slot| self.get(slot))
    }

    /// The smallest range that holds the rows.
    #[inline]
    pub fn span(self) -> Range<usize> {
        if self.is_empty() {
            0..0
        } else {
            self.get(0)..self.get(self.len - 1) + 1
        }
    }

    /// The rows as a range, if they have no gaps.
    #[inline]
    pub fn as_range(self) -> Option<Range<usize>> {
        Some(self.span()).filter(|span| span.len() == self.len)
    }

    /// The rows in these slots.
    #[inline]
    pub fn slice(self, slots: Range<usize>) -> Self {
        match self.list {
            Some(list) => Self {
                len: slots.len(),
                list: Some(&list[slots]),
                shift: self.shift,
            },
            None => Self {
                list: None,
                len: slots.len(),
                shift: self.shift.wrapping_add(slots.start),
            },
        }
    }

    /// Each row plus `by`, wrapping.
    #[inline]
    pub fn shifted(self, by: usize) -> Self {
        Self {
            shift: self.shift.wrapping_add(by),
            ..self
        }
    }

    /// Each row less `origin`, which must not exceed the first.
    #[inline]
    pub fn counted_from(self, origin: usize) -> Self {
        self.shifted(origin.wrapping_neg())
    }

    /// The number of rows below `row`.
    #[inline]
    pub fn count_below(self, row: usize) -> usize {
        match self.list {
            Some(list) => list.partition_point(|entry| entry.wrapping_add(self.shift) < row),
            None => row.saturating_sub(self.shift).min(self.len),
        }
    }

    /// The slots of the rows that lie in `range`.
    #[inline]
    fn slots_in(self, range: Range<usize>) -> Range<usize> {
        self.count_below(range.start)..self.count_below(range.end.max(range.start))
    }

    /// Cuts the rows into groups. `group_len` gets the rows that are left, and says how many of them, at least one,
    /// form the next group. Each group comes with its slots.
    #[inline]
    pub fn groups(
        self,
        mut group_len: impl FnMut(Self) -> usize,
    ) -> impl Iterator<Item = (Range<usize>, Self)> {
        let mut done = 0;
        std::iter::from_fn(move || {
            let start = done;
            (start < self.len).then(|| {
                done += group_len(self.slice(start..self.len));
                (start..done, self.slice(start..done))
            })
        })
    }

    /// Groups of at most one block. A range is cut at multiples of the block size, where stored blocks end too.
    #[inline]
    pub fn blocks(self) -> impl Iterator<Item = (Range<usize>, Self)> {
        self.groups(|rest| match rest.len > BLOCK {
            true => rest.count_below(rest.get(BLOCK) / BLOCK * BLOCK),
            false => rest.len,
        })
    }

    /// Groups that each lie in one stored block, with the block's number, and with rows counted from its start.
    #[inline]
    pub fn by_stored_block(self) -> impl Iterator<Item = (usize, Range<usize>, Self)> {
        self.groups(|rest| {
            rest.slice(0..rest.len.min(BLOCK))
                .count_below((rest.get(0) / BLOCK + 1) * BLOCK)
        })
        .map(|(slots, group)| {
            let block = group.get(0) / BLOCK;
            (block, slots, group.counted_from(block * BLOCK))
        })
    }

    /// Groups in which neighbours are at most `gap` rows apart.
    #[inline]
    pub fn clusters(self, gap: usize) -> impl Iterator<Item = (Range<usize>, Self)> {
        self.groups(move |rest| match rest.span().len() - rest.len < gap {
            true => rest.len,
            false => (1..rest.len)
                .find(|&slot| rest.get(slot) - rest.get(slot - 1) > gap)
                .unwrap_or(rest.len),
        })
    }

    /// Copies `values[row]` of each row to `out`.
    #[inline]
    pub fn copy<T: Copy>(self, values: &[T], out: &mut [T]) {
        match (self.as_range(), self.list) {
            (None, Some(list)) => {
                let value = |entry: &usize| values[entry.wrapping_add(self.shift)];
                let ((groups, rest), (outs, out_rest)) =
                    (list.as_chunks::<16>(), out.as_chunks_mut::<16>());
                for (out, group) in outs.iter_mut().zip(groups) {
                    match values[group[0].wrapping_add(self.shift)..].first_chunk() {
                        Some(run) if group[15] - group[0] == 15 => *out = *run,
                        _ => out
                            .iter_mut()
                            .zip(group)
                            .for_each(|(out, entry)| *out = value(entry)),
                    }
                }
                out_rest
                    .iter_mut()
                    .zip(rest)
                    .for_each(|(out, entry)| *out = value(entry));
            }
            _ => out.copy_from_slice(&values[self.span()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(rows: &Rows) -> Vec<usize> {
        rows.selection().iter().collect()
    }

    #[test]
    fn selections_compose() {
        let rows = Rows::from_sorted(vec![3, 5, 9, 10, 40]);
        assert_eq!(listed(&rows.within(5..40)), [0, 4, 5]);
        assert_eq!(
            listed(&rows.select(&Rows::from_sorted(vec![0, 2, 4]))),
            [3, 9, 40]
        );
        assert_eq!(
            listed(&Rows::from(10..60).select(&rows)),
            [13, 15, 19, 20, 50]
        );
        assert_eq!(
            listed(&rows.filter(&[true, false, false, true, false].into_iter().collect())),
            [3, 10]
        );
        let (distinct, slots) = Rows::from_any_order(&[7, 2, 7]);
        assert_eq!(
            (listed(&distinct), slots),
            (vec![2, 7], Some(vec![1, 0, 1]))
        );
    }

    #[test]
    fn blocks_cover_the_rows_once() {
        for rows in [
            Rows::from(1000..5000),
            Rows::from_sorted((0..9000).filter(|row| row % 7 != 3).collect()),
        ] {
            let blocks: Vec<_> = rows.selection().blocks().map(|(_, block)| block).collect();
            assert!(
                blocks
                    .iter()
                    .all(|block| (1..=BLOCK).contains(&block.len()))
            );
            assert_eq!(
                blocks
                    .iter()
                    .flat_map(|block| block.iter())
                    .collect::<Vec<_>>(),
                listed(&rows)
            );
        }
    }
}
