//! Judging a predicate by the bounds of its columns, without reading them.
//!
//! Bounds pass through the functions that are monotonic between them. Where each column has only one value, as a
//! partition has, any expression is simply evaluated.

use vortex_array::{Array, Context};
use vortex_buffer::error;

use crate::bounds::{Bounds, Verdict};
use crate::operators::Connective;
use crate::typed::{BoundExpr, BoundKind, Predicate, PredicateKind};

/// Gives the bounds of the field at a path.
type BoundsSource<'a> = &'a mut dyn FnMut(&[usize]) -> Bounds;

impl Predicate {
    /// What can be said of rows whose fields have these bounds. If the predicate may fail for one, nothing can.
    pub fn verdict(&self, bounds: &mut dyn FnMut(&[usize]) -> Bounds) -> Verdict {
        let verdict = match self.kind() {
            PredicateKind::Values(subject, test) => match subject.bounds(bounds) {
                Some(own) => Some(own.verdict(test.check())),
                None => self.verdict_on_single_values(bounds),
            },
            PredicateKind::Compare(_) => self.verdict_on_single_values(bounds),
            PredicateKind::Not(inner) => Some(inner.verdict(bounds).complement()),
            PredicateKind::Junction(connective, terms) => {
                let verdicts = terms.iter().map(|term| term.verdict(bounds));
                Some(match connective {
                    Connective::And => verdicts.min().unwrap_or(Verdict::AllRows),
                    Connective::Or => verdicts.max().unwrap_or(Verdict::NoRows),
                })
            }
        };
        verdict.unwrap_or(Verdict::SomeRows)
    }

    fn verdict_on_single_values(&self, bounds: BoundsSource<'_>) -> Option<Verdict> {
        let mut row = Vec::new();
        let are_single = self.all_fields(&mut |path, dtype| {
            if row.iter().all(|(known, _, _)| *known != path) {
                let Some(value) = bounds(path).only_value() else {
                    return false;
                };
                row.push((path, dtype, value));
            }
            true
        });
        if !are_single {
            return None;
        }
        let mut column = |path: &[usize]| match row.iter().find(|(known, _, _)| *known == path) {
            Some((_, dtype, value)) => Array::constant(dtype.with_nullable(true), value.clone(), 1),
            None => Err(error!(Invalid, "an unlisted column")),
        };
        let passing = self
            .evaluate(1, &mut column, &mut Context::default())
            .ok()?;
        Some(if passing.value(0) {
            Verdict::AllRows
        } else {
            Verdict::NoRows
        })
    }
}

impl BoundExpr {
    /// The bounds of its values, if they follow from those of a field and prove that no row fails.
    fn bounds(&self, of_field: BoundsSource<'_>) -> Option<Bounds> {
        let bound = match self.kind() {
            BoundKind::Field(path) => return Some(of_field(path)),
            BoundKind::Call(bound) => bound,
            _ => return None,
        };
        let [input] = &bound.inputs[..] else {
            return None;
        };
        let inner = input.bounds(of_field)?;
        // Nulls and NaNs lie outside the bounds, and the function may make anything of them.
        let nulls_stay = bound.call.is_strict() || inner.nulls == Some(0);
        if !nulls_stay || inner.may_have_nans() {
            return None;
        }
        let (min, max) = bound.call.image(inner.min.as_ref()?, inner.max.as_ref()?)?;
        Some(Bounds {
            min: Some(min),
            max: Some(max),
            nans: Some(0),
            ..inner
        })
    }
}
