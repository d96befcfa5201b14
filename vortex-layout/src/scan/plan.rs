use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_schema::SchemaRef;
use vortex_array::arrow::Shape;
use vortex_array::expr::{FieldPath, Keys, Predicate};
use vortex_array::{DType, Form, MemoryBudget, Result, Rows, error};

use super::Split;
use super::conjunct::Conjunct;
use crate::{Purpose, Table};

/// A batch of about this size is still in cache when it is used, and its fixed costs no longer show.
const BATCH_BYTES: usize = 4 << 20;
/// Each column of a batch has fixed costs too.
const BYTES_PER_COLUMN: usize = 128 << 10;
const BATCH_ROWS: Range<usize> = 1024..65_536;
/// A filter leaves few rows, so it is given this many batches at once.
const BATCHES_FILTERED_AT_ONCE: usize = 8;
/// Rows in the caller's own order are sorted this many at a time.
const MOST_UNORDERED_ROWS: usize = 1 << 18;

const MANY_COLUMNS: usize = 32;
const LEAST_SHARED_ROWS: usize = 16;

/// A projected field.
#[derive(Clone)]
pub struct Column {
    /// Where it is.
    pub path: FieldPath,
    /// What it is in Arrow.
    pub shape: Shape,
}

/// The rows that a scan looks at.
#[derive(Clone, Debug)]
pub enum Wanted {
    /// In the order of the file.
    Ordered(Rows),
    /// This part of a list in any order, with repeats.
    Unordered(Arc<[usize]>, Range<usize>),
}

impl Wanted {
    /// The rows at `indices`.
    pub fn at(indices: &[usize]) -> Self {
        match indices.is_sorted_by(|a, b| a < b) {
            true => Self::Ordered(Rows::from_sorted_unchecked(indices.to_vec())),
            false => Self::Unordered(indices.into(), 0..indices.len()),
        }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Ordered(rows) => rows.len(),
            Self::Unordered(_, part) => part.len(),
        }
    }

    pub(super) fn slice(&self, slots: Range<usize>) -> Self {
        match self {
            Self::Ordered(rows) => Self::Ordered(rows.slice(slots)),
            Self::Unordered(all, part) => Self::Unordered(
                all.clone(),
                part.start + slots.start..part.start + slots.end,
            ),
        }
    }

    fn as_range(&self) -> Option<Range<usize>> {
        if let Self::Ordered(rows) = self {
            rows.selection().as_range()
        } else {
            None
        }
    }
}

/// A filter that may change while the scan runs, such as one from a join. It is asked once for each split.
pub type Dynamic = Arc<dyn Fn() -> Option<Predicate> + Send + Sync>;

/// Keeps the rows that equal one of some keys.
pub struct Lookup {
    /// The key columns.
    pub columns: Vec<FieldPath>,
    /// The keys.
    pub keys: Keys,
}

/// What a scan is asked for.
pub struct Query {
    /// The projection.
    pub columns: Vec<Column>,
    /// The schema of the projection.
    pub schema: SchemaRef,
    /// Whether the columns are left encoded.
    pub encoded: bool,
    /// The rows to look at.
    pub wanted: Wanted,
    /// The rows to keep of those.
    pub filter: Predicate,
    /// A further filter.
    pub dynamic: Option<Dynamic>,
    /// A last filter, which also says which key each row has.
    pub lookup: Option<Lookup>,
    /// The most rows to give.
    pub limit: usize,
    /// The most rows in a batch, where the scan is not to choose.
    pub batch_rows: Option<usize>,
    /// The number of threads that will work on it.
    pub threads: usize,
    /// What decoding is charged to.
    pub budget: Option<Arc<dyn MemoryBudget>>,
    /// Where the work is counted.
    pub metrics: Arc<Metrics>,
}

/// Counts of what scans have read and skipped.
#[derive(Debug, Default)]
pub struct Metrics {
    /// Bytes read from the file.
    pub bytes_read: AtomicU64,
    /// Calls to the operating system or requests to the object store.
    pub reads: AtomicU64,
    /// Zones that their statistics ruled out.
    pub zones_pruned: AtomicU64,
    /// Rows that the statistics of their zone or of the file ruled out.
    pub rows_pruned: AtomicU64,
    /// Rows that were looked at and did not pass.
    pub rows_filtered: AtomicU64,
    /// Rows times columns in the result.
    pub values_scanned: AtomicU64,
}

impl Metrics {
    /// Notes one read of this many bytes.
    pub fn count_read(&self, bytes: u64) {
        self.reads.fetch_add(1, Ordering::Relaxed);
        self.bytes_read.fetch_add(bytes, Ordering::Relaxed);
    }
}

/// A query, ready to be cut into splits.
pub struct Plan {
    pub(super) table: Arc<Table>,
    pub(super) query: Query,
    pub(super) conjuncts: Vec<Arc<Conjunct>>,
    /// The rows that a split works on at once.
    pub(super) window: usize,
    row_bytes: usize,
}

/// The usual decoded size of a value.
fn usual_bytes(dtype: &DType) -> usize {
    match dtype.form() {
        Form::Null | Form::Bool => 1,
        Form::Fixed(width) => width,
        Form::Strings => 24,
        Form::Struct(fields) => fields
            .iter()
            .map(|field| usual_bytes(&field.dtype))
            .fold(0, usize::saturating_add),
        Form::FixedList(element, size) => usual_bytes(element).saturating_mul(size),
        Form::List(element) => usual_bytes(element).saturating_mul(2),
    }
}

impl Plan {
    /// Checks the query, and prunes it by the file's statistics.
    pub fn new(table: Arc<Table>, mut query: Query) -> Result<Arc<Self>> {
        let last = match &query.wanted {
            Wanted::Ordered(rows) => rows.selection().span().last(),
            Wanted::Unordered(all, part) => all[part.clone()].iter().copied().max(),
        };
        if let Some(row) = last.filter(|&row| row >= table.rows()) {
            return Err(error!(
                OutOfBounds,
                "row {row} is out of bounds for {} rows",
                table.rows()
            ));
        }
        let conjuncts = Conjunct::all(&query.filter, &table)?.unwrap_or_else(|| {
            query
                .metrics
                .rows_pruned
                .fetch_add(query.wanted.len() as u64, Ordering::Relaxed);
            query.wanted = query.wanted.slice(0..0);
            Vec::new()
        });
        let filters = !conjuncts.is_empty() || query.dynamic.is_some() || query.lookup.is_some();
        if !filters {
            query.wanted = query.wanted.slice(0..query.wanted.len().min(query.limit));
        }
        let mut row_bytes = 1usize;
        for column in &query.columns {
            row_bytes = row_bytes.saturating_add(usual_bytes(&table.dtype_at(&column.path)?));
        }
        let batch_rows = 1
            << (BATCH_BYTES
                .max(query.columns.len() * BYTES_PER_COLUMN)
                .min(8 * BATCH_BYTES)
                / row_bytes)
                .clamp(BATCH_ROWS.start, BATCH_ROWS.end)
                .ilog2();
        let window = match query.wanted {
            Wanted::Unordered(..) => MOST_UNORDERED_ROWS,
            _ if filters => batch_rows * BATCHES_FILTERED_AT_ONCE,
            _ => batch_rows,
        };
        // Scattered rows cost by the row, and often in one column, so threads share the rows. Many columns they share instead.
        let is_shared = query.wanted.as_range().is_none() && query.columns.len() <= MANY_COLUMNS;
        let window = if is_shared {
            window.min(
                query
                    .wanted
                    .len()
                    .div_ceil(query.threads)
                    .max(LEAST_SHARED_ROWS),
            )
        } else {
            window
        };
        let window = query.batch_rows.map_or(window, |rows| rows.max(1));
        Ok(Arc::new(Self {
            table,
            query,
            conjuncts,
            window,
            row_bytes,
        }))
    }

    /// The query, with the rows that are left of it.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// The number of rows, if it is known without reading any.
    pub fn known_rows(&self) -> Option<usize> {
        let filters = !self.conjuncts.is_empty()
            || self.query.dynamic.is_some()
            || self.query.lookup.is_some();
        (!filters).then(|| self.query.wanted.len())
    }

    /// Whether it reads rows here and there, and not one range.
    pub fn is_scattered(&self) -> bool {
        self.query
            .wanted
            .as_range()
            .is_none_or(|range| range.len() <= 1)
    }

    /// The usual decoded size of one projected row.
    pub fn row_bytes(&self) -> usize {
        self.row_bytes
    }

    /// Calls `visit` for each segment that `rows` may need.
    pub fn parts(&self, rows: Range<usize>, visit: &mut dyn FnMut(&crate::Part)) {
        let filtered = self.conjuncts.iter().flat_map(|conjunct| &conjunct.columns);
        for path in self
            .query
            .columns
            .iter()
            .map(|column| &column.path)
            .chain(filtered)
        {
            self.table.parts(path, rows.clone(), visit);
        }
    }

    /// The splits in order. Those of a range end where a column's segment does, and hold up to `windows` batches.
    pub fn splits(self: &Arc<Self>, windows: usize) -> impl Iterator<Item = Split> + Send + use<> {
        let (plan, mut done, mut segment_end) = (self.clone(), 0, 0);
        (0..).map_while(move |number| {
            let wanted = &plan.query.wanted;
            let mut len = (wanted.len() - done).min(plan.window.saturating_mul(windows));
            if let Some(range) = wanted.as_range().filter(|_| len > 1) {
                let start = range.start + done;
                if segment_end <= start {
                    segment_end = range.end;
                    plan.parts(start..start + 1, &mut |part| {
                        if part.purpose != Purpose::Values {
                            segment_end = segment_end.min(part.rows.end);
                        }
                    });
                }
                len = len.min(segment_end - start);
            }
            done += len;
            (len > 0).then(|| {
                Split::new(
                    plan.clone(),
                    wanted.slice(done - len..done),
                    number,
                    done == wanted.len(),
                )
            })
        })
    }
}
