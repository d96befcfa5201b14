//! Rows that come from another stage of a query, with what was known of them when the query was planned.

use std::fmt;
use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
};

use crate::kernels::Narrowing;
use crate::util::{EngineExpr, PlanRef};

/// Passes on the rows of a network operator. A worker sees nothing of the plan behind that, so its rules ask here.
#[derive(Clone, Debug)]
pub struct ReceivedExec {
    pub input: PlanRef,
    /// One for each column.
    pub narrowings: Arc<[Option<Narrowing>]>,
    /// About how many rows all tasks get together, or 0 if nothing is known.
    pub rows: usize,
    /// Whether it poses as a leaf, which keeps rules out of the stage below.
    pub hides_input: bool,
}

impl ReceivedExec {
    /// How the column at `index` can be narrowed.
    pub fn narrowing(&self, index: usize) -> Option<Narrowing> {
        self.narrowings.get(index)?.clone()
    }
}

impl DisplayAs for ReceivedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for ReceivedExec {
    fn name(&self) -> &str {
        "ReceivedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&PlanRef> {
        if self.hides_input {
            return Vec::new();
        }
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&EngineExpr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<PlanRef>) -> Result<PlanRef> {
        let Some(input) = children.pop() else {
            return Ok(self);
        };
        Ok(Arc::new(Self {
            input,
            ..Self::clone(&self)
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.schema());
        if args.partition().is_none() && self.rows > 0 {
            statistics.num_rows = Precision::Inexact(self.rows);
        }
        Ok(statistics.into())
    }
}
