//! Small things that every module needs.

use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::execution_plan::{ChildrenPropertiesMode, ReplaceChildrenOptions};
use vortex_file::ErrorKind;

/// An expression of the engine's, as opposed to one of ours.
pub type EngineExpr = Arc<dyn PhysicalExpr>;

/// An operator, with its inputs.
pub type PlanRef = Arc<dyn ExecutionPlan>;

/// `plan` with another child at this position, which has the properties of the old one.
pub fn with_child(plan: &PlanRef, position: usize, child: PlanRef) -> Result<PlanRef> {
    let mut children: Vec<PlanRef> = plan.children().into_iter().cloned().collect();
    children[position] = child;
    let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep);
    plan.clone().replace_children(children, options)
}

/// One of our errors as the engine's.
pub fn engine_error(error: vortex_file::Error) -> DataFusionError {
    match error.kind() {
        ErrorKind::Limit => DataFusionError::ResourcesExhausted(error.to_string()),
        _ => external_error(error),
    }
}

pub fn external_error(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(error.into())
}

/// Runs `work` on a thread that may block. A host that calls in from another library's runtime has none to give.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if tokio::runtime::Handle::try_current().is_err() {
        return work();
    }
    join(SpawnedTask::spawn_blocking(work)).await
}

/// Runs `work` as a task of its own, if there is a runtime for one.
pub async fn spawned<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    if tokio::runtime::Handle::try_current().is_err() {
        return work.await;
    }
    join(SpawnedTask::spawn(work)).await
}

/// The result of a task. Its panic becomes ours.
pub async fn join<T: Send + 'static>(task: SpawnedTask<Result<T>>) -> Result<T> {
    let joined = task.join_unwind().await;
    joined.map_err(|error| DataFusionError::ExecutionJoin(error.into()))?
}

/// The position of the item that `is_it` finds. If there is none, `new` gives it and it goes at the end.
pub fn position_or_push<T>(
    items: &mut Vec<T>,
    is_it: impl Fn(&T) -> bool,
    new: impl FnOnce() -> T,
) -> usize {
    if let Some(position) = items.iter().position(is_it) {
        return position;
    }
    items.push(new());
    items.len() - 1
}

pub fn text_literal(expr: &EngineExpr) -> Option<&str> {
    expr.downcast_ref::<Literal>()?.value().try_as_str()?
}
