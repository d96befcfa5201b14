//! Getting at some rows of an array, or at one field. All of it comes down to [`Array::select`].

use std::fmt::Display;
use std::ops::Range;

use arrow_buffer::BooleanBuffer;
use itertools::Itertools;
use vortex_buffer::{Error, Result, Rows, Selection, ensure, error};
use vortex_codec::{Integer, min_max};

use super::Array;
use super::canonical::{Canonical, Values};
use super::encodings::Select;
use crate::context::Context;
use crate::dtype::Kind;
use crate::scalar::{Scalar, Value};
use crate::with_integer;

pub(super) fn out_of_bounds(row: impl Display, len: usize) -> Error {
    error!(OutOfBounds, "row {row} is out of bounds for {len} rows")
}

impl Array {
    #[inline]
    pub(super) fn check_rows(&self, rows: Selection<'_>) -> Result<()> {
        match rows.last() {
            Some(last) if last >= self.len() => Err(out_of_bounds(last, self.len())),
            _ => Ok(()),
        }
    }

    /// The wanted rows, still encoded.
    pub fn select(&self, rows: &Rows) -> Result<Self> {
        self.check_rows(rows.selection())?;
        if rows.len() == self.len() {
            return Ok(self.clone());
        }
        let selected = Select::of(self, rows);
        selected.inherit_order(self);
        Ok(selected)
    }

    /// The rows in `range`, still encoded.
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        if range == (0..self.len()) {
            return Ok(self.clone());
        }
        self.slice_part(range)
    }

    fn slice_part(&self, range: Range<usize>) -> Result<Self> {
        ensure!(
            range.start <= range.end,
            Invalid,
            "the range {range:?} runs backwards"
        );
        // An empty range has no row that `select` could refuse.
        if range.end > self.len() {
            return Err(out_of_bounds(range.end - 1, self.len()));
        }
        self.select(&range.into())
    }

    /// The rows whose bit is set in `keep`, still encoded.
    pub fn filter(&self, keep: &BooleanBuffer) -> Result<Self> {
        ensure!(
            keep.len() == self.len(),
            Invalid,
            "a mask of {} bits for {} rows",
            keep.len(),
            self.len()
        );
        self.select(&Rows::from(0..self.len()).filter(keep))
    }

    /// The rows at `indices`, in any order and with repeats, still encoded.
    pub fn take(&self, indices: &[usize]) -> Result<Self> {
        if let Some(&index) = indices.iter().find(|&&index| index >= self.len()) {
            return Err(out_of_bounds(index, self.len()));
        }
        // The distinct rows are selected in order, and a dictionary then repeats and arranges them.
        let (rows, slots) = Rows::from_any_order(indices);
        let distinct = self.select(&rows)?;
        match slots {
            Some(slots) => Self::dict(Self::from_values(slots), distinct),
            None => Ok(distinct),
        }
    }

    /// [`Array::filter`] with an array of bools, in which null counts as false.
    pub fn filter_by(&self, keep: &Self, cx: &mut Context) -> Result<Self> {
        self.filter(&keep.trues((0..keep.len()).into(), cx)?)
    }

    /// [`Array::take`] with an array of integers. A null index gives a null.
    pub fn take_by(&self, indices: &Self, cx: &mut Context) -> Result<Self> {
        let ptype = match indices.dtype().kind() {
            Kind::Primitive(ptype) if !ptype.is_float() => *ptype,
            _ => return Err(error!(Invalid, "{} where indices belong", indices.dtype())),
        };
        let indices = indices.execute(cx)?;
        with_integer!(ptype, Index => check_indices::<Index>(&indices, self.len()))?;
        // A dictionary remembers its values decoded. They go in a node of their own, or this array would keep them.
        let values = self.with_children_unchecked(self.children().to_vec());
        Self::dict(indices.into(), values)
    }

    /// The rows in `ranges`, one range after the other, still encoded.
    pub(super) fn join_ranges(
        &self,
        ranges: impl Iterator<Item = Range<usize>> + Clone,
        cx: &mut Context,
    ) -> Result<Self> {
        /// From this mean length on, a node for each range is cheaper than an index for each row.
        const LONG_RANGE: usize = 128;
        /// About what a slice's node takes, and what [`Array::take`] needs to sort one index.
        const BYTES_PER_SLICE: usize = 256;
        const BYTES_PER_INDEX: usize = 32;

        let join_neighbours = |left: Range<usize>, right: Range<usize>| {
            if left.end == right.start {
                Ok(left.start..right.end)
            } else {
                Err((left, right))
            }
        };
        let ranges = ranges
            .filter(|range| !range.is_empty())
            .coalesce(join_neighbours);
        let mut count = 0;
        let mut rows = 0usize;
        ranges.clone().for_each(|range| {
            count += 1;
            rows = rows.saturating_add(range.len());
        });

        if count <= 1 || rows / count >= LONG_RANGE {
            cx.charge(count * BYTES_PER_SLICE)?;
            let slices = ranges.map(|range| self.slice(range));
            return Self::chunked(self.dtype().clone(), slices.collect::<Result<_>>()?);
        }
        let mut indices = cx.vec(rows)?;
        ranges.for_each(|range| indices.extend(range));
        if indices.is_sorted_by(|a, b| a < b) {
            return self.select(&Rows::from_sorted_unchecked(indices));
        }
        // Decoded values can be looked up in any order, so their indices need no sorting.
        if self.encoded_as::<Canonical>().is_some() {
            let codes: Vec<u64> = bytemuck::cast_vec(indices);
            return Self::dict(Self::from_values(codes), self.clone());
        }
        cx.charge(rows * BYTES_PER_INDEX)?;
        self.take(&indices)
    }

    /// The elements of the lists in `rows`, where each list has `size` of these elements.
    pub(super) fn fixed_lists_at(
        &self,
        size: usize,
        rows: impl Iterator<Item = usize> + Clone,
        cx: &mut Context,
    ) -> Result<Self> {
        self.join_ranges(rows.map(move |row| row * size..(row + 1) * size), cx)
    }

    /// Decodes one row.
    pub fn value(&self, row: usize, cx: &mut Context) -> Result<Value> {
        let one_row = self.take(&[row])?;
        cx.as_one_call(|cx| one_row.execute(cx)?.value(0, cx))
    }

    /// Decodes one row, with its type.
    pub fn scalar(&self, row: usize, cx: &mut Context) -> Result<Scalar> {
        Ok(Scalar {
            dtype: self.dtype().clone(),
            value: self.value(row, cx)?,
        })
    }

    /// Field `index` of a struct, still encoded. It is null wherever the struct is.
    pub fn field(&self, index: usize, cx: &mut Context) -> Result<Self> {
        let decoded = self.execute(cx)?;
        let Values::Struct(fields) = decoded.values() else {
            return Err(error!(Invalid, "a {} has no fields", self.dtype()));
        };
        let Some(field) = fields.get(index) else {
            return Err(error!(
                Invalid,
                "there is no field {index} in {}",
                self.dtype()
            ));
        };
        field.clone().with_nulls(decoded.nulls())
    }
}

/// Checks that all `indices` that are not null name one of `len` rows.
fn check_indices<T: Integer>(indices: &Canonical, len: usize) -> Result<()> {
    let values = indices.fixed::<T>();
    let is_a_row = |index: T| (0..len as i128).contains(&index.into());
    if values.is_empty() {
        return Ok(());
    }
    let (least, greatest) = min_max(values);
    if is_a_row(least) && is_a_row(greatest) {
        return Ok(());
    }
    for (slot, &index) in values.iter().enumerate() {
        let is_null = indices.nulls().is_some_and(|nulls| nulls.is_null(slot));
        if !is_null && !is_a_row(index) {
            return Err(out_of_bounds(Into::<i128>::into(index), len));
        }
    }
    Ok(())
}

/// The wanted rows of each of a struct's fields.
pub(super) fn select_each(fields: &[Array], rows: &Rows) -> Result<Vec<Array>> {
    fields.iter().map(|field| field.select(rows)).collect()
}
