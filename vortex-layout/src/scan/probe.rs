//! Using a file's index for a filter that lists the values of a column: only the rows that it names are looked at.
//!
//! A part here is always one of the [index](crate::index), and not of the plan.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use vortex_array::{Context, Error, MAX_DECODED_BYTES, Result, Rows};
use vortex_expr::{FieldPath, Predicate};

use super::plan::Plan;
use crate::index::{KeyIndex, hash_of_listed};
use crate::segments::{Segments, fetched, read_all};
use crate::table::IndexedColumn;

/// Zone maps and bisection find more keys than this in a sorted column with fewer reads.
const MOST_KEYS_IF_SORTED: usize = 16;
/// A split is for about this many granules, which take a few milliseconds, and for at most this many parts.
const GRANULES_PER_SPLIT: usize = 1024;
const MOST_PARTS_PER_SPLIT: usize = 16;
/// Splits that would be shorter than the usual segment are cut as those of any scan are, and so share their segments.
const LEAST_SPLIT_ROWS: usize = 1 << 17;

/// A filter, and the hashes of the values that it lists for the columns that it has been asked about.
struct HashedFilter {
    predicate: Predicate,
    columns: Vec<FieldPath>,
    known: Vec<ColumnHashes>,
}

struct ColumnHashes {
    /// A position among the filter's columns.
    column: usize,
    /// See [`IndexedColumn::factor`].
    factor: i128,
    /// Sorted. There are none if the filter lets other values pass.
    hashes: Option<Arc<[u32]>>,
}

impl HashedFilter {
    fn new(predicate: Predicate) -> Self {
        Self {
            columns: predicate.columns(),
            predicate,
            known: Vec::new(),
        }
    }

    fn hashes(&mut self, column: usize, factor: i128) -> Option<Arc<[u32]>> {
        let is_wanted = |known: &&ColumnHashes| known.column == column && known.factor == factor;
        if let Some(known) = self.known.iter().find(is_wanted) {
            return known.hashes.clone();
        }
        let hashes = self.hash_values(column, factor);
        self.known.push(ColumnHashes {
            column,
            factor,
            hashes: hashes.clone(),
        });
        hashes
    }

    fn hash_values(&self, column: usize, factor: i128) -> Option<Arc<[u32]>> {
        let values = self.predicate.listed_values(&self.columns[column])?;
        let stored = values
            .iter()
            .filter_map(|value| hash_of_listed(value, factor));
        let mut hashes: Vec<_> = stored.collect();
        hashes.sort_unstable();
        Some(hashes.into())
    }

    /// Adds a probe for each index of the file that is worth searching.
    fn add_probes(&mut self, plan: &Plan, file: usize, probes: &mut Vec<Probe>) {
        for column in 0..self.columns.len() {
            if let Some(indexed) = plan.table.file(file).index(&self.columns[column])
                && let Some(hashes) = self.hashes(column, indexed.factor)
            {
                probes.extend(Probe::new(file, &self.columns[column], &indexed, hashes));
            }
        }
    }
}

/// Finds the best index of each of a plan's files.
#[derive(Default)]
pub(super) struct IndexChooser {
    /// The plan's own, once a file has had an index.
    filter: Option<HashedFilter>,
}

impl IndexChooser {
    pub fn probe_for(&mut self, plan: &Plan, file: usize) -> Option<Arc<Probe>> {
        let query = &plan.query;
        let filters = !plan.conjuncts.is_empty() || query.dynamic_filter.is_some();
        if !filters || !query.tuning.shortcuts || !plan.table.file(file).stored.has_indexes() {
            return None;
        }
        let mut probes = Vec::new();
        self.filter
            .get_or_insert_with(|| HashedFilter::new(query.filter.clone()))
            .add_probes(plan, file, &mut probes);
        if let Some(current) = &query.dynamic_filter
            && let Some(filter) = current()
        {
            HashedFilter::new(filter).add_probes(plan, file, &mut probes);
        }
        let best = probes
            .into_iter()
            .min_by_key(|probe| probe.granules_per_part);
        best.map(Arc::new)
    }
}

/// The granules of one part that may have a key, unless they are too many.
type Found = Option<Arc<[u32]>>;

/// The search of one file's index for some keys, which the file's splits share.
pub(super) struct Probe {
    file: usize,
    column: FieldPath,
    index: Arc<KeyIndex>,
    hashes: Arc<[u32]>,
    /// An estimate.
    granules_per_part: usize,
    /// The granules of each part that has been searched. It is locked during the search, so that there is only one.
    found: Vec<Mutex<Option<Found>>>,
}

impl Probe {
    fn new(
        file: usize,
        column: &FieldPath,
        indexed: &IndexedColumn<'_>,
        hashes: Arc<[u32]>,
    ) -> Option<Self> {
        let index = indexed.index;
        let granules_per_part = index.expected_granules(&hashes)?;
        let is_quicker = granules_per_part <= index.most_useful_granules(0)
            && (hashes.len() <= MOST_KEYS_IF_SORTED || !indexed.is_sorted);
        is_quicker.then(|| Self {
            file,
            column: column.clone(),
            index: index.clone(),
            hashes,
            granules_per_part,
            found: index.segments().map(|_| Mutex::default()).collect(),
        })
    }

    /// The rows for one split, if so few will be left of them that it is to ignore where segments end.
    pub fn split_rows(&self) -> Option<usize> {
        let part_rows = self.index.rows_of(0).len();
        let granules = self.granules_per_part.max(1);
        if granules <= GRANULES_PER_SPLIT {
            return Some(part_rows * MOST_PARTS_PER_SPLIT.min(GRANULES_PER_SPLIT / granules));
        }
        let rows = part_rows.div_ceil(granules.div_ceil(GRANULES_PER_SPLIT));
        (rows >= LEAST_SPLIT_ROWS).then_some(rows)
    }

    /// Those of `rows` that may have a key, unless it is better to look at them all. They are rows of the table that
    /// lie in the file, and not empty.
    pub fn candidates(
        &self,
        plan: &Plan,
        rows: Range<usize>,
        segments: &dyn Segments,
    ) -> Result<Poll<Option<Rows>>> {
        let shape = self.index.shape();
        let file_start = plan.table.rows_of(self.file).start;
        let part_of = |row: usize| (row - file_start) / shape.part_rows;
        let parts = part_of(rows.start)..part_of(rows.end - 1) + 1;
        let searches = parts.clone().map(|part| self.search(plan, part, segments));
        let found = match read_all(searches) {
            Ok(found) => fetched!(found),
            // The scan needs less memory at a time.
            Err(error) if error.is_refusal() => return Ok(Poll::Ready(None)),
            Err(error) => return Err(self.in_index(plan, error)),
        };

        let Some(found) = found.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(Poll::Ready(None));
        };

        let granule_rows = 1 << shape.granule_bits;
        let mut candidates = Vec::new();
        for (part, granules) in parts.zip(found) {
            let own = self.index.rows_of(part);
            let end = rows.end.min(file_start + own.end);
            let start_of = |granule: u32| file_start + own.start + granule as usize * granule_rows;
            let skipped =
                granules.partition_point(|&granule| start_of(granule) + granule_rows <= rows.start);
            let starts = granules[skipped..].iter().map(|&granule| start_of(granule));
            for start in starts.take_while(|&start| start < end) {
                candidates.extend(start.max(rows.start)..end.min(start + granule_rows));
            }
        }
        Ok(Poll::Ready(Some(Rows::from_sorted_unchecked(candidates))))
    }

    fn search(&self, plan: &Plan, part: usize, segments: &dyn Segments) -> Result<Poll<Found>> {
        let mut found = self.found[part]
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(granules) = &*found {
            return Ok(Poll::Ready(granules.clone()));
        }
        let cx = &mut Context::new(plan.query.budget.clone(), MAX_DECODED_BYTES);
        let granules = fetched!(
            self.index
                .search(part, &self.hashes, self.file, segments, cx)?
        );
        Ok(Poll::Ready(found.insert(granules.map(Arc::from)).clone()))
    }

    fn in_index(&self, plan: &Plan, error: Error) -> Error {
        let in_column = plan.table.in_column(&self.column);
        in_column(error.context("its index")).context(&plan.table.file(self.file).name)
    }
}
