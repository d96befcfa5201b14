//! A subject compared with literals, as the set of its values that pass.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_buffer::i256;
use itertools::Itertools;
use vortex_array::filter::{Check, IntervalSet};
use vortex_array::{Form, PType};
use vortex_buffer::{Error, Result, error};

use super::allowance::BATCH_TERMS;
use super::operands::Subject;
use crate::family::float_type;
use crate::functions::{Argument, OnFailure, cast};
use crate::like::only_string;
use crate::literal::Literal;
use crate::number::number_line;
use crate::operators::{Floats, Op};
use crate::place::excerpt;

impl Subject<'_> {
    /// The values for which it is `wanted` that `op` holds with any of `literals`, none of which is null. Only
    /// equality may have more than one.
    pub(super) fn check(
        &self,
        op: Op,
        literals: &[&Literal],
        floats: Floats,
        wanted: bool,
    ) -> Result<Check> {
        if self.dtype().form() == Form::Strings {
            let equal_to = |literal: &Literal| literal.bytes().map(only_string);
            let set = self.set(literals, equal_to, |equal| passing(op, equal))?;
            return Ok(Check::Bytes(if wanted { set } else { set.complement() }));
        }
        let equal_to = |literal: &Literal| literal.equal_keys(self.dtype(), self.grain);
        let set = self.set(literals, equal_to, |equal| match float_type(self.dtype()) {
            Some(ptype) if floats != Floats::Total => passing_floats(op, equal, ptype, floats),
            _ => passing(op, equal),
        })?;
        Ok(Check::Numbers(if wanted { set } else { set.complement() }))
    }

    /// The values that pass for any of `literals`. `equal_to` gives the stored values that equal a literal, and
    /// `passing` makes a set of those for a batch of literals.
    fn set<K: Ord + Clone>(
        &self,
        literals: &[&Literal],
        equal_to: impl Fn(&Literal) -> Option<Range<K>>,
        passing: impl Fn(Vec<Range<K>>) -> IntervalSet<K>,
    ) -> Result<IntervalSet<K>> {
        let batches = literals.chunks(BATCH_TERMS).map(|batch| -> Result<_> {
            let mut equal = Vec::with_capacity(batch.len());
            for literal in batch {
                equal.push(equal_to(literal).ok_or_else(|| self.mismatch(literal))?);
            }
            Ok(passing(equal))
        });
        let union = batches.process_results(|sets| sets.tree_reduce(IntervalSet::union))?;
        Ok(union.unwrap_or(IntervalSet::uniform(false)))
    }

    /// The bytes of the UUIDs that `literals` stand for beside this subject, which holds UUIDs.
    pub(super) fn uuid_literals(&self, literals: &[&Literal]) -> Result<Vec<Literal>> {
        let mut uuids = Vec::with_capacity(literals.len());
        for &literal in literals {
            let argument = Argument::Literal(literal.clone());
            let uuid = cast(&argument, self.dtype(), OnFailure::Error).and_then(|call| call.fold());
            uuids.push(uuid.map_err(|_| self.mismatch(literal))?.try_into()?);
        }
        Ok(uuids)
    }

    fn mismatch(&self, literal: &Literal) -> Error {
        error!(
            Invalid,
            "{} is {}, and cannot be compared with {}",
            self.name(),
            self.dtype(),
            excerpt(literal)
        )
    }
}

/// The values for which `op` holds with a literal, given those that equal each literal.
fn passing<K: Ord + Clone>(op: Op, equal: Vec<Range<K>>) -> IntervalSet<K> {
    let from = |edge: &K| IntervalSet::at_least(edge.clone());
    match op {
        Op::Eq => IntervalSet::from_ranges(equal),
        Op::NotEq => IntervalSet::from_ranges(equal).complement(),
        Op::Lt => from(&equal[0].start).complement(),
        Op::LtEq => from(&equal[0].end).complement(),
        Op::Gt => from(&equal[0].end),
        Op::GtEq => from(&equal[0].start),
    }
}

/// [`passing`] for floats whose NaNs, of either sign, all behave alike. Numbers and NaNs are settled apart.
fn passing_floats(
    op: Op,
    mut equal: Vec<Range<i256>>,
    ptype: PType,
    floats: Floats,
) -> IntervalSet<i256> {
    let line = number_line(ptype);
    // To the numbers, a literal NaN is just something above them all.
    let mut has_nan_literal = false;
    for keys in &mut equal {
        if !Range::is_empty(keys) && !line.contains(&keys.start) {
            has_nan_literal = true;
            *keys = line.end..line.end;
        }
    }
    let nans_pass = match floats {
        Floats::Ieee if has_nan_literal && !matches!(op, Op::Eq | Op::NotEq) => {
            return IntervalSet::uniform(false);
        }
        Floats::Ieee => op == Op::NotEq,
        _ if has_nan_literal => op.holds(Ordering::Equal),
        _ => op.holds(Ordering::Greater),
    };
    let numbers = IntervalSet::from_ranges(vec![line]);
    if nans_pass {
        passing(op, equal).union(numbers.complement())
    } else {
        passing(op, equal).intersection(&numbers)
    }
}
