//! Gives the batches of a table one dictionary per field, in two passes: collect, then apply.
//!
//! The first batch's dictionary stays as it is, order and unused values included. Values that later ones add follow it.

use std::collections::HashMap;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt64Array, make_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_data::ArrayData;
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;
use arrow_select::concat::concat;
use arrow_select::take::take;

/// One entry for each dictionary in the schema, in depth-first order.
#[derive(Default)]
pub struct Dictionaries(Vec<Merged>);

impl Dictionaries {
    pub fn collect(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut position = 0;
        for (column, field) in batch.columns().iter().zip(batch.schema_ref().fields()) {
            self.collect_within(&column.to_data(), &mut position)
                .with_context(|| format!("column {:?}", field.name()))?;
        }
        Ok(())
    }

    fn collect_within(&mut self, data: &ArrayData, position: &mut usize) -> Result<()> {
        let DataType::Dictionary(key_type, _) = data.data_type() else {
            return data
                .child_data()
                .iter()
                .try_for_each(|child| self.collect_within(child, position));
        };
        let values = &data.child_data()[0];
        match self.0.get_mut(*position) {
            Some(merged) => merged.absorb(values, key_type)?,
            None => self.0.push(Merged::new(values)),
        }
        *position += 1;
        Ok(())
    }

    pub fn apply(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut position = 0;
        let columns = batch
            .columns()
            .iter()
            .map(|column| self.apply_within(column.to_data(), &mut position));
        let columns = columns
            .map(|data| data.map(make_array))
            .collect::<Result<_>>()?;
        Ok(RecordBatch::try_new(batch.schema(), columns)?)
    }

    fn apply_within(&mut self, data: ArrayData, position: &mut usize) -> Result<ArrayData> {
        let start = *position;
        let DataType::Dictionary(key_type, _) = data.data_type() else {
            let children = data
                .child_data()
                .iter()
                .map(|child| self.apply_within(child.clone(), position));
            let children = children.collect::<Result<_>>()?;
            return Ok(if *position == start {
                data
            } else {
                data.into_builder().child_data(children).build()?
            });
        };
        *position += 1;
        let merged = &mut self.0[start];
        merged.absorb(&data.child_data()[0], key_type)?;
        let mut keys = make_array(data.clone())
            .as_any_dictionary()
            .keys()
            .to_data();
        if let Some(new_keys) = &merged.new_keys {
            keys = take(new_keys, &make_array(keys), None)?.to_data();
        }
        Ok(keys
            .into_builder()
            .data_type(data.data_type().clone())
            .child_data(vec![merged.values()?])
            .build()?)
    }
}

/// The union of one field's dictionaries.
struct Merged {
    parts: Vec<ArrayRef>,
    /// Built once a second dictionary turns up.
    index: Option<Index>,
    latest: ArrayData,
    /// Where each of `latest` is in the union. `None` while there has been only one dictionary.
    new_keys: Option<ArrayRef>,
}

struct Index {
    converter: RowConverter,
    positions: HashMap<Box<[u8]>, u64>,
    length: u64,
}

impl Index {
    fn new(values: &ArrayRef) -> Result<Self> {
        let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
        let rows = converter.convert_columns(std::slice::from_ref(values))?;
        let positions = rows.iter().map(|row| row.data().into()).zip(0..).collect();
        Ok(Self {
            converter,
            positions,
            length: values.len() as u64,
        })
    }
}

impl Merged {
    fn new(values: &ArrayData) -> Self {
        Self {
            parts: vec![make_array(values.clone())],
            index: None,
            latest: values.clone(),
            new_keys: None,
        }
    }

    fn absorb(&mut self, values: &ArrayData, key_type: &DataType) -> Result<()> {
        let unchanged = self.latest.ptr_eq(values) || self.latest == *values;
        self.latest = values.clone();
        if unchanged {
            return Ok(());
        }
        let index = match &mut self.index {
            Some(index) => index,
            none => none.insert(Index::new(&self.parts[0])?),
        };
        let values = make_array(values.clone());
        let (mut new_keys, mut added) = (Vec::new(), Vec::new());
        for (row, old_key) in index
            .converter
            .convert_columns(std::slice::from_ref(&values))?
            .iter()
            .zip(0..)
        {
            new_keys.push(
                *index.positions.entry(row.data().into()).or_insert_with(|| {
                    added.push(old_key);
                    index.length += 1;
                    index.length - 1
                }),
            );
        }
        if !added.is_empty() {
            self.parts
                .push(take(&values, &UInt64Array::from(added), None)?);
        }
        let exact = CastOptions {
            safe: false,
            ..CastOptions::default()
        };
        let new_keys = cast_with_options(&UInt64Array::from(new_keys), key_type, &exact).ok();
        self.new_keys = Some(new_keys.with_context(|| {
            format!(
                "its dictionaries hold {} values in all, too many for the {key_type} keys of one",
                index.length
            )
        })?);
        Ok(())
    }

    fn values(&mut self) -> Result<ArrayData> {
        if self.parts.len() > 1 {
            self.parts = vec![concat(
                &self.parts.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
            )?];
        }
        Ok(self.parts[0].to_data())
    }
}
