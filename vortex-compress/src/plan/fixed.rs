//! From decoded numbers and times to keys. A timestamp may be split into its day, second and tick.

use arrow_buffer::NullBuffer;
use vortex_array::encodings::Wrapper;
use vortex_array::{Array, Canonical, Context, DType, PType, Result, Value, with_integer};
use vortex_codec::{Integer, min_max, vectorized};

use super::numbers::{Numbers, fill_nulls, key_of};
use super::planner::{Candidate, Planner};
use crate::encodings::{DateTimeParts, SECONDS_PER_DAY};

/// The keys, and the copies that candidates make of them.
const WORKING_BYTES_PER_ROW: usize = 32;

/// A longer array is planned in chunks, whose copies stay in cache.
const MOST_ROWS: usize = 1 << 18;
const CHUNK_ROWS: usize = MOST_ROWS / 2;

/// Timestamps that cost no more bits each than this are not worth splitting.
const CHEAP_TIMESTAMP_BITS: f64 = 3.0;
/// The time to join the three parts of a timestamp.
const JOIN_NANOSECONDS: f64 = 0.6;

/// The key of each row. A null row has that of a neighbour.
fn keys_of(decoded: &Canonical, ptype: PType) -> Vec<i64> {
    let mut keys: Vec<i64> = with_integer!(ptype, T => {
        let values = decoded.fixed_unchecked::<T>();
        vectorized!(values.iter().map(|value| key_of(ptype, value.widen() as i64)).collect())
    });
    if let Some(nulls) = decoded.nulls() {
        fill_nulls(&mut keys, nulls);
    }
    keys
}

/// Whether every number from `min` to `max` is an `i32`.
pub(super) fn fit_i32(min: i64, max: i64) -> bool {
    i32::try_from(min).is_ok() && i32::try_from(max).is_ok()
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
        let keys = keys_of(decoded, ptype);
        match dtype.wrapped() {
            Some(storage) => self.times(dtype, &storage, &keys, decoded.nulls()).build(),
            None => self.plan_nullable(dtype, keys, decoded.nulls()).build(),
        }
    }

    /// Dates or times as the integers of their `storage` type or, for timestamps, in parts.
    fn times(
        self,
        dtype: &DType,
        storage: &DType,
        keys: &[i64],
        nulls: Option<&NullBuffer>,
    ) -> Candidate {
        if self.forces("datetimeparts")
            && let Some(parts) = self.timestamp_parts(dtype, keys, nulls)
        {
            return parts;
        }
        let integers = self.plan_nullable(storage, keys.to_vec(), nulls);
        let wrapper = dtype.clone();
        let whole = Candidate::over([integers], 0.0, |[integers]| Wrapper::of(wrapper, integers));
        if whole.cost <= CHEAP_TIMESTAMP_BITS * keys.len() as f64 {
            return whole;
        }
        whole.or_cheaper(self.timestamp_parts(dtype, keys, nulls))
    }

    /// Days, seconds and ticks, if `dtype` is a timestamp and the days fit the 32 bits that other readers allow.
    fn timestamp_parts(
        self,
        dtype: &DType,
        keys: &[i64],
        nulls: Option<&NullBuffer>,
    ) -> Option<Candidate> {
        let per_second = DateTimeParts::ticks_per_second(dtype)?;
        // Dividing by a constant is several times as fast.
        let seconds: Vec<i64> = match per_second {
            1 => keys.to_vec(),
            1_000 => keys.iter().map(|key| key / 1_000).collect(),
            1_000_000 => keys.iter().map(|key| key / 1_000_000).collect(),
            _ => keys.iter().map(|key| key / 1_000_000_000).collect(),
        };
        let days: Vec<i64> = seconds.iter().map(|all| all / SECONDS_PER_DAY).collect();
        let (first_day, last_day) = min_max(&days);
        if !fit_i32(first_day, last_day) {
            return None;
        }

        let ticks_in_second = keys
            .iter()
            .zip(&seconds)
            .map(|(ticks, seconds)| ticks - seconds * per_second);
        let ticks_part = self.plan(Numbers::of(PType::I32, ticks_in_second));
        let seconds_in_day = seconds
            .iter()
            .zip(&days)
            .map(|(seconds, days)| seconds - days * SECONDS_PER_DAY);
        let seconds_part = self.plan(Numbers::of(PType::I32, seconds_in_day));
        let days_dtype = DType::primitive(PType::I32, dtype.is_nullable());
        let days_part = self.plan_nullable(&days_dtype, days, nulls);

        let time = self.time_cost(JOIN_NANOSECONDS * keys.len() as f64);
        let dtype = dtype.clone();
        let parts = [days_part, seconds_part, ticks_part];
        Some(Candidate::over(parts, time, |parts| {
            DateTimeParts::of(dtype, parts)
        }))
    }
}
