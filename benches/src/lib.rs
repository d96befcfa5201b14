//! What the benchmarks share.

mod chunks;
mod heap;
mod race;
mod zstd_parquet;

pub use chunks::chunked;
pub use heap::Heap;
pub use race::race;
pub use zstd_parquet::write_parquet;
