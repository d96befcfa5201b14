//! From an expression and the type of a row to the typed tree.
//!
//! Conditions hold values and values hold conditions, so one `Binder` does both. Its work is spread over `conditions`,
//! the `operands` that they test, and `values`.

mod allowance;
mod binder;
mod conditions;
mod monotonic;
mod operands;
mod sets;
mod values;
mod zones;

use vortex_array::DType;
use vortex_buffer::Result;

use self::binder::Binder;
use crate::tree::Expr;
use crate::typed::{BoundExpr, Predicate};

impl Predicate {
    /// The rows of the struct type `row` for which `expr` is true. For a file, `row` is its
    /// [logical dtype](vortex_array::arrow::Shapes::logical_dtype).
    pub fn bind(expr: &Expr, row: &DType) -> Result<Self> {
        Binder::new(expr, row)?.condition(expr, true)
    }
}

impl BoundExpr {
    /// The value of `expr` in rows of the struct type `row`. For a file, `row` is its
    /// [logical dtype](vortex_array::arrow::Shapes::logical_dtype).
    pub fn bind(expr: &Expr, row: &DType) -> Result<Self> {
        Binder::new(expr, row)?.value(expr)
    }
}
