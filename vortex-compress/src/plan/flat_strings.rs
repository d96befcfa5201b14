//! Every row's string on its own: as it is, as tokens, or in zstd frames.

use std::ops::Range;

use arrow_buffer::{Buffer, NullBuffer, ScalarBuffer};
use itertools::Itertools;
use vortex_array::encodings::VarBin;
use vortex_array::{Array, Context, DType, Error, PType, Result, Strings};
use vortex_codec::tokens::{Coded, Trained, fsst, looks_random, onpair};
use vortex_codec::{mapped, min_max};

use super::numbers::Numbers;
use super::planner::{Allowed, Goal, Planner, width_of};
use crate::encodings::{BitPacked, Tokens, ZstdAttempt, ZstdSettings};

/// One row costs its whole frame. Long rows repeat each other from further away, so they get larger frames.
const FAST_ZSTD: ZstdSettings = ZstdSettings {
    level: 1,
    // On logs and URLs these give the size of the level's own, and fewer matches to decode.
    min_match: 7,
    hash_log: 15,
    frame_rows: 1024,
    least_frame_bytes: 16 << 10,
    most_frame_bytes: 256 << 10,
};
/// Where up to half of the rows are repeats, twice as many take about as long to decompress.
const REPEATING_ZSTD: ZstdSettings = ZstdSettings {
    frame_rows: 2 * FAST_ZSTD.frame_rows,
    ..FAST_ZSTD
};
const COMPACT_ZSTD: ZstdSettings = ZstdSettings {
    level: 7,
    min_match: 0,
    hash_log: 0,
    frame_rows: usize::MAX,
    least_frame_bytes: 1 << 20,
    most_frame_bytes: 1 << 20,
};
/// Zstd is tried on this many bytes. With their lengths, more might not fit the 32-bit offsets of a decoded frame.
const FAST_ZSTD_BYTES: Range<usize> = 24 << 10..1 << 30;
const COMPACT_ZSTD_BYTES: Range<usize> = 128..FAST_ZSTD_BYTES.end;
/// Tokens are two or three times as fast to scan, and far faster to take a row from, so zstd must come to less than
/// this share of their size.
const FAST_ZSTD_SHARE: f64 = 0.75;
const COMPACT_ZSTD_SHARE: f64 = 0.97;
/// It must also pay for its time on each row, which is about that of one match. Short ids that count up don't.
const ZSTD_ROW_NANOSECONDS: f64 = 8.0;

/// Tokens leave about a fifth of the bytes at best, as of TPC-H's comments. Where zstd leaves less than this share, they
/// need not be trained to know that they lose.
const CLEAR_WIN_SHARE: f64 = 0.14;
/// That is only tried on rows of this many bytes on average. Tokens do better on some shorter ones, such as padded ids.
const CLEAR_WIN_ROW_BYTES: usize = 48;

/// Checked strings that lie end to end from the start of their bytes. Those that were null are empty.
pub(super) struct FlatStrings {
    /// Without nulls, which are laid over the result.
    dtype: DType,
    bytes: Buffer,
    offsets: ScalarBuffer<u32>,
}

impl FlatStrings {
    pub fn new(
        dtype: &DType,
        strings: &Strings,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Self> {
        let (offsets, bytes) = strings.emptied(nulls, cx)?.end_to_end(nulls, cx)?;
        let start = offsets[0];
        let total_bytes = (offsets[offsets.len() - 1] - start) as usize;
        let bytes = bytes.slice_with_length(start as usize, total_bytes);
        let offsets = ScalarBuffer::from(mapped(&offsets, move |end| (end - start) as u32));

        // Arrow from other languages is not checked on its way in, and bad text could never be read back.
        let signed_offsets = offsets.inner().clone().into();
        Strings::packed(signed_offsets, bytes.clone(), dtype.is_utf8(), None, cx)
            .map_err(Error::into_invalid)?;
        Ok(Self {
            dtype: dtype.with_nullable(dtype.is_nullable() && nulls.is_none()),
            bytes,
            offsets,
        })
    }

    /// Whether `rows` strings of `bytes` in all are worth a call to [`FlatStrings::as_clear_win`].
    pub fn may_be_clear_win(rows: usize, bytes: usize) -> bool {
        FAST_ZSTD_BYTES.contains(&bytes) && bytes >= CLEAR_WIN_ROW_BYTES * rows
    }

    /// Strings with some repeats in zstd frames, if those are so small that no dictionary need be tried.
    pub fn as_clear_win(&self) -> Result<Option<Array>> {
        let mut zstd = self.zstd(&REPEATING_ZSTD);
        if !self.is_clear_win(&mut zstd)? {
            return Ok(None);
        }
        Ok(Some(zstd.finish(self.dtype.clone())?))
    }

    fn is_clear_win(&self, zstd: &mut ZstdAttempt<'_>) -> Result<bool> {
        let bytes = self.bytes.len();
        Ok(Self::may_be_clear_win(self.len(), bytes)
            && zstd.fits(CLEAR_WIN_SHARE * bytes as f64)?)
    }

    fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    fn zstd<'a>(&'a self, settings: &'a ZstdSettings) -> ZstdAttempt<'a> {
        ZstdAttempt::new(&self.bytes, &self.offsets, settings)
    }

    fn train(&self) -> Option<Trained<'_>> {
        Trained::on(&self.bytes, &self.offsets)
    }
}

impl Planner {
    /// Compresses strings without a dictionary.
    pub(super) fn flat_strings(
        self,
        dtype: &DType,
        strings: &Strings,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Array> {
        let column = &FlatStrings::new(dtype, strings, nulls, cx)?;
        let FlatStrings {
            dtype,
            bytes,
            offsets,
        } = column;
        let array = match (self.forced, self.goal) {
            (Some("zstd"), _) => column.zstd(&FAST_ZSTD).finish(dtype.clone()),
            (Some("varbin"), _) => self.with_random_access(column, None),
            (Some("fsst"), _) => self.fsst(column, fsst::encode(bytes, offsets)),
            (Some("onpair"), _) => self.onpair(column, onpair::encode(bytes, offsets)),
            (_, Goal::Fast) => self.fast_strings(column),
            (_, Goal::Compact) => self.compact_strings(column, cx),
        };
        self.masked(array?, nulls)
    }

    /// Zstd is held against an estimate, so that where it wins, the tokens are never encoded.
    fn fast_strings(self, column: &FlatStrings) -> Result<Array> {
        if !FAST_ZSTD_BYTES.contains(&column.bytes.len()) || looks_random(&column.bytes) {
            return self.with_random_access(column, column.train());
        }
        let mut zstd = column.zstd(&FAST_ZSTD);
        if !column.is_clear_win(&mut zstd)? {
            let trained = column.train();
            let rival_bytes = trained.as_ref().map_or(column.bytes.len(), Trained::size) as f64;
            let time_bytes = self.time_cost(ZSTD_ROW_NANOSECONDS * column.len() as f64) / 8.0;
            if !zstd.fits((FAST_ZSTD_SHARE * rival_bytes).min(rival_bytes - time_bytes))? {
                return self.with_random_access(column, trained);
            }
        }
        zstd.finish(column.dtype.clone())
    }

    fn compact_strings(self, column: &FlatStrings, cx: &mut Context) -> Result<Array> {
        let mut best = self.with_random_access(column, column.train())?;
        if !COMPACT_ZSTD_BYTES.contains(&column.bytes.len()) {
            return Ok(best);
        }
        // Trying harder can lose: random digits amid fixed text have many matches that cost more than they save.
        for settings in [&COMPACT_ZSTD, &FAST_ZSTD] {
            let mut zstd = column.zstd(settings);
            if zstd.fits(COMPACT_ZSTD_SHARE * best.serialize(cx)?.data_bytes() as f64)? {
                best = zstd.finish(column.dtype.clone())?;
            }
        }
        Ok(best)
    }

    /// The strings as the tokens that were trained on them, or else as they are.
    fn with_random_access(
        self,
        column: &FlatStrings,
        trained: Option<Trained<'_>>,
    ) -> Result<Array> {
        match trained.map(Trained::encode) {
            Some(Coded::Fsst(coded)) => self.fsst(column, coded),
            Some(Coded::OnPair(coded)) => self.onpair(column, coded),
            None => {
                let offsets = self.offsets(&column.offsets)?;
                VarBin::of(column.dtype.clone(), column.bytes.clone().into(), offsets)
            }
        }
    }

    fn fsst(self, column: &FlatStrings, coded: fsst::Encoded) -> Result<Array> {
        let children = [
            self.offsets(&coded.row_offsets)?,
            self.lengths(&column.offsets)?,
        ];
        let buffers = [
            coded.symbols.into(),
            coded.symbol_lengths.into(),
            coded.codes.into(),
        ];
        Tokens::fsst(column.dtype.clone(), buffers, children)
    }

    fn onpair(self, column: &FlatStrings, coded: onpair::Encoded) -> Result<Array> {
        let token_count = coded.token_offsets.len() - 1;
        let codes = match width_of(token_count as u64 - 1) {
            16 => Array::from_values(coded.codes),
            width => BitPacked::of(PType::U16.into(), &coded.codes, 0, width)?,
        };
        let children = [
            codes,
            self.offsets(&coded.row_offsets)?,
            self.lengths(&column.offsets)?,
            self.offsets(&coded.token_offsets)?,
        ];
        Tokens::onpair(column.dtype.clone(), coded.tokens.into(), children)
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
