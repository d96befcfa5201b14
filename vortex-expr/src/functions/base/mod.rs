//! What casts and functions are made of: types, signatures, loops, and the arithmetic of numbers and clocks.

pub mod argument;
pub mod clock;
pub mod common_type;
pub mod lists;
pub mod operands;
pub mod signature;
pub mod strings;
pub mod types;
pub mod whole;
