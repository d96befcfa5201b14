//! A bound filter: evaluating it on encoded columns, and judging it by their bounds.

use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use foldhash::HashMap;
use itertools::Itertools;
use vortex_array::filter::{Check, IntervalSet, ValuePredicate};
use vortex_array::{Array, Context};
use vortex_buffer::{Result, ensure};

use crate::bounds::{Bounds, Verdict};
use crate::compare::Comparison;
use crate::names::FieldPath;
use crate::tree::Connective;

/// Says of each row whether it passes. There is no third answer. Cloning is cheap.
///
/// ```
/// use vortex_expr::{Bounds, Expr, Predicate, Verdict};
/// use vortex_array::{Array, Context, DType, Field, Value};
///
/// let delays = Array::from_values(vec![5i32, 90, 61]);
/// let row = DType::structure([Field::new("delay", delays.dtype().clone())], false);
/// let late = Predicate::bind(&Expr::parse("delay > 60")?, &row)?;
///
/// let passing = late.evaluate(3, &mut |_| Ok(delays.clone()), &mut Context::default())?;
/// assert_eq!(Vec::from_iter(&passing), [false, true, true]);
///
/// let punctual = Bounds { rows: 100, max: Some(Value::Int(15)), ..Bounds::default() };
/// assert_eq!(late.verdict(&mut |_| punctual.clone()), Verdict::NoRows);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Predicate(PredicateKind);

#[derive(Clone, Debug)]
enum PredicateKind {
    Values(FieldPath, ValuePredicate),
    Compare(Arc<ComparedColumns>),
    Not(Arc<Predicate>),
    /// Without terms it is a constant: true for AND, and false for OR.
    Junction(Connective, Arc<[Predicate]>),
}

#[derive(Debug)]
struct ComparedColumns {
    paths: [FieldPath; 2],
    comparison: Comparison,
}

impl Predicate {
    /// Every row passes, or none.
    pub fn constant(passes: bool) -> Self {
        let connective = if passes {
            Connective::And
        } else {
            Connective::Or
        };
        Self(PredicateKind::Junction(connective, Arc::default()))
    }

    /// The rows in which the field at `path` passes `test`.
    pub fn test(path: FieldPath, test: ValuePredicate) -> Self {
        Self(PredicateKind::Values(path, test))
    }

    pub(crate) fn compare(paths: [FieldPath; 2], comparison: Comparison) -> Self {
        let columns = ComparedColumns { paths, comparison };
        Self(PredicateKind::Compare(Arc::new(columns)))
    }

    /// The rows that pass all of `terms`.
    pub fn all(terms: Vec<Self>) -> Self {
        Self::junction(Connective::And, terms)
    }

    /// The rows that pass any of `terms`.
    pub(crate) fn any(terms: Vec<Self>) -> Self {
        Self::junction(Connective::Or, terms)
    }

    /// The other rows.
    pub(crate) fn complement(self) -> Self {
        if let Some(passes) = self.as_constant() {
            return Self::constant(!passes);
        }
        match self.0 {
            PredicateKind::Not(inner) => Arc::unwrap_or_clone(inner),
            _ => Self(PredicateKind::Not(Arc::new(self))),
        }
    }

    /// The rows for which it gives this answer.
    pub(crate) fn where_it_is(self, answer: bool) -> Self {
        if answer { self } else { self.complement() }
    }

    /// Joins the terms, and makes one test of those that ask for sets of one column's values.
    pub(crate) fn junction(connective: Connective, mut terms: Vec<Self>) -> Self {
        if terms.len() == 1 {
            return terms.remove(0);
        }
        // A column's first set keeps its place among the terms, and the later ones are merged into it.
        let mut joined = Vec::new();
        let mut sets_by_column: HashMap<&FieldPath, (usize, Vec<&Check>)> = HashMap::default();
        for term in terms.iter().flat_map(|term| term.terms(connective)) {
            // The neutral constant has no terms, so this is the one that decides.
            if term.as_constant().is_some() {
                return term.clone();
            }
            let Some((path, set)) = term.as_set() else {
                joined.push(term.clone());
                continue;
            };
            let (_, sets) = sets_by_column.entry(path).or_insert_with(|| {
                joined.push(term.clone());
                (joined.len() - 1, Vec::new())
            });
            sets.push(set);
        }
        for (path, (place, sets)) in sets_by_column {
            if sets.len() > 1 {
                joined[place] = Self::test(path.clone(), merge(connective, &sets).into());
            }
        }
        if joined.len() == 1 {
            return joined.remove(0);
        }
        Self(PredicateKind::Junction(connective, joined.into()))
    }

    fn as_constant(&self) -> Option<bool> {
        match &self.0 {
            PredicateKind::Junction(connective, terms) if terms.is_empty() => {
                Some(connective.neutral())
            }
            _ => None,
        }
    }

    /// The column and the check, if this asks for a set of one column's values.
    fn as_set(&self) -> Option<(&FieldPath, &Check)> {
        let PredicateKind::Values(path, test) = &self.0 else {
            return None;
        };
        match test.check() {
            check @ (Check::Numbers(_) | Check::Bytes(_)) => Some((path, check)),
            Check::Valid | Check::Pattern(_) => None,
        }
    }

    /// What this joins with `connective`, or else itself.
    pub(crate) fn terms(&self, connective: Connective) -> &[Self] {
        match &self.0 {
            PredicateKind::Junction(own, terms) if *own == connective => terms,
            _ => std::slice::from_ref(self),
        }
    }

    /// The terms that a row must all pass.
    pub fn conjuncts(&self) -> Vec<Self> {
        self.terms(Connective::And).to_vec()
    }

    /// The fields that it reads, each once.
    pub fn columns(&self) -> Vec<FieldPath> {
        let mut paths = Vec::new();
        self.list_columns(&mut paths);
        paths.into_iter().unique().cloned().collect()
    }

    fn list_columns<'a>(&'a self, paths: &mut Vec<&'a FieldPath>) {
        match &self.0 {
            PredicateKind::Values(path, _) => paths.push(path),
            PredicateKind::Compare(columns) => paths.extend(&columns.paths),
            PredicateKind::Not(inner) => inner.list_columns(paths),
            PredicateKind::Junction(_, terms) => {
                for term in terms.iter() {
                    term.list_columns(paths);
                }
            }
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
            PredicateKind::Values(path, test) => {
                let values = with_len(column(path)?, len)?;
                values.matches(test, cx)?.trues((0..len).into(), cx)
            }
            PredicateKind::Compare(columns) => {
                let left = with_len(column(&columns.paths[0])?, len)?;
                let right = with_len(column(&columns.paths[1])?, len)?;
                columns.comparison.evaluate(&left, &right, cx)
            }
            PredicateKind::Not(inner) => Ok(!&inner.evaluate(len, column, cx)?),
            PredicateKind::Junction(connective, terms) => {
                cx.charge(len / 8)?;
                // Once this many rows pass, no further term can change the answer.
                let (mut passing, settled_at) = match connective {
                    Connective::And => (BooleanBuffer::new_set(len), 0),
                    Connective::Or => (BooleanBuffer::new_unset(len), len),
                };
                for term in terms.iter() {
                    if passing.count_set_bits() == settled_at {
                        break;
                    }
                    let own = term.evaluate(len, column, &mut cx.sibling())?;
                    passing = match connective {
                        Connective::And => &passing & &own,
                        Connective::Or => &passing | &own,
                    };
                }
                Ok(passing)
            }
        }
    }

    /// What can be said of rows whose fields have these bounds.
    pub fn verdict(&self, bounds: &mut dyn FnMut(&[usize]) -> Bounds) -> Verdict {
        match &self.0 {
            PredicateKind::Values(path, test) => bounds(path).verdict(test.check()),
            PredicateKind::Compare(_) => Verdict::SomeRows,
            PredicateKind::Not(inner) => inner.verdict(bounds).complement(),
            PredicateKind::Junction(connective, terms) => {
                let verdicts = terms.iter().map(|term| term.verdict(bounds));
                match connective {
                    Connective::And => verdicts.min().unwrap_or(Verdict::AllRows),
                    Connective::Or => verdicts.max().unwrap_or(Verdict::NoRows),
                }
            }
        }
    }
}

fn with_len(column: Array, len: usize) -> Result<Array> {
    ensure!(
        column.len() == len,
        Invalid,
        "a filter on {len} rows was given a column of {}",
        column.len()
    );
    Ok(column)
}

/// One check for several sets of one column's values.
fn merge(connective: Connective, checks: &[&Check]) -> Check {
    let mut numbers = Vec::new();
    let mut strings = Vec::new();
    for check in checks {
        match check {
            Check::Numbers(set) => numbers.push(set),
            Check::Bytes(set) => strings.push(set),
            Check::Valid | Check::Pattern(_) => {}
        }
    }
    if strings.is_empty() {
        Check::Numbers(merge_sets(connective, numbers))
    } else {
        Check::Bytes(merge_sets(connective, strings))
    }
}

/// Merges in pairs, since adding the sets one by one would take quadratic time.
fn merge_sets<K: Ord + Clone>(
    connective: Connective,
    sets: Vec<&IntervalSet<K>>,
) -> IntervalSet<K> {
    let merge_pair = |left: IntervalSet<K>, right| match connective {
        Connective::And => left.intersection(&right),
        Connective::Or => left.union(right),
    };
    let merged = sets.into_iter().cloned().tree_reduce(merge_pair);
    merged.unwrap_or(IntervalSet::uniform(connective.neutral()))
}
