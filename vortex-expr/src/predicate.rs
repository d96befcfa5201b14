//! Building predicates, in a form that is quick to run: constants are settled, and the sets of one subject are merged.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use vortex_array::arrow::is_uuid;
use vortex_array::filter::{Check, IntervalSet, ValuePredicate};
use vortex_array::{DType, Kind};

use crate::compare::Comparison;
use crate::operators::Connective;
use crate::typed::{BoundExpr, BoundKind, ComparedSides, Predicate, PredicateKind};

impl Predicate {
    /// Every row passes, or none.
    pub fn constant(passes: bool) -> Self {
        let connective = if passes {
            Connective::And
        } else {
            Connective::Or
        };
        Self::new(PredicateKind::Junction(connective, Arc::default()))
    }

    /// The rows in which `subject` passes `test`. UUIDs pass a set of strings by their bytes.
    pub fn test(mut subject: BoundExpr, test: ValuePredicate) -> Self {
        if is_uuid(subject.dtype()) && matches!(test.check(), Check::Bytes(_)) {
            let bytes = DType::new(Kind::Binary, true);
            subject = BoundExpr::new(BoundKind::UuidBytes(subject), bytes);
        }
        Self::new(PredicateKind::Values(subject, test))
    }

    pub(crate) fn compare(sides: [BoundExpr; 2], comparison: Comparison) -> Self {
        let compared = ComparedSides { sides, comparison };
        Self::new(PredicateKind::Compare(Arc::new(compared)))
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
        match self.kind() {
            PredicateKind::Not(inner) => Self::clone(inner),
            _ => Self::new(PredicateKind::Not(Arc::new(self))),
        }
    }

    /// The rows for which it gives this answer.
    pub(crate) fn where_it_is(self, answer: bool) -> Self {
        if answer { self } else { self.complement() }
    }

    /// Joins the terms, and makes one test of those that ask for sets of one subject's values.
    pub(crate) fn junction(connective: Connective, mut terms: Vec<Self>) -> Self {
        if terms.len() == 1 {
            return terms.remove(0);
        }
        // A subject's first set keeps its place among the terms, and the later ones are merged into it.
        let mut joined = Vec::new();
        #[allow(
            clippy::mutable_key_type,
            reason = "a subject is known by its path or its address"
        )]
        let mut sets_by_subject: HashMap<&BoundExpr, (usize, Vec<&Check>)> = HashMap::default();
        for term in terms.iter().flat_map(|term| term.terms(connective)) {
            // The neutral constant has no terms, so this is the one that decides.
            if term.as_constant().is_some() {
                return term.clone();
            }
            let Some((subject, set)) = term.as_set() else {
                joined.push(term.clone());
                continue;
            };
            let (_, sets) = sets_by_subject.entry(subject).or_insert_with(|| {
                joined.push(term.clone());
                (joined.len() - 1, Vec::new())
            });
            sets.push(set);
        }
        for (subject, (place, sets)) in sets_by_subject {
            if sets.len() > 1 {
                joined[place] = Self::test(subject.clone(), merge(connective, &sets).into());
            }
        }
        if joined.len() == 1 {
            return joined.remove(0);
        }
        // What computes is slower, so it gets only the rows that the other terms leave undecided.
        joined.sort_by_key(Self::computes);
        Self::new(PredicateKind::Junction(connective, joined.into()))
    }

    fn as_constant(&self) -> Option<bool> {
        match self.kind() {
            PredicateKind::Junction(connective, terms) if terms.is_empty() => {
                Some(connective.neutral())
            }
            _ => None,
        }
    }

    /// The subject and the check, if this asks for a set of its values.
    fn as_set(&self) -> Option<(&BoundExpr, &Check)> {
        let PredicateKind::Values(subject, test) = self.kind() else {
            return None;
        };
        match test.check() {
            check @ (Check::Numbers(_) | Check::Bytes(_)) => Some((subject, check)),
            Check::Valid | Check::Integers(_) | Check::Pattern(_) => None,
        }
    }

    /// What this joins with `connective`, or else itself.
    pub(crate) fn terms(&self, connective: Connective) -> &[Self] {
        match self.kind() {
            PredicateKind::Junction(own, terms) if *own == connective => terms,
            _ => std::slice::from_ref(self),
        }
    }

    /// The terms that a row must all pass.
    pub fn conjuncts(&self) -> Vec<Self> {
        self.terms(Connective::And).to_vec()
    }
}

/// One check for several sets of one subject's values.
fn merge(connective: Connective, checks: &[&Check]) -> Check {
    let mut numbers = Vec::new();
    let mut strings = Vec::new();
    for check in checks {
        match check {
            Check::Numbers(set) => numbers.push(set),
            Check::Bytes(set) => strings.push(set),
            Check::Valid | Check::Integers(_) | Check::Pattern(_) => {}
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
