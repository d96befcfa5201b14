//! The calls with which Rust code builds an expression.

use std::borrow::Cow;
use std::ops::{Add, Div, Mul, Neg, Not, Rem, Sub};

use vortex_array::DType;

use crate::functions::OnFailure;
use crate::like::{Case, LikeOptions};
use crate::literal::Literal;
use crate::operators::{Connective, Op};
use crate::tree::{Expr, ExprKind};

/// The column of this name. A name that no column has may be a path with dots.
pub fn column(name: impl Into<String>) -> Expr {
    nested([name])
}

/// A field within structs.
pub fn nested(path: impl IntoIterator<Item = impl Into<String>>) -> Expr {
    Expr::new(ExprKind::Column(path.into_iter().map(Into::into).collect()))
}

/// A function such as `lower`, or an operator such as `//`, `||` or `[]`. Its name and its arguments are checked when
/// it is bound.
pub fn call(name: impl Into<Cow<'static, str>>, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::new(ExprKind::Call(name.into(), arguments.into_iter().collect()))
}

/// `CASE WHEN condition THEN value ... ELSE otherwise END`
pub fn case(branches: impl IntoIterator<Item = (Expr, Expr)>, otherwise: impl Into<Expr>) -> Expr {
    let mut parts = Vec::new();
    for (condition, value) in branches {
        parts.extend([condition, value]);
    }
    parts.push(otherwise.into());
    Expr::new(ExprKind::Case(parts.into()))
}

impl<T: Into<Literal>> From<T> for Expr {
    fn from(literal: T) -> Self {
        Self::new(ExprKind::Literal(literal.into()))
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
    /// A comparison with another value.
    pub fn compare(self, op: Op, other: impl Into<Self>) -> Self {
        Self::new(ExprKind::Compare(op, [self, other.into()]))
    }

    comparisons!(eq Eq "=", not_eq NotEq "<>", lt Lt "<", lt_eq LtEq "<=", gt Gt ">", gt_eq GtEq ">=");

    /// `self BETWEEN low AND high`
    pub fn between(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        Self::new(ExprKind::Between([self, low.into(), high.into()]))
    }

    /// `self IS DISTINCT FROM other`
    pub fn is_distinct_from(self, other: impl Into<Self>) -> Self {
        Self::new(ExprKind::Distinct([self, other.into()]))
    }

    /// `self IN (items)`
    pub fn is_in(self, items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let items = items.into_iter().map(Into::into).collect();
        Self::new(ExprKind::In(self, items))
    }

    /// `self IS NULL`
    pub fn is_null(self) -> Self {
        Self::new(ExprKind::IsNull(self))
    }

    /// `self LIKE pattern`, with a backslash as the escape.
    pub fn like(self, pattern: impl Into<String>) -> Self {
        self.matching(
            pattern.into().into(),
            LikeOptions::with_backslash(Case::Sensitive),
        )
    }

    /// `self ILIKE pattern`, with a backslash as the escape.
    pub fn ilike(self, pattern: impl Into<String>) -> Self {
        self.matching(
            pattern.into().into(),
            LikeOptions::with_backslash(Case::Insensitive),
        )
    }

    pub(crate) fn matching(self, pattern: Self, options: LikeOptions) -> Self {
        Self::new(ExprKind::Like([self, pattern], options))
    }

    /// `self AND other`
    pub fn and(self, other: Self) -> Self {
        self.join(Connective::And, other)
    }

    /// `self OR other`
    pub fn or(self, other: Self) -> Self {
        self.join(Connective::Or, other)
    }

    /// `CAST(self AS dtype)`. A value that the type cannot hold is an error.
    pub fn cast(self, dtype: impl Into<DType>) -> Self {
        self.cast_or(dtype.into(), OnFailure::Error)
    }

    /// `TRY_CAST(self AS dtype)`. A value that the type cannot hold becomes null.
    pub fn try_cast(self, dtype: impl Into<DType>) -> Self {
        self.cast_or(dtype.into(), OnFailure::Null)
    }

    pub(crate) fn cast_or(self, dtype: DType, on_failure: OnFailure) -> Self {
        let dtype = Box::new(dtype.with_nullable(false));
        Self::new(ExprKind::Cast(self, dtype, on_failure))
    }

    /// The field of this name in a struct.
    pub fn field(self, name: impl Into<String>) -> Self {
        Self::new(ExprKind::Field(self, name.into().into()))
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident $sign:literal),*) => {$(
        impl<T: Into<Expr>> $operator<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                call($sign, [self, other.into()])
            }
        }
    )*};
}

arithmetic!(Add add "+", Sub sub "-", Mul mul "*", Div div "/", Rem rem "%");

impl Neg for Expr {
    type Output = Self;

    /// The negative of a literal is a literal, and so still takes the type of what it meets.
    fn neg(self) -> Self {
        match self.as_literal().and_then(Literal::negated) {
            Some(negative) => negative.into(),
            None => call("-", [self]),
        }
    }
}

impl Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        self.negated()
    }
}
