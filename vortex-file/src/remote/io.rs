//! The runtime that requests run on. Decoding never does, so a busy scan does not hold up its own downloads.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;
use vortex_array::{Error, ErrorKind, Result};

use crate::names::without_secrets;
use crate::runtime::interrupt::wait_for;
use crate::runtime::process::PerProcess;

/// A runtime that may be dropped inside another one, as happens when two threads race to make it.
struct IoRuntime {
    runtime: Option<Runtime>,
    handle: Handle,
}

impl Drop for IoRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// The runtime that requests to object stores run on.
pub fn runtime() -> Result<&'static Handle> {
    static RUNTIME: PerProcess<IoRuntime> = PerProcess::new();
    let start = || {
        let runtime = Builder::new_multi_thread()
            .enable_all()
            .thread_name("vortex-io")
            .build()?;
        Ok(IoRuntime {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
        })
    };
    Ok(&RUNTIME.get_or_try_init(start)?.handle)
}

/// A store's error without the secrets of the URLs that it names, such as the password in an endpoint.
struct Redacted {
    message: String,
    error: object_store::Error,
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Redacted {
    /// The innermost cause. Those around it repeat the URL.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        std::iter::successors(self.error.source(), |&cause| cause.source()).last()
    }
}

/// A store's error as one of ours, with its kind.
pub fn store_error(error: object_store::Error) -> Error {
    use object_store::Error::*;
    let whole_message = error.to_string();
    let kind = match error {
        NotFound { .. } => io::ErrorKind::NotFound,
        AlreadyExists { .. } => io::ErrorKind::AlreadyExists,
        PermissionDenied { .. } | Unauthenticated { .. } => io::ErrorKind::PermissionDenied,
        // The client gives a refusal to list no kind of its own, only the status in its message.
        Generic { .. } if whole_message.contains("403 Forbidden") => {
            io::ErrorKind::PermissionDenied
        }
        _ => io::ErrorKind::Other,
    };
    let message = without_secrets(&whole_message);
    if message == whole_message {
        return Error::wrap(ErrorKind::Io(kind), error);
    }
    Error::wrap(ErrorKind::Io(kind), Redacted { message, error })
}

/// Whether asking in another way would fail too. Only the message tells that the client has tried again and again.
pub fn is_final(error: &object_store::Error) -> bool {
    use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
    matches!(
        error,
        NotFound { .. } | PermissionDenied { .. } | Unauthenticated { .. }
    ) || error.to_string().contains(" retries, max_retries")
}

pub fn io_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Io(io::ErrorKind::Other), message)
}

/// Work that is running on the runtime. Dropping this stops it.
pub struct Request<T>(JoinHandle<Result<T>>);

/// Starts `work`.
pub fn spawn<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<Request<T>> {
    Ok(Request(runtime()?.spawn(work)))
}

/// Runs `work` on the [`runtime`], and blocks until it is done.
pub fn wait<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    wait_for(spawn(work)?)
}

impl<T> Future for Request<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        // Inside a task that has used up its turn, Tokio would hold back a finished result from a blocking caller.
        let mut joined = tokio::task::unconstrained(&mut self.0);
        Poll::Ready(match ready!(Pin::new(&mut joined).poll(cx)) {
            Ok(result) => result,
            Err(failure) => match failure.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                Err(_) => Err(io_error("the runtime has shut down")),
            },
        })
    }
}

impl<T> Drop for Request<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

#[cfg(all(test, feature = "urls"))]
mod tests {
    use http::StatusCode;
    use object_store::client::{
        HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService,
    };
    use object_store::http::HttpBuilder;
    use object_store::{ClientOptions, ObjectStoreExt, RetryConfig};

    use super::*;

    /// Answers every request with one status, without a connection.
    #[derive(Clone, Debug)]
    struct Always(StatusCode);

    impl HttpConnector for Always {
        fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
            Ok(HttpClient::new(self.clone()))
        }
    }

    #[async_trait::async_trait]
    impl HttpService for Always {
        async fn call(&self, _: HttpRequest) -> Result<HttpResponse, HttpError> {
            let mut response = HttpResponse::new(bytes::Bytes::new().into());
            *response.status_mut() = self.0;
            Ok(response)
        }
    }

    fn error_for(status: StatusCode) -> object_store::Error {
        let once_more = RetryConfig {
            max_retries: 1,
            ..RetryConfig::default()
        };
        let builder = HttpBuilder::new()
            .with_url("http://127.0.0.1")
            .with_retry(once_more);
        let client = builder.with_http_connector(Always(status)).build().unwrap();
        wait(async move { Ok(client.head(&"a".into()).await.unwrap_err()) }).unwrap()
    }

    #[test]
    fn the_clients_message_tells_that_it_has_given_up() {
        assert!(is_final(&error_for(StatusCode::SERVICE_UNAVAILABLE)));
        assert!(!is_final(&error_for(StatusCode::RANGE_NOT_SATISFIABLE)));
    }
}
