//! Keeps a row group within what a dictionary's narrow keys can number.
//!
//! Each batch may bring its own dictionary, but a reader makes one of a whole row group, with the declared keys.

use std::collections::HashSet;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;

use super::levels::leaf_array;
use crate::formats::nested::Leaf;

/// The values that one leaf's dictionaries have held in the open row group.
pub struct NarrowKeys {
    path: Vec<usize>,
    capacity: usize,
    seen: HashSet<Box<[u8]>>,
    /// The values of the last batch's dictionary, which the next one is likely to share.
    dictionary: Option<ArrayRef>,
}

impl NarrowKeys {
    /// `None` unless `leaf` is a dictionary with fewer keys than a row group may have values.
    pub fn of(leaf: &Leaf) -> Option<Self> {
        let DataType::Dictionary(keys, _) = leaf.field.data_type() else {
            return None;
        };
        let capacity = match **keys {
            DataType::Int8 => 1 << 7,
            DataType::UInt8 => 1 << 8,
            DataType::Int16 => 1 << 15,
            DataType::UInt16 => 1 << 16,
            _ => return None,
        };
        Some(Self {
            path: leaf.path.clone(),
            capacity,
            seen: HashSet::new(),
            dictionary: None,
        })
    }

    /// Takes in the dictionary of `batch`. False if the keys cannot number its values along with the earlier ones.
    pub fn adopt(&mut self, batch: &RecordBatch) -> Result<bool> {
        let leaf = leaf_array(batch, &self.path);
        let values = leaf.as_any_dictionary().values();
        if let Some(last) = &self.dictionary
            && last.to_data().ptr_eq(&values.to_data())
        {
            return Ok(true);
        }
        self.dictionary = Some(values.clone());
        let reachable = values.slice(0, values.len().min(self.capacity));
        let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
        for value in &converter.convert_columns(&[reachable])? {
            self.seen.insert(value.data().into());
        }
        Ok(self.seen.len() <= self.capacity)
    }
}
