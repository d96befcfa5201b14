//! The Vortex array toolkit.
//!
//! An [`Array`] is a logical [`DType`], a length, and a tree of [`Encoding`]s. Slicing, filtering and taking only
//! note which rows are wanted. Executing the array then decodes those rows, and no others, to a [`Canonical`] form
//! that shares its layout with Arrow.
//!
//! ```
//! use vortex_array::{Array, Context, Value};
//!
//! let colours = Array::dict(Array::from_values(vec![1u8, 0, 1]), Array::from_values(vec![10i32, 20]))?;
//! let mut cx = Context::default();
//! assert_eq!(colours.slice(1..3)?.execute(&mut cx)?.fixed::<i32>(), [10, 20]);
//! assert_eq!(colours.value(0, &mut cx)?, Value::Int(20));
//! # Ok::<(), vortex_array::Error>(())
//! ```

// From the bottom up: `flat`, `dtype`, `scalar`, `context`, `bitmap` and `strings` know nothing of arrays. `array` is
// the recursive core. `registry`, `serde`, `compute` and `arrow` stand on it.
mod array;
pub mod arrow;
mod bitmap;
pub mod compute;
mod context;
mod dtype;
#[doc(hidden)]
pub mod flat;
mod registry;
mod scalar;
pub mod serde;
mod strings;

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
pub use registry::{CheckExtension, Registry};
pub use scalar::{Native, Scalar, Value};
pub use strings::Strings;
pub use vortex_buffer::{
    BLOCK, Buffer, Error, ErrorKind, Mask, MemoryBudget, MemoryLimit, Result, Rows, Selection,
    Valid, ensure, error,
};
