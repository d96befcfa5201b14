//! Reading and making Arrow's lists, fixed-size lists and maps alike.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, FixedSizeListArray, ListArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use vortex_buffer::error;

use super::operands::{Operands, Outcome, place, relabeled};

/// An operand that has a range of elements in each row. The elements of a map are its keys.
#[derive(Clone, Copy)]
pub struct ListOperand<'a> {
    pub elements: &'a ArrayRef,
    len: usize,
    extent: Extent<'a>,
}

#[derive(Clone, Copy)]
enum Extent<'a> {
    Offsets(&'a [i32]),
    Fixed(usize),
}

impl<'a> ListOperand<'a> {
    pub fn of(array: &'a ArrayRef) -> Self {
        let (elements, extent) = if let Some(lists) = array.as_fixed_size_list_opt() {
            (lists.values(), Extent::Fixed(lists.value_length() as usize))
        } else if let Some(maps) = array.as_map_opt() {
            (maps.keys(), Extent::Offsets(maps.value_offsets()))
        } else {
            let lists = array.as_list::<i32>();
            (lists.values(), Extent::Offsets(lists.value_offsets()))
        };
        Self {
            elements,
            len: array.len(),
            extent,
        }
    }

    /// Where the elements of `row` are.
    #[inline(always)]
    pub fn range(self, row: usize) -> Range<usize> {
        let row = place(row, self.len);
        match self.extent {
            Extent::Offsets(offsets) => offsets[row] as usize..offsets[row + 1] as usize,
            Extent::Fixed(size) => row * size..(row + 1) * size,
        }
    }
}

/// The result whose lists have these lengths, and these elements end to end.
pub fn finish_lists(operands: &mut Operands<'_>, elements: ArrayRef, lengths: &[usize]) -> Outcome {
    let nulls = operands.nulls.take();
    match operands.result {
        DataType::FixedSizeList(field, size) => {
            let elements = relabeled(&elements, field.data_type())?;
            let rows = lengths.len();
            let lists = FixedSizeListArray::try_new_with_length(
                field.clone(),
                *size,
                elements,
                nulls,
                rows,
            )?;
            Ok(Arc::new(lists))
        }
        DataType::List(field) if i32::try_from(elements.len()).is_ok() => {
            let elements = relabeled(&elements, field.data_type())?;
            let offsets = OffsetBuffer::from_lengths(lengths.iter().copied());
            Ok(Arc::new(ListArray::try_new(
                field.clone(),
                offsets,
                elements,
                nulls,
            )?))
        }
        _ => Err(error!(
            Limit,
            "the lists of a batch have {} elements",
            elements.len()
        )
        .into()),
    }
}
