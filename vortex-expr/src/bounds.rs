//! What statistics prove about a test.

use arrow_buffer::i256;
use bytes::Bytes;
use vortex_array::filter::{Check, IntegerBitmap, IntervalSet};
use vortex_array::{PType, Value};

use crate::number::{FLOAT_ZEROS, number_line};

/// What is known of some rows of a column. `None` means unknown.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    /// The number of rows.
    pub rows: usize,
    /// No value is below this, apart from nulls and NaNs.
    pub min: Option<Value>,
    /// No value is above this, apart from nulls and NaNs.
    pub max: Option<Value>,
    /// The number of nulls.
    pub nulls: Option<usize>,
    /// The number of NaNs, which only matters for floats.
    pub nans: Option<usize>,
}

/// Which rows pass, as far as bounds can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// None.
    NoRows,
    /// It takes a look at the rows.
    SomeRows,
    /// All.
    AllRows,
}

impl Verdict {
    /// The verdict on the other rows.
    pub(crate) fn complement(self) -> Self {
        match self {
            Self::NoRows => Self::AllRows,
            Self::SomeRows => Self::SomeRows,
            Self::AllRows => Self::NoRows,
        }
    }
}

impl Bounds {
    pub(crate) fn verdict(&self, check: &Check) -> Verdict {
        if self.rows > 0 && self.nulls == Some(self.rows) {
            return Verdict::NoRows;
        }
        // The answer that all values share, if they do. Nulls never pass.
        let values_pass = match check {
            Check::Valid => Some(true),
            Check::Pattern(_) => None,
            Check::Bytes(set) => shared_answer(set, as_bytes(&self.min), as_bytes(&self.max)),
            Check::Numbers(set) => self.numbers_pass(set),
            Check::Integers(set) => self.integers_pass(set),
        };
        match values_pass {
            Some(false) => Verdict::NoRows,
            Some(true) if self.nulls == Some(0) => Verdict::AllRows,
            _ => Verdict::SomeRows,
        }
    }

    /// Whether it is of floats, and does not rule out NaNs.
    pub(crate) fn may_have_nans(&self) -> bool {
        self.nans != Some(0) && self.float_type().is_some()
    }

    fn float_type(&self) -> Option<PType> {
        self.min.iter().chain(&self.max).find_map(float_type)
    }

    /// The value that all rows have, if that is known.
    pub(crate) fn only_value(self) -> Option<Value> {
        if self.nulls == Some(self.rows) {
            return Some(Value::Null);
        }
        if self.nulls != Some(0) || self.min != self.max || self.may_have_nans() {
            return None;
        }
        // Either zero may stand for both.
        let value = self.min?;
        let is_zero = float_type(&value).is_some() && FLOAT_ZEROS.contains(&value.key()?);
        (!is_zero).then_some(value)
    }

    fn integers_pass(&self, set: &IntegerBitmap) -> Option<bool> {
        let integer = |bound: &Option<Value>| bound.as_ref()?.key()?.to_i128();
        set.shared_answer(integer(&self.min)?, integer(&self.max)?)
    }

    fn numbers_pass(&self, set: &IntervalSet<i256>) -> Option<bool> {
        let min = self.min.as_ref().and_then(number_key);
        let max = self.max.as_ref().and_then(number_key);
        let answer = shared_answer(set, min.as_ref(), max.as_ref())?;
        // The bounds leave out NaNs, whose keys lie beyond both infinities.
        if self.nans != Some(0)
            && let Some(ptype) = self.float_type()
        {
            let line = number_line(ptype);
            let below = shared_answer(set, None, Some(&(line.start - i256::ONE)))?;
            let above = shared_answer(set, Some(&line.end), None)?;
            if below != answer || above != answer {
                return None;
            }
        }
        Some(answer)
    }
}

/// Whether the values from `min` to `max` are in the set, if that is the same for them all.
fn shared_answer<K: Ord + Clone>(
    set: &IntervalSet<K>,
    min: Option<&K>,
    max: Option<&K>,
) -> Option<bool> {
    let (starts_inside, edges) = set.between(min, max);
    edges.is_empty().then_some(starts_inside)
}

fn as_bytes(bound: &Option<Value>) -> Option<&Bytes> {
    match bound {
        Some(Value::Bytes(bytes)) => Some(bytes),
        _ => None,
    }
}

/// The order key of a number, unless it is a NaN, which bounds nothing.
pub(crate) fn number_key(value: &Value) -> Option<i256> {
    let key = value.key()?;
    match float_type(value) {
        Some(ptype) if !number_line(ptype).contains(&key) => None,
        _ => Some(key),
    }
}

fn float_type(value: &Value) -> Option<PType> {
    match value {
        Value::F16(_) => Some(PType::F16),
        Value::F32(_) => Some(PType::F32),
        Value::F64(_) => Some(PType::F64),
        _ => None,
    }
}
