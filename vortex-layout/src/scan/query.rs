//! What a scan is asked for.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use vortex_array::arrow::Shape;
use vortex_array::{MemoryBudget, Result};
use vortex_expr::{BoundExpr, FieldPath, Keys, Predicate};

use super::metrics::Metrics;
use crate::zone_map::ZONE_ROWS;

/// A field of the result.
#[derive(Clone)]
pub struct ProjectedField {
    /// Where its values come from.
    pub source: FieldSource,
    /// What it is in Arrow.
    pub shape: Shape,
}

/// Where the values of a [`ProjectedField`] come from.
#[derive(Clone)]
pub enum FieldSource {
    /// From the table's field at this path.
    Stored(FieldPath),
    /// From an expression, which reads these fields of the table.
    Computed(BoundExpr, Vec<FieldPath>),
}

impl FieldSource {
    /// The fields of the table that it reads.
    pub fn columns(&self) -> &[FieldPath] {
        match self {
            Self::Stored(path) => std::slice::from_ref(path),
            Self::Computed(_, columns) => columns,
        }
    }
}

/// The form in which a scan gives its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Decoded.
    Arrow,
    /// As they are stored.
    Encoded,
}

/// A filter that may change while the scan runs, such as one from a join. It is asked once for each split.
pub type DynamicFilter = Arc<dyn Fn() -> Option<Predicate> + Send + Sync>;

/// Called often, on any thread. An error from it ends the scan.
pub type InterruptCheck = Arc<dyn Fn() -> Result<()> + Send + Sync>;

/// Keeps the rows that equal one of some keys.
pub struct Lookup {
    /// The key columns.
    pub columns: Vec<FieldPath>,
    /// The keys.
    pub keys: Keys,
}

/// Settings that never change an answer. Tests vary them.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Rows are ruled out by their bounds this many at a time.
    pub zone_rows: usize,
    /// Whether statistics are used, and filters run on encoded data.
    pub shortcuts: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            zone_rows: ZONE_ROWS,
            shortcuts: true,
        }
    }
}

/// The columns and the filters of a scan, and what it may use.
pub struct Query {
    /// The fields of the result.
    pub projection: Vec<ProjectedField>,
    /// Their schema.
    pub schema: SchemaRef,
    /// Their form.
    pub output: Output,
    /// The rows to keep.
    pub filter: Predicate,
    /// A further filter.
    pub dynamic_filter: Option<DynamicFilter>,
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
    /// Says when to give up.
    pub interrupt: Option<InterruptCheck>,
    /// See [`Tuning`].
    pub tuning: Tuning,
}

impl Query {
    /// The fields of the table that the projection reads. One may come several times.
    pub fn projected_columns(&self) -> impl Iterator<Item = &FieldPath> {
        self.projection
            .iter()
            .flat_map(|field| field.source.columns())
    }
}
