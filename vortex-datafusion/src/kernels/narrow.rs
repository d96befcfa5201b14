//! Columns with few possible values as small unsigned integers that sort alike, and back.

use std::ops::Range;

use bytemuck::{Pod, cast_slice};
use datafusion::arrow::array::ArrayData;
use datafusion::arrow::array::{Array, ArrayRef, make_array};
use datafusion::arrow::buffer::{Buffer, NullBuffer};
use datafusion::arrow::datatypes::DataType;
use vortex_buffer::{Result, Scratch, Selection, ensure};
use vortex_codec::{Integer, vectorized};

use vortex_array::{Context, PType, Strings, with_integer, with_word};

/// Maps each value of an Arrow column to its distance from the least that the column can hold.
///
/// A string counts as the number that has its bytes, padded with zeros, and then its length.
///
/// ```
/// use datafusion::arrow::array::{Array, Date32Array, UInt8Array};
/// use vortex_array::Context;
/// use vortex_datafusion::kernels::Narrowing;
///
/// let (days, cx) = (Date32Array::from(vec![9100, 9000]), &mut Context::default());
/// let narrowing = Narrowing::integers(days.data_type(), 9000, 9100).unwrap();
/// let narrow = narrowing.narrow(&days, cx)?;
/// assert_eq!(*narrow, UInt8Array::from(vec![100, 0]));
/// assert_eq!(*narrowing.widen(&narrow, cx)?, days);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Narrowing {
    wide: DataType,
    source: Source,
    least: i128,
    /// The greatest distance. It is below [`OUTSIDE`].
    span: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Source {
    Integer(PType),
    Decimal128,
    Strings { longest: u32 },
}

/// The distance of a value that has none.
const OUTSIDE: u64 = u64::MAX;

/// The number of the string of `len` bytes that `word`, little-endian and padded with zeros, holds.
#[inline(always)]
fn string_number(word: u64, len: u32, longest: u32) -> u64 {
    word.swap_bytes() >> (64 - 8 * longest) << length_bits(longest) | u64::from(len)
}

#[inline(always)]
fn length_bits(longest: u32) -> u32 {
    u32::BITS - longest.leading_zeros()
}

impl Narrowing {
    /// The most bytes in a string that can be narrowed.
    pub const LONGEST_STRING: usize = 7;

    /// For integers, dates, times and decimals of up to 128 bits whose stored integers lie in `min..=max`.
    /// There is none for other types, or if the distances would need all of 64 bits.
    pub fn integers(wide: &DataType, min: i128, max: i128) -> Option<Self> {
        let source = match wide.primitive_width()? {
            16 if wide.is_numeric() => Source::Decimal128,
            _ if wide.is_floating() || matches!(wide, DataType::Interval(_)) => return None,
            width @ ..=8 => Source::Integer(PType::integer(width, !wide.is_unsigned_integer())),
            _ => return None,
        };
        let fits = !matches!(source, Source::Integer(ptype) if min < *ptype.range().start() || max > *ptype.range().end());
        let span = u64::try_from(max.checked_sub(min)?)
            .ok()
            .filter(|&span| fits && span < OUTSIDE)?;
        Some(Self {
            wide: wide.clone(),
            source,
            least: min,
            span,
        })
    }

    /// For text or bytes of at most `longest` bytes, between a lower and an upper bound if those are known.
    pub fn strings(wide: &DataType, longest: usize, bounds: Option<[&[u8]; 2]>) -> Option<Self> {
        let is_bytes = matches!(
            wide,
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView
        );
        let longest = (longest <= Self::LONGEST_STRING && (is_bytes || wide.is_string()))
            .then_some(longest.max(1))?;
        let [least, most] = bounds.unwrap_or([&[], &[0xFF; 8]]).map(|bound| {
            let (mut word, len) = ([0; 8], bound.len().min(longest));
            word[..len].copy_from_slice(&bound[..len]);
            string_number(u64::from_le_bytes(word), len as u32, longest as u32)
        });
        let source = Source::Strings {
            longest: longest as u32,
        };
        Some(Self {
            wide: wide.clone(),
            source,
            least: least.into(),
            span: most.checked_sub(least)?,
        })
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
        self.wide.primitive_width().unwrap_or(16) - PType::holding(self.span).width()
    }

    /// The greatest distance.
    pub fn span(&self) -> u64 {
        self.span
    }

    /// The distances, with the same nulls. A value outside the bounds is an error.
    pub fn narrow(&self, wide: &dyn Array, cx: &mut Context) -> Result<ArrayRef> {
        let cells = with_word!(PType::holding(self.span).width(), Narrow => {
            let mut out = cx.allocate::<Narrow>(wide.len())?;
            self.distances(wide, cx, &mut |rows, distances| map(distances, &mut out[rows], Narrow::truncate))?;
            out.freeze()
        });
        fixed_array(self.narrow_type(), cells, wide.nulls())
    }

    /// Shows `look` the distances of each block of rows. None exceeds the span, at null rows either.
    pub(super) fn distances(
        &self,
        wide: &dyn Array,
        cx: &mut Context,
        look: &mut dyn FnMut(Range<usize>, &[u64]),
    ) -> Result<()> {
        ensure!(
            *wide.data_type() == self.wide,
            Invalid,
            "{} where {} belongs",
            wide.data_type(),
            self.wide
        );
        let (least, span) = (self.least, self.span);
        let cells = match self.source {
            Source::Strings { .. } => Strings::from_arrow(wide, cx)?.views(cx)?.0.into_inner(),
            _ => fixed_cells(wide),
        };
        for (rows, _) in Selection::from(0..wide.len()).blocks() {
            let out = &mut *Scratch::<u64>::new(rows.len());
            match self.source {
                Source::Integer(ptype) => with_integer!(ptype, T => {
                    map(&cast_slice(&cells)[rows.clone()], out, move |value: T| value.widen().wrapping_sub(least as u64));
                }),
                Source::Decimal128 => map(
                    &cast_slice(&cells)[rows.clone()],
                    out,
                    move |[low, high]: [u64; 2]| {
                        let (distance, borrow) = (
                            low.wrapping_sub(least as u64),
                            u64::from(low < least as u64),
                        );
                        if high.wrapping_sub(borrow) == (least >> 64) as u64 {
                            distance
                        } else {
                            OUTSIDE
                        }
                    },
                ),
                Source::Strings { longest } => map(
                    &cast_slice(&cells)[rows.clone()],
                    out,
                    move |view: [u64; 2]| {
                        let number =
                            string_number(view[0] >> 32 | view[1] << 32, view[0] as u32, longest);
                        if view[0] as u32 <= longest {
                            number.wrapping_sub(least as u64)
                        } else {
                            OUTSIDE
                        }
                    },
                ),
            }
            let inside = |out: &[u64]| {
                !vectorized!(
                    out.iter()
                        .fold(false, |any, &distance| any | (distance > span))
                )
            };
            if !inside(out) {
                if let Some(nulls) = wide.nulls() {
                    let is_null = !&nulls.inner().slice(rows.start, rows.len());
                    for slot in is_null.set_indices() {
                        out[slot] = 0;
                    }
                }
                ensure!(
                    inside(out),
                    Invalid,
                    "a value of {} lies outside the bounds stated for it",
                    self.wide
                );
            }
            look(rows, out);
        }
        Ok(())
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
        let cells = match self.source {
            Source::Integer(ptype) => with_word!(ptype.width(), T => {
                from_distances(narrow, cx, move |distance| T::truncate(distance.wrapping_add(least as u64)))?
            }),
            Source::Decimal128 => from_distances(narrow, cx, move |distance| {
                least.wrapping_add(distance.into())
            })?,
            Source::Strings { longest } => {
                let views = from_distances(narrow, cx, move |distance| {
                    let (number, bits) =
                        (distance.wrapping_add(least as u64), length_bits(longest));
                    let word = (number >> bits << (64 - 8 * longest)).swap_bytes();
                    [number & ((1 << bits) - 1) | word << 32, word >> 32]
                })?;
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
    let (cells, mut out) = (fixed_cells(narrow), cx.allocate::<T>(narrow.len())?);
    with_word!(narrow.data_type().primitive_width().unwrap_or(8), Narrow => {
        map(cast_slice(&cells), &mut out, move |distance: Narrow| convert(distance.widen()));
    });
    Ok(out.freeze())
}

/// The values of an array of a primitive type.
pub(super) fn fixed_cells(array: &dyn Array) -> Buffer {
    array.to_data().buffers()[0].clone()
}

/// The array of a primitive type with these values.
pub(super) fn fixed_array(
    data_type: DataType,
    cells: Buffer,
    nulls: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    let len = cells.len() / data_type.primitive_width().unwrap_or(1);
    Ok(make_array(
        ArrayData::builder(data_type)
            .len(len)
            .add_buffer(cells)
            .nulls(nulls.cloned())
            .build()?,
    ))
}
