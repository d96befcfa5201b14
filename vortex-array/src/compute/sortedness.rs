//! Finding out whether an array is sorted.
//!
//! The order of a whole is the worst among those of its parts, and of the pairs where the parts meet.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use vortex_buffer::{BLOCK, Result, Rows, Valid};
use vortex_codec::vectorized;

use super::morsels::{Morsel, with_block};
use super::numbers::wide_decimal;
use super::text;
use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::array::encodings::{Constant, Dict, RunEnd};
use crate::context::Context;
use crate::dtype::{Form, PType};
use crate::scalar::order::{Order, float_key};
use crate::with_integer;

/// This many pairs are compared without a branch, before the loop asks whether it may stop.
const PAIRS_AT_ONCE: usize = BLOCK / 4;

impl Array {
    /// How the values are ordered. Nested types count as unsorted. The answer is remembered.
    ///
    /// ```
    /// use vortex_array::{Array, Context, compute::Order};
    ///
    /// let days = Array::from_values(vec![1, 2, 2, 5]);
    /// assert_eq!(days.order(&mut Context::default())?, Order::Sorted);
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn order(&self, cx: &mut Context) -> Result<Order> {
        if let Some(order) = self.exact_order() {
            return Ok(order);
        }
        let order = if self.dtype().is_nested() {
            Order::Unsorted
        } else {
            cx.as_one_call(|cx| order_of(self, (0..self.len()).into(), cx))?
        };
        self.remember_order_unchecked(order);
        Ok(order)
    }

    /// Whether no value is below the one before it.
    pub fn is_sorted(&self, cx: &mut Context) -> Result<bool> {
        let order = match self.known_order() {
            Some(order) => order,
            None => self.order(cx)?,
        };
        Ok(order >= Order::Sorted)
    }

    /// Whether each value is above the one before it.
    pub fn is_strictly_sorted(&self, cx: &mut Context) -> Result<bool> {
        Ok(self.order(cx)? == Order::Strict)
    }
}

fn order_of(array: &Array, rows: Rows, cx: &mut Context) -> Result<Order> {
    // Most unsorted data shows it in its first block, before any thread is woken.
    if rows.len() > BLOCK && order_of(array, rows.slice(0..BLOCK), cx)? == Order::Unsorted {
        return Ok(Order::Unsorted);
    }
    let morsels = Morsel::cut(array, rows, cx)?;
    // The first thread to find disorder stops the others.
    let stop = AtomicBool::new(false);
    let orders = Morsel::map(&morsels, cx, |index, cx| {
        if stop.load(Relaxed) {
            return Ok(Order::Unsorted);
        }
        let mut order = morsel_order(&morsels[index], &stop, cx)?;
        if order != Order::Unsorted
            && let Some(next) = morsels.get(index + 1)
        {
            order = order.min(border_order(&morsels[index], next, cx)?);
        }
        stop.fetch_or(order == Order::Unsorted, Relaxed);
        Ok(order)
    })?;
    Ok(orders.into_iter().min().unwrap_or(Order::Strict))
}

/// The order of the two rows where one morsel meets the next.
fn border_order(before: &Morsel, after: &Morsel, cx: &mut Context) -> Result<Order> {
    let last_row = before.rows.selection().span().end - 1;
    let last = before.array.value(last_row, cx)?;
    let first = after.array.value(after.rows.selection().get(0), cx)?;
    Ok(Order::of_values(&last, &first))
}

fn morsel_order(morsel: &Morsel, stop: &AtomicBool, cx: &mut Context) -> Result<Order> {
    if let Some(order) = order_without_decoding(morsel, cx)? {
        return Ok(order);
    }
    let dtype = morsel.array.dtype();
    match (dtype.form(), dtype.ptype()) {
        (Form::Strings, _) => strings_order(morsel, stop, cx),
        (Form::Fixed(16), _) => numbers_order(morsel, stop, cx, |value: i128| value),
        (Form::Fixed(32), _) => numbers_order(morsel, stop, cx, wide_decimal),
        (Form::Bool, _) => numbers_order(morsel, stop, cx, |value: u8| value),
        (_, Some(PType::F16)) => numbers_order(morsel, stop, cx, float_key::<i16>),
        (_, Some(PType::F32)) => numbers_order(morsel, stop, cx, float_key::<i32>),
        (_, Some(PType::F64)) => numbers_order(morsel, stop, cx, float_key::<i64>),
        (_, Some(ptype)) => {
            with_integer!(ptype, T => numbers_order(morsel, stop, cx, |value: T| value))
        }
        // Only nulls.
        _ => Ok(Order::of_repeats(morsel.rows.len())),
    }
}

fn order_without_decoding(
    Morsel { array, rows }: &Morsel,
    cx: &mut Context,
) -> Result<Option<Order>> {
    // Only a strict order is sure to be that of every part too.
    if let Some(known) = array.exact_order()
        && (known == Order::Strict || rows.len() == array.len())
    {
        return Ok(Some(known));
    }
    if array.encoded_as::<Constant>().is_some() {
        return Ok(Some(Order::of_repeats(rows.len())));
    }
    if let Some(run_end) = array.encoded_as::<RunEnd>()
        && let Some(range) = rows.selection().as_range()
    {
        let (runs, _) = run_end.runs(array, range, cx)?;
        let has_repeats = runs.len() < rows.len();
        let order = order_of(array.child(1), runs.into(), cx)?;
        if has_repeats {
            return Ok(Some(order.min(Order::Sorted)));
        }
        return Ok(Some(order));
    }
    if array.encoded_as::<Dict>().is_some() && codes_sort_as_values(array, cx)? {
        return order_of(array.child(0), rows.clone(), cx).map(Some);
    }
    Ok(None)
}

fn codes_sort_as_values(dictionary: &Array, cx: &mut Context) -> Result<bool> {
    let codes = dictionary.child(0);
    let values = dictionary.child(1);
    let is_cheap_to_ask = values.len() <= dictionary.len() || values.known_order().is_some();
    if !is_cheap_to_ask || !values.is_strictly_sorted(cx)? {
        return Ok(false);
    }
    // A null code and the code of a null value would differ, though their rows are equal.
    let has_two_nulls =
        codes.dtype().is_nullable() && !values.is_empty() && values.value(0, cx)?.is_null();
    Ok(!has_two_nulls)
}

fn numbers_order<T: Pod, K: Ord>(
    Morsel { array, rows }: &Morsel,
    stop: &AtomicBool,
    cx: &mut Context,
    key: impl Fn(T) -> K + Copy,
) -> Result<Order> {
    if let Some(decoded) = array.encoded_as::<Canonical>()
        && let Some(range) = rows.selection().as_range()
        && matches!(decoded.values(), Values::Fixed(_))
        && decoded.nulls().is_none()
    {
        return Ok(slice_order(
            &decoded.fixed_unchecked()[range],
            Order::Strict,
            key,
        ));
    }
    let mut order = Order::Strict;
    // The last key of the block before. The inner `None` is null, which sorts first.
    let mut previous: Option<Option<K>> = None;
    for (_, block) in rows.selection().blocks() {
        order = with_block(array, block, cx, |values: &[T], valid| {
            let Some(nulls) = leading_nulls(valid, values.len()) else {
                return Order::Unsorted;
            };
            let key_at = |slot: usize| (slot >= nulls).then(|| key(values[slot]));
            let mut at_best = order.min(Order::of_repeats(nulls));
            if let Some(previous) = &previous {
                at_best = at_best.min(Order::of_pair(previous.cmp(&key_at(0))));
            }
            previous = Some(key_at(values.len() - 1));
            slice_order(&values[nulls..], at_best, key)
        })?;
        if order == Order::Unsorted || stop.load(Relaxed) {
            return Ok(Order::Unsorted);
        }
    }
    Ok(order)
}

/// The number of nulls, if they all come first.
fn leading_nulls(valid: Valid, len: usize) -> Option<usize> {
    let Some(valid) = valid else {
        return Some(0);
    };
    let nulls = len - valid.count(len);
    (valid.count(nulls) == 0).then_some(nulls)
}

/// Compares the values with themselves shifted by one row. The answer is no better than `at_best`.
fn slice_order<T: Copy, K: Ord>(values: &[T], at_best: Order, key: impl Fn(T) -> K) -> Order {
    if at_best == Order::Strict && all_neighbours(values, |a, b| key(a) < key(b)) {
        Order::Strict
    } else if all_neighbours(values, |a, b| key(a) <= key(b)) {
        at_best.min(Order::Sorted)
    } else {
        Order::Unsorted
    }
}

/// Whether every value `passes` with the next. It reads both halves at once, since memory serves two streams faster
/// than one.
#[inline(always)]
fn all_neighbours<T: Copy>(values: &[T], passes: impl Fn(T, T) -> bool) -> bool {
    let Some(pairs) = values.len().checked_sub(1) else {
        return true;
    };
    let starts = (0..pairs.div_ceil(2)).step_by(PAIRS_AT_ONCE);
    vectorized!({
        let mut all = true;
        for in_first_half in starts {
            for start in [in_first_half, in_first_half + pairs / 2] {
                let part = &values[start..values.len().min(start + PAIRS_AT_ONCE + 1)];
                let neighbours = part.iter().zip(&part[1..]);
                all &= neighbours.fold(true, |all, (&a, &b)| all & passes(a, b));
            }
            if !all {
                break;
            }
        }
        all
    })
}

fn strings_order(
    Morsel { array, rows }: &Morsel,
    stop: &AtomicBool,
    cx: &mut Context,
) -> Result<Order> {
    let decoded = array.execute_rows(rows.clone(), cx)?;
    let Values::Strings(strings) = decoded.values() else {
        return Ok(Order::Unsorted);
    };
    // The nulls must all come before the first string.
    let nulls = decoded.null_count();
    if let Some(valid) = decoded.nulls()
        && let Some(first_string) = valid.valid_indices().next()
        && first_string < nulls
    {
        return Ok(Order::Unsorted);
    }
    let mut order = Order::of_repeats(nulls);
    for row in nulls + 1..strings.len() {
        let ordering = text::compare(strings.get(row - 1), strings.get(row));
        order = order.min(Order::of_pair(ordering));
        if order == Order::Unsorted || stop.load(Relaxed) {
            return Ok(Order::Unsorted);
        }
    }
    Ok(order)
}
