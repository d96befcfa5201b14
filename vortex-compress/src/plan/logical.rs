//! From numbers, times and decimals to keys.

use arrow_buffer::{NullBuffer, i256};
use vortex_array::encodings::{Decimal, Wrapper, check_digits};
use vortex_array::{Array, Canonical, Context, DType, PType, Result, Value, with_integer};
use vortex_codec::{Integer, min_max, vectorized};

use super::numbers::{Numbers, fill_nulls, flip};
use super::{Effort, Plan};
use crate::encodings::{DateTimeParts, DecimalParts};

/// The keys, and the copies that candidates make of them.
const WORKING_BYTES_PER_ROW: usize = 32;

/// A longer array is planned in chunks, whose copies stay in cache.
const MOST_ROWS: usize = 1 << 18;

impl Effort {
    pub(super) fn fixed(self, decoded: &Canonical, cx: &mut Context) -> Result<Array> {
        let (dtype, nulls, mut scratch) = (decoded.dtype().clone(), decoded.nulls(), cx.sibling());
        if decoded.null_count() == decoded.len() {
            return Array::constant(dtype, Value::Null, decoded.len());
        }
        if decoded.len() > MOST_ROWS {
            let starts = (0..decoded.len()).step_by(MOST_ROWS / 2);
            let chunks = starts.map(|start| {
                self.fixed(
                    &decoded.slice(start..decoded.len().min(start + MOST_ROWS / 2))?,
                    cx,
                )
            });
            return Array::chunked(dtype, chunks.collect::<Result<_>>()?);
        }
        scratch.charge(decoded.len().saturating_mul(WORKING_BYTES_PER_ROW))?;
        let Some(ptype) = dtype.ptype() else {
            return self.decimals(decoded);
        };
        let mut keys: Vec<i64> = with_integer!(ptype, T => {
            vectorized!(decoded.fixed::<T>().iter().map(|value| flip(ptype, value.widen() as i64)).collect())
        });
        nulls.inspect(|nulls| fill_nulls(&mut keys, nulls));
        let Some(storage) = dtype.wrapped() else {
            return self.plan_nullable(&dtype, keys, nulls).build();
        };
        let (own, whole) = (
            dtype.clone(),
            self.plan_nullable(&storage, keys.clone(), nulls),
        );
        let whole = Plan::over([whole], 0.0, |[storage]| Wrapper::of(own, storage));
        let parts = (whole.cost > 3.0 * keys.len() as f64)
            .then(|| self.date_and_time(dtype, &keys, nulls))
            .flatten();
        whole.or(parts).build()
    }

    fn date_and_time(self, dtype: DType, keys: &[i64], nulls: Option<&NullBuffer>) -> Option<Plan> {
        let per_second = DateTimeParts::ticks_per_second(&dtype)?;
        // Dividing by a constant is several times as fast.
        let seconds: Vec<i64> = match per_second {
            1 => keys.to_vec(),
            1_000 => keys.iter().map(|key| key / 1_000).collect(),
            1_000_000 => keys.iter().map(|key| key / 1_000_000).collect(),
            _ => keys.iter().map(|key| key / 1_000_000_000).collect(),
        };
        let days: Vec<i64> = seconds.iter().map(|seconds| seconds / 86_400).collect();
        let (first, last) = min_max(&days);
        i32::try_from(first).and(i32::try_from(last)).ok()?;
        let ticks = self.plan(Numbers::of(
            PType::I32,
            keys.iter()
                .zip(&seconds)
                .map(|(key, it)| key - it * per_second),
        ));
        let seconds = self.plan(Numbers::of(
            PType::I32,
            seconds
                .iter()
                .zip(&days)
                .map(|(it, days)| it - days * 86_400),
        ));
        let days = self.plan_nullable(
            &DType::primitive(PType::I32, dtype.is_nullable()),
            days,
            nulls,
        );
        Some(Plan::over(
            [days, seconds, ticks],
            self.time(0.6 * keys.len() as f64),
            |parts| DateTimeParts::of(dtype, parts),
        ))
    }

    fn decimals(self, decoded: &Canonical) -> Result<Array> {
        let (dtype, nulls) = (decoded.dtype().clone(), decoded.nulls());
        let (words, per_value) = (decoded.fixed::<i64>(), dtype.width().unwrap_or(16) / 8);
        let is_narrow = |cell: &[i64]| cell[1..].iter().all(|&word| word == cell[0] >> 63);
        let all_narrow =
            |(start, end): (usize, usize)| match &words[start * per_value..end * per_value] {
                words if per_value == 2 => {
                    vectorized!(
                        words
                            .as_chunks()
                            .0
                            .iter()
                            .fold(0, |any, [low, high]| any | (high ^ low >> 63))
                            == 0
                    )
                }
                words => words.chunks(per_value).all(is_narrow),
            };
        if nulls.map_or_else(
            || all_narrow((0, decoded.len())),
            |nulls| nulls.valid_slices().all(all_narrow),
        ) {
            let mut keys: Vec<i64> = words.chunks_exact(per_value).map(|cell| cell[0]).collect();
            nulls.inspect(|nulls| fill_nulls(&mut keys, nulls));
            let (min, max) = min_max(&keys);
            check_digits(
                &dtype,
                i256::from_i128(min.into()),
                i256::from_i128(max.into()),
            )
            .map_err(|it| it.into_invalid())?;
            let ptype = if i32::try_from(min).and(i32::try_from(max)).is_ok() {
                PType::I32
            } else {
                PType::I64
            };
            let integers = self
                .plan_nullable(&DType::primitive(ptype, dtype.is_nullable()), keys, nulls)
                .build()?;
            return DecimalParts::of(dtype, integers);
        }
        let mut cells = decoded.fixed::<u8>().to_vec();
        for (row, cell) in cells.chunks_mut(8 * per_value).enumerate() {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                cell.fill(0);
            }
            let value = Value::from_cell(&dtype, cell).key().unwrap_or_default();
            check_digits(&dtype, value, value).map_err(|error| error.into_invalid())?;
        }
        let validity = nulls
            .map(|nulls| self.bools(nulls.inner(), false).build())
            .transpose()?;
        Decimal::from_cells(dtype, cells.into(), 8 * per_value, validity)
    }
}
