//! One column of a mix, decoded just so far that its rows can be copied in any order.
//!
//! Moving bytes is most of the cost, so values stay narrow where they can: decimals as their integers, and repeated
//! strings as codes. They are widened a batch at a time, when that is asked for.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use bytemuck::{cast_slice, cast_slice_mut};
use vortex_array::{
    Array, Canonical, Context, DType, Form, Lists, Ranges, Result, Rows, Values, ensure, with_cell,
};
use vortex_codec::gather::gather;
use vortex_compress::encodings::DecimalParts;

use super::strings::FlatStrings;

/// Some rows of an array that is still encoded.
#[derive(Clone, Copy)]
pub(super) struct EncodedRun<'a> {
    pub array: &'a Array,
    pub rows: &'a Rows,
}

pub(super) struct FlatColumn {
    dtype: DType,
    form: FlatForm,
}

enum FlatForm {
    /// The unscaled integers of decimals.
    Decimals(Box<FlatColumn>),
    Strings(FlatStrings),
    Canonical(Option<NullBuffer>, FlatValues),
}

/// [`Values`], with flat children.
enum FlatValues {
    Null,
    Bool(BooleanBuffer),
    Fixed {
        bytes: Buffer,
        width: usize,
    },
    Struct(Vec<FlatColumn>),
    FixedList {
        elements: Box<FlatColumn>,
        size: usize,
    },
    List(OffsetBuffer<i32>, Box<FlatColumn>),
}

fn selected(runs: &[EncodedRun<'_>]) -> Result<Vec<Array>> {
    runs.iter().map(|run| run.array.select(run.rows)).collect()
}

/// The runs end to end, as one array.
pub(super) fn joined(dtype: DType, runs: &[EncodedRun<'_>]) -> Result<Array> {
    Array::chunked(dtype, selected(runs)?)
}

/// The same runs of the integers that decimals are stored as, if all are stored as integers of one type.
fn integers_of<'a>(runs: &[EncodedRun<'a>]) -> Option<Vec<EncodedRun<'a>>> {
    let mut inner: Vec<EncodedRun<'_>> = Vec::new();
    for &EncodedRun { array, rows } in runs {
        array.encoded_as::<DecimalParts>()?;
        let [array] = array.children() else {
            return None;
        };
        let is_alike = inner
            .first()
            .is_none_or(|first| first.array.dtype() == array.dtype());
        if !is_alike || !array.dtype().ptype()?.is_signed() {
            return None;
        }
        inner.push(EncodedRun { array, rows });
    }
    Some(inner)
}

impl FlatColumn {
    /// Decodes `runs`, end to end.
    pub fn of_runs(dtype: DType, runs: &[EncodedRun<'_>], cx: &mut Context) -> Result<Self> {
        let form = if let Some(integers) = integers_of(runs)
            && let Some(first) = integers.first()
        {
            let dtype = first.array.dtype().clone();
            FlatForm::Decimals(Self::of_runs(dtype, &integers, cx)?.into())
        } else if dtype.form() == Form::Strings {
            FlatForm::Strings(FlatStrings::new(&dtype, &selected(runs)?, cx)?)
        } else {
            let (nulls, values) = joined(dtype.clone(), runs)?.execute(cx)?.into_parts();
            let values = FlatValues::new(values, dtype.form(), nulls.as_ref(), cx)?;
            FlatForm::Canonical(nulls, values)
        };
        Ok(Self { dtype, form })
    }

    /// Decodes all of `array`.
    pub fn of(array: &Array, cx: &mut Context) -> Result<Self> {
        ensure!(
            u32::try_from(array.len()).is_ok(),
            Limit,
            "{} values are too many to shuffle at once",
            array.len()
        );
        let rows = &Rows::from(0..array.len());
        Self::of_runs(array.dtype().clone(), &[EncodedRun { array, rows }], cx)
    }

    /// The values in `rows`, which are in bounds and differ. They keep no more of this column in memory than they show.
    pub fn gather(&self, rows: &[u32], cx: &mut Context) -> Result<Array> {
        let dtype = self.dtype.clone();
        match &self.form {
            FlatForm::Decimals(integers) => DecimalParts::of(dtype, integers.gather(rows, cx)?),
            FlatForm::Strings(strings) => strings.gather(dtype, rows, cx),
            FlatForm::Canonical(nulls, values) => {
                let nulls = nulls
                    .as_ref()
                    .map(|nulls| gather_bits(nulls.inner(), rows).into());
                let values = values.gather(rows, cx)?;
                Ok(Canonical::new(dtype, rows.len(), nulls, values)?.into())
            }
        }
    }

    /// [`FlatColumn::gather`] for the elements of lists, which come in ranges.
    fn gather_ranges(
        &self,
        ranges: impl Iterator<Item = Range<usize>> + Clone,
        cx: &mut Context,
    ) -> Result<Array> {
        let len: usize = ranges.clone().map(|range| range.len()).sum();
        let FlatForm::Canonical(None, FlatValues::Fixed { bytes, width }) = &self.form else {
            let mut rows = cx.vec::<u32>(len)?;
            for range in ranges {
                rows.extend(range.start as u32..range.end as u32);
            }
            return self.gather(&rows, cx);
        };
        let mut gathered = cx.allocate::<u8>(len * width)?;
        let mut rest = &mut gathered[..];
        for range in ranges {
            let (out, later) = rest.split_at_mut(range.len() * width);
            out.copy_from_slice(&bytes[range.start * width..range.end * width]);
            rest = later;
        }
        let values = Values::Fixed(gathered.freeze());
        Ok(Canonical::new(self.dtype.clone(), len, None, values)?.into())
    }
}

impl FlatValues {
    fn new(
        values: Values,
        form: Form<'_>,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Self> {
        Ok(match (values, form) {
            (Values::Bool(bits), _) => Self::Bool(bits),
            (Values::Fixed(bytes), Form::Fixed(width)) => Self::Fixed { bytes, width },
            (Values::Struct(fields), _) => {
                let fields = fields.iter().map(|field| FlatColumn::of(field, cx));
                Self::Struct(fields.collect::<Result<_>>()?)
            }
            (Values::FixedList(elements), Form::FixedList(_, size)) => Self::FixedList {
                elements: FlatColumn::of(&elements, cx)?.into(),
                size,
            },
            (Values::List(lists), _) => {
                let (offsets, elements) = lists.end_to_end(nulls, cx)?;
                Self::List(offsets, FlatColumn::of(&elements, cx)?.into())
            }
            _ => Self::Null,
        })
    }

    fn gather(&self, rows: &[u32], cx: &mut Context) -> Result<Values> {
        let each_row = rows.iter().map(|&row| row as usize);
        Ok(match self {
            Self::Null => Values::Null,
            Self::Bool(bits) => Values::Bool(gather_bits(bits, rows)),
            Self::Fixed { bytes, width } => {
                let mut out = cx.allocate::<u8>(rows.len() * width)?;
                let is_in_bounds = with_cell!(*width, Cell => gather::<Cell, u32>(cast_slice(bytes), rows, cast_slice_mut(&mut out)));
                assert!(is_in_bounds, "a row outside its mix");
                Values::Fixed(out.freeze())
            }
            Self::Struct(fields) => {
                let fields = fields.iter().map(|field| field.gather(rows, cx));
                Values::Struct(fields.collect::<Result<_>>()?)
            }
            Self::FixedList { elements, size } => {
                let ranges = each_row.map(|row| row * size..(row + 1) * size);
                Values::FixedList(elements.gather_ranges(ranges, cx)?)
            }
            Self::List(offsets, elements) => {
                let ranges = each_row.map(|row| offsets[row] as usize..offsets[row + 1] as usize);
                let elements = elements.gather_ranges(ranges.clone(), cx)?;
                let offsets = OffsetBuffer::from_lengths(ranges.map(|range| range.len()));
                Values::List(Lists::new(Ranges::Offsets(offsets), elements)?)
            }
        })
    }
}

fn gather_bits(bits: &BooleanBuffer, rows: &[u32]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(rows.len(), |slot| bits.value(rows[slot] as usize))
}
