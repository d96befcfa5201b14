//! Text and bytes: a dictionary where they repeat, and then tokens or zstd.

use std::hash::BuildHasher;

use arrow_buffer::{Buffer, NullBuffer};
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use itertools::Itertools;
use vortex_array::encodings::VarBin;
use vortex_array::{Array, Context, DType, PType, Result, Strings, Value};
use vortex_codec::tokens::{self, Coded};
use vortex_codec::views::{INLINE, value};

use super::Effort;
use super::entropy::log2;
use super::numbers::{Allowed, Numbers, width_of};
use crate::encodings::{BitPacked, Tokens, zstd_strings};

/// A larger dictionary stays in the order in which its values came, which needs no sort and keeps neighbours together.
const MOST_SORTED_VALUES: usize = 4096;
/// What a row's offset and length take.
const ROW_BITS: f64 = 9.0;
const ZSTD_LEVEL: i32 = 7;
const ZSTD_FRAME_BYTES: usize = 1 << 20;

/// The distinct strings among some rows. Null counts as one.
struct Distinct {
    /// For each, the first row that has it.
    firsts: Vec<usize>,
    counts: Vec<u32>,
    codes: Vec<i64>,
}

impl Distinct {
    fn of(
        views: &[u128],
        buffers: &[Buffer],
        nulls: Option<&NullBuffer>,
        rows: impl Iterator<Item = usize>,
    ) -> Self {
        /// No valid view has a length of 0 and other bits set.
        const NULL: u128 = u128::MAX << 32;
        let (hasher, mut table) = (
            RandomState::default(),
            HashTable::<(u128, u32, u32)>::with_capacity(256),
        );
        let mut found = Self {
            firsts: Vec::new(),
            counts: Vec::new(),
            codes: Vec::with_capacity(rows.size_hint().0),
        };
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        // Most rows of a column with few values are found here, by one multiplication and one comparison.
        let mut recent = [(u128::MAX, 0u32); 256];
        for row in rows {
            let view = if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                NULL
            } else {
                views[row]
            };
            let recent = &mut recent[((view as u64 ^ (view >> 64) as u64)
                .wrapping_mul(0x9E37_79B9_7F4A_7C15)
                >> 56) as usize];
            if recent.0 == view {
                found.counts[recent.1 as usize] += 1;
                found.codes.push(recent.1.into());
                continue;
            }
            let (hash, known) = if view as u32 as usize <= INLINE {
                let hash = hasher.hash_one(view) as u32;
                (hash, table.find(spread(hash), |entry| entry.0 == view))
            } else {
                let bytes = value(&view, buffers);
                let hash = hasher.hash_one(bytes) as u32;
                (
                    hash,
                    table.find(spread(hash), |entry| {
                        entry.1 == hash && entry.0 != NULL && value(&entry.0, buffers) == bytes
                    }),
                )
            };
            let code = known.map(|entry| entry.2).unwrap_or_else(|| {
                table.insert_unique(
                    spread(hash),
                    (view, hash, found.firsts.len() as u32),
                    |entry| spread(entry.1),
                );
                found.firsts.push(row);
                found.counts.push(0);
                found.firsts.len() as u32 - 1
            });
            *recent = (view, code);
            found.counts[code as usize] += 1;
            found.codes.push(code.into());
        }
        found
    }
}

impl Effort {
    pub(super) fn strings(
        self,
        dtype: &DType,
        strings: &Strings,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Array> {
        let (len, scratch) = (strings.len(), &mut cx.sibling());
        let is_null = |row: usize| nulls.is_some_and(|nulls| nulls.is_null(row));
        let size = |row: usize| {
            if is_null(row) {
                0
            } else {
                strings.get(row).len()
            }
        };
        let total = nulls.map_or_else(
            || strings.bytes_in(0..len),
            |it| it.valid_slices().map(|(a, b)| strings.bytes_in(a..b)).sum(),
        );
        scratch.charge(len.saturating_mul(48).saturating_add(total))?;
        let (views, buffers) = strings.views(scratch)?;

        // Short stretches from all over meet both neighbours that repeat and values that come back later.
        let stretches = (0..len)
            .step_by((len / 512).max(4))
            .flat_map(|start| start..len.min(start + 4));
        let probe = Distinct::of(&views, &buffers, nulls, stretches);
        let repeats = probe.codes.len() - probe.firsts.len();
        if len > 1 && 100 * repeats < probe.codes.len() {
            return self.flat_strings(dtype, strings, nulls, cx);
        }
        let Distinct {
            firsts,
            counts,
            mut codes,
        } = Distinct::of(&views, &buffers, nulls, 0..len);
        if let [only] = firsts[..] {
            return Array::constant(
                dtype.clone(),
                Value::Bytes(strings.get(only).to_vec().into()),
                len,
            );
        }
        let byte_bits = if self == Self::Fast { 3.0 } else { 1.0 };
        let changes = codes.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let code_bits = (len as f64 * log2(firsts.len() as f64))
            .min(changes as f64 * (log2(firsts.len() as f64) + 6.0));
        let saved_bytes = total - firsts.iter().map(|&row| size(row)).sum::<usize>();
        if saved_bytes as f64 * byte_bits + (len - firsts.len()) as f64 * ROW_BITS
            < code_bits + 2.0 * super::NODE_BITS
        {
            return self.flat_strings(dtype, strings, nulls, cx);
        }

        let mut order = (0..firsts.len()).collect_vec();
        if firsts.len() <= MOST_SORTED_VALUES && (changes > 2 * firsts.len() || firsts.len() <= 16)
        {
            order.sort_unstable_by_key(|&code| {
                (!is_null(firsts[code])).then(|| strings.get(firsts[code]))
            });
        }
        let by_use = self.order_codes(&order.iter().map(|&code| counts[code]).collect_vec());
        let (mut renumbered, mut rows) = (vec![0; firsts.len()], Vec::with_capacity(firsts.len()));
        for (code, &at) in by_use.iter().enumerate() {
            renumbered[order[at as usize]] = code as i64;
            rows.push(firsts[order[at as usize]]);
        }
        codes
            .iter_mut()
            .for_each(|code| *code = renumbered[*code as usize]);
        let (mut offsets, mut bytes) = (vec![0], Vec::with_capacity(total - saved_bytes));
        for &row in &rows {
            bytes.extend_from_slice(&strings.get(row)[..size(row)]);
            offsets.push(bytes.len() as i32);
        }
        let values = Strings::packed(offsets.into(), bytes.into(), false, None, cx)?;
        let value_nulls = nulls.map(|_| rows.iter().map(|&row| !is_null(row)).collect());
        let values = self.flat_strings(dtype, &values, value_nulls.as_ref(), cx)?;
        Array::dict(
            self.codes(
                rows.len(),
                codes,
                Allowed {
                    dict: false,
                    ..Allowed::ALL
                },
            )
            .build()?,
            values,
        )
    }

    fn flat_strings(
        self,
        dtype: &DType,
        strings: &Strings,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Array> {
        let (offsets, bytes) = strings.emptied(nulls, cx)?.end_to_end(nulls, cx)?;
        let (start, total) = (
            offsets[0],
            (offsets[offsets.len() - 1] - offsets[0]) as usize,
        );
        let bytes = bytes.slice_with_length(start as usize, total);
        let offsets = offsets
            .iter()
            .map(|offset| (offset - start) as u32)
            .collect_vec();
        let dtype = dtype.with_nullable(dtype.is_nullable() && nulls.is_none());
        // Arrow from other languages is not checked on its way in, and bad text could never be read back.
        let packed = Strings::packed(
            Buffer::from_slice_ref(&offsets).into(),
            bytes.clone(),
            dtype.is_utf8(),
            None,
            cx,
        );
        let packed = packed.map_err(|error| error.into_invalid())?;
        let rising = |offsets: &[u32]| {
            let ptype = PType::holding(offsets[offsets.len() - 1].into());
            self.plan_with(
                Numbers::of(ptype, offsets.iter().map(|&it| it.into())),
                Allowed {
                    dict: false,
                    ..Allowed::ALL
                },
            )
            .build()
        };
        let lengths = || {
            let lengths = offsets
                .windows(2)
                .map(|ends| i64::from(ends[1] - ends[0]))
                .collect_vec();
            self.codes(
                vortex_codec::min_max(&lengths).1 as usize + 1,
                lengths,
                Allowed::ALL,
            )
            .build()
        };
        let zstd = (self == Self::Compact && total > 128)
            .then(|| zstd_strings(dtype.clone(), &packed, ZSTD_LEVEL, ZSTD_FRAME_BYTES))
            .transpose()?;
        let mut array = match tokens::compress(&bytes, &offsets) {
            None => VarBin::of(dtype, bytes.into(), rising(&offsets)?)?,
            Some(Coded::Fsst(coded)) => {
                let buffers = [
                    coded.symbols.into(),
                    coded.symbol_lengths.into(),
                    coded.codes.into(),
                ];
                Tokens::fsst(dtype, buffers, [rising(&coded.row_offsets)?, lengths()?])?
            }
            Some(Coded::OnPair(coded)) => {
                let codes = match width_of(coded.token_offsets.len() as u64 - 2) {
                    16 => Array::from_values(coded.codes),
                    width => BitPacked::of(PType::U16.into(), &coded.codes, 0, width)?,
                };
                let children = [
                    codes,
                    rising(&coded.row_offsets)?,
                    lengths()?,
                    rising(&coded.token_offsets)?,
                ];
                Tokens::onpair(dtype, coded.tokens.into(), children)?
            }
        };
        // Tokens are much faster to read, so they win a near tie.
        if let Some(zstd) = zstd
            && (zstd.serialize(cx)?.data_bytes() as f64)
                < 0.97 * array.serialize(cx)?.data_bytes() as f64
        {
            array = zstd;
        }
        self.masked(array, nulls)
    }
}
