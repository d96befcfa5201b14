//! Finding the rows that have some text. One search through the bytes of many rows is much faster than one in each.

use std::ops::Range;

use memchr::memmem::Finder;
use regex::bytes::Regex;
use vortex_array::{Context, Strings};
use vortex_codec::views::{INLINE, LENGTH_BYTES, VIEW_BYTES, ViewParts};

/// Long strings are searched together if no more than this many other bytes lie between them.
const MOST_GAP_BYTES: usize = 256;

/// Text that is sought. It is not empty.
#[derive(Debug)]
pub(crate) enum Needle {
    Exact(Box<Finder<'static>>),
    /// Letters in any case, without anchors.
    AnyCase(Regex),
}

/// What a search knows of a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hit {
    /// It has the needle.
    Certain,
    /// It may have the needle.
    Possible,
}

/// Is told of each row that may have the needle, once, and in no particular order.
type OnHit<'a> = &'a mut dyn FnMut(usize, Hit);

/// Where a row is in the bytes that are searched.
struct RowBytes {
    row: usize,
    bytes: Range<usize>,
}

impl Needle {
    fn find(&self, bytes: &[u8], from: usize) -> Option<Range<usize>> {
        match self {
            Self::Exact(finder) => {
                let start = from + finder.find(&bytes[from..])?;
                Some(start..start + finder.needle().len())
            }
            Self::AnyCase(regex) => Some(regex.find_at(bytes, from)?.range()),
        }
    }

    /// Reports the rows that have the needle, and perhaps a few more.
    pub fn find_rows(&self, strings: &Strings, on_hit: OnHit<'_>) {
        if let Some((offsets, bytes)) = strings.as_packed() {
            let rows = offsets
                .array_windows()
                .enumerate()
                .map(|(row, &[start, end])| RowBytes {
                    row,
                    bytes: start as usize..end as usize,
                });
            return self.search(&bytes[..offsets[strings.len()] as usize], rows, on_hit);
        }
        let Ok((views, buffers)) = strings.views(&mut Context::default()) else {
            return (0..strings.len()).for_each(|row| on_hit(row, Hit::Possible));
        };

        // Short strings lie inside their views.
        let short_rows = views.iter().enumerate().filter_map(|(row, &view)| {
            let len = ViewParts::of(view).len;
            let start = row * VIEW_BYTES + LENGTH_BYTES;
            let bytes = start..start + len;
            (len <= INLINE).then_some(RowBytes { row, bytes })
        });
        self.search(views.inner(), short_rows, on_hit);

        // Long ones mostly follow each other in a buffer, and each such run gets one search.
        let mut run: Vec<RowBytes> = Vec::new();
        let mut run_buffer = 0;
        let mut run_end = 0;
        for (row, &view) in views.iter().enumerate() {
            let ViewParts { len, buffer, start } = ViewParts::of(view);
            if len <= INLINE {
                continue;
            }
            let follows =
                buffer == run_buffer && (run_end..=run_end + MOST_GAP_BYTES).contains(&start);
            if !follows && !run.is_empty() {
                self.search(&buffers[run_buffer][..run_end], run.drain(..), on_hit);
            }
            run_buffer = buffer;
            run_end = start + len;
            let bytes = start..run_end;
            run.push(RowBytes { row, bytes });
        }
        if !run.is_empty() {
            self.search(&buffers[run_buffer][..run_end], run.into_iter(), on_hit);
        }
    }

    /// Searches `rows`, which follow each other in `bytes`.
    #[inline]
    fn search(&self, bytes: &[u8], rows: impl Iterator<Item = RowBytes>, on_hit: OnHit<'_>) {
        // The first hit from the start of some row on. It serves until a row starts after it.
        let mut next_hit: Option<Range<usize>> = None;
        for RowBytes { row, bytes: own } in rows {
            let hit = match next_hit {
                Some(hit) if hit.start >= own.start => hit,
                _ => match self.find(bytes, own.start) {
                    Some(hit) => hit,
                    None => return,
                },
            };
            if hit.end <= own.end {
                on_hit(row, Hit::Certain);
            } else if hit.start < own.end {
                on_hit(row, Hit::Possible);
            }
            next_hit = Some(hit);
        }
    }
}
