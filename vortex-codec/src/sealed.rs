//! Keeps other crates from implementing the traits of numbers, whose behaviour `unsafe` code relies on.

/// The built-in numbers. No other crate can name this trait.
pub trait Sealed {}

macro_rules! sealed {
    ($($number:ty),*) => {$(impl Sealed for $number {})*};
}

sealed!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);
