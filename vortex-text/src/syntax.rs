//! What CSV and JSON each have to say, for the passes over a table to do the rest.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::blocks::{Block, Blocks, Boundary};
use crate::error::{Notes, Result};
use crate::format::TextFormat;
use crate::options::ReadOptions;

/// A way to spell a table.
pub trait Syntax: Send + Sync + 'static {
    /// What the start of one input shows.
    type Layout: Send + Sync + 'static;
    /// What the values of some blocks show.
    type Findings: Default + Clone + Send + 'static;
    /// How to build the columns. Equal plans build equal batches.
    type Plan: PartialEq + Send + Sync + 'static;

    /// Looks at the start of an input, and leaves `blocks` at its first record.
    fn open(
        blocks: &mut Blocks,
        format: TextFormat,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<(Self::Layout, Box<dyn Boundary>)>;

    /// Surveys a block and, given a plan, builds its batch in the same pass. It fails only on broken syntax.
    fn read_block(
        block: &Block,
        layout: &Self::Layout,
        plan: Option<&Self::Plan>,
        options: &ReadOptions,
    ) -> Result<BlockResult<Self::Findings>>;

    /// Takes in the findings of the block that follows.
    fn merge(findings: &mut Self::Findings, later: Self::Findings) -> Result<()>;

    /// The plan that holds all the values so far. It is asked for after every block.
    fn plan(
        findings: &Self::Findings,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<Self::Plan>;

    fn schema(plan: &Self::Plan) -> SchemaRef;
}

pub struct BlockResult<F> {
    /// These cover the whole block, even if it does not fit the plan.
    pub findings: F,
    pub rows: usize,
    /// `None` without a plan, and an error if something does not fit it.
    pub batch: Option<Result<RecordBatch>>,
}
