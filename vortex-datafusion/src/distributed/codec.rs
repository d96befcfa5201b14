//! What a stage has of ours, as messages: Vortex scans, the rows that come from other stages, and guards.

use std::sync::Arc;

use datafusion::common::{Result, internal_err, plan_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ScalarUDF;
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
use vortex_dataset::Dataset;

use super::resize;
use crate::files::{self, PlannedFile};
use crate::rules::{Guard, GuardExec, ReceivedExec};
use crate::source::VortexSource;
use crate::stores::open_options;
use crate::util::{PlanRef, engine_error, external_error};
use crate::wire::{ColumnMessage, RESIZE_FUNCTION};

/// Sends Vortex scans between processes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VortexCodec {}

/// One of the three. Their tags are none of a scan's own, so that a bare scan is not mistaken for any.
#[derive(Message)]
struct OperatorMessage {
    #[prost(message, optional, tag = "14")]
    scan: Option<ScanMessage>,
    #[prost(message, optional, tag = "15")]
    received: Option<ReceivedMessage>,
    #[prost(bool, tag = "16")]
    hides_constants: bool,
}

#[derive(Message)]
struct ReceivedMessage {
    #[prost(message, repeated, tag = "1")]
    columns: Vec<ColumnMessage>,
    #[prost(uint64, tag = "2")]
    rows: u64,
}

#[derive(Message)]
struct ScanMessage {
    #[prost(message, required, tag = "1")]
    config: FileScanExecConf,
    #[prost(message, repeated, tag = "2")]
    exact: Vec<PhysicalExprNode>,
    #[prost(message, repeated, tag = "3")]
    hints: Vec<PhysicalExprNode>,
    /// If the files are a dataset's: its schema, and a file for each of the scan's, in their order.
    #[prost(bytes = "vec", optional, tag = "4")]
    dataset: Option<Vec<u8>>,
    /// One for each column of the table.
    #[prost(message, repeated, tag = "5")]
    columns: Vec<ColumnMessage>,
}

/// Changes each of a scan's files, in order.
fn update_files(
    groups: &mut [FileGroup],
    mut update: impl FnMut(&mut PartitionedFile) -> Result<()>,
) -> Result<()> {
    for group in groups {
        for index in 0..group.len() {
            update(&mut group[index])?;
        }
    }
    Ok(())
}

/// Gives each file that is a dataset's the place where a worker's store has it, and returns those files.
fn address_files(config: &mut FileScanConfig) -> Result<Option<Dataset>> {
    let mut table = None;
    let mut positions = Vec::new();
    let mut shared_store = None;
    update_files(&mut config.file_groups, |part| {
        let (dataset, position) = match part.extension::<PlannedFile>() {
            Some(PlannedFile::InDataset { dataset, position }) => (dataset.clone(), *position),
            Some(PlannedFile::Received { .. }) => {
                return plan_err!("a Vortex scan that was received cannot be sent on");
            }
            None => return Ok(()),
        };
        let (store, location) = files::address(&dataset.data_files()[position].entry)?;
        if *shared_store.get_or_insert_with(|| store.clone()) != store {
            return plan_err!("workers read a table only if its files are in one store");
        }
        part.object_meta.location = location;
        positions.push(position);
        table = Some(dataset);
        Ok(())
    })?;
    let (Some(table), Some(store)) = (table, shared_store) else {
        return Ok(None);
    };
    config.object_store_url = store;
    Ok(Some(table.subset(&positions).map_err(engine_error)?))
}

/// Tells each of the scan's files its table and its partition. The paths in `sent` are dropped here, so that only
/// what passes the worker's store is ever opened.
fn receive_files(config: &mut FileScanConfig, sent: &Dataset) -> Result<()> {
    let table = sent.with_files(Vec::new()).map_err(engine_error)?;
    let mut sent_files = sent.data_files().iter();
    update_files(&mut config.file_groups, |part| {
        let Some(file) = sent_files.next() else {
            return plan_err!("a Vortex scan has more files than its dataset");
        };
        // The engine's message has no tag. A local file's is its inode, which another machine need not share.
        if file.entry.is_remote() {
            part.object_meta.e_tag = file.entry.version().tag.clone();
        }
        part.extensions.insert(PlannedFile::Received {
            table: table.clone(),
            partition: file.partition.clone(),
        });
        Ok(())
    })
}

impl VortexCodec {
    fn encode_scan(
        &self,
        config: &FileScanConfig,
        source: &VortexSource,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<ScanMessage> {
        let mut config = config.clone();
        let dataset = match address_files(&mut config)? {
            Some(dataset) => Some(dataset.to_bytes().map_err(engine_error)?),
            None => None,
        };
        Ok(ScanMessage {
            dataset,
            config: serialize_file_scan_config(&config, self, converter)?,
            exact: serialize_physical_exprs(&source.exact, self, converter)?,
            // The converter ties a dynamic filter to its join or top-k again, if that is sent along.
            hints: serialize_physical_exprs(&source.hints, self, converter)?,
            columns: ColumnMessage::for_each(&source.narrowings)?,
        })
    }

    fn decode_scan(
        &self,
        message: &ScanMessage,
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<PlanRef> {
        let context = PhysicalPlanDecodeContext::new(task, self);
        let schema = parse_table_schema_from_proto(&message.config)?;
        let columns = schema.table_schema();
        let source = Arc::new(VortexSource {
            exact: parse_physical_exprs(&message.exact, &context, columns, converter)?,
            hints: parse_physical_exprs(&message.hints, &context, columns, converter)?,
            narrowings: ColumnMessage::narrowings(&message.columns)?.into(),
            pool: task.memory_pool().clone(),
            ..VortexSource::new(schema.clone())
        });
        let mut config =
            parse_protobuf_file_scan_config(&message.config, &context, converter, source)?;
        if let Some(bytes) = &message.dataset {
            let sent = Dataset::from_bytes(bytes, open_options(&task.runtime_env()));
            receive_files(&mut config, &sent.map_err(engine_error)?)?;
        }
        // They are the whole table's, of which this may be one task's share.
        let statistics = config.statistics().to_inexact();
        let config = FileScanConfigBuilder::from(config).with_statistics(statistics);
        Ok(DataSourceExec::from_data_source(config.build()))
    }
}

impl ReceivedMessage {
    fn new(received: &ReceivedExec) -> Result<Self> {
        Ok(Self {
            columns: ColumnMessage::for_each(&received.narrowings)?,
            rows: received.rows as u64,
        })
    }

    fn operator(&self, inputs: &[PlanRef]) -> Result<PlanRef> {
        let [input] = inputs else {
            return plan_err!("received rows have one source, not {}", inputs.len());
        };
        Ok(Arc::new(ReceivedExec {
            input: input.clone(),
            narrowings: ColumnMessage::narrowings(&self.columns)?.into(),
            rows: self.rows as usize,
            hides_input: false,
        }))
    }
}

impl PhysicalExtensionCodec for VortexCodec {
    fn try_encode(
        &self,
        plan: PlanRef,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let mut message = OperatorMessage::default();
        if let Some((config, source)) = VortexSource::of(&*plan) {
            message.scan = Some(self.encode_scan(config, source, converter)?);
        } else if let Some(received) = plan.downcast_ref::<ReceivedExec>() {
            message.received = Some(ReceivedMessage::new(received)?);
        } else if plan.is::<GuardExec>() {
            // The other kind of guard is gone before a plan is finished.
            message.hides_constants = true;
        } else {
            return internal_err!("{} is no Vortex scan", plan.name());
        }
        message.encode(out).map_err(external_error)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[PlanRef],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<PlanRef> {
        let message = OperatorMessage::decode(bytes).map_err(external_error)?;
        match (&message.scan, &message.received, inputs) {
            (Some(scan), None, _) => self.decode_scan(scan, task, converter),
            (None, Some(received), _) => received.operator(inputs),
            (None, None, [input]) if message.hides_constants => {
                Ok(Arc::new(GuardExec::new(input.clone(), Guard::Constants)))
            }
            _ => plan_err!("the plan is from another version of Vortex"),
        }
    }

    fn try_decode_udf(&self, name: &str, _: &[u8]) -> Result<Arc<ScalarUDF>> {
        if name != RESIZE_FUNCTION {
            return plan_err!("there is no function {name}");
        }
        Ok(resize::function())
    }
}
