//! Taking lists of any layout apart, and putting them together in another.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericListArray, GenericListViewArray, MapArray,
    OffsetSizeTrait,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, FieldRef};
use itertools::Itertools;
use vortex_buffer::{Result, ensure, error};

use super::rows::no_conversion;
use crate::arrow::repeats::take_rows;
use crate::arrow::types::child_fields;

/// The field of the elements, if the type is a list of any layout or a map.
pub(super) fn element_field(data_type: &DataType) -> Option<&FieldRef> {
    match data_type {
        DataType::Struct(_) => None,
        other => child_fields(other)?.first(),
    }
}

/// Lists, whatever their layout was.
pub(super) struct ListParts {
    /// Each row's elements.
    ranges: Vec<Range<usize>>,
    elements: ArrayRef,
    nulls: Option<NullBuffer>,
}

fn ranges_between<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<Range<usize>> {
    let ends = offsets.iter().map(|offset| offset.as_usize());
    ends.tuple_windows()
        .map(|(start, end)| start..end)
        .collect()
}

fn ranges_of_views<O: OffsetSizeTrait>(lists: &GenericListViewArray<O>) -> Vec<Range<usize>> {
    std::iter::zip(lists.offsets(), lists.sizes())
        .map(|(&start, &size)| start.as_usize()..(start + size).as_usize())
        .collect()
}

impl ListParts {
    /// The parts of `array`, with `nulls` in place of its own.
    pub fn of(array: &dyn Array, nulls: Option<NullBuffer>) -> Result<Self> {
        let (ranges, elements): (_, ArrayRef) = match *array.data_type() {
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                (ranges_between(lists.offsets()), lists.values().clone())
            }
            DataType::LargeList(_) => {
                let lists = array.as_list::<i64>();
                (ranges_between(lists.offsets()), lists.values().clone())
            }
            DataType::ListView(_) => {
                let lists = array.as_list_view::<i32>();
                (ranges_of_views(lists), lists.values().clone())
            }
            DataType::LargeListView(_) => {
                let lists = array.as_list_view::<i64>();
                (ranges_of_views(lists), lists.values().clone())
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                let entries = Arc::new(maps.entries().clone());
                (ranges_between(maps.offsets()), entries)
            }
            DataType::FixedSizeList(_, size) => {
                let size = size as usize;
                let ranges = (0..array.len()).map(|row| row * size..(row + 1) * size);
                let elements = array.as_fixed_size_list().values().clone();
                (ranges.collect(), elements)
            }
            _ => return Err(no_conversion()),
        };
        Ok(Self {
            ranges,
            elements,
            nulls,
        })
    }

    /// Prepares the rows for the layout `to`, and returns their elements end to end.
    ///
    /// Null rows are emptied. In a list of fixed size they get fillers instead, which the returned mask marks.
    pub fn lay_out(&mut self, to: &DataType) -> Result<(ArrayRef, Option<NullBuffer>)> {
        let mut fillers = None;
        if let DataType::FixedSizeList(_, size) = *to {
            fillers = self.fix_size(size as usize)?;
        } else if let Some(nulls) = &self.nulls {
            for row in (!nulls.inner()).set_indices() {
                self.ranges[row] = 0..0;
            }
        }
        let used = self.ranges.iter().filter(|range| !range.is_empty());
        let is_contiguous = used
            .clone()
            .tuple_windows()
            .all(|(left, right)| left.end == right.start);
        let elements = if is_contiguous {
            let first = used.clone().next().map_or(0, |range| range.start);
            self.elements.slice(first, used.map(Range::len).sum())
        } else {
            take_rows(&self.elements, used.cloned().flatten())?
        };
        Ok((elements, fillers))
    }

    fn fix_size(&mut self, size: usize) -> Result<Option<NullBuffer>> {
        for (row, range) in self.ranges.iter_mut().enumerate() {
            if range.len() != size {
                let is_null = self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
                ensure!(
                    is_null && size <= self.elements.len(),
                    Invalid,
                    "a list has {} elements",
                    range.len()
                );
                *range = 0..size;
            }
        }
        Ok(self.nulls.as_ref().map(|nulls| nulls.expand(size)))
    }

    /// The lists as the type `to`. `elements` are those of [`ListParts::lay_out`], converted.
    pub fn assemble(self, to: &DataType, elements: ArrayRef) -> Result<ArrayRef> {
        Ok(match to {
            DataType::List(field) => Arc::new(self.end_to_end::<i32>(field, elements)?),
            DataType::LargeList(field) => Arc::new(self.end_to_end::<i64>(field, elements)?),
            DataType::ListView(field) => {
                let lists = self.end_to_end::<i32>(field, elements)?;
                Arc::new(GenericListViewArray::from(lists))
            }
            DataType::LargeListView(field) => {
                let lists = self.end_to_end::<i64>(field, elements)?;
                Arc::new(GenericListViewArray::from(lists))
            }
            DataType::FixedSizeList(field, size) => {
                Arc::new(FixedSizeListArray::try_new_with_length(
                    field.clone(),
                    *size,
                    elements,
                    self.nulls,
                    self.ranges.len(),
                )?)
            }
            DataType::Map(field, sorted) => Arc::new(MapArray::try_new(
                field.clone(),
                self.offsets(&elements)?,
                elements.as_struct_opt().ok_or_else(no_conversion)?.clone(),
                self.nulls,
                *sorted,
            )?),
            _ => return Err(no_conversion()),
        })
    }

    fn offsets<O: OffsetSizeTrait>(&self, elements: &ArrayRef) -> Result<OffsetBuffer<O>> {
        let count = elements.len();
        if O::from_usize(count).is_none() {
            return Err(error!(
                Limit,
                "{count} list elements do not fit 32-bit offsets"
            ));
        }
        let lengths = self.ranges.iter().map(Range::len);
        Ok(OffsetBuffer::from_lengths(lengths))
    }

    fn end_to_end<O: OffsetSizeTrait>(
        self,
        field: &FieldRef,
        elements: ArrayRef,
    ) -> Result<GenericListArray<O>> {
        let offsets = self.offsets(&elements)?;
        let lists = GenericListArray::try_new(field.clone(), offsets, elements, self.nulls)?;
        Ok(lists)
    }
}
