//! Reading both inputs in such a way that the engine can take over at any row.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execute_stream_partitioned;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use futures::stream::{SelectAll, select_all};
use futures::{StreamExt, TryStreamExt};

use super::axis::Axis;
use super::cost::{pool_bytes, rows_worth_holding};
use super::fold::{Fold, LEFT, RIGHT};
use super::threads::{MIN_PARALLEL_ROWS, Threads};
use crate::util::PlanRef;

/// How many batches a partition is read ahead.
const BATCHES_AHEAD: usize = 2;

/// Why the engine's own plan runs.
#[derive(Clone, Copy, Debug)]
pub enum Fallback {
    /// The rows are no dense array, or too few of them join.
    Sparse,
    /// The pool has no room.
    Memory,
    /// An expression failed, perhaps on a row that does not join, or integers are too large.
    Values,
}

impl Fallback {
    pub fn of(error: &DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::ResourcesExhausted(_) => Self::Memory,
            _ => Self::Values,
        }
    }
}

pub struct Input {
    pub plan: PlanRef,
    /// What has been read.
    pub batches: Vec<RecordBatch>,
    pub rows: usize,
    /// What has not. Partitions leave when they end.
    pub rest: SelectAll<SendableRecordBatchStream>,
}

impl Input {
    fn start(plan: &PlanRef, context: &Arc<TaskContext>) -> Result<Self> {
        Ok(Self {
            plan: plan.clone(),
            batches: Vec::new(),
            rows: 0,
            rest: select_all(execute_stream_partitioned(plan.clone(), context.clone())?),
        })
    }

    /// From now on, each partition runs as a task.
    fn read_in_parallel(&mut self, threads: &Threads) {
        if self.rest.is_empty() {
            return;
        }
        let capacity = self.rest.len() * BATCHES_AHEAD;
        let mut merged = RecordBatchReceiverStreamBuilder::new(self.plan.schema(), capacity);
        for mut partition in std::mem::take(&mut self.rest) {
            let sender = merged.tx();
            threads.tasks.add(1);
            merged.spawn(async move {
                while let Some(batch) = partition.next().await {
                    let failed = batch.is_err();
                    if sender.send(batch).await.is_err() || failed {
                        break;
                    }
                }
                Ok(())
            });
        }
        self.rest.push(merged.build());
    }
}

pub struct Inputs {
    pub sides: [Input; 2],
    /// For the batches that have been read.
    pub memory: MemoryReservation,
    pub counter: RecordBatchMemoryCounter,
    /// The limit on the larger input, once that has had to be worked out.
    most_rows: Option<usize>,
}

impl Inputs {
    pub fn start(
        [left, right]: &[PlanRef; 2],
        context: &Arc<TaskContext>,
        memory: MemoryReservation,
    ) -> Result<Self> {
        Ok(Self {
            sides: [Input::start(left, context)?, Input::start(right, context)?],
            memory,
            counter: RecordBatchMemoryCounter::new(),
            most_rows: None,
        })
    }

    /// Reads to the end, or says why not. It adds to `threads` if there are many rows.
    ///
    /// The sides are read in step, so the smaller one ends first, and can tell if the larger is worth holding.
    pub async fn read(
        &mut self,
        fold: &Fold,
        context: &TaskContext,
        threads: &mut Threads,
    ) -> Result<Option<Fallback>> {
        // The operators below need memory too, and fail if they get none.
        let most_bytes = pool_bytes(context) / 2;
        let partitions = context.session_config().target_partitions();
        let can_spawn = partitions > 1 && tokio::runtime::Handle::try_current().is_ok();
        while let Some(side) = self.next_side() {
            let input = &mut self.sides[side];
            if let Some(batch) = input.rest.try_next().await? {
                let bytes = self.counter.count_batch(&batch);
                input.rows += batch.num_rows();
                if batch.num_rows() > 0 {
                    input.batches.push(batch);
                }
                if self.counter.memory_usage() > most_bytes || self.memory.try_grow(bytes).is_err()
                {
                    return Ok(Some(Fallback::Memory));
                }
            }
            match self.is_worth_reading(fold) {
                Ok(true) => {}
                Ok(false) => return Ok(Some(Fallback::Sparse)),
                Err(error) => return Ok(Some(Fallback::of(&error))),
            }
            let rows = self.sides[LEFT].rows + self.sides[RIGHT].rows;
            if can_spawn && threads.count == 1 && rows >= MIN_PARALLEL_ROWS {
                threads.count = partitions;
                for input in &mut self.sides {
                    input.read_in_parallel(threads);
                }
            }
        }
        Ok(None)
    }

    fn next_side(&self) -> Option<usize> {
        [LEFT, RIGHT]
            .into_iter()
            .filter(|&side| !self.sides[side].rest.is_empty())
            .min_by_key(|&side| self.sides[side].rows)
    }

    fn is_worth_reading(&mut self, fold: &Fold) -> Result<bool> {
        let side = usize::from(self.sides[RIGHT].rows < self.sides[LEFT].rows);
        let smaller = &self.sides[side];
        let larger_rows = self.sides[1 - side].rows;
        if !smaller.rest.is_empty() {
            return Ok(true);
        }
        if smaller.rows == 0 {
            return Ok(false);
        }
        // The keys are counted only if it matters.
        if larger_rows <= rows_worth_holding(smaller.rows, smaller.rows) {
            return Ok(true);
        }
        if self.most_rows.is_none() {
            let keys = fold.sides[side].join_keys();
            let axis = Axis::new(&[(&keys, &smaller.batches)], &self.memory.new_empty())?;
            self.most_rows = Some(rows_worth_holding(smaller.rows, axis.len));
        }
        Ok(Some(larger_rows) <= self.most_rows)
    }
}
