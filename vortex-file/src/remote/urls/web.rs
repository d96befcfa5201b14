//! Making up for what a plain web server may lack. The client of `object_store` needs HEAD, and a length in each answer.

use futures::TryStreamExt;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE};
use http::{Method, StatusCode};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};

use super::transport::Connector;
use crate::remote::spool::Spool;

#[derive(Debug)]
pub struct WebConnector;

impl HttpConnector for WebConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(WebTransport(Connector.connect(options)?)))
    }
}

#[derive(Debug)]
struct WebTransport(HttpClient);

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
    head.headers.insert(CONTENT_LENGTH, body.len().into());
    Ok(HttpResponse::from_parts(head, body.into()))
}

#[async_trait::async_trait]
impl HttpService for WebTransport {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if request.method() == Method::HEAD {
            let response = self.0.execute(request.clone()).await?;
            if !tells_nothing(&response) {
                return Ok(response);
            }
            *request.method_mut() = Method::GET;
        }
        let is_get = request.method() == Method::GET;
        let asks_for_range = request.headers().contains_key(http::header::RANGE);
        let mut response = self.0.execute(request).await?;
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
