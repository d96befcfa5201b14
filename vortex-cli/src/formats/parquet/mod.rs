//! Parquet. The `parquet` crate decodes it and writes its footer. The modules here add what that would lose or
//! change, and encode the pages.

mod column_types;
mod decimal;
mod dictionaries;
mod encode;
mod int96;
mod interval;
mod pages;
mod read;
mod read_types;
mod retained;
mod shared_file;
mod write;
mod write_types;

pub use read::ParquetFile;
pub use write::ParquetSink;
