//! Text and bytes: a dictionary where they repeat. `flat_strings` compresses its values, or else the rows.

use arrow_buffer::NullBuffer;
use foldhash::HashSet;
use itertools::Itertools;
use vortex_array::{Array, BLOCK, Context, DType, Result, Strings, Value};
use vortex_codec::{log2, min_max, vectorized};

use super::distinct::DistinctStrings;
use super::flat_strings::FlatStrings;
use super::planner::{Allowed, Goal, NODE_BITS, Planner, width_of};

/// A code and an entry of the hash table.
const WORKING_BYTES_PER_ROW: usize = 64;

/// The search for repeats first looks at about this many stretches, of this many rows each.
const PROBE_STRETCHES: usize = 512;
const PROBE_STRETCH_ROWS: usize = 4;
/// It goes on if at least one row in this many is a repeat.
const PROBE_ROWS_PER_REPEAT: usize = 100;
/// It reads no more than this of a string.
const PROBE_PREFIX_BYTES: usize = 256;

/// What a row's offset and length take.
const ROW_BITS: f64 = 9.0;
/// What the end of a run of codes takes.
const RUN_END_BITS: f64 = 6.0;

/// A larger dictionary stays in the order in which its values came, which needs no sort and keeps neighbours together.
const MOST_SORTED_VALUES: usize = 4096;
/// A dictionary as small as this is always sorted.
const FEW_VALUES: usize = 16;
/// Any other keeps the order of arrival if the codes of a block then span this many bits fewer than all codes do.
const LOCAL_SAVING_BITS: f64 = 1.5;

/// Strings, of which the null ones count as empty.
#[derive(Clone, Copy)]
struct NullableStrings<'a> {
    strings: &'a Strings,
    nulls: Option<&'a NullBuffer>,
}

impl<'a> NullableStrings<'a> {
    #[inline]
    fn get(self, row: usize) -> Option<&'a [u8]> {
        match self.nulls {
            Some(nulls) if nulls.is_null(row) => None,
            _ => Some(self.strings.get(row)),
        }
    }

    fn len_at(self, row: usize) -> usize {
        self.get(row).unwrap_or_default().len()
    }

    /// Whether enough rows of a sample are repeats for a dictionary to be worth a try.
    fn may_repeat(self) -> bool {
        let len = self.strings.len();
        let mut missing = probe_rows(len).count().div_ceil(PROBE_ROWS_PER_REPEAT);
        let mut seen = HashSet::default();
        for row in probe_rows(len) {
            let string = self.get(row).unwrap_or_default();
            let prefix = &string[..string.len().min(PROBE_PREFIX_BYTES)];
            if !seen.insert((string.len(), prefix)) {
                missing -= 1;
                if missing == 0 {
                    return true;
                }
            }
        }
        false
    }
}

/// Short stretches from all over, which meet both neighbours that repeat and values that come back later.
fn probe_rows(len: usize) -> impl Iterator<Item = usize> {
    (0..len)
        .step_by((len / PROBE_STRETCHES).max(PROBE_STRETCH_ROWS))
        .flat_map(move |start| start..len.min(start + PROBE_STRETCH_ROWS))
}

/// The number of rows whose code differs from that of the row before.
fn changes_in(codes: &[u32]) -> usize {
    let neighbours = codes.iter().zip(&codes[1..]);
    vectorized!(
        neighbours
            .map(|(code, next)| u32::from(code != next))
            .sum::<u32>()
    ) as usize
}

/// Whether each part of the column has values of its own, as where files were joined, and so its own range of codes.
fn are_local(distinct: &DistinctStrings) -> bool {
    let mut local_bits = 0;
    for block in distinct.codes.chunks(BLOCK) {
        let (least, greatest) = min_max(block);
        local_bits += block.len() * width_of((greatest - least).into());
    }
    let full_width = width_of(distinct.len() as u64 - 1) as f64;
    local_bits as f64 <= (full_width - LOCAL_SAVING_BITS) * distinct.codes.len() as f64
}

impl Planner {
    /// Compresses strings, of which not all are null.
    pub(super) fn strings(
        self,
        dtype: &DType,
        strings: &Strings,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Array> {
        let column = NullableStrings { strings, nulls };
        if matches!(self.forced, Some("varbin" | "fsst" | "onpair" | "zstd")) {
            return self.flat_strings(dtype, strings, nulls, cx);
        }
        let len = strings.len();
        if len > 1 && !self.forces("dict") && !column.may_repeat() {
            return self.flat_strings(dtype, strings, nulls, cx);
        }

        let scratch = &mut cx.sibling();
        scratch.charge(len.saturating_mul(WORKING_BYTES_PER_ROW))?;
        let distinct = DistinctStrings::of(strings, nulls, scratch)?;
        let changes = changes_in(&distinct.codes);
        let mut distinct_bytes = 0;
        let mut total_bytes = 0;
        for value in &distinct.values {
            let bytes = column.len_at(value.first_row);
            distinct_bytes += bytes;
            total_bytes += bytes * value.uses as usize;
        }
        if !self.forces("dict") {
            if distinct.len() == 1 {
                let value = Value::Bytes(strings.get(0).to_vec().into());
                return Array::constant(dtype.clone(), value, len);
            }
            if !self.dict_pays(&distinct, changes, total_bytes - distinct_bytes) {
                return self.flat_strings(dtype, strings, nulls, cx);
            }
            // Zstd finds most repeats itself. Without a dictionary, threads can share the decoding, and a range of rows
            // needs only its own frames.
            if self.goal == Goal::Fast
                && 2 * distinct_bytes > total_bytes
                && FlatStrings::may_be_clear_win(len, total_bytes)
                && let Some(frames) = FlatStrings::new(dtype, strings, nulls, cx)?.as_clear_win()?
            {
                return self.masked(frames, nulls);
            }
        }

        let order = self.order_of_strings(column, &distinct, changes);
        let rows = order.iter().map(|&code| distinct.values[code].first_row);
        scratch.charge(distinct_bytes)?;
        let values = self.dict_values(dtype, column, &rows.collect_vec(), distinct_bytes, cx)?;
        let codes = self.renumbered_codes(&distinct.codes, &order, Allowed::NO_DICT);
        Array::dict(codes.build()?, values)
    }

    /// The order in which to store the distinct strings. The code differs from that of the row before at `changes` rows.
    fn order_of_strings(
        self,
        column: NullableStrings<'_>,
        distinct: &DistinctStrings,
        changes: usize,
    ) -> Vec<usize> {
        let mut order = (0..distinct.len()).collect_vec();
        let are_few = distinct.len() <= FEW_VALUES;
        if !are_few && are_local(distinct) {
            return order;
        }
        // Where each value comes in a run or two, the order of arrival keeps the codes rising, which costs less.
        let is_scattered = changes > 2 * distinct.len();
        if are_few || (distinct.len() <= MOST_SORTED_VALUES && is_scattered) {
            order.sort_unstable_by_key(|&code| column.get(distinct.values[code].first_row));
        }
        self.dictionary_order(&order, |code| distinct.values[code].uses)
    }

    /// Whether codes cost less than the repeats that they replace, which have `saved_bytes`. The code differs from
    /// that of the row before at `changes` rows.
    fn dict_pays(self, distinct: &DistinctStrings, changes: usize, saved_bytes: usize) -> bool {
        // What a byte would take once compressed.
        let byte_bits = match self.goal {
            Goal::Fast => 3.0,
            Goal::Compact => 1.0,
        };
        let len = distinct.codes.len();
        let saved_bits = saved_bytes as f64 * byte_bits + (len - distinct.len()) as f64 * ROW_BITS;
        let code_bits = log2(distinct.len() as f64);
        let as_rows = len as f64 * code_bits;
        let as_runs = changes as f64 * (code_bits + RUN_END_BITS);
        saved_bits >= as_rows.min(as_runs) + 2.0 * NODE_BITS
    }

    /// The strings at `rows`, which have `total_bytes`, compressed.
    fn dict_values(
        self,
        dtype: &DType,
        column: NullableStrings<'_>,
        rows: &[usize],
        total_bytes: usize,
        cx: &mut Context,
    ) -> Result<Array> {
        let mut offsets = vec![0];
        let mut bytes = Vec::with_capacity(total_bytes);
        for &row in rows {
            bytes.extend_from_slice(column.get(row).unwrap_or_default());
            offsets.push(bytes.len() as i32);
        }
        let strings = Strings::packed(offsets.into(), bytes.into(), false, None, cx)?;
        let nulls: Option<NullBuffer> = column
            .nulls
            .map(|nulls| rows.iter().map(|&row| nulls.is_valid(row)).collect());
        self.flat_strings(dtype, &strings, nulls.as_ref(), cx)
    }
}
