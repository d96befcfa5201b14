//! Reads Parquet ahead of its caller, with columns and row groups decoded side by side.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, SchemaRef};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::statistics::Statistics;
use rayon::prelude::*;
use vortex_dataset::FileSummary;
use vortex_file::array::arrow::types::child_fields;
use vortex_file::{ByteSource, StringForm};
use vortex_text::Job;

use super::pages::RowGroupPages;
use super::read_types::{ReadTypes, finish_leaf};
use super::shared_file::SharedFile;
use crate::batches::{Source, in_form};
use crate::formats::guard::guard;
use crate::formats::nested::{cast_leaves, leaf_ranges, leaves};

/// A batch is decoded to about the smaller of these. They are those of a Vortex stripe, which then needs no copy.
const BATCH_ROWS: usize = 1 << 17;
const BATCH_BYTES: usize = 32 << 20;
/// The footer's sizes are averages, so a batch is cut again only when its strings are well over the aim.
const MOST_STRING_BYTES: usize = BATCH_BYTES + BATCH_BYTES / 8;
/// Several tasks for each thread even out the columns' unequal costs.
const DECODERS_PER_THREAD: usize = 8;
/// Most values take at least an `i32` or an offset once they are decoded.
const LEAST_VALUE_BYTES: i32 = 4;

/// A Parquet file whose footer has been read.
pub struct ParquetFile {
    file: SharedFile,
    types: ReadTypes,
}

impl ParquetFile {
    pub fn open(file: File) -> Result<Self> {
        Self::read_footer(SharedFile::local(file)?)
    }

    /// For its footer. Reading its rows in place would take two requests for each page.
    pub fn open_object(object: Arc<dyn ByteSource>) -> Result<Self> {
        Self::read_footer(SharedFile::remote(object))
    }

    fn read_footer(file: SharedFile) -> Result<Self> {
        let metadata = guard(|| ParquetMetaDataReader::new().parse_and_finish(&file))
            .context("not a Parquet file that can be read")?;
        let mut row_groups = metadata.row_groups().iter();
        ensure!(
            row_groups.all(|row_group| row_group.num_rows() >= 0),
            "a row group has a negative length"
        );
        let types = guard(|| ReadTypes::new(&file, metadata))?;
        Ok(Self { file, types })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.types.schema
    }

    fn rows(&self) -> u64 {
        self.types.decoding.metadata().file_metadata().num_rows() as u64
    }

    fn row_groups(&self) -> &[RowGroupMetaData] {
        self.types.decoding.metadata().row_groups()
    }

    /// A column is known to be all null if it is not nested, and the statistics of each row group say so.
    pub fn summary(&self) -> FileSummary {
        let fields = self.schema().fields();
        let mut null_columns = Vec::new();
        for (column, leaves) in leaf_ranges(fields).into_iter().enumerate() {
            let is_all_null = |row_group: &RowGroupMetaData| {
                let statistics = row_group.column(leaves.start).statistics();
                let nulls = statistics.and_then(Statistics::null_count_opt);
                row_group.num_rows() == 0 || nulls == Some(row_group.num_rows() as u64)
            };
            let is_flat = child_fields(fields[column].data_type()).is_none();
            if is_flat && self.row_groups().iter().all(is_all_null) {
                null_columns.push(column);
            }
        }
        FileSummary {
            schema: self.schema().clone(),
            rows: Some(self.rows()),
            null_columns,
        }
    }

    /// The `columns` at these rising positions, or all.
    pub fn read(self, columns: Option<&[usize]>, strings: StringForm) -> Result<Source> {
        let all_columns: Vec<_> = (0..self.schema().fields().len()).collect();
        let columns = columns.unwrap_or(&all_columns);
        let schema = Arc::new(self.schema().project(columns)?);
        let rows = self.rows();
        let stretches = self.stretches(columns);
        let threads = rayon::current_num_threads();
        let mut reader = ParquetReader {
            stretches: stretches.into_iter(),
            running: VecDeque::new(),
            most_running: 1 + threads.div_ceil(columns.len().div_ceil(2).max(1)),
            ready: Vec::new().into_iter(),
            request: Arc::new(Request {
                column_groups: self.column_groups(columns)?,
                file: self,
                schema: in_form(&schema, strings),
            }),
        };
        let batches = std::iter::from_fn(move || reader.next_batch().transpose());
        Ok(Source::new(schema, Some(rows), batches))
    }

    /// `columns` in a few groups of neighbours.
    fn column_groups(&self, columns: &[usize]) -> Result<Vec<FieldLevels>> {
        let stored = self.types.decoding.parquet_schema();
        let fields = self.types.decoding.schema().fields();
        let group = |columns: &[usize]| {
            let projection = ProjectionMask::roots(stored, columns.iter().copied());
            guard(|| parquet_to_arrow_field_levels(stored, projection, Some(fields)))
        };
        let most_groups = DECODERS_PER_THREAD * rayon::current_num_threads();
        let columns_per_group = columns.len().div_ceil(most_groups).max(1);
        columns.chunks(columns_per_group).map(group).collect()
    }

    /// The row groups that have rows. Small neighbours are joined, as far as they make one batch.
    fn stretches(&self, columns: &[usize]) -> Vec<Stretch> {
        let fields = self.schema().fields();
        let all_leaves = leaf_ranges(fields);
        // Over the end of a row group, the crate would make a new dictionary in another order.
        let is_dictionary = |field: &Field| matches!(field.data_type(), DataType::Dictionary(..));
        let may_join = !leaves(fields).iter().any(|leaf| is_dictionary(leaf.field));

        let mut stretches: Vec<Stretch> = Vec::new();
        for (position, row_group) in self.row_groups().iter().enumerate() {
            let rows = row_group.num_rows() as usize;
            if rows == 0 {
                continue;
            }
            let wanted = columns.iter().flat_map(|&own| all_leaves[own].clone());
            let bytes = wanted.map(|leaf| decoded_bytes(row_group.column(leaf)));
            let bytes = bytes.sum();
            match stretches.last_mut() {
                Some(last) if may_join && last.has_room_for(rows, bytes) => {
                    last.row_groups.push(position);
                    last.rows_left += rows;
                    last.bytes += bytes;
                }
                _ => stretches.push(Stretch {
                    row_groups: vec![position],
                    rows_left: rows,
                    bytes,
                    decoders: Vec::new(),
                }),
            }
        }
        stretches
    }
}

/// What is to be read, and in which types.
struct Request {
    file: ParquetFile,
    /// The columns of each decoder.
    column_groups: Vec<FieldLevels>,
    schema: SchemaRef,
}

/// Row groups that are decoded from front to back.
struct Stretch {
    row_groups: Vec<usize>,
    rows_left: usize,
    /// A guess at its size once it is decoded.
    bytes: f64,
    /// Each decodes a few neighbouring columns. There are none before the first batch.
    decoders: Vec<ParquetRecordBatchReader>,
}

/// Some rows of a stretch, and the rest of it if there is more.
struct Decoded {
    batches: Vec<RecordBatch>,
    rest: Option<Stretch>,
}

struct ParquetReader {
    request: Arc<Request>,
    /// Those that are yet to be started.
    stretches: std::vec::IntoIter<Stretch>,
    /// The next rows of each stretch that is started. With few columns, it takes more of them to occupy the threads.
    running: VecDeque<Job<Result<Decoded>>>,
    most_running: usize,
    ready: std::vec::IntoIter<RecordBatch>,
}

impl ParquetReader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.ready.next() {
                return Ok(Some(batch));
            }
            self.start_stretches();
            let Some(earliest) = self.running.pop_front() else {
                return Ok(None);
            };
            let decoded = earliest.wait()?;
            if let Some(rest) = decoded.rest {
                self.running.push_front(self.start(rest));
            }
            self.ready = decoded.batches.into_iter();
        }
    }

    fn start_stretches(&mut self) {
        while self.running.len() < self.most_running
            && let Some(stretch) = self.stretches.next()
        {
            self.running.push_back(self.start(stretch));
        }
    }

    fn start(&self, stretch: Stretch) -> Job<Result<Decoded>> {
        let request = self.request.clone();
        Job::start(move || stretch.decode_next(&request))
    }
}

impl Stretch {
    fn has_room_for(&self, rows: usize, bytes: f64) -> bool {
        self.rows_left.saturating_add(rows) <= BATCH_ROWS
            && self.bytes + bytes <= BATCH_BYTES as f64
    }

    fn decode_next(mut self, request: &Request) -> Result<Decoded> {
        if self.decoders.is_empty() {
            self.decoders = self.make_decoders(request)?;
        }
        let decoders = self.decoders.par_iter_mut().with_max_len(1);
        let parts = decoders.map(|decoder| {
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
        self.rows_left -= rows;

        let mut columns = Vec::new();
        for part in &parts {
            columns.extend_from_slice(part.columns());
        }
        let mut batches = Vec::new();
        for rows in cut_by_strings(&columns, 0..rows) {
            batches.push(request.finish(&columns, rows)?);
        }
        Ok(Decoded {
            batches,
            rest: (self.rows_left > 0).then_some(self),
        })
    }

    fn make_decoders(&self, request: &Request) -> Result<Vec<ParquetRecordBatchReader>> {
        let pages = RowGroupPages {
            file: Arc::new(request.file.file.clone()),
            metadata: request.file.types.decoding.metadata().clone(),
            row_groups: self.row_groups[..].into(),
        };
        let rows = self.batch_rows();
        let decoder = |columns: &FieldLevels| {
            guard(|| ParquetRecordBatchReader::try_new_with_row_groups(columns, &pages, rows, None))
        };
        request.column_groups.iter().map(decoder).collect()
    }

    /// How many average rows make a batch. A Vortex stripe that is cut short has a power of two.
    fn batch_rows(&self) -> usize {
        let row_bytes = self.bytes / self.rows_left as f64;
        let rows = ((BATCH_BYTES as f64 / row_bytes) as usize).clamp(1, BATCH_ROWS);
        if rows >= self.rows_left {
            self.rows_left
        } else {
            1 << rows.ilog2()
        }
    }
}

impl Request {
    /// These `rows` of the decoded `columns`, in their final types.
    fn finish(&self, columns: &[ArrayRef], rows: Range<usize>) -> Result<RecordBatch> {
        let columns = columns.par_iter().zip(&self.schema.fields()[..]);
        let columns = columns.map(|(column, field)| {
            let column = column.slice(rows.start, rows.len());
            guard(|| cast_leaves(&column, field.data_type(), finish_leaf))
                .with_context(|| format!("column {:?}", field.name()))
        });
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns.collect::<Result<_>>()?,
            &RecordBatchOptions::new().with_row_count(Some(rows.len())),
        )?)
    }
}

/// `rows` in parts whose strings fit a batch, unless they are those of one row.
fn cut_by_strings(columns: &[ArrayRef], rows: Range<usize>) -> Vec<Range<usize>> {
    let mut bytes = 0;
    for column in columns {
        let views = match column.data_type() {
            DataType::Utf8View => &column.as_string_view().views()[rows.clone()],
            DataType::BinaryView => &column.as_binary_view().views()[rows.clone()],
            _ => continue,
        };
        // The low 32 bits of a view are its length.
        bytes += views
            .iter()
            .map(|&view| view as u32 as usize)
            .sum::<usize>();
    }
    if bytes <= MOST_STRING_BYTES || rows.len() == 1 {
        return vec![rows];
    }
    let middle = rows.start.midpoint(rows.end);
    let mut parts = cut_by_strings(columns, rows.start..middle);
    parts.extend(cut_by_strings(columns, middle..rows.end));
    parts
}

/// The largest of the footer's hints at the size of a decoded column chunk.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> f64 {
    let page_bytes = chunk.uncompressed_size();
    let string_bytes = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
    let value_bytes = chunk.column_descr().type_length().max(LEAST_VALUE_BYTES);
    let fixed_bytes = chunk.num_values() as f64 * f64::from(value_bytes);
    fixed_bytes.max(page_bytes.max(string_bytes) as f64)
}
