//! Gives the batches of a table one dictionary per field, in two passes: collect, then apply.
//!
//! The first batch's dictionary stays as it is, order and unused values included. Values that later ones add follow it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt64Array, make_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_data::ArrayData;
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;
use arrow_select::concat::concat;
use arrow_select::take::take;

#[derive(Default)]
pub struct Dictionaries {
    /// One for each dictionary in the schema, in depth-first order.
    merged: Vec<MergedDictionary>,
}

impl Dictionaries {
    /// Takes in the values of a batch's dictionaries.
    pub fn collect(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut position = 0;
        for (column, field) in batch.columns().iter().zip(batch.schema_ref().fields()) {
            self.collect_within(&column.to_data(), &mut position)
                .with_context(|| format!("column {:?}", field.name()))?;
        }
        Ok(())
    }

    /// `position` counts the dictionaries that have been passed.
    fn collect_within(&mut self, data: &ArrayData, position: &mut usize) -> Result<()> {
        let DataType::Dictionary(key_type, _) = data.data_type() else {
            for child in data.child_data() {
                self.collect_within(child, position)?;
            }
            return Ok(());
        };
        let values = &data.child_data()[0];
        match self.merged.get_mut(*position) {
            Some(merged) => merged.absorb(values, key_type)?,
            None => self.merged.push(MergedDictionary::new(values)),
        }
        *position += 1;
        Ok(())
    }

    /// The same rows, with keys into the merged dictionaries. Every batch must have been collected first.
    pub fn apply(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut position = 0;
        let mut columns = Vec::new();
        for column in batch.columns() {
            let data = self.apply_within(column.to_data(), &mut position)?;
            columns.push(make_array(data));
        }
        Ok(RecordBatch::try_new(batch.schema(), columns)?)
    }

    fn apply_within(&mut self, data: ArrayData, position: &mut usize) -> Result<ArrayData> {
        let start = *position;
        if let DataType::Dictionary(key_type, _) = data.data_type() {
            *position += 1;
            return self.merged[start].rekey(&data, key_type);
        }
        let mut children = Vec::new();
        for child in data.child_data() {
            children.push(self.apply_within(child.clone(), position)?);
        }
        // Building validates, which an array without dictionaries can be spared.
        if *position == start {
            return Ok(data);
        }
        Ok(data.into_builder().child_data(children).build()?)
    }
}

/// The union of one field's dictionaries.
struct MergedDictionary {
    /// The first dictionary, and then what each later one added.
    parts: Vec<ArrayRef>,
    /// Built once a second dictionary turns up.
    index: Option<ValueIndex>,
    /// The dictionary that was absorbed last.
    latest: ArrayData,
    /// Where each of `latest` is in the union. `None` while there has been only one dictionary.
    new_keys: Option<ArrayRef>,
}

impl MergedDictionary {
    fn new(values: &ArrayData) -> Self {
        Self {
            parts: vec![make_array(values.clone())],
            index: None,
            latest: values.clone(),
            new_keys: None,
        }
    }

    /// Adds the values that are new, and finds where all of them are.
    fn absorb(&mut self, values: &ArrayData, key_type: &DataType) -> Result<()> {
        let unchanged = self.latest.ptr_eq(values) || self.latest == *values;
        self.latest = values.clone();
        if unchanged {
            return Ok(());
        }
        let index = match &mut self.index {
            Some(index) => index,
            None => self.index.insert(ValueIndex::new(&self.parts[0])?),
        };

        let values = make_array(values.clone());
        let rows = index
            .converter
            .convert_columns(std::slice::from_ref(&values))?;
        let mut new_keys = Vec::new();
        let mut added = Vec::new();
        for (old_key, row) in rows.iter().enumerate() {
            match index.keys.entry(row.data().into()) {
                Entry::Occupied(known) => new_keys.push(*known.get()),
                Entry::Vacant(unknown) => {
                    new_keys.push(*unknown.insert(index.length));
                    index.length += 1;
                    added.push(old_key as u64);
                }
            }
        }
        if !added.is_empty() {
            let added = take(&values, &UInt64Array::from(added), None)?;
            self.parts.push(added);
        }

        let exact = CastOptions {
            safe: false,
            ..CastOptions::default()
        };
        let Ok(new_keys) = cast_with_options(&UInt64Array::from(new_keys), key_type, &exact) else {
            bail!(
                "its dictionaries hold {} values in all, too many for the {key_type} keys of one",
                index.length
            );
        };
        self.new_keys = Some(new_keys);
        Ok(())
    }

    /// The rows of `dictionary`, as keys into the union.
    fn rekey(&mut self, dictionary: &ArrayData, key_type: &DataType) -> Result<ArrayData> {
        // This adds nothing any more, but brings `new_keys` up to date.
        self.absorb(&dictionary.child_data()[0], key_type)?;
        let array = make_array(dictionary.clone());
        let old_keys = array.as_any_dictionary().keys();
        let keys = match &self.new_keys {
            Some(new_keys) => take(new_keys, old_keys, None)?.to_data(),
            None => old_keys.to_data(),
        };
        let rekeyed = keys
            .into_builder()
            .data_type(dictionary.data_type().clone())
            .child_data(vec![self.values()?]);
        Ok(rekeyed.build()?)
    }

    fn values(&mut self) -> Result<ArrayData> {
        if self.parts.len() > 1 {
            let parts: Vec<&dyn Array> = self.parts.iter().map(AsRef::as_ref).collect();
            self.parts = vec![concat(&parts)?];
        }
        Ok(self.parts[0].to_data())
    }
}

/// Finds a value of any type in a [`MergedDictionary`], by its bytes in Arrow's row format.
struct ValueIndex {
    converter: RowConverter,
    keys: HashMap<Box<[u8]>, u64>,
    /// The values in the union. That is more than `keys` has, if the first dictionary repeats some.
    length: u64,
}

impl ValueIndex {
    fn new(values: &ArrayRef) -> Result<Self> {
        let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
        let rows = converter.convert_columns(std::slice::from_ref(values))?;
        let keys = rows.iter().map(|row| row.data().into()).zip(0..).collect();
        Ok(Self {
            converter,
            keys,
            length: values.len() as u64,
        })
    }
}
