//! Filters as people write them.
//!
//! An [`Expr`] is built in Rust or parsed from SQL. Binding it to a row type gives a [`Predicate`], in which literals
//! have become sets of stored values and three-valued logic has become two-valued.
//!
//! ```
//! use vortex_array::expr::{Expr, column};
//!
//! let built = column("delay").gt(60).and(column("origin").is_in(["JFK", "LGA"]));
//! let parsed = Expr::parse("delay > 60 AND origin IN ('JFK', 'LGA')")?;
//! # Ok::<(), vortex_array::Error>(())
//! ```

mod bind;
mod compare;
mod keys;
mod like;
mod literal;
mod names;
mod predicate;
mod sql;

use std::ops::Not;

pub use keys::Keys;
pub use literal::Literal;
pub use names::{FieldPath, resolve};
pub use predicate::{Bounds, Predicate, Verdict};

/// How deep expressions may nest. A chain of ANDs or of ORs is one level, however long.
pub const MAX_DEPTH: usize = 128;

fn too_deep() -> crate::Error {
    vortex_buffer::error!(Limit, "a filter may be nested at most {MAX_DEPTH} deep")
}

/// A condition on rows, or a column or literal within one.
#[derive(Clone, Debug)]
pub struct Expr {
    node: Node,
    depth: usize,
}

#[derive(Clone, Debug)]
enum Node {
    Column(Vec<String>),
    /// The only child, a date or a timestamp, as a timestamp or cut to whole days.
    Cast(Box<Expr>, Grain),
    Literal(Literal),
    Compare(Op, Box<[Expr; 2]>),
    Distinct(Box<[Expr; 2]>),
    In(Box<Expr>, Vec<Expr>),
    Like(Box<Expr>, like::Like),
    IsNull(Box<Expr>),
    Not(Box<Expr>),
    /// AND if true, and else OR.
    Junction(bool, Vec<Expr>),
    Floats(Floats, Box<Expr>),
    /// Stands for a tree that was dropped, so that nothing has to walk it.
    TooDeep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Grain {
    Tick,
    Day,
}

/// A comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Op {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

impl Op {
    /// Whether it holds where the left side is less than, equal to and greater than the right.
    fn outcomes(self) -> [bool; 3] {
        let bits = [0b010, 0b101, 0b001, 0b011, 0b100, 0b110][self as usize];
        [0, 1, 2].map(|bit| bits >> bit & 1 == 1)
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
    Expr::new(Node::Column(vec![name.into()]), 0)
}

/// A field within structs.
pub fn nested(path: impl IntoIterator<Item = impl Into<String>>) -> Expr {
    Expr::new(Node::Column(path.into_iter().map(Into::into).collect()), 0)
}

impl<T: Into<Literal>> From<T> for Expr {
    fn from(literal: T) -> Self {
        Self::new(Node::Literal(literal.into()), 0)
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

impl Expr {
    fn new(node: Node, depth: usize) -> Self {
        Self {
            node: if depth > MAX_DEPTH {
                Node::TooDeep
            } else {
                node
            },
            depth,
        }
    }

    fn under(self, parent: impl FnOnce(Box<Self>) -> Node) -> Self {
        let depth = self.depth + 1;
        Self::new(parent(self.into()), depth)
    }

    fn beside(self, other: Self, parent: impl FnOnce(Box<[Self; 2]>) -> Node) -> Self {
        let depth = self.depth.max(other.depth) + 1;
        Self::new(parent([self, other].into()), depth)
    }

    /// A comparison with a literal or a column.
    pub fn compare(self, op: Op, other: impl Into<Self>) -> Self {
        self.beside(other.into(), |sides| Node::Compare(op, sides))
    }

    comparisons!(eq Eq "=", not_eq NotEq "<>", lt Lt "<", lt_eq LtEq "<=", gt Gt ">", gt_eq GtEq ">=");

    /// `self BETWEEN low AND high`
    pub fn between(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.clone().gt_eq(low).and(self.lt_eq(high))
    }

    /// `self IS DISTINCT FROM other`
    pub fn is_distinct_from(self, other: impl Into<Self>) -> Self {
        self.beside(other.into(), Node::Distinct)
    }

    /// `self IN (items)`
    pub fn is_in(self, items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let items: Vec<Self> = items.into_iter().map(Into::into).collect();
        let depth = items
            .iter()
            .fold(self.depth, |depth, item| depth.max(item.depth))
            + 1;
        Self::new(Node::In(self.into(), items), depth)
    }

    /// `self IS NULL`
    pub fn is_null(self) -> Self {
        self.under(Node::IsNull)
    }

    /// `self LIKE pattern`, with a backslash as the escape.
    pub fn like(self, pattern: impl Into<String>) -> Self {
        self.under(|it| {
            Node::Like(
                it,
                like::Like {
                    pattern: pattern.into(),
                    escape: Some('\\'),
                    any_case: false,
                },
            )
        })
    }

    /// `self ILIKE pattern`, with a backslash as the escape.
    pub fn ilike(self, pattern: impl Into<String>) -> Self {
        self.under(|it| {
            Node::Like(
                it,
                like::Like {
                    pattern: pattern.into(),
                    escape: Some('\\'),
                    any_case: true,
                },
            )
        })
    }

    fn join(self, is_and: bool, other: Self) -> Self {
        let terms = |expr: Self| match expr.node {
            Node::Junction(own, terms) if own == is_and => (terms, expr.depth),
            node => (
                vec![Self {
                    node,
                    depth: expr.depth,
                }],
                expr.depth + 1,
            ),
        };
        let ((mut all, left), (more, right)) = (terms(self), terms(other));
        all.extend(more);
        Self::new(Node::Junction(is_and, all), left.max(right))
    }

    /// `self AND other`
    pub fn and(self, other: Self) -> Self {
        self.join(true, other)
    }

    /// `self OR other`
    pub fn or(self, other: Self) -> Self {
        self.join(false, other)
    }

    /// The same with another meaning for comparisons of floats.
    pub fn with_floats(self, floats: Floats) -> Self {
        self.under(|inner| Node::Floats(floats, inner))
    }
}

impl Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        self.under(Node::Not)
    }
}
