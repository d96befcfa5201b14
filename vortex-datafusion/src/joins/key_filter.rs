//! The keys of a join's build side, on their way to a scan on its probe side.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use vortex_array::DType;
use vortex_array::filter::{Check, IntegerBitmap, ValuePredicate};
use vortex_expr::{BoundExpr, Predicate};

/// The values of one key. The join sets them before it starts its probe side, so they are the same for a whole scan.
#[derive(Debug, Default)]
pub struct KeyFilter(Mutex<Option<ValuePredicate>>);

impl KeyFilter {
    pub(super) fn set(&self, values: Option<Arc<IntegerBitmap>>) {
        *self.lock() = values.map(|values| Check::Integers(values).into());
    }

    /// What it asks of the column at this position in rows of the type `row`, if anything.
    pub fn on_column(&self, row: &DType, column: usize) -> Option<Predicate> {
        let test = self.lock().clone()?;
        let subject = BoundExpr::field(row, vec![column]).ok()?;
        let is_integer = !subject.dtype().ptype()?.is_float();
        is_integer.then(|| Predicate::test(subject, test))
    }

    fn lock(&self) -> MutexGuard<'_, Option<ValuePredicate>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
