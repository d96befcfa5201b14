//! Each grouping key is one digit of a group's place in the dense array. Null is the digit 0.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array};
use datafusion::arrow::compute::{cast, concat, take};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::HashMap;
use vortex_array::Context;
use vortex_buffer::{Result, ensure};
use vortex_codec::vectorized;

use crate::kernels::narrow::Narrowing;

/// A grouping key that has few possible values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DenseKey {
    /// Integers, dates, decimals or short strings between known bounds.
    Range(Narrowing),
    /// Arrow dictionaries. Their entries may repeat, and differ from batch to batch.
    Dictionary {
        /// The dictionary type.
        data_type: DataType,
        /// The most distinct entries in all the dictionaries together.
        entries: u32,
    },
}

impl DenseKey {
    /// The number of digits: one for each value, and one for null.
    pub(super) fn radix(&self) -> u64 {
        match self {
            Self::Range(narrowing) => narrowing.span().saturating_add(2),
            Self::Dictionary { entries, .. } => u64::from(*entries) + 1,
        }
    }
}

/// Turns one key's values into digits, and back.
pub(super) struct KeyDigits {
    key: DenseKey,
    /// The digit of each dictionary entry seen so far, by its bytes in Arrow's row format.
    known: HashMap<Box<[u8]>, u32>,
    /// The entry of each digit from 1.
    entries: Vec<ArrayRef>,
    /// The last dictionary, which the next batch is likely to have too.
    last_dictionary: Option<ArrayRef>,
    /// The digit of each of its entries.
    last_digits: Vec<u32>,
}

impl KeyDigits {
    pub(super) fn new(key: DenseKey) -> Self {
        Self {
            key,
            known: HashMap::default(),
            entries: Vec::new(),
            last_dictionary: None,
            last_digits: Vec::new(),
        }
    }

    pub(super) fn radix(&self) -> u32 {
        self.key.radix() as u32
    }

    /// Appends each row's digit to its place.
    pub(super) fn push(
        &mut self,
        column: &dyn Array,
        places: &mut [u32],
        cx: &mut Context,
    ) -> Result<()> {
        let radix = self.radix();
        match &self.key {
            DenseKey::Range(narrowing) => {
                narrowing.distances(column, cx, &mut |rows, distances| {
                    push_distances(&mut places[rows], distances, radix);
                })?
            }
            DenseKey::Dictionary { data_type, .. } => {
                let found = column.data_type();
                let is_dictionary = column.as_any_dictionary_opt().is_some();
                ensure!(
                    is_dictionary && found == data_type,
                    Invalid,
                    "{found} where {data_type} belongs"
                );
                self.push_codes(column, places)?;
            }
        }
        // Null rows were given some digit along with the others, which is now taken off.
        if let Some(nulls) = column.nulls() {
            for row in (!nulls.inner()).set_indices() {
                places[row] -= places[row] % radix;
            }
        }
        Ok(())
    }

    fn push_codes(&mut self, column: &dyn Array, places: &mut [u32]) -> Result<()> {
        let column = column.as_any_dictionary();
        let dictionary = column.values();
        let is_last = |last: &ArrayRef| last.to_data().ptr_eq(&dictionary.to_data());
        if !self.last_dictionary.as_ref().is_some_and(is_last) {
            self.last_digits = self.learn(dictionary)?;
            self.last_dictionary = Some(dictionary.clone());
        }
        let radix = self.radix();
        for place in places.iter_mut() {
            *place *= radix;
        }
        // With an empty dictionary every row is null, and there are no codes to ask for.
        if !dictionary.is_empty() {
            for (place, code) in places.iter_mut().zip(column.normalized_keys()) {
                *place += self.last_digits[code];
            }
        }
        Ok(())
    }

    /// The digit of each entry. One that is new gets the next digit.
    fn learn(&mut self, dictionary: &ArrayRef) -> Result<Vec<u32>> {
        let converter = RowConverter::new(vec![SortField::new(dictionary.data_type().clone())])?;
        let rows = converter.convert_columns(std::slice::from_ref(dictionary))?;
        let stated = self.radix() as usize - 1;
        let mut digits = Vec::with_capacity(dictionary.len());
        for (code, row) in rows.iter().enumerate() {
            if dictionary.is_null(code) {
                digits.push(0);
            } else if let Some(&digit) = self.known.get(row.data()) {
                digits.push(digit);
            } else {
                ensure!(
                    self.entries.len() < stated,
                    Limit,
                    "more than the {stated} dictionary entries stated"
                );
                self.entries.extend(converter.convert_rows([row])?);
                let digit = self.entries.len() as u32;
                self.known.insert(row.data().into(), digit);
                digits.push(digit);
            }
        }
        Ok(digits)
    }

    /// The key that each digit stands for.
    pub(super) fn values(
        &self,
        digits: impl Iterator<Item = u32>,
        cx: &mut Context,
    ) -> Result<ArrayRef> {
        let indices: UInt32Array = digits.map(|digit| digit.checked_sub(1)).collect();
        match &self.key {
            DenseKey::Range(narrowing) => narrowing.widen(&indices, cx),
            DenseKey::Dictionary { data_type, .. } if self.entries.is_empty() => {
                Ok(new_null_array(data_type, indices.len()))
            }
            DenseKey::Dictionary { data_type, .. } => {
                let entries: Vec<&dyn Array> = self.entries.iter().map(AsRef::as_ref).collect();
                let values = take(&concat(&entries)?, &indices, None)?;
                Ok(cast(&values, data_type)?)
            }
        }
    }
}

fn push_distances(places: &mut [u32], distances: &[u64], radix: u32) {
    let rows = places.iter_mut().zip(distances);
    vectorized!(
        rows.for_each(move |(place, &distance)| *place = *place * radix + distance as u32 + 1)
    );
}
