//! Vortex itself.

use anyhow::Result;
use arrow_array::RecordBatch;
use vortex_file::{File, Scan, WriteOptions, Writer};

use super::{Sink, Source};
use crate::output::Output;

/// The result of the scan that `narrow` makes of a whole one.
pub fn source(file: &File, narrow: impl FnOnce(Scan) -> Scan) -> Result<Source> {
    let batches = narrow(file.scan().threads(rayon::current_num_threads())).batches()?;
    let (schema, rows) = (
        batches.schema(),
        batches.known_rows().map(|rows| rows as u64),
    );
    Ok(Source {
        metadata: file.metadata().clone(),
        ..Source::new(schema, rows, batches.map(|batch| Ok(batch?)))
    })
}

pub fn sink(output: Output, source: &Source, compact: bool) -> Result<Box<dyn Sink>> {
    let options = WriteOptions {
        threads: rayon::current_num_threads(),
        ..WriteOptions::compact(compact)
    };
    let mut writer = options.writer(output, source.reader.schema())?;
    source
        .metadata
        .iter()
        .for_each(|(key, value)| writer.set_metadata(key, value));
    Ok(Box::new(writer))
}

impl Sink for Writer<Output> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(Writer::write(self, batch)?)
    }

    fn finish(self: Box<Self>) -> Result<Output> {
        Ok(Writer::finish(*self)?)
    }
}
