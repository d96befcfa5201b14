//! Arrow IPC: the file format both ways, and the stream format in.

use std::fs::File;
use std::io::{BufWriter, Seek};

use anyhow::{Context, Result, bail};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, Schema};

use super::dictionaries::Dictionaries;
use super::guard::guard;
use super::{Sink, Source, find_type};
use crate::input::Input;
use crate::output::Output;

pub fn open(mut input: Input) -> Result<Source> {
    let mut reader: Box<dyn RecordBatchReader + Send> = match input.peek(6)?.as_slice() {
        b"ARROW1" => {
            let file = input.into_file()?;
            Box::new(
                guard(|| FileReader::try_new_buffered(file, None))
                    .context("cut short or damaged")?,
            )
        }
        [0xff, 0xff, 0xff, 0xff, ..] => {
            Box::new(guard(|| StreamReader::try_new(input.into_reader(), None))?)
        }
        _ => bail!("not an Arrow IPC file or stream"),
    };
    let schema = reader.schema();
    Ok(Source::new(
        schema,
        None,
        std::iter::from_fn(move || guard(|| reader.next().transpose()).transpose()),
    ))
}

pub struct IpcSink {
    writer: FileWriter<Output>,
    /// A file has one dictionary per field, which is known only after the last batch, and not every reader takes
    /// additions to it. So batches with dictionaries wait in a temporary stream, where each may have its own.
    waiting: Option<(StreamWriter<BufWriter<File>>, Dictionaries)>,
}

impl IpcSink {
    pub fn new(output: Output, schema: &Schema) -> Result<Self> {
        let is_dictionary = |data_type: &DataType| matches!(data_type, DataType::Dictionary(..));
        let mut waiting = None;
        if schema
            .fields()
            .iter()
            .any(|field| find_type(field.data_type(), is_dictionary).is_some())
        {
            let file = tempfile::tempfile().context("creating a temporary file (see TMPDIR)")?;
            waiting = Some((
                StreamWriter::try_new_buffered(file, schema)?,
                Dictionaries::default(),
            ));
        }
        Ok(Self {
            writer: FileWriter::try_new(output, schema)?,
            waiting,
        })
    }
}

impl Sink for IpcSink {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let Some((stream, dictionaries)) = &mut self.waiting else {
            return Ok(self.writer.write(batch)?);
        };
        dictionaries.collect(batch)?;
        Ok(stream.write(batch)?)
    }

    fn finish(mut self: Box<Self>) -> Result<Output> {
        if let Some((stream, mut dictionaries)) = self.waiting {
            let mut file = stream.into_inner()?.into_inner()?;
            file.rewind()?;
            for batch in StreamReader::try_new_buffered(file, None)? {
                self.writer.write(&dictionaries.apply(&batch?)?)?;
            }
        }
        Ok(self.writer.into_inner()?)
    }
}
