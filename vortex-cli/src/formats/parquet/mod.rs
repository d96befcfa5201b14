//! Parquet, by the `parquet` crate. The modules here add what it would lose or change.

mod column_types;
mod int96;
mod interval;
mod levels;
mod narrow_keys;
mod ordered;
mod read;
mod read_types;
mod shared_file;
mod write;
mod write_types;

pub use read::open;
pub use write::ParquetSink;
