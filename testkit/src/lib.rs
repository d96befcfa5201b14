//! Random tables, and the properties that the tests and the fuzzers share. Each property panics where it fails.

mod filters;
mod hostile;
mod modes;
mod properties;
mod scans;
mod tables;
#[cfg(feature = "tpch")]
pub mod tpch;

use arrow_array::RecordBatch;
pub use hostile::{any_file, any_filter, any_stream};
pub use modes::{CountingBudget, Mode, SlowSource, session};
pub use properties::arrays_agree_with_arrow;
use rand::SeedableRng;
use rand::rngs::StdRng;
pub use scans::{files_agree_in_mode, files_agree_with_arrow, scans_agree_with_arrow};
pub use tables::{random_array, random_batch, random_type};
use vortex_file::WriteOptions;

/// Runs `check` once for each seed, and names the seed that fails.
pub fn for_seeds(seeds: u64, check: impl Fn(&mut StdRng)) {
    for seed in 0..seeds {
        println!("seed {seed}");
        check(&mut StdRng::seed_from_u64(seed));
    }
}

/// The file that has these batches.
pub fn file_bytes(batches: &[RecordBatch], options: WriteOptions) -> Vec<u8> {
    let mut writer = options.writer(Vec::new(), batches[0].schema()).unwrap();
    batches
        .iter()
        .for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap()
}

/// A batch of nullable columns.
pub fn batch<'a>(
    columns: impl IntoIterator<Item = (&'a str, arrow_array::ArrayRef)>,
) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(
        columns.into_iter().map(|(name, array)| (name, array, true)),
    )
    .unwrap()
}
