//! Columns with few possible values as small unsigned integers that sort alike, and back.

use std::ops::Range;

use bytemuck::{Pod, cast_slice};
use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::DataType;
use vortex_array::{Context, PType, Strings, with_integer, with_word};
use vortex_buffer::{BLOCK, Result, Scratch, ensure};
use vortex_codec::{Integer, vectorized};

use super::fixed::{fixed_array, fixed_cells, stored_integer};
use crate::casts::is_binary;

/// Maps each value of an Arrow column to its distance from the least that the column can hold.
///
/// A string counts as the number that has its bytes, padded with zeros, and then its length.
///
/// ```
/// use datafusion::arrow::array::{Array, Date32Array, UInt8Array};
/// use vortex_array::Context;
/// use vortex_datafusion::kernels::Narrowing;
///
/// let days = Date32Array::from(vec![9100, 9000]);
/// let cx = &mut Context::default();
/// let narrowing = Narrowing::integers(days.data_type(), 9000, 9100).unwrap();
/// let narrow = narrowing.narrow(&days, cx)?;
/// assert_eq!(*narrow, UInt8Array::from(vec![100, 0]));
/// assert_eq!(*narrowing.widen(&narrow, cx)?, days);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Narrowing {
    wide: DataType,
    cell: WideCell,
    least: i128,
    /// The greatest distance. It is below [`OUTSIDE`].
    span: u64,
}

/// How Arrow holds one wide value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum WideCell {
    Integer(PType),
    Decimal128,
    /// A view, which for so short a string is a length of 4 bytes, then the bytes, then zeros.
    String {
        longest: u32,
    },
}

/// The distance of a value that has none.
const OUTSIDE: u64 = u64::MAX;
const VIEW_BYTES: usize = 16;

impl Narrowing {
    /// The most bytes in a string that can be narrowed.
    pub const LONGEST_STRING: usize = 7;

    /// For integers, dates, times and decimals of up to 128 bits whose stored integers lie in `min..=max`.
    /// There is none for other types, or if the distances would need all of 64 bits.
    pub fn integers(wide: &DataType, min: i128, max: i128) -> Option<Self> {
        let cell = match wide {
            DataType::Decimal128(..) => WideCell::Decimal128,
            _ => {
                let ptype = stored_integer(wide)?;
                if min < *ptype.range().start() || max > *ptype.range().end() {
                    return None;
                }
                WideCell::Integer(ptype)
            }
        };
        let span = u64::try_from(max.checked_sub(min)?).ok()?;
        if span == OUTSIDE {
            return None;
        }
        Some(Self {
            wide: wide.clone(),
            cell,
            least: min,
            span,
        })
    }

    /// For text or bytes of at most `longest` bytes, between a lower and an upper bound if those are known.
    pub fn strings(wide: &DataType, longest: usize, bounds: Option<[&[u8]; 2]>) -> Option<Self> {
        if longest > Self::LONGEST_STRING || !(wide.is_string() || is_binary(wide)) {
            return None;
        }
        let longest = longest.max(1) as u32;
        let [lower, upper] = bounds.unwrap_or([&[], &[0xFF; Self::LONGEST_STRING]]);
        let least = bound_number(lower, longest);
        Some(Self {
            wide: wide.clone(),
            cell: WideCell::String { longest },
            least: least.into(),
            span: bound_number(upper, longest).checked_sub(least)?,
        })
    }

    /// The one that has this [`least`](Self::least), [`span`](Self::span) and
    /// [`longest_string`](Self::longest_string), if there can be one.
    pub fn from_parts(
        wide: &DataType,
        least: i128,
        span: u64,
        longest_string: Option<usize>,
    ) -> Option<Self> {
        let greatest = least.checked_add(span.into())?;
        let Some(longest) = longest_string else {
            return Self::integers(wide, least, greatest);
        };
        let widest = Self::strings(wide, longest, None)?;
        let fits = least >= 0 && greatest <= widest.span.into();
        fits.then_some(Self {
            least,
            span,
            ..widest
        })
    }

    /// The number from which distances are measured.
    pub fn least(&self) -> i128 {
        self.least
    }

    /// The most bytes in a value, if they are strings.
    pub fn longest_string(&self) -> Option<usize> {
        match self.cell {
            WideCell::String { longest } => Some(longest as usize),
            _ => None,
        }
    }

    /// The type of the original values.
    pub fn wide_type(&self) -> &DataType {
        &self.wide
    }

    /// The smallest unsigned type that holds every distance.
    pub fn narrow_type(&self) -> DataType {
        match PType::holding(self.span) {
            PType::U8 => DataType::UInt8,
            PType::U16 => DataType::UInt16,
            PType::U32 => DataType::UInt32,
            _ => DataType::UInt64,
        }
    }

    /// The bytes by which a value shrinks. A string counts as a view.
    pub fn bytes_saved(&self) -> usize {
        self.wide.primitive_width().unwrap_or(VIEW_BYTES) - PType::holding(self.span).width()
    }

    /// The greatest distance.
    pub fn span(&self) -> u64 {
        self.span
    }

    /// The distances, with the same nulls. A value outside the bounds is an error.
    pub fn narrow(&self, wide: &dyn Array, cx: &mut Context) -> Result<ArrayRef> {
        let cells = with_word!(PType::holding(self.span).width(), Narrow => {
            let mut out = cx.allocate::<Narrow>(wide.len())?;
            self.distances(wide, cx, &mut |rows, distances| {
                map(distances, &mut out[rows], Narrow::truncate)
            })?;
            out.freeze()
        });
        fixed_array(self.narrow_type(), cells, wide.nulls())
    }

    /// Shows `visit` the distances of each block of rows. None exceeds the span, at null rows either.
    pub(super) fn distances(
        &self,
        wide: &dyn Array,
        cx: &mut Context,
        visit: &mut dyn FnMut(Range<usize>, &[u64]),
    ) -> Result<()> {
        ensure!(
            *wide.data_type() == self.wide,
            Invalid,
            "{} where {} belongs",
            wide.data_type(),
            self.wide
        );
        let cells = match self.cell {
            WideCell::String { .. } => {
                let (views, _) = Strings::from_arrow(wide, cx)?.views(cx)?;
                views.into_inner()
            }
            _ => fixed_cells(wide),
        };
        for start in (0..wide.len()).step_by(BLOCK) {
            let rows = start..wide.len().min(start + BLOCK);
            let distances = &mut *Scratch::<u64>::new(rows.len());
            self.measure(&cells, rows.clone(), distances);
            // A null row may hold anything. The nulls are looked at only if something is amiss, which is rare.
            if !self.are_within_span(distances) {
                if let Some(nulls) = wide.nulls() {
                    let is_null = !&nulls.inner().slice(start, rows.len());
                    for slot in is_null.set_indices() {
                        distances[slot] = 0;
                    }
                }
                ensure!(
                    self.are_within_span(distances),
                    Invalid,
                    "a value of {} lies outside the bounds stated for it",
                    self.wide
                );
            }
            visit(rows, distances);
        }
        Ok(())
    }

    /// The distances of some rows. A value below the least wraps around, and so comes out beyond the span.
    fn measure(&self, cells: &[u8], rows: Range<usize>, out: &mut [u64]) {
        let least = self.least;
        match self.cell {
            WideCell::Integer(ptype) => with_integer!(ptype, T => {
                let distance = move |value: T| value.widen().wrapping_sub(least as u64);
                map(&cast_slice(cells)[rows], out, distance);
            }),
            WideCell::Decimal128 => {
                map(&cast_slice(cells)[rows], out, move |halves| {
                    decimal_distance(halves, least)
                });
            }
            WideCell::String { longest } => {
                map(&cast_slice(cells)[rows], out, move |view| {
                    view_distance(view, least as u64, longest)
                });
            }
        }
    }

    fn are_within_span(&self, distances: &[u64]) -> bool {
        // Without an early exit, the loop vectorises.
        let span = self.span;
        !vectorized!(
            distances
                .iter()
                .fold(false, |any, &distance| any | (distance > span))
        )
    }

    /// The values at these distances, which may have any unsigned type.
    pub fn widen(&self, narrow: &dyn Array, cx: &mut Context) -> Result<ArrayRef> {
        ensure!(
            narrow.data_type().is_unsigned_integer(),
            Invalid,
            "{} where distances belong",
            narrow.data_type()
        );
        let least = self.least;
        let cells = match self.cell {
            WideCell::Integer(ptype) => with_word!(ptype.width(), T => {
                let value = move |distance: u64| T::truncate(distance.wrapping_add(least as u64));
                from_distances(narrow, cx, value)?
            }),
            WideCell::Decimal128 => from_distances(narrow, cx, move |distance| {
                least.wrapping_add(distance.into())
            })?,
            WideCell::String { longest } => {
                let view =
                    move |distance: u64| view_of(distance.wrapping_add(least as u64), longest);
                let views = from_distances(narrow, cx, view)?;
                let strings = Strings::from_views(
                    &views,
                    [].into(),
                    self.wide.is_string(),
                    narrow.nulls(),
                    cx,
                )?;
                return strings.to_arrow(&self.wide, narrow.nulls().cloned(), cx);
            }
        };
        fixed_array(self.wide.clone(), cells, narrow.nulls())
    }
}

/// Subtracts in halves of 64 bits, which vectorises where `i128` does not.
#[inline(always)]
fn decimal_distance([low, high]: [u64; 2], least: i128) -> u64 {
    let borrow = u64::from(low < least as u64);
    if high.wrapping_sub(borrow) == (least >> 64) as u64 {
        low.wrapping_sub(least as u64)
    } else {
        OUTSIDE
    }
}

#[inline(always)]
fn view_distance(view: [u64; 2], least: u64, longest: u32) -> u64 {
    let len = view[0] as u32;
    let word = view[0] >> 32 | view[1] << 32;
    let number = string_number(word, len, longest);
    if len <= longest {
        number.wrapping_sub(least)
    } else {
        OUTSIDE
    }
}

/// The number of the string of `len` bytes that `word`, little-endian and padded with zeros, holds.
///
/// The first byte is the most significant. The length comes last, and tells "a" from "a\0".
#[inline(always)]
fn string_number(word: u64, len: u32, longest: u32) -> u64 {
    let bytes = word.swap_bytes() >> (64 - 8 * longest);
    bytes << length_bits(longest) | u64::from(len)
}

/// The view of the string that has this [`string_number`].
#[inline(always)]
fn view_of(number: u64, longest: u32) -> [u64; 2] {
    let bits = length_bits(longest);
    let len = number & ((1 << bits) - 1);
    let word = (number >> bits << (64 - 8 * longest)).swap_bytes();
    [len | word << 32, word >> 32]
}

/// A bound can be longer than any value, and is then cut.
fn bound_number(bound: &[u8], longest: u32) -> u64 {
    let len = bound.len().min(longest as usize);
    let mut word = [0; 8];
    word[..len].copy_from_slice(&bound[..len]);
    string_number(u64::from_le_bytes(word), len as u32, longest)
}

#[inline(always)]
fn length_bits(longest: u32) -> u32 {
    u32::BITS - longest.leading_zeros()
}

#[inline(always)]
fn map<T: Copy, U>(values: &[T], out: &mut [U], convert: impl Fn(T) -> U) {
    vectorized!(
        out.iter_mut()
            .zip(values)
            .for_each(move |(out, &value)| *out = convert(value))
    )
}

fn from_distances<T: Pod>(
    narrow: &dyn Array,
    cx: &mut Context,
    convert: impl Fn(u64) -> T,
) -> Result<Buffer> {
    let cells = fixed_cells(narrow);
    let mut out = cx.allocate::<T>(narrow.len())?;
    with_word!(narrow.data_type().primitive_width().unwrap_or(8), Narrow => {
        map(cast_slice(&cells), &mut out, move |distance: Narrow| convert(distance.widen()));
    });
    Ok(out.freeze())
}
