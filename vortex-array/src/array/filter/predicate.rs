//! Conditions on single values.

use std::fmt::Debug;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use arrow_buffer::{BooleanBuffer, i256};
use bytes::Bytes;
use vortex_buffer::Result;

use super::bitmap::IntegerBitmap;
use super::intervals::IntervalSet;
use super::strings::StringSearch;
use crate::array::Array;
use crate::context::Context;
use crate::dtype::{DType, Form};
use crate::scalar::Value;
use crate::strings::Strings;

/// How many dictionaries a predicate remembers its answers for.
const REMEMBERED_DICTIONARIES: usize = 4;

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
    /// An integer, or a date or a time that is stored as one, that is in the set.
    Integers(Arc<IntegerBitmap>),
    /// A string that is in the set.
    Bytes(IntervalSet<Bytes>),
    /// A string that passes the pattern.
    Pattern(Box<dyn Pattern>),
}

impl Check {
    /// Whether it is an empty set.
    pub(super) fn passes_nothing(&self) -> bool {
        match self {
            Self::Numbers(set) => *set == IntervalSet::uniform(false),
            Self::Bytes(set) => *set == IntervalSet::uniform(false),
            Self::Valid | Self::Integers(_) | Self::Pattern(_) => false,
        }
    }

    pub(super) fn applies_to(&self, dtype: &DType) -> bool {
        match self {
            Self::Valid => true,
            Self::Numbers(_) => dtype.width().is_some(),
            Self::Integers(_) => dtype.ptype().is_some_and(|ptype| !ptype.is_float()),
            Self::Bytes(_) | Self::Pattern(_) => dtype.form() == Form::Strings,
        }
    }
}

/// A condition on single values, which null never passes. Clones share what it has learnt about dictionaries.
///
/// ```
/// use arrow_buffer::i256;
/// use vortex_array::filter::{IntervalSet, ValuePredicate};
/// use vortex_array::{Array, Context};
///
/// let adults = ValuePredicate::from(IntervalSet::at_least(i256::from_i128(18)));
/// let cx = &mut Context::default();
/// let matches = Array::from_values(vec![30u8, 7, 18]).matches(&adults, cx)?;
/// assert_eq!(Vec::from_iter(&matches.trues((0..3).into(), cx)?), [true, false, true]);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ValuePredicate(Arc<SharedPredicate>);

#[derive(Debug)]
struct SharedPredicate {
    check: Check,
    /// For a set of strings, once decoded ones are tested.
    string_search: OnceLock<StringSearch>,
    /// The latest comes first.
    dictionaries: Mutex<Vec<TestedDictionary>>,
}

#[derive(Debug)]
struct TestedDictionary {
    values: Array,
    passing: BooleanBuffer,
}

impl From<Check> for ValuePredicate {
    fn from(check: Check) -> Self {
        Self(Arc::new(SharedPredicate {
            check,
            string_search: OnceLock::new(),
            dictionaries: Mutex::default(),
        }))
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
        &self.0.check
    }

    /// Whether `value` passes.
    pub fn passes(&self, value: &Value) -> bool {
        match (self.check(), value) {
            (_, Value::Null) => false,
            (Check::Valid, _) => true,
            (Check::Numbers(set), _) => value.key().is_some_and(|key| set.contains(&key)),
            (Check::Integers(set), _) => {
                let integer = value.key().and_then(|key| key.to_i128());
                integer.is_some_and(|integer| set.contains(integer))
            }
            (Check::Bytes(set), Value::Bytes(bytes)) => set.contains(bytes),
            (Check::Pattern(pattern), Value::Bytes(bytes)) => pattern.passes(bytes),
            _ => false,
        }
    }

    /// The verdicts on an array that is known to have no null, if that alone settles them.
    pub fn verdicts_without_nulls(&self, array: &Array) -> Option<Array> {
        matches!(self.check(), Check::Valid).then(|| Array::all(true, array.len()))
    }

    /// The quickest way to search `set`, which is that of this predicate.
    pub(super) fn string_search(&self, set: &IntervalSet<Bytes>) -> &StringSearch {
        self.0.string_search.get_or_init(|| StringSearch::of(set))
    }

    /// Which of a dictionary's values pass. The answers for the last few dictionaries are remembered.
    pub(crate) fn once_for(&self, values: &Array, cx: &mut Context) -> Result<BooleanBuffer> {
        if let Some(known) = self
            .dictionaries()
            .iter()
            .find(|known| known.values.is(values))
        {
            return Ok(known.passing.clone());
        }
        // The lock is not held meanwhile, since the values may be a dictionary themselves.
        let all_rows = (0..values.len()).into();
        let passing = values.matches(self, cx)?.trues(all_rows, cx)?;
        let tested = TestedDictionary {
            values: values.clone(),
            passing: passing.clone(),
        };
        let mut dictionaries = self.dictionaries();
        dictionaries.truncate(REMEMBERED_DICTIONARIES - 1);
        dictionaries.insert(0, tested);
        Ok(passing)
    }

    fn dictionaries(&self) -> MutexGuard<'_, Vec<TestedDictionary>> {
        let locked = self.0.dictionaries.lock();
        locked.unwrap_or_else(PoisonError::into_inner)
    }
}
