//! Random tables, and the properties that the tests and the fuzzers share. Each property panics where it fails.
//!
//! A seed, or a fuzzer's input, stands for a case only as long as the generators draw their random numbers in the same
//! order.

mod filters;
mod hostile;
mod kernels;
mod modes;
mod properties;
mod scans;
mod tables;
#[cfg(feature = "tpch")]
pub mod tpch;
mod writing;

pub use hostile::{any_file, any_filter, any_stream};
pub use kernels::{kernels_agree_when_forcing, kernels_agree_with_arrow};
pub use modes::{CountingBudget, Mode, SlowSource, session};
pub use properties::{arrays_agree_with_arrow, for_seeds};
pub use scans::{files_agree_in_mode, files_agree_with_arrow, scans_agree_with_arrow};
pub use tables::{batch, random_array, random_batch, random_type};
pub use writing::{file_bytes, index_all_columns};
