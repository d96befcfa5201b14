//! Frames of strings as rows. A row is a view of its decompressed frame, so its bytes are not copied again.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use vortex_array::{
    Array, Canonical, Context, DType, Encoding, Frame, Result, Step, Strings, Values, Wire, ensure,
};

use super::frames::ZstdFrames;
use crate::encodings::paged::{PageCodec, PageRows, PageStarts};

/// Small frames are decompressed into one buffer up to this size, which stays in a core's own cache. Each buffer costs
/// an allocation, and some work for whoever gets the views.
const MOST_JOINED_BYTES: usize = 256 << 10;

/// Rows are copied out of a frame if fewer than one in this many are wanted, so that they don't keep it all in memory.
const SPARSE_RATIO: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct ZstdStrings(Arc<StringFrames>);

#[derive(Debug)]
struct StringFrames {
    frames: ZstdFrames,
    starts: PageStarts,
    /// The last frame of which only some rows were wanted. The next call often wants the rows that follow.
    recent: Mutex<Option<DecodedFrame>>,
}

#[derive(Debug)]
struct DecodedFrame {
    index: usize,
    strings: Strings,
}

impl ZstdStrings {
    pub fn of(dtype: DType, frames: ZstdFrames) -> Array {
        let starts = PageStarts::new(frames.listed().iter().map(|frame| frame.values as usize));
        let len = starts.rows();
        let strings = StringFrames {
            frames,
            starts,
            recent: Mutex::default(),
        };
        Array::new(Self(Arc::new(strings)), dtype, len, Vec::new())
    }
}

impl StringFrames {
    fn bytes_in(&self, index: usize) -> usize {
        self.frames.listed()[index].bytes as usize
    }

    fn is_whole(&self, wanted: &PageRows<'_>) -> bool {
        wanted.rows.len() == self.starts.rows_in(wanted.page)
    }

    fn recent(&self) -> MutexGuard<'_, Option<DecodedFrame>> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// All the rows of neighbouring frames.
    fn decode(&self, indices: Range<usize>, dtype: &DType, cx: &mut Context) -> Result<Strings> {
        let size: usize = indices.clone().map(|index| self.bytes_in(index)).sum();
        ensure!(
            size <= Strings::MAX_PACKED_BYTES,
            Limit,
            "a frame of vortex.zstd has {size} bytes"
        );
        let mut plain = cx.allocate::<u8>(size)?;
        let mut start = 0;
        let mut rows = 0;
        for index in indices {
            let end = start + self.bytes_in(index);
            self.frames.decompress(index, &mut plain[start..end])?;
            start = end;
            rows += self.starts.rows_in(index);
        }
        Strings::after_lengths(plain, rows, dtype.is_utf8(), cx)
    }

    /// All the rows of one frame, which are kept for the next call.
    fn kept_frame(&self, index: usize, dtype: &DType, cx: &Context) -> Result<Strings> {
        if let Some(kept) = &*self.recent()
            && kept.index == index
        {
            return Ok(kept.strings.clone());
        }
        let strings = self.decode(index..index + 1, dtype, &mut cx.sibling())?;
        *self.recent() = Some(DecodedFrame {
            index,
            strings: strings.clone(),
        });
        Ok(strings)
    }

    /// Some rows of one frame.
    fn pick(&self, wanted: &PageRows<'_>, dtype: &DType, cx: &mut Context) -> Result<Strings> {
        let all = self.kept_frame(wanted.page, dtype, cx)?;
        let picked = all.pick(wanted.rows, cx)?;
        if picked.len() * SPARSE_RATIO < all.len() {
            return picked.compacted(cx);
        }
        cx.charge(self.bytes_in(wanted.page))?;
        Ok(picked)
    }
}

impl Encoding for ZstdStrings {
    fn id(&self) -> &'static str {
        self.0.frames.id()
    }

    fn wire(&self, _: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(self.0.frames.wire()))
    }

    fn has_random_access(&self) -> bool {
        false
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let frames = &*self.0;
        let dtype = frame.array.dtype();
        let mut parts = frames.starts.split(frame.rows.selection()).peekable();
        while let Some(wanted) = parts.next() {
            let strings = if frames.is_whole(&wanted) {
                let mut joined = wanted.page..wanted.page + 1;
                let mut bytes = frames.bytes_in(wanted.page);
                while let Some(next) = parts.peek()
                    && next.page == joined.end
                    && frames.is_whole(next)
                    && bytes + frames.bytes_in(next.page) <= MOST_JOINED_BYTES
                {
                    bytes += frames.bytes_in(next.page);
                    joined.end += 1;
                    parts.next();
                }
                frames.decode(joined, dtype, frame.cx)?
            } else {
                frames.pick(&wanted, dtype, frame.cx)?
            };
            let len = strings.len();
            let decoded = Canonical::new(dtype.clone(), len, None, Values::Strings(strings))?;
            frame.out.append(decoded, frame.cx)?;
        }
        Ok(Step::Done)
    }
}
