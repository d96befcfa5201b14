use std::fmt::Debug;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_buffer::{BooleanBuffer, i256};
use bytes::Bytes;
use vortex_buffer::Result;

use super::IntervalSet;
use crate::{Array, Context, Strings, Value};

/// A condition on strings that is no set of intervals, such as a LIKE pattern.
pub trait Pattern: Debug + Send + Sync {
    /// Whether `value` passes.
    fn passes(&self, value: &[u8]) -> bool;

    /// Whether each of `strings` passes.
    fn passing(&self, strings: &Strings) -> BooleanBuffer;
}

/// What a [`ValuePredicate`] asks of a value that is not null.
#[derive(Debug)]
pub enum Check {
    /// Nothing more.
    Valid,
    /// A bool or a number whose [order key](Value::key) is in the set.
    Numbers(IntervalSet<i256>),
    /// A string that is in the set.
    Bytes(IntervalSet<Bytes>),
    /// A string that passes the pattern.
    Pattern(Box<dyn Pattern>),
}

/// A condition on single values, which null never passes. Clones share what it has learnt about dictionaries.
#[derive(Clone, Debug)]
pub struct ValuePredicate(Arc<(Check, Mutex<Vec<Verdicts>>)>);

/// The values of a dictionary, and which of them pass.
type Verdicts = (Array, BooleanBuffer);

impl From<Check> for ValuePredicate {
    fn from(check: Check) -> Self {
        Self(Arc::new((check, Mutex::default())))
    }
}

impl From<IntervalSet<i256>> for ValuePredicate {
    fn from(set: IntervalSet<i256>) -> Self {
        Check::Numbers(set).into()
    }
}

impl ValuePredicate {
    /// Up to this many intervals, comparing a block with each in turn beats a search for each value.
    pub const FEW_INTERVALS: usize = 4;

    /// What it asks.
    pub fn check(&self) -> &Check {
        &self.0.0
    }

    /// Whether `value` passes.
    pub fn passes(&self, value: &Value) -> bool {
        match (self.check(), value) {
            (_, Value::Null) => false,
            (Check::Valid, _) => true,
            (Check::Numbers(set), _) => value.key().is_some_and(|key| set.contains(&key)),
            (Check::Bytes(set), Value::Bytes(bytes)) => set.contains(bytes),
            (Check::Pattern(pattern), Value::Bytes(bytes)) => pattern.passes(bytes),
            _ => false,
        }
    }

    /// Which of a dictionary's values pass. The answers for the last few dictionaries are remembered.
    pub(crate) fn once_for(&self, values: &Array, cx: &mut Context) -> Result<BooleanBuffer> {
        let known = || self.0.1.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, verdicts)) = known().iter().find(|(seen, _)| seen.is(values)) {
            return Ok(verdicts.clone());
        }
        let verdicts = values
            .matches(self, cx)?
            .trues((0..values.len()).into(), cx)?;
        let mut known = known();
        known.truncate(3);
        known.insert(0, (values.clone(), verdicts.clone()));
        Ok(verdicts)
    }
}
