//! Strings as codes, which mean the same in every batch and partition of a query.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array};
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;

/// Numbers the distinct values of a column in the order in which it meets them.
pub struct Codebook {
    data_type: DataType,
    most_codes: u32,
    entries: Mutex<Entries>,
}

struct Entries {
    codes: Box<dyn GroupValues>,
    /// End to end, these have the value of each code.
    values: Vec<ArrayRef>,
    reservation: MemoryReservation,
}

impl Codebook {
    /// For a column that has no more than `most_codes` distinct values, null included.
    pub fn new(
        data_type: DataType,
        most_codes: u32,
        reservation: MemoryReservation,
    ) -> Result<Self> {
        let schema = Schema::new(vec![Field::new("", data_type.clone(), true)]);
        let entries = Entries {
            codes: new_group_values(Arc::new(schema), &GroupOrdering::None)?,
            values: Vec::new(),
            reservation,
        };
        Ok(Self {
            data_type,
            most_codes,
            entries: Mutex::new(entries),
        })
    }

    pub fn most_codes(&self) -> u32 {
        self.most_codes
    }

    /// The code of each value. Nulls stay null.
    pub fn encode(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let mut entries = self.entries();
        let mut next_code = entries.codes.len();
        let mut codes = Vec::new();
        let column = std::slice::from_ref(values);
        entries.codes.intern(column, &mut codes)?;

        let mut first_rows = Vec::new();
        for (row, &code) in (0u32..).zip(&codes) {
            if code == next_code {
                first_rows.push(row);
                next_code += 1;
            }
        }
        if !first_rows.is_empty() {
            let new = take(values, &UInt32Array::from(first_rows), None)?;
            entries.values.push(without_spare_bytes(new));
            // The values are held twice.
            entries.reservation.try_resize(2 * entries.codes.size())?;
        }
        let codes = codes.into_iter().map(|code| code as u32).collect();
        Ok(Arc::new(UInt32Array::new(codes, values.nulls().cloned())))
    }

    /// The value of each code.
    pub fn decode(&self, codes: &ArrayRef) -> Result<ArrayRef> {
        let mut entries = self.entries();
        if entries.values.len() > 1 {
            let parts: Vec<&dyn Array> = entries.values.iter().map(AsRef::as_ref).collect();
            entries.values = vec![concat(&parts)?];
        }
        let Some(values) = entries.values.first().cloned() else {
            return Ok(new_null_array(&self.data_type, codes.len()));
        };
        drop(entries);
        Ok(without_spare_bytes(take(&values, codes, None)?))
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Views keep whole buffers alive, and the engine counts those again for each batch.
fn without_spare_bytes(values: ArrayRef) -> ArrayRef {
    match values.data_type() {
        DataType::Utf8View => Arc::new(values.as_string_view().gc()),
        DataType::BinaryView => Arc::new(values.as_binary_view().gc()),
        _ => values,
    }
}

impl fmt::Debug for Codebook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Codebook of {}", self.data_type)
    }
}
