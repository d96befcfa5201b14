//! What a writer remembers of one field's dictionaries, so that a reader gets one dictionary with all their values.

use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::{DataType, Field};
use vortex_buffer::Result;

use super::distinct::Distinct;
use super::metadata::{enum_categories, enum_listing};
use super::precedence::Precedence;
use super::repeats::{capacity, take_rows};

/// A dictionary that is not ordered is remembered up to this size. Later values are still stored in their rows.
const MAX_UNORDERED_BYTES: usize = 4 << 20;

/// The most that a value is taken to weigh before it is looked at. A slice of views claims all of their buffers.
pub(super) const MAX_GUESSED_VALUE_BYTES: usize = 64;

/// The values of all dictionaries of a field so far.
pub(super) struct Categories {
    /// The field's own type of keys, or a wider one once that is too narrow.
    keys: DataType,
    value_type: DataType,
    values: Distinct,
    /// For an ordered field: what is known of the order of `values`.
    precedence: Option<Precedence>,
    /// Whether the order of the dictionaries that now arrive means anything.
    arrive_ordered: bool,
    /// The categories of the last Polars Enum, as its metadata listed them.
    last_listing: Option<String>,
}

impl Categories {
    /// For a field of dictionaries. Any other has none.
    pub fn of(field: &Field) -> Option<Self> {
        let DataType::Dictionary(keys, value_type) = field.data_type() else {
            return None;
        };
        let is_ordered = field.dict_is_ordered() == Some(true) || is_enum(field);
        Some(Self {
            keys: *keys.clone(),
            value_type: *value_type.clone(),
            values: Distinct::new(value_type),
            precedence: is_ordered.then(Precedence::default),
            arrive_ordered: false,
            last_listing: None,
        })
    }

    /// Prepares for dictionaries that come from the field `source`, and are stored in the field `own`.
    pub fn expect(&mut self, own: &Field, source: &Field) -> Result<()> {
        self.arrive_ordered = source.dict_is_ordered() == Some(true);
        if !is_enum(own) {
            return Ok(());
        }
        if self.last_listing.is_none() {
            self.add_listed(own)?;
        }
        if enum_listing(source).is_some() {
            // An Enum's order is that of its metadata. Its dictionary may have another, as after a trip to Parquet.
            self.arrive_ordered = false;
            self.add_listed(source)?;
        }
        Ok(())
    }

    /// Adds the categories that the metadata of a Polars Enum lists.
    fn add_listed(&mut self, field: &Field) -> Result<()> {
        if self.last_listing.as_ref() == enum_listing(field) {
            return Ok(());
        }
        self.last_listing = enum_listing(field).cloned();
        let listed = StringArray::from(enum_categories(field)?.unwrap_or_default());
        let listed = arrow_cast::cast(&listed, &self.value_type)?;
        let codes = self.add_values(&listed)?;
        self.add_order(&listed, &codes)
    }

    /// Adds the values of one batch's dictionary.
    pub fn add(&mut self, dictionary: &ArrayRef) -> Result<()> {
        self.widen_keys_for(dictionary.len());
        if self.precedence.is_none() && !self.has_room_for(dictionary)? {
            return Ok(());
        }
        let codes = self.add_values(dictionary)?;
        if self.arrive_ordered {
            self.add_order(dictionary, &codes)?;
        }
        Ok(())
    }

    fn has_room_for(&self, dictionary: &ArrayRef) -> Result<bool> {
        let claimed = dictionary.to_data().get_slice_memory_size()?;
        let bytes = claimed.min(MAX_GUESSED_VALUE_BYTES * dictionary.len());
        Ok(self.values.len() < capacity(&self.keys)
            && self.values.bytes() + bytes < MAX_UNORDERED_BYTES)
    }

    /// Returns the code of each value.
    fn add_values(&mut self, values: &ArrayRef) -> Result<Vec<usize>> {
        // The first dictionary comes back just as it went in, with any repeats and nulls.
        let codes = if self.values.len() == 0 {
            self.values.add_verbatim(values)?
        } else {
            self.values.add(values)?
        };
        // An order only holds within one dictionary, so the keys must name all of its values at once.
        if self.precedence.is_some() {
            self.widen_keys_for(self.values.len());
        }
        Ok(codes)
    }

    fn add_order(&mut self, values: &ArrayRef, codes: &[usize]) -> Result<()> {
        let Some(precedence) = &mut self.precedence else {
            return Ok(());
        };
        let len = self.values.len();
        match values.logical_nulls() {
            Some(nulls) => precedence.add(nulls.valid_indices().map(|row| codes[row]), len),
            None => precedence.add(codes.iter().copied(), len),
        }
    }

    fn widen_keys_for(&mut self, values: usize) {
        while capacity(&self.keys) < values {
            self.keys = match self.keys {
                DataType::Int8 => DataType::Int16,
                DataType::Int16 => DataType::Int32,
                DataType::UInt8 => DataType::UInt16,
                DataType::UInt16 => DataType::UInt32,
                DataType::UInt32 => DataType::UInt64,
                _ => DataType::Int64,
            };
        }
    }

    /// The type of the keys that a reader gets.
    pub fn keys(&self) -> &DataType {
        &self.keys
    }

    /// The dictionary that a reader gets. Without one, each of its batches has a dictionary of its own.
    pub fn dictionary(&self) -> Result<Option<ArrayRef>> {
        let len = self.values.len();
        if len == 0 || len > capacity(&self.keys) {
            return Ok(None);
        }
        let mut values = self.values.values()?;
        if let Some(precedence) = &self.precedence {
            values = take_rows(&values, precedence.order(len)?)?;
        }
        Ok(Some(values))
    }
}

/// Whether Polars reads the field as an Enum.
pub(super) fn is_enum(field: &Field) -> bool {
    matches!(field.data_type(), DataType::Dictionary(_, values) if values.is_string())
        && enum_listing(field).is_some()
}
