//! Taking batches, and finishing the file.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use vortex_array::arrow::Importer;
use vortex_array::serde::MAX_ROWS;
use vortex_array::{Context, Error, MAX_DECODED_BYTES, MemoryBudget, Registry, Result, ensure};
use vortex_compress::Compressor;
use vortex_layout::write::{Sizes, Stripes};

use super::destination::Destination;
use super::inputs::{InputCost, InputTracker};
use super::jobs::{JobQueue, JobSetup};
use super::output::check_segment_count;
use super::sink::Sink;
use crate::footer::FooterDraft;
use crate::names::display_name;
use crate::registry::default_registry;
use crate::runtime::process::ProcessBound;
use crate::runtime::threads::Pool;
use crate::session::Session;

/// How to write a file. Only the compressor and the registry change its bytes.
#[derive(Clone, Debug)]
pub struct WriteOptions {
    /// [`Compressor::compact`] gives the smallest file.
    pub compressor: Compressor,
    /// The extension types that get a dtype of their own.
    pub registry: Arc<Registry>,
    /// Whose threads, budget and clients the writer uses.
    pub session: Session,
    /// The most threads, the caller's included. The default is all of the session's.
    pub threads: usize,
    /// Where memory is reserved before it is allocated, if not in the session's budget. When it refuses, fewer jobs
    /// run at once.
    pub budget: Option<Arc<dyn MemoryBudget>>,
    #[doc(hidden)]
    pub sizes: Sizes,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            compressor: Compressor::default(),
            registry: default_registry(),
            session: Session::default(),
            threads: usize::MAX,
            budget: None,
            sizes: Sizes::default(),
        }
    }
}

impl WriteOptions {
    /// The options for the smallest file, or else the default ones.
    pub fn compact(compact: bool) -> Self {
        let mut options = Self::default();
        if compact {
            options.compressor = Compressor::compact();
        }
        options
    }

    /// Starts a local file or, with the feature `urls`, an object. It appears, or replaces the old one, when finished.
    pub fn create(self, path: impl AsRef<Path>, schema: SchemaRef) -> Result<Writer> {
        let name = display_name(path.as_ref());
        let destination = Destination::in_session(path.as_ref(), true, &self.session)?;
        let mut writer = self
            .writer(destination, schema)
            .map_err(|error| error.context(&name))?;
        writer.name = Some(name);
        Ok(writer)
    }

    /// Starts a file in any sink, such as a `Vec<u8>`.
    pub fn writer<S: Sink>(self, sink: S, schema: SchemaRef) -> Result<Writer<S>> {
        let importer = Importer::new(&schema, &self.registry)?;
        let dtype = importer.dtype().clone();
        // A type that is too deep fails here, and not after all its rows.
        dtype.to_flatbuffer()?;
        let cx = Context::new(self.budget.or(self.session.budget()), MAX_DECODED_BYTES);
        let threads = self.threads.clamp(1, self.session.threads());
        let pool = self.session.pool().clone();
        let pipeline = Pipeline {
            importer,
            inputs: InputTracker::default(),
            stripes: Stripes::new(&dtype, self.sizes),
            stripe_rows: self.sizes.stripe_rows,
            jobs: JobQueue::new(
                sink,
                JobSetup {
                    dtype,
                    compressor: self.compressor,
                    pool: pool.clone(),
                    threads,
                    zone_rows: self.sizes.zone_rows,
                    cx: cx.sibling(),
                },
            ),
            pool,
            threads,
            waiting_charge: cx,
        };
        Ok(Writer {
            name: None,
            pipeline: ProcessBound::new(pipeline),
            metadata: BTreeMap::new(),
            rows: 0,
            has_failed: false,
        })
    }
}

/// Writes batches as they come, in memory that does not grow with the file. Dropping it abandons the file.
///
/// ```
/// use std::sync::Arc;
///
/// use vortex_file::arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// use vortex_file::{File, Writer};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("delays.vortex");
/// let delays: ArrayRef = Arc::new(Int64Array::from(vec![4, 75]));
/// let batch = RecordBatch::try_from_iter([("delay", delays)])?;
/// let mut writer = Writer::create(&path, batch.schema())?;
/// writer.write(&batch)?;
/// writer.write(&batch)?;
/// writer.finish()?;
/// assert_eq!(File::open(&path)?.rows(), 4);
/// # Ok::<(), vortex_file::Error>(())
/// ```
pub struct Writer<S = Destination> {
    name: Option<String>,
    pipeline: ProcessBound<Pipeline<S>>,
    metadata: BTreeMap<String, String>,
    rows: usize,
    has_failed: bool,
}

/// Rows are imported, wait for their stripe to fill, and then go through the queue of jobs into the sink.
struct Pipeline<S> {
    importer: Importer,
    inputs: InputTracker,
    stripes: Stripes,
    stripe_rows: usize,
    jobs: JobQueue<S>,
    pool: Pool,
    threads: usize,
    /// The charge for the rows that wait in `stripes`.
    waiting_charge: Context,
}

impl Writer {
    /// [`WriteOptions::create`] with the default options.
    pub fn create(path: impl AsRef<Path>, schema: SchemaRef) -> Result<Self> {
        WriteOptions::default().create(path, schema)
    }
}

fn named(error: Error, name: Option<&str>) -> Error {
    match name {
        Some(name) => error.context(name),
        None => error,
    }
}

impl<S: Sink> Writer<S> {
    /// Adds rows. Their fields match the writer's by name, and are cast where that changes no value. After an error
    /// the file cannot be finished.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write_slice(batch, 0)
    }

    /// [`Writer::write`] for a batch that keeps `held_bytes` alive, though its buffers do not show that. A slice that
    /// came through Arrow's C interface is one. If that is much more than its rows need, they are copied.
    pub fn write_slice(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        let written = self.check_can_take(batch).and_then(|()| {
            // It stays set if there is a panic, too.
            self.has_failed = true;
            self.pipeline.get_mut()?.push(batch, held_bytes)
        });
        self.has_failed = written.is_err();
        written.map_err(|error| named(error, self.name.as_deref()))?;
        self.rows += batch.num_rows();
        Ok(())
    }

    fn check_is_sound(&self) -> Result<()> {
        ensure!(!self.has_failed, Invalid, "an earlier write failed");
        Ok(())
    }

    /// Fails if the file would be past a limit with the rows of `batch`. [`Writer::write`] checks that first, so this is
    /// for a caller who writes a large batch in parts.
    pub fn check_can_take(&self, batch: &RecordBatch) -> Result<()> {
        self.check_is_sound()?;
        let rows = self.rows.saturating_add(batch.num_rows());
        ensure!(
            rows <= MAX_ROWS,
            Limit,
            "a file may have at most {MAX_ROWS} rows"
        );
        let stripes = rows.div_ceil(self.pipeline.get()?.stripe_rows);
        check_segment_count(stripes.saturating_mul(batch.num_columns()))
    }

    /// Stores a pair of the caller's own in the file, for [`File::metadata`](crate::File::metadata).
    pub fn set_metadata(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.metadata.insert(key.into(), value.into());
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Writes the footer, commits the sink and gives it back.
    pub fn finish(self) -> Result<S> {
        let name = self.name.as_deref();
        self.check_is_sound()
            .and_then(|()| self.pipeline.into_inner()?.finish(self.metadata))
            .map_err(|error| named(error, name))
    }
}

impl<S: Sink> Pipeline<S> {
    fn push(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        let cost = self.inputs.next(batch, held_bytes);
        // Importing may copy, so a large batch goes in by parts. An empty one still has dictionaries to note.
        let rows = batch.num_rows();
        let step = if batch.num_columns() == 0 {
            usize::MAX
        } else {
            self.stripe_rows
        };
        for start in (0..rows.max(1)).step_by(step) {
            self.push_part(&batch.slice(start, step.min(rows - start)), &cost)?;
        }
        self.inputs.done(batch, cost);
        // Dropping the old context releases its charge.
        self.waiting_charge = self.waiting_charge.sibling();
        let bytes = self.stripes.waiting_bytes();
        self.jobs.with_room(|| self.waiting_charge.charge(bytes))
    }

    fn push_part(&mut self, part: &RecordBatch, cost: &InputCost) -> Result<()> {
        let (columns, cx) = self.jobs.with_room(|| {
            let mut cx = self.waiting_charge.sibling();
            Ok((self.importer.import(part, &mut cx)?, cx))
        })?;
        let mut done = 0;
        while done < part.num_rows() {
            done += self.jobs.with_room(|| {
                self.stripes.push(
                    &columns,
                    done..part.num_rows(),
                    &|rows, bytes| cost.should_copy(rows, bytes),
                    &|count, work| self.pool.parallel_for(self.threads, count, work),
                    &cx,
                )
            })?;
            self.stripes
                .cut_full(&cx, &mut |job| self.jobs.submit(job))?;
        }
        Ok(())
    }

    fn finish(mut self, metadata: BTreeMap<String, String>) -> Result<S> {
        // The jobs charge for these rows from here on.
        let cx = self.waiting_charge.sibling();
        drop(self.waiting_charge);
        self.stripes.finish(&mut |job| self.jobs.submit(job))?;
        self.jobs.drain()?;
        let mut output = self.jobs.output;
        let (layout, statistics) = self.jobs.assembler.finish(
            self.stripes.rows(),
            &mut |segment| output.store(segment),
            &|count, work| self.pool.parallel_for(self.threads, count, work),
            &cx,
        )?;
        let draft = FooterDraft {
            checksums: output.store_checksums()?,
            dtype: self.importer.dtype(),
            layout,
            statistics,
            array_ids: &output.array_ids,
            segments: &output.segments,
            hints: self.importer.hints()?,
            metadata,
        };
        let footer = draft.into_bytes()?;
        output.finish(&footer)
    }
}
