//! A bound filter: evaluating it on encoded columns, and judging it by their bounds.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, i256};
use bytes::Bytes;
use foldhash::HashMap;
use itertools::Itertools;
use vortex_buffer::Result;

use super::FieldPath;
use super::compare::Comparison;
use crate::filter::{Check, IntervalSet, ValuePredicate};
use crate::{Array, Context, Value};

/// Says of each row whether it passes. There is no third answer. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Predicate(Node);

#[derive(Clone, Debug)]
enum Node {
    Values(FieldPath, ValuePredicate),
    Compare(Arc<([FieldPath; 2], Comparison)>),
    Not(Arc<Predicate>),
    /// AND if true, and else OR. Without terms it is that constant.
    Junction(bool, Arc<[Predicate]>),
}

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

fn combine<K: Ord + Clone>(is_and: bool, sets: Vec<IntervalSet<K>>) -> IntervalSet<K> {
    let join = |a: IntervalSet<K>, b| {
        if is_and {
            a.intersection(&b)
        } else {
            a.union(b)
        }
    };
    sets.into_iter()
        .tree_reduce(join)
        .unwrap_or(IntervalSet::uniform(is_and))
}

impl Predicate {
    /// Every row passes, or none.
    pub fn constant(passes: bool) -> Self {
        Self(Node::Junction(passes, [].into()))
    }

    /// The rows in which the field at `path` passes `test`.
    pub fn test(path: FieldPath, test: ValuePredicate) -> Self {
        Self(Node::Values(path, test))
    }

    pub(super) fn compare(paths: [FieldPath; 2], comparison: Comparison) -> Self {
        Self(Node::Compare((paths, comparison).into()))
    }

    /// The rows that pass all of `terms`.
    pub fn all(terms: Vec<Self>) -> Self {
        Self::junction(true, terms)
    }

    /// The other rows.
    pub(super) fn complement(self) -> Self {
        match self.0 {
            Node::Not(inner) => Self::clone(&inner),
            Node::Junction(passes, terms) if terms.is_empty() => Self::constant(!passes),
            node => Self(Node::Not(Self(node).into())),
        }
    }

    /// Joins the terms, and makes one test of those that ask for sets of one column's values.
    pub(super) fn junction(is_and: bool, mut terms: Vec<Self>) -> Self {
        if terms.len() == 1 {
            return terms.remove(0);
        }
        let (mut groups, mut group_of) = (Vec::<Vec<Self>>::new(), HashMap::default());
        for term in terms.iter().flat_map(|term| term.terms(is_and)) {
            let group = match &term.0 {
                Node::Junction(_, terms) if terms.is_empty() => return term.clone(),
                Node::Values(path, test)
                    if matches!(test.check(), Check::Numbers(_) | Check::Bytes(_)) =>
                {
                    *group_of.entry(path).or_insert(groups.len())
                }
                _ => groups.len(),
            };
            groups.resize_with(groups.len().max(group + 1), Vec::new);
            groups[group].push(term.clone());
        }
        let mut terms = groups
            .into_iter()
            .map(|group| Self::merge(is_and, group))
            .collect_vec();
        if terms.len() == 1 {
            terms.remove(0)
        } else {
            Self(Node::Junction(is_and, terms.into()))
        }
    }

    fn merge(is_and: bool, mut group: Vec<Self>) -> Self {
        let [Self(Node::Values(path, _)), _, ..] = &group[..] else {
            return group.remove(0);
        };
        let (mut numbers, mut bytes) = (
            Vec::<IntervalSet<i256>>::new(),
            Vec::<IntervalSet<Bytes>>::new(),
        );
        for term in &group {
            let Node::Values(_, test) = &term.0 else {
                continue;
            };
            match test.check() {
                Check::Numbers(set) => numbers.push(set.clone()),
                Check::Bytes(set) => bytes.push(set.clone()),
                _ => {}
            }
        }
        let check = if bytes.is_empty() {
            Check::Numbers(combine(is_and, numbers))
        } else {
            Check::Bytes(combine(is_and, bytes))
        };
        Self::test(path.clone(), check.into())
    }

    fn terms(&self, is_and: bool) -> &[Self] {
        match &self.0 {
            Node::Junction(own, terms) if *own == is_and => terms,
            _ => std::slice::from_ref(self),
        }
    }

    /// The terms that a row must all pass.
    pub fn conjuncts(&self) -> Vec<Self> {
        self.terms(true).to_vec()
    }

    /// The fields that it reads, each once.
    pub fn columns(&self) -> Vec<FieldPath> {
        match &self.0 {
            Node::Values(path, _) => vec![path.clone()],
            Node::Compare(sides) => sides.0.iter().unique().cloned().collect(),
            Node::Not(inner) => inner.columns(),
            Node::Junction(_, terms) => terms.iter().flat_map(Self::columns).unique().collect(),
        }
    }

    /// Which of `len` rows pass. `column` gives those rows of a field, encoded or not.
    pub fn evaluate(
        &self,
        len: usize,
        column: &mut dyn FnMut(&[usize]) -> Result<Array>,
        cx: &mut Context,
    ) -> Result<BooleanBuffer> {
        match &self.0 {
            Node::Values(path, test) => column(path)?.matches(test, cx)?.trues((0..len).into(), cx),
            Node::Compare(sides) => {
                sides
                    .1
                    .evaluate(&column(&sides.0[0])?, &column(&sides.0[1])?, cx)
            }
            Node::Not(inner) => Ok(!&inner.evaluate(len, column, cx)?),
            Node::Junction(is_and, terms) => {
                cx.charge(len / 8)?;
                let mut passing = if *is_and {
                    BooleanBuffer::new_set(len)
                } else {
                    BooleanBuffer::new_unset(len)
                };
                for term in terms.iter() {
                    if passing.count_set_bits() == if *is_and { 0 } else { len } {
                        break;
                    }
                    let own = term.evaluate(len, column, &mut cx.sibling())?;
                    passing = if *is_and {
                        &passing & &own
                    } else {
                        &passing | &own
                    };
                }
                Ok(passing)
            }
        }
    }

    /// What can be said of rows whose fields have these bounds.
    pub fn verdict(&self, bounds: &mut dyn FnMut(&[usize]) -> Bounds) -> Verdict {
        match &self.0 {
            Node::Values(path, test) => bounds(path).verdict(test.check()),
            Node::Compare(_) => Verdict::SomeRows,
            Node::Not(inner) => [Verdict::AllRows, Verdict::SomeRows, Verdict::NoRows]
                [inner.verdict(bounds) as usize],
            Node::Junction(true, terms) => terms
                .iter()
                .map(|it| it.verdict(bounds))
                .min()
                .unwrap_or(Verdict::AllRows),
            Node::Junction(false, terms) => terms
                .iter()
                .map(|it| it.verdict(bounds))
                .max()
                .unwrap_or(Verdict::NoRows),
        }
    }
}

impl Bounds {
    fn verdict(&self, check: &Check) -> Verdict {
        fn uniform<K>((inside, edges): (bool, &[K])) -> Option<bool> {
            edges.is_empty().then_some(inside)
        }
        let values_pass = match check {
            _ if self.nulls == Some(self.rows) && self.rows > 0 => Some(false),
            Check::Valid => Some(true),
            Check::Pattern(_) => None,
            Check::Bytes(set) => {
                let [min, max] = [&self.min, &self.max].map(|it| {
                    if let Some(Value::Bytes(it)) = it {
                        Some(it)
                    } else {
                        None
                    }
                });
                uniform(set.between(min, max))
            }
            Check::Numbers(set) => {
                let [min, max] = [&self.min, &self.max]
                    .map(|it| it.as_ref().filter(|it| !is_nan(it)).and_then(Value::key));
                let numbers = uniform(set.between(min.as_ref(), max.as_ref()));
                let infinity = self
                    .min
                    .iter()
                    .chain(&self.max)
                    .find_map(infinity_key)
                    .filter(|_| self.nans != Some(0));
                // The keys of NaNs lie beyond both infinities.
                let nans = infinity.map(|key| {
                    [
                        (Some(key + i256::ONE), None),
                        (None, Some(!key - i256::ONE)),
                    ]
                });
                let agrees = |(min, max): &(Option<i256>, Option<i256>)| {
                    uniform(set.between(min.as_ref(), max.as_ref())) == numbers
                };
                numbers.filter(|_| nans.iter().flatten().all(agrees))
            }
        };
        match values_pass {
            Some(false) => Verdict::NoRows,
            Some(true) if self.nulls == Some(0) => Verdict::AllRows,
            _ => Verdict::SomeRows,
        }
    }
}

fn is_nan(value: &Value) -> bool {
    infinity_key(value)
        .zip(value.key())
        .is_some_and(|(infinity, key)| key > infinity || key < !infinity)
}

/// For a float, the order key of infinity at its width.
fn infinity_key(value: &Value) -> Option<i256> {
    match value {
        Value::F16(_) => Value::F16(half::f16::INFINITY).key(),
        Value::F32(_) => Value::F32(f32::INFINITY).key(),
        Value::F64(_) => Value::F64(f64::INFINITY).key(),
        _ => None,
    }
}
