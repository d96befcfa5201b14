//! Which types can be compared with each other.

use vortex_array::arrow::is_months;
use vortex_array::{DType, Form, PType, Temporal};

/// Values compare by what they mean within a family, and not at all across families.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// Dates and timestamps.
    Moment,
    TimeOfDay,
    Duration,
    /// Intervals of years and months, which have no fixed length.
    Months,
    Number,
    Bool,
    Bytes,
}

impl Family {
    /// Nested types and the null type have none.
    pub fn of(dtype: &DType) -> Option<Self> {
        match (dtype.temporal(), dtype.form()) {
            (Some(Temporal::Date(_) | Temporal::Timestamp(..)), _) => Some(Self::Moment),
            (Some(Temporal::Time(_)), _) => Some(Self::TimeOfDay),
            (Some(Temporal::Duration(_)), _) => Some(Self::Duration),
            _ if is_months(dtype) => Some(Self::Months),
            (_, Form::Fixed(_)) => Some(Self::Number),
            (_, Form::Bool) => Some(Self::Bool),
            (_, Form::Strings) => Some(Self::Bytes),
            _ => None,
        }
    }
}

/// Whether the two are of one family. Nulls can be compared with anything.
pub(crate) fn are_comparable(left: &DType, right: &DType) -> bool {
    if left.form() == Form::Null || right.form() == Form::Null {
        return true;
    }
    Family::of(left).is_some_and(|family| Family::of(right) == Some(family))
}

/// The width of the floats, if `dtype` holds floats.
pub(crate) fn float_type(dtype: &DType) -> Option<PType> {
    dtype.ptype().filter(|ptype| ptype.is_float())
}
