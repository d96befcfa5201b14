//! Copying whole objects, of any format.

use std::io::Write;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use vortex_array::Result;

use super::address::refuse_query_in_key;
use super::locate::store_in;
use crate::remote::io::{spawn, store_error};
use crate::remote::transfer::Transfer;
use crate::runtime::interrupt::wait_for;
use crate::session::Session;

/// A download changes threads once for about this many bytes.
const STEP_BYTES: usize = 1 << 20;
const DOWNLOADS_AT_ONCE: usize = 32;

/// Copies the object at `url` to `out`. It takes one plain request, unless that is cut off.
pub fn download(url: &str, out: &mut impl Write) -> Result<()> {
    wait_for(copy(url, &Session::default(), out))
}

/// [`download`] for many objects at once, with the options and the clients of `session`.
pub fn download_all<'a>(
    objects: impl IntoIterator<Item = (&'a str, impl Write)>,
    session: &Session,
) -> Result<()> {
    let copies = stream::iter(objects).map(|(url, out)| copy(url, session, out));
    wait_for(copies.buffer_unordered(DOWNLOADS_AT_ONCE).try_collect())
}

async fn copy(url: &str, session: &Session, mut out: impl Write) -> Result<()> {
    refuse_query_in_key(url)?;
    let (client, path) = store_in(url, session)?;
    let start = async {
        Transfer::start(client, path, None)
            .await
            .map_err(store_error)
    };
    let mut transfer = spawn(start)?.await?;
    loop {
        let (chunks, rest) = spawn(next_step(transfer))?.await?;
        if chunks.is_empty() {
            return Ok(());
        }
        for chunk in chunks {
            out.write_all(&chunk)?;
        }
        transfer = rest;
    }
}

/// The next bytes of a download, and the transfer that has the rest. There are none at the end.
async fn next_step(mut transfer: Transfer) -> Result<(Vec<Bytes>, Transfer)> {
    let mut chunks = Vec::new();
    let mut len = 0;
    while len < STEP_BYTES
        && let Some(chunk) = transfer.next().await?
    {
        len += chunk.len();
        chunks.push(chunk);
    }
    Ok((chunks, transfer))
}
