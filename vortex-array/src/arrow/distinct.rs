//! Numbering the distinct values of any Arrow type.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, UInt64Array, new_empty_array};
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;
use foldhash::HashMap;
use vortex_buffer::Result;

/// A dictionary that grows at its end.
#[derive(Clone, Debug)]
pub(super) struct Distinct {
    /// Without one, no two values are known to be equal.
    converter: Option<Arc<RowConverter>>,
    codes: HashMap<Box<[u8]>, usize>,
    pieces: Vec<ArrayRef>,
    pub len: usize,
    pub bytes: usize,
}

impl Distinct {
    pub fn new(data_type: &DataType) -> Self {
        let converter = RowConverter::new(vec![SortField::new(data_type.clone())])
            .ok()
            .map(Arc::new);
        Self {
            converter,
            codes: HashMap::default(),
            pieces: vec![new_empty_array(data_type)],
            len: 0,
            bytes: 0,
        }
    }

    /// The code of each value, if all but the nulls are there. Nulls get any code.
    pub fn find(&self, values: &ArrayRef) -> Result<Option<Vec<usize>>> {
        let Some(converter) = &self.converter else {
            return Ok(None);
        };
        let (rows, nulls) = (
            converter.convert_columns(std::slice::from_ref(values))?,
            values.logical_nulls(),
        );
        let is_null = |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        let code = |(at, row): (usize, arrow_row::Row<'_>)| match is_null(at) {
            true => Some(0),
            false => self.codes.get(row.as_ref()).copied(),
        };
        Ok(rows.iter().enumerate().map(code).collect())
    }

    /// Adds the values that are new and not null, or with `verbatim` all, and returns the code of each.
    pub fn add(&mut self, values: &ArrayRef, verbatim: bool) -> Result<Vec<usize>> {
        let rows = self
            .converter
            .as_ref()
            .map(|it| it.convert_columns(std::slice::from_ref(values)))
            .transpose()?;
        let (nulls, mut added, mut codes) = (
            values.logical_nulls(),
            Vec::new(),
            Vec::with_capacity(values.len()),
        );
        for at in 0..values.len() {
            let row = rows.as_ref().map(|rows| rows.row(at));
            let known = row.and_then(|row| self.codes.get(row.as_ref()).copied());
            let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(at));
            codes.push(known.unwrap_or(if is_null { 0 } else { self.len }));
            if let Some(row) = row.filter(|_| known.is_none() && !is_null) {
                self.bytes += row.as_ref().len();
                self.codes.insert(row.as_ref().into(), self.len);
            }
            if verbatim || known.is_none() && !is_null {
                added.push(at as u64);
                self.len += 1;
            }
        }
        if !added.is_empty() {
            self.pieces.push(arrow_select::take::take(
                values,
                &UInt64Array::from(added),
                None,
            )?);
        }
        Ok(codes)
    }

    /// The values in the order of their codes.
    pub fn values(&self) -> Result<ArrayRef> {
        Ok(match &self.pieces[..] {
            [_, only] => only.clone(),
            pieces => {
                arrow_select::concat::concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?
            }
        })
    }
}

/// The number of values that keys of this type can name.
pub(super) fn capacity(keys: &DataType) -> usize {
    1 << (8 * keys.primitive_width().unwrap_or(1) - usize::from(keys.is_signed_integer())).min(48)
}
