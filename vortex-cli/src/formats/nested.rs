//! Walks through structs, lists and maps to the leaves: the fields that hold values.
//!
//! A dictionary counts as a leaf. Leaves are visited depth first, which is the order of a Parquet file's columns.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericListArray, GenericListViewArray, MapArray,
    OffsetSizeTrait, StructArray, make_array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef, Fields};
use arrow_select::take::take;
use vortex_file::array::arrow::types::{child_fields, with_children};

/// A field that is no container, and where it is.
pub struct Leaf<'a> {
    pub field: &'a Field,
    /// The position of its column, and then that of the child to follow in each container.
    pub path: Vec<usize>,
}

pub fn leaves(fields: &[FieldRef]) -> Vec<Leaf<'_>> {
    let mut found = Vec::new();
    for (position, field) in fields.iter().enumerate() {
        let Some(children) = child_fields(field.data_type()) else {
            let path = vec![position];
            found.push(Leaf { field, path });
            continue;
        };
        for mut leaf in leaves(children) {
            leaf.path.insert(0, position);
            found.push(leaf);
        }
    }
    found
}

/// For each of `fields`, where its own leaves are among those of all.
pub fn leaf_ranges(fields: &[FieldRef]) -> Vec<Range<usize>> {
    let mut ranges = Vec::with_capacity(fields.len());
    let mut start = 0;
    for field in fields {
        let end = start + leaves(std::slice::from_ref(field)).len();
        ranges.push(start..end);
        start = end;
    }
    ranges
}

/// The array of one of the [`child_fields`].
pub fn child_array(container: &ArrayRef, child: usize) -> ArrayRef {
    match container.as_struct_opt() {
        Some(structs) => structs.column(child).clone(),
        None => make_array(container.to_data().child_data()[child].clone()),
    }
}

/// `fields` with their leaves replaced, in order, by `replacements`.
pub fn with_leaves(fields: &[FieldRef], replacements: &mut impl Iterator<Item = Field>) -> Fields {
    let mut replaced = Vec::new();
    for field in fields {
        replaced.push(match child_fields(field.data_type()) {
            Some(children) => {
                let children = with_leaves(children, replacements);
                Field::clone(field).with_data_type(with_children(field.data_type(), children))
            }
            None => replacements.next().expect("each leaf has a replacement"),
        });
    }
    replaced.into()
}

/// Gives one leaf's values another type.
pub type LeafCast = fn(&ArrayRef, &DataType) -> Result<ArrayRef>;

/// Casts `array` to a type with the same containers. Dictionaries and runs that `target` lacks are unpacked.
pub fn cast_leaves(array: &ArrayRef, target: &DataType, cast_leaf: LeafCast) -> Result<ArrayRef> {
    if array.data_type() == target {
        return Ok(array.clone());
    }
    if let Some(dictionary) = array.as_any_dictionary_opt()
        && !matches!(target, DataType::Dictionary(..))
    {
        let unpacked = take(dictionary.values(), dictionary.keys(), None)?;
        return cast_leaves(&unpacked, target, cast_leaf);
    }
    if let DataType::RunEndEncoded(_, values) = array.data_type() {
        let unpacked = arrow_cast::cast(array, values.data_type())?;
        return cast_leaves(&unpacked, target, cast_leaf);
    }

    let nulls = array.nulls().cloned();
    Ok(match target {
        DataType::Struct(fields) => {
            let mut children = Vec::new();
            for (child, field) in array.as_struct().columns().iter().zip(fields) {
                children.push(cast_leaves(child, field.data_type(), cast_leaf)?);
            }
            Arc::new(StructArray::try_new(fields.clone(), children, nulls)?)
        }
        DataType::List(item) => cast_list::<i32>(array.as_list(), item, cast_leaf)?,
        DataType::LargeList(item) => cast_list::<i64>(array.as_list(), item, cast_leaf)?,
        DataType::ListView(item) => cast_list_view::<i32>(array.as_list_view(), item, cast_leaf)?,
        DataType::LargeListView(item) => {
            cast_list_view::<i64>(array.as_list_view(), item, cast_leaf)?
        }
        DataType::FixedSizeList(item, size) => {
            let lists = array.as_fixed_size_list();
            let items = cast_leaves(lists.values(), item.data_type(), cast_leaf)?;
            Arc::new(FixedSizeListArray::try_new_with_length(
                item.clone(),
                *size,
                items,
                nulls,
                lists.len(),
            )?)
        }
        DataType::Map(entry, sorted) => {
            let maps = array.as_map();
            let (offsets, entries) = trim(maps.offsets(), maps.entries());
            let entries = cast_leaves(&entries, entry.data_type(), cast_leaf)?;
            let entries = entries.as_struct().clone();
            let maps = MapArray::try_new(entry.clone(), offsets, entries, nulls, *sorted)?;
            Arc::new(maps)
        }
        _ => cast_leaf(array, target)?,
    })
}

fn cast_list<O: OffsetSizeTrait>(
    lists: &GenericListArray<O>,
    item: &FieldRef,
    cast_leaf: LeafCast,
) -> Result<ArrayRef> {
    let (offsets, items) = trim(lists.offsets(), lists.values());
    let items = cast_leaves(&items, item.data_type(), cast_leaf)?;
    let lists = GenericListArray::try_new(item.clone(), offsets, items, lists.nulls().cloned())?;
    Ok(Arc::new(lists))
}

fn cast_list_view<O: OffsetSizeTrait>(
    lists: &GenericListViewArray<O>,
    item: &FieldRef,
    cast_leaf: LeafCast,
) -> Result<ArrayRef> {
    Ok(Arc::new(GenericListViewArray::try_new(
        item.clone(),
        lists.offsets().clone(),
        lists.sizes().clone(),
        cast_leaves(lists.values(), item.data_type(), cast_leaf)?,
        lists.nulls().cloned(),
    )?))
}

/// Drops the items that a slice of lists does not reach, so that they are neither cast nor refused.
fn trim<O: OffsetSizeTrait>(
    offsets: &OffsetBuffer<O>,
    items: &dyn Array,
) -> (OffsetBuffer<O>, ArrayRef) {
    let start = offsets[0].as_usize();
    let end = offsets[offsets.len() - 1].as_usize();
    let from_zero = OffsetBuffer::from_lengths(offsets.lengths());
    (from_zero, items.slice(start, end - start))
}
