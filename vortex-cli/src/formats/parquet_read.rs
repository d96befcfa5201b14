//! Reads Parquet a row group at a time, with its columns decoded in parallel.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::reader::{ChunkReader, Length};
use rayon::prelude::*;

use super::Source;
use super::guard::guard;

const BATCH_ROWS: usize = 1 << 16;
const BATCH_BYTES: usize = 16 << 20;

pub fn open(file: File) -> Result<Source> {
    let file = SharedFile {
        length: file.metadata()?.len(),
        position: 0,
        file: Arc::new(Mutex::new(file)),
    };
    let metadata = guard(|| load_metadata(&file)).context("not a Parquet file that can be read")?;
    let schema = metadata.schema().clone();
    let rows = u64::try_from(metadata.metadata().file_metadata().num_rows()).ok();
    let mut reader = Reader {
        file,
        row_groups: 0..metadata.metadata().num_row_groups(),
        metadata: retype(metadata, as_view),
        schema: schema.clone(),
        decoders: Vec::new(),
        rows_left: 0,
        decoded: Vec::new(),
        waiting: 0..0,
    };
    Ok(Source::new(
        schema,
        rows,
        std::iter::from_fn(move || reader.next_batch().transpose()),
    ))
}

fn load_metadata(file: &SharedFile) -> Result<ArrowReaderMetadata> {
    let stored = ParquetMetaDataReader::new().parse_and_finish(file)?;
    let footer = stored.file_metadata();
    // Some writers leave the file's row count at zero, and the crate would then read nothing.
    let recounted = FileMetaData::new(
        footer.version(),
        stored
            .row_groups()
            .iter()
            .map(RowGroupMetaData::num_rows)
            .fold(0, i64::saturating_add),
        footer.created_by().map(Into::into),
        footer.key_value_metadata().cloned(),
        footer.schema_descr_ptr(),
        footer.column_orders().cloned(),
    );
    let recounted = ParquetMetaData::new(recounted, stored.into_builder().take_row_groups());
    let metadata = ArrowReaderMetadata::try_new(Arc::new(recounted), ArrowReaderOptions::new())?;

    // Spark's timestamps are microseconds. As nanoseconds, the crate's default for INT96, the year 9999 would wrap.
    if metadata
        .schema()
        .metadata()
        .keys()
        .any(|key| key.starts_with("org.apache.spark."))
    {
        return Ok(retype(metadata, |data_type| match data_type {
            DataType::Timestamp(TimeUnit::Nanosecond, None) => {
                DataType::Timestamp(TimeUnit::Microsecond, None)
            }
            other => other.clone(),
        }));
    }
    Ok(metadata)
}

/// A small page can repeat one long string past the 2 GiB that a string array holds. As views, the strings can be
/// measured before they are copied.
fn as_view(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        other => other.clone(),
    }
}

/// Asks the crate to decode the columns as other types. If it cannot, they stay as they are.
fn retype(
    metadata: ArrowReaderMetadata,
    new_type: fn(&DataType) -> DataType,
) -> ArrowReaderMetadata {
    let fields = metadata.schema().fields().iter();
    let fields: Vec<_> = fields
        .map(|field| {
            field
                .as_ref()
                .clone()
                .with_data_type(new_type(field.data_type()))
        })
        .collect();
    let schema = Schema::new_with_metadata(fields, metadata.schema().metadata().clone());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options).unwrap_or(metadata)
}

struct Reader {
    file: SharedFile,
    metadata: ArrowReaderMetadata,
    schema: SchemaRef,
    row_groups: std::ops::Range<usize>,
    /// Each decodes a few neighbouring columns of the current row group.
    decoders: Vec<ParquetRecordBatchReader>,
    rows_left: usize,
    decoded: Vec<ArrayRef>,
    /// The rows of `decoded` that are yet to be handed out.
    waiting: std::ops::Range<usize>,
}

impl Reader {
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
        let (start, rows) = (self.waiting.start, self.rows_that_fit());
        self.waiting.start += rows;
        let columns = self.decoded.par_iter().zip(&self.schema.fields()[..]);
        let columns = columns
            .map(|(column, field)| arrow_cast::cast(&column.slice(start, rows), field.data_type()));
        let columns = columns.collect::<Result<_, _>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(Some(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns,
            &options,
        )?))
    }

    fn start(&mut self, index: usize) -> Result<()> {
        let row_group = self.metadata.metadata().row_group(index);
        self.rows_left =
            usize::try_from(row_group.num_rows()).context("a row group has a negative length")?;
        let columns: Vec<usize> = (0..self.schema.fields().len()).collect();
        // Several tasks for each thread even out the columns' unequal costs.
        let columns_per_decoder = columns
            .len()
            .div_ceil(8 * rayon::current_num_threads())
            .max(1);
        let decoders = columns.chunks(columns_per_decoder).map(|columns| {
            guard(|| {
                ParquetRecordBatchReaderBuilder::new_with_metadata(
                    self.file.clone(),
                    self.metadata.clone(),
                )
                .with_projection(ProjectionMask::roots(
                    self.metadata.parquet_schema(),
                    columns.iter().copied(),
                ))
                .with_row_groups(vec![index])
                .with_batch_size(batch_rows(row_group))
                .build()
            })
        });
        self.decoders = decoders.collect::<Result<_>>()?;
        Ok(())
    }

    fn decode(&mut self) -> Result<()> {
        let parts = self.decoders.par_iter_mut().map(|decoder| {
            guard(|| decoder.next().transpose())?
                .context("a row group has fewer rows than the footer says")
        });
        let parts = parts.collect::<Result<Vec<_>>>()?;
        self.decoded = parts
            .iter()
            .flat_map(|part| part.columns().iter().cloned())
            .collect();
        let rows = parts.first().map_or(self.rows_left, RecordBatch::num_rows);
        let agree = rows <= self.rows_left && parts.iter().all(|part| part.num_rows() == rows);
        ensure!(
            agree,
            "a row group's columns differ in length from each other or from the footer"
        );
        self.rows_left -= rows;
        self.waiting = 0..rows;
        Ok(())
    }

    /// How many of the waiting rows have strings that fit a batch; at least one.
    fn rows_that_fit(&self) -> usize {
        let views = self
            .decoded
            .iter()
            .filter_map(|column| match column.data_type() {
                DataType::Utf8View => Some(column.as_string_view().views()),
                DataType::BinaryView => Some(column.as_binary_view().views()),
                _ => None,
            });
        let views: Vec<_> = views.collect();
        let mut bytes = 0;
        let overflow = self.waiting.clone().position(|row| {
            // The low 32 bits of a view are its length.
            bytes += views
                .iter()
                .map(|views| views[row] as u32 as usize)
                .sum::<usize>();
            bytes > 2 * BATCH_BYTES
        });
        overflow.map_or(self.waiting.len(), |rows| rows.max(1))
    }
}

/// How many average rows make a batch.
fn batch_rows(row_group: &RowGroupMetaData) -> usize {
    let decoded_bytes = |column: &ColumnChunkMetaData| {
        let stored = column
            .uncompressed_size()
            .max(column.unencoded_byte_array_data_bytes().unwrap_or(0));
        let value_bytes = column.column_descr().type_length().max(4);
        (stored as f64).max(column.num_values() as f64 * f64::from(value_bytes))
    };
    let row_bytes =
        row_group.columns().iter().map(decoded_bytes).sum::<f64>() / row_group.num_rows() as f64;
    ((BATCH_BYTES as f64 / row_bytes) as usize).clamp(1, BATCH_ROWS)
}

/// A file with a position for each clone. Clones of a `File` share theirs, so threads would disturb each other.
#[derive(Clone)]
struct SharedFile {
    file: Arc<Mutex<File>>,
    length: u64,
    position: u64,
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        let count = file.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(Self {
            position,
            ..self.clone()
        }))
    }

    fn get_bytes(&self, position: u64, length: usize) -> Result<Bytes, ParquetError> {
        if position.saturating_add(length as u64) > self.length {
            return Err(ParquetError::EOF(format!(
                "{length} bytes at {position} lie past the end of the file"
            )));
        }
        let mut bytes = vec![0; length];
        Self {
            position,
            ..self.clone()
        }
        .read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
