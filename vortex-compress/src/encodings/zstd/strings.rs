//! Frames of strings as rows. A row is a view of its decompressed frame, so its bytes are not copied again.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use vortex_array::{
    Array, Canonical, Context, DType, Encoding, Frame, Result, Selection, Step, Strings, Values,
    Wire, ensure,
};

use super::frames::ZstdFrames;
use crate::encodings::paged::{PageCodec, PageRows, PageStarts};

/// Small frames are decompressed into one buffer up to this size, which stays in a core's own cache. Each buffer costs
/// an allocation, and some work for whoever gets the views.
const MOST_JOINED_BYTES: usize = 256 << 10;

/// A range of this many rows is taken for a batch of a scan, which will go on where it stops.
const LEAST_BATCH_ROWS: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct ZstdStrings(Arc<StringFrames>);

#[derive(Debug)]
struct StringFrames {
    frames: ZstdFrames,
    starts: PageStarts,
    /// The frame inside which the last batch stopped. Takes keep none, because their arrays stay in the session's cache,
    /// which does not weigh it.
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

    /// Some rows of one frame, of `all_wanted` that the call asks for.
    fn pick(
        &self,
        wanted: &PageRows<'_>,
        all_wanted: Selection<'_>,
        dtype: &DType,
        cx: &mut Context,
    ) -> Result<Strings> {
        let index = wanted.page;
        let kept = self.recent().take_if(|kept| kept.index == index);
        let strings = match kept {
            Some(kept) => kept.strings,
            None => self.decode(index..index + 1, dtype, &mut cx.sibling())?,
        };
        let picked = strings.pick(wanted.rows, cx)?;
        let picked = picked.copied_if_few_of(strings.len(), cx)?;
        if picked.as_packed().is_none() {
            cx.charge(self.bytes_in(index))?;
        }

        let is_batch = all_wanted.len() >= LEAST_BATCH_ROWS && all_wanted.as_range().is_some();
        if is_batch && wanted.rows.span().end < strings.len() {
            *self.recent() = Some(DecodedFrame { index, strings });
        }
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
        let rows = frame.rows.selection();
        let mut parts = frames.starts.split(rows).peekable();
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
                frames.pick(&wanted, rows, dtype, frame.cx)?
            };
            let len = strings.len();
            let decoded = Canonical::new(dtype.clone(), len, None, Values::Strings(strings))?;
            frame.out.append(decoded, frame.cx)?;
        }
        Ok(Step::Done)
    }
}

#[cfg(test)]
mod tests {
    use vortex_array::encodings::VarBin;
    use vortex_array::{Kind, Rows};

    use super::*;
    use crate::Compressor;

    #[test]
    fn only_a_batch_that_stops_inside_a_frame_keeps_it() {
        let cx = &mut Context::default();
        let offsets = Array::from_values((0..=500u32).map(|row| 20 * row).collect());
        let bytes = vec![b'a'; 10_000].into();
        let plain = VarBin::of(DType::new(Kind::Utf8, false), bytes, offsets);
        let array = Compressor::forcing("zstd")
            .compress(&plain.unwrap(), cx)
            .unwrap();
        let frames = &array.encoded_as::<ZstdStrings>().unwrap().0;
        let mut keeps_after = |rows: Rows| {
            assert_eq!(
                array.execute_rows(rows.clone(), cx).unwrap().len(),
                rows.len()
            );
            frames.recent().is_some()
        };

        assert!(!keeps_after((5..6).into()));
        assert!(!keeps_after(
            Rows::from_sorted((0..400).step_by(2).collect()).unwrap()
        ));
        assert!(keeps_after((0..200).into()));
        assert!(keeps_after((200..400).into()));
        assert!(!keeps_after((400..500).into()));
    }
}
