//! What is kept of an answer that refuses a request. The client puts all of its body in the error.
//!
//! S3 and its kin repeat a request's key, token and signature there, and a web server may repeat its query.

use bytes::Bytes;
use http::StatusCode;
use http::header::AUTHORIZATION;
use object_store::client::{HttpError, HttpErrorKind, HttpRequest, HttpResponse};

/// S3 has this in the body of a 400 when it has waited too long for a request's bytes. Its docs say to try again.
const S3_TIMEOUT_CODE: &str = "<Code>RequestTimeout</Code>";

/// Whether an answer to `request` could repeat a secret.
pub fn has_secrets(request: &HttpRequest) -> bool {
    request.headers().contains_key(AUTHORIZATION) || request.uri().query().is_some()
}

/// The first XML element with this name, with its tags.
fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let start = xml.find(&format!("<{name}>"))?;
    let end_tag = format!("</{name}>");
    let len = xml[start..].find(&end_tag)? + end_tag.len();
    Some(&xml[start..][..len])
}

/// The two parts of a cloud's error that say what is wrong.
fn code_and_message(body: &str) -> String {
    let parts = ["Code", "Message"].map(|name| element(body, name));
    parts.into_iter().flatten().collect()
}

/// `response`, which is a 4xx or a 5xx, as the client should see it.
pub async fn cleaned(response: HttpResponse, may_repeat_secrets: bool) -> HttpResponse {
    let (mut head, body) = response.into_parts();
    // The status says enough if the body is cut off.
    let body = body.bytes().await.unwrap_or_default();
    let mut text = String::from_utf8_lossy(&body).into_owned();
    if may_repeat_secrets {
        text = code_and_message(&text);
    }
    // This is the status that the client knows to retry.
    if head.status == StatusCode::BAD_REQUEST && text.contains(S3_TIMEOUT_CODE) {
        head.status = StatusCode::REQUEST_TIMEOUT;
    }
    HttpResponse::from_parts(head, Bytes::from(text).into())
}

/// Fails if S3 says that the bucket is elsewhere. The client's own error would not say where.
pub fn check_region(response: &HttpResponse) -> Result<(), HttpError> {
    if response.status() == StatusCode::MOVED_PERMANENTLY
        && let Some(region) = response.headers().get("x-amz-bucket-region")
    {
        let message = format!("the bucket is in {region:?}: give that as region, or in AWS_REGION");
        let cause = std::io::Error::other(message);
        return Err(HttpError::new(HttpErrorKind::Unknown, cause));
    }
    Ok(())
}
