//! Cutting rows into stripes, and a stripe's columns into jobs.

use std::cmp::Reverse;
use std::ops::Range;

use vortex_array::{Array, BLOCK, Context, DType, ErrorKind, Field, Result};

use super::job::{Job, Treatment};
use super::sizes::Sizes;
use super::values::{copy, weigh};
use crate::parallel::{ParallelFor, parallel_map};

/// The bookkeeping of a piece this small outweighs its values, so some of them in a row are joined.
const TINY_PIECE_BYTES: usize = 1 << 10;
const TINY_PIECES_JOINED: usize = 32;

/// A byte of strings or lists takes about this many times as long to compress as one of numbers.
const EFFORT_OF_VARIABLE_WIDTH: usize = 8;
/// A column with less than one part in this many of a stripe's effort keeps its place among the others.
const LIGHT_COLUMNS_PER_STRIPE: usize = 16;

/// Says whether this many rows, of this weight, are copied, so that the buffers that they came in can be freed.
pub type ShouldCopy<'a> = &'a dyn Fn(usize, usize) -> bool;
/// Passes on a stripe that has been cut.
type Submit<'a> = &'a mut dyn FnMut(Stripe) -> Result<()>;

/// Gathers rows until they make a stripe.
pub struct Stripes {
    columns: Vec<WaitingColumn>,
    sizes: Sizes,
    /// The rows in the stripes that are cut already.
    first_row: usize,
    /// The rows that wait.
    rows: usize,
}

/// The rows of one column that wait for their stripe to fill.
struct WaitingColumn {
    field: Field,
    pieces: Vec<Array>,
    bytes: usize,
    /// How many of the last pieces are tiny, and their size.
    tiny_pieces: usize,
    tiny_bytes: usize,
}

/// Some rows of all the columns.
pub struct Stripe {
    first_row: usize,
    rows: usize,
    columns: Vec<StripeColumn>,
    sizes: Sizes,
}

struct StripeColumn {
    dtype: DType,
    pieces: Vec<Array>,
    bytes: usize,
}

impl StripeColumn {
    /// A rough measure of the time that compressing it takes.
    fn effort(&self) -> usize {
        match self.dtype.width() {
            Some(_) => self.bytes,
            None => self.bytes.saturating_mul(EFFORT_OF_VARIABLE_WIDTH),
        }
    }
}

struct WeighedPiece {
    array: Array,
    bytes: usize,
}

impl WeighedPiece {
    fn new(mut array: Array, cx: &mut Context) -> Result<Self> {
        // Weighing has to decode all but values of one width, and the job need not do that again.
        if array.dtype().width().is_none() {
            array = array.execute(cx)?.into();
        }
        let bytes = weigh(&array, cx)?;
        Ok(Self { array, bytes })
    }
}

impl WaitingColumn {
    fn push(&mut self, piece: WeighedPiece) {
        self.pieces.push(piece.array);
        self.bytes += piece.bytes;
        if piece.bytes < TINY_PIECE_BYTES {
            self.tiny_pieces += 1;
            self.tiny_bytes += piece.bytes;
        } else {
            self.forget_tiny_pieces();
        }
    }

    /// Copies the last pieces into one, if many in a row are tiny. An error changes nothing.
    fn join_tiny_pieces(&mut self, cx: &Context) -> Result<()> {
        if self.tiny_pieces < TINY_PIECES_JOINED {
            return Ok(());
        }
        let first = self.pieces.len() - self.tiny_pieces;
        let tiny = Array::chunked(self.field.dtype.clone(), self.pieces[first..].to_vec())?;
        let joined = copy(&tiny, &mut cx.sibling())?;
        self.pieces.truncate(first);
        self.pieces.push(joined);
        if self.tiny_bytes < TINY_PIECE_BYTES {
            self.tiny_pieces = 1;
        } else {
            self.forget_tiny_pieces();
        }
        Ok(())
    }

    fn forget_tiny_pieces(&mut self) {
        self.tiny_pieces = 0;
        self.tiny_bytes = 0;
    }

    fn weigh(&self, rows: Range<usize>, cx: &Context) -> Result<usize> {
        pieces_in(&self.pieces, rows)?
            .iter()
            .map(|piece| weigh(piece, &mut cx.sibling()))
            .sum()
    }
}

/// The pieces that hold `rows`, cut to them.
fn pieces_in(pieces: &[Array], rows: Range<usize>) -> Result<Vec<Array>> {
    let mut inside = Vec::new();
    let mut start = 0;
    for piece in pieces {
        let end = start + piece.len();
        let shared = start.max(rows.start)..end.min(rows.end);
        if !shared.is_empty() {
            inside.push(piece.slice(shared.start - start..shared.end - start)?);
        }
        start = end;
    }
    Ok(inside)
}

impl Stripes {
    /// For rows of this struct type.
    pub fn new(dtype: &DType, mut sizes: Sizes) -> Self {
        let fields = dtype.fields().unwrap_or_default();
        sizes.stripe_bytes = sizes.stripe_bytes_for(fields.len());
        let columns = fields.iter().map(|field| WaitingColumn {
            field: field.clone(),
            pieces: Vec::new(),
            bytes: 0,
            tiny_pieces: 0,
            tiny_bytes: 0,
        });
        Self {
            columns: columns.collect(),
            sizes,
            first_row: 0,
            rows: 0,
        }
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.first_row + self.rows
    }

    /// Whether any rows wait for their stripe to fill.
    pub fn has_waiting_rows(&self) -> bool {
        self.rows > 0
    }

    /// Counts rows that go into the file by another way. None may be waiting.
    pub fn skip(&mut self, rows: usize) {
        debug_assert!(!self.has_waiting_rows());
        self.first_row += rows;
    }

    /// The size of the rows that wait for their stripe to fill.
    pub fn waiting_bytes(&self) -> usize {
        self.columns.iter().map(|column| column.bytes).sum()
    }

    /// Adds the first rows of `range` of `columns`, no more than fill the stripe, and says how many those were.
    /// Call [`Stripes::cut_full`] next. After an error no row has been added, so the call may be repeated.
    pub fn push(
        &mut self,
        columns: &[Array],
        range: Range<usize>,
        should_copy: ShouldCopy<'_>,
        parallel_for: ParallelFor<'_>,
        cx: &Context,
    ) -> Result<usize> {
        if columns.is_empty() {
            self.first_row += range.len();
            return Ok(range.len());
        }
        for column in &mut self.columns {
            column.join_tiny_pieces(cx)?;
        }
        // Weighing may decode or copy. Where memory is short for that, fewer rows go in at a time.
        let mut len = range.len().min(self.sizes.stripe_rows - self.rows);
        let pieces = loop {
            let rows = range.start..range.start + len;
            match self.weigh_pieces(columns, rows, should_copy, parallel_for, cx) {
                Err(error) if error.kind() == ErrorKind::Limit && len > 1 => len /= 2,
                pieces => break pieces?,
            }
        };
        for (column, piece) in self.columns.iter_mut().zip(pieces) {
            column.push(piece);
        }
        self.rows += len;
        Ok(len)
    }

    /// Adds the `rows` rows of `columns`, and passes each stripe that they fill to `submit`.
    pub fn push_all(
        &mut self,
        columns: &[Array],
        rows: usize,
        should_copy: ShouldCopy<'_>,
        parallel_for: ParallelFor<'_>,
        cx: &Context,
        submit: Submit<'_>,
    ) -> Result<()> {
        let mut done = 0;
        while done < rows {
            done += self.push(columns, done..rows, should_copy, parallel_for, cx)?;
            self.cut_full(cx, submit)?;
        }
        Ok(())
    }

    fn weigh_pieces(
        &self,
        columns: &[Array],
        rows: Range<usize>,
        should_copy: ShouldCopy<'_>,
        parallel_for: ParallelFor<'_>,
        cx: &Context,
    ) -> Result<Vec<WeighedPiece>> {
        let pieces = self.for_each_column(parallel_for, |index| {
            WeighedPiece::new(columns[index].slice(rows.clone())?, &mut cx.sibling())
        })?;
        if !should_copy(rows.len(), pieces.iter().map(|piece| piece.bytes).sum()) {
            return Ok(pieces);
        }
        self.for_each_column(parallel_for, |index| {
            Ok(WeighedPiece {
                array: copy(&pieces[index].array, &mut cx.sibling())?,
                bytes: pieces[index].bytes,
            })
        })
    }

    fn for_each_column(
        &self,
        parallel_for: ParallelFor<'_>,
        work: impl Fn(usize) -> Result<WeighedPiece> + Sync,
    ) -> Result<Vec<WeighedPiece>> {
        let pieces = parallel_map(parallel_for, self.columns.len(), |index| {
            let name = &self.columns[index].field.name;
            work(index).map_err(|error| error.context(format_args!("column {name:?}")))
        });
        pieces.collect()
    }

    /// Passes each stripe that is full to `submit`.
    pub fn cut_full(&mut self, cx: &Context, submit: Submit<'_>) -> Result<()> {
        while self.waiting_bytes() > self.sizes.stripe_bytes {
            let (rows, bytes) = self.rows_that_fit(cx)?;
            self.cut(rows, bytes, submit)?;
        }
        if self.rows == self.sizes.stripe_rows {
            self.finish(submit)?;
        }
        Ok(())
    }

    /// Makes a stripe of all the rows that wait.
    pub fn finish(&mut self, submit: Submit<'_>) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let bytes = self.columns.iter().map(|column| column.bytes).collect();
        self.cut(self.rows, bytes, submit)
    }

    /// The greatest power of two of rows that fit a stripe, or one row, and their size in each column.
    fn rows_that_fit(&self, cx: &Context) -> Result<(usize, Vec<usize>)> {
        let weigh_columns = |rows: Range<usize>| -> Result<Vec<usize>> {
            let columns = self.columns.iter();
            columns
                .map(|column| column.weigh(rows.clone(), cx))
                .collect()
        };
        // Each round doubles the rows, and has to weigh only the new half.
        let mut rows = 1;
        let mut bytes = weigh_columns(0..1)?;
        while 2 * rows < self.rows {
            let mut doubled = weigh_columns(rows..2 * rows)?;
            for (doubled, first_half) in doubled.iter_mut().zip(&bytes) {
                *doubled += first_half;
            }
            if doubled.iter().sum::<usize>() > self.sizes.stripe_bytes {
                break;
            }
            rows *= 2;
            bytes = doubled;
        }
        Ok((rows, bytes))
    }

    /// Makes a stripe of the first `rows` rows, which take `bytes` in each column.
    fn cut(&mut self, rows: usize, bytes: Vec<usize>, submit: Submit<'_>) -> Result<()> {
        let mut columns = Vec::with_capacity(self.columns.len());
        for (column, bytes) in self.columns.iter_mut().zip(bytes) {
            columns.push(StripeColumn {
                dtype: column.field.dtype.clone(),
                pieces: pieces_in(&column.pieces, 0..rows)?,
                bytes,
            });
            column.pieces = pieces_in(&column.pieces, rows..self.rows)?;
            column.bytes -= bytes;
            column.forget_tiny_pieces();
        }
        let stripe = Stripe {
            first_row: self.first_row,
            rows,
            columns,
            sizes: self.sizes,
        };
        self.first_row += rows;
        self.rows -= rows;
        submit(stripe)
    }
}

impl Stripe {
    /// The size of its values.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| column.bytes).sum()
    }

    /// An array for each column.
    pub fn into_columns(self) -> Result<Vec<Array>> {
        let join = |column: StripeColumn| Array::chunked(column.dtype, column.pieces);
        self.columns.into_iter().map(join).collect()
    }

    /// The jobs that compress it, in the order of their results in the file.
    pub fn into_jobs(self) -> Result<Vec<Job>> {
        let mut jobs = Vec::with_capacity(self.columns.len());
        // A long job that starts last would leave the other threads idle.
        let all_effort: usize = self.columns.iter().map(StripeColumn::effort).sum();
        let mut columns: Vec<_> = self.columns.into_iter().enumerate().collect();
        columns.sort_by_key(|(_, column)| {
            Reverse(column.effort().max(all_effort / LIGHT_COLUMNS_PER_STRIPE))
        });
        for (index, column) in columns {
            let step = rows_per_job(self.rows, &column, &self.sizes);
            for start in (0..self.rows).step_by(step) {
                let pieces = pieces_in(&column.pieces, start..self.rows.min(start + step))?;
                let array = Array::chunked(column.dtype.clone(), pieces)?;
                jobs.push(Job {
                    column: index,
                    dtype: column.dtype.clone(),
                    treatment: Treatment::Compress,
                    first_row: self.first_row + start,
                    bytes: column.bytes * array.len() / self.rows,
                    array,
                    sizes: self.sizes,
                });
            }
        }
        Ok(jobs)
    }
}

/// Jobs are of even size, and end with a zone or at least with a block where they are that long.
fn rows_per_job(rows: usize, column: &StripeColumn, sizes: &Sizes) -> usize {
    let jobs = column
        .bytes
        .div_ceil(sizes.job_bytes_for(&column.dtype))
        .max(1);
    let even = rows.div_ceil(jobs);
    if even >= sizes.zone_rows {
        even.next_multiple_of(sizes.zone_rows)
    } else if even >= BLOCK {
        even.next_multiple_of(BLOCK)
    } else {
        even
    }
}
