//! Text and bytes: a dictionary where they repeat, and then tokens or zstd.

use arrow_buffer::{Buffer, NullBuffer};
use itertools::Itertools;
use vortex_array::encodings::VarBin;
use vortex_array::{Array, Context, DType, Error, PType, Result, Strings, Value};
use vortex_codec::min_max;
use vortex_codec::tokens::{self, Coded, fsst, onpair};

use super::distinct::DistinctStrings;
use super::numbers::Numbers;
use super::planner::{Allowed, Goal, NODE_BITS, Planner, log2, width_of};
use crate::encodings::{BitPacked, Tokens, compress_zstd_strings};

/// A view, a code and an entry of the hash table.
const WORKING_BYTES_PER_ROW: usize = 48;

/// The search for repeats first looks at about this many stretches, of this many rows each.
const PROBE_STRETCHES: usize = 512;
const PROBE_STRETCH_ROWS: usize = 4;
/// It goes on if at least one row in this many is a repeat.
const PROBE_ROWS_PER_REPEAT: usize = 100;

/// What a row's offset and length take.
const ROW_BITS: f64 = 9.0;
/// What the end of a run of codes takes.
const RUN_END_BITS: f64 = 6.0;

/// A larger dictionary stays in the order in which its values came, which needs no sort and keeps neighbours together.
const MOST_SORTED_VALUES: usize = 4096;
/// A dictionary as small as this is always sorted.
const FEW_VALUES: usize = 16;

const ZSTD_LEVEL: i32 = 7;
const ZSTD_FRAME_BYTES: usize = 1 << 20;
/// Zstd is tried on more bytes than this.
const MIN_ZSTD_BYTES: usize = 128;
/// Tokens are much faster to read, so zstd must come to less than this share of their size.
const MOST_ZSTD_SHARE: f64 = 0.97;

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

    fn total_bytes(self) -> usize {
        match self.nulls {
            Some(nulls) => nulls
                .valid_slices()
                .map(|(start, end)| self.strings.bytes_in(start..end))
                .sum(),
            None => self.strings.bytes_in(0..self.strings.len()),
        }
    }

    fn bytes_at(self, rows: &[usize]) -> usize {
        rows.iter()
            .map(|&row| self.get(row).unwrap_or_default().len())
            .sum()
    }
}

/// Short stretches from all over, which meet both neighbours that repeat and values that come back later.
fn probe_rows(len: usize) -> impl Iterator<Item = usize> {
    (0..len)
        .step_by((len / PROBE_STRETCHES).max(PROBE_STRETCH_ROWS))
        .flat_map(move |start| start..len.min(start + PROBE_STRETCH_ROWS))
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
            return self.flat_strings(dtype, column, cx);
        }
        let len = strings.len();
        let total_bytes = column.total_bytes();
        let scratch = &mut cx.sibling();
        let working_bytes = len.saturating_mul(WORKING_BYTES_PER_ROW);
        scratch.charge(working_bytes.saturating_add(total_bytes))?;
        let (views, buffers) = strings.views(scratch)?;

        let probe = DistinctStrings::among(&views, &buffers, nulls, probe_rows(len));
        let repeats = probe.codes.len() - probe.len();
        let rarely_repeats = len > 1 && PROBE_ROWS_PER_REPEAT * repeats < probe.codes.len();
        if rarely_repeats && !self.forces("dict") {
            return self.flat_strings(dtype, column, cx);
        }

        let distinct = DistinctStrings::among(&views, &buffers, nulls, 0..len);
        let neighbours = distinct.codes.windows(2);
        let changes = neighbours.filter(|pair| pair[0] != pair[1]).count();
        let distinct_bytes = column.bytes_at(&distinct.first_rows);
        if !self.forces("dict") {
            if distinct.len() == 1 {
                let value = Value::Bytes(strings.get(0).to_vec().into());
                return Array::constant(dtype.clone(), value, len);
            }
            if !self.dict_pays(&distinct, changes, total_bytes - distinct_bytes) {
                return self.flat_strings(dtype, column, cx);
            }
        }

        // Where each value comes in a run or two, the order of arrival keeps the codes rising, which costs less.
        let mut sorted = (0..distinct.len()).collect_vec();
        let is_scattered = changes > 2 * distinct.len();
        if distinct.len() <= FEW_VALUES || (distinct.len() <= MOST_SORTED_VALUES && is_scattered) {
            sorted.sort_unstable_by_key(|&code| column.get(distinct.first_rows[code]));
        }
        let order = self.dictionary_order(&sorted, |code| distinct.uses[code]);
        let rows = order.iter().map(|&code| distinct.first_rows[code]);
        let values = self.dict_values(dtype, column, &rows.collect_vec(), distinct_bytes, cx)?;
        let codes = self.renumbered_codes(&distinct.codes, &order, Allowed::NO_DICT);
        Array::dict(codes.build()?, values)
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
        let values = NullableStrings {
            strings: &strings,
            nulls: nulls.as_ref(),
        };
        self.flat_strings(dtype, values, cx)
    }

    /// Every row's string on its own: as it is, as tokens, or in zstd frames.
    fn flat_strings(
        self,
        dtype: &DType,
        column: NullableStrings<'_>,
        cx: &mut Context,
    ) -> Result<Array> {
        let NullableStrings { strings, nulls } = column;
        let (offsets, bytes) = strings.emptied(nulls, cx)?.end_to_end(nulls, cx)?;
        let start = offsets[0];
        let total_bytes = (offsets[offsets.len() - 1] - start) as usize;
        let bytes = bytes.slice_with_length(start as usize, total_bytes);
        let offsets = offsets.iter().map(|end| (end - start) as u32).collect_vec();
        // Any nulls are laid over the result.
        let dtype = dtype.with_nullable(dtype.is_nullable() && nulls.is_none());

        // Arrow from other languages is not checked on its way in, and bad text could never be read back.
        let arrow_offsets = Buffer::from_slice_ref(&offsets).into();
        let checked = Strings::packed(arrow_offsets, bytes.clone(), dtype.is_utf8(), None, cx)
            .map_err(Error::into_invalid)?;
        let zstd = || compress_zstd_strings(dtype.clone(), &checked, ZSTD_LEVEL, ZSTD_FRAME_BYTES);

        let coded = match self.forced {
            Some("zstd") => return self.masked(zstd()?, nulls),
            Some("varbin") => None,
            Some("fsst") => Some(Coded::Fsst(fsst::encode(&bytes, &offsets))),
            Some("onpair") => Some(Coded::OnPair(onpair::encode(&bytes, &offsets))),
            _ => tokens::compress(&bytes, &offsets),
        };
        let mut array = match coded {
            None => VarBin::of(dtype.clone(), bytes.into(), self.offsets(&offsets)?)?,
            Some(Coded::Fsst(coded)) => self.fsst(dtype.clone(), coded, &offsets)?,
            Some(Coded::OnPair(coded)) => self.onpair(dtype.clone(), coded, &offsets)?,
        };
        if self.goal == Goal::Compact && total_bytes > MIN_ZSTD_BYTES {
            let frames = zstd()?;
            let zstd_bytes = frames.serialize(cx)?.data_bytes() as f64;
            if zstd_bytes < MOST_ZSTD_SHARE * array.serialize(cx)?.data_bytes() as f64 {
                array = frames;
            }
        }
        self.masked(array, nulls)
    }

    /// `offsets` are those of the plain strings, here and in [`Planner::onpair`].
    fn fsst(self, dtype: DType, coded: fsst::Encoded, offsets: &[u32]) -> Result<Array> {
        let children = [self.offsets(&coded.row_offsets)?, self.lengths(offsets)?];
        let buffers = [
            coded.symbols.into(),
            coded.symbol_lengths.into(),
            coded.codes.into(),
        ];
        Tokens::fsst(dtype, buffers, children)
    }

    fn onpair(self, dtype: DType, coded: onpair::Encoded, offsets: &[u32]) -> Result<Array> {
        let token_count = coded.token_offsets.len() - 1;
        let codes = match width_of(token_count as u64 - 1) {
            16 => Array::from_values(coded.codes),
            width => BitPacked::of(PType::U16.into(), &coded.codes, 0, width)?,
        };
        let children = [
            codes,
            self.offsets(&coded.row_offsets)?,
            self.lengths(offsets)?,
            self.offsets(&coded.token_offsets)?,
        ];
        Tokens::onpair(dtype, coded.tokens.into(), children)
    }

    /// Compresses offsets, which never decrease.
    fn offsets(self, offsets: &[u32]) -> Result<Array> {
        let ptype = PType::holding(offsets[offsets.len() - 1].into());
        let numbers = Numbers::of(ptype, offsets);
        self.plan_with(numbers, Allowed::NO_DICT).build()
    }

    /// Compresses the distances between neighbouring `offsets`.
    fn lengths(self, offsets: &[u32]) -> Result<Array> {
        let lengths = offsets
            .windows(2)
            .map(|ends| ends[1] - ends[0])
            .collect_vec();
        let (_, longest) = min_max(&lengths);
        self.codes(longest as usize + 1, &lengths, Allowed::ALL)
            .build()
    }
}
