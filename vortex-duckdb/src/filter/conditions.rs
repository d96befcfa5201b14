//! The conditions that DuckDB's filters imply.

use arrow_schema::DataType;
use vortex_file::array::arrow::types::child_fields;
use vortex_file::expr::{Literal, Op, nested};
use vortex_file::{Expr, Scannable};

use super::literals::literal_beside;
use super::subjects::FilterColumns;
use crate::api::{Expression, ExpressionKind};

impl FilterColumns<'_> {
    /// A condition on `table` that holds for each row that passes all `filters`, if there is one worth testing.
    pub fn translate(&self, filters: &[Expression], table: &dyn Scannable) -> Option<Expr> {
        let conditions = filters
            .iter()
            .filter_map(|filter| self.implied_by(filter, true));
        conditions
            .filter(|condition| table.bind(condition).is_ok())
            .reduce(Expr::and)
    }

    /// A condition that holds wherever `filter` is `truth`.
    fn implied_by(&self, filter: &Expression, truth: bool) -> Option<Expr> {
        use ExpressionKind::{And, Between, Function, Not, Or};
        match (&filter.kind, &filter.children[..], truth) {
            (Not, [inner], _) => self.implied_by(inner, !truth),
            (And, terms, true) | (Or, terms, false) => self.implied_by_all(terms, truth),
            (And, terms, false) | (Or, terms, true) => self.implied_by_any(terms, truth),
            (Between, [subject, low, high], _) => self.implied_by_range(subject, low, high, truth),
            // Few rows have a pattern. To drop those would save less than DuckDB's second search costs.
            (Function(name), _, false) if name != "struct_extract" => None,
            (_, _, true) => self.same_test(filter),
            (_, _, false) => Some(!self.same_test(filter)?),
        }
    }

    /// For where each of `terms` is `truth`. Any of them may be left out.
    fn implied_by_all(&self, terms: &[Expression], truth: bool) -> Option<Expr> {
        terms
            .iter()
            .filter_map(|term| self.implied_by(term, truth))
            .reduce(Expr::and)
    }

    /// For where one of `terms` is `truth`. None of them may be left out.
    fn implied_by_any(&self, terms: &[Expression], truth: bool) -> Option<Expr> {
        let conditions: Option<Vec<_>> = terms
            .iter()
            .map(|term| self.implied_by(term, truth))
            .collect();
        conditions?.into_iter().reduce(Expr::or)
    }

    /// DuckDB also makes a `BETWEEN` of `low < x AND x < high`, and the API does not tell which ends count. So they
    /// count both as inside and as outside.
    fn implied_by_range(
        &self,
        subject: &Expression,
        low: &Expression,
        high: &Expression,
        truth: bool,
    ) -> Option<Expr> {
        if truth {
            let above = self.comparison(subject, Op::GtEq, low)?;
            Some(above.and(self.comparison(subject, Op::LtEq, high)?))
        } else {
            let below = self.comparison(subject, Op::LtEq, low)?;
            Some(below.or(self.comparison(subject, Op::GtEq, high)?))
        }
    }

    /// The very same test as `filter`.
    fn same_test(&self, filter: &Expression) -> Option<Expr> {
        use ExpressionKind::*;
        match (&filter.kind, &filter.children[..]) {
            (&Compare(op), [left, right]) => self.comparison(left, op, right),
            (IsNull, [only]) => self.null_test(only),
            (IsNotNull, [only]) => Some(!self.null_test(only)?),
            (In, [subject, items @ ..]) => self.membership(subject, items),
            (NotIn, [subject, items @ ..]) => Some(!self.membership(subject, items)?),
            (DistinctFrom, [left, right]) => self.distinction(left, right),
            (NotDistinctFrom, [left, right]) => Some(!self.distinction(left, right)?),
            (Function(name), [text, pattern]) if name != "struct_extract" => {
                self.pattern_test(name, text, pattern)
            }
            // A field of booleans is a test itself.
            _ => Some(self.subject(filter)?.expr.eq(true)),
        }
    }

    fn distinction(&self, left: &Expression, right: &Expression) -> Option<Expr> {
        let [left, right] = self.sides(left, right)?;
        Some(left.is_distinct_from(right))
    }

    fn comparison(&self, left: &Expression, op: Op, right: &Expression) -> Option<Expr> {
        let [left, right] = self.sides(left, right)?;
        Some(left.compare(op, right))
    }

    /// A field and a constant, in either order, or two fields of one type.
    fn sides(&self, left: &Expression, right: &Expression) -> Option<[Expr; 2]> {
        match (self.subject(left), self.subject(right)) {
            (Some(left), Some(right)) => {
                (left.data_type == right.data_type).then_some([left.expr, right.expr])
            }
            (Some(left), None) => {
                let constant = literal_beside(&left, right)?;
                Some([left.expr, constant.into()])
            }
            (None, Some(right)) => Some([literal_beside(&right, left)?.into(), right.expr]),
            (None, None) => None,
        }
    }

    fn membership(&self, subject: &Expression, items: &[Expression]) -> Option<Expr> {
        let subject = self.subject(subject)?;
        let items: Option<Vec<_>> = items
            .iter()
            .map(|item| literal_beside(&subject, item))
            .collect();
        Some(subject.expr.is_in(items?))
    }

    fn null_test(&self, operand: &Expression) -> Option<Expr> {
        match self.stored_field(operand) {
            Some(stored) if child_fields(stored.field.data_type()).is_some() => {
                Some(nested(stored.names).is_null())
            }
            _ => Some(self.subject(operand)?.expr.is_null()),
        }
    }

    /// `LIKE`, and the functions that DuckDB turns the simpler patterns into.
    fn pattern_test(
        &self,
        function: &str,
        text: &Expression,
        pattern: &Expression,
    ) -> Option<Expr> {
        let text = self
            .subject(text)
            .filter(|text| text.data_type == DataType::Utf8View)?;
        let Literal::Text(pattern) = literal_beside(&text, pattern)? else {
            return None;
        };
        // Ours has a backslash as its escape, and DuckDB's has none.
        let pattern = pattern.replace('\\', r"\\");
        let verbatim = pattern.replace('%', r"\%").replace('_', r"\_");
        Some(text.expr.like(match function {
            "~~" => pattern,
            "prefix" | "starts_with" | "^@" => format!("{verbatim}%"),
            "suffix" | "ends_with" => format!("%{verbatim}"),
            "contains" => format!("%{verbatim}%"),
            _ => return None,
        }))
    }
}
