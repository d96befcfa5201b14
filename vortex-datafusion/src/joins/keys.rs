//! The keys of a batch, all as 64-bit integers.

use std::ops::RangeInclusive;

use bytemuck::cast_slice;
use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::buffer::{NullBuffer, ScalarBuffer};
use datafusion::arrow::datatypes::{DECIMAL64_MAX_PRECISION, DataType, Decimal128Type};
use datafusion::common::{Result, internal_err};
use vortex_array::with_integer;
use vortex_codec::{Integer, min_max};

use crate::kernels::{fixed_cells, stored_integer};
use crate::util::EngineExpr;

/// An unsigned key of 64 bits keeps its bits, so the greater half of those are negative.
pub struct Keys {
    pub columns: Vec<ScalarBuffer<i64>>,
    /// The rows in which any key is null. Those have no partner.
    pub nulls: Option<NullBuffer>,
}

impl Keys {
    pub fn of(exprs: &[EngineExpr], batch: &RecordBatch) -> Result<Self> {
        let mut columns = Vec::with_capacity(exprs.len());
        let mut nulls = None;
        for expr in exprs {
            let array = expr.evaluate(batch)?.into_array(batch.num_rows())?;
            nulls = NullBuffer::union(nulls.as_ref(), array.nulls());
            columns.push(widened(&array)?);
        }
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        Ok(Self { columns, nulls })
    }

    pub fn rows(&self) -> usize {
        self.columns[0].len()
    }

    /// The least and the greatest value of one key, in rows that can have a partner. Without any, it is some range.
    pub fn range(&self, key: usize) -> RangeInclusive<i64> {
        let values = &self.columns[key];
        let (least, greatest) = match &self.nulls {
            None if !values.is_empty() => min_max(values),
            _ => {
                let least = self.values(key).min().unwrap_or(0);
                (least, self.values(key).max().unwrap_or(0))
            }
        };
        least..=greatest
    }

    /// The values of one key, in rows that can have a partner.
    pub fn values(&self, key: usize) -> impl Iterator<Item = i64> {
        let rows = self.columns[key].iter().enumerate();
        rows.filter(|&(row, _)| self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
            .map(|(_, &value)| value)
    }
}

/// Whether the values of this type fit 64 bits, and are equal where those bits are.
pub fn is_key_type(data_type: &DataType) -> bool {
    match *data_type {
        DataType::Decimal128(digits, _) => digits <= DECIMAL64_MAX_PRECISION,
        _ => stored_integer(data_type).is_some(),
    }
}

pub fn widened(array: &dyn Array) -> Result<ScalarBuffer<i64>> {
    if let Some(decimals) = array.as_primitive_opt::<Decimal128Type>() {
        return Ok(decimals
            .values()
            .iter()
            .map(|&unscaled| unscaled as i64)
            .collect());
    }
    let Some(ptype) = stored_integer(array.data_type()) else {
        return internal_err!("a join's key is {}", array.data_type());
    };
    let cells = fixed_cells(array);
    if ptype.width() == size_of::<i64>() {
        return Ok(ScalarBuffer::new(cells, 0, array.len()));
    }
    with_integer!(ptype, T => {
        let values = &cast_slice::<u8, T>(&cells)[..array.len()];
        Ok(values.iter().map(|value| value.widen() as i64).collect())
    })
}
