//! What a test is applied to.
//!
//! A test is more exact than a function. Its literals keep all their digits and meet the column's zone, and a timestamp
//! that is cast to a date is compared as it is stored. So some casts are not computed here, but noted.

use std::borrow::Cow;

use vortex_array::arrow::is_uuid;
use vortex_array::{DType, Temporal, TimeUnit, Value, is_utc};
use vortex_buffer::Result;

use super::binder::Binder;
use super::values::Term;
use crate::functions::OnFailure;
use crate::literal::Literal;
use crate::moment_text::WrittenMoment;
use crate::place::excerpt;
use crate::time::{DAY, Grain, moment_text};
use crate::tree::{Expr, ExprKind};
use crate::typed::{BoundExpr, BoundKind};

pub(super) enum Operand<'e> {
    Subject(Subject<'e>),
    Literal(Cow<'e, Literal>),
    /// A condition that is used as a value.
    Condition,
}

/// Values that are tested.
pub(super) struct Subject<'e> {
    pub written: &'e Expr,
    pub value: BoundExpr,
    pub grain: Grain,
}

impl Subject<'_> {
    pub fn dtype(&self) -> &DType {
        self.value.dtype()
    }

    /// What errors call it.
    pub fn name(&self) -> String {
        match (self.written.kind(), self.written.place()) {
            (ExprKind::Column(names), _) => format!("column {:?}", names.join(".")),
            (_, Some(place)) => format!("`{}`", excerpt(place.text())),
            (_, None) => format!("`{}`", excerpt(self.written)),
        }
    }
}

impl Binder<'_> {
    pub(super) fn operand<'e>(&mut self, expr: &'e Expr) -> Result<Operand<'e>> {
        if expr.is_condition() {
            return Ok(Operand::Condition);
        }
        if let Some(literal) = written_literal(expr) {
            return Ok(Operand::Literal(literal));
        }
        if let Some(subject) = self.uncast_moments(expr)? {
            return Ok(Operand::Subject(subject));
        }
        let value = match self.term(expr)? {
            Term::Literal(literal) => return Ok(Operand::Literal(Cow::Owned(literal))),
            Term::Typed(value) => value,
        };
        if let BoundKind::Constant(constant) = value.kind()
            && let Some(literal) = folded_literal(constant, value.dtype())
        {
            return Ok(Operand::Literal(Cow::Owned(literal)));
        }
        Ok(Operand::Subject(Subject {
            written: expr,
            value,
            grain: Grain::Tick,
        }))
    }

    /// The column within casts to `DATE` and `TIMESTAMP`, if it can stand for their result.
    fn uncast_moments<'e>(&mut self, expr: &'e Expr) -> Result<Option<Subject<'e>>> {
        let mut grain = Grain::Tick;
        let mut inner = expr;
        let mut innermost_grain = Grain::Tick;
        while let ExprKind::Cast(operand, to, OnFailure::Error) = inner.kind() {
            innermost_grain = match to.temporal() {
                Some(Temporal::Date(TimeUnit::Day)) => Grain::Day,
                Some(Temporal::Timestamp(TimeUnit::Microsecond, None)) => Grain::Tick,
                _ => return Ok(None),
            };
            if innermost_grain == Grain::Day {
                grain = Grain::Day;
            }
            inner = operand;
        }
        if std::ptr::eq(inner, expr) || !matches!(inner.kind(), ExprKind::Column(_)) {
            return Ok(None);
        }
        let value = self.value(inner)?;
        let can_stand = match value.dtype().temporal() {
            Some(Temporal::Date(_)) => true,
            // A `TIMESTAMP` rounds nanoseconds, perhaps into the next day.
            Some(Temporal::Timestamp(TimeUnit::Nanosecond, _))
                if innermost_grain == Grain::Tick =>
            {
                false
            }
            // In another zone, a day does not start at a multiple of 24 hours.
            Some(Temporal::Timestamp(_, zone)) => zone.is_none_or(is_utc),
            _ => false,
        };
        Ok(can_stand.then_some(Subject {
            written: expr,
            value,
            grain,
        }))
    }
}

/// A literal, or one of a date or a time that is written with a cast.
fn written_literal(expr: &Expr) -> Option<Cow<'_, Literal>> {
    let (inner, to) = match expr.kind() {
        ExprKind::Literal(literal) => return Some(Cow::Borrowed(literal)),
        ExprKind::Cast(inner, to, _) => (inner, to.temporal()?),
        _ => return None,
    };
    let literal = written_literal(inner)?;
    let cast = match (to, &*literal) {
        (
            Temporal::Timestamp(TimeUnit::Microsecond, Some(zone)),
            Literal::Text(text) | Literal::Moment(text),
        ) if is_utc(zone) => {
            literal.since_1970(None)?;
            Literal::Moment(text.clone())
        }
        (
            Temporal::Timestamp(TimeUnit::Microsecond, None),
            Literal::Text(_) | Literal::Moment(_),
        ) => local_moment(on_the_clock(&literal)?),
        (Temporal::Date(TimeUnit::Day), _) => {
            local_moment(on_the_clock(&literal)?.div_euclid(DAY) * DAY)
        }
        (Temporal::Time(TimeUnit::Microsecond), _) => Literal::Time(literal.since_midnight()?),
        _ => return None,
    };
    Some(Cow::Owned(cast))
}

/// What a cast to a type without a zone makes of a literal. It ignores the offset of text.
fn on_the_clock(literal: &Literal) -> Option<i128> {
    match literal {
        Literal::Text(text) => Some(WrittenMoment::parse(text)?.on_the_clock()),
        _ => literal.since_1970(None),
    }
}

/// The literal that means the same as a constant, if there is one.
fn folded_literal(value: &Value, dtype: &DType) -> Option<Literal> {
    // As a literal, a UUID would be bytes, which differ from its text.
    if is_uuid(dtype) {
        return None;
    }
    let has_no_zone = matches!(
        dtype.temporal(),
        Some(Temporal::Date(_) | Temporal::Timestamp(_, None))
    );
    Some(match Literal::from_value(value.clone(), dtype).ok()? {
        Literal::Bytes(text) if dtype.is_utf8() => str::from_utf8(&text).ok()?.into(),
        Literal::Nanoseconds(since_1970) if has_no_zone => local_moment(since_1970),
        other => other,
    })
}

/// As text, a moment can still be read in the zone of the column that it meets.
fn local_moment(since_1970: i128) -> Literal {
    match moment_text(since_1970) {
        Some(text) => Literal::Moment(text),
        None => Literal::Nanoseconds(since_1970),
    }
}
