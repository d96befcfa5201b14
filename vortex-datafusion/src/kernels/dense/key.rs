//! Each grouping key is one digit of a group's place in the dense array. Null is the digit 0.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::array::{Array, ArrayRef, UInt32Array};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::HashMap;
use vortex_buffer::{Result, ensure};
use vortex_codec::vectorized;

use crate::kernels::narrow::Narrowing;
use vortex_array::Context;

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
    /// The number of digits.
    pub(super) fn radix(&self) -> u64 {
        match self {
            Self::Range(narrowing) => narrowing.span().saturating_add(2),
            Self::Dictionary { entries, .. } => u64::from(*entries) + 1,
        }
    }
}

/// A key, and what it has seen of dictionaries.
pub(super) struct Digits {
    key: DenseKey,
    /// The digit of each entry, by its bytes in Arrow's row format.
    known: HashMap<Box<[u8]>, u32>,
    /// The entry of each digit from 1.
    entries: Vec<ArrayRef>,
    /// The last dictionary, and the digit of each of its entries.
    last: Option<(ArrayRef, Vec<u32>)>,
}

impl Digits {
    pub(super) fn new(key: DenseKey) -> Self {
        Self {
            key,
            known: HashMap::default(),
            entries: Vec::new(),
            last: None,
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
                    let rows = places[rows].iter_mut().zip(distances);
                    vectorized!(rows.for_each(
                        move |(place, &distance)| *place = *place * radix + distance as u32 + 1
                    ));
                })?
            }
            DenseKey::Dictionary { data_type, .. } => {
                let dictionary = column
                    .as_any_dictionary_opt()
                    .filter(|_| column.data_type() == data_type);
                let Some(dictionary) = dictionary else {
                    return Err(vortex_array::error!(
                        Invalid,
                        "{} where {data_type} belongs",
                        column.data_type()
                    ));
                };
                let digits = self.digits_of(dictionary.values())?;
                places.iter_mut().for_each(|place| *place *= radix);
                if !digits.is_empty() {
                    places
                        .iter_mut()
                        .zip(dictionary.normalized_keys())
                        .for_each(|(place, code)| *place += digits[code]);
                }
            }
        }
        if let Some(nulls) = column.nulls() {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| places[row] -= places[row] % radix);
        }
        Ok(())
    }

    fn digits_of(&mut self, dictionary: &ArrayRef) -> Result<&[u32]> {
        let last = self
            .last
            .take()
            .filter(|(last, _)| last.to_data().ptr_eq(&dictionary.to_data()));
        let digits = last.map_or_else(|| self.learn(dictionary), |(_, digits)| Ok(digits))?;
        Ok(&self.last.insert((dictionary.clone(), digits)).1)
    }

    fn learn(&mut self, dictionary: &ArrayRef) -> Result<Vec<u32>> {
        let converter = RowConverter::new(vec![SortField::new(dictionary.data_type().clone())])?;
        let (rows, most) = (
            converter.convert_columns(std::slice::from_ref(dictionary))?,
            self.radix() - 1,
        );
        let digits = rows
            .iter()
            .enumerate()
            .map(|(code, row)| match self.known.get(row.data()) {
                _ if dictionary.is_null(code) => Ok(0),
                Some(&digit) => Ok(digit),
                None => {
                    ensure!(
                        self.entries.len() < most as usize,
                        Limit,
                        "more than the {most} dictionary entries stated"
                    );
                    self.entries.extend(converter.convert_rows([row])?);
                    self.known
                        .insert(row.data().into(), self.entries.len() as u32);
                    Ok(self.entries.len() as u32)
                }
            });
        digits.collect()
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
            DenseKey::Dictionary { data_type, .. } if self.entries.is_empty() => Ok(
                datafusion::arrow::array::new_null_array(data_type, indices.len()),
            ),
            DenseKey::Dictionary { data_type, .. } => {
                let entries = datafusion::arrow::compute::concat(
                    &self.entries.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
                )?;
                Ok(datafusion::arrow::compute::cast(
                    &datafusion::arrow::compute::take(&entries, &indices, None)?,
                    data_type,
                )?)
            }
        }
    }
}
