//! The passes over a table's inputs: one that only surveys, one that builds by a guess, and one that builds by
//! settled types.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use indexmap::IndexSet;

use crate::batches::{Batches, InputBatch};
use crate::error::{Error, Notes, Result};
use crate::jobs::{DoneBlock, Inputs};
use crate::ordered::Sequence;
use crate::syntax::Syntax;

/// The first guess is made from this much text. The other threads wait for it, so it is short.
const GUESS_BYTES: usize = 128 << 10;
/// The batches of this many blocks are held back, so that a guess can still be corrected without the caller.
const HELD_BLOCKS: usize = 8;
/// Each correction reads those blocks again.
const MOST_CORRECTIONS: usize = 3;
/// Rows of a few among many keys take far more room as columns than as text, so blocks are cut to about this many cells.
const MOST_CELLS_IN_BLOCK: u64 = 4 << 20;

/// What a table can do, whatever its syntax.
pub trait Passes: Send + Sync {
    /// Surveys every value, unless a pass has done so. An error from `after_block` stops it.
    fn settle(self: Arc<Self>, after_block: &mut dyn FnMut() -> Result<()>) -> Result<SchemaRef>;
    fn read(self: Arc<Self>) -> Result<Batches>;
    fn read_guessing(self: Arc<Self>) -> Result<Batches>;
    fn take_notes(&self) -> Notes;
}

/// The inputs of a table, and what has been learned about them.
pub struct TableState<S: Syntax> {
    inputs: Arc<Inputs>,
    settled: OnceLock<Settled<S>>,
    /// A pass that starts again makes the same ones again.
    notes: Mutex<IndexSet<String>>,
}

/// What a survey of every value has decided.
struct Settled<S: Syntax> {
    plan: Arc<S::Plan>,
    rows: u64,
    block_bytes: usize,
}

/// What the blocks of a pass add up to.
struct Tally<S: Syntax> {
    findings: S::Findings,
    rows: u64,
    bytes: u64,
}

impl<S: Syntax> Tally<S> {
    fn new() -> Self {
        Self {
            findings: S::Findings::default(),
            rows: 0,
            bytes: 0,
        }
    }

    /// The most text that a block should have, if it is like this and is read by `plan`.
    fn block_bytes_for(&self, plan: &S::Plan) -> usize {
        let columns = S::schema(plan).flattened_fields().len().max(1) as u64;
        let bytes_per_row = self.bytes.div_ceil(self.rows.max(1)).max(1);
        let bytes = (MOST_CELLS_IN_BLOCK / columns)
            .max(1)
            .saturating_mul(bytes_per_row);
        bytes.try_into().unwrap_or(usize::MAX)
    }

    /// Takes in the next block, and hands back its batch.
    fn add(
        &mut self,
        table: &TableState<S>,
        done: DoneBlock<S>,
    ) -> Result<Option<Result<RecordBatch>>> {
        table.add_notes(done.notes);
        let block = done.result?;
        self.bytes += done.bytes as u64;
        self.rows += block.rows as u64;
        S::merge(&mut self.findings, block.findings)
            .map_err(|error| table.inputs.locate(error, done.position))?;
        Ok(block.batch)
    }
}

impl<S: Syntax> TableState<S> {
    pub fn new(inputs: Inputs) -> Self {
        Self {
            inputs: Arc::new(inputs),
            settled: OnceLock::new(),
            notes: Mutex::default(),
        }
    }

    fn add_notes(&self, more: Notes) {
        let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        notes.extend(more);
    }

    /// The plan for some of the values. `None` if they leave a question open, which later ones may answer.
    fn tentative_plan(&self, findings: &S::Findings) -> Option<S::Plan> {
        S::plan(findings, &self.inputs.options, &mut Notes::new()).ok()
    }

    /// Decides the types from the tally of every block.
    fn conclude(&self, tally: &Tally<S>) -> Result<&Settled<S>> {
        let mut notes = Notes::new();
        let plan = S::plan(&tally.findings, &self.inputs.options, &mut notes);
        self.add_notes(notes);
        let plan = match plan {
            Ok(plan) => Arc::new(plan),
            Err(error) if self.inputs.list.len() == 1 => return Err(self.inputs.locate(error, 0)),
            // Among several inputs, the value that a message shows names its own.
            Err(error) => return Err(error),
        };
        self.add_notes(Notes::from_iter(
            self.inputs.options.note_on_unused(&S::schema(&plan)),
        ));
        let rows = tally.rows;
        Ok(self.settled.get_or_init(|| Settled {
            block_bytes: tally.block_bytes_for(&plan),
            plan,
            rows,
        }))
    }

    fn survey(&self, after_block: &mut dyn FnMut() -> Result<()>) -> Result<&Settled<S>> {
        if let Some(settled) = self.settled.get() {
            return Ok(settled);
        }
        let mut tally = Tally::new();
        for done in self.inputs.read_blocks::<S>(usize::MAX, || None)? {
            tally.add(self, done?)?;
            after_block()?;
        }
        self.conclude(&tally)
    }

    /// `None` if the start of the table is broken or leaves a question open. A survey then reports that in full.
    fn first_guess(&self) -> Option<(S::Plan, Tally<S>)> {
        let mut start = self.inputs.survey_start::<S>(GUESS_BYTES).ok()?;
        // The pass that follows makes them again.
        start.notes.clear();
        let mut tally = Tally::new();
        tally.add(self, start).ok()?;
        Some((self.tentative_plan(&tally.findings)?, tally))
    }
}

impl<S: Syntax> Passes for TableState<S> {
    fn settle(self: Arc<Self>, after_block: &mut dyn FnMut() -> Result<()>) -> Result<SchemaRef> {
        Ok(S::schema(&self.survey(after_block)?.plan))
    }

    fn read(self: Arc<Self>) -> Result<Batches> {
        let settled = self.survey(&mut || Ok(()))?;
        let plan = settled.plan.clone();
        let inputs = self.inputs.clone();
        let blocks = inputs.read_blocks::<S>(settled.block_bytes, move || Some(plan.clone()))?;
        let batches = blocks.map(move |done| {
            let done = done?;
            let batch = done.result?.batch.expect("a plan gives a batch");
            let input = done.position;
            let batch = batch.map_err(|error| inputs.locate(error, input))?;
            Ok(InputBatch { batch, input })
        });
        Ok(Batches::new(
            S::schema(&settled.plan),
            Some(settled.rows),
            batches,
        ))
    }

    fn read_guessing(self: Arc<Self>) -> Result<Batches> {
        if self.settled.get().is_some() {
            return self.read();
        }
        let Some((plan, start)) = self.first_guess() else {
            return self.read();
        };
        let block_bytes = start.block_bytes_for(&plan);
        let mut pass = GuessingPass::start(&self, plan, 0, block_bytes)?;
        let mut held = pass.first_batches()?;
        for _ in 0..MOST_CORRECTIONS {
            let Some(better) = pass.correction() else {
                break;
            };
            let block_bytes = pass.tally.block_bytes_for(&better);
            pass = GuessingPass::start(&self, better, pass.tally.bytes, block_bytes)?;
            held = pass.first_batches()?;
        }
        if pass.guess.is_wrong.load(Relaxed) {
            // Nothing has been handed out yet, so the caller need not start again.
            pass.survey_rest()?;
            return self.read();
        }
        let schema = S::schema(&pass.guess.plan);
        Ok(Batches::new(
            schema,
            None,
            held.into_iter().map(Ok).chain(pass),
        ))
    }

    fn take_notes(&self) -> Notes {
        let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        notes.drain(..).collect()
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
    table: Arc<TableState<S>>,
    blocks: Sequence<Result<DoneBlock<S>>>,
    guess: Arc<Guess<S::Plan>>,
    /// How much text the guess was made from. Less than that may well call for narrower types.
    known_bytes: u64,
    tally: Tally<S>,
}

impl<S: Syntax> GuessingPass<S> {
    fn start(
        table: &Arc<TableState<S>>,
        plan: S::Plan,
        known_bytes: u64,
        block_bytes: usize,
    ) -> Result<Self> {
        let guess = Arc::new(Guess {
            plan: Arc::new(plan),
            is_wrong: AtomicBool::new(false),
        });
        let shared = guess.clone();
        Ok(Self {
            table: table.clone(),
            blocks: table
                .inputs
                .read_blocks(block_bytes, move || shared.live_plan())?,
            guess,
            known_bytes,
            tally: Tally::new(),
        })
    }

    /// The next block's batch. `None` at the end, or if the block proves the guess wrong.
    fn next_batch(&mut self) -> Result<Option<InputBatch>> {
        let Some(done) = self.blocks.next() else {
            return Ok(None);
        };
        let done = done?;
        let input = done.position;
        if let Some(Ok(batch)) = self.tally.add(&self.table, done)?
            && self.is_borne_out()
        {
            return Ok(Some(InputBatch { batch, input }));
        }
        self.guess.is_wrong.store(true, Relaxed);
        Ok(None)
    }

    /// A value may fit a type and still call for another, as `1.0` does among integers.
    fn is_borne_out(&self) -> bool {
        self.tally.bytes < self.known_bytes
            || self.table.tentative_plan(&self.tally.findings).as_ref()
                == Some(self.guess.plan.as_ref())
    }

    fn first_batches(&mut self) -> Result<Vec<InputBatch>> {
        let batches = std::iter::from_fn(|| self.next_batch().transpose());
        batches.take(HELD_BLOCKS).collect()
    }

    /// A better guess, if this one has proved wrong.
    fn correction(&self) -> Option<S::Plan> {
        let plan = self.table.tentative_plan(&self.tally.findings)?;
        (plan != *self.guess.plan).then_some(plan)
    }

    /// Settles the types.
    fn survey_rest(&mut self) -> Result<()> {
        for done in &mut self.blocks {
            self.tally.add(&self.table, done?)?;
        }
        self.table.conclude(&self.tally)?;
        Ok(())
    }

    fn next_or_settle(&mut self) -> Result<Option<InputBatch>> {
        if let Some(batch) = self.next_batch()? {
            return Ok(Some(batch));
        }
        self.survey_rest()?;
        if self.guess.is_wrong.load(Relaxed) {
            return Err(Error::StartAgain);
        }
        Ok(None)
    }
}

impl<S: Syntax> Iterator for GuessingPass<S> {
    type Item = Result<InputBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_or_settle().transpose()
    }
}
