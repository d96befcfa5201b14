//! Parquet. The `parquet` crate decodes it and writes its footer, and the modules here add what that would lose or change.

mod column_types;
mod decimal;
mod dictionaries;
mod encode;
mod int96;
mod interval;
mod read;
mod read_types;
mod retained;
mod shared_file;
mod write;
mod write_types;

pub use read::ParquetFile;
pub use write::ParquetSink;
