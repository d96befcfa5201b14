//! Estimates how much text some rows will make, so that a job's memory does not depend on how wide they are.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, GenericListViewArray, OffsetSizeTrait, downcast_run_array};
use arrow_schema::DataType;

/// A number or a date, or the quotes and separators of anything else.
const BYTES_PER_VALUE: usize = 8;

/// About how many bytes `rows` of `array` take as text.
pub fn text_bytes(array: &dyn Array, rows: Range<usize>) -> usize {
    let overhead = BYTES_PER_VALUE * rows.len();
    overhead.saturating_add(content_bytes(array, rows))
}

fn content_bytes(array: &dyn Array, rows: Range<usize>) -> usize {
    match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().offsets(), rows).len(),
        DataType::LargeUtf8 => span(array.as_string::<i64>().offsets(), rows).len(),
        DataType::Binary => span(array.as_binary::<i32>().offsets(), rows).len(),
        DataType::LargeBinary => span(array.as_binary::<i64>().offsets(), rows).len(),
        DataType::Utf8View => view_bytes(&array.as_string_view().views()[rows]),
        DataType::BinaryView => view_bytes(&array.as_binary_view().views()[rows]),
        DataType::FixedSizeBinary(width) => rows.len() * *width as usize,
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            text_bytes(lists.values(), span(lists.offsets(), rows))
        }
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            text_bytes(lists.values(), span(lists.offsets(), rows))
        }
        DataType::ListView(_) => list_view_bytes(array.as_list_view::<i32>(), rows),
        DataType::LargeListView(_) => list_view_bytes(array.as_list_view::<i64>(), rows),
        DataType::FixedSizeList(_, size) => {
            let size = *size as usize;
            let items = array.as_fixed_size_list().values();
            text_bytes(items, rows.start * size..rows.end * size)
        }
        DataType::Map(..) => {
            let maps = array.as_map();
            text_bytes(maps.entries(), span(maps.offsets(), rows))
        }
        DataType::Struct(fields) => {
            let mut bytes: usize = 0;
            for (field, column) in fields.iter().zip(array.as_struct().columns()) {
                bytes = bytes.saturating_add(field.name().len() * rows.len());
                bytes = bytes.saturating_add(text_bytes(column, rows.clone()));
            }
            bytes
        }
        DataType::Dictionary(..) => picked_bytes(array.as_any_dictionary().values(), rows.len()),
        DataType::RunEndEncoded(..) => downcast_run_array! {
            array => picked_bytes(array.values(), rows.len()),
            _ => 0
        },
        _ => 0,
    }
}

/// The bytes or items that `rows` reach.
fn span<O: OffsetSizeTrait>(offsets: &[O], rows: Range<usize>) -> Range<usize> {
    offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
}

fn view_bytes(views: &[u128]) -> usize {
    // A view starts with its length.
    views.iter().map(|&view| view as u32 as usize).sum()
}

fn list_view_bytes<O: OffsetSizeTrait>(
    lists: &GenericListViewArray<O>,
    rows: Range<usize>,
) -> usize {
    let items = lists.sizes()[rows].iter().map(|size| size.as_usize()).sum();
    picked_bytes(lists.values(), items)
}

/// The bytes of `count` values that are picked from `values`, perhaps the same one many times.
fn picked_bytes(values: &dyn Array, count: usize) -> usize {
    let sample = values.len().min(count);
    if sample == 0 {
        return 0;
    }
    count.saturating_mul(text_bytes(values, 0..sample) / sample)
}
