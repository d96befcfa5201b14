//! Vortex itself.

use std::collections::BTreeMap;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::Schema;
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

/// The columns of a result that get an index.
#[derive(Default)]
pub struct IndexChoice {
    /// It is an error if one of these cannot have one.
    pub asked: Vec<String>,
    /// These had one in the input, and keep it unless their type has changed to one that cannot.
    pub inherited: Vec<String>,
}

impl IndexChoice {
    pub fn apply(&self, options: &mut WriteOptions, schema: &Schema) -> Result<()> {
        options.index.clone_from(&self.inherited);
        options.fit_index_to(schema)?;
        options.index.extend_from_slice(&self.asked);
        Ok(())
    }
}

pub fn sink(
    output: Output,
    source: &Source,
    compact: bool,
    indexes: &IndexChoice,
) -> Result<Box<dyn Sink>> {
    let mut options = WriteOptions::compact(compact);
    indexes.apply(&mut options, &source.schema)?;
    let mut writer = options.writer(output, source.schema.clone())?;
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
