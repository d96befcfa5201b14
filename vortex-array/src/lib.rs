//! The Vortex array toolkit.
//!
//! An [`Array`] is a logical [`DType`], a length, and a tree of [`Encoding`]s. Slicing, filtering and taking only
//! note which rows are wanted. Executing the array then decodes those rows, and no others, to a [`Canonical`] form
//! that shares its layout with Arrow.
//!
//! ```
//! use vortex_array::compute::{Arithmetic, Comparison};
//! use vortex_array::{Array, Context};
//!
//! let cx = &mut Context::default();
//! let prices = Array::from_iter([Some(10), None, Some(25)]);
//! let doubled = prices.arithmetic(Arithmetic::Multiply, 2, cx)?;
//! assert_eq!(doubled.to_string(), "[20, null, 50]");
//!
//! let is_dear = doubled.compare(Comparison::Greater, 30, cx)?;
//! assert_eq!(prices.filter_by(&is_dear, cx)?, Array::from_iter([25]));
//! # Ok::<(), vortex_array::Error>(())
//! ```

// From the bottom up: `flat`, `dtype`, `scalar`, `context`, `bitmap` and `strings` know nothing of arrays. `array` is
// the recursive core. `registry`, `serde`, `tree` and `arrow` stand on it, and `compute`, `display` and `iterate` on `arrow`.
mod array;
pub mod arrow;
mod bitmap;
pub mod compute;
mod context;
mod display;
mod dtype;
#[doc(hidden)]
pub mod flat;
mod iterate;
mod registry;
mod scalar;
pub mod serde;
mod strings;
mod tree;

pub use array::builder::Builder;
pub use array::canonical::{Canonical, Values};
pub use array::cells::Cells;
pub use array::encoding::{Encoding, Frame, Step};
pub use array::execute::{Executed, Target};
pub use array::lists::{Lists, Ranges};
pub use array::stored::{Load, Stored};
pub use array::wire::{ValiditySlot, Wire};
pub use array::{Array, encodings, filter};
pub use context::{Context, MAX_DECODED_BYTES};
pub use dtype::{DType, Extension, Field, Form, Kind, PType, Temporal, TimeUnit, is_utc};
pub use iterate::Element;
pub use registry::{CheckExtension, Registry};
pub use scalar::{Native, Scalar, Value};
pub use strings::Strings;
pub use vortex_buffer::{
    BLOCK, Buffer, Error, ErrorKind, Mask, MemoryBudget, MemoryLimit, Result, Rows, Selection,
    Valid, ensure, error,
};
