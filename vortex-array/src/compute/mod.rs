//! Compute on encoded data. Most of it is methods of [`Array`](crate::Array).
//!
//! - Row by row: `compare`, `and`, `or`, `not`, `arithmetic`, `cast`, `fill_null` and `if_else`. All stand on
//!   [`elementwise()`], which runs one of Arrow's kernels on as few values as the encodings allow.
//! - Whole arrays: `equals`, `concat`, `search_sorted`, `aggregate` and `order`.

mod aggregate;
mod arithmetic;
mod cast;
mod choose;
mod common_type;
mod compare;
mod compare_arrow;
mod elementwise;
mod logic;
mod morsels;
mod numbers;
mod operand;
mod pieces;
mod repetition;
mod search;
mod sortedness;
mod text;
mod totals;
mod weights;

pub use aggregate::{Aggregate, Summary};
pub use arithmetic::Arithmetic;
pub use compare_arrow::{Comparison, compare_arrow};
pub use elementwise::{Kernel, KernelInput, elementwise};
pub use operand::Operand;
pub use search::Side;

pub use crate::scalar::order::{Order, float_key};
