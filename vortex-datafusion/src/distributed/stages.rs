//! Our operators in a query that is cut into stages.
//!
//! Only the engine's operators are sent. The rules that put ours in their place wait until the plan has been cut, and
//! then run on each stage, in the process that has it. What they need to know travels with the stage's leaves.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{Distribution, ExecutionPlanProperties};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion_distributed::{
    BroadcastExec, DesiredTaskCountEvent, DesiredTaskCountEventResponse, DistributedConfig,
    DistributedLeafExec, NetworkBoundaryExt, WorkerPlanRewriteEvent,
    WorkerPlanRewriteEventResponse,
};

use crate::folds::FoldExec;
use crate::rules::{self, ReceivedExec};
use crate::util::PlanRef;

/// Finishes the plans of the planner that cuts queries into stages.
#[derive(Debug)]
pub(super) struct StagePlanner(pub Arc<dyn QueryPlanner + Send + Sync>);

#[async_trait]
impl QueryPlanner for StagePlanner {
    async fn create_physical_plan(
        &self,
        logical_plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<PlanRef> {
        let config = session.config_options();
        // A stage runs only once, and a recursion would run it for each step.
        if is_recursive(logical_plan)? {
            let local = DefaultPhysicalPlanner::default();
            let plan = local.create_physical_plan(logical_plan, session).await?;
            return rewrite_top_stage(plan, config);
        }
        let plan = self.0.create_physical_plan(logical_plan, session).await?;
        // Such a plan is only cut while it runs, so any part of it may yet be sent.
        if DistributedConfig::from_config_options(config)?.dynamic_task_count {
            return Ok(plan);
        }
        let plan = plan.transform_up(describe_received_rows).data()?;
        rewrite_top_stage(plan, config)
    }
}

fn is_recursive(plan: &LogicalPlan) -> Result<bool> {
    let search = plan.apply_with_subqueries(|node| match node {
        LogicalPlan::RecursiveQuery(_) => Ok(TreeNodeRecursion::Stop),
        _ => Ok(TreeNodeRecursion::Continue),
    })?;
    Ok(search == TreeNodeRecursion::Stop)
}

fn describe_received_rows(node: PlanRef) -> Result<Transformed<PlanRef>> {
    let Some(boundary) = node.as_network_boundary() else {
        return Ok(Transformed::no(node));
    };
    let Some(mut producer) = boundary.input_stage().local_plan() else {
        return Ok(Transformed::no(node));
    };
    if producer.is::<BroadcastExec>() {
        producer = producer.children()[0];
    }
    let producer = as_one_task(producer.clone())?;
    let columns = 0..producer.schema().fields().len();
    let narrowings = columns.map(|index| rules::column_bounds(index, &producer));
    Ok(Transformed::yes(Arc::new(ReceivedExec {
        narrowings: narrowings.collect(),
        rows: rules::estimated_rows(&producer),
        input: node,
        hides_input: false,
    })))
}

/// One stage on its own, with its scans as they were before they were shared out among its tasks.
fn as_one_task(stage: PlanRef) -> Result<PlanRef> {
    let whole = |node: PlanRef| match node.downcast_ref::<DistributedLeafExec>() {
        Some(leaf) => Ok(Transformed::yes(leaf.original().clone())),
        None => Ok(Transformed::no(node)),
    };
    with_inputs_hidden(stage, true)?.transform_up(whole).data()
}

fn with_inputs_hidden(stage: PlanRef, hides_input: bool) -> Result<PlanRef> {
    let update = |node: PlanRef| {
        let Some(received) = node.downcast_ref::<ReceivedExec>() else {
            return Ok(Transformed::no(node));
        };
        let updated: PlanRef = Arc::new(ReceivedExec {
            hides_input,
            ..received.clone()
        });
        Ok(Transformed::new(updated, true, TreeNodeRecursion::Jump))
    };
    stage.transform_down(update).data()
}

/// Applies the rules to what the caller runs itself. That is all of a query that is too small to share out.
fn rewrite_top_stage(plan: PlanRef, config: &ConfigOptions) -> Result<PlanRef> {
    let mut stage = as_one_task(plan)?;
    for rule in rules::for_each_stage() {
        stage = rule.optimize(stage, config)?;
    }
    with_inputs_hidden(stage, false)
}

/// Applies the rules to a stage that a worker has received.
pub(super) fn rewrite_on_worker(
    event: WorkerPlanRewriteEvent<'_>,
) -> Result<WorkerPlanRewriteEventResponse> {
    let mut stage = event.plan;
    for rule in rules::for_each_stage() {
        let rewritten = rule.optimize(stage.clone(), event.session_config.options())?;
        // The caller asks for partitions by their numbers, and matches metrics to its operators by their positions.
        if partitions(&rewritten) == partitions(&stage) && has_same_shape(&rewritten, &stage) {
            stage = rewritten;
        }
    }
    Ok(WorkerPlanRewriteEventResponse::new(stage))
}

fn partitions(plan: &PlanRef) -> usize {
    plan.output_partitioning().partition_count()
}

fn has_same_shape(left: &PlanRef, right: &PlanRef) -> bool {
    let left = left.children();
    let right = right.children();
    left.len() == right.len() && left.iter().zip(&right).all(|(a, b)| has_same_shape(a, b))
}

/// Keeps a stage to one task if an operator in it must see all rows.
///
/// The planner only notices that where partitions are merged, and a scan of sorted files needs no merge.
pub(super) fn limit_tasks(
    event: DesiredTaskCountEvent<'_>,
) -> Option<Result<DesiredTaskCountEventResponse>> {
    let plan = event.plan;
    let required = plan.input_distribution_requirements().into_per_child();
    let mut inputs = required.iter().zip(plan.children());
    // The engine takes one partition to have all the rows of each key, and so adds no exchange.
    let needs_whole_keys = inputs.any(|(required, input)| {
        let is_by_key = !matches!(
            required,
            Distribution::SinglePartition | Distribution::UnspecifiedDistribution
        );
        is_by_key && partitions(input) == 1
    });
    let needs_all_rows = matches!(required[..], [Distribution::SinglePartition])
        || needs_whole_keys
        || plan.is::<FoldExec>();
    let is_final_limit = plan.fetch().is_some() && partitions(plan) == 1;
    (needs_all_rows || is_final_limit).then(|| Ok(DesiredTaskCountEventResponse::maximum(1)))
}
