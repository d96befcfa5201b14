//! The arguments of `shuffled`.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_pyarrow::ToPyArrow;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBool;
use vortex_file::arrow_buffer::BooleanBuffer;
use vortex_file::{Scan, Shuffle};

use crate::batches::Batches;
use crate::{arrow, interrupt};

/// The epoch of `scan` that a dict of options describes.
pub fn batches(scan: Scan, options: &Bound<'_, PyAny>) -> PyResult<Batches> {
    let py = options.py();
    let pair = options.get_item("shard")?;
    let Ok([shard, shards]) = pair.extract::<[Bound<'_, PyAny>; 2]>() else {
        return Err(PyTypeError::new_err(format!(
            "shard is a pair of an index and a count, such as (0, 4), not {pair:?}"
        )));
    };
    let shuffle = Shuffle {
        batch_rows: whole_number("batch_size", &options.get_item("batch_size")?)? as usize,
        seed: whole_number("seed", &options.get_item("seed")?)?,
        shard: whole_number("a shard's index", &shard)? as usize,
        shards: whole_number("the count of shards", &shards)? as usize,
        start: whole_number("start", &options.get_item("start")?)? as usize,
        mask: mask(&options.get_item("mask")?)?,
    };
    let batches = interrupt::run(py, || scan.shuffled(shuffle))?;
    let schema = batches.schema().to_pyarrow(py)?.unbind();
    Ok(Batches::new(batches, schema))
}

fn whole_number(name: &str, value: &Bound<'_, PyAny>) -> PyResult<u64> {
    if value.is_instance_of::<PyBool>() || !value.hasattr("__index__")? {
        return Err(PyTypeError::new_err(format!(
            "{name} must be an integer, not {value:?}"
        )));
    }
    value.extract().map_err(|_| {
        PyValueError::new_err(format!(
            "{name} must be below 2**64 and not negative, but is {value}"
        ))
    })
}

/// `mask` is `None`, or an Arrow array of bools, in which null counts as false.
fn mask(mask: &Bound<'_, PyAny>) -> PyResult<Option<BooleanBuffer>> {
    if mask.is_none() {
        return Ok(None);
    }
    let mask = arrow::array(mask)?;
    let Some(bools) = mask.as_boolean_opt() else {
        return Err(PyTypeError::new_err(format!(
            "a filter must give bools, not {}",
            mask.data_type()
        )));
    };
    Ok(Some(match bools.nulls() {
        Some(nulls) => bools.values() & nulls.inner(),
        None => bools.values().clone(),
    }))
}
