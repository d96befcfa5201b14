//! A Vortex scan as a message.

use std::sync::Arc;

use datafusion::common::{Result, internal_err};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::from_proto::{
    parse_physical_exprs, parse_protobuf_file_scan_config, parse_table_schema_from_proto,
};
use datafusion_proto::physical_plan::to_proto::{
    serialize_file_scan_config, serialize_physical_exprs,
};
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::{FileScanExecConf, PhysicalExprNode};
use prost::Message;

use crate::convert;
use crate::footers::Footers;
use crate::source::VortexSource;
use crate::util::external_error;

/// Sends Vortex scans between processes.
#[derive(Clone, Debug, Default)]
pub struct VortexCodec {
    /// The scans that one codec decodes share their open files.
    footers: Arc<Footers>,
}

#[derive(Message)]
struct ScanMessage {
    #[prost(message, required, tag = "1")]
    config: FileScanExecConf,
    #[prost(message, repeated, tag = "2")]
    exact: Vec<PhysicalExprNode>,
    #[prost(message, repeated, tag = "3")]
    hints: Vec<PhysicalExprNode>,
}

impl PhysicalExtensionCodec for VortexCodec {
    fn try_encode(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some((config, source)) = VortexSource::of(&*plan) else {
            return internal_err!("{} is no Vortex scan", plan.name());
        };
        // Nothing would update a dynamic filter in another process.
        let hints = source
            .hints
            .iter()
            .filter(|hint| !convert::is_dynamic(hint));
        let message = ScanMessage {
            config: serialize_file_scan_config(config, self, converter)?,
            exact: serialize_physical_exprs(&source.exact, self, converter)?,
            hints: serialize_physical_exprs(hints, self, converter)?,
        };
        message.encode(out).map_err(external_error)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        _inputs: &[Arc<dyn ExecutionPlan>],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let message = ScanMessage::decode(bytes).map_err(external_error)?;
        let context = PhysicalPlanDecodeContext::new(task, self);
        let schema = parse_table_schema_from_proto(&message.config)?;
        let columns = schema.table_schema();
        let source = Arc::new(VortexSource {
            exact: parse_physical_exprs(&message.exact, &context, columns, converter)?,
            hints: parse_physical_exprs(&message.hints, &context, columns, converter)?,
            pool: task.memory_pool().clone(),
            ..VortexSource::new(schema.clone(), self.footers.clone())
        });
        let config = parse_protobuf_file_scan_config(&message.config, &context, converter, source)?;
        Ok(DataSourceExec::from_data_source(config))
    }
}
