//! Sending requests that write. The client of `object_store` hides a large body's progress, and follows a redirect with
//! a GET, whose success would pass for the write's. So this has a client of its own, with the same options.

use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{Either, select};
use futures::{Stream, TryStreamExt};
use http::header::CONTENT_LENGTH;
use http_body_util::BodyExt;
use object_store::ClientConfigKey as Key;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody,
};
use tokio::sync::{Notify, OnceCell};

/// Each piece of this size that the connection takes counts as progress.
const CHUNK_BYTES: usize = 64 << 10;
/// The system takes megabytes at once, and shows nothing while it sends them. So it gets this many times as long.
const PATIENCE_FOR_BUFFERS: u32 = 4;

/// The duration that `key` is set to. Without one there is no limit.
pub fn duration_of(options: &ClientOptions, key: Key) -> object_store::Result<Duration> {
    let Some(text) = options.get_config_value(&key) else {
        return Ok(Duration::MAX);
    };
    humantime::parse_duration(&text).map_err(|cause| object_store::Error::Generic {
        store: "HTTP client",
        source: format!("{} {text:?}: {cause}", key.as_ref()).into(),
    })
}

pub fn silent_for(time: Duration) -> HttpError {
    let message = format!("the server was silent for {time:?}");
    let cause = std::io::Error::new(std::io::ErrorKind::TimedOut, message);
    HttpError::new(HttpErrorKind::Timeout, cause)
}

/// The answer to a request that is sent at once.
pub async fn send_small(
    client: &HttpClient,
    request: HttpRequest,
    most_silence: Duration,
) -> Result<HttpResponse, HttpError> {
    let answer = tokio::time::timeout(most_silence, client.execute(request));
    answer.await.map_err(|_| silent_for(most_silence))?
}

/// Its kind decides whether the request is tried again: always if nothing was sent, and else if that is safe.
fn http_error(error: reqwest::Error) -> HttpError {
    let kind = if error.is_connect() {
        HttpErrorKind::Connect
    } else if error.is_builder() || error.is_redirect() {
        HttpErrorKind::Unknown
    } else {
        HttpErrorKind::Interrupted
    };
    // A URL may hold a secret.
    HttpError::new(kind, error.without_url())
}

fn client_with(options: &ClientOptions) -> Result<reqwest::Client, Box<dyn Error + Send + Sync>> {
    let value = |key| options.get_config_value(&key);
    let is_on = |key| value(key).is_some_and(|text| super::options::is_on(&text));
    let mut builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("vortex-file/", env!("CARGO_PKG_VERSION")))
        .https_only(!is_on(Key::AllowHttp))
        .danger_accept_invalid_certs(is_on(Key::AllowInvalidCertificates))
        .connect_timeout(duration_of(options, Key::ConnectTimeout)?);
    if is_on(Key::Http2Only) {
        builder = builder.http2_prior_knowledge();
    } else if is_on(Key::Http1Only) {
        builder = builder.http1_only();
    }
    if let Some(agent) = value(Key::UserAgent) {
        builder = builder.user_agent(agent);
    }
    if let Some(url) = value(Key::ProxyUrl) {
        let excluded = value(Key::ProxyExcludes).unwrap_or_default();
        let proxy = reqwest::Proxy::all(url)?.no_proxy(reqwest::NoProxy::from_string(&excluded));
        builder = builder.proxy(proxy);
        if let Some(pem) = value(Key::ProxyCaCertificate) {
            builder = builder.add_root_certificate(reqwest::Certificate::from_pem(pem.as_bytes())?);
        }
    }
    Ok(builder.build()?)
}

fn in_chunks(bytes: Bytes) -> impl Stream<Item = Result<Bytes, HttpError>> {
    let starts = (0..bytes.len()).step_by(CHUNK_BYTES);
    let chunks =
        starts.map(move |start| Ok(bytes.slice(start..bytes.len().min(start + CHUNK_BYTES))));
    futures::stream::iter(chunks)
}

#[derive(Debug)]
pub struct WriteSender {
    options: ClientOptions,
    /// Making one reads the system's certificates, which those who only read are spared.
    client: OnceCell<reqwest::Client>,
}

impl WriteSender {
    pub fn new(options: ClientOptions) -> Self {
        Self {
            options,
            client: OnceCell::new(),
        }
    }

    async fn client(&self) -> Result<&reqwest::Client, HttpError> {
        let made = self
            .client
            .get_or_try_init(|| async { client_with(&self.options) });
        made.await
            .map_err(|cause| HttpError::new(HttpErrorKind::Unknown, std::io::Error::other(cause)))
    }

    /// The answer to `request`, unless the server stops taking its body, or is silent after it.
    pub async fn send(
        &self,
        request: HttpRequest,
        most_silence: Duration,
    ) -> Result<HttpResponse, HttpError> {
        if request.body().content_length() <= CHUNK_BYTES {
            let client = HttpClient::new(self.client().await?.clone());
            return send_small(&client, request, most_silence).await;
        }
        let (mut head, body) = request.into_parts();
        head.headers
            .insert(CONTENT_LENGTH, body.content_length().into());
        let progress = Arc::new(Notify::new());
        let reporter = progress.clone();
        let chunks = body.into_data_stream().map_ok(in_chunks).try_flatten();
        let chunks = chunks.inspect_ok(move |_| reporter.notify_one());
        let request = self
            .client()
            .await?
            .request(head.method, head.uri.to_string());
        let request = request
            .headers(head.headers)
            .body(reqwest::Body::wrap_stream(chunks));

        let patience = most_silence.saturating_mul(PATIENCE_FOR_BUFFERS);
        let mut answer = pin!(request.send());
        let response = loop {
            let progressed = pin!(progress.notified());
            match tokio::time::timeout(patience, select(answer.as_mut(), progressed)).await {
                Ok(Either::Left((response, _))) => break response.map_err(http_error)?,
                Ok(Either::Right(_)) => {}
                Err(_) => return Err(silent_for(patience)),
            }
        };
        let response = http::Response::<reqwest::Body>::from(response);
        Ok(response.map(|body| HttpResponseBody::new(body.map_err(http_error))))
    }
}
