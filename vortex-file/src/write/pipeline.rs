//! The way of a writer's rows. They are imported, perhaps sorted, wait for their stripe to fill, and then go through
//! the queue of jobs into the sink. Rows that come encoded may make stripes of their own.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use vortex_array::arrow::Importer;
use vortex_array::{Array, Context, DType, Result};
use vortex_layout::write::{EncodedStripe, ShouldCopy, Stripes};

use super::indexes::IndexBuilders;
use super::inputs::{InputTracker, SMALL_BATCH_ROWS, parts_of};
use super::jobs::{JobQueue, JobSetup};
use super::options::WriteOptions;
use super::sink::Sink;
use super::sort::ColumnSorter;
use crate::footer::FooterDraft;

pub struct Pipeline<S> {
    schema: SchemaRef,
    options: WriteOptions,
    importer: Importer,
    inputs: InputTracker,
    /// In a sorted file, it has all the rows until the end.
    sorter: Option<ColumnSorter>,
    stripes: Stripes,
    /// A small stripe that keeps its encodings unless other rows come to be merged with it. No rows wait beside it.
    lone_stripe: Option<EncodedStripe>,
    jobs: JobQueue<S>,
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
        Ok(Self {
            schema: schema.clone(),
            importer,
            inputs: InputTracker::default(),
            sorter,
            stripes: Stripes::new(&dtype, options.sizes),
            lone_stripe: None,
            jobs: JobQueue::new(
                sink,
                JobSetup {
                    indexes: IndexBuilders::new(&dtype, &options)?,
                    dtype,
                    compressor: options.compressor.clone(),
                    pool: options.session.pool(),
                    threads: options.thread_count(),
                    sizes: options.sizes,
                    cx: cx.sibling(),
                },
            ),
            options,
            waiting_charge: cx,
        })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn dtype(&self) -> &DType {
        self.importer.dtype()
    }

    pub fn options(&self) -> &WriteOptions {
        &self.options
    }

    pub fn context(&self) -> Context {
        self.waiting_charge.sibling()
    }

    pub fn bytes(&self) -> u64 {
        self.jobs.output.len()
    }

    pub fn push(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        let cost = self.inputs.next(batch, held_bytes);
        for part in parts_of(batch, self.options.sizes.stripe_rows) {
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
        if rows > 0
            && let Some(lone) = self.lone_stripe.take()
        {
            self.push_decoded(lone)?;
        }
        let mut done = 0;
        while done < rows {
            done += self.jobs.with_room(|| {
                self.stripes.push(
                    columns,
                    done..rows,
                    should_copy,
                    &|count, work| self.options.parallel_for(count, work),
                    cx,
                )
            })?;
            self.stripes
                .cut_full(cx, &mut |stripe| self.jobs.submit_stripe(stripe))?;
        }
        Ok(())
    }

    /// Adds the `rows` rows of `columns`, which have the stored types, to be compressed anew.
    fn push_stored(
        &mut self,
        columns: &[Array],
        rows: usize,
        should_copy: ShouldCopy<'_>,
    ) -> Result<()> {
        self.push_columns(columns, rows, should_copy, &self.context())?;
        self.charge_for_waiting_rows()
    }

    /// The stripes of `columns`, which have the stored types, for [`Pipeline::push_encoded`].
    pub fn cut_encoded(&mut self, columns: &[Array], rows: usize) -> Result<Vec<EncodedStripe>> {
        let fields = self.importer.dtype().fields().unwrap_or_default();
        self.jobs.with_room(|| {
            let cx = &mut self.waiting_charge.sibling();
            EncodedStripe::cut(fields, columns, rows, self.options.sizes, cx)
        })
    }

    pub fn push_encoded(&mut self, stripe: EncodedStripe) -> Result<()> {
        if stripe.rows() == 0 {
            return Ok(());
        }
        let follows_small_rows = self.lone_stripe.is_some() || self.stripes.has_waiting_rows();
        if self.sorter.is_some() || !stripe.keeps_any() || stripe.is_small() && follows_small_rows {
            return self.push_decoded(stripe);
        }
        if stripe.is_small() {
            self.lone_stripe = Some(stripe);
            return Ok(());
        }
        self.end_stripe()?;
        self.submit_encoded(stripe)
    }

    fn push_decoded(&mut self, stripe: EncodedStripe) -> Result<()> {
        let rows = stripe.rows();
        // Few rows may keep many more alive.
        self.push_stored(&stripe.into_columns()?, rows, &|_, _| {
            rows < SMALL_BATCH_ROWS
        })
    }

    fn submit_encoded(&mut self, stripe: EncodedStripe) -> Result<()> {
        let first_row = self.stripes.rows();
        self.stripes.skip(stripe.rows());
        stripe.submit_jobs(
            first_row,
            &|count, work| self.options.parallel_for(count, work),
            &self.waiting_charge,
            &mut |job| self.jobs.submit(job),
        )
    }

    /// The next batch of a scan that shares the budget. The jobs may hold all of that, so under one they end first.
    pub fn next_batch<T>(
        &mut self,
        scan: &mut impl Iterator<Item = Result<T>>,
    ) -> Result<Option<T>> {
        self.options.interrupt.check()?;
        if self.options.budget_in_force().is_some() {
            self.jobs.drain()?;
        }
        scan.next().transpose()
    }

    /// Starts the jobs of the rows that wait, however few they are.
    fn end_stripe(&mut self) -> Result<()> {
        // The jobs charge for these rows from here on.
        self.waiting_charge = self.context();
        match self.lone_stripe.take() {
            Some(lone) => self.submit_encoded(lone),
            None => self
                .stripes
                .finish(&mut |stripe| self.jobs.submit_stripe(stripe)),
        }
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
            self.push_stored(&columns, rows, &|_, _| false)?;
        }
        Ok(())
    }

    pub fn finish(mut self, metadata: BTreeMap<String, String>) -> Result<S> {
        if let Some(sorter) = self.sorter.take() {
            self.push_sorted(sorter)?;
        }
        self.end_stripe()?;
        self.jobs.drain()?;
        let mut output = self.jobs.output;
        let (layout, mut statistics) = self.jobs.assembler.finish(
            self.stripes.rows(),
            &mut |segment| output.store(segment),
            &|count, work| self.options.parallel_for(count, work),
            &self.waiting_charge,
        )?;
        self.jobs.indexes.finish(&mut statistics, &mut output)?;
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
