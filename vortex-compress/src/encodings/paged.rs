//! Numbers in pages that can only be decoded from their start: what pco and zstd share.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_buffer::Buffer;
use bytemuck::{cast_slice, cast_slice_mut};
use vortex_array::{
    Array, BLOCK, Context, DType, Encoding, Frame, Result, Selection, Step, Valid, Wire, with_word,
};
use vortex_buffer::Scratch;

/// A page outlasts the block that needed it. This many are kept, for a few threads that read one array.
const RECENT_PAGES: usize = 4;
/// For fewer rows than this, a page is decoded only as far as the last of them.
const FEW_ROWS: usize = 64;
/// The 64-bit numbers that fit a [`Scratch`].
const MOST_SCRATCH_ROWS: usize = 4 * BLOCK;

pub(super) trait PageCodec: Debug + Send + Sync + 'static {
    fn id(&self) -> &'static str;

    /// The stored form, which has no children.
    fn wire(&self) -> Wire;

    /// A page's first rows can be decoded alone in multiples of this.
    fn batch_rows(&self) -> usize {
        usize::MAX
    }

    /// Fills `out`, which is aligned, with the start of a page of `rows` rows.
    fn decode(&self, page: usize, rows: usize, out: &mut [u8]) -> Result<()>;
}

/// A stored node that is a message and buffers of bytes.
pub(super) fn wire_of(
    id: &'static str,
    message: &impl prost::Message,
    buffers: &[vortex_array::Buffer],
) -> Wire {
    let wire = Wire {
        id,
        buffers: buffers.iter().map(|buffer| (buffer.clone(), 1)).collect(),
        ..Wire::default()
    };
    wire.message(message)
}

/// The row at which each page starts, and then the number of rows.
#[derive(Debug)]
pub(super) struct PageStarts(Vec<usize>);

/// The wanted rows of one page.
pub(super) struct PageRows<'a> {
    pub page: usize,
    /// Their places among all the wanted rows.
    pub slots: Range<usize>,
    /// Counted from the start of the page.
    pub rows: Selection<'a>,
}

impl PageStarts {
    pub fn new(page_lengths: impl Iterator<Item = usize>) -> Self {
        let mut starts = vec![0];
        let mut end = 0usize;
        for len in page_lengths {
            end = end.saturating_add(len);
            starts.push(end);
        }
        Self(starts)
    }

    pub fn rows(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    pub fn rows_in(&self, page: usize) -> usize {
        self.0[page + 1] - self.0[page]
    }

    fn page_of(&self, row: usize) -> usize {
        self.0.partition_point(|&start| start <= row) - 1
    }

    /// Each page that has wanted rows.
    pub fn split<'a>(&self, rows: Selection<'a>) -> impl Iterator<Item = PageRows<'a>> {
        let groups = rows.groups(move |rest| {
            let page_end = self.0[self.page_of(rest.get(0)) + 1];
            rest.count_below(page_end)
        });
        groups.map(move |(slots, rows)| {
            let page = self.page_of(rows.get(0));
            let rows = rows.counted_from(self.0[page]);
            PageRows { page, slots, rows }
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Paged(Arc<Pages<dyn PageCodec>>);

#[derive(Debug)]
struct Pages<C: ?Sized> {
    starts: PageStarts,
    /// The latest first.
    recent: Mutex<Vec<DecodedPage>>,
    codec: C,
}

#[derive(Debug)]
struct DecodedPage {
    page: usize,
    /// Its first rows, or all.
    values: Buffer,
}

impl Paged {
    pub fn of(dtype: DType, starts: PageStarts, codec: impl PageCodec) -> Array {
        let len = starts.rows();
        let pages = Pages {
            starts,
            recent: Mutex::default(),
            codec,
        };
        Array::new(Self(Arc::new(pages)), dtype, len, Vec::new())
    }

    fn recent(&self) -> MutexGuard<'_, Vec<DecodedPage>> {
        self.0.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many rows to decode for the sake of `wanted`, in a page of `page_rows`.
    fn rows_needed(&self, wanted: Selection<'_>, page_rows: usize) -> usize {
        if wanted.len() >= FEW_ROWS {
            return page_rows;
        }
        match wanted
            .span()
            .end
            .checked_next_multiple_of(self.0.codec.batch_rows())
        {
            Some(needed) => needed.min(page_rows),
            None => page_rows,
        }
    }

    /// At least the first `needed` rows of a page, which are kept for later calls.
    fn kept_page(&self, page: usize, needed: usize, width: usize, cx: &Context) -> Result<Buffer> {
        let page_rows = self.0.starts.rows_in(page);
        let needed = match self.recent().iter().find(|kept| kept.page == page) {
            Some(kept) if kept.values.len() >= needed * width => return Ok(kept.values.clone()),
            // Whoever comes back for more will probably do so again.
            Some(_) => page_rows,
            None => needed,
        };
        let mut values = cx.sibling().allocate::<u8>(needed.saturating_mul(width))?;
        self.0.codec.decode(page, page_rows, &mut values)?;
        let values = values.freeze();

        let decoded = DecodedPage {
            page,
            values: values.clone(),
        };
        let mut recent = self.recent();
        recent.truncate(RECENT_PAGES - 1);
        recent.insert(0, decoded);
        Ok(values)
    }
}

/// Copies the wanted rows of `values`, which have `width` bytes each.
fn pick(rows: Selection<'_>, width: usize, values: &[u8], out: &mut [u8]) {
    with_word!(width, T => rows.copy::<T>(cast_slice(values), cast_slice_mut(out)));
}

impl Encoding for Paged {
    fn id(&self) -> &'static str {
        self.0.codec.id()
    }

    fn wire(&self, _: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(self.0.codec.wire()))
    }

    fn has_random_access(&self) -> bool {
        false
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame.append_blocks()
    }

    fn read(
        &self,
        _: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let width = out.len() / rows.len();
        for PageRows {
            page,
            slots,
            rows: wanted,
        } in self.0.starts.split(rows)
        {
            let out = &mut out[slots.start * width..slots.end * width];
            let page_rows = self.0.starts.rows_in(page);
            if wanted.len() == page_rows {
                self.0.codec.decode(page, page_rows, out)?;
                continue;
            }
            let needed = self.rows_needed(wanted, page_rows);
            // No other call wants a page in the middle of these rows, so it need not be kept.
            let is_in_middle = slots.start > 0 && slots.end < rows.len();
            if is_in_middle && page_rows <= MOST_SCRATCH_ROWS {
                let mut values = Scratch::<u8>::new(needed * width);
                self.0.codec.decode(page, page_rows, &mut values)?;
                pick(wanted, width, &values, out);
            } else {
                let values = self.kept_page(page, needed, width, cx)?;
                pick(wanted, width, &values, out);
            }
        }
        Ok(None)
    }
}
