//! The passes over a table's inputs: one that only surveys, one that builds by a guess, and one that builds by
//! settled types.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;

use crate::blocks::{BLOCK_BYTES, Blocks, Boundary, Origin, RawBlock};
use crate::error::{Error, Notes, Result};
use crate::input::TextInput;
use crate::options::ReadOptions;
use crate::ordered::{Sequence, map_ordered};
use crate::syntax::{BlockResult, Syntax};

/// The batches of a [`TextTable`](crate::TextTable), which other threads read a little ahead. An error is the last
/// item.
pub struct Batches {
    schema: SchemaRef,
    rows: Option<u64>,
    /// `None` after an error.
    batches: Option<Sequence<Result<RecordBatch>>>,
}

impl Batches {
    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The number of rows in all, if the types were settled beforehand.
    pub fn rows(&self) -> Option<u64> {
        self.rows
    }

    /// The same batches, with Arrow's errors.
    pub fn into_reader(self) -> impl RecordBatchReader + Send {
        let schema = self.schema();
        RecordBatchIterator::new(self.map(|batch| Ok(batch?)), schema)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_empty = |batch: &Self::Item| matches!(batch, Ok(batch) if batch.num_rows() == 0);
        let batch = self.batches.as_mut()?.find(|batch| !is_empty(batch))?;
        if batch.is_err() {
            self.batches = None;
        }
        Some(batch)
    }
}

/// What a table can do, whatever its syntax.
pub trait Passes: Send + Sync {
    /// Surveys every value, unless a pass has done so. An error from `after_block` stops it.
    fn settle(self: Arc<Self>, after_block: &mut dyn FnMut() -> Result<()>) -> Result<SchemaRef>;
    fn read(self: Arc<Self>) -> Result<Batches>;
    fn read_guessing(self: Arc<Self>) -> Result<Batches>;
    fn take_notes(&self) -> Notes;
}

/// The inputs of a table, and what has been learned about them.
pub struct Inputs<S: Syntax> {
    inputs: Vec<TextInput>,
    options: ReadOptions,
    settled: OnceLock<Settled<S>>,
    notes: Mutex<Notes>,
}

/// What a survey of every value has decided.
struct Settled<S: Syntax> {
    plan: Arc<S::Plan>,
    rows: u64,
}

/// A block that waits for a thread.
struct BlockJob<S: Syntax> {
    block: RawBlock,
    layout: Arc<S::Layout>,
    position: usize,
    /// Those about the start of the input, if this is its first block.
    notes: Notes,
    is_last_of_table: bool,
}

/// A block that a thread has read. Its notes count even if that failed.
struct DoneBlock<S: Syntax> {
    result: Result<BlockResult<S::Findings>>,
    position: usize,
    notes: Notes,
}

/// What the blocks of a pass add up to.
struct Tally<S: Syntax> {
    findings: S::Findings,
    rows: u64,
}

impl<S: Syntax> Tally<S> {
    fn new() -> Self {
        Self {
            findings: S::Findings::default(),
            rows: 0,
        }
    }

    /// Takes in the next block, and hands back its batch.
    fn add(
        &mut self,
        table: &Inputs<S>,
        done: DoneBlock<S>,
    ) -> Result<Option<Result<RecordBatch>>> {
        table.add_notes(done.notes);
        let block = done.result?;
        self.rows += block.rows as u64;
        S::merge(&mut self.findings, block.findings)
            .map_err(|error| table.locate(error, done.position))?;
        Ok(block.batch)
    }
}

impl<S: Syntax> Inputs<S> {
    pub fn new(inputs: Vec<TextInput>, options: ReadOptions) -> Self {
        Self {
            inputs,
            options,
            settled: OnceLock::new(),
            notes: Mutex::default(),
        }
    }

    fn add_notes(&self, more: Notes) {
        let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        notes.extend(more);
    }

    fn locate(&self, error: Error, position: usize) -> Error {
        error.context(&self.inputs[position].name)
    }

    fn origin(&self, position: usize) -> Origin {
        let has_others = self.inputs.len() > 1;
        Origin {
            position,
            name: has_others.then(|| self.inputs[position].name.clone()),
        }
    }

    fn read_block(&self, job: BlockJob<S>, plan: Option<&S::Plan>) -> DoneBlock<S> {
        let block = job.block.check(self.origin(job.position));
        let result =
            block.and_then(|block| S::read_block(&block, &job.layout, plan, &self.options));
        DoneBlock {
            result: result.map_err(|error| self.locate(error, job.position)),
            position: job.position,
            notes: job.notes,
        }
    }

    /// Reads every block in parallel, each by the plan that `plan` gives at that time.
    fn pass(
        self: &Arc<Self>,
        plan: impl Fn() -> Option<Arc<S::Plan>> + Send + Sync + 'static,
    ) -> Result<Sequence<Result<DoneBlock<S>>>> {
        let threads = match self.options.threads {
            Some(threads) => threads,
            None => std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
        };
        let table = self.clone();
        let read = move |job: Result<BlockJob<S>>| Ok(table.read_block(job?, plan().as_deref()));
        Ok(map_ordered(BlockJobs::new(self), threads.get(), read)?)
    }

    /// Decides the types from the tally of every block.
    fn conclude(&self, tally: &Tally<S>) -> Result<&Settled<S>> {
        let mut notes = Notes::new();
        let plan = S::plan(&tally.findings, &self.options, &mut notes);
        self.add_notes(notes);
        let plan = match plan {
            Ok(plan) => Arc::new(plan),
            Err(error) if self.inputs.len() == 1 => return Err(self.locate(error, 0)),
            // Among several inputs, the value that a message shows names its own.
            Err(error) => return Err(error),
        };
        let rows = tally.rows;
        Ok(self.settled.get_or_init(|| Settled { plan, rows }))
    }

    fn survey(
        self: &Arc<Self>,
        after_block: &mut dyn FnMut() -> Result<()>,
    ) -> Result<&Settled<S>> {
        if let Some(settled) = self.settled.get() {
            return Ok(settled);
        }
        let mut tally = Tally::new();
        for done in self.pass(|| None)? {
            tally.add(self, done?)?;
            after_block()?;
        }
        self.conclude(&tally)
    }

    /// The plan for the first block. `None` if that settles the table, or leaves a question open.
    fn guess(self: &Arc<Self>) -> Result<Option<S::Plan>> {
        let job = BlockJobs::new(self).next().expect("a table has an input")?;
        let is_whole_table = job.is_last_of_table;
        let done = self.read_block(job, None);
        if is_whole_table {
            let mut tally = Tally::new();
            tally.add(self, done)?;
            self.conclude(&tally)?;
            return Ok(None);
        }
        // The pass that follows meets the same notes and errors, and reports them.
        let Ok(block) = done.result else {
            return Ok(None);
        };
        Ok(S::plan(&block.findings, &self.options, &mut Notes::new()).ok())
    }
}

impl<S: Syntax> Passes for Inputs<S> {
    fn settle(self: Arc<Self>, after_block: &mut dyn FnMut() -> Result<()>) -> Result<SchemaRef> {
        Ok(S::schema(&self.survey(after_block)?.plan))
    }

    fn read(self: Arc<Self>) -> Result<Batches> {
        let settled = self.survey(&mut || Ok(()))?;
        let schema = S::schema(&settled.plan);
        let rows = Some(settled.rows);
        let plan = settled.plan.clone();
        let blocks = self.pass(move || Some(plan.clone()))?;
        let batches = blocks.map(move |done| {
            let done = done?;
            let batch = done.result?.batch.expect("a plan gives a batch");
            batch.map_err(|error| self.locate(error, done.position))
        });
        Ok(Batches {
            schema,
            rows,
            batches: Some(Box::new(batches)),
        })
    }

    fn read_guessing(self: Arc<Self>) -> Result<Batches> {
        if self.settled.get().is_some() {
            return self.read();
        }
        let Some(plan) = self.guess()? else {
            return self.read();
        };
        let guess = Arc::new(Guess {
            plan: Arc::new(plan),
            is_wrong: AtomicBool::new(false),
        });
        let shared = guess.clone();
        let blocks = self.pass(move || shared.live_plan())?;
        Ok(Batches {
            schema: S::schema(&guess.plan),
            rows: None,
            batches: Some(Box::new(GuessingPass {
                table: self,
                blocks,
                guess,
                tally: Tally::new(),
                is_done: false,
            })),
        })
    }

    fn take_notes(&self) -> Notes {
        let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut notes)
    }
}

struct Guess<P> {
    plan: Arc<P>,
    is_wrong: AtomicBool,
}

impl<P> Guess<P> {
    /// `None` once the guess has proved wrong, so that the threads only survey.
    fn live_plan(&self) -> Option<Arc<P>> {
        if self.is_wrong.load(Relaxed) {
            return None;
        }
        Some(self.plan.clone())
    }
}

/// Gives batches for as long as the values bear out the guess. After that it surveys the rest, so that the next pass
/// is sure to be the last.
struct GuessingPass<S: Syntax> {
    table: Arc<Inputs<S>>,
    blocks: Sequence<Result<DoneBlock<S>>>,
    guess: Arc<Guess<S::Plan>>,
    tally: Tally<S>,
    is_done: bool,
}

impl<S: Syntax> GuessingPass<S> {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(done) = self.blocks.next() {
            if let Some(Ok(batch)) = self.tally.add(&self.table, done?)?
                && self.is_borne_out()
            {
                return Ok(Some(batch));
            }
            self.guess.is_wrong.store(true, Relaxed);
        }
        self.is_done = true;
        self.table.conclude(&self.tally)?;
        if self.guess.is_wrong.load(Relaxed) {
            return Err(Error::StartAgain);
        }
        Ok(None)
    }

    /// A value may fit a type and still call for another, as `1.0` does among integers.
    fn is_borne_out(&self) -> bool {
        let Some(guessed) = self.guess.live_plan() else {
            return false;
        };
        let plan = S::plan(&self.tally.findings, &self.table.options, &mut Notes::new());
        plan.is_ok_and(|plan| plan == *guessed)
    }
}

impl<S: Syntax> Iterator for GuessingPass<S> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done {
            return None;
        }
        self.next_batch().transpose()
    }
}

/// The blocks of all inputs, in order. Each input gives at least one, and an error is the last item.
struct BlockJobs<S: Syntax> {
    table: Arc<Inputs<S>>,
    position: usize,
    open: Option<OpenInput<S>>,
}

struct OpenInput<S: Syntax> {
    blocks: Blocks,
    boundary: Box<dyn Boundary>,
    layout: Arc<S::Layout>,
}

impl<S: Syntax> BlockJobs<S> {
    fn new(table: &Arc<Inputs<S>>) -> Self {
        Self {
            table: table.clone(),
            position: 0,
            open: None,
        }
    }

    fn open_input(&self, notes: &mut Notes) -> Result<OpenInput<S>> {
        let input = &self.table.inputs[self.position];
        let options = &self.table.options;
        let mut blocks = Blocks::new(input.open(options.encoding)?);
        blocks.skip_to(options.skip_rows.unwrap_or(0).saturating_add(1))?;
        let (layout, boundary) = S::open(&mut blocks, input.format, options, notes)?;
        if let Some(name) = self.table.origin(self.position).name {
            for note in notes {
                *note = format!("{name}: {note}");
            }
        }
        Ok(OpenInput {
            blocks,
            boundary,
            layout: Arc::new(layout),
        })
    }

    fn cut(&mut self) -> Result<BlockJob<S>> {
        let mut notes = Notes::new();
        let mut open = match self.open.take() {
            Some(open) => open,
            None => self.open_input(&mut notes)?,
        };
        let bytes = self.table.options.block_bytes;
        let bytes = bytes.map_or(BLOCK_BYTES, NonZeroUsize::get);
        let block = open.blocks.cut(bytes, open.boundary.as_mut())?;
        let layout = open.layout.clone();
        let position = self.position;
        if open.blocks.is_at_end() {
            self.position += 1;
        } else {
            self.open = Some(open);
        }
        Ok(BlockJob {
            block,
            layout,
            position,
            notes,
            is_last_of_table: self.position == self.table.inputs.len(),
        })
    }
}

impl<S: Syntax> Iterator for BlockJobs<S> {
    type Item = Result<BlockJob<S>>;

    fn next(&mut self) -> Option<Self::Item> {
        let position = self.position;
        let end = self.table.inputs.len();
        if position == end {
            return None;
        }
        let job = self.cut();
        if job.is_err() {
            self.position = end;
        }
        Some(job.map_err(|error| self.table.locate(error, position)))
    }
}
