//! Count, sum, min, max and mean, in one pass over encoded data.
//!
//! A run, a dictionary entry and a constant are each one value with a *weight*: the number of rows that it stands for.

use arrow_buffer::i256;
use bytemuck::Pod;
use half::f16;
use num_traits::ToPrimitive;
use vortex_buffer::{Mask, Result, Rows, Scratch, Selection, Valid, ensure, error};
use vortex_codec::{Integer, Word, bits, vectorized};

use super::pieces::{Piece, with_block};
use super::{float_key, numbers, text};
use crate::block::valid_at;
use crate::encodings::{Constant, Dict, RunEnd};
use crate::{Array, Context, DType, Form, Kind, PType, Value, Values, with_integer, with_word};

/// What a zone map records of some rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// The least value that is neither null nor NaN, or null. -0.0 is below 0.0. Nested types have none.
    pub min: Value,
    /// The greatest such value.
    pub max: Value,
    /// The number of null rows.
    pub nulls: usize,
    /// The number of NaNs.
    pub nans: usize,
}

/// A reduction of the rows that are not null. Where there are none, all but the count are null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    /// Their number, as a [`Value::Int`].
    Count,
    /// An exact [`Value::Int`] for bools and integers, an exact [`Value::Decimal`], or a [`Value::F64`].
    Sum,
    /// The least. NaN is above every number.
    Min,
    /// The greatest.
    Max,
    /// The sum over the count, as a [`Value::F64`].
    Mean,
}

impl Array {
    /// The least and the greatest value, and the numbers of nulls and NaNs.
    pub fn summary(&self, cx: &mut Context) -> Result<Summary> {
        let totals = Totals::of(
            self,
            Wanted {
                extremes: true,
                sum: false,
            },
            cx,
        )?;
        let [min, max] = totals.extremes(self.dtype());
        Ok(Summary {
            min,
            max,
            nulls: self.len() - totals.count,
            nans: totals.nans,
        })
    }

    /// A value for each of `aggregates`, all from one pass. Floats have the same bits for any number of threads.
    ///
    /// ```
    /// use vortex_array::{Array, Context, Value, compute::Aggregate};
    ///
    /// let runs = Array::run_end(Array::from_values(vec![3u8, 4]), Array::from_values(vec![10i32, 2]), 4)?;
    /// let found = runs.aggregate(&[Aggregate::Sum, Aggregate::Mean], &mut Context::default())?;
    /// assert_eq!(found, [Value::Int(32), Value::F64(8.0)]);
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn aggregate(&self, aggregates: &[Aggregate], cx: &mut Context) -> Result<Vec<Value>> {
        let (dtype, asks) = (self.dtype(), |one, other| {
            aggregates.contains(&one) || aggregates.contains(&other)
        });
        let wanted = Wanted {
            extremes: asks(Aggregate::Min, Aggregate::Max),
            sum: asks(Aggregate::Sum, Aggregate::Mean),
        };
        ensure!(
            !wanted.sum || dtype.width().is_some() || dtype.form() == Form::Null,
            Invalid,
            "{dtype} has no sum"
        );
        ensure!(
            !wanted.extremes || !dtype.is_nested(),
            Invalid,
            "{dtype} has no least or greatest value"
        );
        // Up to here a weight fits 63 bits, and a sum of integers 127.
        ensure!(
            !wanted.sum || i64::try_from(self.len()).is_ok(),
            Limit,
            "a sum may have at most {} rows",
            i64::MAX
        );
        let totals = Totals::of(self, wanted, cx)?;
        let ([min, max], exact) = (totals.extremes(dtype), totals.exact_sum);
        let nan = || match dtype.ptype() {
            Some(PType::F16) => Value::F16(f16::NAN),
            Some(PType::F32) => Value::F32(f32::NAN),
            _ => Value::F64(f64::NAN),
        };
        let approximate = exact.to_f64().unwrap_or(f64::NAN);
        let (sum, approximate) = match dtype.storage_kind() {
            Kind::Decimal { scale, .. } => (
                Value::Decimal(exact),
                approximate / 10f64.powi((*scale).into()),
            ),
            Kind::Primitive(ptype) if ptype.is_float() => {
                (Value::F64(totals.float_sum), totals.float_sum)
            }
            _ => (Value::Int(exact.as_i128()), approximate),
        };
        let answer = |aggregate: &Aggregate| match aggregate {
            Aggregate::Count => Value::Int(totals.count as i128),
            _ if totals.count == 0 => Value::Null,
            Aggregate::Sum => sum.clone(),
            Aggregate::Mean => Value::F64(approximate / totals.count as f64),
            Aggregate::Min if totals.nans < totals.count => min.clone(),
            Aggregate::Max if totals.nans == 0 => max.clone(),
            Aggregate::Min | Aggregate::Max => nan(),
        };
        Ok(aggregates.iter().map(answer).collect())
    }
}

#[derive(Clone, Copy, Default)]
struct Wanted {
    extremes: bool,
    sum: bool,
}

/// What is known of the rows so far.
#[derive(Default)]
struct Totals {
    wanted: Wanted,
    /// The rows that are not null.
    count: usize,
    /// Counted only with the extremes.
    nans: usize,
    /// The least and the greatest order key.
    keys: Option<(i256, i256)>,
    strings: Option<(Vec<u8>, Vec<u8>)>,
    exact_sum: i256,
    overflowed: bool,
    float_sum: f64,
}

/// One block's valid rows, and their weights if they are not all one. No valid row has a weight of zero.
#[derive(Clone, Copy)]
struct Counted<'a> {
    len: usize,
    valid: Valid,
    weights: Option<&'a [u64]>,
}

impl<'a> Counted<'a> {
    fn new(len: usize, valid: Valid, weights: Option<&'a [u64]>) -> Self {
        let used = weights.map(|weights| {
            let mut used = Mask::NONE;
            bits::mark(weights, &mut used.0, |weight| weight != 0);
            used
        });
        Self {
            len,
            valid: Mask::both(valid, used).filter(|valid| valid.count(len) < len),
            weights,
        }
    }

    fn only(self, keep: Mask) -> Self {
        Self {
            valid: Mask::both(self.valid, Some(keep)),
            ..self
        }
    }

    fn rows(self) -> usize {
        match self.weights {
            Some(weights) => numbers::integer_sum(weights, self.valid) as usize,
            None => self.valid.map_or(self.len, |valid| valid.count(self.len)),
        }
    }

    /// Folds the valid values with their weights, one at a time.
    #[inline(always)]
    fn fold<T: Copy, A>(self, values: &[T], start: A, mut step: impl FnMut(A, T, u64) -> A) -> A {
        if let (None, Some(weights)) = (self.valid, self.weights) {
            return values
                .iter()
                .zip(weights)
                .fold(start, |so_far, (&value, &weight)| {
                    step(so_far, value, weight)
                });
        }
        let (valid, weight) = (self.valid.unwrap_or(Mask::ALL), |slot| {
            self.weights.map_or(1, |all| all[slot])
        });
        valid.ones(self.len).fold(start, |so_far, slot| {
            step(so_far, values[slot], weight(slot))
        })
    }
}

impl Totals {
    fn of(array: &Array, wanted: Wanted, cx: &mut Context) -> Result<Self> {
        let (mut all, dtype) = (
            Self {
                wanted,
                ..Self::default()
            },
            array.dtype(),
        );
        if !dtype.is_nullable() && (dtype.is_nested() || !wanted.extremes && !wanted.sum) {
            return Ok(Self {
                count: array.len(),
                ..all
            });
        }
        let pieces = Piece::cut(array, (0..array.len()).into(), cx)?;
        let parts = Piece::map(&pieces, cx, |index, cx| {
            let mut part = Self {
                wanted,
                ..Self::default()
            };
            part.add_piece(&pieces[index], cx).map(|()| part)
        })?;
        parts.into_iter().for_each(|part| all.merge(part));
        ensure!(
            !all.overflowed,
            Limit,
            "the sum of these {dtype} does not fit 256 bits"
        );
        Ok(all)
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.nans += other.nans;
        self.float_sum += other.float_sum;
        self.add_exact((!other.overflowed).then_some(other.exact_sum));
        self.add_keys(other.keys, |key| key);
        if let Some((min, max)) = other.strings {
            self.add_strings(min, max);
        }
    }

    fn extremes(&self, dtype: &DType) -> [Value; 2] {
        match (self.keys, &self.strings) {
            (Some((min, max)), _) => [min, max].map(|key| Value::from_key(dtype, key)),
            (_, Some((min, max))) => [min, max].map(|bytes| Value::Bytes(bytes.clone().into())),
            _ => [Value::Null, Value::Null],
        }
    }

    fn add_exact(&mut self, term: Option<i256>) {
        match term.and_then(|term| self.exact_sum.checked_add(term)) {
            Some(sum) => self.exact_sum = sum,
            None => self.overflowed = true,
        }
    }

    fn add_keys<K>(&mut self, keys: Option<(K, K)>, widen: impl Fn(K) -> i256) {
        if let Some((min, max)) = keys.map(|(min, max)| (widen(min), widen(max))) {
            self.keys = Some(
                self.keys
                    .map_or((min, max), |(least, most)| (least.min(min), most.max(max))),
            );
        }
    }

    fn add_strings(&mut self, min: Vec<u8>, max: Vec<u8>) {
        self.strings = Some(match self.strings.take() {
            Some((least, most)) => (least.min(min), most.max(max)),
            None => (min, max),
        });
    }

    fn add_piece(&mut self, Piece { array, rows }: &Piece, cx: &mut Context) -> Result<()> {
        if array.encoded_as::<Constant>().is_some() {
            return self.add_rows(array, (0..1).into(), Some(&[rows.len() as u64]), cx);
        }
        if let (Some(run_end), Some(range)) =
            (array.encoded_as::<RunEnd>(), rows.selection().as_range())
        {
            let (runs, ends) = run_end.runs(array, range.clone(), cx)?;
            for (slots, block) in Selection::from(runs).blocks() {
                let start = slots
                    .start
                    .checked_sub(1)
                    .map_or(range.start as u64, |before| ends[before]);
                let (ends, mut weights) = (&ends[slots], Scratch::<u64>::new(block.len()));
                let lengths = weights[1..].iter_mut().zip(ends).zip(&ends[1..]);
                vectorized!(lengths.for_each(|((length, start), end)| *length = end - start));
                weights[0] = ends[0] - start;
                weights[block.len() - 1] -= ends[block.len() - 1].saturating_sub(range.end as u64);
                self.add_rows(array.child(1), block.to_rows(), Some(&weights), cx)?;
            }
            return Ok(());
        }
        if let (Some(Dict), [codes, values]) = (array.encoded_as::<Dict>(), array.children())
            && values.len() <= rows.len() / TALLIES
        {
            let uses = with_word!(codes.integer_type()?.width(), Code => uses::<Code>(codes, rows, values.len(), cx))?;
            let values = Array::from(values.cells(cx)?.canonical().clone());
            return self.add_rows(&values, (0..values.len()).into(), Some(&uses), cx);
        }
        self.add_rows(array, rows.clone(), None, cx)
    }

    fn add_rows(
        &mut self,
        array: &Array,
        rows: Rows,
        weights: Option<&[u64]>,
        cx: &mut Context,
    ) -> Result<()> {
        let blocks = Blocks {
            array,
            rows: rows.selection(),
            weights,
        };
        match (array.dtype().form(), array.dtype().ptype()) {
            (Form::Null, _) => Ok(()),
            (Form::Bool, _) => blocks.add(self, cx, Self::add_integers::<u8>),
            (Form::Fixed(16), _) => {
                blocks.add(
                    self,
                    cx,
                    |totals, values, counted| match numbers::narrowed(values) {
                        Some(narrow) => totals.add_integers(&narrow, counted),
                        None => totals.add_wide(values, counted, i256::from_i128),
                    },
                )
            }
            (Form::Fixed(32), _) => blocks.add(self, cx, |totals, values, counted| {
                totals.add_wide(values, counted, |[low, high]: [u128; 2]| {
                    i256::from_parts(low, high as i128)
                });
            }),
            (_, Some(PType::F16)) => blocks.add(self, cx, |totals, values, counted| {
                totals.add_floats::<f16, i16>(values, counted, f16::INFINITY);
            }),
            (_, Some(PType::F32)) => blocks.add(self, cx, |totals, values, counted| {
                totals.add_floats::<f32, i32>(values, counted, f32::INFINITY);
            }),
            (_, Some(PType::F64)) => blocks.add(self, cx, |totals, values, counted| {
                totals.add_floats::<f64, i64>(values, counted, f64::INFINITY);
            }),
            (_, Some(ptype)) => {
                with_integer!(ptype, T => blocks.add(self, cx, Self::add_integers::<T>))
            }
            _ => self.add_decoded(array, rows.clone(), weights, cx),
        }
    }

    /// Adds strings, or counts nested values.
    fn add_decoded(
        &mut self,
        array: &Array,
        rows: Rows,
        weights: Option<&[u64]>,
        cx: &mut Context,
    ) -> Result<()> {
        let decoded = array.execute_rows(rows, cx)?;
        let counted = |block: Selection<'_>| {
            Counted::new(
                block.len(),
                valid_at(decoded.nulls(), block),
                weights.map(|all| &all[block.span()]),
            )
        };
        self.count += Selection::from(0..decoded.len())
            .blocks()
            .map(|(_, block)| counted(block).rows())
            .sum::<usize>();
        if let (Values::Strings(strings), true) = (decoded.values(), self.wanted.extremes)
            && let Some([min, max]) = text::extremes(strings, |block| counted(block).valid, cx)?
        {
            self.add_strings(strings.get(min).to_vec(), strings.get(max).to_vec());
        }
        Ok(())
    }

    fn add_integers<T: Integer>(&mut self, values: &[T], counted: Counted<'_>) {
        if self.wanted.extremes {
            self.add_keys(numbers::extremes(values, counted.valid, |key| key), |key| {
                i256::from_i128(key.into())
            });
        }
        if self.wanted.sum {
            self.add_exact(Some(i256::from_i128(match counted.weights {
                Some(_) => counted.fold(values, 0, |sum, value, weight| {
                    sum + value.into() * i128::from(weight as i64)
                }),
                None => numbers::integer_sum(values, counted.valid),
            })));
        }
    }

    fn add_wide<T: Copy>(
        &mut self,
        values: &[T],
        counted: Counted<'_>,
        widen: impl Fn(T) -> i256 + Copy,
    ) {
        if self.wanted.extremes {
            self.add_keys(numbers::extremes(values, counted.valid, widen), |key| key);
        }
        if self.wanted.sum {
            counted.fold(values, (), |(), value, weight| match weight {
                1 => self.add_exact(Some(widen(value))),
                _ => self.add_exact(widen(value).checked_mul(i256::from_i128(weight.into()))),
            });
        }
    }

    fn add_floats<F: Pod + Into<f64>, Bits: Integer>(
        &mut self,
        values: &[F],
        counted: Counted<'_>,
        infinity: F,
    ) {
        if self.wanted.extremes {
            let (values, infinity) = (
                bytemuck::cast_slice::<F, Bits>(values),
                bytemuck::cast::<F, Bits>(infinity),
            );
            let mut keys = numbers::extremes(values, counted.valid, float_key);
            // The keys of NaNs lie beyond those of the infinities, so a block without any takes one pass.
            if keys.is_some_and(|(min, max)| min < !infinity || max > infinity) {
                let mut nans = Mask::NONE;
                bits::mark(values, &mut nans.0, move |bits| {
                    bits & Bits::max_value() > infinity
                });
                self.nans += counted.only(nans).rows();
                keys = numbers::extremes(values, counted.only(!nans).valid, float_key);
            }
            self.add_keys(keys, |key| i256::from_i128(key.into()));
        }
        if self.wanted.sum {
            self.float_sum += match counted.weights {
                Some(_) => counted.fold(values, 0.0, |sum, value, weight| {
                    sum + value.into() * weight as i64 as f64
                }),
                None => numbers::float_sum(values, counted.valid, F::into),
            };
        }
    }
}

/// Fixed-width rows, with a weight for each if they have any.
struct Blocks<'a> {
    array: &'a Array,
    rows: Selection<'a>,
    weights: Option<&'a [u64]>,
}

impl Blocks<'_> {
    fn add<T: Pod>(
        &self,
        totals: &mut Totals,
        cx: &mut Context,
        add: impl Fn(&mut Totals, &[T], Counted<'_>),
    ) -> Result<()> {
        self.rows.blocks().try_for_each(|(slots, block)| {
            with_block(self.array, block, cx, |values, valid| {
                let counted =
                    Counted::new(values.len(), valid, self.weights.map(|all| &all[slots]));
                totals.count += counted.rows();
                add(totals, values, counted);
            })
        })
    }
}

/// Neighbouring codes are counted apart, so that a repeated code does not wait for its own last increment.
const TALLIES: usize = 4;

/// How many of the wanted rows, at most a piece, name each of `len` values.
fn uses<C: Word>(codes: &Array, rows: &Rows, len: usize, cx: &mut Context) -> Result<Vec<u64>> {
    let mut tallies = cx.vec::<[u32; TALLIES]>(len)?;
    tallies.resize(len, [0; TALLIES]);
    for (_, block) in rows.selection().blocks() {
        let in_range = with_block(codes, block, cx, |codes: &[C], valid| {
            let mut count = |code: C, tally: usize| {
                tallies
                    .get_mut(code.widen() as usize)
                    .map(|it| it[tally] += 1)
            };
            if let Some(valid) = valid {
                return valid
                    .ones(codes.len())
                    .try_for_each(|slot| count(codes[slot], slot % TALLIES));
            }
            let (whole, rest) = codes.as_chunks::<TALLIES>();
            whole.iter().try_for_each(|codes| {
                (0..TALLIES).try_for_each(|tally| count(codes[tally], tally))
            })?;
            rest.iter().try_for_each(|&code| count(code, 0))
        })?;
        in_range.ok_or_else(|| error!(Corrupt, "a code past the end of a dictionary of {len}"))?;
    }
    Ok(tallies
        .iter()
        .map(|tallies| tallies.iter().sum::<u32>().into())
        .collect())
}
