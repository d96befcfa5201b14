//! Numbering the distinct values of any Arrow type.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, UInt64Array, new_empty_array};
use arrow_buffer::NullBuffer;
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;
use foldhash::HashMap;
use vortex_buffer::Result;

/// A dictionary that grows at its end. A value's *code* is its place in it. Nulls get the code 0, whatever is there.
#[derive(Clone, Debug)]
pub(super) struct Distinct {
    /// Turns values into bytes that are equal if the values are. Without one, no two values are known to be equal.
    converter: Option<Arc<RowConverter>>,
    codes: HashMap<Box<[u8]>, usize>,
    /// The values, as they were added. The first piece is empty, and only gives the type.
    pieces: Vec<ArrayRef>,
    len: usize,
    bytes: usize,
}

/// Which of the values that are added get a place.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    New,
    All,
}

fn is_null(nulls: Option<&NullBuffer>, row: usize) -> bool {
    nulls.is_some_and(|nulls| nulls.is_null(row))
}

impl Distinct {
    pub fn new(data_type: &DataType) -> Self {
        let converter = RowConverter::new(vec![SortField::new(data_type.clone())]);
        Self {
            converter: converter.ok().map(Arc::new),
            codes: HashMap::default(),
            pieces: vec![new_empty_array(data_type)],
            len: 0,
            bytes: 0,
        }
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// About the size of the values.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn comparable(&self, values: &ArrayRef) -> Result<Option<arrow_row::Rows>> {
        let Some(converter) = &self.converter else {
            return Ok(None);
        };
        let rows = converter.convert_columns(std::slice::from_ref(values))?;
        Ok(Some(rows))
    }

    /// The code of each value, if all but the nulls are there.
    pub fn find(&self, values: &ArrayRef) -> Result<Option<Vec<usize>>> {
        let Some(comparable) = self.comparable(values)? else {
            return Ok(None);
        };
        let nulls = values.logical_nulls();
        let codes = comparable.iter().enumerate().map(|(row, value)| {
            if is_null(nulls.as_ref(), row) {
                Some(0)
            } else {
                self.codes.get(value.data()).copied()
            }
        });
        Ok(codes.collect())
    }

    /// Adds the values that are new and not null, and returns the code of each value.
    pub fn add(&mut self, values: &ArrayRef) -> Result<Vec<usize>> {
        self.extend(values, Keep::New)
    }

    /// Adds all values, repeats and nulls too, and returns the code of each. A repeat has the code of its first.
    pub fn add_verbatim(&mut self, values: &ArrayRef) -> Result<Vec<usize>> {
        self.extend(values, Keep::All)
    }

    fn extend(&mut self, values: &ArrayRef, keep: Keep) -> Result<Vec<usize>> {
        let comparable = self.comparable(values)?;
        let nulls = values.logical_nulls();
        let mut kept_rows = Vec::new();
        let mut codes = Vec::with_capacity(values.len());
        for row in 0..values.len() {
            let value = comparable.as_ref().map(|rows| rows.row(row).data());
            let known = if is_null(nulls.as_ref(), row) {
                Some(0)
            } else {
                value.and_then(|value| self.codes.get(value).copied())
            };
            codes.push(known.unwrap_or(self.len));
            if known.is_none()
                && let Some(value) = value
            {
                self.bytes += value.len();
                self.codes.insert(value.into(), self.len);
            }
            if known.is_none() || keep == Keep::All {
                kept_rows.push(row as u64);
                self.len += 1;
            }
        }
        if !kept_rows.is_empty() {
            let kept = arrow_select::take::take(values, &UInt64Array::from(kept_rows), None)?;
            self.pieces.push(kept);
        }
        Ok(codes)
    }

    /// The values in the order of their codes.
    pub fn values(&self) -> Result<ArrayRef> {
        if let [_, only] = &self.pieces[..] {
            return Ok(only.clone());
        }
        let pieces: Vec<&dyn Array> = self.pieces.iter().map(AsRef::as_ref).collect();
        Ok(arrow_select::concat::concat(&pieces)?)
    }
}
