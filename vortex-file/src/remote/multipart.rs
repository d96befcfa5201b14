//! Sending an object in parts, and leaving none behind.
//!
//! One task on the runtime owns an upload from its start to its end. So whoever stops it, the writer or a handler of
//! Ctrl-C, and whenever that is, the task is there to abort it.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::channel::{mpsc, oneshot};
use futures::future::{Either, select};
use futures::{SinkExt, StreamExt};
use object_store::Error::{AlreadyExists, Generic, NotFound, NotImplemented, Precondition};
use object_store::path::Path;
use object_store::{
    MultipartUpload, ObjectStore, ObjectStoreExt, PutMode, PutPayload, PutResult, UploadPart,
};
use tokio::sync::watch;
use vortex_array::{Error, Result, error};
use vortex_buffer::Spool;

use super::heard::{CopyStatus, Heard, listen};
use super::io::{Request, io_error, runtime, spawn, store_error};
use super::sent::Sent;
use crate::names::already_exists;
use crate::runtime::block_on::block_on;
use crate::runtime::interrupt::wait_for;
use crate::runtime::process::PerProcess;

/// Parts go side by side for as long as they fit this.
const MOST_BYTES_IN_FLIGHT: usize = 64 << 20;
/// How long one who gives up waits for the store to hear of it.
const TIME_TO_ABORT: Duration = Duration::from_secs(5);
/// The pause between two looks at a copy that is pending.
const COPY_PAUSE: Duration = Duration::from_millis(250);

tokio::task_local! {
    /// While this is set, our own clients tell the server to write only if nothing is there.
    pub(super) static ONLY_CREATES: ();
}

/// What becomes of an object that is there when the upload ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "urls"), allow(dead_code))]
pub enum Existing {
    Replace,
    /// It stays, and the upload fails. Joining parts takes no condition, so they become a draft that is then renamed.
    Keep,
    /// The same without a draft, where the client heeds [`ONLY_CREATES`] and the server its header.
    KeepByHeader,
}

/// Where an upload goes.
#[derive(Clone, Debug)]
pub struct UploadTarget {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    pub existing: Existing,
}

fn write_error(error: object_store::Error) -> Error {
    match error {
        AlreadyExists { .. } | Precondition { .. } => already_exists(),
        error => store_error(error),
    }
}

fn abandoned() -> Error {
    error!(Interrupted, "the upload was stopped")
}

impl UploadTarget {
    /// Writes the whole object in one request.
    pub async fn put(self, payload: PutPayload) -> Result<()> {
        let (written, heard) = listen(self.request_put(payload.clone())).await;
        self.outcome_of(written, &heard, &Sent::whole(payload))
            .await
    }

    async fn request_put(&self, payload: PutPayload) -> object_store::Result<PutResult> {
        let mode = match self.existing {
            Existing::Replace => PutMode::Overwrite,
            Existing::Keep | Existing::KeepByHeader => PutMode::Create,
        };
        let put = self
            .store
            .put_opts(&self.path, payload.clone(), mode.into());
        match put.await {
            // The client for web servers has no conditional put of its own.
            Err(NotImplemented { .. }) if self.existing == Existing::KeepByHeader => {
                let put = self.store.put(&self.path, payload);
                ONLY_CREATES.scope((), put).await
            }
            written => written,
        }
    }

    /// What has come of the request that makes the object appear.
    ///
    /// If a try was carried out but not confirmed, the next one finds the name taken, or its parts gone.
    async fn outcome_of(
        &self,
        answer: object_store::Result<impl Sized>,
        heard: &Heard,
        sent: &Sent,
    ) -> Result<()> {
        let Err(refusal) = answer else {
            return Ok(());
        };
        let may_be_own_doing = matches!(
            refusal,
            AlreadyExists { .. } | Precondition { .. } | NotFound { .. }
        );
        if !(heard.is_write_in_doubt && may_be_own_doing) {
            return Err(write_error(refusal));
        }
        match sent.is_at(self.store.clone(), self.path.clone()).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(write_error(refusal)),
            Err(error) => Err(error.context("the write may have succeeded, but cannot be checked")),
        }
    }

    /// A name beside the object's, which listings of tables pass over, if the parts need one.
    fn draft(&self) -> Option<Path> {
        if self.existing != Existing::Keep {
            return None;
        }
        let name = format!(".vtx-{:x}", RandomState::new().hash_one(SystemTime::now()));
        let mut parts: Vec<_> = self.path.parts().collect();
        parts.pop();
        parts.push(name.into());
        Some(Path::from_iter(parts))
    }

    async fn start_parts(&self, path: &Path) -> Result<Box<dyn MultipartUpload>> {
        match self.store.put_multipart(path).await {
            Err(NotImplemented { .. }) => Ok(Box::new(SpooledUpload {
                store: self.store.clone(),
                path: path.clone(),
                spool: Some(Spool::new()?),
            })),
            started => started.map_err(store_error),
        }
    }

    /// Makes the object or its draft appear, once all its parts are there.
    async fn join_parts(&self, upload: &mut dyn MultipartUpload, sent: &Sent) -> Result<()> {
        let (joined, heard) = if self.existing == Existing::KeepByHeader {
            // Not every server heeds the header, and it may be hours since the name was found free.
            if self.store.head(&self.path).await.is_ok() {
                return Err(already_exists());
            }
            listen(ONLY_CREATES.scope((), upload.complete())).await
        } else {
            listen(upload.complete()).await
        };
        self.outcome_of(joined, &heard, sent).await
    }

    /// Waits until no copy to the object's name is pending. The client itself does not.
    async fn final_copy_status(&self) -> Result<CopyStatus> {
        loop {
            let (found, heard) = listen(self.store.head(&self.path)).await;
            match found {
                Ok(_) if heard.copy_status == CopyStatus::Pending => {
                    tokio::time::sleep(COPY_PAUSE).await
                }
                Ok(_) | Err(NotFound { .. }) => return Ok(heard.copy_status),
                Err(cause) => return Err(store_error(cause)),
            }
        }
    }

    /// Copies `draft` to the object's name. It is deleted only once no copy can be reading it.
    async fn publish_draft(&self, draft: &Path, sent: &Sent) -> Result<()> {
        let (copied, heard) = listen(self.store.copy_if_not_exists(draft, &self.path)).await;
        let mut status = heard.copy_status;
        if status == CopyStatus::Pending || heard.is_write_in_doubt {
            status = self.final_copy_status().await?;
        }
        drop(self.store.delete(draft).await);
        if copied.is_ok() && status == CopyStatus::Failed {
            // The copy has left an empty object.
            drop(self.store.delete(&self.path).await);
            return Err(io_error("the store failed to copy the upload to its name"));
        }
        self.outcome_of(copied, &heard, sent).await
    }
}

/// Stands in where a store, such as a web server, takes no parts. They wait on disk, and go in one request.
#[derive(Debug)]
struct SpooledUpload {
    store: Arc<dyn ObjectStore>,
    path: Path,
    spool: Option<Spool>,
}

fn spool_error(cause: std::io::Error) -> object_store::Error {
    Generic {
        store: "temporary file",
        source: cause.into(),
    }
}

#[async_trait::async_trait]
impl MultipartUpload for SpooledUpload {
    fn put_part(&mut self, part: PutPayload) -> UploadPart {
        let appended = match &mut self.spool {
            Some(spool) => part.iter().try_for_each(|bytes| spool.append(bytes)),
            None => Err(std::io::ErrorKind::BrokenPipe.into()),
        };
        Box::pin(std::future::ready(appended.map_err(spool_error)))
    }

    async fn complete(&mut self) -> object_store::Result<PutResult> {
        let whole = match self.spool.take() {
            Some(spool) => spool.into_bytes(),
            None => Err(std::io::ErrorKind::BrokenPipe.into()),
        };
        let payload = whole.map_err(spool_error)?.into();
        self.store.put(&self.path, payload).await
    }

    async fn abort(&mut self) -> object_store::Result<()> {
        self.spool = None;
        Ok(())
    }
}

enum Part {
    Earlier(PutPayload),
    Last(PutPayload),
}

/// Sends the parts as they come, up to the last.
async fn send_parts(
    upload: &mut dyn MultipartUpload,
    mut parts: mpsc::Receiver<Part>,
) -> Result<Sent> {
    let mut sent = Sent::default();
    let mut in_flight = VecDeque::new();
    while let Some(part) = parts.next().await {
        let (Part::Earlier(payload) | Part::Last(payload)) = &part;
        let most_in_flight = MOST_BYTES_IN_FLIGHT / payload.content_length().max(1);
        let request = upload.put_part(payload.clone());
        in_flight.push_back(spawn(async { request.await.map_err(store_error) })?);
        match part {
            Part::Earlier(payload) => sent.add_earlier_part(&payload),
            Part::Last(payload) => {
                for request in in_flight {
                    request.await?;
                }
                sent.last_part = payload;
                return Ok(sent);
            }
        }
        while in_flight.len() >= most_in_flight
            && let Some(oldest) = in_flight.pop_front()
        {
            oldest.await?;
        }
    }
    Err(abandoned())
}

/// The task of one upload. It aborts when `stop` ends.
async fn run_upload(
    target: UploadTarget,
    parts: mpsc::Receiver<Part>,
    stop: impl Future,
) -> Result<()> {
    let mut draft = target.draft();
    // This is never stopped, since only its answer tells what there is to abort.
    let mut upload = target
        .start_parts(draft.as_ref().unwrap_or(&target.path))
        .await?;
    let work = async {
        let sent = send_parts(&mut *upload, parts).await?;
        target.join_parts(&mut *upload, &sent).await?;
        // From here on a copy may be pending, so tidying up must leave the draft alone.
        match draft.take() {
            Some(draft) => target.publish_draft(&draft, &sent).await,
            None => Ok(()),
        }
    };
    let outcome = match select(pin!(stop), pin!(work)).await {
        Either::Left(_) => Err(abandoned()),
        Either::Right((outcome, _)) => outcome,
    };
    if outcome.is_err() {
        // The caller gets the error that matters, whatever comes of tidying up.
        drop(upload.abort().await);
        if let Some(draft) = &draft {
            drop(target.store.delete(draft).await);
        }
    }
    outcome
}

/// Whether all uploads are to stop. Each task has a receiver until it has ended.
fn stop_signal() -> &'static watch::Sender<bool> {
    static STOP: PerProcess<watch::Sender<bool>> = PerProcess::new();
    STOP.get_or_init(|| watch::Sender::new(false))
}

/// Waits until `aborted` ends, or for [`TIME_TO_ABORT`]. Ctrl-C does not cut this short.
fn wait_for_abort(aborted: impl Future + Send + 'static) {
    let limited = async {
        drop(tokio::time::timeout(TIME_TO_ABORT, aborted).await);
        Ok(())
    };
    if let Ok(waiting) = spawn(limited) {
        drop(block_on(waiting));
    }
}

/// Aborts all the uploads of this process, and calls `then` before any more can send a part.
pub fn with_uploads_aborted(then: impl FnOnce()) {
    let signal = stop_signal();
    signal.send_replace(true);
    if signal.receiver_count() > 0 {
        wait_for_abort(signal.closed());
    }
    then();
    signal.send_replace(false);
}

enum Handover {
    Taken,
    /// The task has ended, and its outcome says why.
    Refused,
}

/// The writer's end of an upload. Dropping it before it has finished aborts the upload.
pub struct Multipart {
    parts: mpsc::Sender<Part>,
    /// Dropping this stops the task.
    goes_on: Option<oneshot::Sender<()>>,
    /// It is gone once it has given its result.
    task: Option<Request<()>>,
}

impl Multipart {
    pub fn start(target: UploadTarget) -> Result<Self> {
        let (parts, receiver) = mpsc::channel(0);
        let (goes_on, is_dropped) = oneshot::channel::<()>();
        let mut signal = stop_signal().subscribe();
        let task = spawn(async move {
            let all_stop = pin!(async {
                drop(signal.wait_for(|&stops| stops).await);
            });
            run_upload(target, receiver, select(is_dropped, all_stop)).await
        })?;
        Ok(Self {
            parts,
            goes_on: Some(goes_on),
            task: Some(task),
        })
    }

    /// Waits until the task has room for `part`.
    fn hand_over(&mut self, part: Part) -> Result<Handover> {
        wait_for(async {
            match self.parts.send(part).await {
                Ok(()) => Ok(Handover::Taken),
                Err(_) => Ok(Handover::Refused),
            }
        })
    }

    pub fn send(&mut self, payload: PutPayload) -> Result<()> {
        match self.hand_over(Part::Earlier(payload))? {
            Handover::Taken => Ok(()),
            Handover::Refused => self.outcome(),
        }
    }

    /// Sends the last part, and waits until the object is there.
    pub fn finish_with(mut self, payload: PutPayload) -> Result<()> {
        self.hand_over(Part::Last(payload))?;
        self.outcome()
    }

    fn outcome(&mut self) -> Result<()> {
        let Some(task) = &mut self.task else {
            return Err(io_error("the upload has failed"));
        };
        let outcome = wait_for(async { Ok(task.await) })?;
        self.task = None;
        outcome
    }
}

impl Drop for Multipart {
    fn drop(&mut self) {
        self.goes_on = None;
        if let Some(task) = self.task.take()
            && let Ok(runtime) = runtime()
        {
            // Spawned like this, the abort goes on even if the wait for it ends.
            wait_for_abort(runtime.spawn(task));
        }
    }
}
