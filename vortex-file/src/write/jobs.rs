//! Running a writer's jobs on several threads, in bounded memory, and storing their results in order.

use std::collections::VecDeque;
use std::sync::Arc;

use vortex_array::{Context, DType, Error, Result};
use vortex_compress::Compressor;
use vortex_layout::index::{HashedRows, IndexShape};
use vortex_layout::write::{Assembler, Compressed, Job, Sizes, Stripe};

use super::indexes::IndexBuilders;
use super::output::FileOutput;
use super::sink::Sink;
use crate::checksums::of_leading_blocks;
use crate::runtime::ordered::Ordered;
use crate::runtime::threads::Pool;

/// Enough input that no thread runs dry while the caller gets its next batch.
const BYTES_AHEAD_PER_THREAD: usize = 16 << 20;
/// Less input than this is compressed sooner than another thread wakes up.
const BYTES_WORTH_A_THREAD: usize = 64 << 10;
/// Even an empty job takes time and memory, about as this many bytes do.
const JOB_OVERHEAD_BYTES: usize = 4 << 10;

pub struct JobQueue<S> {
    running: Ordered<Result<JobResult>>,
    /// The job of each result that is still to come.
    submitted: VecDeque<Submitted>,
    /// The size of those jobs, and the most that it may be. With none allowed, each job runs alone.
    bytes: usize,
    most_bytes: usize,
    compressor: Arc<Compressor>,
    dtype: DType,
    cx: Context,
    pub assembler: Assembler,
    pub indexes: IndexBuilders,
    pub output: FileOutput<S>,
}

struct Submitted {
    job: Arc<Job>,
    /// For its input, while that waits behind other jobs.
    _charge: Context,
}

struct JobResult {
    compressed: Compressed,
    /// The same rows for the index of their column, if it gets one.
    hashed: Vec<HashedRows>,
}

fn run(
    job: &Job,
    compressor: &Compressor,
    index: Option<IndexShape>,
    cx: Context,
) -> Result<JobResult> {
    Ok(JobResult {
        hashed: match index {
            Some(shape) => job.hash(&shape, &cx)?,
            None => Vec::new(),
        },
        compressed: job.run(compressor, of_leading_blocks, cx)?,
    })
}

fn size_of_job(job: &Job) -> usize {
    job.bytes() + JOB_OVERHEAD_BYTES
}

/// What a queue is made of.
pub struct JobSetup {
    pub dtype: DType,
    pub compressor: Compressor,
    pub indexes: IndexBuilders,
    pub pool: Pool,
    pub threads: usize,
    pub sizes: Sizes,
    pub cx: Context,
}

impl<S: Sink> JobQueue<S> {
    pub fn new(sink: S, setup: JobSetup) -> Self {
        Self {
            running: Ordered::new(setup.pool, setup.threads),
            submitted: VecDeque::new(),
            bytes: 0,
            most_bytes: match setup.threads {
                1 => 0,
                threads => (threads * BYTES_AHEAD_PER_THREAD).min(setup.sizes.queued_bytes),
            },
            compressor: Arc::new(setup.compressor),
            assembler: Assembler::new(&setup.dtype, setup.sizes.zone_rows),
            indexes: setup.indexes,
            dtype: setup.dtype,
            cx: setup.cx,
            output: FileOutput::new(sink),
        }
    }

    /// Starts the jobs of a stripe.
    pub fn submit_stripe(&mut self, stripe: Stripe) -> Result<()> {
        for job in stripe.into_jobs()? {
            self.submit(job)?;
        }
        Ok(())
    }

    /// Starts a job. It returns once few enough are left, and until then the caller runs jobs too.
    pub fn submit(&mut self, job: Job) -> Result<()> {
        let mut charge = self.cx.sibling();
        while !self.submitted.is_empty() && charge.charge(job.bytes()).is_err() {
            self.commit_next()?;
        }
        let job = Arc::new(job);
        self.bytes += size_of_job(&job);
        self.submitted.push_back(Submitted {
            job: job.clone(),
            _charge: charge,
        });
        let compressor = self.compressor.clone();
        let cx = self.cx.sibling();
        let index = self.indexes.shape_for(job.column());
        self.running
            .push(async move { run(&job, &compressor, index, cx) });
        if self.submitted.len() > 1 && self.bytes > BYTES_WORTH_A_THREAD {
            self.running.call_helpers();
        }
        while self.bytes > self.most_bytes || self.running.is_ready() {
            self.commit_next()?;
        }
        Ok(())
    }

    /// Waits for all the jobs, and stores their results.
    pub fn drain(&mut self) -> Result<()> {
        while !self.submitted.is_empty() {
            self.commit_next()?;
        }
        Ok(())
    }

    /// Does `work`. If that lacks memory, which the jobs may hold, it is done again once they have ended.
    pub fn with_room<T>(&mut self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        match work() {
            Err(error) if error.is_refusal() && !self.submitted.is_empty() => {
                self.drain()?;
                work()
            }
            result => result,
        }
    }

    fn commit_next(&mut self) -> Result<()> {
        let Some(result) = self.running.wait_for_next() else {
            return Ok(());
        };
        if result.as_ref().is_err_and(Error::is_refusal) && self.most_bytes > 0 {
            return self.back_off();
        }
        let Some(Submitted { job, .. }) = self.submitted.pop_front() else {
            return Ok(());
        };
        self.bytes -= size_of_job(&job);
        self.commit(&job, result)
    }

    /// The budget has refused a job, perhaps because the others hold too much. Their results are dropped, and all are
    /// run again one by one. From then on half as much runs at once.
    fn back_off(&mut self) -> Result<()> {
        while self.running.wait_for_next().is_some() {}
        self.most_bytes = self.most_bytes.min(self.bytes) / 2;
        self.bytes = 0;
        let jobs: Vec<_> = self.submitted.drain(..).map(|own| own.job).collect();
        for job in jobs {
            let index = self.indexes.shape_for(job.column());
            let result = run(&job, &self.compressor, index, self.cx.sibling());
            self.commit(&job, result)?;
        }
        Ok(())
    }

    fn commit(&mut self, job: &Job, result: Result<JobResult>) -> Result<()> {
        let name = &self.dtype.fields().unwrap_or_default()[job.column()].name;
        let result = result.map_err(|error| error.context(format_args!("column {name:?}")))?;
        self.assembler
            .commit(result.compressed, &mut |segment| self.output.store(segment))?;
        self.indexes
            .push(job.column(), result.hashed, &mut self.output)
    }
}
