//! Cuts the inputs of a table into blocks, one input after another, and has threads read them.

use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::blocks::{BLOCK_BYTES, Blocks, Boundary, Origin, RawBlock};
use crate::error::{Error, Notes, Result};
use crate::input::TextInput;
use crate::options::ReadOptions;
use crate::ordered::{Sequence, map_ordered};
use crate::syntax::{BlockResult, Syntax};

/// The inputs of a table, of which there is at least one.
pub struct Inputs {
    pub list: Vec<TextInput>,
    pub options: ReadOptions,
}

/// A block that waits for a thread.
struct BlockJob<S: Syntax> {
    block: RawBlock,
    layout: Arc<S::Layout>,
    position: usize,
    /// Those about the start of the input, if this is its first block.
    notes: Notes,
}

/// A block that a thread has read. Its notes count even if that failed.
pub struct DoneBlock<S: Syntax> {
    pub result: Result<BlockResult<S::Findings>>,
    /// Its size as text.
    pub bytes: usize,
    /// That of its input.
    pub position: usize,
    pub notes: Notes,
}

impl Inputs {
    /// Puts the name of the input at `position` before the message.
    pub fn locate(&self, error: Error, position: usize) -> Error {
        error.context(&self.list[position].name)
    }

    fn origin(&self, position: usize) -> Origin {
        let has_others = self.list.len() > 1;
        Origin {
            position,
            name: has_others.then(|| self.list[position].name.clone()),
        }
    }

    fn block_bytes(&self) -> usize {
        let given = self.options.block_bytes;
        given.map_or(BLOCK_BYTES, NonZeroUsize::get)
    }

    fn read_block<S: Syntax>(&self, job: BlockJob<S>, plan: Option<&S::Plan>) -> DoneBlock<S> {
        let bytes = job.block.len();
        let block = job.block.check(self.origin(job.position));
        let result =
            block.and_then(|block| S::read_block(&block, &job.layout, plan, &self.options));
        DoneBlock {
            result: result.map_err(|error| self.locate(error, job.position)),
            bytes,
            position: job.position,
            notes: job.notes,
        }
    }

    /// Surveys the first block, on this thread, and makes it no longer than about `bytes`.
    pub fn survey_start<S: Syntax>(self: &Arc<Self>, bytes: usize) -> Result<DoneBlock<S>> {
        let mut jobs = BlockJobs::<S>::new(self, bytes.min(self.block_bytes()));
        let job = jobs.next().expect("each input has a block")?;
        Ok(self.read_block(job, None))
    }

    /// Reads every block in parallel, each by the plan that `plan` gives at that time. A block has about
    /// `most_bytes` at most.
    pub fn read_blocks<S: Syntax>(
        self: &Arc<Self>,
        most_bytes: usize,
        plan: impl Fn() -> Option<Arc<S::Plan>> + Send + Sync + 'static,
    ) -> Result<Sequence<Result<DoneBlock<S>>>> {
        let threads = match self.options.threads {
            Some(threads) => threads,
            None => std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
        };
        let jobs = BlockJobs::new(self, self.block_bytes().min(most_bytes));
        let inputs = self.clone();
        let read = move |job: Result<BlockJob<S>>| Ok(inputs.read_block(job?, plan().as_deref()));
        Ok(map_ordered(jobs, threads.get(), read)?)
    }
}

/// The blocks of all inputs, in order. Each input gives at least one, and an error is the last item.
struct BlockJobs<S: Syntax> {
    inputs: Arc<Inputs>,
    block_bytes: usize,
    position: usize,
    open: Option<OpenInput<S>>,
}

struct OpenInput<S: Syntax> {
    blocks: Blocks,
    boundary: Box<dyn Boundary>,
    layout: Arc<S::Layout>,
}

impl<S: Syntax> BlockJobs<S> {
    fn new(inputs: &Arc<Inputs>, block_bytes: usize) -> Self {
        Self {
            inputs: inputs.clone(),
            block_bytes,
            position: 0,
            open: None,
        }
    }

    fn open_input(&self, notes: &mut Notes) -> Result<OpenInput<S>> {
        let input = &self.inputs.list[self.position];
        let options = &self.inputs.options;
        let mut blocks = Blocks::new(input.open(options.encoding)?);
        blocks.skip_to(options.skip_rows.unwrap_or(0).saturating_add(1))?;
        let (layout, boundary) = S::open(&mut blocks, input.format, options, notes)?;
        if let Some(name) = self.inputs.origin(self.position).name {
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
        let block = open.blocks.cut(self.block_bytes, open.boundary.as_mut())?;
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
        })
    }
}

impl<S: Syntax> Iterator for BlockJobs<S> {
    type Item = Result<BlockJob<S>>;

    fn next(&mut self) -> Option<Self::Item> {
        let position = self.position;
        let end = self.inputs.list.len();
        if position == end {
            return None;
        }
        let job = self.cut();
        if job.is_err() {
            self.position = end;
        }
        Some(job.map_err(|error| self.inputs.locate(error, position)))
    }
}
