//! Making up for what a plain web server may lack. The client of `object_store` needs HEAD, and a length in each answer.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::TryStreamExt;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_RANGE};
use http::{HeaderValue, Method, StatusCode, Uri};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use percent_encoding::percent_decode_str;
use url::Url;
use vortex_buffer::Spool;

use super::presigned::Presigned;
use super::transport::Connector;
use crate::remote::heard::note;
use crate::remote::io::store_error;
use crate::runtime::process::PerProcess;

/// The user and the password in `url`, as the value of an `Authorization` header.
pub fn login_in(url: &Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let escaped = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let plain: Vec<u8> = percent_decode_str(&escaped).collect();
    let text = format!("Basic {}", BASE64_STANDARD.encode(plain));
    let mut login = HeaderValue::try_from(text).expect("Base64 is fit for a header");
    login.set_sensitive(true);
    Some(login)
}

/// The connections to one host. Each presigned URL is a store of its own, and those of a host share them.
#[derive(Clone)]
pub struct Connections(Arc<PerProcess<HttpClient>>);

impl Default for Connections {
    fn default() -> Self {
        Self(Arc::new(PerProcess::new()))
    }
}

pub struct WebConnector {
    pub connections: Connections,
    pub login: Option<HeaderValue>,
    pub presigned: Option<Uri>,
}

impl std::fmt::Debug for WebConnector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("WebConnector")
    }
}

impl HttpConnector for WebConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let connect = || Connector.connect(options).map_err(store_error);
        let shared = self.connections.0.get_or_try_init(connect);
        let mut client = shared
            .cloned()
            .map_err(|cause| object_store::Error::Generic {
                store: "HTTP",
                source: cause.into(),
            })?;
        if let Some(url) = self.presigned.clone() {
            client = HttpClient::new(Presigned { client, url });
        }
        Ok(HttpClient::new(WebTransport {
            client,
            login: self.login.clone(),
        }))
    }
}

#[derive(Debug)]
struct WebTransport {
    client: HttpClient,
    login: Option<HeaderValue>,
}

/// Whether a GET may tell more than this answer to a HEAD.
fn tells_nothing(response: &HttpResponse) -> bool {
    match response.status() {
        StatusCode::BAD_REQUEST
        | StatusCode::FORBIDDEN
        | StatusCode::METHOD_NOT_ALLOWED
        | StatusCode::NOT_IMPLEMENTED => true,
        // Some servers give the length of the body that they leave out.
        StatusCode::OK => response
            .headers()
            .get(CONTENT_LENGTH)
            .is_none_or(|len| len == "0"),
        _ => false,
    }
}

/// The number of bytes in the range that an answer says it has.
fn length_of_range(response: &HttpResponse) -> Option<u64> {
    let text = response.headers().get(CONTENT_RANGE)?.to_str().ok()?;
    let (range, _size) = text.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let end = last.parse::<u64>().ok()?.checked_add(1)?;
    end.checked_sub(first.parse().ok()?)
}

/// An answer that had no length, with one. All of its body has to come first.
async fn measured(response: HttpResponse) -> Result<HttpResponse, HttpError> {
    let spool_error = |cause| HttpError::new(HttpErrorKind::Unknown, cause);
    // The client takes a body that breaks off for one that it cannot decode, and would not ask again.
    let cut_off = |cause| HttpError::new(HttpErrorKind::Interrupted, cause);
    let promised = length_of_range(&response);
    let (mut head, body) = response.into_parts();
    let mut chunks = body.bytes_stream();
    let mut spool = Spool::new().map_err(spool_error)?;
    while let Some(chunk) = chunks.try_next().await.map_err(cut_off)? {
        spool.append(&chunk).map_err(spool_error)?;
    }
    let body = spool.into_bytes().map_err(spool_error)?;
    if promised.is_some_and(|len| len > body.len() as u64) {
        let cause = std::io::Error::from(std::io::ErrorKind::UnexpectedEof);
        return Err(HttpError::new(HttpErrorKind::Interrupted, cause));
    }
    if head.status == StatusCode::OK {
        note(|heard| heard.whole_object = Some(body.clone()));
    }
    head.headers.insert(CONTENT_LENGTH, body.len().into());
    Ok(HttpResponse::from_parts(head, body.into()))
}

#[async_trait::async_trait]
impl HttpService for WebTransport {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if let Some(login) = &self.login {
            request.headers_mut().insert(AUTHORIZATION, login.clone());
        }
        if request.method() == Method::HEAD {
            let response = self.client.execute(request.clone()).await?;
            if !tells_nothing(&response) {
                return Ok(response);
            }
            *request.method_mut() = Method::GET;
        }
        let is_get = request.method() == Method::GET;
        let asks_for_range = request.headers().contains_key(http::header::RANGE);
        let mut response = self.client.execute(request).await?;
        let status = response.status();
        // The client would retry a method that the server lacks, as it does any 5xx.
        if status == StatusCode::NOT_IMPLEMENTED && !is_get {
            *response.status_mut() = StatusCode::METHOD_NOT_ALLOWED;
        }
        // The client drops an answer that ignores the range, so its length does not matter.
        let is_of_use =
            status.is_success() && asks_for_range == (status == StatusCode::PARTIAL_CONTENT);
        if is_get && is_of_use && !response.headers().contains_key(CONTENT_LENGTH) {
            return measured(response).await;
        }
        Ok(response)
    }
}
