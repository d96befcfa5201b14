//! What changes beside a timestamp that has a zone: dates are read in that zone, and days keep the time on its clocks.

use vortex_array::{DType, Temporal, TimeUnit, is_utc};
use vortex_buffer::{Result, error};

use crate::literal::Literal;
use crate::tree::{Expr, ExprKind};
use crate::zone::Zone;

/// The zone of a timestamp type, unless it is UTC.
pub(super) fn local_zone(dtype: &DType) -> Option<&str> {
    match dtype.temporal()? {
        Temporal::Timestamp(_, Some(zone)) if !is_utc(zone) => Some(zone),
        _ => None,
    }
}

/// The type that a date, or a timestamp without a zone, has when it is read in `zone`.
pub(super) fn read_in(zone: &str, dtype: &DType) -> Option<DType> {
    let unit = match dtype.temporal()? {
        Temporal::Date(_) => TimeUnit::Second,
        Temporal::Timestamp(unit, None) => unit,
        _ => return None,
    };
    Some(Temporal::Timestamp(unit, Some(zone)).dtype(true))
}

/// Whether `shift`, which is added to a `moment`, stands for days that need not have 24 hours. Its type cannot say so,
/// since that is a plain duration.
pub(super) fn shifts_by_days(moment: &DType, shift: &DType, written: &Expr) -> Result<bool> {
    let is_duration = matches!(shift.temporal(), Some(Temporal::Duration(_)));
    if !is_duration
        || !matches!(
            local_zone(moment).and_then(Zone::parse),
            Some(Zone::Named(_))
        )
    {
        return Ok(false);
    }
    match Makeup::of(written) {
        Makeup::Nothing | Makeup::Elapsed => Ok(false),
        Makeup::Days => Ok(true),
        Makeup::Mixed => Err(error!(
            Invalid,
            "beside a timestamp with a zone, a computed interval cannot mix days with shorter units: \
             add them one after the other, or write the days as hours"
        )),
    }
}

/// What a computed duration is made of.
#[derive(Clone, Copy, PartialEq)]
enum Makeup {
    /// Zero or null.
    Nothing,
    /// Whole days that were written as such.
    Days,
    /// Anything else.
    Elapsed,
    Mixed,
}

impl Makeup {
    fn of(expr: &Expr) -> Self {
        match expr.kind() {
            ExprKind::Literal(literal) => Self::of_literal(literal),
            ExprKind::Floats(_, inner) => Self::of(inner),
            ExprKind::Cast(inner, to, _)
                if matches!(to.temporal(), Some(Temporal::Duration(_))) =>
            {
                Self::of(inner)
            }
            ExprKind::Case(parts) => Self::of_branches(parts),
            ExprKind::Call(name, arguments) => Self::of_call(&name.to_lowercase(), arguments),
            _ => Self::Elapsed,
        }
    }

    fn of_literal(literal: &Literal) -> Self {
        match literal {
            Literal::Null | Literal::Duration(0) => Self::Nothing,
            Literal::Interval {
                days: 0,
                nanoseconds: 0,
                ..
            } => Self::Nothing,
            Literal::Interval { days: 0, .. } => Self::Elapsed,
            Literal::Interval { nanoseconds: 0, .. } => Self::Days,
            Literal::Interval { .. } => Self::Mixed,
            Literal::Text(text) => match Literal::parse_interval(text) {
                Some(interval) => Self::of_literal(&interval),
                None => Self::Elapsed,
            },
            _ => Self::Elapsed,
        }
    }

    fn of_call(name: &str, arguments: &[Expr]) -> Self {
        match (name, arguments) {
            ("if", _) => Self::of_branches(arguments),
            // One side is an integer, which has no days.
            ("*", [left, right]) => match Self::of(left) {
                Self::Nothing | Self::Elapsed => Self::of(right),
                with_days => with_days,
            },
            ("/", [dividend, _]) => Self::of(dividend).with(Self::Elapsed),
            ("nullif" | "[]" | "list_extract" | "list_element" | "array_extract", [first, _]) => {
                Self::of(first)
            }
            (
                "+" | "-" | "abs" | "coalesce" | "ifnull" | "least" | "greatest" | "list_value",
                _,
            ) => Self::of_all(arguments),
            _ => Self::Elapsed,
        }
    }

    /// `parts` are those of a `CASE`.
    fn of_branches(parts: &[Expr]) -> Self {
        let (branches, otherwise) = parts.as_chunks();
        Self::of_all(branches.iter().map(|[_, value]| value).chain(otherwise))
    }

    fn of_all<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Self {
        exprs
            .into_iter()
            .map(Self::of)
            .fold(Self::Nothing, Self::with)
    }

    fn with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }
}
