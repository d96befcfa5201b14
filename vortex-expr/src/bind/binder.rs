//! What is kept while one expression is bound.

use foldhash::HashMap;
use vortex_array::DType;
use vortex_buffer::{ErrorKind, Result};

use super::allowance::Allowance;
use crate::operators::Floats;
use crate::stack::with_stack;
use crate::tree::Expr;
use crate::typed::BoundExpr;

pub(super) struct Binder<'a> {
    pub row: &'a DType,
    pub floats: Floats,
    pub allowance: Allowance,
    /// The calls so far. One that is written twice is bound once, so that the tests of it can be merged.
    pub calls: HashMap<CallIdentity, BoundExpr>,
    /// Whether the error that is on its way out already says where it arose.
    is_error_placed: bool,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct CallIdentity {
    /// The function and its constant arguments, spelled out.
    pub description: String,
    pub inputs: Vec<BoundExpr>,
}

impl<'a> Binder<'a> {
    pub fn new(root: &Expr, row: &'a DType) -> Result<Self> {
        Ok(Self {
            row,
            floats: Floats::default(),
            allowance: Allowance::new(root)?,
            calls: HashMap::default(),
            is_error_placed: false,
        })
    }

    /// Runs the step for one node. A mistake that no node within it has claimed is this one's.
    pub fn visit<T>(
        &mut self,
        expr: &Expr,
        step: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        match with_stack(|| step(self)) {
            Err(error) if error.kind() == ErrorKind::Invalid && !self.is_error_placed => {
                self.is_error_placed = true;
                Err(expr.blame(error))
            }
            other => other,
        }
    }

    /// Runs a step with another meaning for floats.
    pub fn with_floats<T>(&mut self, floats: Floats, step: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.floats, floats);
        let result = step(self);
        self.floats = outer;
        result
    }
}
