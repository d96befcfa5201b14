//! Chunked arrays of several canonical forms.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeListArray, Int32Array, ListViewArray, StringViewArray,
    StructArray,
};
use arrow_schema::{DataType, Field, FieldRef};
use vortex_array::{Array, Context};

const STRUCT_FIELDS: usize = 8;
const LIST_VIEW_SIZE: usize = 3;

/// `chunks` chunks of `rows` rows of a kind: bool, varbinview, struct, list-view or fixed-size-list. Only the last
/// uses `list_size`.
pub fn chunked(kind: &str, chunks: usize, rows: usize, list_size: usize) -> Array {
    let chunk = arrow_chunk(kind, rows, list_size);
    let chunk = Array::from_arrow(&chunk, &mut Context::default()).unwrap();
    Array::chunked(chunk.dtype().clone(), vec![chunk; chunks]).unwrap()
}

fn arrow_chunk(kind: &str, rows: usize, list_size: usize) -> ArrayRef {
    match kind {
        "bool" => {
            let values = (0..rows).map(|row| Some(row % 3 == 0));
            Arc::new(BooleanArray::from_iter(values))
        }
        "varbinview" => {
            // Some are short enough to lie inside their views, and some are not.
            let values = (0..rows).map(|row| "text ".repeat(row % 5));
            Arc::new(StringViewArray::from_iter_values(values))
        }
        "struct" => {
            let fields = (0..STRUCT_FIELDS).map(field).collect();
            let children = vec![numbers(rows); STRUCT_FIELDS];
            Arc::new(StructArray::new(fields, children, None))
        }
        "list-view" => {
            // Each list starts one element after the one before it, so they overlap.
            let starts = (0..rows as i32).collect();
            let sizes = vec![LIST_VIEW_SIZE as i32; rows].into();
            let elements = numbers(rows + LIST_VIEW_SIZE);
            Arc::new(ListViewArray::new(field(0), starts, sizes, elements, None))
        }
        "fixed-size-list" => {
            let elements = numbers(rows * list_size);
            let size = list_size as i32;
            Arc::new(FixedSizeListArray::new(field(0), size, elements, None))
        }
        _ => panic!("{kind} is no kind of chunk"),
    }
}

fn numbers(len: usize) -> ArrayRef {
    Arc::new(Int32Array::from_iter_values(0..len as i32))
}

fn field(index: usize) -> FieldRef {
    Arc::new(Field::new(index.to_string(), DataType::Int32, false))
}
