//! A URL whose query is its signature. That holds for one method and one object, spelled just as they were signed.
//!
//! The client above this never sees the query, so none of its errors can show it.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE, RANGE};
use http::{HeaderValue, Method, StatusCode, Uri};
use object_store::client::{HttpClient, HttpError, HttpRequest, HttpResponse, HttpService};

/// Sends each request to its one URL, whatever path the client has given it.
pub struct Presigned {
    pub client: HttpClient,
    pub url: Uri,
}

impl std::fmt::Debug for Presigned {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Presigned")
    }
}

/// The size of the object that an answer has a range of.
fn size_of_whole(response: &HttpResponse) -> Option<u64> {
    let text = response.headers().get(CONTENT_RANGE)?.to_str().ok()?;
    text.rsplit_once('/')?.1.parse().ok()
}

impl Presigned {
    /// What a HEAD would get, from a GET for one byte.
    async fn head(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        *request.method_mut() = Method::GET;
        let mut for_one_byte = request.clone();
        let first_byte = HeaderValue::from_static("bytes=0-0");
        for_one_byte.headers_mut().insert(RANGE, first_byte);
        let mut response = self.client.execute(for_one_byte).await?;
        match (response.status(), size_of_whole(&response)) {
            (StatusCode::PARTIAL_CONTENT, Some(size)) => {
                *response.status_mut() = StatusCode::OK;
                response.headers_mut().insert(CONTENT_LENGTH, size.into());
                Ok(response)
            }
            // An empty object has no first byte.
            (StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE, _) => {
                self.client.execute(request).await
            }
            _ => Ok(response),
        }
    }
}

#[async_trait::async_trait]
impl HttpService for Presigned {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        *request.uri_mut() = self.url.clone();
        match *request.method() {
            Method::GET | Method::PUT => self.client.execute(request).await,
            Method::HEAD => self.head(request).await,
            // The others are about folders, which the URL does not stand for.
            _ => {
                let mut refusal = HttpResponse::new(Bytes::new().into());
                *refusal.status_mut() = StatusCode::METHOD_NOT_ALLOWED;
                Ok(refusal)
            }
        }
    }
}
