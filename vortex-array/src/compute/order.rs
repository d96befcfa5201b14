use vortex_codec::Integer;

/// How an array's values are ordered. Nulls sort first, numbers by their [order keys](crate::Value::key), and strings
/// as unsigned bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    /// Some value is below the one before it.
    Unsorted = 1,
    /// No value is below the one before it.
    Sorted,
    /// Each value is above the one before it.
    Strict,
}

impl Order {
    pub(crate) fn code(self) -> u8 {
        self as u8
    }

    pub(crate) fn from_code(code: u8) -> Option<Self> {
        [Self::Unsorted, Self::Sorted, Self::Strict].into_iter().find(|order| order.code() == code)
    }
}

/// Turns the bits of a float, as a signed integer, into its order key, and back.
#[inline(always)]
pub fn float_key<T: Integer>(bits: T) -> T {
    bits ^ (bits >> (T::BITS - 1)) & T::max_value()
}
