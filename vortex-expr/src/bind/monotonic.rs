//! A test of a monotonic function of one column, as a test of the column itself.
//!
//! `year(ts) = 2024` holds for one interval of `ts`, and that is tested on the encoded data, with nothing computed. The
//! ends of the interval are found by bisection, so nothing need be known of a function but that it is monotonic.

use std::ops::RangeInclusive;

use arrow_buffer::i256;
use vortex_array::filter::{Check, IntervalSet};
use vortex_array::{DType, Kind, Value};

use super::allowance::Allowance;
use crate::bounds::number_key;
use crate::functions::Call;
use crate::number::{number_line, power_of_ten};
use crate::typed::{BoundExpr, BoundKind, Predicate};

/// Each edge of a set takes a search. For a longer list, computing the function is usually cheaper.
const MOST_EDGES: usize = 32;

/// The rows for which `subject` passes `check`.
pub(super) fn test(subject: BoundExpr, check: Check, allowance: &mut Allowance) -> Predicate {
    let stored_test = match (&check, Chain::of(&subject)) {
        (Check::Numbers(set), Some(chain)) => chain.stored_test(set, allowance),
        _ => None,
    };
    let computed = Predicate::test(subject, check.into());
    let Some(StoredTest {
        field,
        passing,
        failing,
    }) = stored_test
    else {
        return computed;
    };
    if failing == IntervalSet::uniform(false) {
        return Predicate::test(field, passing.into());
    }
    // Where the function overflows or meets a NaN, it is still computed, to give its error or its answer. Statistics
    // mostly show that there is no such row, and then a scan drops this second term.
    let may_pass = Predicate::test(field.clone(), passing.union(failing.clone()).into());
    let is_ordinary = Predicate::test(field, failing.into()).complement();
    Predicate::all(vec![may_pass, Predicate::any(vec![is_ordinary, computed])])
}

/// Monotonic calls around one field of numbers.
struct Chain<'a> {
    field: &'a BoundExpr,
    /// The outermost comes first.
    calls: Vec<&'a Call>,
}

/// Sets of a field's order keys.
struct StoredTest {
    field: BoundExpr,
    /// Where the chain gives a number, those for which that passes.
    passing: IntervalSet<i256>,
    /// Those for which it gives none.
    failing: IntervalSet<i256>,
}

impl<'a> Chain<'a> {
    fn of(mut value: &'a BoundExpr) -> Option<Self> {
        let mut calls = Vec::new();
        while let BoundKind::Call(bound) = value.kind() {
            bound.call.monotonic()?;
            calls.push(&bound.call);
            value = bound.inputs.first()?;
        }
        value.as_field()?;
        (!calls.is_empty()).then_some(Self {
            field: value,
            calls,
        })
    }

    /// The order key of its result for the value with this key, unless it fails, or gives a null or a NaN.
    fn at(&self, key: i256) -> Option<i256> {
        let mut value = Value::from_key(self.field.dtype(), key);
        for call in self.calls.iter().rev() {
            value = call.apply(&value).ok()?;
        }
        number_key(&value)
    }

    fn stored_test(
        &self,
        set: &IntervalSet<i256>,
        allowance: &mut Allowance,
    ) -> Option<StoredTest> {
        let dtype = self.field.dtype();
        let all = keys_of(dtype)?;
        // Two searches find the domain, and then there is one for each edge. Each takes a probe for each bit.
        let searches = set.edges().len() + 2;
        let probes = searches * 8 * dtype.width()? * self.calls.len();
        if set.edges().len() > MOST_EDGES || !allowance.take_probes(probes) {
            return None;
        }
        let domain = self.domain(&all)?;
        // The keys of floats go on past both infinities, as NaNs.
        let has_nans = dtype.ptype().is_some_and(|ptype| ptype.is_float());
        let mut failing = IntervalSet::uniform(false);
        if has_nans || domain.start() != all.start() {
            failing = IntervalSet::at_least(*domain.start()).complement();
        }
        if has_nans || domain.end() != all.end() {
            failing = failing.union(IntervalSet::at_least(*domain.end() + i256::ONE));
        }
        Some(StoredTest {
            field: self.field.clone(),
            passing: self.preimage(set, domain)?,
            failing,
        })
    }

    /// The keys at which it gives a number. They are one interval.
    fn domain(&self, all: &RangeInclusive<i256>) -> Option<RangeInclusive<i256>> {
        let works = |key: i256| self.at(key).is_some();
        let mut first = *all.start();
        let mut last = *all.end();
        let inside = [i256::ZERO, first, last]
            .into_iter()
            .find(|&key| works(key))?;
        if !works(first) {
            first = first_where(first, inside, works);
        }
        if !works(last) {
            last = first_where(inside, last, |key| !works(key)) - i256::ONE;
        }
        Some(first..=last)
    }

    /// A set that, within `domain`, holds just the keys whose results are in `set`.
    fn preimage(
        &self,
        set: &IntervalSet<i256>,
        domain: RangeInclusive<i256>,
    ) -> Option<IntervalSet<i256>> {
        let (first, last) = domain.into_inner();
        let at_first = self.at(first)?;
        let at_last = self.at(last)?;
        let (_, crossed) = set.between(Some(&at_first.min(at_last)), Some(&at_first.max(at_last)));
        let mut edges = Vec::with_capacity(crossed.len());
        for &edge in crossed {
            let starts_past = at_first >= edge;
            let has_crossed = |key| (self.at(key) >= Some(edge)) != starts_past;
            edges.push(first_where(first, last, has_crossed));
        }
        edges.sort_unstable();
        Some(IntervalSet::from_edges(set.contains(&at_first), edges))
    }
}

/// The order keys of all numbers of a type, apart from NaNs.
fn keys_of(dtype: &DType) -> Option<RangeInclusive<i256>> {
    match *dtype.storage_kind() {
        Kind::Primitive(ptype) if ptype.is_float() => {
            let line = number_line(ptype);
            Some(line.start..=line.end - i256::ONE)
        }
        Kind::Primitive(ptype) => {
            let (least, most) = ptype.range().into_inner();
            Some(i256::from_i128(least)..=i256::from_i128(most))
        }
        Kind::Decimal { precision, .. } => {
            let most = power_of_ten(precision.into())? - i256::ONE;
            Some(-most..=most)
        }
        _ => None,
    }
}

/// The least key for which `holds`, given that it does not at `before`, and does from some key up to `at` on.
fn first_where(mut before: i256, mut at: i256, holds: impl Fn(i256) -> bool) -> i256 {
    while at - before > i256::ONE {
        let middle = before + ((at - before) >> 1);
        if holds(middle) {
            at = middle;
        } else {
            before = middle;
        }
    }
    at
}
