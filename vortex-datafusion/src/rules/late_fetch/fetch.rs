//! Reading one scan's deferred columns, for the rows whose ids have come through.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array, new_null_array};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_expr::projection::ProjectionExprs;
use futures::{StreamExt, TryStreamExt};

use crate::opener::Opener;
use crate::row_ids;
use crate::source::VortexSource;
use crate::util::{engine_error, spawned};

/// A store answers this many about as soon as one.
const PARTS_AT_ONCE: usize = 16;

pub struct Fetch {
    /// The scan of just those columns, with no filter and no limit.
    source: VortexSource,
    config: FileScanConfig,
    /// By their numbers. Each names the version of the file that the ids are from.
    parts: Vec<PartitionedFile>,
    /// Where the columns go in the top-k's result. Until then, the first has the ids.
    pub positions: Vec<usize>,
}

/// The winners that are in one part.
#[derive(Default)]
struct Winners {
    in_file: Vec<usize>,
    in_result: Vec<usize>,
}

impl Fetch {
    pub fn new(
        config: &FileScanConfig,
        source: &VortexSource,
        parts: Vec<PartitionedFile>,
        projection: ProjectionExprs,
        positions: Vec<usize>,
    ) -> Self {
        let source = VortexSource {
            projection,
            exact: Vec::new(),
            hints: Vec::new(),
            key_filters: Vec::new(),
            key_ranges: None,
            ..source.clone()
        };
        let mut config = config.clone();
        config.limit = None;
        Self {
            source,
            config,
            parts,
            positions,
        }
    }

    pub fn opener(&self, partition: usize, context: &TaskContext) -> Result<Opener> {
        let url = &self.config.object_store_url;
        let store = context.runtime_env().object_store(url)?;
        let source = self.source.clone();
        Ok(Opener::new(source, store, &self.config, partition))
    }

    /// The columns for the rows with these `ids`, in a result with this `schema`. An outer join gives null ids.
    pub async fn columns(
        &self,
        opener: &Opener,
        ids: &UInt64Array,
        schema: &Schema,
        memory: &Arc<MemoryReservation>,
    ) -> Result<Vec<ArrayRef>> {
        let mut takes = Vec::new();
        let mut in_result = Vec::new();
        for (number, winners) in winners_by_part(ids) {
            let part = self.parts[number].clone();
            takes.push(take(opener.clone(), part, winners.in_file, memory.clone()));
            in_result.extend(winners.in_result);
        }
        let taken = futures::stream::iter(takes).map(spawned);
        let batches: Vec<RecordBatch> = taken.buffered(PARTS_AT_ONCE).try_concat().await?;

        // A row without an id gets the null that follows the last batch.
        let mut places = vec![(batches.len(), 0); ids.len()];
        let mut in_result = in_result.into_iter();
        for (number, batch) in batches.iter().enumerate() {
            for (row, slot) in (0..batch.num_rows()).zip(&mut in_result) {
                places[slot] = (number, row);
            }
        }
        let mut columns = Vec::with_capacity(self.positions.len());
        for (index, &position) in self.positions.iter().enumerate() {
            let mut pieces: Vec<&dyn Array> = Vec::new();
            pieces.extend(batches.iter().map(|batch| batch.column(index).as_ref()));
            let null;
            if ids.null_count() > 0 {
                null = new_null_array(schema.field(position).data_type(), 1);
                pieces.push(&null);
            }
            memory.try_grow(pieces.iter().map(|piece| size_of_copy(*piece)).sum())?;
            columns.push(interleave(&pieces, &places)?);
        }
        Ok(columns)
    }
}

fn winners_by_part(ids: &UInt64Array) -> BTreeMap<usize, Winners> {
    let mut by_part = BTreeMap::<usize, Winners>::new();
    for (slot, id) in ids.iter().enumerate() {
        let Some(id) = id else { continue };
        let (part, position) = row_ids::split(id);
        let winners = by_part.entry(part).or_default();
        winners.in_file.push(position);
        winners.in_result.push(slot);
    }
    by_part
}

/// The `rows` of a part's file, in that order.
async fn take(
    opener: Opener,
    part: PartitionedFile,
    rows: Vec<usize>,
    memory: Arc<MemoryReservation>,
) -> Result<Vec<RecordBatch>> {
    // It holds the scan's counts, and reports them when it is dropped.
    let planned = opener.plan(&part).await?;
    let mut stream = planned.scan.take(&rows).stream().map_err(engine_error)?;
    let mut batches = Vec::new();
    while let Some(batch) = stream.try_next().await.map_err(engine_error)? {
        let batch = planned.steps.finish(batch)?;
        memory.try_grow(batch.get_array_memory_size())?;
        batches.push(batch);
    }
    Ok(batches)
}

fn size_of_copy(array: &dyn Array) -> usize {
    let of_own_rows = array.to_data().get_slice_memory_size();
    of_own_rows.unwrap_or_else(|_| array.get_array_memory_size())
}
