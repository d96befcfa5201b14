//! Compression kernels over plain slices. Each is written once, and compiled both for the portable baseline and for
//! AVX2, which is picked at run time.

pub mod alp;
pub mod ans;
pub mod bitpack;
pub mod bits;
pub mod cpu;
pub mod gather;
mod sealed;
pub mod tokens;
pub mod views;
mod word;

pub use word::{Integer, Word, min_max};
