//! Connections to and from workers: TLS anywhere, or plain TCP on loopback.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::{Result, config_datafusion_err, config_err};
use futures::{Stream, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::crypto::{self, CryptoProvider};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tonic::transport::server::Connected;
use url::{Host, Url};

use crate::util::external_error;

/// gRPC runs on HTTP/2, which has this name in a TLS handshake.
const HTTP2: &[u8] = b"h2";
/// A peer that stays silent for this long is dropped.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Accepting fails while the process has no descriptor left, and retrying at once would spin.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// With TLS or without.
pub(super) type Connection = Box<dyn Duplex>;

impl Connected for Connection {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

/// The PEM files with which a worker proves who it is.
#[derive(Clone, Debug)]
pub struct Identity {
    /// Its certificate, followed by any intermediate ones.
    pub certificate: PathBuf,
    /// The certificate's private key.
    pub key: PathBuf,
}

impl Identity {
    pub(super) fn acceptor(&self) -> Result<TlsAcceptor> {
        let chain = read_certificates(&self.certificate)?;
        // The parser's error can quote the file, which is secret.
        let key = PrivateKeyDer::from_pem_slice(&read(&self.key)?)
            .map_err(|_| config_datafusion_err!("{}: no PEM private key", self.key.display()))?;
        let mut config = ServerConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()
            .map_err(external_error)?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .map_err(|cause| config_datafusion_err!("{}: {cause}", self.key.display()))?;
        config.alpn_protocols = vec![HTTP2.to_vec()];
        Ok(Arc::new(config).into())
    }
}

#[allow(
    deprecated,
    reason = "the object stores use ring, and a second provider would make rustls's default ambiguous"
)]
fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| config_datafusion_err!("{}: {cause}", path.display()))
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => config_err!("{}: no PEM certificate", path.display()),
    }
}

/// Trusts the certificate authorities in a PEM file, or else the system's.
pub(super) fn connector(authority: Option<&Path>) -> Result<TlsConnector> {
    let mut trusted = RootCertStore::empty();
    if let Some(path) = authority {
        for certificate in read_certificates(path)? {
            trusted
                .add(certificate)
                .map_err(|cause| config_datafusion_err!("{}: {cause}", path.display()))?;
        }
    } else {
        trusted.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    let mut config = ClientConfig::builder_with_provider(cryptography())
        .with_safe_default_protocol_versions()
        .map_err(external_error)?
        .with_root_certificates(trusted)
        .with_no_client_auth();
    config.alpn_protocols = vec![HTTP2.to_vec()];
    Ok(Arc::new(config).into())
}

/// Also true of IPv4's loopback written as an IPv6 address.
pub(super) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// Connects to a worker. Without `https`, only addresses on loopback are tried, whatever its name resolves to.
pub(super) async fn connect(url: &Url, tls: &TlsConnector) -> io::Result<Connection> {
    let host = match url.host() {
        Some(Host::Ipv6(address)) => address.to_string(),
        _ => url.host_str().unwrap_or_default().to_string(),
    };
    let port = url.port_or_known_default().unwrap_or_default();
    let is_encrypted = url.scheme() == "https";
    let addresses: Vec<SocketAddr> = tokio::net::lookup_host((host.as_str(), port))
        .await?
        .filter(|address| is_encrypted || is_loopback(address.ip()))
        .collect();
    let stream = TcpStream::connect(addresses.as_slice()).await?;
    stream.set_nodelay(true)?;
    if !is_encrypted {
        return Ok(Box::new(stream));
    }
    let name = ServerName::try_from(host).map_err(io::Error::other)?;
    let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.connect(name, stream));
    Ok(Box::new(handshake.await??))
}

/// The connections that come in. One whose handshake fails is dropped, and a slow one holds up no other.
pub(super) fn incoming(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
) -> impl Stream<Item = io::Result<Connection>> {
    futures::stream::unfold(listener, accept)
        .map(move |stream| handshake(stream, tls.clone()))
        .buffer_unordered(usize::MAX)
        .filter(|connection| std::future::ready(connection.is_ok()))
}

async fn accept(listener: TcpListener) -> Option<(TcpStream, TcpListener)> {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return Some((stream, listener)),
            Err(_) => tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await,
        }
    }
}

async fn handshake(stream: TcpStream, tls: Option<TlsAcceptor>) -> io::Result<Connection> {
    stream.set_nodelay(true)?;
    let Some(tls) = tls else {
        return Ok(Box::new(stream));
    };
    let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream));
    Ok(Box::new(handshake.await??))
}
