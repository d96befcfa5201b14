//! The compressed encodings, and the planner that cascades them. Both use only the public interface of
//! [`vortex_array`], as an encoding of your own would.
//!
//! ```
//! use vortex_array::{Array, Context};
//!
//! let (plain, cx) = (Array::from_values((0..10_000).map(|row| f64::from(row % 999) / 100.0).collect()), &mut Context::default());
//! let compressed = vortex_compress::Compressor::default().compress(&plain, cx)?;
//! assert!(compressed.serialize(cx)?.data_bytes() < 80_000 / 5);
//! assert_eq!(compressed.execute(cx)?.fixed::<f64>(), plain.execute(cx)?.fixed::<f64>());
//! # Ok::<(), vortex_array::Error>(())
//! ```

pub mod encodings;
mod plan;

pub use plan::{Compressor, Scheme};
use vortex_array::Registry;

/// A registry of every encoding that this library reads.
pub fn registry() -> Registry {
    let mut registry = Registry::default();
    encodings::register(&mut registry);
    registry
}
