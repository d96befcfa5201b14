//! Calling workers. A session does so, and so does a worker that needs another's rows.

use std::collections::HashMap;
use std::error::Error;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use datafusion::common::{Result, config_err, exec_datafusion_err};
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{ChannelResolver, WorkerChannel};
use hyper_util::rt::TokioIo;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tonic::body::Body;
use tonic::codegen::http::header::AUTHORIZATION;
use tonic::codegen::http::{Request, Uri};
use tonic::transport::{Channel, Endpoint};
use tower::ServiceExt;
use url::{Host, Position, Url};

use super::token::Token;
use super::transport;
use crate::util::external_error;

/// What it takes to call workers.
#[derive(Clone, Debug)]
pub struct Credentials {
    /// The token that they share.
    pub token: Token,
    /// A PEM file of the authorities that sign their certificates. Without one, the system's are trusted.
    pub certificate_authority: Option<PathBuf>,
}

impl Credentials {
    /// With the system's certificate authorities.
    pub fn new(token: Token) -> Self {
        Self {
            token,
            certificate_authority: None,
        }
    }
}

/// Parses a worker's URL, and refuses one to which the token would cross a network in clear.
pub(super) fn worker_url(text: &str) -> Result<Url> {
    let shown = vortex_file::display_name(text.as_ref());
    let url = match Url::parse(text) {
        Ok(url) if is_bare_address(&url) => url,
        _ => return config_err!("a worker's URL looks like https://host:7070, not {shown}"),
    };
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => transport::is_loopback(address.into()),
        Some(Host::Ipv6(address)) => transport::is_loopback(address.into()),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    };
    if url.scheme() == "http" && !is_local {
        return config_err!("{shown} is beyond loopback, so it needs TLS: write https://");
    }
    Ok(url)
}

fn is_bare_address(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none()
        && &url[Position::BeforePath..] == "/"
}

/// One channel to each worker, which puts the token on every request.
#[derive(Clone)]
pub(super) struct Channels {
    token: Token,
    tls: TlsConnector,
    open: Arc<Mutex<HashMap<Url, Arc<OnceCell<Channel>>>>>,
}

impl Channels {
    pub(super) fn new(credentials: Credentials) -> Result<Self> {
        Ok(Self {
            tls: transport::connector(credentials.certificate_authority.as_deref())?,
            token: credentials.token,
            open: Arc::default(),
        })
    }

    fn slot(&self, url: &Url) -> Arc<OnceCell<Channel>> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.entry(url.clone()).or_default().clone()
    }

    async fn connect(&self, url: &Url) -> Result<Channel> {
        // A worker finds its peers' URLs in the plan, so they have not been checked in this process.
        let checked = worker_url(url.as_str())?;
        let tls = self.tls.clone();
        let connector = tower::service_fn(move |_: Uri| {
            let url = checked.clone();
            let tls = tls.clone();
            async move { transport::connect(&url, &tls).await.map(TokioIo::new) }
        });
        // TLS is the connector's business. Told of `https`, tonic might look for a configuration of its own.
        let origin: Uri = url.as_str().parse().map_err(external_error)?;
        Endpoint::from_static("http://worker")
            .origin(origin)
            .connect_with_connector(connector)
            .await
            .map_err(|error| {
                exec_datafusion_err!("cannot reach the worker {url}: {}", root_cause(&error))
            })
    }
}

fn root_cause(mut error: &dyn Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}

#[async_trait]
impl ChannelResolver for Channels {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let slot = self.slot(url);
        let channel = slot.get_or_try_init(|| self.connect(url)).await?.clone();
        let header = self.token.header();
        let authorized = channel.map_request(move |mut request: Request<Body>| {
            request.headers_mut().insert(AUTHORIZATION, header.clone());
            request
        });
        Ok(create_worker_client(BoxCloneSyncChannel::new(authorized)))
    }
}
