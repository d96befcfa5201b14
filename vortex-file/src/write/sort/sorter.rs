//! Sorting record batches.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use vortex_array::arrow::{Importer, Shapes};
use vortex_array::{Array, Context, Registry, Result, ensure};

use super::columns::{ColumnSorter, SortedCuts};
use crate::runtime::process::ProcessBound;
use crate::write::export::for_each_batch;
use crate::write::inputs::{InputTracker, parts_of};
use crate::write::options::WriteOptions;
use crate::write::sort_key::SortKey;

/// Sorts any number of rows, in bounded memory. Equal rows keep their order.
///
/// Nulls come last. The two zeros are equal, and NaNs are equal and above all numbers. Text and bytes compare as
/// unsigned bytes, and dictionaries by their values. Lists, structs and intervals of several units cannot be keys.
///
/// It keeps 1 GiB of rows in memory, or less under a budget. The others go to a file in the system's temporary folder.
///
/// ```
/// use vortex_file::arrow_array::record_batch;
/// use vortex_file::{Sorter, WriteOptions};
///
/// let flights = record_batch!(("origin", Utf8, ["LGA", "JFK", "JFK"]), ("delay", Int32, [9, 4, 75]))?;
/// let keys = ["origin".into(), "delay desc".into()];
/// let mut sorter = Sorter::new(flights.schema(), &keys, &WriteOptions::default())?;
/// sorter.push(&flights)?;
/// let sorted = record_batch!(("origin", Utf8, ["JFK", "JFK", "LGA"]), ("delay", Int32, [75, 4, 9]))?;
/// assert_eq!(sorter.finish()?.next().transpose()?, Some(sorted));
/// # Ok::<(), vortex_file::Error>(())
/// ```
pub struct Sorter {
    intake: ProcessBound<Intake>,
    registry: Arc<Registry>,
    has_failed: bool,
}

struct Intake {
    importer: Importer,
    inputs: InputTracker,
    part_rows: usize,
    sorter: ColumnSorter,
    cx: Context,
}

impl Sorter {
    /// For rows of `schema`. Of the options it uses the session, the threads, the budget, the registry and the
    /// interrupt. Without keys, rows keep their order.
    pub fn new(schema: SchemaRef, keys: &[SortKey], options: &WriteOptions) -> Result<Self> {
        ensure!(
            !schema.fields().is_empty(),
            Invalid,
            "rows without columns cannot be sorted"
        );
        let importer = Importer::new(&schema, &options.registry)?;
        let intake = Intake {
            sorter: ColumnSorter::new(&schema, importer.dtype(), keys, options)?,
            importer,
            inputs: InputTracker::default(),
            part_rows: options.sizes.stripe_rows,
            cx: options.context(),
        };
        Ok(Self {
            intake: ProcessBound::new(intake),
            registry: options.registry.clone(),
            has_failed: false,
        })
    }

    fn check_is_sound(&self) -> Result<()> {
        ensure!(!self.has_failed, Invalid, "an earlier push failed");
        Ok(())
    }

    /// Adds rows. Their fields match the sorter's by name, and are cast where that changes no value. After an error
    /// the sort cannot be finished.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.push_slice(batch, 0)
    }

    /// [`Sorter::push`] for a batch that keeps `held_bytes` alive, as in [`Writer::write_slice`](crate::Writer::write_slice).
    pub fn push_slice(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        self.check_is_sound()?;
        self.has_failed = true;
        self.intake.get_mut()?.push(batch, held_bytes)?;
        self.has_failed = false;
        Ok(())
    }

    /// The size of the rows that are in memory.
    pub fn bytes(&self) -> usize {
        self.intake.get().map_or(0, |intake| intake.sorter.bytes())
    }

    /// All the rows, in order.
    pub fn finish(self) -> Result<SortedBatches> {
        self.check_is_sound()?;
        let Intake {
            importer, sorter, ..
        } = self.intake.into_inner()?;
        let hints = Some(importer.hints()?.into());
        let shapes = Shapes::new(importer.dtype().clone(), hints, self.registry)?;
        let schema = shapes.schema()?;
        let cuts = sorter.finish(move |columns| to_batches(&columns, &shapes))?;
        Ok(SortedBatches {
            schema,
            cuts: Some(ProcessBound::new(cuts)),
            ready: Vec::new().into_iter(),
        })
    }
}

impl Intake {
    fn push(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        let cost = self.inputs.next(batch, held_bytes);
        for part in parts_of(batch, self.part_rows) {
            let cx = &mut self.cx.sibling();
            let columns = self.importer.import(&part, cx)?;
            let should_copy = |rows, bytes| cost.should_copy(rows, bytes);
            self.sorter.push(&columns, part.num_rows(), &should_copy)?;
        }
        self.inputs.done(batch, cost);
        Ok(())
    }
}

fn to_batches(columns: &[Array], shapes: &Shapes) -> Result<Vec<RecordBatch>> {
    let rows = columns.first().map_or(0, Array::len);
    let mut batches = Vec::new();
    for_each_batch(columns, rows, rows, shapes, &Context::default(), |batch| {
        batches.push(batch);
        Ok(())
    })?;
    Ok(batches)
}

/// The result of a [`Sorter`]. It ends after its first error, and dropping it stops the work.
pub struct SortedBatches {
    schema: SchemaRef,
    /// It is gone once it has ended.
    cuts: Option<ProcessBound<SortedCuts<Vec<RecordBatch>>>>,
    ready: std::vec::IntoIter<RecordBatch>,
}

impl SortedBatches {
    /// The schema of every batch. It is the sorter's, but that a dictionary has wider keys if its values need them.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Iterator for SortedBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.len() == 0 {
            let mut cuts = self.cuts.take()?;
            match cuts.get_mut().and_then(SortedCuts::next_cut).transpose()? {
                Ok(batches) => self.ready = batches.into_iter(),
                Err(error) => return Some(Err(error)),
            }
            self.cuts = Some(cuts);
        }
        self.ready.next().map(Ok)
    }
}
