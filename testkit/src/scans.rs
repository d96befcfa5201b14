//! Whatever is asked of a file gives what Arrow's kernels give on the table that went into it.

use std::fmt::Debug;
use std::sync::Arc;

use arrow_array::{Array, BooleanArray, RecordBatch, Scalar};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use arrow_select::take::{take, take_record_batch};
use rand::prelude::*;
use vortex_file::{MemoryBudget, OpenOptions, Scan, WriteOptions};

use crate::filters::random_condition;
use crate::modes::{CountingBudget, Mode, SlowSource, session};
use crate::properties::{assert_same, cuts, indices};
use crate::tables::random_batch;
use crate::writing::{file_bytes, index_all_columns};

const CONDITIONS_PER_TABLE: usize = 5;

/// [`files_agree_in_mode`] on one thread, in a random mode.
pub fn files_agree_with_arrow(rng: &mut impl Rng) {
    let mut mode = Mode::random(rng);
    if rng.random() {
        mode = mode.with_indexes(rng);
    }
    files_agree_in_mode(rng, &mode);
}

/// Writes a random table in random pieces, and asks random questions of the file. It gives the number of times that
/// a budget refused the write, and the scans.
pub fn files_agree_in_mode(rng: &mut impl Rng, mode: &Mode) -> [usize; 2] {
    let nesting = rng.random_range(0..2);
    let table = random_batch(rng, nesting);
    let pieces: Vec<_> = cuts(rng, table.num_rows())
        .into_iter()
        .map(|rows| table.slice(rows.start, rows.len()))
        .collect();
    let write = |batches: &[RecordBatch], threads, budget: Option<Arc<CountingBudget>>| {
        let mut options = WriteOptions {
            compressor: mode.compressor.clone(),
            session: session(),
            threads,
            budget: budget.map(|budget| budget as Arc<dyn MemoryBudget>),
            sizes: mode.sizes,
            ..WriteOptions::default()
        };
        if mode.has_indexes {
            index_all_columns(&mut options, table.schema_ref()).unwrap();
        }
        file_bytes(batches, options)
    };

    let plainly_written = write(std::slice::from_ref(&table), 1, None);
    let roomy = CountingBudget::new(usize::MAX);
    if mode.has_tight_budget {
        write(&pieces, 1, Some(roomy.clone()));
    }
    let tight = tight_budget(mode, &roomy);
    let bytes = write(&pieces, mode.threads, tight.clone());
    assert!(bytes == plainly_written, "the bytes depend on {mode:?}");
    assert_eq!(tight.as_ref().map_or(0, |budget| budget.used()), 0);

    let options = OpenOptions {
        session: session(),
        ..OpenOptions::default()
    };
    let file = if mode.has_latency {
        options.open_source(SlowSource(bytes.into()), "slow")
    } else {
        options.open_bytes(bytes)
    };
    let file = file.unwrap();
    file.verify().unwrap();
    let scan_refusals = scans_agree_with_arrow(rng, &file.scan(), &table, mode);
    [tight.map_or(0, |budget| budget.refusals()), scan_refusals]
}

/// If the mode wants one: a budget that fits what one thread took of `roomy`, but not several times that.
fn tight_budget(mode: &Mode, roomy: &CountingBudget) -> Option<Arc<CountingBudget>> {
    mode.has_tight_budget
        .then(|| CountingBudget::new(roomy.peak() * 3 / 2))
}

/// Runs scans in one mode, and compares their results.
struct Examiner<'a> {
    mode: &'a Mode,
    refusals: usize,
}

impl Examiner<'_> {
    fn tuned(&self, scan: Scan) -> Scan {
        let scan = scan.threads(self.mode.threads).tuning(self.mode.tuning);
        match self.mode.batch_rows {
            Some(rows) => scan.batch_rows(rows),
            None => scan,
        }
    }

    fn check(&mut self, scan: Scan, expected: &RecordBatch, what: &dyn Debug) {
        let mut scan = self.tuned(scan);
        let roomy = CountingBudget::new(usize::MAX);
        if self.mode.has_tight_budget {
            let alone = scan.clone().threads(1).budget(roomy.clone());
            alone.into_batch().unwrap();
        }
        let tight = tight_budget(self.mode, &roomy);
        if let Some(budget) = &tight {
            scan = scan.budget(budget.clone());
        }
        assert_same_batch(&scan.into_batch().unwrap(), expected, what);
        self.refusals += tight.map_or(0, |budget| budget.refusals());
    }

    /// A host may run the tasks in any order.
    fn check_tasks(&self, rng: &mut impl Rng, scan: Scan, expected: &RecordBatch) {
        let tasks = self.tuned(scan).tasks().unwrap();
        let schema = tasks.schema();
        let mut tasks: Vec<_> = tasks.enumerate().collect();
        tasks.shuffle(rng);
        let mut results: Vec<(usize, Vec<_>)> = tasks
            .into_iter()
            .map(|(number, task)| (number, task.map(Result::unwrap).collect()))
            .collect();
        results.sort_by_key(|(number, _)| *number);
        let batches = results.iter().flat_map(|(_, batches)| batches);
        let found = concat_batches(&schema, batches).unwrap();
        assert_same_batch(&found, expected, &"tasks");
    }

    fn check_lookup(&mut self, rng: &mut impl Rng, whole: &Scan, table: &RecordBatch) {
        let index = rng.random_range(0..table.num_columns());
        let values = table.column(index);
        if !(values.data_type().is_integer() || values.data_type().is_string()) {
            return;
        }
        let keys = take(values, &indices(rng, values.len()).1, None).unwrap();
        let keys = keys.slice(0, keys.len().min(20));
        let mut is_key = vec![false; values.len()];
        for key in 0..keys.len() {
            let equal = arrow_ord::cmp::eq(values, &Scalar::new(keys.slice(key, 1))).unwrap();
            for (is_key, equal) in is_key.iter_mut().zip(&equal) {
                *is_key |= equal == Some(true);
            }
        }
        let expected = filter_record_batch(table, &BooleanArray::from(is_key)).unwrap();
        let name = table.schema_ref().field(index).name();
        self.check(
            whole.clone().lookup([(name, keys.clone())]),
            &expected,
            &keys,
        );
    }
}

#[track_caller]
fn assert_same_batch(found: &RecordBatch, expected: &RecordBatch, what: &dyn Debug) {
    assert_eq!(found.schema(), expected.schema());
    for (found, expected) in found.columns().iter().zip(expected.columns()) {
        assert_same(found, expected, what);
    }
}

/// `whole` gives `table`, also under random filters, ranges, takes, lookups and limits. This gives the number of
/// times that a budget refused.
pub fn scans_agree_with_arrow(
    rng: &mut impl Rng,
    whole: &Scan,
    table: &RecordBatch,
    mode: &Mode,
) -> usize {
    let mut examiner = Examiner { mode, refusals: 0 };
    examiner.check(whole.clone(), table, &"all rows");
    if table.num_rows() == 0 {
        return examiner.refusals;
    }
    examiner.check_lookup(rng, whole, table);
    for _ in 0..CONDITIONS_PER_TABLE {
        let (condition, truth) = random_condition(rng, table, 2);
        let filtered = whole.clone().filter(condition.clone());
        let passing = filter_record_batch(table, &truth).unwrap();
        let count = examiner.tuned(filtered.clone()).count().unwrap();
        assert_eq!(count, passing.num_rows(), "{condition:?}");
        if rng.random() {
            examiner.check(filtered.clone(), &passing, &condition);
        } else {
            examiner.check_tasks(rng, filtered.clone(), &passing);
        }

        let limit = rng.random_range(0..2000);
        let first = passing.slice(0, limit.min(passing.num_rows()));
        examiner.check(filtered.clone().limit(limit), &first, &condition);

        let range = cuts(rng, table.num_rows()).choose(rng).unwrap().clone();
        let inside = table.slice(range.start, range.len());
        let passing = filter_record_batch(&inside, &truth.slice(range.start, range.len())).unwrap();
        examiner.check(filtered.clone().range(range), &passing, &condition);

        let (rows, same_rows) = indices(rng, table.num_rows());
        let taken = take_record_batch(table, &same_rows).unwrap();
        examiner.check(whole.clone().take(&rows), &taken, &rows);
        let truth = take(&truth, &same_rows, None).unwrap();
        let passing = filter_record_batch(&taken, &truth.to_data().into()).unwrap();
        examiner.check(filtered.take(&rows), &passing, &condition);
    }
    examiner.refusals
}
