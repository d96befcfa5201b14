//! From decoded values of a fixed width to the planner's numbers.

use std::rc::Rc;

use vortex_array::{Array, Canonical, Context, PType, Result, Value, with_integer};
use vortex_codec::{Integer, mapped};

use super::numbers::{Numbers, flip_if_negative};
use super::passes::fill_nulls;
use super::planner::Planner;

/// The distances, and what the candidates make of them.
const WORKING_BYTES_PER_ROW: usize = 32;

/// A longer array is planned in chunks, whose copies stay in cache.
const MOST_ROWS: usize = 1 << 18;
const CHUNK_ROWS: usize = MOST_ROWS / 2;

/// The numbers of `decoded`, where a null row has that of a neighbour. Floats come as signed integers.
fn numbers_of<T: Integer>(decoded: &Canonical, ptype: PType) -> Rc<Numbers> {
    // Any nulls are laid over the numbers.
    let nullable = decoded.dtype().is_nullable() && decoded.nulls().is_none();
    let cells = decoded.fixed_unchecked::<T>();
    let mut keys = if ptype.is_float() {
        mapped(cells, flip_if_negative)
    } else if decoded.nulls().is_some() {
        cells.to_vec()
    } else {
        return Numbers::new(ptype, nullable, cells);
    };
    if let Some(nulls) = decoded.nulls() {
        fill_nulls(&mut keys, nulls);
    }
    Numbers::new(ptype, nullable, &keys)
}

impl Planner {
    /// Compresses numbers, times or decimals.
    pub(super) fn fixed(self, decoded: &Canonical, cx: &mut Context) -> Result<Array> {
        let dtype = decoded.dtype();
        let len = decoded.len();
        if decoded.null_count() == len {
            return Array::constant(dtype.clone(), Value::Null, len);
        }
        if len > MOST_ROWS {
            let mut chunks = Vec::new();
            for start in (0..len).step_by(CHUNK_ROWS) {
                let chunk = decoded.slice(start..len.min(start + CHUNK_ROWS))?;
                chunks.push(self.fixed(&chunk, cx)?);
            }
            return Array::chunked(dtype.clone(), chunks);
        }

        let mut scratch = cx.sibling();
        scratch.charge(len.saturating_mul(WORKING_BYTES_PER_ROW))?;
        let Some(ptype) = dtype.ptype() else {
            return self.decimals(decoded);
        };
        let numbers = with_integer!(ptype, T => numbers_of::<T>(decoded, ptype));
        match dtype.wrapped() {
            Some(_) => self.times(dtype, numbers, decoded.nulls()).build(),
            None => self.plan_nullable(numbers, decoded.nulls()).build(),
        }
    }
}
