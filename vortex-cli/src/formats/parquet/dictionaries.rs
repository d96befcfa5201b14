//! Decides which batches may share a row group, as far as their dictionaries go.
//!
//! Each batch may bring its own dictionary, but a reader makes one of a whole row group. That has the declared keys,
//! and one order.

use anyhow::Result;
use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;
use indexmap::IndexSet;

use super::column_types::is_ordered;
use crate::formats::nested::{Leaf, child_array};

/// The values that one leaf's dictionaries have held in the open row group.
pub struct DictionaryWatch {
    path: Vec<usize>,
    /// How many values its keys can number.
    capacity: usize,
    is_ordered: bool,
    seen: IndexSet<Box<[u8]>>,
    /// The values of the last batch's dictionary, which the next one is likely to share.
    last: Option<ArrayRef>,
}

impl DictionaryWatch {
    /// `None` unless `leaf` is a dictionary that is ordered, or has fewer keys than a row group may have values.
    pub fn of(leaf: &Leaf) -> Option<Self> {
        let DataType::Dictionary(keys, _) = leaf.field.data_type() else {
            return None;
        };
        let is_ordered = is_ordered(leaf.field);
        let capacity = match **keys {
            DataType::Int8 => 1 << 7,
            DataType::UInt8 => 1 << 8,
            DataType::Int16 => 1 << 15,
            DataType::UInt16 => 1 << 16,
            _ if is_ordered => usize::MAX,
            _ => return None,
        };
        Some(Self {
            path: leaf.path.clone(),
            capacity,
            is_ordered,
            seen: IndexSet::new(),
            last: None,
        })
    }

    /// Starts a new row group.
    pub fn clear(&mut self) {
        self.seen.clear();
        self.last = None;
    }

    /// Takes in the dictionary of a batch. False if it needs a new row group: its keys cannot number its values along
    /// with the earlier ones, or its categories do not start as those do.
    pub fn adopt(&mut self, columns: &[ArrayRef]) -> Result<bool> {
        let mut leaf = columns[self.path[0]].clone();
        for &child in &self.path[1..] {
            leaf = child_array(&leaf, child);
        }
        let values = leaf.as_any_dictionary().values();
        if let Some(last) = &self.last
            && last.to_data().ptr_eq(&values.to_data())
        {
            return Ok(true);
        }
        self.last = Some(values.clone());

        // A dictionary may hold nulls and repeats, which a dictionary page does not.
        let reachable = values.slice(0, values.len().min(self.capacity));
        let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
        let mut own: IndexSet<Box<[u8]>> = IndexSet::new();
        for (key, value) in converter.convert_columns(&[reachable])?.iter().enumerate() {
            if values.is_valid(key) {
                own.insert(value.data().into());
            }
        }
        if self.is_ordered && self.seen.iter().zip(&own).any(|(old, new)| old != new) {
            return Ok(false);
        }
        self.seen.extend(own);
        Ok(self.seen.len() <= self.capacity)
    }
}
