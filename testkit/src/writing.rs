//! Files in memory.

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use vortex_file::{Result, WriteOptions};

/// Gives an index to each column that can have one.
pub fn index_all_columns(options: &mut WriteOptions, schema: &Schema) -> Result<()> {
    let names = schema.fields().iter().map(|field| field.name().clone());
    options.index = names.collect();
    options.fit_index_to(schema)
}

/// The file that has these batches.
pub fn file_bytes(batches: &[RecordBatch], options: WriteOptions) -> Vec<u8> {
    let mut writer = options.writer(Vec::new(), batches[0].schema()).unwrap();
    for batch in batches {
        writer.write(batch).unwrap();
    }
    writer.finish().unwrap()
}
