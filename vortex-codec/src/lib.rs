//! Compression kernels over plain slices. Each is written once, and compiled for the portable baseline, for AVX2 and
//! for AVX-512, of which one is picked at run time.
//!
//! | Module | Its kernels |
//! |---|---|
//! | [`bitpack`] | Integers in a few bits each |
//! | [`alp`] | Floats as decimal digits |
//! | [`ans`] | Entropy coding of pco's pages |
//! | [`tokens`] | Strings as codes into a table: FSST and OnPair |
//! | [`gather`] | Dictionary lookup and run expansion |
//! | [`bits`] | Bitmaps from comparisons |
//! | [`views`] | Arrow's string views |
//! | [`cpu`] | The choice of instruction set |
//!
//! Every public function is safe: it checks whatever its `unsafe` code assumes.

pub mod alp;
pub mod ans;
pub mod bitpack;
pub mod bits;
pub mod cpu;
pub mod gather;
mod logarithm;
mod map;
mod sealed;
pub mod tokens;
pub mod views;
mod word;

pub use logarithm::log2;
pub use map::{map_into, mapped};
pub use word::{Integer, Word, min_max};
