//! Shares the rows out to threads, and writes what they make in order.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;

use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{Fields, Schema};

use super::compression::{Part, PartWriter};
use super::options::WriteOptions;
use super::rows::{RowFormat, Slice, marked_column};
use super::size::text_bytes;
use crate::background::Job;
use crate::error::{Result, ensure};
use crate::format::Compression;

/// About how much text a job makes. Half of this was slower on large tables than twice this, and faster on small ones.
const JOB_BYTES: usize = 256 << 10;
/// Each part is compressed without what came before it, so those are longer.
const COMPRESSED_JOB_BYTES: usize = 1 << 20;
/// A job takes time to prepare each column, which in a very wide table needs more rows to pay off.
const LEAST_JOB_BYTES_PER_COLUMN: usize = 2 << 10;
/// Small batches share a job, but not too many, since each may keep a large buffer alive.
const MOST_SLICES_PER_JOB: usize = 64;
/// Keeps the threads busy while the caller writes, or fetches a batch.
const JOBS_PER_THREAD: usize = 4;

/// Writes a table as CSV, TSV or JSON.
///
/// Rows are spelled and compressed on the threads of rayon's current pool, a few megabytes ahead of the output. So an
/// error in a value may come from a later call than the one that took its batch.
///
/// ```
/// use std::sync::Arc;
///
/// use arrow_array::{ArrayRef, RecordBatch, StringArray};
/// use vortex_text::{TextFormat, TextWriter, WriteOptions};
///
/// let cities: ArrayRef = Arc::new(StringArray::from(vec![Some("Oslo"), None]));
/// let batch = RecordBatch::try_from_iter([("city", cities)])?;
/// let options = WriteOptions {
///     format: TextFormat::JsonLines,
///     ..WriteOptions::default()
/// };
/// let mut writer = TextWriter::try_new(Vec::new(), &batch.schema(), &options)?;
/// writer.write(&batch)?;
/// assert_eq!(writer.finish()?.output, b"{\"city\":\"Oslo\"}\n{\"city\":null}\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TextWriter<W> {
    output: PartWriter<W>,
    fields: Fields,
    format: Arc<RowFormat>,
    compression: Compression,
    job_bytes: usize,
    has_rows: bool,
    /// It stays once a batch has shown one.
    marked_column: Option<usize>,
    /// The rows of the next job, and about how much text they will make.
    gathered: Vec<Slice>,
    gathered_bytes: usize,
    /// The jobs that have been started, oldest first.
    running: VecDeque<Job<Result<Part>>>,
    /// The memory of the part that was written last, which the next job fills again.
    spare: Vec<u8>,
}

/// What a [`TextWriter`] leaves.
pub struct Finished<W> {
    /// The output, with all text written and flushed.
    pub output: W,
    /// What the user should know about the text.
    pub notes: Vec<String>,
}

impl<W: Write> TextWriter<W> {
    /// Writes the header. Fails if the format cannot hold a table of `schema`.
    pub fn try_new(output: W, schema: &Schema, options: &WriteOptions) -> Result<Self> {
        let format = RowFormat::try_new(schema, options)?;
        let mut output = PartWriter::start(output, options.compression)?;
        output.append_text(format.header(schema))?;
        let job_bytes = match options.compression {
            Compression::None => JOB_BYTES,
            Compression::Gzip | Compression::Zstd => COMPRESSED_JOB_BYTES,
        };
        Ok(Self {
            output,
            fields: schema.fields().clone(),
            format: Arc::new(format),
            compression: options.compression,
            job_bytes: job_bytes.max(schema.fields().len() * LEAST_JOB_BYTES_PER_COLUMN),
            has_rows: false,
            gathered: Vec::new(),
            gathered_bytes: 0,
            marked_column: None,
            running: VecDeque::new(),
            spare: Vec::new(),
        })
    }

    /// Adds the rows of `batch`, whose columns have the names that the writer was made with.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let names = batch.schema_ref().fields().iter().map(|field| field.name());
        ensure!(
            names.eq(self.fields.iter().map(|field| field.name())),
            "a batch has other columns than the table that is being written"
        );
        let rows = batch.num_rows();
        if rows == 0 {
            return Ok(());
        }
        let bytes_per_row = text_bytes(&StructArray::from(batch.clone()), 0..rows) / rows;
        let rows_per_job = self.job_bytes.div_ceil(bytes_per_row);
        self.marked_column = self.marked_column.or_else(|| marked_column(batch));
        for start in (0..rows).step_by(rows_per_job) {
            let length = rows_per_job.min(rows - start);
            self.gathered.push(Slice {
                rows: batch.slice(start, length),
                is_first: !self.has_rows,
                marked_column: self.marked_column,
            });
            self.has_rows = true;
            self.gathered_bytes += length * bytes_per_row;
            if self.gathered_bytes >= self.job_bytes || self.gathered.len() == MOST_SLICES_PER_JOB {
                self.start_job()?;
            }
        }
        Ok(())
    }

    /// Writes the rows that are still on their way, and the end of the file.
    pub fn finish(mut self) -> Result<Finished<W>> {
        // This thread does the last job, so a small table starts no other.
        let last = self.next_job().run();
        while !self.running.is_empty() {
            self.write_oldest()?;
        }
        self.output.append(last?)?;
        self.output.append_text(self.format.footer())?;
        Ok(Finished {
            output: self.output.finish()?,
            notes: self.format.notes(),
        })
    }

    fn next_job(&mut self) -> JobInput {
        let mut text = std::mem::take(&mut self.spare);
        text.clear();
        // Pages that stay untouched cost nothing, whereas growing would copy.
        text.reserve(2 * std::mem::take(&mut self.gathered_bytes));
        JobInput {
            slices: std::mem::take(&mut self.gathered),
            format: self.format.clone(),
            compression: self.compression,
            text,
        }
    }

    fn start_job(&mut self) -> Result<()> {
        let threads = rayon::current_num_threads();
        if threads == 1 {
            let part = self.next_job().run()?;
            self.spare = self.output.append(part)?;
            return Ok(());
        }
        if self.running.len() >= JOBS_PER_THREAD * threads {
            self.write_oldest()?;
        }
        let input = self.next_job();
        self.running.push_back(Job::start(move || input.run()));
        Ok(())
    }

    fn write_oldest(&mut self) -> Result<()> {
        if let Some(oldest) = self.running.pop_front() {
            self.spare = self.output.append(oldest.wait()?)?;
        }
        Ok(())
    }
}

/// Rows for one thread to spell and compress.
struct JobInput {
    slices: Vec<Slice>,
    format: Arc<RowFormat>,
    compression: Compression,
    /// Empty, but with room for the text.
    text: Vec<u8>,
}

impl JobInput {
    fn run(mut self) -> Result<Part> {
        for slice in &self.slices {
            self.format.push_rows(slice, &mut self.text)?;
        }
        Ok(Part::compress(self.text, self.compression)?)
    }
}
