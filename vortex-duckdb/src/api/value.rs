//! Single values: arguments, constants, settings, and the parameters of types.

use libduckdb_sys::v2 as ffi;
use vortex_file::Result;

use super::calls::{copy_bytes, copy_text, written_text};
use super::logical_type::{LogicalType, TypeId};

owned_handle!(pub Value(duckdb_v2_value_handle), duckdb_v2_value_destroy);

// SAFETY: a value never changes, and belongs to no thread.
unsafe impl Send for Value {}

const NANOSECONDS_PER_MICROSECOND: i128 = 1000;
const NANOSECONDS_PER_MILLISECOND: i128 = 1_000_000;
const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
const NANOSECONDS_PER_DAY: i128 = 86_400 * NANOSECONDS_PER_SECOND;

fn as_i128(number: ffi::duckdb_v2_hugeint_t) -> i128 {
    i128::from(number.upper) << u64::BITS | i128::from(number.lower)
}

/// Each getter fails for a null, and for a value that is not of its type and cannot be cast to it.
impl Value {
    pub fn logical_type(&self) -> Result<LogicalType> {
        get!(duckdb_v2_value_get_logical_type(self.0)).map(LogicalType)
    }

    pub fn type_id(&self) -> Result<TypeId> {
        self.logical_type()?.id()
    }

    pub fn is_null(&self) -> Result<bool> {
        get!(duckdb_v2_value_is_null(self.0))
    }

    pub fn to_bool(&self) -> Result<bool> {
        get!(duckdb_v2_value_get_bool(self.0))
    }

    pub fn to_integer(&self) -> Result<i128> {
        get!(duckdb_v2_value_get_hugeint(self.0)).map(as_i128)
    }

    pub fn to_double(&self) -> Result<f64> {
        get!(duckdb_v2_value_get_double(self.0))
    }

    /// The digits and the scale.
    pub fn to_decimal(&self) -> Result<(i128, u8)> {
        let mut digits = ffi::duckdb_v2_hugeint_t { lower: 0, upper: 0 };
        let mut precision = 0;
        let scale = get!(duckdb_v2_value_get_decimal(
            self.0,
            &mut digits,
            &mut precision
        ))?;
        Ok((as_i128(digits), scale))
    }

    pub fn to_text(&self) -> Result<String> {
        let text = get!(duckdb_v2_value_get_varchar(self.0))?;
        // SAFETY: `self` lends it.
        Ok(unsafe { copy_text(text) })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let bytes = get!(duckdb_v2_value_get_blob(self.0))?;
        // SAFETY: `self` lends them.
        Ok(unsafe { copy_bytes(bytes) })
    }

    /// What a cast to `VARCHAR` gives, whatever its type.
    pub fn spelled(&self) -> Result<String> {
        written_text(|text, capacity| get!(duckdb_v2_value_to_string(self.0, text, capacity)))
    }

    /// Since 1970 or since midnight, if it is a date, a timestamp or a time without a zone. The infinities are the
    /// largest numbers of their types' units.
    pub fn to_nanoseconds(&self) -> Result<Option<i128>> {
        use TypeId::*;
        let value = self.0;
        let (ticks, unit) = match self.type_id()? {
            DUCKDB_V2_LOGICAL_TYPE_ID_DATE => (
                get!(duckdb_v2_value_get_date(value))?.into(),
                NANOSECONDS_PER_DAY,
            ),
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_SEC => (
                get!(duckdb_v2_value_get_timestamp_sec(value))?,
                NANOSECONDS_PER_SECOND,
            ),
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_MS => (
                get!(duckdb_v2_value_get_timestamp_ms(value))?,
                NANOSECONDS_PER_MILLISECOND,
            ),
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP => (
                get!(duckdb_v2_value_get_timestamp(value))?,
                NANOSECONDS_PER_MICROSECOND,
            ),
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ => (
                get!(duckdb_v2_value_get_timestamp_tz(value))?,
                NANOSECONDS_PER_MICROSECOND,
            ),
            DUCKDB_V2_LOGICAL_TYPE_ID_TIME => (
                get!(duckdb_v2_value_get_time(value))?,
                NANOSECONDS_PER_MICROSECOND,
            ),
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_NS => {
                (get!(duckdb_v2_value_get_timestamp_ns(value))?, 1)
            }
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ_NS => {
                (get!(duckdb_v2_value_get_timestamp_tz_ns(value))?, 1)
            }
            DUCKDB_V2_LOGICAL_TYPE_ID_TIME_NS => (get!(duckdb_v2_value_get_time_ns(value))?, 1),
            _ => return Ok(None),
        };
        Ok(Some(i128::from(ticks) * unit))
    }

    /// The type that a value of the type `TYPE` stands for.
    pub fn to_type(&self) -> Result<LogicalType> {
        get!(duckdb_v2_value_get_type(self.0)).map(LogicalType)
    }

    /// The items of a list or a tuple. Any other value is the only item.
    pub fn into_items(self) -> Result<Vec<Self>> {
        use TypeId::*;
        let has_items = matches!(
            self.type_id()?,
            DUCKDB_V2_LOGICAL_TYPE_ID_LIST
                | DUCKDB_V2_LOGICAL_TYPE_ID_ARRAY
                | DUCKDB_V2_LOGICAL_TYPE_ID_TUPLE
        );
        if !has_items || self.is_null()? {
            return Ok(vec![self]);
        }
        let count = get!(duckdb_v2_value_get_child_count(self.0))?;
        (0..count)
            .map(|index| get!(duckdb_v2_value_get_child(self.0, index)).map(Self))
            .collect()
    }
}

/// One of the things in a type's brackets.
pub struct TypeParameter {
    /// Empty if it goes by its position.
    pub name: String,
    pub value: Value,
}

impl LogicalType {
    pub fn parameters(&self) -> Result<Vec<TypeParameter>> {
        let mut parameters = Vec::new();
        for index in 0..self.parameter_count()? {
            let mut name = ffi::duckdb_v2_str::default();
            let value = Value(get!(duckdb_v2_logical_type_get_param(
                self.0,
                index as u64,
                &mut name
            ))?);
            // SAFETY: `self` lends it.
            let name = unsafe { copy_text(name) };
            parameters.push(TypeParameter { name, value });
        }
        Ok(parameters)
    }
}
