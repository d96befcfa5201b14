//! Files in memory.

use arrow_array::RecordBatch;
use vortex_file::WriteOptions;

/// The file that has these batches.
pub fn file_bytes(batches: &[RecordBatch], options: WriteOptions) -> Vec<u8> {
    let mut writer = options.writer(Vec::new(), batches[0].schema()).unwrap();
    for batch in batches {
        writer.write(batch).unwrap();
    }
    writer.finish().unwrap()
}
