//! The tree of an expression, and the calls that build one.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Not;
use std::sync::Arc;

use vortex_buffer::{Error, error};

use crate::like::{Case, Like};
use crate::literal::Literal;
use crate::time::Grain;

/// How many conditions may lie around one another. A test of columns and literals, such as `a > 1`, counts for none,
/// and a chain of ANDs or of ORs counts for one, however long.
pub const MAX_DEPTH: usize = 128;

pub(crate) fn too_deep() -> Error {
    error!(Limit, "a filter may be nested at most {MAX_DEPTH} deep")
}

/// A condition on rows, or a column or literal within one. Cloning is cheap.
///
/// ```
/// use vortex_expr::{Expr, column};
///
/// let built = column("delay").gt(60).and(column("origin").is_in(["JFK", "LGA"]));
/// let parsed = Expr::parse("delay > 60 AND origin IN ('JFK', 'LGA')")?;
/// assert_eq!(format!("{built:?}"), format!("{parsed:?}"));
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone)]
pub struct Expr(Arc<ExprNode>);

#[derive(Clone)]
struct ExprNode {
    kind: ExprKind,
    /// As [`MAX_DEPTH`] counts it.
    depth: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum ExprKind {
    Column {
        names: Arc<[String]>,
        /// Whether it is cast to a timestamp or a date.
        cast: Option<Grain>,
    },
    Literal(Literal),
    Compare(Op, [Expr; 2]),
    Distinct([Expr; 2]),
    /// The subject, the low end and the high end.
    Between([Expr; 3]),
    In(Expr, Vec<Expr>),
    Like(Expr, Box<Like>),
    IsNull(Expr),
    Not(Expr),
    Junction(Connective, Vec<Expr>),
    Floats(Floats, Expr),
    /// Stands for a tree that was dropped, so that nothing has to walk it.
    TooDeep,
}

/// What joins the terms of a junction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Connective {
    And,
    Or,
}

impl Connective {
    /// The truth of a junction without terms.
    pub fn neutral(self) -> bool {
        self == Self::And
    }

    /// A junction is `truth` where its terms' being `truth`, joined like this, holds (De Morgan's laws).
    pub fn for_truth(self, truth: bool) -> Self {
        match (self, truth) {
            (Self::And, true) | (Self::Or, false) => Self::And,
            (Self::Or, true) | (Self::And, false) => Self::Or,
        }
    }
}

/// A comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `=`
    Eq,
    /// `<>`
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
}

impl Op {
    /// Whether it holds where the left side stands like this to the right.
    pub(crate) fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Eq => ordering.is_eq(),
            Self::NotEq => ordering.is_ne(),
            Self::Lt => ordering.is_lt(),
            Self::LtEq => ordering.is_le(),
            Self::Gt => ordering.is_gt(),
            Self::GtEq => ordering.is_ge(),
        }
    }

    /// The comparison that says the same of swapped sides.
    pub(crate) fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::NotEq => self,
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
        }
    }
}

/// Where NaN stands. The two zeros are always equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Floats {
    /// Every NaN equals NaN and is above every number, as in DuckDB and Polars.
    #[default]
    Sql,
    /// A NaN is unequal to everything and in no order, as in pyarrow.
    Ieee,
    /// NaNs are ordered by their bits, so those with a sign are below every number, as in DataFusion.
    Total,
}

/// The column of this name. A name that no column has may be a path with dots.
pub fn column(name: impl Into<String>) -> Expr {
    nested([name])
}

/// A field within structs.
pub fn nested(path: impl IntoIterator<Item = impl Into<String>>) -> Expr {
    Expr::column(path.into_iter().map(Into::into).collect(), None)
}

impl<T: Into<Literal>> From<T> for Expr {
    fn from(literal: T) -> Self {
        Self::new(ExprKind::Literal(literal.into()), 0)
    }
}

macro_rules! comparisons {
    ($($name:ident $op:ident $sign:literal),*) => {$(
        #[doc = concat!("`self ", $sign, " other`")]
        pub fn $name(self, other: impl Into<Self>) -> Self {
            self.compare(Op::$op, other)
        }
    )*};
}

/// The depth of a test of these operands. Only an operand that is itself a condition makes a level.
fn test_depth<'a>(operands: impl IntoIterator<Item = &'a Expr>) -> usize {
    let depths = operands.into_iter().map(|operand| match operand.kind() {
        ExprKind::Column { .. } | ExprKind::Literal(_) => 0,
        _ => operand.0.depth + 1,
    });
    depths.max().unwrap_or(0)
}

impl Expr {
    fn new(kind: ExprKind, depth: usize) -> Self {
        let kind = if depth > MAX_DEPTH {
            ExprKind::TooDeep
        } else {
            kind
        };
        Self(Arc::new(ExprNode { kind, depth }))
    }

    pub(crate) fn kind(&self) -> &ExprKind {
        &self.0.kind
    }

    pub(crate) fn column(names: Arc<[String]>, cast: Option<Grain>) -> Self {
        Self::new(ExprKind::Column { names, cast }, 0)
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

    /// A comparison with a literal or a column.
    pub fn compare(self, op: Op, other: impl Into<Self>) -> Self {
        let sides = [self, other.into()];
        let depth = test_depth(&sides);
        Self::new(ExprKind::Compare(op, sides), depth)
    }

    comparisons!(eq Eq "=", not_eq NotEq "<>", lt Lt "<", lt_eq LtEq "<=", gt Gt ">", gt_eq GtEq ">=");

    /// `self BETWEEN low AND high`
    pub fn between(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        let operands = [self, low.into(), high.into()];
        let depth = test_depth(&operands);
        Self::new(ExprKind::Between(operands), depth)
    }

    /// `self IS DISTINCT FROM other`
    pub fn is_distinct_from(self, other: impl Into<Self>) -> Self {
        let sides = [self, other.into()];
        let depth = test_depth(&sides);
        Self::new(ExprKind::Distinct(sides), depth)
    }

    /// `self IN (items)`
    pub fn is_in(self, items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let items: Vec<Self> = items.into_iter().map(Into::into).collect();
        let depth = test_depth(items.iter().chain([&self]));
        Self::new(ExprKind::In(self, items), depth)
    }

    /// `self IS NULL`
    pub fn is_null(self) -> Self {
        let depth = test_depth([&self]);
        Self::new(ExprKind::IsNull(self), depth)
    }

    /// `self LIKE pattern`, with a backslash as the escape.
    pub fn like(self, pattern: impl Into<String>) -> Self {
        self.matching(Like::new(pattern.into(), Case::Sensitive))
    }

    /// `self ILIKE pattern`, with a backslash as the escape.
    pub fn ilike(self, pattern: impl Into<String>) -> Self {
        self.matching(Like::new(pattern.into(), Case::Insensitive))
    }

    pub(crate) fn matching(self, like: Like) -> Self {
        let depth = test_depth([&self]);
        Self::new(ExprKind::Like(self, Box::new(like)), depth)
    }

    /// `self AND other`
    pub fn and(self, other: Self) -> Self {
        self.join(Connective::And, other)
    }

    /// `self OR other`
    pub fn or(self, other: Self) -> Self {
        self.join(Connective::Or, other)
    }

    /// A side that has the same connective gives its terms, so that a chain stays flat.
    fn join(self, connective: Connective, other: Self) -> Self {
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
        Self::new(ExprKind::Junction(connective, terms), depth)
    }

    /// The NOT within a test, as in `NOT IN` and `IS NOT NULL`, which is no level of its own.
    pub(crate) fn negated_test(self) -> Self {
        let depth = self.0.depth;
        Self::new(ExprKind::Not(self), depth)
    }

    /// The same with another meaning for comparisons of floats. Parts that have been given a meaning keep it.
    pub fn with_floats(self, floats: Floats) -> Self {
        if matches!(self.kind(), ExprKind::Floats(..)) {
            return self;
        }
        let depth = self.0.depth;
        Self::new(ExprKind::Floats(floats, self), depth)
    }
}

impl Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        let depth = self.0.depth + 1;
        Self::new(ExprKind::Not(self), depth)
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)
    }
}
