//! `COPY ... TO`. DuckDB's threads turn its rows into Arrow, and our writer does the rest.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use vortex_file::array::{ensure, error};
use vortex_file::{Error, FileEntry, Result, Session, WriteOptions, Writer};

use crate::access;
use crate::api::{
    Chunk, Collection, Context, CopyFunction, CopyStatement, Exporter, NamedType, Value,
    WrittenFile,
};
use crate::types::{exportable, stored_field};

/// Arrow counts nanoseconds, and DuckDB does not check whether they overflow.
const MOST_INTERVAL_MICROSECONDS: u64 = i64::MAX as u64 / 1000;

pub struct CopyToVortex {
    columns: Vec<NamedType>,
    /// The same in the types in which they go to Arrow.
    exportable_columns: Vec<NamedType>,
    schema: SchemaRef,
    options: WriteOptions,
}

pub enum OutputFile {
    Open { path: PathBuf, writer: Box<Writer> },
    Finished { path: PathBuf, rows: usize },
    Failed,
}

fn write_options(given: Vec<(String, Value)>, context: &Context) -> Result<WriteOptions> {
    let mut options = WriteOptions {
        threads: context.setting("threads")?.to_integer()? as usize,
        ..WriteOptions::default()
    };
    for (name, value) in given {
        set_option(&mut options, &name, value)
            .map_err(|error| error.context(format_args!("the option {name}")))?;
    }
    Ok(options)
}

fn set_option(options: &mut WriteOptions, name: &str, value: Value) -> Result<()> {
    match name.to_lowercase().as_str() {
        "compact" => options.compressor = WriteOptions::compact(value.to_bool()?).compressor,
        "index" => {
            let columns = value.into_items()?;
            options.index = columns.iter().map(Value::to_text).collect::<Result<_>>()?;
        }
        _ => return Err(error!(Invalid, "Vortex takes only COMPACT and INDEX")),
    }
    Ok(())
}

/// A panic leaves a writer that refuses further work, so a poisoned lock needs no care.
fn lock(file: &Mutex<OutputFile>) -> MutexGuard<'_, OutputFile> {
    file.lock().unwrap_or_else(PoisonError::into_inner)
}

fn out_of_turn() -> Error {
    error!(Invalid, "the file has failed, or is not at that step")
}

impl CopyFunction for CopyToVortex {
    type File = Mutex<OutputFile>;
    type Batch = Vec<RecordBatch>;

    /// The writer gathers its own stripes, so a batch only has to outweigh a call.
    const BATCH_ROWS: usize = 16_384;

    fn bind(statement: CopyStatement, context: &Context) -> Result<Self> {
        let CopyStatement { columns, options } = statement;
        let options = write_options(options, context)?;
        let mut exportable_columns = Vec::new();
        for column in &columns {
            exportable_columns.push(NamedType {
                name: column.name.clone(),
                logical_type: exportable(&column.logical_type, context)?,
            });
        }
        let exporter = Exporter::new(&exportable_columns, context)?;
        let mut fields = Vec::new();
        for (exported, column) in exporter.fields().iter().zip(&columns) {
            fields.push(stored_field(exported, &column.logical_type, context)?);
        }
        Ok(Self {
            columns,
            exportable_columns,
            schema: Schema::new(fields).into(),
            options,
        })
    }

    fn create(&self, path: &str, context: &Context) -> Result<Self::File> {
        let path = access::resolve(path, context)?;
        let writer = self.options.clone().create(&path, self.schema.clone())?;
        let writer = Box::new(writer);
        Ok(Mutex::new(OutputFile::Open { path, writer }))
    }

    fn prepare(&self, rows: &Collection, context: &Context) -> Result<Self::Batch> {
        let mut exporter = Exporter::new(&self.exportable_columns, context)?;
        let mut exportable = Chunk::new(&self.exportable_columns, context)?;
        let mut batches = Vec::new();
        rows.for_each_chunk(Chunk::new(&self.columns, context)?, |chunk| {
            for (index, column) in self.columns.iter().enumerate() {
                ensure!(
                    chunk.vector(index)?.most_interval_microseconds()? <= MOST_INTERVAL_MICROSECONDS,
                    Invalid,
                    "column {:?}: the hours of an interval make more than 292 years, which Arrow's cannot hold",
                    column.name
                );
                exportable
                    .vector(index)?
                    .set_from(&chunk.vector(index)?, context)?;
            }
            batches.extend(exporter.export(&mut exportable)?);
            Ok(())
        })?;
        Ok(batches)
    }

    fn write(file: &Self::File, batches: &Self::Batch) -> Result<()> {
        let OutputFile::Open { writer, .. } = &mut *lock(file) else {
            return Err(out_of_turn());
        };
        batches.iter().try_for_each(|batch| writer.write(batch))
    }

    fn finish(file: &Self::File) -> Result<()> {
        let mut file = lock(file);
        let OutputFile::Open { path, writer } = std::mem::replace(&mut *file, OutputFile::Failed)
        else {
            return Err(out_of_turn());
        };
        let rows = writer.rows();
        writer.finish()?;
        *file = OutputFile::Finished { path, rows };
        Ok(())
    }

    fn written(file: &Self::File) -> Result<WrittenFile> {
        let OutputFile::Finished { path, rows } = &*lock(file) else {
            return Err(out_of_turn());
        };
        let bytes = FileEntry::find(path, &Session::default())?.version().size;
        Ok(WrittenFile { rows: *rows, bytes })
    }
}
