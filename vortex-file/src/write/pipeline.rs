//! The way of a writer's rows. They are imported, perhaps sorted, wait for their stripe to fill, and then go through
//! the queue of jobs into the sink.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use vortex_array::arrow::Importer;
use vortex_array::{Array, Context, Result};
use vortex_layout::write::{ShouldCopy, Stripes};

use super::inputs::{InputTracker, parts_of};
use super::jobs::{JobQueue, JobSetup};
use super::options::WriteOptions;
use super::sink::Sink;
use super::sort::ColumnSorter;
use crate::footer::FooterDraft;
use crate::runtime::threads::Pool;

pub struct Pipeline<S> {
    importer: Importer,
    inputs: InputTracker,
    /// In a sorted file, it has all the rows until the end.
    sorter: Option<ColumnSorter>,
    stripes: Stripes,
    stripe_rows: usize,
    jobs: JobQueue<S>,
    pool: Pool,
    threads: usize,
    /// The charge for the rows that wait in `stripes`.
    waiting_charge: Context,
}

impl<S: Sink> Pipeline<S> {
    pub fn new(sink: S, schema: &SchemaRef, options: WriteOptions) -> Result<Self> {
        let importer = Importer::new(schema, &options.registry)?;
        let dtype = importer.dtype().clone();
        // A type that is too deep fails here, and not after all its rows.
        dtype.to_flatbuffer()?;
        let sorter = match &options.sort_by[..] {
            [] => None,
            keys => Some(ColumnSorter::new(schema, &dtype, keys, &options)?),
        };
        let cx = options.context();
        let threads = options.thread_count();
        let pool = options.session.pool().clone();
        Ok(Self {
            importer,
            inputs: InputTracker::default(),
            sorter,
            stripes: Stripes::new(&dtype, options.sizes),
            stripe_rows: options.sizes.stripe_rows,
            jobs: JobQueue::new(
                sink,
                JobSetup {
                    dtype,
                    compressor: options.compressor,
                    pool: pool.clone(),
                    threads,
                    zone_rows: options.sizes.zone_rows,
                    cx: cx.sibling(),
                },
            ),
            pool,
            threads,
            waiting_charge: cx,
        })
    }

    pub fn stripe_rows(&self) -> usize {
        self.stripe_rows
    }

    pub fn bytes(&self) -> u64 {
        self.jobs.output.len()
    }

    pub fn push(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        let cost = self.inputs.next(batch, held_bytes);
        for part in parts_of(batch, self.stripe_rows) {
            let (columns, cx) = self.jobs.with_room(|| {
                let mut cx = self.waiting_charge.sibling();
                Ok((self.importer.import(&part, &mut cx)?, cx))
            })?;
            let should_copy = |rows, bytes| cost.should_copy(rows, bytes);
            self.push_columns(&columns, part.num_rows(), &should_copy, &cx)?;
        }
        self.inputs.done(batch, cost);
        self.charge_for_waiting_rows()
    }

    /// Adds the `rows` rows of `columns`, which have the stored types.
    fn push_columns(
        &mut self,
        columns: &[Array],
        rows: usize,
        should_copy: ShouldCopy<'_>,
        cx: &Context,
    ) -> Result<()> {
        if let Some(sorter) = &mut self.sorter {
            return sorter.push(columns, rows, should_copy);
        }
        let mut done = 0;
        while done < rows {
            done += self.jobs.with_room(|| {
                self.stripes.push(
                    columns,
                    done..rows,
                    should_copy,
                    &|count, work| self.pool.parallel_for(self.threads, count, work),
                    cx,
                )
            })?;
            self.stripes
                .cut_full(cx, &mut |stripe| self.jobs.submit_stripe(stripe))?;
        }
        Ok(())
    }

    fn charge_for_waiting_rows(&mut self) -> Result<()> {
        // Dropping the old context releases its charge.
        self.waiting_charge = self.waiting_charge.sibling();
        let bytes = self.stripes.waiting_bytes();
        self.jobs.with_room(|| self.waiting_charge.charge(bytes))
    }

    fn push_sorted(&mut self, sorter: ColumnSorter) -> Result<()> {
        let mut cuts = sorter.finish(Ok)?;
        while let Some(columns) = cuts.next_cut()? {
            let rows = columns.first().map_or(0, Array::len);
            let cx = self.waiting_charge.sibling();
            self.push_columns(&columns, rows, &|_, _| false, &cx)?;
            self.charge_for_waiting_rows()?;
        }
        Ok(())
    }

    pub fn finish(mut self, metadata: BTreeMap<String, String>) -> Result<S> {
        if let Some(sorter) = self.sorter.take() {
            self.push_sorted(sorter)?;
        }
        // The jobs charge for these rows from here on.
        let cx = self.waiting_charge.sibling();
        drop(self.waiting_charge);
        self.stripes
            .finish(&mut |stripe| self.jobs.submit_stripe(stripe))?;
        self.jobs.drain()?;
        let mut output = self.jobs.output;
        let (layout, statistics) = self.jobs.assembler.finish(
            self.stripes.rows(),
            &mut |segment| output.store(segment),
            &|count, work| self.pool.parallel_for(self.threads, count, work),
            &cx,
        )?;
        let draft = FooterDraft {
            checksums: output.store_checksums()?,
            dtype: self.importer.dtype(),
            layout,
            statistics,
            array_ids: &output.array_ids,
            segments: &output.segments,
            hints: self.importer.hints()?,
            metadata,
        };
        let footer = draft.into_bytes()?;
        output.finish(&footer)
    }
}
