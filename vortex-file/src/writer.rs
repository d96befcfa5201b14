use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use vortex_array::arrow::Importer;
use vortex_array::serde::Serialized;
use vortex_array::{
    Context, DType, Error, MAX_DECODED_BYTES, MemoryBudget, Registry, Result, ensure, error, flat,
};
use vortex_layout::write::{Assembler, Compressed, Job, Stripes};

use crate::footer::{Draft, MAGIC};
use crate::pipeline::Ordered;
use crate::{Compressor, Destination, Sink, checksums};

/// Small pieces are gathered into writes of this size.
const STAGED_BYTES: usize = 256 << 10;
const BYTES_AHEAD_PER_THREAD: usize = 16 << 20;
const BYTES_WORTH_A_THREAD: usize = 64 << 10;

/// How to write a file. Only the compressor and the registry change its bytes.
#[derive(Clone, Debug)]
pub struct WriteOptions {
    /// [`Compressor::compact`] gives the smallest file.
    pub compressor: Compressor,
    /// The extension types that get a dtype of their own.
    pub registry: Arc<Registry>,
    /// The most threads, the caller's included. The default is one for each core.
    pub threads: usize,
    /// Where memory is reserved before it is allocated.
    pub budget: Option<Arc<dyn MemoryBudget>>,
}

impl Default for WriteOptions {
    fn default() -> Self {
        let (registry, threads) = (crate::file::default_registry(), crate::pipeline::cores());
        Self {
            compressor: Compressor::default(),
            registry,
            threads,
            budget: None,
        }
    }
}

impl WriteOptions {
    /// The options for the smallest file, or else the default ones.
    pub fn compact(compact: bool) -> Self {
        Self {
            compressor: if compact {
                Compressor::compact()
            } else {
                Compressor::default()
            },
            ..Self::default()
        }
    }

    /// Starts a local file or, with the feature `urls`, an object. It appears, or replaces the old one, when finished.
    pub fn create(self, path: impl AsRef<Path>, schema: SchemaRef) -> Result<Writer> {
        let name = crate::display_name(path.as_ref());
        let writer = self
            .writer(Destination::create(path, true)?, schema)
            .map_err(|error| error.context(&name))?;
        Ok(Writer {
            name: Some(name),
            ..writer
        })
    }

    /// Starts a file in any sink, such as a `Vec<u8>`.
    pub fn writer<S: Sink>(self, sink: S, schema: SchemaRef) -> Result<Writer<S>> {
        let importer = Importer::new(&schema, &self.registry)?;
        // A type that is too deep fails here, and not after all its rows.
        let (dtype, threads) = (
            importer
                .dtype()
                .to_flatbuffer()
                .map(|_| importer.dtype().clone())?,
            self.threads.max(1),
        );
        let cx = Context::new(self.budget.clone(), MAX_DECODED_BYTES);
        let jobs = Jobs {
            running: Ordered::new(threads),
            sizes: VecDeque::new(),
            bytes: 0,
            most_bytes: if threads == 1 || self.budget.is_some() {
                0
            } else {
                threads * BYTES_AHEAD_PER_THREAD
            },
            compressor: self.compressor.into(),
            assembler: Assembler::new(dtype.clone()),
            output: Output {
                sink,
                staged: MAGIC.to_vec(),
                position: 4,
                checksums: Default::default(),
                segments: Vec::new(),
                ids: Vec::new(),
            },
            cx: cx.sibling(),
            dtype: dtype.clone(),
        };
        Ok(Writer {
            name: None,
            importer,
            stripes: Stripes::new(&dtype),
            jobs,
            pending: cx,
            metadata: BTreeMap::new(),
            has_failed: false,
        })
    }
}

/// Writes batches as they come, in memory that does not grow with the file. Dropping it abandons the file.
pub struct Writer<S = Destination> {
    name: Option<String>,
    importer: Importer,
    stripes: Stripes,
    jobs: Jobs<S>,
    /// The charge for the rows that wait in `stripes`.
    pending: Context,
    metadata: BTreeMap<String, String>,
    has_failed: bool,
}

struct Jobs<S> {
    running: Ordered<Result<Compressed>>,
    /// The column and the size of each running job, and the sum of the sizes.
    sizes: VecDeque<(usize, usize)>,
    bytes: usize,
    most_bytes: usize,
    compressor: Arc<Compressor>,
    assembler: Assembler,
    output: Output<S>,
    cx: Context,
    dtype: DType,
}

struct Output<S> {
    sink: S,
    staged: Vec<u8>,
    position: u64,
    checksums: checksums::Table,
    segments: Vec<flat::SegmentSpec>,
    ids: Vec<&'static str>,
}

impl Writer {
    /// [`WriteOptions::create`] with the default options.
    pub fn create(path: impl AsRef<Path>, schema: SchemaRef) -> Result<Self> {
        WriteOptions::default().create(path, schema)
    }
}

fn named(name: &Option<String>) -> impl Fn(Error) -> Error {
    move |error| name.iter().fold(error, Error::context)
}

impl<S: Sink> Writer<S> {
    /// Adds rows, which must have the writer's schema. After an error the file cannot be finished.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.check()?;
        self.has_failed = true;
        self.push(batch).map_err(named(&self.name))?;
        self.has_failed = false;
        Ok(())
    }

    fn check(&self) -> Result<()> {
        if self.has_failed {
            Err(named(&self.name)(error!(
                Invalid,
                "an earlier write failed"
            )))
        } else {
            Ok(())
        }
    }

    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        // Importing may copy, so a large batch goes in by parts.
        for start in (0..batch.num_rows().max(1)).step_by(1 << 17) {
            let (part, mut cx) = (
                batch.slice(start, (batch.num_rows() - start).min(1 << 17)),
                self.pending.sibling(),
            );
            let columns = self.importer.import(&part, &mut cx)?;
            self.stripes
                .push(&columns, part.num_rows(), &cx, &mut |job| {
                    self.jobs.submit(job)
                })?;
        }
        self.pending = self.pending.sibling();
        self.pending.charge(self.stripes.pending_bytes())
    }

    /// Stores a pair of the caller's own in the file, for [`File::metadata`](crate::File::metadata).
    pub fn set_metadata(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.metadata.insert(key.into(), value.into());
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.stripes.rows()
    }

    /// Writes the footer, commits the sink and gives it back.
    pub fn finish(self) -> Result<S> {
        self.check()?;
        let name = self.name.clone();
        self.finish_unnamed().map_err(named(&name))
    }

    fn finish_unnamed(mut self) -> Result<S> {
        self.stripes.finish(&mut |job| self.jobs.submit(job))?;
        while self.jobs.commit_next()? {}
        let Jobs {
            assembler,
            mut output,
            cx,
            dtype,
            ..
        } = self.jobs;
        let (layout, statistics) =
            assembler.finish(self.stripes.rows(), &mut |array| output.store(array), &cx)?;
        output.checksums.end_block();
        let (table, data_end) = (std::mem::take(&mut output.checksums.bytes), output.position);
        output.put(&table)?;
        let (hints, metadata, checksums) = (
            self.importer.hints()?,
            self.metadata,
            data_end..output.position,
        );
        let draft = Draft {
            dtype: &dtype,
            layout,
            statistics,
            array_ids: &output.ids,
            segments: &output.segments,
            checksums,
            hints,
            metadata,
        };
        output.put(&draft.into_bytes()?)?;
        output.sink.write_all(&output.staged)?;
        output.sink.commit()?;
        Ok(output.sink)
    }
}

impl<S: Sink> Jobs<S> {
    fn submit(&mut self, job: Job) -> Result<()> {
        let (compressor, cx) = (self.compressor.clone(), self.cx.sibling());
        // Even an empty job takes time and memory.
        let size = job.bytes() + (4 << 10);
        self.sizes.push_back((job.column(), size));
        self.bytes += size;
        self.running.push(move || job.run(&compressor, cx));
        if self.sizes.len() > 1 && self.bytes > BYTES_WORTH_A_THREAD {
            self.running.wake();
        }
        while self.bytes > self.most_bytes || self.running.is_ready() {
            self.commit_next()?;
        }
        Ok(())
    }

    fn commit_next(&mut self) -> Result<bool> {
        let Some((done, (column, size))) = self.running.pop().zip(self.sizes.pop_front()) else {
            return Ok(false);
        };
        self.bytes -= size;
        let done = done.map_err(|it| {
            it.context(format_args!(
                "column {:?}",
                self.dtype.fields().unwrap_or_default()[column].name
            ))
        })?;
        self.assembler
            .commit(done, &mut |array| self.output.store(array))
            .map(|()| true)
    }
}

impl<S: Sink> Output<S> {
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        if self.staged.len() + bytes.len() > STAGED_BYTES {
            self.sink.write_all(&self.staged)?;
            self.staged.clear();
        }
        if bytes.len() > STAGED_BYTES {
            return Ok(self.sink.write_all(bytes)?);
        }
        self.staged.extend_from_slice(bytes);
        Ok(())
    }

    fn store(&mut self, array: &Serialized) -> Result<u32> {
        ensure!(
            self.segments.len() < 100_000_000,
            Limit,
            "a file may have at most 100 million segments"
        );
        let offset = self.position.next_multiple_of(array.alignment() as u64);
        let padding = vec![0; (offset - self.position) as usize];
        if !self.segments.is_empty() {
            self.checksums.update(&padding);
        }
        self.checksums.end_block();
        self.put(&padding)?;
        let mut ids = std::mem::take(&mut self.ids);
        array.write(&mut ids, |bytes| {
            self.checksums.update(bytes);
            self.put(bytes)
        })?;
        self.ids = ids;
        self.segments.push(flat::SegmentSpec::new(
            offset,
            (self.position - offset) as u32,
            array.alignment().ilog2() as u8,
            0,
            0,
        ));
        Ok(self.segments.len() as u32 - 1)
    }
}
