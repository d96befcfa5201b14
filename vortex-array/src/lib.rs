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

mod array;
pub mod arrow;
mod block;
mod builder;
mod canonical;
pub mod compute;
mod dtype;
mod encoding;
pub mod encodings;
mod execute;
pub mod expr;
pub mod filter;
#[doc(hidden)]
pub mod flat;
mod lists;
mod registry;
mod scalar;
pub mod serde;
mod strings;

pub use array::Array;
pub use block::Cells;
pub use builder::Builder;
pub use canonical::{Canonical, Values};
pub use dtype::{DType, Extension, Field, Form, Kind, PType, Temporal, TimeUnit};
pub use encoding::{Encoding, Frame, Step, ValiditySlot, Wire};
pub use execute::{Context, Executed, MAX_DECODED_BYTES, Target};
pub use lists::{Lists, Ranges};
pub use registry::{CheckExtension, Load, Registry};
pub use scalar::{Native, Scalar, Value};
pub use serde::Stored;
pub use strings::Strings;
pub use vortex_buffer::{
    BLOCK, Buffer, Error, ErrorKind, Mask, MemoryBudget, MemoryLimit, Result, Rows, Selection,
    Valid, ensure, error,
};
