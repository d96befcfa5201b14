//! The bytes of one answer as they arrive. If they are cut off, it asks for the rest of the same version.
//!
//! The client repeats a request that is throttled or fails. It resumes a body too, but only one with a strong ETag,
//! from a server that has ranges, and within three minutes of the request's start.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_buffer::Buffer;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::{
    GetOptions, GetRange, GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt,
};
use vortex_array::Result;
use vortex_buffer::BufferMut;

use super::io::{io_error, is_final, store_error};
use crate::names::since_it_was_found;
use crate::source::Version;

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
/// A transfer fails once it has made no progress for this many tries, or for as long as the client itself keeps trying.
const MOST_FRUITLESS_TRIES: u32 = 5;
const MOST_FRUITLESS_TIME: Duration = Duration::from_secs(180);
/// The pause before a try. It doubles with each fruitless one.
const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// Our transport puts this and a number after a weak tag. See `number_weak_tag` there.
pub const TAG_NUMBER_MARK: &str = " #";

fn plain_tag(tag: &str) -> String {
    let unnumbered = tag
        .split_once(TAG_NUMBER_MARK)
        .map_or(tag, |(before, _)| before);
    unnumbered.replace('"', "")
}

/// The version that a listing or an answer describes.
///
/// Listings and headers differ in how they quote a tag and how exact their times are, so that is left out.
pub fn version_of(meta: &ObjectMeta) -> Version {
    Version {
        size: meta.size,
        modified: i128::from(meta.last_modified.timestamp()) * NANOSECONDS_PER_SECOND,
        tag: meta.e_tag.as_deref().map(plain_tag),
    }
}

/// Fails unless both are one version. A server may call the same tag weak in one answer and strong in the next, and
/// only strong ones vouch for the bytes by themselves.
fn check_is_same(opened: &Version, now: &Version) -> Result<()> {
    let tags_agree = match (opened.bare_tag(), now.bare_tag()) {
        (Some(opened), Some(now)) => opened == now,
        (Some(_), None) => false,
        (None, _) => true,
    };
    let times_agree =
        opened.modified == now.modified || opened.has_strong_tag() && now.has_strong_tag();
    if tags_agree && times_agree && opened.size == now.size {
        return Ok(());
    }
    Err(io_error("the object was replaced while it was open"))
}

/// Whether a change between the two would have shown. The client gives an answer without a time the time 0.
fn would_show_change(before: &Version, now: &Version) -> bool {
    before.has_strong_tag() && now.has_strong_tag() || before.modified != 0
}

pub struct Transfer {
    client: Arc<dyn ObjectStore>,
    path: Path,
    pub version: Version,
    /// The bytes of the object that it is for.
    range: Range<u64>,
    /// The offset of the next byte to give.
    wanted: u64,
    /// The offset of the body's next byte. It is behind where a server could only start again from the beginning.
    arriving: u64,
    body: BoxStream<'static, object_store::Result<Bytes>>,
}

impl Transfer {
    /// Asks for a range of the version that is there now, or for all of it.
    pub async fn start(
        client: Arc<dyn ObjectStore>,
        path: Path,
        range: Option<GetRange>,
    ) -> object_store::Result<Self> {
        let is_part = range.is_some();
        let options = GetOptions {
            range,
            ..GetOptions::default()
        };
        let answer = client.get_opts(&path, options).await?;
        let version = version_of(&answer.meta);
        let range = answer.range.clone();
        // As a stream, a local file would come 8 KiB at a time, each from another thread.
        let body = if is_part && !matches!(answer.payload, GetResultPayload::Stream(_)) {
            futures::stream::once(answer.bytes()).boxed()
        } else {
            answer.into_stream()
        };
        Ok(Self {
            client,
            path,
            version,
            wanted: range.start,
            arriving: range.start,
            range,
            body,
        })
    }

    /// Asks for a range of one version. It is `None` if the server has no ranges.
    pub async fn part_of(
        client: Arc<dyn ObjectStore>,
        path: Path,
        version: &Version,
        range: Range<u64>,
    ) -> Result<Option<Self>> {
        match Self::start(client.clone(), path.clone(), Some(range.into())).await {
            Ok(transfer) => {
                check_is_same(version, &transfer.version)?;
                Ok(Some(transfer))
            }
            Err(object_store::Error::NotSupported { .. }) => Ok(None),
            Err(cause) => {
                // The range may lie past the end of a shorter object that has taken this one's place.
                if !is_final(&cause)
                    && let Ok(now) = client.head(&path).await
                {
                    check_is_same(version, &version_of(&now))?;
                }
                Err(since_it_was_found(store_error(cause)))
            }
        }
    }

    /// Asks for all of one version.
    pub async fn whole_of(
        client: Arc<dyn ObjectStore>,
        path: Path,
        version: &Version,
    ) -> Result<Self> {
        let started = Self::start(client, path, None).await;
        let transfer = started.map_err(|cause| since_it_was_found(store_error(cause)))?;
        check_is_same(version, &transfer.version)?;
        Ok(transfer)
    }

    /// Its next bytes, or `None` after the last.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let began = Instant::now();
        let mut tries = 0;
        loop {
            let chunk = match self.body.next().await {
                Some(Ok(chunk)) => chunk,
                None | Some(Err(_)) if self.wanted == self.range.end => return Ok(None),
                None => return Err(self.wrong_length()),
                Some(Err(cause)) => {
                    if tries == MOST_FRUITLESS_TRIES || began.elapsed() > MOST_FRUITLESS_TIME {
                        return Err(store_error(cause));
                    }
                    tokio::time::sleep(FIRST_PAUSE * (1 << tries)).await;
                    tries += 1;
                    self.resume().await?;
                    continue;
                }
            };
            let repeated = self.wanted - self.arriving;
            self.arriving += chunk.len() as u64;
            if self.arriving > self.range.end {
                return Err(self.wrong_length());
            }
            if self.arriving > self.wanted {
                self.wanted = self.arriving;
                return Ok(Some(chunk.slice(repeated as usize..)));
            }
        }
    }

    fn wrong_length(&self) -> vortex_array::Error {
        let sent = self.arriving.saturating_sub(self.range.start);
        io_error(format!(
            "the store sent {sent} bytes for bytes {:?}",
            self.range
        ))
    }

    async fn resume(&mut self) -> Result<()> {
        let client = self.client.clone();
        let left = self.wanted..self.range.end;
        let part = Self::part_of(client.clone(), self.path.clone(), &self.version, left);
        let rest = match part.await? {
            Some(part) => part,
            None => Self::whole_of(client, self.path.clone(), &self.version).await?,
        };
        let has_given_bytes = self.wanted > self.range.start;
        if has_given_bytes && !would_show_change(&self.version, &rest.version) {
            return Err(io_error(
                "the download was cut off, and the server cannot tell whether the object has changed",
            ));
        }
        self.arriving = rest.arriving;
        self.body = rest.body;
        Ok(())
    }

    /// All its bytes, in memory.
    pub async fn collect(mut self) -> Result<Buffer> {
        let mut bytes = BufferMut::<u8>::new((self.range.end - self.range.start) as usize)?;
        let mut filled = 0;
        while let Some(chunk) = self.next().await? {
            bytes[filled..][..chunk.len()].copy_from_slice(&chunk);
            filled += chunk.len();
        }
        Ok(bytes.freeze())
    }
}
