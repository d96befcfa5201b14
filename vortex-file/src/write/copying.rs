//! Adding the rows of another file: still encoded where they can be, and else as batches.

use std::ops::Range;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_select::filter::filter_record_batch;
use vortex_array::{Array, Context, Result, Rows, ensure};
use vortex_layout::Purpose;
use vortex_layout::write::{CopiedFile, stripes_around};

use super::export::to_batch;
use super::pipeline::Pipeline;
use super::sink::Sink;
use crate::file::File;
use crate::read::{BlockingSegments, Scan};

/// The numbers of the rows that are left out of a file.
#[derive(Clone, Copy)]
pub struct LeftOut<'a>(&'a [usize]);

impl<'a> LeftOut<'a> {
    pub fn new(rows: &'a [usize], file: &File) -> Result<Self> {
        ensure!(
            rows.is_sorted_by(|earlier, later| earlier < later),
            Invalid,
            "the rows to leave out must be ascending, without repeats"
        );
        if let Some(&last) = rows.last() {
            let len = file.rows();
            ensure!(
                last < len,
                OutOfBounds,
                "row {last} is out of bounds for {len} rows"
            );
        }
        Ok(Self(rows))
    }

    /// Which of `rows` stay, unless all do.
    fn staying(self, rows: Range<usize>) -> Option<BooleanBuffer> {
        let position = |row: usize| self.0.partition_point(|&left_out| left_out < row);
        let inside = &self.0[position(rows.start)..position(rows.end)];
        if inside.is_empty() {
            return None;
        }
        let mut staying = BooleanBufferBuilder::new(rows.len());
        staying.append_n(rows.len(), true);
        for row in inside {
            staying.set_bit(row - rows.start, false);
        }
        Some(staying.finish())
    }
}

/// A batch without rows, whose dictionaries have all the values that those of `file` were written with.
fn dictionaries_of(file: &File, cx: &mut Context) -> Result<RecordBatch> {
    let footer = &file.0.footer;
    let mut columns = Vec::new();
    for field in footer.table.fields() {
        columns.push(Array::chunked(field.dtype.clone(), Vec::new())?);
    }
    to_batch(&columns, 0..0, &footer.shapes, cx)
}

/// The rows of `file`, cut where the segments of all columns end.
fn stripes_of(file: &File) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let table = &file.0.footer.table;
    table.segment_uses(&[], 0..file.rows(), &mut |segment| {
        if segment.purpose != Purpose::Values {
            spans.push(segment.rows);
        }
    });
    stripes_around(spans, file.rows())
}

impl<S: Sink> Pipeline<S> {
    pub fn push_file(&mut self, file: &File, left_out: LeftOut<'_>) -> Result<()> {
        let dictionaries = dictionaries_of(file, &mut self.context());
        self.push(&dictionaries.map_err(file.0.named())?, 0)?;
        let mut scan = file.scan().threads(self.options().thread_count());
        if let Some(budget) = self.options().budget_in_force() {
            scan = scan.budget(budget);
        }
        let stripes = stripes_of(file);
        let most_rows = self.options().sizes.most_kept_rows();
        // Another writer's statistics may be loose, and its chunks have no checksums to show that they are sound.
        let can_copy = file.has_checksums()
            && file.dtype() == self.dtype()
            && file.schema()?.fields() == self.schema().fields()
            && stripes.iter().all(|stripe| stripe.len() <= most_rows);
        if can_copy {
            self.push_stripes(file, stripes, scan, left_out)
        } else {
            self.push_batches(scan, left_out)
        }
    }

    fn push_batches(&mut self, scan: Scan, left_out: LeftOut<'_>) -> Result<()> {
        let mut start = 0;
        let mut batches = scan.batches()?;
        while let Some(mut batch) = self.next_batch(&mut batches)? {
            let rows = start..start + batch.num_rows();
            start = rows.end;
            if let Some(staying) = left_out.staying(rows) {
                batch = filter_record_batch(&batch, &BooleanArray::from(staying))?;
            }
            self.push(&batch, 0)?;
        }
        Ok(())
    }

    fn push_stripes(
        &mut self,
        file: &File,
        stripes: Vec<Range<usize>>,
        scan: Scan,
        left_out: LeftOut<'_>,
    ) -> Result<()> {
        let fields = file.0.footer.table.fields();
        // A scan cuts its batches wherever a segment of any column ends, so a stripe may come in several.
        let mut batches = scan.batch_rows(usize::MAX).arrays()?;
        let mut rows_read = 0;
        for rows in stripes {
            let mut pieces = vec![Vec::new(); fields.len()];
            while rows_read < rows.end
                && let Some((batch_rows, columns)) = self.next_batch(&mut batches)?
            {
                rows_read += batch_rows;
                for (pieces, column) in pieces.iter_mut().zip(columns) {
                    pieces.push(column);
                }
            }
            let mut columns = Vec::with_capacity(fields.len());
            for (field, pieces) in fields.iter().zip(pieces) {
                columns.push(Array::chunked(field.dtype.clone(), pieces)?);
            }
            self.push_copy(file, &columns, rows, left_out)?;
        }
        Ok(())
    }

    /// Adds `columns`, which are all of these `rows` of `file`, less those that are left out.
    fn push_copy(
        &mut self,
        file: &File,
        columns: &[Array],
        rows: Range<usize>,
        left_out: LeftOut<'_>,
    ) -> Result<()> {
        let copied = CopiedFile {
            table: &file.0.footer.table,
            segments: &BlockingSegments(&file.0),
        };
        let mut first_row = rows.start;
        for mut stripe in self.cut_encoded(columns, rows.len())? {
            let learned = stripe.learn_from(copied, first_row, &mut self.context());
            learned.map_err(file.0.named())?;
            let span = first_row..first_row + stripe.rows();
            first_row = span.end;
            if let Some(staying) = left_out.staying(span) {
                stripe.select(&Rows::from(0..staying.len()).filter(&staying))?;
            }
            self.push_encoded(stripe)?;
        }
        Ok(())
    }
}
