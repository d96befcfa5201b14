//! Segments for work outside a scan's tasks. Each is read when it is asked for, and none is kept.

use std::sync::Arc;
use std::task::Poll;

use vortex_array::{Array, Buffer, Result};
use vortex_layout::scan::Metrics;
use vortex_layout::{SegmentRequest, Segments};

use super::scannable::FileSet;
use super::verified::{paged_bytes, whole_bytes};
use crate::footer::SegmentPlace;
use crate::handle::Handle;

/// The array that `request` asks of `file`, in the bytes that `read` gives for its segment.
fn load(
    file: &Handle,
    request: SegmentRequest<'_>,
    read: impl FnOnce(&SegmentPlace) -> Result<Buffer>,
) -> Result<Poll<Array>> {
    let bytes = read(file.footer.place(request.segment)?)?;
    let loaders = &file.footer.loaders;
    let array = loaders.deserialize(&bytes, request.dtype, request.len)?;
    Ok(Poll::Ready(array))
}

/// Reads each of one file's segments whole.
pub struct BlockingSegments<'a>(pub &'a Handle);

impl Segments for BlockingSegments<'_> {
    fn get(&self, request: SegmentRequest<'_>) -> Result<Poll<Array>> {
        let file = self.0;
        load(file, request, |place| whole_bytes(&file.bytes, place, None))
    }
}

/// Reads the large segments of local files only as far as they are decoded.
pub(super) struct PagedSegments<'a> {
    pub files: &'a FileSet,
    pub metrics: &'a Arc<Metrics>,
}

impl Segments for PagedSegments<'_> {
    fn get(&self, request: SegmentRequest<'_>) -> Result<Poll<Array>> {
        let file = &self.files.handles[request.file];
        load(file, request, |place| {
            if place.len > file.bytes.cost.bytes_per_read {
                paged_bytes(&file.bytes, place, Some(self.metrics))
            } else {
                whole_bytes(&file.bytes, place, Some(self.metrics))
            }
        })
    }
}
