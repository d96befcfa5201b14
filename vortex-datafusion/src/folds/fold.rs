//! What a fold computes.

use datafusion::arrow::datatypes::{DataType, SchemaRef};

use super::product::Product;
use crate::util::EngineExpr;

/// Positions in all that comes in twos.
pub const LEFT: usize = 0;
pub const RIGHT: usize = 1;

#[derive(Debug)]
pub struct Fold {
    pub sides: [Side; 2],
    /// The output's first columns.
    pub keys: Vec<Key>,
    /// Its other columns are the sums of these.
    pub products: Vec<Product>,
    /// In the order in which the engine would apply them, since one may fail on a group that an earlier one drops.
    pub masks: Vec<Mask>,
    pub schema: SchemaRef,
}

/// Expressions on the rows of one input.
#[derive(Debug, Default)]
pub struct Side {
    pub batch: Vec<EngineExpr>,
    pub free: Vec<EngineExpr>,
    pub summed: Vec<EngineExpr>,
    /// One for each product.
    pub factors: Vec<EngineExpr>,
}

impl Side {
    pub fn join_keys(&self) -> Vec<EngineExpr> {
        [&self.batch[..], &self.summed[..]].concat()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AxisName {
    Batch,
    /// Of this side.
    Free(usize),
    Summed,
}

/// A value that is the same throughout a group.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub axis: AxisName,
    /// Which of the axis's keys it is.
    pub column: usize,
    /// The axis may have another type, which the join needed.
    pub data_type: DataType,
}

/// A condition on groups.
#[derive(Debug)]
pub struct Mask {
    /// The predicate's columns.
    pub keys: Vec<Key>,
    pub predicate: EngineExpr,
}

impl Fold {
    /// The keys by which the rows of `side` have their place on `axis`, if they have one.
    pub fn keys_on(&self, axis: AxisName, side: usize) -> Option<&[EngineExpr]> {
        let exprs = &self.sides[side];
        match axis {
            AxisName::Batch => Some(&exprs.batch),
            AxisName::Free(owner) => (owner == side).then_some(&exprs.free),
            AxisName::Summed => Some(&exprs.summed),
        }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &EngineExpr> {
        self.sides
            .iter()
            .flat_map(|side| [&side.batch, &side.free, &side.summed, &side.factors])
            .flatten()
            .chain(self.masks.iter().map(|mask| &mask.predicate))
    }
}
