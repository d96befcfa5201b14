//! Walking two sorted sides in step. Only a window of the build side is held, which fits the cache.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::buffer::ScalarBuffer;
use datafusion::common::{Result, exec_err};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::{StreamExt, TryStreamExt, stream};
use vortex_codec::vectorized;

use super::build::{BuildMetrics, BuildRows, BuildSide};
use super::keys::widened;
use super::output::{Work, WorkStream};
use super::shape::JoinShape;
use crate::util::EngineExpr;

/// Batches in the order of a key that is never null, from which rows are taken up to a value of that key.
pub struct SortedSide {
    batches: stream::Fuse<SendableRecordBatchStream>,
    key: EngineExpr,
    /// Rows that have been read but not taken, with their keys.
    ahead: Option<(RecordBatch, ScalarBuffer<i64>)>,
    last_key_read: i64,
}

impl SortedSide {
    pub fn new(batches: SendableRecordBatchStream, key: EngineExpr) -> Self {
        Self {
            batches: batches.fuse(),
            key,
            ahead: None,
            last_key_read: i64::MIN,
        }
    }

    /// The keys of the next rows, of which there is at least one.
    pub async fn peek(&mut self) -> Result<Option<&ScalarBuffer<i64>>> {
        while self.ahead.is_none() {
            let Some(batch) = self.batches.try_next().await? else {
                break;
            };
            let keys = widened(&self.key.evaluate(&batch)?.into_array(batch.num_rows())?)?;
            let Some(&last) = keys.last() else {
                continue;
            };
            let neighbours = keys.iter().zip(&keys[1..]);
            let descends = vectorized!(neighbours.fold(false, |any, (a, b)| any | (a > b)));
            if descends || keys[0] < self.last_key_read {
                return exec_err!("{} is not in the order that its files state", self.key);
            }
            self.last_key_read = last;
            self.ahead = Some((batch, keys));
        }
        Ok(self.ahead.as_ref().map(|(_, keys)| keys))
    }

    /// Some of the next rows whose keys are at most `limit`, unless there are no more.
    pub async fn take_up_to(&mut self, limit: i64) -> Result<Option<RecordBatch>> {
        let count = match self.peek().await? {
            Some(keys) => keys.partition_point(|&key| key <= limit),
            None => 0,
        };
        let Some((batch, keys)) = self.ahead.take_if(|_| count > 0) else {
            return Ok(None);
        };
        let rest = keys.len() - count;
        if rest > 0 {
            self.ahead = Some((batch.slice(count, rest), keys.slice(count, rest)));
        }
        Ok(Some(batch.slice(0, count)))
    }
}

/// One partition of a sorted join.
pub struct SortedWalk {
    pub shape: Arc<JoinShape>,
    pub build: SortedSide,
    pub probe: SortedSide,
    pub reservation: MemoryReservation,
    pub metrics: BuildMetrics,
}

/// All the build rows, past those of earlier windows, whose keys are at most `last_key`.
struct Window {
    rows: Arc<BuildSide>,
    last_key: i64,
}

enum Progress {
    BetweenWindows,
    In(Window),
    Done,
}

impl SortedWalk {
    pub fn work(self) -> WorkStream {
        let start = (self, Progress::BetweenWindows);
        let steps = stream::try_unfold(start, |(mut walk, mut progress)| async {
            let work = walk.next(&mut progress).await?;
            Ok(work.map(|work| (work, (walk, progress))))
        });
        steps.boxed()
    }

    async fn next(&mut self, progress: &mut Progress) -> Result<Option<Work>> {
        loop {
            let window = match progress {
                Progress::Done => return Ok(None),
                Progress::In(window) => window,
                Progress::BetweenWindows => {
                    *progress = self.next_window().await?;
                    continue;
                }
            };
            let rows = window.rows.clone();
            if let Some(batch) = self.probe.take_up_to(window.last_key).await? {
                return Ok(Some(Work::Probe(rows, batch)));
            }
            *progress = match window.last_key {
                i64::MAX => Progress::Done,
                _ => Progress::BetweenWindows,
            };
            if self.shape.ends_with_build_rows() {
                return Ok(Some(Work::Finish(rows)));
            }
        }
    }

    /// A batch of build rows, with all the later ones that share its last key.
    async fn next_window(&mut self) -> Result<Progress> {
        let last_key = match self.build.peek().await? {
            Some(keys) => keys[keys.len() - 1],
            // The remaining probe rows meet an empty window.
            None if self.shape.keeps_lone_probe_rows() => i64::MAX,
            None => return Ok(Progress::Done),
        };
        let mut rows = BuildRows::new(self.reservation.new_empty());
        while let Some(batch) = self.build.take_up_to(last_key).await? {
            rows.push(batch)?;
        }
        let rows = Arc::new(rows.index(self.shape.clone(), &[], &self.metrics)?);
        Ok(Progress::In(Window { rows, last_key }))
    }
}
