//! Writes Arrow files.

use std::fs::File;
use std::io::{BufWriter, Seek};

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::Schema;
use vortex_file::array::arrow::types::has_dictionary;

use super::dictionaries::Dictionaries;
use crate::batches::Sink;
use crate::output::Output;

pub struct IpcSink {
    writer: FileWriter<Output>,
    /// Only for a table with dictionaries.
    backlog: Option<Backlog>,
}

/// A file has one dictionary per field, which is known only after the last batch, and not every reader takes
/// additions to it. So batches with dictionaries wait in a temporary stream, where each may have its own.
struct Backlog {
    stream: StreamWriter<BufWriter<File>>,
    dictionaries: Dictionaries,
}

impl IpcSink {
    pub fn new(output: Output, schema: &Schema) -> Result<Self> {
        let mut backlog = None;
        if schema
            .fields()
            .iter()
            .any(|field| has_dictionary(field.data_type()))
        {
            let file = tempfile::tempfile().context("creating a temporary file (see TMPDIR)")?;
            backlog = Some(Backlog {
                stream: StreamWriter::try_new_buffered(file, schema)?,
                dictionaries: Dictionaries::default(),
            });
        }
        Ok(Self {
            writer: FileWriter::try_new(output, schema)?,
            backlog,
        })
    }
}

impl Sink for IpcSink {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match &mut self.backlog {
            Some(backlog) => {
                backlog.dictionaries.collect(batch)?;
                backlog.stream.write(batch)?;
            }
            None => self.writer.write(batch)?,
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Output> {
        if let Some(mut backlog) = self.backlog {
            let mut file = backlog.stream.into_inner()?.into_inner()?;
            file.rewind()?;
            for batch in StreamReader::try_new_buffered(file, None)? {
                self.writer.write(&backlog.dictionaries.apply(&batch?)?)?;
            }
        }
        Ok(self.writer.into_inner()?)
    }
}
