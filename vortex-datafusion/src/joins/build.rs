//! Rows of the build side, held with their index.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::common::{JoinType, Result, resources_err};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder, Time};
use vortex_array::filter::IntegerBitmap;

use super::index::{KeyIndex, Pairs};
use super::key_filter::KeyFilter;
use super::keys::Keys;
use super::shape::JoinShape;

/// For each row, the bitmap that indexes a key may have this many bits, within the bounds below.
const BITS_PER_ROW: u64 = 256;
/// One that also filters a scan earns more.
const FILTER_BITS_PER_ROW: u64 = 2048;
/// Where that is too few for every value, or the pool refuses them, a coarse bitmap still filters the scan.
const COARSE_BITS_PER_ROW: u64 = 32;
const ALWAYS_AFFORDABLE_BITS: u64 = 1 << 18;
const MOST_BITS: u64 = 1 << 30;

/// What `EXPLAIN ANALYZE` shows of the build side.
#[derive(Clone)]
pub struct BuildMetrics {
    rows: Count,
    dense_indexes: Count,
    hashed_indexes: Count,
    time: Time,
}

impl BuildMetrics {
    pub fn new(metrics: &ExecutionPlanMetricsSet, partition: usize) -> Self {
        let counter = |name| MetricBuilder::new(metrics).counter(name, partition);
        Self {
            rows: counter("build_rows"),
            dense_indexes: counter("dense_indexes"),
            hashed_indexes: counter("hashed_indexes"),
            time: MetricBuilder::new(metrics).subset_time("build_time", partition),
        }
    }
}

/// Batches on their way to being a [`BuildSide`].
pub struct BuildRows {
    batches: Vec<RecordBatch>,
    pub rows: usize,
    memory: RecordBatchMemoryCounter,
    reservation: MemoryReservation,
}

impl BuildRows {
    pub fn new(reservation: MemoryReservation) -> Self {
        Self {
            batches: Vec::new(),
            rows: 0,
            memory: RecordBatchMemoryCounter::new(),
            reservation,
        }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.reservation.try_grow(self.memory.count_batch(&batch))?;
        self.rows += batch.num_rows();
        if self.rows > KeyIndex::MAX_ROWS {
            return resources_err!(
                "a join has too many rows to hold: turn vortex.dense_joins and vortex.sorted_joins off"
            );
        }
        self.batches.push(batch);
        Ok(())
    }

    /// Indexes the rows, and sends the keys at the positions in `key_filters` to those filters.
    pub fn index(
        self,
        shape: Arc<JoinShape>,
        key_filters: &[(usize, Arc<KeyFilter>)],
        metrics: &BuildMetrics,
    ) -> Result<BuildSide> {
        let _timer = metrics.time.timer();
        let Self {
            batches,
            rows,
            reservation,
            ..
        } = self;
        let marks = if shape.ends_with_build_rows() {
            rows
        } else {
            0
        };
        let key_bytes = rows * shape.build_keys.len() * size_of::<i64>();
        reservation.try_grow(key_bytes + KeyIndex::bytes_for(rows) + marks)?;
        let batch = concat_batches(&shape.build_schema, &batches)?;
        drop(batches);

        let keys = Keys::of(&shape.build_keys, &batch)?;
        let mut exact_bitmaps = Vec::new();
        for (key, expr) in shape.build_keys.iter().enumerate() {
            let filter = key_filters.iter().find(|(position, _)| *position == key);
            let bitmap = bitmap_of(&keys, key, filter.is_some(), &reservation)?;
            if let Some((_, filter)) = filter {
                // A scan tests values, and not the bits that stand for the greatest unsigned ones here.
                let is_unsigned = expr.data_type(&shape.build_schema)? == DataType::UInt64;
                let are_values = !is_unsigned || *keys.range(key).start() >= 0;
                filter.set(bitmap.clone().filter(|_| are_values));
            }
            exact_bitmaps.extend(bitmap.filter(|set| set.is_exact()).map(|set| (key, set)));
        }
        let index = KeyIndex::new(&keys, exact_bitmaps);
        metrics.rows.add(rows);
        match index.dense_key() {
            Some(_) => metrics.dense_indexes.add(1),
            None => metrics.hashed_indexes.add(1),
        }
        Ok(BuildSide {
            shape,
            batch,
            keys,
            index,
            has_partner: (0..marks).map(|_| AtomicBool::new(false)).collect(),
            _reservation: reservation,
        })
    }
}

/// The values of one key, if a bitmap of them is worth its memory.
fn bitmap_of(
    keys: &Keys,
    key: usize,
    filters_a_scan: bool,
    reservation: &MemoryReservation,
) -> Result<Option<Arc<IntegerBitmap>>> {
    // A word of 64 bits comes with a rank of 32.
    let bytes_for = |bits: u64| (bits / 8 * 3 / 2) as usize;
    let for_all_rows =
        |bits: u64| (keys.rows() as u64 * bits).clamp(ALWAYS_AFFORDABLE_BITS, MOST_BITS);
    let affordable = for_all_rows(match filters_a_scan {
        true => FILTER_BITS_PER_ROW,
        false => BITS_PER_ROW,
    });
    let range = keys.range(key);
    let mut bits = range.end().abs_diff(*range.start()).saturating_add(1);
    if bits > affordable || reservation.try_grow(bytes_for(bits)).is_err() {
        if !filters_a_scan {
            return Ok(None);
        }
        bits = bits.min(for_all_rows(COARSE_BITS_PER_ROW));
        reservation.try_grow(bytes_for(bits))?;
    }
    let bitmap = IntegerBitmap::new(keys.values(key), range, bits);
    Ok(Some(Arc::new(bitmap)))
}

pub struct BuildSide {
    pub shape: Arc<JoinShape>,
    pub batch: RecordBatch,
    pub keys: Keys,
    pub index: KeyIndex,
    /// For each row, if the join ends with build rows.
    has_partner: Vec<AtomicBool>,
    _reservation: MemoryReservation,
}

impl BuildSide {
    /// Whether it is enough to look at the first row of a bucket, since only the existence of a partner matters and
    /// all the rows of a bucket have the same.
    pub fn first_row_stands_for_bucket(&self) -> bool {
        let has_one_dense_key = self.keys.columns.len() == 1 && self.index.dense_key().is_some();
        has_one_dense_key && self.shape.filter.is_none() && !self.shape.gives_pairs()
    }

    pub fn note_partners(&self, pairs: &Pairs) {
        if !self.shape.ends_with_build_rows() {
            return;
        }
        for &row in &pairs.build {
            // A line of the cache that is only read stays with every core.
            let mark = &self.has_partner[row as usize];
            if !mark.load(Relaxed) {
                mark.store(true, Relaxed);
            }
        }
    }

    /// The rows with which the join ends. Every probe row has been seen.
    pub fn last_rows(&self) -> Vec<u32> {
        if self.first_row_stands_for_bucket() {
            let own = self
                .index
                .first_candidates(&mut self.index.search(&self.keys));
            for (&first, &row) in own.build.iter().zip(&own.probe) {
                let found = self.has_partner[first as usize].load(Relaxed);
                self.has_partner[row as usize].store(found, Relaxed);
            }
        }
        let wanted = self.shape.kind == JoinType::LeftSemi;
        let rows = (0..).zip(&self.has_partner);
        rows.filter(|(_, mark)| mark.load(Relaxed) == wanted)
            .map(|(row, _)| row)
            .collect()
    }
}
