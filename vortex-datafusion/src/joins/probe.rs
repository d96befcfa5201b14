//! Joining one batch of probe rows to the build rows that are held.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, UInt32Builder, new_null_array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::{JoinSide, JoinType, Result};
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};

use super::build::BuildSide;
use super::index::{Pairs, Search};
use super::keys::Keys;

/// Some rows of one side of the join.
enum Picked<'a> {
    /// Those at these positions. Where a position is null, so is the row.
    At(&'a RecordBatch, UInt32Array),
    All(&'a RecordBatch),
    Nulls,
}

impl<'a> Picked<'a> {
    fn at(batch: &'a RecordBatch, rows: Vec<u32>) -> Self {
        let is_in_place = |(place, &row): (u32, &u32)| place == row;
        if rows.len() == batch.num_rows() && (0..).zip(&rows).all(is_in_place) {
            return Self::All(batch);
        }
        Self::At(batch, rows.into())
    }
}

/// A batch of `rows` rows, with these columns of the build side and of the probe side.
fn gather(
    schema: &SchemaRef,
    columns: &[ColumnIndex],
    [build, probe]: [Picked<'_>; 2],
    rows: usize,
) -> Result<RecordBatch> {
    let mut arrays: Vec<ArrayRef> = Vec::with_capacity(columns.len());
    for (column, field) in columns.iter().zip(schema.fields()) {
        let side = match column.side {
            JoinSide::Left => &build,
            _ => &probe,
        };
        arrays.push(match side {
            Picked::At(batch, positions) if positions.null_count() < rows => {
                take(batch.column(column.index), positions, None)?
            }
            Picked::All(batch) => batch.column(column.index).clone(),
            _ => new_null_array(field.data_type(), rows),
        });
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        arrays,
        &options,
    )?)
}

/// The result's rows for build rows that are given alone.
pub fn build_rows_alone(build: &BuildSide, rows: &[u32]) -> Result<RecordBatch> {
    let sides = [Picked::at(&build.batch, rows.to_vec()), Picked::Nulls];
    gather(&build.shape.schema, &build.shape.outputs, sides, rows.len())
}

/// Gives the result's rows for one batch, in the order of its rows.
pub struct Probe {
    build: Arc<BuildSide>,
    batch: RecordBatch,
    keys: Keys,
    search: Search,
    /// The rows before this one are known to have a partner, or to have none.
    judged: usize,
}

impl Probe {
    pub fn new(build: Arc<BuildSide>, batch: RecordBatch) -> Result<Self> {
        let keys = Keys::of(&build.shape.probe_keys, &batch)?;
        Ok(Self {
            search: build.index.search(&keys),
            build,
            batch,
            keys,
            judged: 0,
        })
    }

    pub fn is_done(&self) -> bool {
        self.search.is_done()
    }

    /// The result's rows, if any, for about the next `limit` candidates.
    pub fn step(&mut self, limit: usize) -> Result<Option<RecordBatch>> {
        let pairs = self.next_pairs(limit)?;
        let build = self.build.clone();
        build.note_partners(&pairs);
        let (build_rows, probe_rows) = match build.shape.kind {
            JoinType::Inner | JoinType::Left => {
                (Picked::at(&build.batch, pairs.build), pairs.probe)
            }
            JoinType::Right | JoinType::Full => {
                let (build_rows, probe_rows) = self.with_lone_rows(&pairs);
                (Picked::At(&build.batch, build_rows), probe_rows)
            }
            JoinType::RightSemi => (Picked::Nulls, self.rows_with_partners(pairs.probe)),
            JoinType::RightAnti => (Picked::Nulls, self.lone_rows(&pairs.probe)),
            // The others give only build rows, at the end.
            _ => return Ok(None),
        };
        let rows = probe_rows.len();
        if rows == 0 {
            return Ok(None);
        }
        let sides = [build_rows, Picked::at(&self.batch, probe_rows)];
        gather(&build.shape.schema, &build.shape.outputs, sides, rows).map(Some)
    }

    fn next_pairs(&mut self, limit: usize) -> Result<Pairs> {
        let build = &*self.build;
        if build.first_row_stands_for_bucket() {
            return Ok(build.index.first_candidates(&mut self.search));
        }
        let mut pairs = build.index.candidates(&mut self.search, limit);
        let keys = build.keys.columns.iter().zip(&self.keys.columns);
        for (key, (of_build, of_probe)) in keys.enumerate() {
            if build.index.dense_key() != Some(key) {
                pairs.retain(|_, build, probe| of_build[build] == of_probe[probe]);
            }
        }
        if let Some(filter) = &build.shape.filter
            && !pairs.build.is_empty()
        {
            self.apply(filter, &mut pairs)?;
        }
        Ok(pairs)
    }

    fn apply(&self, filter: &JoinFilter, pairs: &mut Pairs) -> Result<()> {
        let rows = pairs.build.len();
        let sides = [
            Picked::at(&self.build.batch, pairs.build.clone()),
            Picked::at(&self.batch, pairs.probe.clone()),
        ];
        let inputs = gather(filter.schema(), filter.column_indices(), sides, rows)?;
        let passing = filter.expression().evaluate(&inputs)?.into_array(rows)?;
        let passing = as_boolean_array(&passing)?;
        let is_true = match passing.nulls() {
            Some(nulls) => passing.values() & nulls.inner(),
            None => passing.values().clone(),
        };
        pairs.retain(|position, _, _| is_true.value(position));
        Ok(())
    }

    /// The rows that had not been judged before `row`, which has a partner. They have none.
    fn lone_before(&mut self, row: u32) -> std::ops::Range<u32> {
        let lone = self.judged as u32..row;
        self.judged = row as usize + 1;
        lone
    }

    /// The rows after the last with a partner, as far as all their candidates have been listed.
    fn lone_at_end(&mut self) -> std::ops::Range<u32> {
        let lone = self.judged as u32..self.search.row as u32;
        self.judged = self.judged.max(self.search.row);
        lone
    }

    fn rows_with_partners(&mut self, mut matched: Vec<u32>) -> Vec<u32> {
        matched.retain(|&row| {
            let is_new = row as usize >= self.judged;
            self.judged = row as usize + 1;
            is_new
        });
        matched
    }

    fn lone_rows(&mut self, matched: &[u32]) -> Vec<u32> {
        let mut lone = Vec::new();
        for &row in matched {
            lone.extend(self.lone_before(row));
        }
        lone.extend(self.lone_at_end());
        lone
    }

    /// The build rows and the probe rows of `pairs`, with each lone probe row in its place beside a null.
    fn with_lone_rows(&mut self, pairs: &Pairs) -> (UInt32Array, Vec<u32>) {
        let mut build_rows = UInt32Builder::with_capacity(pairs.build.len());
        let mut probe_rows = Vec::with_capacity(pairs.build.len());
        for (&build_row, &probe_row) in pairs.build.iter().zip(&pairs.probe) {
            for lone in self.lone_before(probe_row) {
                build_rows.append_null();
                probe_rows.push(lone);
            }
            build_rows.append_value(build_row);
            probe_rows.push(probe_row);
        }
        for lone in self.lone_at_end() {
            build_rows.append_null();
            probe_rows.push(lone);
        }
        (build_rows.finish(), probe_rows)
    }
}
