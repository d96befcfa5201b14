//! The operators, casts and functions of expressions. Their types and values are DuckDB's.
//!
//! Binding one to its [`Argument`]s gives a [`Call`], which has a result type, and a kernel over Arrow arrays.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, Int8Array};
//! use vortex_array::{Context, PType};
//! use vortex_expr::functions::{Argument, Direction, bind};
//!
//! let plus_one = bind("+", &[Argument::Varying(PType::I8.into()), Argument::Literal(1.into())])?;
//! assert_eq!(*plus_one.dtype(), PType::I8.into());
//! assert_eq!(plus_one.monotonic(), Some(Direction::Increasing));
//!
//! let bytes = |values: Vec<i8>| -> ArrayRef { Arc::new(Int8Array::from(values)) };
//! let cx = &mut Context::default();
//! assert_eq!(&plus_one.evaluate(&[bytes(vec![1, 2])], cx)?, &bytes(vec![2, 3]));
//! assert!(plus_one.evaluate(&[bytes(vec![127])], cx).is_err());
//! # Ok::<(), vortex_array::Error>(())
//! ```

// From the bottom up: `base`, `cast`, `call`, `library`. To add a function, add it to the table in `library`.
mod base;
mod call;
mod cast;
mod library;
mod type_names;

pub use base::argument::Argument;
pub use base::common_type::common_type;
pub use base::operands::OnFailure;
pub use base::signature::Direction;
pub use base::types::arrow_type;
pub use call::{Call, cast};
pub use library::{bind, names};
pub use type_names::{sql_type, starts_type};
