//! The few values that a predicate lets a field have, which an index can then be asked for.

use arrow_buffer::i256;
use bytes::Bytes;
use vortex_array::filter::{Check, IntervalSet};

use crate::operators::Connective;
use crate::typed::{BoundExpr, BoundKind, Predicate, PredicateKind};

/// Neighbouring keys merge into an interval, which is listed again. Beyond this many, it is better left a range.
const MOST_VALUES_INSIDE_INTERVALS: usize = 1024;

/// A value that a field may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListedValue<'a> {
    /// The [order key](vortex_array::Value::key) of a number.
    Number(i256),
    /// A string, or the bytes of a UUID.
    Bytes(&'a [u8]),
}

impl Predicate {
    /// Values of which the field at `path` has one in each row that passes, if there is such a list, as for `=` and
    /// `IN`. It may have repeats.
    pub fn listed_values(&self, path: &[usize]) -> Option<Vec<ListedValue<'_>>> {
        let mut lister = Lister {
            path,
            spare_values: MOST_VALUES_INSIDE_INTERVALS,
        };
        lister.of_predicate(self)
    }
}

struct Lister<'p> {
    path: &'p [usize],
    /// How many more values may be listed that do not start an interval.
    spare_values: usize,
}

impl Lister<'_> {
    fn of_predicate<'a>(&mut self, predicate: &'a Predicate) -> Option<Vec<ListedValue<'a>>> {
        match predicate.kind() {
            PredicateKind::Values(subject, test) if self.is_the_field(subject) => {
                match test.check() {
                    Check::Numbers(set) => self.of_numbers(set),
                    Check::Bytes(set) => of_strings(set),
                    Check::Valid | Check::Integers(_) | Check::Pattern(_) => None,
                }
            }
            PredicateKind::Junction(Connective::And, terms) => {
                let lists = terms.iter().filter_map(|term| self.of_predicate(term));
                lists.min_by_key(Vec::len)
            }
            PredicateKind::Junction(Connective::Or, terms) => {
                let mut values = Vec::new();
                for term in terms.iter() {
                    values.extend(self.of_predicate(term)?);
                }
                Some(values)
            }
            PredicateKind::Values(..) | PredicateKind::Compare(_) | PredicateKind::Not(_) => None,
        }
    }

    fn is_the_field(&self, subject: &BoundExpr) -> bool {
        let stored = match subject.kind() {
            BoundKind::UuidBytes(uuids) => uuids,
            _ => subject,
        };
        stored.as_field().is_some_and(|path| path == self.path)
    }

    fn of_numbers<'a>(&mut self, set: &IntervalSet<i256>) -> Option<Vec<ListedValue<'a>>> {
        let intervals = intervals_of(set)?;
        // The more keys there are, the more of them are neighbours by chance.
        self.spare_values += intervals.len();
        let mut values = Vec::with_capacity(intervals.len());
        for [start, end] in intervals {
            let len = usize::try_from(end.checked_sub(*start)?.to_i128()?).ok()?;
            self.spare_values = self.spare_values.checked_sub(len - 1)?;
            let steps = (0..len as i128).map(i256::from_i128);
            values.extend(steps.map(|step| ListedValue::Number(*start + step)));
        }
        Some(values)
    }
}

/// The start and the end of each interval, if all have both.
fn intervals_of<K: Ord + Clone>(set: &IntervalSet<K>) -> Option<&[[K; 2]]> {
    let (intervals, unpaired) = set.edges().as_chunks();
    (!set.starts_inside() && unpaired.is_empty()).then_some(intervals)
}

fn of_strings(set: &IntervalSet<Bytes>) -> Option<Vec<ListedValue<'_>>> {
    let intervals = intervals_of(set)?;
    let mut values = Vec::with_capacity(intervals.len());
    for [start, end] in intervals {
        // The next string after any is that with a zero at its end. All other intervals hold endlessly many.
        let added = end.strip_prefix(&start[..])?;
        if added.iter().any(|&byte| byte != 0) {
            return None;
        }
        values.extend((start.len()..end.len()).map(|len| ListedValue::Bytes(&end[..len])));
    }
    Some(values)
}
