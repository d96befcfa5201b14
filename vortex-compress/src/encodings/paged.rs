//! Numbers in pages that can only be decoded whole.

use std::fmt::Debug;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_buffer::Buffer;
use bytemuck::{cast_slice, cast_slice_mut};
use vortex_array::{Array, Context, DType, Encoding, Frame, Picks, Result, Step, Valid, Wire, with_word};

/// A page outlasts the block that needed it. This many are kept, for a few threads that read one array.
const RECENT_PAGES: usize = 4;

pub(super) trait Codec: Debug + Send + Sync + 'static {
    /// The stored form, which has no children.
    fn wire(&self) -> Wire;

    fn id(&self) -> &'static str;

    /// Fills `out`, which is aligned and has the page's size.
    fn decode(&self, page: usize, out: &mut [u8]) -> Result<()>;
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
    pub fn split<'a>(&self, rows: Picks<'a>) -> impl Iterator<Item = (usize, std::ops::Range<usize>, Picks<'a>)> {
        let page_of = |rows: Picks<'_>| self.0.partition_point(|&start| start <= rows.get(0)) - 1;
        let groups = rows.groups(move |rest| rest.count_below(self.0[page_of(rest) + 1]));
        groups.map(move |(slots, part)| (page_of(part), slots, part.counted_from(self.0[page_of(part)])))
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
        Array::new(Self(Arc::new(Pages { starts, recent: Mutex::default(), codec })), dtype, len, Vec::new())
    }

    fn page(&self, page: usize, width: usize, cx: &Context) -> Result<Buffer> {
        let recent = || self.0.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, values)) = recent().iter().find(|(own, _)| *own == page) {
            return Ok(values.clone());
        }
        let mut values = cx.sibling().allocate::<u8>(self.0.starts.rows_in(page).saturating_mul(width))?;
        self.0.codec.decode(page, &mut values)?;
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

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame.append_blocks()
    }

    fn read(&self, _: &Array, rows: Picks<'_>, out: &mut [u8], cx: &mut Context) -> Result<Valid> {
        let width = out.len() / rows.len();
        for (page, slots, rows) in self.0.starts.split(rows) {
            let out = &mut out[slots.start * width..slots.end * width];
            if rows.len() == self.0.starts.rows_in(page) {
                self.0.codec.decode(page, out)?;
            } else {
                let values = self.page(page, width, cx)?;
                with_word!(width, T => rows.copy::<T>(cast_slice(&values), cast_slice_mut(out)));
            }
        }
        Ok(None)
    }
}
