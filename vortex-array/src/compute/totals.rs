//! The one pass over encoded data that all aggregates share.

use std::ops::Range;

use arrow_buffer::i256;
use bytemuck::Pod;
use half::f16;
use vortex_buffer::{Mask, Result, Rows, Selection, ensure};
use vortex_codec::{Integer, bits};

use super::morsels::{Morsel, with_block};
use super::numbers::{self, Extremes};
use super::text;
use super::weights::{Counted, TALLIES, code_counts, run_lengths};
use crate::array::Array;
use crate::array::canonical::Values;
use crate::array::encodings::{Constant, Dict, RunEnd};
use crate::bitmap::valid_at;
use crate::context::Context;
use crate::dtype::{DType, Form, PType};
use crate::scalar::Value;
use crate::scalar::order::float_key;
use crate::{with_integer, with_word};

/// What to work out besides the count.
#[derive(Clone, Copy, Default)]
pub(super) struct Wanted {
    pub extremes: bool,
    pub sum: bool,
}

/// What is known of the rows so far.
#[derive(Default)]
pub(super) struct Totals {
    wanted: Wanted,
    /// The rows that are not null.
    pub count: usize,
    /// Counted only with the extremes.
    pub nans: usize,
    /// The order keys of numbers, without NaNs.
    keys: Option<Extremes<i256>>,
    strings: Option<Extremes<Vec<u8>>>,
    /// Of bools, integers and decimals.
    pub exact_sum: i256,
    overflowed: bool,
    pub float_sum: f64,
}

/// Some rows of an array, with a weight for each unless all are one.
struct WeightedRows<'a> {
    array: &'a Array,
    rows: Rows,
    weights: Option<&'a [u64]>,
}

impl WeightedRows<'_> {
    fn weights_at(&self, slots: Range<usize>) -> Option<&[u64]> {
        self.weights.map(|weights| &weights[slots])
    }
}

impl Totals {
    fn new(wanted: Wanted) -> Self {
        Self {
            wanted,
            ..Self::default()
        }
    }

    pub fn of(array: &Array, wanted: Wanted, cx: &mut Context) -> Result<Self> {
        let dtype = array.dtype();
        let mut totals = Self::new(wanted);
        let only_counts = dtype.is_nested() || !(wanted.extremes || wanted.sum);
        if only_counts && !dtype.is_nullable() {
            totals.count = array.len();
            return Ok(totals);
        }
        let morsels = Morsel::cut(array, (0..array.len()).into(), cx)?;
        let parts = Morsel::map(&morsels, cx, |index, cx| {
            let mut part = Self::new(wanted);
            part.add_morsel(&morsels[index], cx)?;
            Ok(part)
        })?;
        // In order, so that a sum of floats does not depend on the threads.
        for part in parts {
            totals.merge(part);
        }
        ensure!(
            !totals.overflowed,
            Limit,
            "the sum of these {dtype} does not fit 256 bits"
        );
        Ok(totals)
    }

    /// The least value that is neither null nor NaN, or null.
    pub fn min(&self, dtype: &DType) -> Value {
        match (&self.keys, &self.strings) {
            (Some(keys), _) => Value::from_key(dtype, keys.min),
            (_, Some(strings)) => Value::Bytes(strings.min.clone().into()),
            _ => Value::Null,
        }
    }

    /// The greatest such value.
    pub fn max(&self, dtype: &DType) -> Value {
        match (&self.keys, &self.strings) {
            (Some(keys), _) => Value::from_key(dtype, keys.max),
            (_, Some(strings)) => Value::Bytes(strings.max.clone().into()),
            _ => Value::Null,
        }
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.nans += other.nans;
        self.float_sum += other.float_sum;
        self.overflowed |= other.overflowed;
        self.add_exact(other.exact_sum);
        self.keys = Extremes::merge(self.keys, other.keys);
        self.strings = Extremes::merge(self.strings.take(), other.strings);
    }

    fn add_exact(&mut self, term: i256) {
        match self.exact_sum.checked_add(term) {
            Some(sum) => self.exact_sum = sum,
            None => self.overflowed = true,
        }
    }

    fn add_keys<K: Into<i128>>(&mut self, keys: Option<Extremes<K>>) {
        let widened = keys.map(|keys| keys.map(|key| i256::from_i128(key.into())));
        self.keys = Extremes::merge(self.keys, widened);
    }

    /// Looks at each stored value once, where the encoding repeats them.
    fn add_morsel(&mut self, Morsel { array, rows }: &Morsel, cx: &mut Context) -> Result<()> {
        if array.encoded_as::<Constant>().is_some() {
            let only_value = WeightedRows {
                array,
                rows: (0..1).into(),
                weights: Some(&[rows.len() as u64]),
            };
            return self.add_rows(&only_value, cx);
        }
        if let Some(run_end) = array.encoded_as::<RunEnd>()
            && let Some(range) = rows.selection().as_range()
        {
            return self.add_runs(run_end, array, range, cx);
        }
        // Counting codes pays only where there are fewer tallies than rows.
        if let (Some(Dict), [codes, values]) = (array.encoded_as::<Dict>(), array.children())
            && values.len() <= rows.len() / TALLIES
        {
            let width = codes.integer_type()?.width();
            let counts =
                with_word!(width, Code => code_counts::<Code>(codes, rows, values.len(), cx))?;
            let entries = WeightedRows {
                array: &values.cells(cx)?.canonical().clone().into(),
                rows: (0..values.len()).into(),
                weights: Some(&counts),
            };
            return self.add_rows(&entries, cx);
        }
        let each_once = WeightedRows {
            array,
            rows: rows.clone(),
            weights: None,
        };
        self.add_rows(&each_once, cx)
    }

    fn add_runs(
        &mut self,
        run_end: &RunEnd,
        array: &Array,
        rows: Range<usize>,
        cx: &mut Context,
    ) -> Result<()> {
        let (runs, ends) = run_end.runs(array, rows.clone(), cx)?;
        let mut start = rows.start as u64;
        for (slots, block) in Selection::from(runs).blocks() {
            let ends = &ends[slots];
            let lengths = run_lengths(ends, start..rows.end as u64);
            start = ends[ends.len() - 1];
            let values = WeightedRows {
                array: array.child(1),
                rows: block.to_rows(),
                weights: Some(&lengths),
            };
            self.add_rows(&values, cx)?;
        }
        Ok(())
    }

    /// Picks the loop for the type of the values.
    fn add_rows(&mut self, rows: &WeightedRows<'_>, cx: &mut Context) -> Result<()> {
        let dtype = rows.array.dtype();
        match (dtype.form(), dtype.ptype()) {
            (Form::Null, _) => Ok(()),
            (Form::Bool, _) => self.add_blocks(rows, cx, Self::add_integers::<u8>),
            (Form::Fixed(16), _) => self.add_blocks(rows, cx, Self::add_decimals),
            (Form::Fixed(32), _) => self.add_blocks(rows, cx, |totals, values, counted| {
                totals.add_wide(values, counted, numbers::wide_decimal);
            }),
            (_, Some(PType::F16)) => self.add_blocks(rows, cx, |totals, values, counted| {
                totals.add_floats::<f16, i16>(values, counted, f16::INFINITY);
            }),
            (_, Some(PType::F32)) => self.add_blocks(rows, cx, |totals, values, counted| {
                totals.add_floats::<f32, i32>(values, counted, f32::INFINITY);
            }),
            (_, Some(PType::F64)) => self.add_blocks(rows, cx, |totals, values, counted| {
                totals.add_floats::<f64, i64>(values, counted, f64::INFINITY);
            }),
            (_, Some(ptype)) => {
                with_integer!(ptype, T => self.add_blocks(rows, cx, Self::add_integers::<T>))
            }
            _ => self.add_decoded(rows, cx),
        }
    }

    /// Counts values of a fixed width, and gives them to `add` a block at a time.
    fn add_blocks<T: Pod>(
        &mut self,
        rows: &WeightedRows<'_>,
        cx: &mut Context,
        add: impl Fn(&mut Self, &[T], Counted<'_>),
    ) -> Result<()> {
        for (slots, block) in rows.rows.selection().blocks() {
            with_block(rows.array, block, cx, |values, valid| {
                let counted = Counted::new(values.len(), valid, rows.weights_at(slots));
                self.count += counted.rows();
                add(self, values, counted);
            })?;
        }
        Ok(())
    }

    /// Adds strings, or counts nested values.
    fn add_decoded(&mut self, rows: &WeightedRows<'_>, cx: &mut Context) -> Result<()> {
        let decoded = rows.array.execute_rows(rows.rows.clone(), cx)?;
        let counted = |block: Selection<'_>| {
            let valid = valid_at(decoded.nulls(), block);
            Counted::new(block.len(), valid, rows.weights_at(block.span()))
        };
        for (_, block) in Selection::from(0..decoded.len()).blocks() {
            self.count += counted(block).rows();
        }
        if self.wanted.extremes
            && let Values::Strings(strings) = decoded.values()
            && let Some(best_rows) = text::extremes(strings, |block| counted(block).valid, cx)?
        {
            let best = best_rows.map(|row| strings.get(row).to_vec());
            self.strings = Extremes::merge(self.strings.take(), Some(best));
        }
        Ok(())
    }

    fn add_integers<T: Integer>(&mut self, values: &[T], counted: Counted<'_>) {
        if self.wanted.extremes {
            self.add_keys(numbers::extremes(values, counted.valid, |key| key));
        }
        if self.wanted.sum {
            let sum = match counted.weights {
                // A signed weight makes this one multiplication of 64 bits by 64.
                Some(_) => counted.fold(values, 0, |sum, value, weight| {
                    sum + value.into() * i128::from(weight as i64)
                }),
                None => numbers::integer_sum(values, counted.valid),
            };
            self.add_exact(i256::from_i128(sum));
        }
    }

    fn add_decimals(&mut self, values: &[i128], counted: Counted<'_>) {
        match numbers::narrowed(values) {
            Some(narrow) => self.add_integers(&narrow, counted),
            None => self.add_wide(values, counted, i256::from_i128),
        }
    }

    /// Adds decimals that do not fit 64 bits.
    fn add_wide<T: Copy>(
        &mut self,
        values: &[T],
        counted: Counted<'_>,
        widen: impl Fn(T) -> i256 + Copy,
    ) {
        if self.wanted.extremes {
            let keys = numbers::extremes(values, counted.valid, widen);
            self.keys = Extremes::merge(self.keys, keys);
        }
        if self.wanted.sum {
            counted.fold(values, (), |(), value, weight| {
                self.add_weighted(widen(value), weight);
            });
        }
    }

    #[inline]
    fn add_weighted(&mut self, value: i256, weight: u64) {
        if weight == 1 {
            return self.add_exact(value);
        }
        match value.checked_mul(i256::from_i128(weight.into())) {
            Some(product) => self.add_exact(product),
            None => self.overflowed = true,
        }
    }

    /// `Bits` is the signed integer of the floats' width.
    fn add_floats<F: Pod + Into<f64>, Bits: Integer>(
        &mut self,
        values: &[F],
        counted: Counted<'_>,
        infinity: F,
    ) {
        if self.wanted.extremes {
            let bits = bytemuck::cast_slice::<F, Bits>(values);
            self.add_float_extremes(bits, counted, bytemuck::cast(infinity));
        }
        if self.wanted.sum {
            self.float_sum += match counted.weights {
                // A signed integer becomes a float in one instruction.
                Some(_) => counted.fold(values, 0.0, |sum, value, weight| {
                    sum + value.into() * weight as i64 as f64
                }),
                None => numbers::float_sum(values, counted.valid, F::into),
            };
        }
    }

    #[inline]
    fn add_float_extremes<Bits: Integer>(
        &mut self,
        values: &[Bits],
        counted: Counted<'_>,
        infinity: Bits,
    ) {
        let mut keys = numbers::extremes(values, counted.valid, float_key);
        // The keys of NaNs lie beyond those of the infinities, so a block without any takes one pass.
        if keys.is_some_and(|keys| keys.min < !infinity || keys.max > infinity) {
            let mut nans = Mask::NONE;
            bits::mark(values, &mut nans.0, move |bits| {
                (bits & Bits::max_value()) > infinity
            });
            self.nans += counted.only(nans).rows();
            keys = numbers::extremes(values, counted.only(!nans).valid, float_key);
        }
        self.add_keys(keys);
    }
}
