//! One query on several machines, with `datafusion-distributed`. Workers must see the files at the same paths or URLs.

use std::sync::Arc;

use datafusion::common::{DataFusionError, Result, internal_err, plan_datafusion_err};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::{SessionStateBuilder, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_distributed::{
    DistributedExt, SessionStateBuilderExt, Worker, WorkerQueryContext, WorkerResolver,
};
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
use tokio::net::TcpListener;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use url::Url;

use crate::footers::Footers;
use crate::source::VortexSource;
use crate::{VortexOptions, convert, runtime_with_urls};

/// Sends Vortex scans between processes.
#[derive(Clone, Debug, Default)]
pub struct VortexCodec(Arc<Footers>);

#[derive(Message)]
struct ScanMessage {
    #[prost(message, required, tag = "1")]
    config: FileScanExecConf,
    #[prost(message, repeated, tag = "2")]
    exact: Vec<PhysicalExprNode>,
    #[prost(message, repeated, tag = "3")]
    hints: Vec<PhysicalExprNode>,
}

fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(error.into())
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
        message.encode(out).map_err(external)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        _: &[Arc<dyn ExecutionPlan>],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (message, context) = (
            ScanMessage::decode(bytes).map_err(external)?,
            PhysicalPlanDecodeContext::new(task, self),
        );
        let schema = parse_table_schema_from_proto(&message.config)?;
        let source = VortexSource {
            exact: parse_physical_exprs(
                &message.exact,
                &context,
                schema.table_schema(),
                converter,
            )?,
            hints: parse_physical_exprs(
                &message.hints,
                &context,
                schema.table_schema(),
                converter,
            )?,
            pool: task.memory_pool().clone(),
            ..VortexSource::new(schema.clone(), self.0.clone())
        };
        Ok(DataSourceExec::from_data_source(
            parse_protobuf_file_scan_config(
                &message.config,
                &context,
                converter,
                Arc::new(source),
            )?,
        ))
    }
}

struct Workers(Vec<Url>);

impl WorkerResolver for Workers {
    fn get_urls(&self) -> Result<Vec<Url>> {
        Ok(self.0.clone())
    }
}

/// A session with the Vortex format and URLs, which shares its queries among these workers if there are any.
pub fn session(config: SessionConfig, workers: &[String]) -> Result<SessionContext> {
    let builder = SessionStateBuilder::new()
        .with_default_features()
        .with_runtime_env(runtime_with_urls()?);
    if workers.is_empty() {
        return crate::register(builder.with_config(config).build().into());
    }
    let parse = |text: &String| {
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "http");
        url.ok_or_else(|| {
            plan_datafusion_err!("a worker's URL looks like http://host:7070, not {text}")
        })
    };
    // The operators that these rules add cannot be sent.
    let options = VortexOptions {
        encoded_aggregates: false,
        dense_grouping: false,
        narrowing: false,
        ..Default::default()
    };
    let builder = builder.with_config(config.with_option_extension(options));
    let builder = builder.with_distributed_worker_resolver(Workers(
        workers.iter().map(parse).collect::<Result<_>>()?,
    ));
    crate::register(
        builder
            .with_distributed_user_codec(VortexCodec::default())
            .with_distributed_planner()
            .build()
            .into(),
    )
}

/// Runs a worker until it fails. It trusts whoever can reach it.
pub async fn serve(listener: TcpListener) -> Result<()> {
    let codec = VortexCodec::default();
    let worker = Worker::from_session_builder(move |query: WorkerQueryContext| {
        std::future::ready(Ok(query
            .builder
            .with_distributed_user_codec(codec.clone())
            .build()))
    });
    let service = worker
        .with_runtime_env(runtime_with_urls()?)
        .into_worker_server();
    Server::builder()
        .add_service(service)
        .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)))
        .await
        .map_err(external)
}
