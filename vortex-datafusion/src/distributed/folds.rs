//! A fold among workers. It needs all rows of its inputs, so one machine runs it.

use std::sync::Arc;

use datafusion::common::{Result, internal_err, plan_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::execution_plan::{ChildrenPropertiesMode, ReplaceChildrenOptions};
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::PhysicalPlanNode;
use prost::Message;

use crate::folds::FoldExec;
use crate::util::{PlanRef, external_error};

/// Sends a fold as the engine's own operators, in which the worker finds it again.
#[derive(Debug)]
pub struct FoldCodec;

impl PhysicalExtensionCodec for FoldCodec {
    fn try_encode(
        &self,
        plan: PlanRef,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(fold) = plan.downcast_ref::<FoldExec>() else {
            return internal_err!("{} is no fold", plan.name());
        };
        let message = converter.execution_plan_to_proto(&fold.outline()?, self)?;
        message.encode(out).map_err(external_error)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[PlanRef],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<PlanRef> {
        let message = PhysicalPlanNode::decode(bytes).map_err(external_error)?;
        let context = PhysicalPlanDecodeContext::new(task, self);
        let outline = converter.proto_to_execution_plan(&message, &context)?;
        let Some(fold) = FoldExec::of(&outline) else {
            return plan_err!("the operators that were sent as a fold are none");
        };
        let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute);
        Arc::new(fold).replace_children(inputs.to_vec(), options)
    }
}
