//! Flattens the containers above a leaf into Parquet's definition and repetition levels.
//!
//! The crate does this too, but keeps the result to itself.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_schema::DataType;

use crate::formats::nested::child_fields;

/// One entry of a Parquet column: a value, a null or an empty list.
#[derive(Clone, Copy)]
pub struct Slot {
    /// The value's position in the leaf. `None` if the path ends early, at a null or an empty list.
    pub position: Option<usize>,
    /// How many of the nullable fields and lists on the path are there.
    pub definition: u16,
    /// The depth of the list that this slot continues, or zero at the start of a row.
    pub repetition: u16,
}

/// The array of the leaf at `path`.
pub fn leaf_array(batch: &RecordBatch, path: &[usize]) -> ArrayRef {
    let mut array = batch.column(path[0]).clone();
    for &child in &path[1..] {
        array = child_array(&array, child);
    }
    array
}

/// The slots of the leaf at `path`. They start as one for each row, and follow the path a container at a time.
pub fn slots(batch: &RecordBatch, path: &[usize]) -> Vec<Slot> {
    let start_of_row = |row| Slot {
        position: Some(row),
        definition: 0,
        repetition: 0,
    };
    let mut slots: Vec<Slot> = (0..batch.num_rows()).map(start_of_row).collect();
    let mut array = batch.column(path[0]).clone();
    if batch.schema_ref().field(path[0]).is_nullable() {
        stop_at_nulls(&mut slots, &array);
    }
    let mut list_depth = 0;
    for &child in &path[1..] {
        if !matches!(array.data_type(), DataType::Struct(_)) {
            list_depth += 1;
            slots = enter_lists(&slots, &array, list_depth);
        }
        let fields = child_fields(array.data_type()).expect("a path leads through containers");
        let is_nullable = fields[child].is_nullable();
        array = child_array(&array, child);
        if is_nullable {
            stop_at_nulls(&mut slots, &array);
        }
    }
    slots
}

fn child_array(container: &ArrayRef, child: usize) -> ArrayRef {
    make_array(container.to_data().child_data()[child].clone())
}

fn stop_at_nulls(slots: &mut [Slot], array: &ArrayRef) {
    let nulls = array.logical_nulls();
    for slot in slots {
        match (slot.position, &nulls) {
            (None, _) => {}
            (Some(position), Some(nulls)) if nulls.is_null(position) => slot.position = None,
            (Some(_), _) => slot.definition += 1,
        }
    }
}

/// Replaces the slot of each list by one for each of its items.
fn enter_lists(slots: &[Slot], lists: &ArrayRef, depth: u16) -> Vec<Slot> {
    let mut entered = Vec::with_capacity(slots.len());
    for slot in slots {
        let items = match slot.position {
            Some(position) => item_range(lists, position),
            None => 0..0,
        };
        if items.is_empty() {
            entered.push(Slot {
                position: None,
                ..*slot
            });
        }
        let mut repetition = slot.repetition;
        for item in items {
            entered.push(Slot {
                position: Some(item),
                definition: slot.definition + 1,
                repetition,
            });
            repetition = depth;
        }
    }
    entered
}

fn item_range(lists: &ArrayRef, row: usize) -> Range<usize> {
    let (start, length): (i64, i64) = match lists.data_type() {
        DataType::List(_) => {
            let lists = lists.as_list::<i32>();
            (lists.offsets()[row].into(), lists.value_length(row).into())
        }
        DataType::LargeList(_) => {
            let lists = lists.as_list::<i64>();
            (lists.offsets()[row], lists.value_length(row))
        }
        DataType::ListView(_) => {
            let lists = lists.as_list_view::<i32>();
            (lists.offsets()[row].into(), lists.sizes()[row].into())
        }
        DataType::LargeListView(_) => {
            let lists = lists.as_list_view::<i64>();
            (lists.offsets()[row], lists.sizes()[row])
        }
        DataType::FixedSizeList(_, size) => (row as i64 * i64::from(*size), i64::from(*size)),
        _ => {
            let maps = lists.as_map();
            (maps.offsets()[row].into(), maps.value_length(row).into())
        }
    };
    start as usize..(start + length) as usize
}
