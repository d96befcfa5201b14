//! Tests on decoded blocks and strings: what is left when no encoding knows better.

use arrow_buffer::{BooleanBuffer, i256};
use bytes::Bytes;
use vortex_buffer::{Mask, Result, Scratch, Selection, Valid, ensure};
use vortex_codec::{Integer, bits, min_max, vectorized};

use super::{Check, IntervalSet, ValuePredicate};
use crate::block::read_bytes_as_bits;
use crate::compute::Order;
use crate::execute::MAX_FUSED_DEPTH;
use crate::{
    Array, Context, DType, Encoding, Form, Frame, PType, Step, Strings, Value, Values, with_integer,
};

/// Whether each row of the only child passes a test. It is never stored.
#[derive(Clone, Debug)]
struct Matches(ValuePredicate);

impl Array {
    /// Bools, still to be executed, that are true where a row passes `test`, and false or null elsewhere.
    pub fn matches(&self, test: &ValuePredicate, cx: &mut Context) -> Result<Self> {
        let (applies, is_empty) = match test.check() {
            Check::Valid => (true, false),
            Check::Numbers(set) => (
                self.dtype().width().is_some(),
                *set == IntervalSet::uniform(false),
            ),
            Check::Bytes(set) => (
                self.dtype().form() == Form::Strings,
                *set == IntervalSet::uniform(false),
            ),
            Check::Pattern(_) => (self.dtype().form() == Form::Strings, false),
        };
        if is_empty || self.dtype().form() == Form::Null {
            return Ok(Self::all(false, self.len()));
        }
        ensure!(
            applies,
            Invalid,
            "that test does not apply to {}",
            self.dtype()
        );
        if matches!(test.check(), Check::Valid) && !self.dtype().is_nullable() {
            return Ok(Self::all(true, self.len()));
        }
        let may_call = !self.dtype().is_nested() && self.depth() <= MAX_FUSED_DEPTH;
        let pushed = if may_call {
            self.encoding().matches(self, test, cx)?
        } else {
            None
        };
        Ok(pushed.unwrap_or_else(|| self.matches_decoded(test)))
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
            (Check::Bytes(set), Values::Strings(strings)) => strings_in(set, strings),
            (Check::Pattern(pattern), Values::Strings(strings)) => pattern.passing(strings),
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
            None => crate::block::read_by_executing(array, rows, out, cx),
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
            return crate::block::read_bits_as_bytes(array, rows, cx);
        };
        let mut cells = Scratch::<u8>::new(rows.len() * width);
        let valid = source.read(rows, &mut cells, cx)?;
        let Check::Numbers(set) = self.0.check() else {
            return Ok((Mask::ALL, valid));
        };
        if width > 8 {
            let key = |slot: usize| {
                Value::from_cell(source.dtype(), &cells[slot * width..][..width]).key()
            };
            return Ok((
                Mask::from_fn(rows.len(), |slot| {
                    key(slot).is_some_and(|key| set.contains(&key))
                }),
                valid,
            ));
        }
        let ptype = source.dtype().ptype().unwrap_or(PType::U8);
        let sorted =
            valid.is_none() && matches!(source.known_order(), Some(Order::Sorted | Order::Strict));
        with_integer!(ptype, Key => {
            let keys = bytemuck::cast_slice_mut::<_, Key>(&mut cells);
            if ptype.is_float() {
                vectorized!(keys.iter_mut().for_each(|bits| *bits = crate::compute::float_key(*bits)));
            }
            Ok((keys_in(set, keys, sorted), valid))
        })
    }
}

fn strings_in(set: &IntervalSet<Bytes>, strings: &Strings) -> BooleanBuffer {
    match set.edges() {
        // One string: the lengths settle most rows.
        [only, next] if next.split_last() == Some((&0, only)) => {
            BooleanBuffer::collect_bool(strings.len(), |row| {
                (strings.get(row) == *only) != set.starts_inside()
            })
        }
        _ => BooleanBuffer::collect_bool(strings.len(), |row| set.contains(strings.get(row))),
    }
}

fn keys_in<K: Integer>(set: &IntervalSet<i256>, keys: &[K], sorted: bool) -> Mask {
    let wide = |key: K| i256::from_i128(key.into());
    let narrow = |edge: &i256| K::truncate(edge.as_i128() as u64);
    let (min, max) = match keys {
        [first, .., last] if sorted => (*first, *last),
        _ if set.edges().len() <= 2 * ValuePredicate::FEW_INTERVALS => {
            (K::min_value(), K::max_value())
        }
        _ => min_max(keys),
    };
    let (starts_inside, edges) = set.between(Some(&wide(min)), Some(&wide(max)));
    let mut flipped = Mask::NONE;
    if edges.len() <= 2 * ValuePredicate::FEW_INTERVALS {
        for pair in edges.chunks(2) {
            let (low, high) = (
                narrow(&pair[0]),
                pair.get(1).map_or(max, |end| narrow(end) - K::one()),
            );
            let span = high.wrapping_sub(&low).unsigned();
            bits::mark_range(
                bytemuck::cast_slice(keys),
                low.unsigned(),
                span,
                &mut flipped.0,
            );
        }
    } else if edges.len() <= 4 * keys.len() {
        let mut near = Scratch::<K>::new(edges.len());
        near.iter_mut()
            .zip(edges)
            .for_each(|(near, edge)| *near = narrow(edge));
        flipped = Mask::from_fn(keys.len(), |slot| {
            near.partition_point(|&edge| edge <= keys[slot]) % 2 == 1
        });
    } else {
        flipped = Mask::from_fn(keys.len(), |slot| {
            edges.partition_point(|edge| narrow(edge) <= keys[slot]) % 2 == 1
        });
    }
    if starts_inside { !flipped } else { flipped }
}
