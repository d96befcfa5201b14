//! Stripes of rows that come encoded, and whose chunks are stored as they are where that is worth it.

use std::collections::VecDeque;
use std::ops::Range;

use vortex_array::{Array, Context, DType, Field, MAX_DECODED_BYTES, Result, Rows};

use super::job::{Job, Treatment};
use super::keeping::stored_bytes;
use super::known::CopiedFile;
use super::sizes::Sizes;
use super::stripes::{Stripe, Stripes};
use crate::parallel::ParallelFor;

/// Rows are better merged with their neighbours below these parts of a stripe's rows and of the usual bytes. What the
/// writer cuts by size is at least half full, and may lose some rows before it counts as small.
const SMALL_ROWS_DIVISOR: usize = 2;
const SMALL_BYTES_DIVISOR: usize = 4;

/// Some rows of all the columns, in chunks that all lie inside it.
pub struct EncodedStripe {
    rows: usize,
    columns: Vec<EncodedColumn>,
    sizes: Sizes,
}

struct EncodedColumn {
    field: Field,
    chunks: Vec<EncodedChunk>,
}

struct EncodedChunk {
    array: Array,
    /// That of its job, if it stays a chunk. Without one, its rows are cut anew together with their neighbours.
    treatment: Option<Treatment>,
    /// The size of its values, or where that is not known their stored size. It is zero unless it stays a chunk.
    bytes: usize,
}

impl EncodedChunk {
    fn new(array: Array, sizes: &Sizes, cx: &mut Context) -> Result<Self> {
        if array.len() <= sizes.most_kept_rows()
            && let Some(stored) = stored_bytes(&array, cx)?
            && stored <= sizes.most_kept_bytes()
        {
            return Ok(Self {
                bytes: array
                    .dtype()
                    .width()
                    .map_or(stored, |width| width * array.len()),
                treatment: Some(Treatment::Keep),
                array,
            });
        }
        Ok(Self::to_cut_anew(array))
    }

    fn to_cut_anew(array: Array) -> Self {
        Self {
            array,
            treatment: None,
            bytes: 0,
        }
    }

    fn stays(&self) -> bool {
        self.treatment.is_some()
    }

    /// Leaves only these of its rows.
    fn select(&mut self, rows: &Rows) -> Result<()> {
        if rows.len() < self.array.len() && self.stays() {
            self.treatment = Some(Treatment::Compress);
            self.bytes = self.bytes * rows.len() / self.array.len();
        }
        self.array = self.array.select(rows)?;
        Ok(())
    }

    /// Whether it stays a chunk, and is too large to gain from being merged.
    fn stands_alone(&self, sizes: &Sizes) -> bool {
        let has_many_rows = self.array.len() >= sizes.stripe_rows / SMALL_ROWS_DIVISOR;
        self.stays() && (has_many_rows || self.bytes >= sizes.job_bytes / SMALL_BYTES_DIVISOR)
    }
}

/// `rows` rows, cut at each edge of one of `spans` that lies inside no other.
pub fn stripes_around(mut spans: Vec<Range<usize>>, rows: usize) -> Vec<Range<usize>> {
    spans.sort_unstable_by_key(|span| span.start);
    let mut cuts = Vec::new();
    let mut reach = 0;
    for span in spans {
        if span.start >= reach {
            cuts.extend([reach, span.start]);
        }
        reach = reach.max(span.end);
    }
    cuts.extend([reach, rows]);
    cuts.dedup();
    cuts.windows(2).map(|ends| ends[0]..ends[1]).collect()
}

/// Takes the first `rows` rows off `chunks`. A chunk that is cut is no longer kept.
fn take_rows(chunks: &mut VecDeque<EncodedChunk>, mut rows: usize) -> Result<Vec<EncodedChunk>> {
    let mut taken = Vec::new();
    while rows > 0
        && let Some(mut chunk) = chunks.pop_front()
    {
        let len = chunk.array.len();
        if len > rows {
            chunks.push_front(EncodedChunk::to_cut_anew(chunk.array.slice(rows..len)?));
            chunk = EncodedChunk::to_cut_anew(chunk.array.slice(0..rows)?);
        }
        rows -= chunk.array.len();
        taken.push(chunk);
    }
    Ok(taken)
}

impl EncodedStripe {
    /// The `rows` rows of `columns`, which have the types of `fields`, cut wherever that cuts no chunk that is kept.
    pub fn cut(
        fields: &[Field],
        columns: &[Array],
        rows: usize,
        sizes: Sizes,
        cx: &mut Context,
    ) -> Result<Vec<Self>> {
        let mut kept_spans = Vec::new();
        let mut uncut = Vec::with_capacity(columns.len());
        for column in columns {
            let mut chunks = VecDeque::new();
            let mut start = 0;
            for array in column.whole_chunks()? {
                let span = start..start + array.len();
                start = span.end;
                let chunk = EncodedChunk::new(array, &sizes, cx)?;
                if chunk.stays() {
                    kept_spans.push(span);
                }
                chunks.push_back(chunk);
            }
            uncut.push(chunks);
        }

        let mut stripes = Vec::new();
        for span in stripes_around(kept_spans, rows) {
            let rows = span.len();
            let mut columns = Vec::with_capacity(fields.len());
            for (field, chunks) in fields.iter().zip(&mut uncut) {
                columns.push(EncodedColumn {
                    field: field.clone(),
                    chunks: take_rows(chunks, rows)?,
                });
            }
            stripes.push(Self {
                rows,
                columns,
                sizes,
            });
        }
        Ok(stripes)
    }

    /// Takes what `file`, in which it starts at `first_row`, says of its chunks. Those then need little decoding.
    pub fn learn_from(
        &mut self,
        file: CopiedFile<'_>,
        first_row: usize,
        cx: &mut Context,
    ) -> Result<()> {
        for (index, column) in self.columns.iter_mut().enumerate() {
            let mut start = first_row;
            for chunk in &mut column.chunks {
                let rows = start..start + chunk.array.len();
                start = rows.end;
                if chunk.stays()
                    && let Some(bytes) = file.plain_bytes(index, &rows)
                {
                    // The size comes from the footer, where it may be anything.
                    chunk.bytes = bytes.min(MAX_DECODED_BYTES);
                    if let Some(known) = file.statistics(index, &rows, self.sizes.zone_rows, cx)? {
                        chunk.treatment = Some(Treatment::Copy(known));
                    }
                }
            }
        }
        Ok(())
    }

    /// Leaves only these of its rows. The chunks that lose some will be compressed anew.
    pub fn select(&mut self, rows: &Rows) -> Result<()> {
        for column in &mut self.columns {
            let mut start = 0;
            for chunk in &mut column.chunks {
                let span = start..start + chunk.array.len();
                start = span.end;
                chunk.select(&rows.within(span))?;
            }
            column.chunks.retain(|chunk| !chunk.array.is_empty());
        }
        self.rows = rows.len();
        Ok(())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    fn chunks(&self) -> impl Iterator<Item = &EncodedChunk> {
        self.columns.iter().flat_map(|column| &column.chunks)
    }

    /// Whether any of its chunks stays a chunk.
    pub fn keeps_any(&self) -> bool {
        self.chunks().any(EncodedChunk::stays)
    }

    /// Whether its rows are better merged with others, if there are any.
    pub fn is_small(&self) -> bool {
        let bytes: usize = self.chunks().map(|chunk| chunk.bytes).sum();
        bytes < self.sizes.stripe_bytes / SMALL_BYTES_DIVISOR
            && !self.chunks().any(|chunk| chunk.stands_alone(&self.sizes))
    }

    /// An array for each column.
    pub fn into_columns(self) -> Result<Vec<Array>> {
        let join = |column: EncodedColumn| {
            let chunks = column.chunks.into_iter().map(|chunk| chunk.array);
            Array::chunked(column.field.dtype, chunks.collect())
        };
        self.columns.into_iter().map(join).collect()
    }

    /// Passes its jobs to `submit`, for a file in which it starts at `first_row`.
    pub fn submit_jobs(
        self,
        first_row: usize,
        parallel_for: ParallelFor<'_>,
        cx: &Context,
        submit: &mut dyn FnMut(Job) -> Result<()>,
    ) -> Result<()> {
        for (index, mut column) in self.columns.into_iter().enumerate() {
            column.merge_small_chunks(&self.sizes);
            // The rows of the other chunks are cut as any rows are, but in a table of their own.
            let mut others =
                Stripes::new(&DType::structure([column.field.clone()], false), self.sizes);
            others.skip(first_row);
            for chunk in column.chunks {
                let rows = chunk.array.len();
                let submit_other = &mut |stripe| submit_as_column(stripe, index, submit);
                if let Some(treatment) = chunk.treatment {
                    others.finish(submit_other)?;
                    submit(Job {
                        column: index,
                        dtype: column.field.dtype.clone(),
                        first_row: others.rows(),
                        array: chunk.array,
                        bytes: chunk.bytes,
                        treatment,
                        sizes: self.sizes,
                    })?;
                    others.skip(rows);
                } else {
                    others.push_all(
                        &[chunk.array],
                        rows,
                        &|_, _| false,
                        parallel_for,
                        cx,
                        submit_other,
                    )?;
                }
            }
            others.finish(&mut |stripe| submit_as_column(stripe, index, submit))?;
        }
        Ok(())
    }
}

fn submit_as_column(
    stripe: Stripe,
    column: usize,
    submit: &mut dyn FnMut(Job) -> Result<()>,
) -> Result<()> {
    for job in stripe.into_jobs()? {
        submit(Job { column, ..job })?;
    }
    Ok(())
}

impl EncodedColumn {
    /// Gives up the encodings of the small chunks that have a neighbour to be merged with.
    fn merge_small_chunks(&mut self, sizes: &Sizes) {
        for small in self.chunks.split_mut(|chunk| chunk.stands_alone(sizes)) {
            if small.len() > 1 {
                for chunk in small {
                    chunk.treatment = None;
                }
            }
        }
    }
}
