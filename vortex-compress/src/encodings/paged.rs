//! Numbers in pages that can only be decoded whole.

use std::fmt::Debug;
use std::sync::{Arc, Mutex, PoisonError};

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

pub(super) trait Codec: Debug + Send + Sync + 'static {
    /// The stored form, which has no children.
    fn wire(&self) -> Wire;

    fn id(&self) -> &'static str;

    /// A page's first rows can be decoded alone in multiples of this.
    fn step(&self) -> usize {
        usize::MAX
    }

    /// Fills `out`, which is aligned, with the start of a page of `rows` rows.
    fn decode(&self, page: usize, rows: usize, out: &mut [u8]) -> Result<()>;
}

/// The row at which each page starts, and then the number of rows.
#[derive(Debug)]
pub(super) struct Starts(Vec<usize>);

impl Starts {
    pub fn new(lengths: impl Iterator<Item = usize>) -> Self {
        let ends = lengths.scan(0usize, |end, len| {
            *end = end.saturating_add(len);
            Some(*end)
        });
        Self([0].into_iter().chain(ends).collect())
    }

    pub fn rows(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    pub fn rows_in(&self, page: usize) -> usize {
        self.0[page + 1] - self.0[page]
    }

    /// Each page that has wanted rows, with their slots, and with the rows counted from its start.
    pub fn split<'a>(
        &self,
        rows: Selection<'a>,
    ) -> impl Iterator<Item = (usize, std::ops::Range<usize>, Selection<'a>)> {
        let page_of =
            |rows: Selection<'_>| self.0.partition_point(|&start| start <= rows.get(0)) - 1;
        let groups = rows.groups(move |rest| rest.count_below(self.0[page_of(rest) + 1]));
        groups.map(move |(slots, part)| {
            (
                page_of(part),
                slots,
                part.counted_from(self.0[page_of(part)]),
            )
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Paged(Arc<Pages<dyn Codec>>);

#[derive(Debug)]
struct Pages<C: ?Sized> {
    starts: Starts,
    recent: Mutex<Vec<(usize, Buffer)>>,
    codec: C,
}

impl Paged {
    pub fn of(dtype: DType, starts: Starts, codec: impl Codec) -> Array {
        let len = starts.rows();
        Array::new(
            Self(Arc::new(Pages {
                starts,
                recent: Mutex::default(),
                codec,
            })),
            dtype,
            len,
            Vec::new(),
        )
    }

    /// At least the first `needed` rows of a page.
    fn page(&self, page: usize, needed: usize, width: usize, cx: &Context) -> Result<Buffer> {
        let (recent, rows) = (
            || self.0.recent.lock().unwrap_or_else(PoisonError::into_inner),
            self.0.starts.rows_in(page),
        );
        let needed = match recent().iter().find(|(own, _)| *own == page) {
            Some((_, values)) if values.len() >= needed * width => return Ok(values.clone()),
            // Whoever comes back for more will probably do so again.
            Some(_) => rows,
            None => needed,
        };
        let mut values = cx.sibling().allocate::<u8>(needed.saturating_mul(width))?;
        self.0.codec.decode(page, rows, &mut values)?;
        let (values, mut recent) = (values.freeze(), recent());
        recent.truncate(RECENT_PAGES - 1);
        recent.insert(0, (page, values.clone()));
        Ok(values)
    }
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
        for (page, slots, own) in self.0.starts.split(rows) {
            let (out, len) = (
                &mut out[slots.start * width..slots.end * width],
                self.0.starts.rows_in(page),
            );
            let needed = own.span().end.checked_next_multiple_of(self.0.codec.step());
            let needed = needed
                .filter(|&needed| needed < len && own.len() < FEW_ROWS)
                .unwrap_or(len);
            if own.len() == len {
                self.0.codec.decode(page, len, out)?;
            } else if slots.start > 0 && slots.end < rows.len() && len <= 4 * BLOCK {
                // No other call wants a page in the middle of these rows.
                let mut values = Scratch::<u8>::new(needed * width);
                self.0.codec.decode(page, len, &mut values)?;
                with_word!(width, T => own.copy::<T>(cast_slice(&values), cast_slice_mut(out)));
            } else {
                let values = self.page(page, needed, width, cx)?;
                with_word!(width, T => own.copy::<T>(cast_slice(&values), cast_slice_mut(out)));
            }
        }
        Ok(None)
    }
}
