//! The tree of an expression as it was written, before it has met a schema.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use vortex_array::DType;
use vortex_buffer::{Error, error};

use crate::functions::OnFailure;
use crate::like::LikeOptions;
use crate::literal::Literal;
use crate::operators::{Connective, Floats, Op};
use crate::place::Place;

/// How many conditions and calls may lie around one another. One of columns and literals, such as `a > 1`, counts for
/// none, and a chain of ANDs or of ORs counts for one, however long.
pub const MAX_DEPTH: usize = 128;

/// What a node weighs apart from its text. It is what a value takes in a set: the two order keys around it.
const NODE_BYTES: u32 = 64;

pub(crate) fn too_deep() -> Error {
    error!(
        Limit,
        "an expression may be nested at most {MAX_DEPTH} deep"
    )
}

/// A condition on rows, or a value that is computed from them. Cloning is cheap.
///
/// ```
/// use vortex_expr::{Expr, call, column};
///
/// let late = (column("delay") / 60).gt(1).and(call("upper", [column("origin")]).is_in(["JFK", "LGA"]));
/// let parsed = Expr::parse("delay / 60 > 1 AND upper(origin) IN ('JFK', 'LGA')")?;
/// assert_eq!(format!("{late:?}"), format!("{parsed:?}"));
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone)]
pub struct Expr(Arc<ExprNode>);

#[derive(Clone)]
struct ExprNode {
    kind: ExprKind,
    /// As [`MAX_DEPTH`] counts it.
    depth: u32,
    /// See [`Expr::weight`].
    weight: u32,
    /// Only a parsed expression has one.
    place: Option<Place>,
}

#[derive(Clone, Debug)]
pub(crate) enum ExprKind {
    Column(Box<[String]>),
    Literal(Literal),
    /// A function or an operator.
    Call(Cow<'static, str>, Box<[Expr]>),
    Cast(Expr, Box<DType>, OnFailure),
    /// A field of a struct that is computed, as in `stops[1].city`.
    Field(Expr, Box<str>),
    /// Conditions and their values in turn, and last the value where no condition holds.
    Case(Box<[Expr]>),
    Compare(Op, [Expr; 2]),
    Distinct([Expr; 2]),
    /// The subject, the low end and the high end.
    Between([Expr; 3]),
    In(Expr, Vec<Expr>),
    /// The subject and the pattern.
    Like([Expr; 2], LikeOptions),
    IsNull(Expr),
    Not(Expr),
    Junction(Connective, Vec<Expr>),
    Floats(Floats, Expr),
    /// Stands for a tree that was dropped, so that nothing has to walk it.
    TooDeep,
}

impl ExprKind {
    fn children(&self) -> impl Iterator<Item = &Expr> {
        let (first, others): (_, &[Expr]) = match self {
            Self::Column(_) | Self::Literal(_) | Self::TooDeep => (None, &[]),
            Self::Cast(only, ..)
            | Self::Field(only, _)
            | Self::IsNull(only)
            | Self::Not(only)
            | Self::Floats(_, only) => (Some(only), &[]),
            Self::Call(_, parts) | Self::Case(parts) => (None, parts),
            Self::Compare(_, sides) | Self::Distinct(sides) | Self::Like(sides, _) => (None, sides),
            Self::Between(operands) => (None, operands),
            Self::In(subject, items) => (Some(subject), items),
            Self::Junction(_, terms) => (None, terms),
        };
        first.into_iter().chain(others)
    }

    fn weight(&self) -> u32 {
        let text_bytes = match self {
            Self::Column(names) => names.iter().map(String::len).sum(),
            Self::Literal(Literal::Moment(text)) => text.len(),
            Self::Literal(literal) => literal.bytes().map_or(0, <[u8]>::len),
            _ => 0,
        };
        let mut weight = NODE_BYTES.saturating_add(text_bytes.try_into().unwrap_or(u32::MAX));
        for child in self.children() {
            weight = weight.saturating_add(child.0.weight);
        }
        weight
    }
}

impl Expr {
    /// A test or a computation. Of its operands, only those that are not plain make a level.
    pub(crate) fn new(kind: ExprKind) -> Self {
        let nested = kind.children().filter(|operand| !operand.is_plain());
        let depth = nested.map(|operand| operand.0.depth + 1).max();
        Self::with_depth(kind, depth.unwrap_or(0))
    }

    fn with_depth(kind: ExprKind, depth: u32) -> Self {
        let weight = kind.weight();
        Self::with_sizes(kind, depth, weight)
    }

    fn with_sizes(mut kind: ExprKind, depth: u32, weight: u32) -> Self {
        if depth as usize > MAX_DEPTH {
            kind = ExprKind::TooDeep;
        }
        Self(Arc::new(ExprNode {
            kind,
            depth,
            weight,
            place: None,
        }))
    }

    /// Says where it was written. An operand that is shared stays where it was first written.
    pub(crate) fn at(mut self, place: Place) -> Self {
        if let Some(node) = Arc::get_mut(&mut self.0) {
            node.place = Some(place);
        }
        self
    }

    pub(crate) fn place(&self) -> Option<&Place> {
        self.0.place.as_ref()
    }

    pub(crate) fn kind(&self) -> &ExprKind {
        &self.0.kind
    }

    /// Roughly the bytes that it takes when it is bound once. It stops at [`u32::MAX`].
    pub(crate) fn weight(&self) -> u32 {
        self.0.weight
    }

    /// Whether it is a column or a literal, or a cast of one.
    pub(crate) fn is_plain(&self) -> bool {
        let uncast = match self.kind() {
            ExprKind::Cast(inner, ..) => inner.kind(),
            other => other,
        };
        matches!(uncast, ExprKind::Column(_) | ExprKind::Literal(_))
    }

    /// Whether it is a test, or logic around tests.
    pub(crate) fn is_condition(&self) -> bool {
        use ExprKind::*;
        match self.kind() {
            Floats(_, inner) => inner.is_condition(),
            Column(_) | Literal(_) | Call(..) | Cast(..) | Field(..) | Case(_) => false,
            _ => true,
        }
    }

    pub(crate) fn is_too_deep(&self) -> bool {
        matches!(self.kind(), ExprKind::TooDeep)
    }

    pub(crate) fn as_literal(&self) -> Option<&Literal> {
        match self.kind() {
            ExprKind::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    /// A side that has the same connective gives its terms, so that a chain stays flat.
    pub(crate) fn join(self, connective: Connective, other: Self) -> Self {
        let weight = self.weight().saturating_add(other.weight());
        let mut terms = Vec::with_capacity(2);
        let mut depth = 0;
        for side in [self, other] {
            if !matches!(side.kind(), ExprKind::Junction(own, _) if *own == connective) {
                depth = depth.max(side.0.depth + 1);
                terms.push(side);
                continue;
            }
            depth = depth.max(side.0.depth);
            // A chain mostly grows on the left, where its terms are taken over and not copied.
            match Arc::unwrap_or_clone(side.0).kind {
                ExprKind::Junction(_, chain) if terms.is_empty() => terms = chain,
                ExprKind::Junction(_, chain) => terms.extend(chain),
                _ => unreachable!("the side is a junction"),
            }
        }
        Self::with_sizes(ExprKind::Junction(connective, terms), depth, weight)
    }

    /// `NOT self`
    pub(crate) fn negated(self) -> Self {
        let depth = self.0.depth + 1;
        Self::with_depth(ExprKind::Not(self), depth)
    }

    /// The NOT within a test, as in `NOT IN` and `IS NOT NULL`, which is no level of its own.
    pub(crate) fn negated_test(self) -> Self {
        let depth = self.0.depth;
        Self::with_depth(ExprKind::Not(self), depth)
    }

    /// The same with another meaning for comparisons of floats. Parts that have been given a meaning keep it.
    pub fn with_floats(self, floats: Floats) -> Self {
        if matches!(self.kind(), ExprKind::Floats(..)) {
            return self;
        }
        let depth = self.0.depth;
        Self::with_depth(ExprKind::Floats(floats, self), depth)
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)
    }
}
