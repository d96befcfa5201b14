//! Cutting rows into stripes, and a stripe's columns into jobs.

use std::ops::Range;

use vortex_array::{Array, BLOCK, Context, DType, ErrorKind, Result, Target, Values};

use super::Job;
use crate::ZONE_ROWS;

/// Longer stripes compress little better, and make a scan of a few rows read more.
const STRIPE_ROWS: usize = 1 << 17;
const STRIPE_BYTES: usize = 32 << 20;
/// Wide tables get larger stripes, so that a segment outweighs its description.
const STRIPE_BYTES_PER_COLUMN: usize = 16 << 10;
const MOST_STRIPE_BYTES: usize = 256 << 20;
const JOB_BYTES: usize = 4 << 20;
/// This many tiny pieces are joined, since their bookkeeping would outweigh their values.
const TINY_PIECES: usize = 256;

/// Gathers rows until they make a stripe.
pub struct Stripes {
    columns: Vec<Pending>,
    most_bytes: usize,
    first_row: usize,
    rows: usize,
    /// The number of pieces at the end of each column that have only a few rows.
    tiny_pieces: usize,
}

struct Pending {
    dtype: DType,
    pieces: Vec<Array>,
    bytes: usize,
}

/// The size of the values themselves, whatever their encoding and whatever lies under nulls.
fn weigh(array: &Array, cx: &mut Context) -> Result<usize> {
    if let Some(width) = array.dtype().width() {
        return Ok(array.len().saturating_mul(width));
    }
    let decoded = array.execute(cx)?;
    let (len, nulls) = (decoded.len(), decoded.nulls());
    Ok(match decoded.values() {
        Values::Strings(strings) => match nulls {
            Some(nulls) => {
                4 * len
                    + nulls
                        .valid_slices()
                        .map(|(start, end)| strings.bytes_in(start..end))
                        .sum::<usize>()
            }
            None => 4 * len + strings.bytes_in(0..len),
        },
        Values::Struct(fields) => fields
            .iter()
            .map(|field| weigh(&field.clone().with_nulls(nulls)?, cx))
            .sum::<Result<_>>()?,
        Values::FixedList(elements) => match nulls.filter(|_| elements.dtype().width().is_none()) {
            Some(nulls) => weigh(
                &elements
                    .clone()
                    .with_nulls(Some(&nulls.expand(elements.len() / len)))?,
                cx,
            )?,
            None => weigh(elements, cx)?,
        },
        Values::List(lists) => 4 * len + weigh(&lists.end_to_end(nulls, cx)?.1, cx)?,
        _ => 0,
    })
}

impl Pending {
    /// The pieces that hold `rows`, cut to them.
    fn pieces_in(&self, rows: Range<usize>) -> Result<Vec<Array>> {
        let mut start = 0;
        let inside = self.pieces.iter().filter_map(|piece| {
            start += piece.len();
            let own = start - piece.len()..start;
            let shared = own.start.max(rows.start)..own.end.min(rows.end);
            (!shared.is_empty())
                .then(|| piece.slice(shared.start - own.start..shared.end - own.start))
        });
        inside.collect()
    }

    fn weigh(&self, rows: Range<usize>, cx: &Context) -> Result<usize> {
        self.pieces_in(rows)?
            .iter()
            .map(|piece| weigh(piece, &mut cx.sibling()))
            .sum()
    }
}

impl Stripes {
    /// For rows of this struct type.
    pub fn new(dtype: &DType) -> Self {
        let fields = dtype.fields().unwrap_or_default();
        let columns = fields.iter().map(|field| Pending {
            dtype: field.dtype.clone(),
            pieces: Vec::new(),
            bytes: 0,
        });
        let most_bytes =
            (fields.len() * STRIPE_BYTES_PER_COLUMN).clamp(STRIPE_BYTES, MOST_STRIPE_BYTES);
        Self {
            columns: columns.collect(),
            most_bytes,
            first_row: 0,
            rows: 0,
            tiny_pieces: 0,
        }
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.first_row + self.rows
    }

    /// The size of the rows that wait for their stripe to fill.
    pub fn pending_bytes(&self) -> usize {
        self.columns.iter().map(|column| column.bytes).sum()
    }

    /// Adds `len` rows, and passes the jobs of each stripe that they complete to `submit`.
    pub fn push(
        &mut self,
        columns: &[Array],
        len: usize,
        cx: &Context,
        submit: &mut dyn FnMut(Job) -> Result<()>,
    ) -> Result<()> {
        let (mut done, mut step) = (0, STRIPE_ROWS);
        while done < len {
            let rows = done..len.min(done + step.min(STRIPE_ROWS - self.rows));
            let weighed = columns.iter().map(|column| {
                let piece = column.slice(rows.clone())?;
                weigh(&piece, &mut cx.sibling()).map(|bytes| (piece, bytes))
            });
            let weighed = match weighed.collect::<Result<Vec<_>>>() {
                Err(error) if error.kind() == ErrorKind::Limit && rows.len() > 1 => {
                    step = rows.len() / 2;
                    continue;
                }
                weighed => weighed?,
            };
            let is_tiny = weighed.iter().all(|(_, bytes)| *bytes < 256);
            for (column, (piece, bytes)) in self.columns.iter_mut().zip(weighed) {
                column.pieces.push(piece);
                column.bytes += bytes;
            }
            self.tiny_pieces = if is_tiny { self.tiny_pieces + 1 } else { 0 };
            (done, self.rows) = (rows.end, self.rows + rows.len());
            if self.tiny_pieces == TINY_PIECES {
                self.join_tiny_pieces(cx)?;
            }
            while self.pending_bytes() > self.most_bytes {
                let (rows, bytes) = self.rows_that_fit(cx)?;
                self.cut(rows, bytes, submit)?;
            }
            if self.rows == STRIPE_ROWS {
                self.finish(submit)?;
            }
        }
        Ok(())
    }

    /// Makes a stripe of all the rows that wait.
    pub fn finish(&mut self, submit: &mut dyn FnMut(Job) -> Result<()>) -> Result<()> {
        let bytes = self.columns.iter().map(|column| column.bytes).collect();
        if self.rows > 0 {
            self.cut(self.rows, bytes, submit)
        } else {
            Ok(())
        }
    }

    fn join_tiny_pieces(&mut self, cx: &Context) -> Result<()> {
        for column in &mut self.columns {
            let tiny = column
                .pieces
                .split_off(column.pieces.len() - self.tiny_pieces);
            let joined = Array::chunked(column.dtype.clone(), tiny)?;
            column.pieces.push(
                match joined.execute_until(Target::Flat, &mut cx.sibling())? {
                    vortex_array::Executed::Canonical(flat) => flat.into(),
                    _ => joined,
                },
            );
        }
        self.tiny_pieces = 0;
        Ok(())
    }

    /// The greatest power of two of rows that fit a stripe, or one row, and their size in each column.
    fn rows_that_fit(&self, cx: &Context) -> Result<(usize, Vec<usize>)> {
        let weigh = |rows: Range<usize>| {
            self.columns
                .iter()
                .map(|it| it.weigh(rows.clone(), cx))
                .collect::<Result<Vec<_>>>()
        };
        let (mut rows, mut bytes) = (1, weigh(0..1)?);
        while 2 * rows < self.rows {
            let doubled: Vec<_> = weigh(rows..2 * rows)?
                .iter()
                .zip(&bytes)
                .map(|(more, bytes)| more + bytes)
                .collect();
            if doubled.iter().sum::<usize>() > self.most_bytes {
                break;
            }
            (rows, bytes) = (2 * rows, doubled);
        }
        Ok((rows, bytes))
    }

    fn cut(
        &mut self,
        rows: usize,
        bytes: Vec<usize>,
        submit: &mut dyn FnMut(Job) -> Result<()>,
    ) -> Result<()> {
        for (index, (column, bytes)) in self.columns.iter_mut().zip(bytes).enumerate() {
            let even = rows.div_ceil(bytes.div_ceil(JOB_BYTES).max(1));
            let step = [ZONE_ROWS, BLOCK]
                .into_iter()
                .find(|&unit| even >= unit)
                .map_or(even, |unit| even.next_multiple_of(unit));
            for start in (0..rows).step_by(step) {
                let array = Array::chunked(
                    column.dtype.clone(),
                    column.pieces_in(start..rows.min(start + step))?,
                )?;
                submit(Job {
                    column: index,
                    first_row: self.first_row + start,
                    bytes: bytes * array.len() / rows,
                    array,
                })?;
            }
            column.pieces = column.pieces_in(rows..self.rows)?;
            column.bytes -= bytes;
        }
        (self.first_row, self.rows, self.tiny_pieces) =
            (self.first_row + rows, self.rows - rows, 0);
        Ok(())
    }
}
