//! Tests on decoded blocks and strings: what is left when no encoding knows better.

use arrow_buffer::{BooleanBuffer, i256};
use vortex_buffer::{Mask, Result, Scratch, Selection, Valid, ensure};
use vortex_codec::{Integer, bits, min_max, vectorized};

use super::intervals::IntervalSet;
use super::predicate::{Check, ValuePredicate};
use crate::array::Array;
use crate::array::block::{read_bits_as_bytes, read_by_executing, read_bytes_as_bits};
use crate::array::canonical::Values;
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::execute::MAX_FUSED_DEPTH;
use crate::context::Context;
use crate::dtype::{DType, Form, PType};
use crate::scalar::Value;
use crate::scalar::order::{Order, float_key};
use crate::with_integer;

/// The edges of [`ValuePredicate::FEW_INTERVALS`].
const FEW_EDGES: usize = 2 * ValuePredicate::FEW_INTERVALS;

/// With up to this many edges for each key, they are copied at the keys' width before they are searched.
const NARROWED_EDGES_PER_KEY: usize = 4;

/// Whether each row of the only child passes a test. It is never stored.
#[derive(Clone, Debug)]
struct Matches(ValuePredicate);

impl Array {
    /// Bools, still to be executed, that are true where a row passes `test`, and false or null elsewhere.
    pub fn matches(&self, test: &ValuePredicate, cx: &mut Context) -> Result<Self> {
        let dtype = self.dtype();
        let check = test.check();
        if check.passes_nothing() || dtype.form() == Form::Null {
            return Ok(Self::all(false, self.len()));
        }
        ensure!(
            check.applies_to(dtype),
            Invalid,
            "that test does not apply to {dtype}"
        );
        if matches!(check, Check::Valid) && !dtype.is_nullable() {
            return Ok(Self::all(true, self.len()));
        }
        // An encoding hands the test to its children by calling this again, so a deep one is decoded instead.
        if !dtype.is_nested()
            && self.depth() <= MAX_FUSED_DEPTH
            && let Some(matches) = self.encoding().matches(self, test, cx)?
        {
            return Ok(matches);
        }
        Ok(self.matches_decoded(test))
    }

    /// [`Array::matches`] by decoding this array, whatever its encoding offers.
    pub fn matches_decoded(&self, test: &ValuePredicate) -> Self {
        Self::new(
            Matches(test.clone()),
            DType::BOOL.with_nullable(true),
            self.len(),
            vec![self.clone()],
        )
    }
}

impl Encoding for Matches {
    fn id(&self) -> &'static str {
        "matches"
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let source = frame.array.child(0);
        if source.dtype().width().is_some() {
            return frame.append_blocks();
        }
        let Some(decoded) = frame.input.take() else {
            return Ok(Step::Need(source.clone(), frame.rows.clone()));
        };
        frame.cx.charge(decoded.len() / 8)?;
        let verdicts = match (self.0.check(), decoded.values()) {
            (Check::Bytes(set), Values::Strings(strings)) => {
                self.0.string_search(set).passing(set, strings)
            }
            (Check::Pattern(pattern), Values::Strings(strings)) => pattern.passing(strings),
            // Only nulls fail, and they are passed on.
            _ => BooleanBuffer::new_set(decoded.len()),
        };
        frame.finish(decoded.nulls().cloned(), Values::Bool(verdicts))
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        match array.child(0).dtype().width() {
            Some(_) => read_bytes_as_bits(array, rows, out, cx),
            None => read_by_executing(array, rows, out, cx),
        }
    }

    fn read_bits(
        &self,
        array: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<(Mask, Valid)> {
        let source = array.child(0);
        let Some(width) = source.dtype().width() else {
            return read_bits_as_bytes(array, rows, cx);
        };
        let mut cells = Scratch::<u8>::new(rows.len() * width);
        let valid = source.read(rows, &mut cells, cx)?;
        // Bools are read as bytes.
        let ptype = source.dtype().ptype().unwrap_or(PType::U8);
        let set = match self.0.check() {
            Check::Numbers(set) => set,
            Check::Integers(set) => {
                let passing =
                    with_integer!(ptype, T => set.passing::<T>(bytemuck::cast_slice(&cells)));
                return Ok((passing, valid));
            }
            _ => return Ok((Mask::ALL, valid)),
        };
        if width > size_of::<u64>() {
            return Ok((decimals_in(set, &cells, source.dtype(), width), valid));
        }
        // The cell of a null may hold anything, whatever the order of the array.
        let order = match (valid, source.known_order()) {
            (None, Some(order)) => order,
            _ => Order::Unsorted,
        };
        with_integer!(ptype, Key => {
            let keys = bytemuck::cast_slice_mut::<_, Key>(&mut cells);
            if ptype.is_float() {
                vectorized!(keys.iter_mut().for_each(|bits| *bits = float_key(*bits)));
            }
            Ok((keys_in(set, keys, order), valid))
        })
    }
}

fn decimals_in(set: &IntervalSet<i256>, cells: &[u8], dtype: &DType, width: usize) -> Mask {
    if width == size_of::<i128>() && set.edges().len() <= FEW_EDGES {
        return narrow_decimals_in(set, bytemuck::cast_slice(cells));
    }
    Mask::from_fn(cells.len() / width, |slot| {
        let value = Value::from_cell(dtype, &cells[slot * width..][..width]);
        value.key().is_some_and(|key| set.contains(&key))
    })
}

/// [`decimals_in`] for 128 bits, by one pass for each interval.
fn narrow_decimals_in(set: &IntervalSet<i256>, values: &[i128]) -> Mask {
    let [min, max] = [i128::MIN, i128::MAX].map(i256::from_i128);
    let (starts_inside, edges) = set.between(Some(&min), Some(&max));
    let mut flipped = Mask::NONE;
    for interval in edges.chunks(2) {
        let low = interval[0].as_i128();
        let high = interval.get(1).map_or(i128::MAX, |end| end.as_i128() - 1);
        let span = high.abs_diff(low);
        let is_inside = |value: i128| value.wrapping_sub(low) as u128 <= span;
        bits::mark(values, &mut flipped.0, is_inside);
    }
    if starts_inside { !flipped } else { flipped }
}

/// Which of a block of order keys are in the set.
fn keys_in<K: Integer>(set: &IntervalSet<i256>, keys: &[K], order: Order) -> Mask {
    // Only the edges within the block's bounds matter. With few edges, finding those bounds does not pay.
    let (min, max) = match keys {
        [first, .., last] if order >= Order::Sorted => (*first, *last),
        _ if set.edges().len() <= FEW_EDGES => (K::min_value(), K::max_value()),
        _ => min_max(keys),
    };
    let wide = |key: K| i256::from_i128(key.into());
    let (starts_inside, edges) = set.between(Some(&wide(min)), Some(&wide(max)));
    let flipped = if edges.len() <= FEW_EDGES {
        flipped_by_comparing(edges, keys, max)
    } else {
        flipped_by_searching(edges, keys)
    };
    if starts_inside { !flipped } else { flipped }
}

/// An edge that is known to lie within the range of `K`.
#[inline(always)]
fn narrow<K: Integer>(edge: &i256) -> K {
    K::truncate(edge.as_i128() as u64)
}

/// The keys that are past an odd number of edges, by one pass for each interval. No key is above `max`.
#[inline]
fn flipped_by_comparing<K: Integer>(edges: &[i256], keys: &[K], max: K) -> Mask {
    let mut flipped = Mask::NONE;
    for interval in edges.chunks(2) {
        let low = narrow::<K>(&interval[0]);
        let high = match interval.get(1) {
            Some(end) => narrow::<K>(end) - K::one(),
            None => max,
        };
        let span = high.wrapping_sub(&low).unsigned();
        let unsigned_keys = bytemuck::cast_slice(keys);
        bits::mark_range(unsigned_keys, low.unsigned(), span, &mut flipped.0);
    }
    flipped
}

/// The keys that are past an odd number of edges, by a binary search for each.
#[inline]
fn flipped_by_searching<K: Integer>(edges: &[i256], keys: &[K]) -> Mask {
    if edges.len() > NARROWED_EDGES_PER_KEY * keys.len() {
        return Mask::from_fn(keys.len(), |slot| {
            edges.partition_point(|edge| narrow::<K>(edge) <= keys[slot]) % 2 == 1
        });
    }
    let mut narrowed = Scratch::<K>::new(edges.len());
    for (narrowed, edge) in narrowed.iter_mut().zip(edges) {
        *narrowed = narrow(edge);
    }
    Mask::from_fn(keys.len(), |slot| {
        narrowed.partition_point(|&edge| edge <= keys[slot]) % 2 == 1
    })
}
