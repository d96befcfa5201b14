//! Writes Parquet with zstd. Batches wait until they make a row group, which is encoded while the next one fills.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;
use parquet::arrow::add_encoded_arrow_schema_to_metadata;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;
use vortex_text::Job;

use super::dictionaries::DictionaryWatch;
use super::encode::{EncodedChunk, encode_column};
use super::retained::{Retained, without_unused_strings};
use super::write_types::{WriteTypes, store_leaf};
use crate::batches::{Sink, view_type};
use crate::formats::guard::guard;
use crate::formats::nested::{cast_leaves, leaf_ranges, leaves};
use crate::output::Output;

/// A row group ends at one of these. The rows are those of a Vortex stripe, and about what DuckDB and Polars write.
const ROW_GROUP_ROWS: usize = 1 << 17;
const ROW_GROUP_BYTES: usize = 64 << 20;
/// A file has at most 32,767 row groups, so their size doubles each time that this many are written.
const ROW_GROUPS_PER_DOUBLING: usize = 4096;
/// Enough rows in the making that no thread runs dry while the caller gets its next batch.
const BYTES_AHEAD_PER_THREAD: usize = 16 << 20;

pub struct ParquetSink {
    file: SerializedFileWriter<Output>,
    types: Arc<WriteTypes>,
    dictionaries: Vec<DictionaryWatch>,
    retained: Retained,
    open: RowGroup,
    /// The row groups that are full, and not yet in the file.
    encoding: VecDeque<EncodingRowGroup>,
}

/// Rows that wait, in the types that are stored.
#[derive(Default)]
struct RowGroup {
    /// The columns of each batch.
    batches: Vec<Vec<ArrayRef>>,
    rows: usize,
    bytes: usize,
}

struct EncodingRowGroup {
    chunks: Job<Result<Vec<EncodedChunk>>>,
    input_bytes: usize,
}

impl ParquetSink {
    pub fn new(output: Output, schema: &Schema) -> Result<Self> {
        let types = guard(|| WriteTypes::new(schema))?;
        let properties = Arc::new(properties(&types.declared));
        let leaves = leaves(types.stored.fields());
        Ok(Self {
            file: SerializedFileWriter::new(output, types.parquet.root_schema_ptr(), properties)?,
            dictionaries: leaves.iter().filter_map(DictionaryWatch::of).collect(),
            types: Arc::new(types),
            retained: Retained::default(),
            open: RowGroup::default(),
            encoding: VecDeque::new(),
        })
    }

    /// The columns of `batch` in the types that are stored. Views are encoded as they are.
    fn store(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let mut columns = Vec::new();
        for (column, field) in batch.columns().iter().zip(self.types.stored.fields()) {
            if *column.data_type() == view_type(field.data_type()) {
                columns.push(without_unused_strings(column.clone()));
                continue;
            }
            let stored = guard(|| cast_leaves(column, field.data_type(), store_leaf));
            columns.push(stored.with_context(|| format!("column {:?}", field.name()))?);
        }
        Ok(columns)
    }

    /// False if some dictionary among `columns` cannot share a row group with those before it.
    fn adopt_dictionaries(&mut self, columns: &[ArrayRef]) -> Result<bool> {
        for dictionary in &mut self.dictionaries {
            if !dictionary.adopt(columns)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = self.store(batch)?;
        if !self.adopt_dictionaries(&columns)? {
            self.close_row_group()?;
            // An empty row group takes any dictionaries.
            self.adopt_dictionaries(&columns)?;
        }
        self.open.bytes += self.retained.add(&columns);
        self.open.rows += batch.num_rows();
        self.open.batches.push(columns);
        Ok(())
    }

    /// Starts to encode the open row group. It returns once few enough are in the making.
    fn close_row_group(&mut self) -> Result<()> {
        let row_group = std::mem::take(&mut self.open);
        for dictionary in &mut self.dictionaries {
            dictionary.clear();
        }
        let types = self.types.clone();
        self.encoding.push_back(EncodingRowGroup {
            input_bytes: row_group.bytes,
            chunks: Job::start(move || row_group.encode(&types)),
        });
        while self.is_far_ahead() {
            self.write_row_group()?;
        }
        Ok(())
    }

    fn is_far_ahead(&self) -> bool {
        let threads = rayon::current_num_threads();
        let bytes: usize = self.encoding.iter().map(|own| own.input_bytes).sum();
        let count = self.encoding.len();
        count > 1 && (count > 2 * threads || bytes > threads * BYTES_AHEAD_PER_THREAD)
    }

    /// Waits for the earliest row group in the making, and puts it in the file.
    fn write_row_group(&mut self) -> Result<()> {
        let Some(earliest) = self.encoding.pop_front() else {
            return Ok(());
        };
        let chunks = earliest.chunks.wait()?;
        let mut row_group = self.file.next_row_group()?;
        for chunk in chunks {
            row_group.append_column(&chunk.bytes, chunk.description)?;
        }
        row_group.close()?;
        Ok(())
    }
}

impl RowGroup {
    fn encode(&self, types: &WriteTypes) -> Result<Vec<EncodedChunk>> {
        let fields = types.stored.fields();
        let leaf_ranges = leaf_ranges(fields);
        let encode = |column: usize| {
            let field = &fields[column];
            let arrays: Vec<_> = self.batches.iter().map(|own| own[column].clone()).collect();
            let leaves = &types.parquet.columns()[leaf_ranges[column].clone()];
            encode_column(field, &arrays, leaves)
                .with_context(|| format!("column {:?}", field.name()))
        };
        // Columns differ widely in cost, so each is a task of its own.
        let columns = (0..fields.len()).into_par_iter().with_max_len(1);
        let chunks = columns.map(encode).collect::<Result<Vec<_>>>()?;
        Ok(chunks.into_iter().flatten().collect())
    }
}

impl Sink for ParquetSink {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_columns() == 0 && batch.num_rows() > 0 {
            bail!("rows without columns are unsupported in Parquet");
        }
        let mut start = 0;
        while start < batch.num_rows() {
            let row_groups = self.file.flushed_row_groups().len() + self.encoding.len();
            let doublings = row_groups / ROW_GROUPS_PER_DOUBLING;
            let most_rows = ROW_GROUP_ROWS << doublings;
            let rows = (batch.num_rows() - start).min(most_rows - self.open.rows);
            self.append(&batch.slice(start, rows))?;
            start += rows;
            if self.open.rows == most_rows || self.open.bytes >= ROW_GROUP_BYTES << doublings {
                self.close_row_group()?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Output> {
        if self.open.rows > 0 {
            self.close_row_group()?;
        }
        while !self.encoding.is_empty() {
            self.write_row_group()?;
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
        .set_key_value_metadata(Some(pairs))
        .build();
    add_encoded_arrow_schema_to_metadata(schema, &mut properties);
    properties
}
