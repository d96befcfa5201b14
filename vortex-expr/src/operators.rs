//! Comparisons and connectives, and what they mean.

use std::cmp::Ordering;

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

    /// How SQL writes it.
    pub(crate) fn sign(self) -> &'static str {
        match self {
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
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
