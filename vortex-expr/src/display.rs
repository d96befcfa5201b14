//! Expressions in messages.

use std::fmt::{self, Display};

use itertools::Itertools;
use vortex_buffer::Error;

use crate::functions::OnFailure;
use crate::like::Case;
use crate::operators::Connective;
use crate::place::excerpt;
use crate::tree::{Expr, ExprKind};

impl Expr {
    /// Says in front of an error that it is this expression's.
    pub(crate) fn blame(&self, error: Error) -> Error {
        match self.place() {
            Some(place) => error.context(place),
            None => error.context(format_args!("in `{}`", excerpt(self))),
        }
    }
}

/// An operand, in brackets where it has operators of its own.
struct Bracketed<'a>(&'a Expr);

impl Display for Bracketed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(expr) = self;
        let is_operator = matches!(expr.kind(), ExprKind::Call(name, _) if is_sign(name));
        if is_operator || expr.is_condition() {
            return write!(f, "({expr})");
        }
        expr.fmt(f)
    }
}

fn is_sign(name: &str) -> bool {
    !name.starts_with(char::is_alphabetic)
}

fn write_call(f: &mut fmt::Formatter<'_>, name: &str, arguments: &[Expr]) -> fmt::Result {
    match arguments {
        [whole, subscript] if name == "[]" => write!(f, "{}[{subscript}]", Bracketed(whole)),
        [left, right] if is_sign(name) => {
            write!(f, "{} {name} {}", Bracketed(left), Bracketed(right))
        }
        [only] if is_sign(name) => write!(f, "{name}{}", Bracketed(only)),
        _ => write!(f, "{name}({})", arguments.iter().format(", ")),
    }
}

fn write_case(f: &mut fmt::Formatter<'_>, parts: &[Expr]) -> fmt::Result {
    let (branches, otherwise) = parts.as_chunks();
    f.write_str("CASE")?;
    for [condition, value] in branches {
        write!(f, " WHEN {condition} THEN {value}")?;
    }
    write!(f, " ELSE {} END", otherwise[0])
}

/// For people to read. It looks like SQL, but need not parse.
impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            ExprKind::Column(names) => names.iter().format(".").fmt(f),
            ExprKind::Literal(literal) => literal.fmt(f),
            ExprKind::Call(name, arguments) => write_call(f, name, arguments),
            ExprKind::Cast(inner, to, OnFailure::Error) => write!(f, "CAST({inner} AS {to})"),
            ExprKind::Cast(inner, to, OnFailure::Null) => write!(f, "TRY_CAST({inner} AS {to})"),
            ExprKind::Field(inner, name) => write!(f, "{}.{name}", Bracketed(inner)),
            ExprKind::Case(parts) => write_case(f, parts),
            ExprKind::Compare(op, sides) => write_call(f, op.sign(), sides),
            ExprKind::Distinct([left, right]) => {
                write!(
                    f,
                    "{} IS DISTINCT FROM {}",
                    Bracketed(left),
                    Bracketed(right)
                )
            }
            ExprKind::Between(operands) => {
                let [subject, low, high] = operands.each_ref().map(Bracketed);
                write!(f, "{subject} BETWEEN {low} AND {high}")
            }
            ExprKind::In(subject, items) => {
                write!(
                    f,
                    "{} IN ({})",
                    Bracketed(subject),
                    items.iter().format(", ")
                )
            }
            ExprKind::Like([subject, pattern], options) => match options.case {
                Case::Sensitive => write!(f, "{} LIKE {pattern}", Bracketed(subject)),
                Case::Insensitive => write!(f, "{} ILIKE {pattern}", Bracketed(subject)),
            },
            ExprKind::IsNull(inner) => write!(f, "{} IS NULL", Bracketed(inner)),
            ExprKind::Not(inner) => write!(f, "NOT {}", Bracketed(inner)),
            ExprKind::Junction(connective, terms) => {
                let word = match connective {
                    Connective::And => " AND ",
                    Connective::Or => " OR ",
                };
                terms.iter().map(Bracketed).format(word).fmt(f)
            }
            ExprKind::Floats(_, inner) => inner.fmt(f),
            ExprKind::TooDeep => f.write_str("..."),
        }
    }
}
