//! Filters from Python, which come as trees of tuples. `python/vtx/_filters.py` builds them.

use arrow_array::{ArrayRef, make_array};
use arrow_pyarrow::FromPyArrow;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use vortex_file::array::expr::{Floats, Literal, MAX_DEPTH, Op, nested};
use vortex_file::array::{Array, Context};
use vortex_file::{Expr, Result};

use crate::raised;

pub fn array(array: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    FromPyArrow::from_pyarrow_bound(array).map(make_array)
}

fn literals(array: &ArrayRef) -> Result<Vec<Literal>> {
    let cx = &mut Context::default();
    let array = Array::from_arrow(array, cx)?;
    (0..array.len())
        .map(|row| array.scalar(row, cx)?.try_into())
        .collect()
}

pub fn expression(tree: &Bound<'_, PyAny>, depth: usize) -> PyResult<Expr> {
    if depth > MAX_DEPTH {
        return Err(PyValueError::new_err(format!(
            "a filter may be nested at most {MAX_DEPTH} deep"
        )));
    }
    let tree = tree.cast::<PyTuple>()?;
    let (text, inner) = (
        |at| tree.get_item(at)?.extract::<String>(),
        |at| expression(&tree.get_item(at)?, depth + 1),
    );
    let values = |at| literals(&array(&tree.get_item(at)?)?).map_err(raised);
    let compare = |op| Ok(inner(1)?.compare(op, inner(2)?));
    match text(0)?.as_str() {
        "sql" => Expr::parse(&text(1)?).map_err(raised),
        "column" => Ok(nested(tree.get_item(1)?.extract::<Vec<String>>()?)),
        "literal" => Ok(values(1)?.pop().unwrap_or(Literal::Null).into()),
        "in" => Ok(inner(1)?.is_in(values(2)?)),
        "like" => Ok(inner(1)?.like(text(2)?)),
        "and" => (2..tree.len()).try_fold(inner(1)?, |all, at| Ok(all.and(inner(at)?))),
        "or" => (2..tree.len()).try_fold(inner(1)?, |all, at| Ok(all.or(inner(at)?))),
        "not" => Ok(!inner(1)?),
        "is null" => Ok(inner(1)?.is_null()),
        "ieee" => Ok(inner(1)?.with_floats(Floats::Ieee)),
        "=" => compare(Op::Eq),
        "<>" => compare(Op::NotEq),
        "<" => compare(Op::Lt),
        "<=" => compare(Op::LtEq),
        ">" => compare(Op::Gt),
        ">=" => compare(Op::GtEq),
        other => Err(PyValueError::new_err(format!(
            "a filter cannot have {other:?}"
        ))),
    }
}

/// The metadata of a serialized Arrow schema, in order and with repeated keys, which pyarrow's own accessor drops.
#[pyfunction]
pub fn metadata_pairs(schema: &[u8]) -> Vec<(&str, &str)> {
    let pairs = || {
        arrow_ipc::root_as_message(schema.get(8..)?)
            .ok()?
            .header_as_schema()?
            .custom_metadata()
    };
    pairs()
        .into_iter()
        .flatten()
        .filter_map(|pair| pair.key().zip(pair.value()))
        .collect()
}
