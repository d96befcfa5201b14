//! Vortex itself.

use std::collections::BTreeMap;

use anyhow::Result;
use arrow_array::RecordBatch;
use vortex_file::{Scan, StringForm, WriteOptions, Writer};

use crate::batches::{Sink, Source};
use crate::output::Output;

/// The result of a scan. `metadata` goes along if it is written as Vortex again.
pub fn read_scan(
    scan: Scan,
    metadata: BTreeMap<String, String>,
    strings: StringForm,
) -> Result<Source> {
    let schema = scan.schema()?;
    let batches = scan.strings(strings).batches()?;
    let rows = batches.known_rows().map(|rows| rows as u64);
    Ok(Source {
        metadata,
        ..Source::new(schema, rows, batches.map(|batch| Ok(batch?)))
    })
}

pub fn sink(output: Output, source: &Source, compact: bool) -> Result<Box<dyn Sink>> {
    let mut writer = WriteOptions::compact(compact).writer(output, source.schema.clone())?;
    for (key, value) in &source.metadata {
        writer.set_metadata(key, value);
    }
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
