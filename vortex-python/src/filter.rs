//! Filters from Python, which come as trees of tuples. `python/vtx/_filters` builds them.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use vortex_file::Expr;
use vortex_file::array::{Array, Context, DType};
use vortex_file::expr::{Floats, Literal, MAX_DEPTH, Op, call, nested};

use crate::arrow;
use crate::errors::raised;

/// Guards the stack. A tree has a few more levels than its filter, whose depth is checked when it is bound.
const MOST_TREE_DEPTH: usize = 2 * MAX_DEPTH;

/// The expression for a tuple, whose first item says what the others are. `depth` counts the tuples around it.
pub fn expression(tree: &Bound<'_, PyAny>, depth: usize) -> PyResult<Expr> {
    if depth > MOST_TREE_DEPTH {
        return Err(PyValueError::new_err(format!(
            "a filter may be nested at most {MAX_DEPTH} deep"
        )));
    }
    let tree = Tree {
        items: tree.cast::<PyTuple>()?,
        depth,
    };
    match tree.text(0)?.as_str() {
        "and" => tree.chain(Expr::and),
        "or" => tree.chain(Expr::or),
        "not" => Ok(!tree.expr(1)?),
        "ieee" => Ok(tree.expr(1)?.with_floats(Floats::Ieee)),
        other => tree.test_or_operand(other),
    }
}

/// One tuple of a filter.
struct Tree<'a, 'py> {
    items: &'a Bound<'py, PyTuple>,
    depth: usize,
}

impl Tree<'_, '_> {
    fn text(&self, index: usize) -> PyResult<String> {
        self.items.get_item(index)?.extract()
    }

    fn expr(&self, index: usize) -> PyResult<Expr> {
        expression(&self.items.get_item(index)?, self.depth + 1)
    }

    fn literals(&self, index: usize) -> PyResult<Vec<Literal>> {
        let values = arrow::array(&self.items.get_item(index)?)?;
        Literal::from_arrow(&values).map_err(raised)
    }

    /// The items from `first` on.
    fn exprs(&self, first: usize) -> PyResult<Vec<Expr>> {
        (first..self.items.len())
            .map(|index| self.expr(index))
            .collect()
    }

    /// A type comes as an empty array of it.
    fn dtype(&self, index: usize) -> PyResult<DType> {
        let empty = arrow::array(&self.items.get_item(index)?)?;
        let array = Array::from_arrow(&empty, &mut Context::default()).map_err(raised)?;
        Ok(array.dtype().clone())
    }

    fn chain(&self, join: fn(Expr, Expr) -> Expr) -> PyResult<Expr> {
        let mut chain = self.expr(1)?;
        for index in 2..self.items.len() {
            chain = join(chain, self.expr(index)?);
        }
        Ok(chain)
    }

    fn compare(&self, op: Op) -> PyResult<Expr> {
        Ok(self.expr(1)?.compare(op, self.expr(2)?))
    }

    fn test_or_operand(&self, kind: &str) -> PyResult<Expr> {
        match kind {
            "sql" => Expr::parse(&self.text(1)?).map_err(raised),
            "column" => Ok(nested(self.items.get_item(1)?.extract::<Vec<String>>()?)),
            "literal" => Ok(self.literals(1)?.pop().unwrap_or(Literal::Null).into()),
            "text" => Ok(self.text(1)?.into()),
            "call" => Ok(call(self.text(1)?, self.exprs(2)?)),
            "cast" => Ok(self.expr(1)?.cast(self.dtype(2)?)),
            "in" => Ok(self.expr(1)?.is_in(self.literals(2)?)),
            "like" => Ok(self.expr(1)?.like(self.text(2)?)),
            "is null" => Ok(self.expr(1)?.is_null()),
            "=" => self.compare(Op::Eq),
            "<>" => self.compare(Op::NotEq),
            "<" => self.compare(Op::Lt),
            "<=" => self.compare(Op::LtEq),
            ">" => self.compare(Op::Gt),
            ">=" => self.compare(Op::GtEq),
            _ => Err(PyValueError::new_err(format!(
                "a filter cannot have {kind:?}"
            ))),
        }
    }
}

/// The metadata of a serialized Arrow schema, in order and with repeated keys, which pyarrow's own accessor drops.
#[pyfunction]
pub fn metadata_pairs(schema: &[u8]) -> Vec<(&str, &str)> {
    /// An IPC message starts with a marker and its length, of four bytes each.
    const PREFIX_BYTES: usize = 8;
    let metadata = schema
        .get(PREFIX_BYTES..)
        .and_then(|message| arrow_ipc::root_as_message(message).ok())
        .and_then(|message| message.header_as_schema()?.custom_metadata());
    let Some(metadata) = metadata else {
        return Vec::new();
    };
    metadata
        .iter()
        .filter_map(|pair| Some((pair.key()?, pair.value()?)))
        .collect()
}
