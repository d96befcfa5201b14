//! The compressed encodings, and the planner that cascades them. Both use only the public interface of
//! [`vortex_array`], as an encoding of your own would.
//!
//! [`compress`] takes an array of any size. [`Compressor`] picks the encodings for one chunk, and [`registry`] loads them again from bytes.
//!
//! ```
//! use vortex_array::serde::Loaders;
//! use vortex_array::{Array, Context};
//! use vortex_compress::Compressor;
//!
//! let values: Vec<u64> = (0..10_000).map(|row| row * row % 1000).collect();
//! let cx = &mut Context::default();
//! let compressed = Compressor::default().compress(&Array::from_values(values.clone()), cx)?;
//!
//! let mut ids = Vec::new();
//! let mut bytes = Vec::<u8>::new();
//! compressed.serialize(cx)?.write(&mut ids, |part| {
//!     bytes.extend(part);
//!     Ok(())
//! })?;
//! assert!(bytes.len() < 80_000 / 5);
//!
//! let loaders = Loaders::new(ids, &vortex_compress::registry());
//! let loaded = loaders.deserialize(&bytes.into(), compressed.dtype(), values.len())?;
//! assert_eq!(loaded.execute(cx)?.fixed::<u64>(), values);
//! # Ok::<(), vortex_array::Error>(())
//! ```

mod chunks;
pub mod encodings;
mod plan;

pub use chunks::compress;
pub use plan::{Compressor, Scheme};
use vortex_array::Registry;

/// A registry of every encoding that this library reads.
pub fn registry() -> Registry {
    let mut registry = Registry::default();
    encodings::register(&mut registry);
    registry
}
