//! Writes Parquet with zstd, with its columns encoded in parallel.

use anyhow::{Context, Result, bail};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, IntervalUnit, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::guard::guard;
use super::{Sink, find_type};
use crate::output::Output;

/// A row group waits in memory, encoded, until it reaches one of these.
const ROW_GROUP_ROWS: usize = 1 << 20;
const ROW_GROUP_BYTES: usize = 128 << 20;

pub struct ParquetSink {
    file: SerializedFileWriter<Output>,
    factory: ArrowRowGroupWriterFactory,
    /// One for each leaf column of the open row group.
    columns: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl ParquetSink {
    pub fn new(output: Output, schema: SchemaRef) -> Result<Self> {
        for field in schema.fields() {
            if let Some(data_type) = find_type(field.data_type(), is_beyond_parquet) {
                bail!(
                    "column {:?}: the type {data_type} is unsupported in Parquet",
                    field.name()
                );
            }
        }
        // The Arrow schema is stored whole. Its metadata is repeated for readers that don't look there.
        let metadata = schema
            .metadata()
            .iter()
            .map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let mut metadata: Vec<_> = metadata.collect();
        metadata.sort_by(|a, b| a.key.cmp(&b.key));
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_key_value_metadata(Some(metadata))
            .build();
        let (file, factory) = guard(|| {
            ArrowWriter::try_new(output, schema, Some(properties))?.into_serialized_writer()
        })?;
        Ok(Self {
            file,
            factory,
            columns: Vec::new(),
            rows: 0,
        })
    }

    fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.rows == 0 {
            self.columns = self
                .factory
                .create_column_writers(self.file.flushed_row_groups().len())?;
        }
        let mut leaves = Vec::new();
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let column_leaves = guard(|| compute_leaves(field, column));
            let column_leaves =
                column_leaves.with_context(|| format!("column {:?}", field.name()))?;
            leaves.extend(column_leaves.into_iter().map(|leaf| (field.name(), leaf)));
        }
        self.rows += batch.num_rows();
        self.columns
            .par_iter_mut()
            .zip(leaves)
            .try_for_each(|(column, (name, leaf))| {
                guard(|| column.write(&leaf)).with_context(|| format!("column {name:?}"))
            })
    }

    fn close_row_group(&mut self) -> Result<()> {
        let chunks = self
            .columns
            .par_drain(..)
            .map(ArrowColumnWriter::close)
            .collect::<Result<Vec<_>, _>>()?;
        let mut row_group = self.file.next_row_group()?;
        for chunk in chunks {
            chunk.append_to_row_group(&mut row_group)?;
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
            self.append(&batch.slice(start, rows))?;
            start += rows;
            let bytes: usize = self
                .columns
                .iter()
                .map(ArrowColumnWriter::get_estimated_total_bytes)
                .sum();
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

fn is_beyond_parquet(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Union(..) | Interval(IntervalUnit::MonthDayNano) => true,
        Struct(fields) => fields.is_empty(),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            *scale < 0
        }
        Dictionary(_, values) => values.is_nested(),
        _ => false,
    }
}
