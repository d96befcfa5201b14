//! Writes Parquet with zstd, with its columns encoded in parallel.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::add_encoded_arrow_schema_to_metadata;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowLeafColumn, ArrowRowGroupWriterFactory,
    compute_leaves,
};
use parquet::basic::{Compression, ZstdLevel};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::column_types::is_ordered;
use super::narrow_keys::NarrowKeys;
use super::ordered::OrderedChunk;
use super::write_types::{WriteTypes, store_leaf};
use crate::batches::Sink;
use crate::formats::guard::guard;
use crate::formats::nested::{cast_leaves, leaves};
use crate::output::Output;

/// A row group waits in memory, encoded, until it reaches one of these.
const ROW_GROUP_ROWS: usize = 1 << 20;
const ROW_GROUP_BYTES: usize = 128 << 20;

pub struct ParquetSink {
    file: SerializedFileWriter<Output>,
    factory: ArrowRowGroupWriterFactory,
    stored_schema: SchemaRef,
    /// One for each leaf of the open row group.
    chunks: Vec<OpenChunk>,
    narrow_keys: Vec<NarrowKeys>,
    /// The rows of the open row group. There is none while this is zero.
    rows: usize,
}

impl ParquetSink {
    pub fn new(output: Output, schema: &Schema) -> Result<Self> {
        let types = guard(|| WriteTypes::new(schema))?;
        let properties = Arc::new(properties(&types.declared));
        let file = SerializedFileWriter::new(output, types.parquet.root_schema_ptr(), properties)?;
        Ok(Self {
            factory: ArrowRowGroupWriterFactory::new(&file, types.stored.clone()),
            file,
            stored_schema: types.stored,
            chunks: Vec::new(),
            narrow_keys: Vec::new(),
            rows: 0,
        })
    }

    /// `batch` in the types that are stored.
    fn store(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for (column, field) in batch.columns().iter().zip(self.stored_schema.fields()) {
            let name = field.name();
            let stored = guard(|| cast_leaves(column, field.data_type(), store_leaf))
                .with_context(|| format!("column {name:?}"))?;
            ensure!(
                field.is_nullable() || stored.logical_null_count() == 0,
                "column {name:?}: a null in a field that is not nullable"
            );
            columns.push(stored);
        }
        Ok(RecordBatch::try_new(self.stored_schema.clone(), columns)?)
    }

    fn open_row_group(&mut self, first_batch: &RecordBatch) -> Result<()> {
        let row_group = self.file.flushed_row_groups().len();
        let writers = self.factory.create_column_writers(row_group)?;
        let leaves = leaves(self.stored_schema.fields());
        self.narrow_keys = leaves.iter().filter_map(NarrowKeys::of).collect();
        for (position, (leaf, writer)) in leaves.into_iter().zip(writers).enumerate() {
            self.chunks.push(if is_ordered(leaf.field) {
                let column = self.file.schema_descr().column(position);
                OpenChunk::Ordered(Box::new(OrderedChunk::new(column, leaf.path)))
            } else {
                OpenChunk::Plain(Box::new(writer))
            });
        }
        // An empty row group takes any dictionaries.
        self.adopt_dictionaries(first_batch)?;
        Ok(())
    }

    /// False if some dictionary of `batch` cannot share a row group with those before it.
    fn adopt_dictionaries(&mut self, batch: &RecordBatch) -> Result<bool> {
        for keys in &mut self.narrow_keys {
            if !keys.adopt(batch)? {
                return Ok(false);
            }
        }
        for chunk in &mut self.chunks {
            if let OpenChunk::Ordered(chunk) = chunk
                && !chunk.adopt_categories(batch)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.rows > 0 && !self.adopt_dictionaries(batch)? {
            self.close_row_group()?;
        }
        if self.rows == 0 {
            self.open_row_group(batch)?;
        }
        let mut leaves = Vec::new();
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let name = field.name();
            let column_leaves = guard(|| compute_leaves(field, column))
                .with_context(|| format!("column {name:?}"))?;
            leaves.extend(column_leaves.into_iter().map(|leaf| (name, leaf)));
        }
        self.rows += batch.num_rows();
        let work = self.chunks.par_iter_mut().zip(leaves);
        work.try_for_each(|(chunk, (name, leaf))| {
            guard(|| chunk.write(batch, &leaf)).with_context(|| format!("column {name:?}"))
        })
    }

    fn close_row_group(&mut self) -> Result<()> {
        let chunks = self.chunks.par_drain(..).map(OpenChunk::close);
        let chunks = chunks.collect::<Result<Vec<_>>>()?;
        let mut row_group = self.file.next_row_group()?;
        for chunk in chunks {
            match chunk {
                ClosedChunk::Plain(chunk) => chunk.append_to_row_group(&mut row_group)?,
                ClosedChunk::Ordered(bytes, result) => row_group.append_column(&bytes, result)?,
            }
        }
        row_group.close()?;
        self.rows = 0;
        Ok(())
    }
}

impl Sink for ParquetSink {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_columns() == 0 && batch.num_rows() > 0 {
            bail!("rows without columns are unsupported in Parquet");
        }
        let mut start = 0;
        while start < batch.num_rows() {
            let rows = (batch.num_rows() - start).min(ROW_GROUP_ROWS - self.rows);
            let stored = self.store(&batch.slice(start, rows))?;
            self.append(&stored)?;
            start += rows;
            let bytes: usize = self.chunks.iter().map(OpenChunk::encoded_bytes).sum();
            if self.rows == ROW_GROUP_ROWS || bytes >= ROW_GROUP_BYTES {
                self.close_row_group()?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Output> {
        if self.rows > 0 {
            self.close_row_group()?;
        }
        Ok(self.file.into_inner()?)
    }
}

fn properties(schema: &Schema) -> WriterProperties {
    // The Arrow schema is stored whole. Its metadata is repeated for readers that don't look there.
    let mut pairs = Vec::new();
    for (key, value) in schema.metadata() {
        pairs.push(KeyValue::new(key.clone(), value.clone()));
    }
    pairs.sort_by(|left, right| left.key.cmp(&right.key));
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_key_value_metadata(Some(pairs))
        .build();
    add_encoded_arrow_schema_to_metadata(schema, &mut properties);
    properties
}

/// One leaf of the open row group.
enum OpenChunk {
    Plain(Box<ArrowColumnWriter>),
    Ordered(Box<OrderedChunk>),
}

enum ClosedChunk {
    Plain(ArrowColumnChunk),
    Ordered(Bytes, ColumnCloseResult),
}

impl OpenChunk {
    /// Adds the values of `batch`. `leaf` is the crate's view of them.
    fn write(&mut self, batch: &RecordBatch, leaf: &ArrowLeafColumn) -> Result<()> {
        match self {
            Self::Plain(writer) => Ok(writer.write(leaf)?),
            Self::Ordered(chunk) => chunk.write(batch),
        }
    }

    fn encoded_bytes(&self) -> usize {
        match self {
            Self::Plain(writer) => writer.get_estimated_total_bytes(),
            Self::Ordered(chunk) => chunk.encoded_bytes(),
        }
    }

    fn close(self) -> Result<ClosedChunk> {
        Ok(match self {
            Self::Plain(writer) => ClosedChunk::Plain(writer.close()?),
            Self::Ordered(chunk) => {
                let (bytes, result) = chunk.close()?;
                ClosedChunk::Ordered(bytes, result)
            }
        })
    }
}
