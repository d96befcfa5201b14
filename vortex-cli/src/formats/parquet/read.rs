//! Reads Parquet a row group at a time, with its columns decoded in parallel.

use std::fs::File;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::DataType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader, RowGroupMetaData};
use rayon::prelude::*;

use super::read_types::{ReadTypes, finish_leaf};
use super::shared_file::SharedFile;
use crate::batches::Source;
use crate::formats::guard::guard;
use crate::formats::nested::cast_leaves;

/// A batch is decoded to about the smaller of these.
const BATCH_ROWS: usize = 1 << 16;
const BATCH_BYTES: usize = 16 << 20;
/// The footer's sizes are averages, so a batch is cut again only when its strings are well over the aim.
const MOST_STRING_BYTES: usize = 2 * BATCH_BYTES;
/// Several tasks for each thread even out the columns' unequal costs.
const DECODERS_PER_THREAD: usize = 8;
/// Most values take at least an `i32` or an offset once they are decoded.
const LEAST_VALUE_BYTES: i32 = 4;

pub fn open(file: File) -> Result<Source> {
    let file = SharedFile::new(file)?;
    let metadata = guard(|| ParquetMetaDataReader::new().parse_and_finish(&file))
        .context("not a Parquet file that can be read")?;
    let row_groups = 0..metadata.num_row_groups();
    let types = guard(|| ReadTypes::new(&file, metadata))?;
    let schema = types.schema.clone();
    let rows = types.decoding.metadata().file_metadata().num_rows();
    let mut reader = ParquetReader {
        file,
        types,
        row_groups,
        decoders: Vec::new(),
        rows_left: 0,
        decoded: Vec::new(),
        waiting: 0..0,
    };
    let batches = std::iter::from_fn(move || reader.next_batch().transpose());
    Ok(Source::new(schema, u64::try_from(rows).ok(), batches))
}

struct ParquetReader {
    file: SharedFile,
    types: ReadTypes,
    /// Those that are yet to be started.
    row_groups: Range<usize>,
    /// Each decodes a few neighbouring columns of the current row group.
    decoders: Vec<ParquetRecordBatchReader>,
    /// The rows of the current row group that are yet to be decoded.
    rows_left: usize,
    decoded: Vec<ArrayRef>,
    /// The rows of `decoded` that are yet to be handed out.
    waiting: Range<usize>,
}

impl ParquetReader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.waiting.is_empty() {
            if self.rows_left > 0 {
                self.decode()?;
            } else if let Some(row_group) = self.row_groups.next() {
                self.start(row_group)?;
            } else {
                return Ok(None);
            }
        }
        let start = self.waiting.start;
        let rows = self.rows_that_fit();
        self.waiting.start += rows;

        let schema = self.types.schema.clone();
        let columns = self.decoded.par_iter().zip(&schema.fields()[..]);
        let columns = columns
            .map(|(column, field)| {
                guard(|| cast_leaves(&column.slice(start, rows), field.data_type(), finish_leaf))
                    .with_context(|| format!("column {:?}", field.name()))
            })
            .collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(schema, columns, &options)?;
        Ok(Some(batch))
    }

    fn start(&mut self, row_group: usize) -> Result<()> {
        let metadata = self.types.decoding.metadata().row_group(row_group);
        self.rows_left =
            usize::try_from(metadata.num_rows()).context("a row group has a negative length")?;
        let batch_rows = batch_rows(metadata);

        let columns: Vec<usize> = (0..self.types.schema.fields().len()).collect();
        let most_decoders = DECODERS_PER_THREAD * rayon::current_num_threads();
        let columns_per_decoder = columns.len().div_ceil(most_decoders).max(1);
        self.decoders = columns
            .chunks(columns_per_decoder)
            .map(|columns| guard(|| self.decoder(row_group, columns, batch_rows)))
            .collect::<Result<_>>()?;
        Ok(())
    }

    fn decoder(
        &self,
        row_group: usize,
        columns: &[usize],
        batch_rows: usize,
    ) -> Result<ParquetRecordBatchReader> {
        let decoding = self.types.decoding.clone();
        let projection = ProjectionMask::roots(decoding.parquet_schema(), columns.iter().copied());
        let decoder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), decoding)
                .with_projection(projection)
                .with_row_groups(vec![row_group])
                .with_batch_size(batch_rows)
                .build()?;
        Ok(decoder)
    }

    fn decode(&mut self) -> Result<()> {
        let parts = self.decoders.par_iter_mut().map(|decoder| {
            guard(|| decoder.next().transpose())?
                .context("a row group has fewer rows than the footer says")
        });
        let parts = parts.collect::<Result<Vec<_>>>()?;
        // A file without columns has rows all the same.
        let rows = parts.first().map_or(self.rows_left, RecordBatch::num_rows);
        ensure!(
            rows <= self.rows_left && parts.iter().all(|part| part.num_rows() == rows),
            "a row group's columns differ in length from each other or from the footer"
        );
        self.decoded.clear();
        for part in &parts {
            self.decoded.extend_from_slice(part.columns());
        }
        self.rows_left -= rows;
        self.waiting = 0..rows;
        Ok(())
    }

    /// How many of the waiting rows have strings that fit a batch; at least one.
    fn rows_that_fit(&self) -> usize {
        let mut string_columns = Vec::new();
        for column in &self.decoded {
            match column.data_type() {
                DataType::Utf8View => string_columns.push(column.as_string_view().views()),
                DataType::BinaryView => string_columns.push(column.as_binary_view().views()),
                _ => {}
            }
        }
        let mut bytes = 0;
        for row in self.waiting.clone() {
            for views in &string_columns {
                // The low 32 bits of a view are its length.
                bytes += views[row] as u32 as usize;
            }
            if bytes > MOST_STRING_BYTES {
                return (row - self.waiting.start).max(1);
            }
        }
        self.waiting.len()
    }
}

/// How many average rows make a batch.
fn batch_rows(row_group: &RowGroupMetaData) -> usize {
    let bytes: f64 = row_group.columns().iter().map(decoded_bytes).sum();
    let row_bytes = bytes / row_group.num_rows() as f64;
    ((BATCH_BYTES as f64 / row_bytes) as usize).clamp(1, BATCH_ROWS)
}

/// The largest of the footer's hints at the size of a decoded column chunk.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> f64 {
    let page_bytes = chunk.uncompressed_size();
    let string_bytes = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
    let value_bytes = chunk.column_descr().type_length().max(LEAST_VALUE_BYTES);
    let fixed_bytes = chunk.num_values() as f64 * f64::from(value_bytes);
    fixed_bytes.max(page_bytes.max(string_bytes) as f64)
}
