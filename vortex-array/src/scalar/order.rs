//! The orders that an array's values can be in, and how an array remembers its own.

use std::cmp::Ordering;

use vortex_codec::Integer;

use super::Value;

/// How an array's values are ordered. Nulls sort first, numbers by their [order keys](Value::key), and strings as
/// unsigned bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    /// Some value is below the one before it.
    Unsorted = 1,
    /// No value is below the one before it.
    Sorted,
    /// Each value is above the one before it.
    Strict,
}

// An array remembers its order in one atomic byte: the order's own number, or one of these.
const UNKNOWN: u8 = 0;
/// Rows that were taken from sorted ones, and may have left all the repeats behind.
const AT_LEAST_SORTED: u8 = 4;

impl Order {
    pub(crate) fn code(self) -> u8 {
        self as u8
    }

    /// The code for some of the rows that have this order.
    pub(crate) fn code_for_subset(self) -> u8 {
        match self {
            Self::Unsorted => UNKNOWN,
            Self::Sorted => AT_LEAST_SORTED,
            Self::Strict => self.code(),
        }
    }

    pub(crate) fn from_code(code: u8) -> Option<Self> {
        if code == AT_LEAST_SORTED {
            return Some(Self::Sorted);
        }
        [Self::Unsorted, Self::Sorted, Self::Strict]
            .into_iter()
            .find(|order| order.code() == code)
    }

    /// The order of two neighbours that compare like this.
    pub(crate) fn of_pair(ordering: Ordering) -> Self {
        match ordering {
            Ordering::Less => Self::Strict,
            Ordering::Equal => Self::Sorted,
            Ordering::Greater => Self::Unsorted,
        }
    }

    /// The order of `first` followed by `second`.
    pub fn of_values(first: &Value, second: &Value) -> Self {
        let nulls_first = second.is_null().cmp(&first.is_null());
        Self::of_pair(first.compare(second).unwrap_or(nulls_first))
    }

    /// The order of this many equal values.
    pub(crate) fn of_repeats(count: usize) -> Self {
        if count > 1 {
            Self::Sorted
        } else {
            Self::Strict
        }
    }
}

/// Turns the bits of a float, as a signed integer, into its order key, and back.
#[inline(always)]
pub fn float_key<T: Integer>(bits: T) -> T {
    // Negative floats sort against their bits, so all of those but the sign are flipped.
    let all_if_negative = bits >> (T::BITS - 1);
    bits ^ (all_if_negative & T::max_value())
}
