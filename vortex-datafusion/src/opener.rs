//! Running a scan's plan on one file, which a dataset presents with the table's columns.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpenFuture, FileOpener, FileScanConfig};
use datafusion::physical_plan::metrics::{Count, MetricBuilder};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::ObjectStore;
use vortex_dataset::Dataset;
use vortex_file::{File, Metrics, Scan, Scannable, ZONE_ROWS};

use crate::budget::budget;
use crate::files::{dataset_of_part, open_all};
use crate::row_ids::PartNumber;
use crate::source::VortexSource;
use crate::steps::ScanSteps;
use crate::util::engine_error;

/// A filter leaves few rows, so it is given this many batches at once.
const BATCHES_FILTERED_AT_ONCE: usize = 8;

type Counter = fn(&Metrics) -> &AtomicU64;

/// What `EXPLAIN ANALYZE` shows.
const COUNTERS: [(&str, Counter); 5] = [
    ("bytes_read", |metrics| &metrics.bytes_read),
    ("zones_pruned", |metrics| &metrics.zones_pruned),
    ("rows_pruned", |metrics| &metrics.rows_pruned),
    ("rows_filtered", |metrics| &metrics.rows_filtered),
    ("values_scanned", |metrics| &metrics.values_scanned),
];

/// Opens the files of one of the engine's partitions.
#[derive(Clone)]
pub struct Opener {
    source: Arc<VortexSource>,
    store: Arc<dyn ObjectStore>,
    limit: Option<usize>,
    partition: usize,
    counts: [Count; COUNTERS.len()],
    /// They are worked out for the first file, and hold for all.
    steps: Arc<OnceLock<Arc<ScanSteps>>>,
}

/// A scan of one file, and what is left for the engine's kernels to do with its batches.
pub struct FileScan {
    pub scan: Scan,
    pub steps: Arc<ScanSteps>,
    /// Its share of the file.
    rows: Range<usize>,
    tally: Tally,
}

/// Passes a scan's counts on to the engine.
struct Tally {
    metrics: Arc<Metrics>,
    counts: [Count; COUNTERS.len()],
}

impl Tally {
    fn flush(&self) {
        for ((_, counter), count) in COUNTERS.iter().zip(&self.counts) {
            count.add(counter(&self.metrics).swap(0, Relaxed) as usize);
        }
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.flush();
    }
}

/// The engine shares a file out by ranges of bytes. They stand for the same shares of the rows, so together they have
/// each row once.
fn rows_of(part: &PartitionedFile, file: &File) -> Range<usize> {
    let Some(bytes) = &part.range else {
        return 0..file.rows();
    };
    let row_at = |byte: i64| {
        let row = (file.rows() as u128 * byte as u128 / u128::from(file.size())) as usize;
        row.next_multiple_of(ZONE_ROWS).min(file.rows())
    };
    row_at(bytes.start)..row_at(bytes.end)
}

impl Opener {
    pub fn new(
        source: VortexSource,
        store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Self {
        let counts =
            COUNTERS.map(|(name, _)| MetricBuilder::new(&source.metrics).counter(name, partition));
        Self {
            source: Arc::new(source),
            store,
            limit: config.limit,
            partition,
            counts,
            steps: Arc::default(),
        }
    }

    fn steps(&self, table: &Dataset) -> Result<Arc<ScanSteps>> {
        if let Some(steps) = self.steps.get() {
            return Ok(steps.clone());
        }
        let source = &self.source;
        let schema = source.schema.table_schema();
        let steps = ScanSteps::new(
            table,
            schema,
            &source.projection,
            &source.exact,
            &source.hints,
        )?;
        Ok(self.steps.get_or_init(|| Arc::new(steps)).clone())
    }

    pub async fn plan(&self, part: &PartitionedFile) -> Result<FileScan> {
        let source = &self.source;
        let dataset = dataset_of_part(&self.store, &source.schema, part).await?;
        let files = open_all(&dataset).await?;
        let steps = self.steps(&dataset)?;
        let tally = Tally {
            metrics: Arc::default(),
            counts: self.counts.clone(),
        };
        let mut batch_rows = source.batch_size;
        if source.filters() {
            batch_rows *= BATCHES_FILTERED_AT_ONCE;
        }
        let rows = rows_of(part, &files[0]);
        let mut scan = dataset
            .scan()
            .range(rows.clone())
            .batch_rows(batch_rows)
            .threads(1)
            .metrics(tally.metrics.clone())
            .budget(budget("VortexScan", &source.pool));
        for (column, filter) in &source.key_filters {
            if let Some(has_partner) = filter.on_column(dataset.dtype(), *column) {
                scan = scan.bound_filter(has_partner);
            }
        }
        if let Some((column, ranges)) = &source.key_ranges {
            let share = ranges.share(self.partition, dataset.dtype(), *column);
            scan = scan.bound_filter(share.await?);
        }
        Ok(FileScan {
            scan: steps.narrow(scan, self.limit),
            steps,
            rows,
            tally,
        })
    }

    pub async fn stream(
        self,
        part: PartitionedFile,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let FileScan {
            scan,
            steps,
            rows,
            tally,
        } = self.plan(&part).await?;
        let batches = match part.extension::<PartNumber>() {
            Some(number) => number.stream(scan, rows)?,
            None => scan
                .stream()
                .map_err(engine_error)?
                .map_err(engine_error)
                .boxed(),
        };
        let batches = batches.map(move |batch| {
            tally.flush();
            steps.finish(batch?)
        });
        Ok(batches.boxed())
    }
}

impl FileOpener for Opener {
    fn open(&self, part: PartitionedFile) -> Result<FileOpenFuture> {
        Ok(self.clone().stream(part).boxed())
    }
}
