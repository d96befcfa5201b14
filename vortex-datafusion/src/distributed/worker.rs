//! The server that runs parts of other processes' queries.

use std::net::SocketAddr;
use std::sync::Arc;

use datafusion::common::{Result, config_datafusion_err, config_err};
use datafusion::execution::SessionState;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion_distributed::{DistributedExt, WorkerQueryContext};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tonic::codegen::http::header::AUTHORIZATION;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Server;
use tonic::{Request, Status};

use super::client::{Channels, Credentials};
use super::codec::VortexCodec;
use super::folds::FoldCodec;
use super::roots::Roots;
use super::token::Token;
use super::transport::{self, Identity};
use super::{resize, stages};
use crate::options::VortexOptions;
use crate::util::external_error;

/// Whom a worker answers, and what it may read.
#[derive(Clone, Debug)]
pub struct WorkerOptions {
    /// Callers must have this token. The worker also calls its peers with these credentials.
    pub credentials: Credentials,
    /// The local folders and store URLs under which it reads. There must be at least one.
    pub roots: Vec<String>,
    /// Turns on TLS, without which it listens only on loopback.
    pub identity: Option<Identity>,
}

/// Runs parts of queries for callers that have its token. It reads under its roots, and writes nowhere.
///
/// ```
/// use datafusion::prelude::SessionConfig;
/// use vortex_datafusion::distributed::{self, Credentials, Token, Worker, WorkerOptions};
///
/// # #[tokio::main]
/// # async fn main() -> datafusion::error::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let (data, secret) = (folder.path().display().to_string(), "0f6c1d9be2a74c58");
/// let credentials = Credentials::new(Token::new(secret)?);
/// let options = WorkerOptions { credentials: credentials.clone(), roots: vec![data], identity: None };
/// let worker = Worker::bind(([127, 0, 0, 1], 0).into(), options).await?;
/// let urls = [worker.url()?];
/// tokio::spawn(worker.serve());
///
/// let ctx = distributed::session_with_credentials(SessionConfig::new(), &urls, credentials)?;
/// assert_eq!(ctx.sql("SELECT * FROM range(10)").await?.count().await?, 10);
/// # Ok(())
/// # }
/// ```
pub struct Worker {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    token: Token,
    executor: datafusion_distributed::Worker,
}

impl Worker {
    /// Checks the options, and only then starts to listen.
    pub async fn bind(address: SocketAddr, options: WorkerOptions) -> Result<Self> {
        if options.identity.is_none() && !transport::is_loopback(address.ip()) {
            return config_err!(
                "{address} is beyond loopback, so the worker needs a TLS certificate and key"
            );
        }
        let tls = options
            .identity
            .as_ref()
            .map(Identity::acceptor)
            .transpose()?;
        let token = options.credentials.token.clone();
        let executor = executor(
            Roots::new(&options.roots)?,
            Channels::new(options.credentials)?,
        )?;
        let listener = TcpListener::bind(address)
            .await
            .map_err(|cause| config_datafusion_err!("{address}: {cause}"))?;
        Ok(Self {
            listener,
            tls,
            token,
            executor,
        })
    }

    /// Where it listens.
    pub fn url(&self) -> Result<String> {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        Ok(format!("{scheme}://{}", self.listener.local_addr()?))
    }

    /// Answers calls until it fails.
    pub async fn serve(self) -> Result<()> {
        let service = self.executor.into_worker_server();
        Server::builder()
            .add_service(InterceptedService::new(service, RequireToken(self.token)))
            .serve_with_incoming(transport::incoming(self.listener, self.tls))
            .await
            .map_err(external_error)
    }
}

/// Runs plans whose only stores are `roots`.
fn executor(roots: Roots, peers: Channels) -> Result<datafusion_distributed::Worker> {
    let runtime = RuntimeEnvBuilder::new()
        .with_object_store_registry(Arc::new(roots))
        .build_arc()?;
    let session_for =
        move |query: WorkerQueryContext| std::future::ready(session(query, peers.clone()));
    Ok(datafusion_distributed::Worker::from_session_builder(session_for).with_runtime_env(runtime))
}

/// The session for one stage of a query, with the caller's switches.
fn session(query: WorkerQueryContext, peers: Channels) -> Result<SessionState> {
    let mut builder = query
        .builder
        .with_distributed_option_extension_from_headers::<VortexOptions>(&query.headers)?
        .with_distributed_user_codec(VortexCodec::default())
        .with_distributed_user_codec(FoldCodec)
        .with_distributed_worker_plan_rewrite_handler(stages::rewrite_on_worker)
        .with_distributed_channel_resolver(peers);
    let functions = builder.scalar_functions().get_or_insert_default();
    functions.push(resize::function());
    Ok(builder.build())
}

/// Stands before every call, and sees it before its body is read.
#[derive(Clone)]
struct RequireToken(Token);

impl Interceptor for RequireToken {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        // The header is taken off, since the rest become part of the query's session.
        match request.metadata_mut().remove(AUTHORIZATION.as_str()) {
            Some(header) if self.0.matches(header.as_bytes()) => Ok(request),
            _ => Err(Status::unauthenticated("the worker refused the token")),
        }
    }
}
