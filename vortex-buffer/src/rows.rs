//! An owned selection of rows.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;

use crate::error::Result;
use crate::selection::Selection;

/// The wanted rows of an array, ascending and without repeats: a range, or a list.
///
/// Cloning, slicing and shifting copy nothing, so one selection serves many columns and chunks. A position in it is a
/// *slot*. Like a slice, it panics when it is asked for a slot that it lacks.
///
/// ```
/// use vortex_buffer::Rows;
///
/// let rows = Rows::from_sorted(vec![3, 5, 9, 40])?;
/// assert_eq!(rows.selection().get(2), 9);
///
/// // The part that falls in a chunk of rows 5 to 19, counted from the chunk's start.
/// assert!(rows.within(5..20).selection().iter().eq([0, 4]));
///
/// assert!(Rows::from_sorted(vec![5, 3]).is_err());
/// # Ok::<(), vortex_buffer::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Rows {
    list: Option<Arc<Vec<usize>>>,
    /// The part of `list` in use, or without a list the rows themselves.
    part: Range<usize>,
    /// Added to each entry of the list. It wraps, and so can subtract too.
    shift: usize,
}

impl From<Range<usize>> for Rows {
    /// A range that runs backwards has no rows.
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Self {
            list: None,
            part: range.start..range.end.max(range.start),
            shift: 0,
        }
    }
}

impl Selection<'_> {
    /// An owned copy.
    pub fn to_rows(self) -> Rows {
        match self.as_range() {
            Some(range) => range.into(),
            None => Rows::from_sorted_unchecked(self.iter().collect()),
        }
    }
}

impl Rows {
    /// The rows in `list`, if it is strictly increasing.
    pub fn from_sorted(list: Vec<usize>) -> Result<Self> {
        Selection::from_sorted(&list)?;
        Ok(Self::from_sorted_unchecked(list))
    }

    /// The rows in `list`, which is assumed to be strictly increasing. If it is not, reads give wrong rows or panic.
    pub fn from_sorted_unchecked(list: Vec<usize>) -> Self {
        debug_assert!(list.is_sorted_by(|a, b| a < b));
        match Selection::from_sorted_unchecked(&list).as_range() {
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
            return (Self::from_sorted_unchecked(indices.to_vec()), None);
        }
        let mut rows_and_places: Vec<(usize, usize)> = indices.iter().copied().zip(0..).collect();
        rows_and_places.sort_unstable_by_key(|&(row, _)| row);
        let mut distinct = Vec::with_capacity(indices.len());
        let mut slots = vec![0; indices.len()];
        for (row, place) in rows_and_places {
            if distinct.last() != Some(&row) {
                distinct.push(row);
            }
            slots[place] = distinct.len() as u64 - 1;
        }
        (Self::from_sorted_unchecked(distinct), Some(slots))
    }

    /// A borrowed view, which has the accessors.
    #[inline]
    pub fn selection(&self) -> Selection<'_> {
        match &self.list {
            Some(list) => Selection::from_shifted_list(&list[self.part.clone()], self.shift),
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
        assert!(
            slots.start <= slots.end && slots.end <= self.len(),
            "slots outside a selection"
        );
        Self {
            part: self.part.start + slots.start..self.part.start + slots.end,
            ..self.clone()
        }
    }

    /// The rows that lie in `range`, counted from its start.
    pub fn within(&self, range: Range<usize>) -> Self {
        let first = self.selection().count_below(range.start);
        let end = self.selection().count_below(range.end);
        if end <= first {
            return Self::default();
        }
        self.slice(first..end).counted_from(range.start)
    }

    /// Each row plus `by`. It panics if a sum reaches `usize::MAX`.
    pub fn shifted(self, by: usize) -> Self {
        let shift = self.selection().shifted(by).shift();
        self.with_shift(shift)
    }

    /// Each row less `origin`. It panics if a row lies before that.
    pub fn counted_from(self, origin: usize) -> Self {
        let shift = self.selection().counted_from(origin).shift();
        self.with_shift(shift)
    }

    /// Takes over the shift of a [`Selection`], which for a range is its first row.
    fn with_shift(self, shift: usize) -> Self {
        match self.list {
            Some(_) => Self { shift, ..self },
            None => (shift..shift + self.len()).into(),
        }
    }

    /// The rows in the slots that `slots` names.
    pub fn select(&self, slots: &Self) -> Self {
        let rows = self.selection();
        if let Some(slots) = slots.selection().as_range() {
            return self.slice(slots);
        }
        assert!(
            slots.selection().last() < Some(self.len()),
            "slots outside a selection"
        );
        if let Some(range) = rows.as_range() {
            return slots.clone().shifted(range.start);
        }
        let selected = slots
            .selection()
            .iter()
            .map(|slot| rows.get_in_bounds(slot));
        Self::from_sorted_unchecked(selected.collect())
    }

    /// The rows whose slot is set in `keep`, which has a bit for each.
    pub fn filter(&self, keep: &BooleanBuffer) -> Self {
        assert_eq!(keep.len(), self.len(), "one bit for each row");
        let kept = keep.count_set_bits();
        if kept == self.len() {
            return self.clone();
        }
        let rows = self.selection();
        let mut list = Vec::with_capacity(kept);
        for (index, word) in keep.bit_chunks().iter_padded().enumerate() {
            let first_slot = index * 64;
            if word == u64::MAX && self.list.is_none() {
                let first_row = rows.get(first_slot);
                list.extend(first_row..first_row + 64);
                continue;
            }
            // Takes the lowest set bit until none is left. Knowing their count, `extend` checks for room only once.
            let mut rest = word;
            list.extend((0..word.count_ones()).map(|_| {
                let slot = first_slot + rest.trailing_zeros() as usize;
                rest &= rest - 1;
                rows.get_in_bounds(slot)
            }));
        }
        Self::from_sorted_unchecked(list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::block::BLOCK;
    use crate::error::ErrorKind;

    fn listed(rows: &Rows) -> Vec<usize> {
        rows.selection().iter().collect()
    }

    fn sorted(list: &[usize]) -> Rows {
        Rows::from_sorted(list.to_vec()).unwrap()
    }

    #[test]
    fn selections_compose() {
        let rows = sorted(&[3, 5, 9, 10, 40]);
        assert_eq!(listed(&rows.within(5..40)), [0, 4, 5]);
        assert_eq!(listed(&rows.select(&sorted(&[0, 2, 4]))), [3, 9, 40]);
        let shifted = Rows::from(10..60).select(&rows);
        assert_eq!(listed(&shifted), [13, 15, 19, 20, 50]);
        let keep = [true, false, false, true, false].into_iter().collect();
        assert_eq!(listed(&rows.filter(&keep)), [3, 10]);
        let (distinct, slots) = Rows::from_any_order(&[7, 2, 7]);
        assert_eq!(listed(&distinct), [2, 7]);
        assert_eq!(slots, Some(vec![1, 0, 1]));
    }

    #[test]
    fn blocks_cover_the_rows_once() {
        let scattered: Vec<_> = (0..9000).filter(|row| row % 7 != 3).collect();
        for rows in [Rows::from(1000..5000), sorted(&scattered)] {
            let mut seen = Vec::new();
            for (_, block) in rows.selection().blocks() {
                assert!((1..=BLOCK).contains(&block.len()));
                seen.extend(block.iter());
            }
            assert_eq!(seen, listed(&rows));
        }
    }

    #[test]
    fn rows_out_of_order_are_refused() {
        for list in [vec![0, 5, 2], vec![1, 1]] {
            assert!(Selection::from_sorted(&list).is_err());
            let error = Rows::from_sorted(list).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Invalid);
        }
    }

    #[test]
    fn the_greatest_row_is_kept_by_every_way_of_grouping() {
        const MAX: usize = usize::MAX;
        for list in [&[MAX][..], &[5, MAX], &[MAX - 2, MAX], &[MAX - 1, MAX]] {
            let rows = sorted(list);
            let rows = rows.selection();
            assert_eq!(rows.span(), list[0]..MAX);
            assert_eq!(rows.as_range(), None);
            assert_eq!(listed(&rows.to_rows()), list);
            let all = || list.iter().copied();
            assert!(rows.blocks().flat_map(|(_, group)| group.iter()).eq(all()));
            assert!(
                rows.clusters(9)
                    .flat_map(|(_, group)| group.iter())
                    .eq(all())
            );
            assert!(
                rows.groups(|_| 0)
                    .flat_map(|(_, group)| group.iter())
                    .eq(all())
            );
            let stored = rows.by_stored_block();
            let stored = stored
                .flat_map(|(block, _, group)| group.iter().map(move |row| block * BLOCK + row));
            assert!(stored.eq(all()));
        }
    }

    #[test]
    #[should_panic(expected = "a shifted row overflows")]
    fn a_shift_does_not_wrap() {
        sorted(&[1, 5]).shifted(usize::MAX - 2);
    }

    #[test]
    #[should_panic(expected = "slots outside a selection")]
    fn a_range_has_no_slots_past_its_end() {
        Rows::from(10..13).select(&sorted(&[0, 3]));
    }
}
