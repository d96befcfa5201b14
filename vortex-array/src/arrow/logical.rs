//! What stored integers mean, where only the Arrow type says so.
//!
//! The core editions have no type for durations or for intervals of months, so both are stored as plain integers. A
//! *logical* dtype puts the unit back, for filters and lookups. Its values are the stored ones.

use arrow_schema::{DataType, IntervalUnit};
use memchr::memmem;
use vortex_buffer::Result;

use super::shapes::Shapes;
use crate::dtype::{DType, Field, Kind, PType, Temporal, TimeUnit};

/// The extension that marks a number of months. It is never stored.
const MONTHS: &str = "year_month_interval";

/// Whether a logical dtype is an interval of years and months.
pub fn is_months(dtype: &DType) -> bool {
    matches!(dtype.kind(), Kind::Extension(extension) if extension.id == MONTHS)
}

/// The logical dtype of Arrow values of `data_type` that are stored as `stored`. Lists are left as they are, since no
/// filter reaches into them.
pub fn logical_dtype(stored: &DType, data_type: &DataType) -> DType {
    let nullable = stored.is_nullable();
    match (data_type, stored.fields()) {
        (DataType::Duration(unit), _) => {
            let unit = match unit {
                arrow_schema::TimeUnit::Second => TimeUnit::Second,
                arrow_schema::TimeUnit::Millisecond => TimeUnit::Millisecond,
                arrow_schema::TimeUnit::Microsecond => TimeUnit::Microsecond,
                arrow_schema::TimeUnit::Nanosecond => TimeUnit::Nanosecond,
            };
            Temporal::Duration(unit).dtype(nullable)
        }
        (DataType::Interval(IntervalUnit::YearMonth), _) => {
            DType::extension(MONTHS, DType::primitive(PType::I32, nullable), Vec::new())
        }
        (DataType::Dictionary(_, values), _) => logical_dtype(stored, values),
        (DataType::RunEndEncoded(_, values), _) => logical_dtype(stored, values.data_type()),
        (DataType::Struct(arrow_fields), Some(fields)) => {
            let pairs = fields.iter().zip(arrow_fields);
            let fields = pairs.map(|(field, arrow)| logical_field(field, arrow.data_type()));
            DType::structure(fields, nullable)
        }
        // A union is stored as a struct: which member each row has, and then the members.
        (DataType::Union(arrow_members, _), Some([which, members @ ..])) => {
            let mut fields = vec![which.clone()];
            for (member, (_, arrow)) in members.iter().zip(arrow_members.iter()) {
                fields.push(logical_field(member, arrow.data_type()));
            }
            DType::structure(fields, nullable)
        }
        _ => stored.clone(),
    }
}

fn logical_field(stored: &Field, data_type: &DataType) -> Field {
    Field::new(&stored.name, logical_dtype(&stored.dtype, data_type))
}

/// Whether values of `dtype` are, or have as a field, integers that might be durations or months.
fn may_hide_a_unit(dtype: &DType) -> bool {
    match dtype.fields() {
        Some(fields) => fields.iter().any(|field| may_hide_a_unit(&field.dtype)),
        None => matches!(dtype.ptype(), Some(PType::I32 | PType::I64)),
    }
}

/// A hint holds a type as Arrow prints it, so most columns are ruled out without decoding theirs.
fn may_name_a_unit(hint: &[u8]) -> bool {
    memmem::find(hint, b"Duration").is_some() || memmem::find(hint, b"Interval").is_some()
}

impl Shapes {
    /// The type of a row, in which durations and intervals of months say their unit. Filters and lookups are bound to
    /// this, and then work on the arrays and bounds as they are stored.
    pub fn logical_dtype(&self) -> Result<DType> {
        let (Some(hints), Some(stored)) = (&self.hints, self.dtype.fields()) else {
            return Ok(self.dtype.clone());
        };
        let mut changed: Option<Vec<Field>> = None;
        for (index, (field, hint)) in stored.iter().zip(&hints.columns).enumerate() {
            if !hint.is_empty() && may_hide_a_unit(&field.dtype) && may_name_a_unit(hint) {
                let data_type = self.column(index)?.field().data_type();
                let fields = changed.get_or_insert_with(|| stored.to_vec());
                fields[index].dtype = logical_dtype(&field.dtype, data_type);
            }
        }
        match changed {
            Some(fields) => Ok(DType::structure(fields, self.dtype.is_nullable())),
            None => Ok(self.dtype.clone()),
        }
    }
}
