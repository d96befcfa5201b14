//! What every request of our own clients goes through, beneath the retries of `object_store`.
//!
//! That crate's timeout covers a whole request, however well its bytes flow. Here it limits only silence.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ETAG, IF_NONE_MATCH, RETRY_AFTER};
use http::{HeaderValue, Method, StatusCode};
use http_body::{Body, Frame, SizeHint};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
    ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions};
use tokio::time::Sleep;

use super::refusal;
use super::sending::{WriteSender, duration_of, send_small, silent_for};
use crate::remote::heard::{CopyStatus, note};
use crate::remote::multipart::ONLY_CREATES;
use crate::remote::transfer::TAG_NUMBER_MARK;
use crate::runtime::cache::unique_id;

/// A server that asks for a longer pause is asked again after this one.
const MOST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let most_silence = duration_of(options, ClientConfigKey::Timeout)?;
        let options = options.clone().with_timeout_disabled();
        Ok(HttpClient::new(Transport {
            client: ReqwestConnector::default().connect(&options)?,
            writes: WriteSender::new(options),
            most_silence,
        }))
    }
}

#[derive(Debug)]
struct Transport {
    client: HttpClient,
    writes: WriteSender,
    most_silence: Duration,
}

/// How long a server that is busy wants to be left alone.
fn pause_asked_for(response: &HttpResponse) -> Option<Duration> {
    let is_busy = matches!(
        response.status(),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
    );
    if !is_busy {
        return None;
    }
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => {
            let date = httpdate::parse_http_date(text).ok()?;
            date.duration_since(std::time::SystemTime::now()).ok()
        }
    }
}

/// Makes a weak tag differ from that of any other answer.
///
/// The client goes on with a body that is cut off if the tag is the same, though a weak one does not vouch for the bytes.
fn number_weak_tag(response: &mut HttpResponse) {
    if let Some(tag) = response.headers_mut().get_mut(ETAG)
        && let Ok(text) = tag.to_str()
        && text.starts_with("W/")
        && let Ok(numbered) = format!("{text}{TAG_NUMBER_MARK}{}", unique_id()).parse()
    {
        *tag = numbered;
    }
}

fn copy_status(response: &HttpResponse) -> Option<CopyStatus> {
    Some(
        match response.headers().get("x-ms-copy-status")?.as_bytes() {
            b"success" => CopyStatus::Done,
            b"pending" => CopyStatus::Pending,
            _ => CopyStatus::Failed,
        },
    )
}

impl Transport {
    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // WebDAV lists a folder with PROPFIND.
        if request.method().is_safe() || request.method() == "PROPFIND" {
            return send_small(&self.client, request, self.most_silence).await;
        }
        let answer = self.writes.send(request, self.most_silence).await;
        let is_in_doubt = match &answer {
            Ok(response) => {
                response.status().is_server_error()
                    || response.status() == StatusCode::REQUEST_TIMEOUT
            }
            Err(_) => true,
        };
        note(|heard| heard.is_write_in_doubt |= is_in_doubt);
        answer
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let writes = matches!(*request.method(), Method::PUT | Method::POST);
        if writes && ONLY_CREATES.try_with(|()| ()).is_ok() {
            let any_version = HeaderValue::from_static("*");
            request.headers_mut().insert(IF_NONE_MATCH, any_version);
        }
        let most_silence = self.most_silence;
        let has_secrets = refusal::has_secrets(&request);
        let mut response = self.send(request).await?;
        refusal::check_region(&response)?;
        number_weak_tag(&mut response);
        if let Some(status) = copy_status(&response) {
            note(|heard| heard.copy_status = status);
        }
        if let Some(pause) = pause_asked_for(&response) {
            tokio::time::sleep(pause.min(MOST_PAUSE)).await;
        }
        let response = response.map(|body| {
            HttpResponseBody::new(WatchedBody {
                body,
                most_silence,
                deadline: None,
            })
        });
        if response.status().is_client_error() || response.status().is_server_error() {
            return Ok(refusal::cleaned(response, has_secrets).await);
        }
        Ok(response)
    }
}

/// A body that fails when its next bytes take too long.
struct WatchedBody {
    body: HttpResponseBody,
    most_silence: Duration,
    /// It is set only while bytes are awaited, so that a slow reader is not taken for a silent server.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Body for WatchedBody {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.deadline = None;
            return Poll::Ready(frame);
        }
        let most_silence = self.most_silence;
        let start_clock = || Box::pin(tokio::time::sleep(most_silence));
        ready!(
            self.deadline
                .get_or_insert_with(start_clock)
                .as_mut()
                .poll(cx)
        );
        Poll::Ready(Some(Err(silent_for(most_silence))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
