//! Whether an array is sorted.

use std::cmp::Ordering;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_buffer::i256;
use bytemuck::Pod;
use vortex_buffer::{BLOCK, Result, Rows, Valid};
use vortex_codec::{Integer, vectorized};

use super::pieces::{Piece, with_block};
use super::text;
use crate::encodings::{Constant, Dict, RunEnd};
use crate::{Array, Canonical, Context, Form, PType, Value, Values, with_integer};

/// How an array's values are ordered. Nulls sort first, numbers by their [order keys](crate::Value::key), and strings
/// as unsigned bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    /// Some value is below the one before it.
    Unsorted = 1,
    /// No value is below the one before it.
    Sorted,
    /// Each value is above the one before it.
    Strict,
}

impl Order {
    /// The code of rows taken from sorted ones, which may have left all the repeats behind.
    const AT_LEAST_SORTED: u8 = 4;

    pub(crate) fn code(self) -> u8 {
        self as u8
    }

    pub(crate) fn code_for_subset(self) -> u8 {
        match self {
            Self::Unsorted => 0,
            Self::Sorted => Self::AT_LEAST_SORTED,
            Self::Strict => self.code(),
        }
    }

    pub(crate) fn from_code(code: u8) -> Option<Self> {
        let code = if code == Self::AT_LEAST_SORTED {
            Self::Sorted.code()
        } else {
            code
        };
        [Self::Unsorted, Self::Sorted, Self::Strict]
            .into_iter()
            .find(|order| order.code() == code)
    }

    /// The order of two neighbours that compare like this.
    fn of_pair(ordering: Ordering) -> Self {
        match ordering {
            Ordering::Less => Self::Strict,
            Ordering::Equal => Self::Sorted,
            Ordering::Greater => Self::Unsorted,
        }
    }

    /// The order of `first` followed by `second`.
    pub fn of_values(first: &Value, second: &Value) -> Self {
        Self::of_pair(
            first
                .compare(second)
                .unwrap_or_else(|| second.is_null().cmp(&first.is_null())),
        )
    }

    fn of_repeats(count: usize) -> Self {
        if count > 1 {
            Self::Sorted
        } else {
            Self::Strict
        }
    }
}

/// Turns the bits of a float, as a signed integer, into its order key, and back.
#[inline(always)]
pub fn float_key<T: Integer>(bits: T) -> T {
    bits ^ (bits >> (T::BITS - 1)) & T::max_value()
}

impl Array {
    /// How the values are ordered. Nested types count as unsorted. The answer is remembered.
    pub fn order(&self, cx: &mut Context) -> Result<Order> {
        let order = match self.exact_order() {
            Some(order) => return Ok(order),
            None if self.dtype().is_nested() => Order::Unsorted,
            None => order_of(self, (0..self.len()).into(), cx)?,
        };
        self.remember_order(order);
        Ok(order)
    }

    /// Whether no value is below the one before it.
    pub fn is_sorted(&self, cx: &mut Context) -> Result<bool> {
        Ok(self.known_order().map_or_else(|| self.order(cx), Ok)? >= Order::Sorted)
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
    let (pieces, broken) = (Piece::cut(array, rows, cx)?, AtomicBool::new(false));
    let orders = Piece::map(&pieces, cx, |index, cx| {
        if broken.load(Relaxed) {
            return Ok(Order::Unsorted);
        }
        let (piece, mut order) = (&pieces[index], piece_order(&pieces[index], &broken, cx)?);
        if let Some(next) = pieces.get(index + 1).filter(|_| order != Order::Unsorted) {
            let last = piece
                .array
                .value(piece.rows.selection().span().end - 1, cx)?;
            order = order.min(Order::of_values(
                &last,
                &next.array.value(next.rows.selection().get(0), cx)?,
            ));
        }
        broken.fetch_or(order == Order::Unsorted, Relaxed);
        Ok(order)
    })?;
    Ok(orders.into_iter().min().unwrap_or(Order::Strict))
}

fn piece_order(piece: &Piece, broken: &AtomicBool, cx: &mut Context) -> Result<Order> {
    if let Some(order) = without_decoding(piece, cx)? {
        return Ok(order);
    }
    match (piece.array.dtype().form(), piece.array.dtype().ptype()) {
        (Form::Strings, _) => strings_order(piece, broken, cx),
        (Form::Fixed(16), _) => numbers_order(piece, broken, cx, |value: i128| value),
        (Form::Fixed(32), _) => numbers_order(piece, broken, cx, |[low, high]: [u128; 2]| {
            i256::from_parts(low, high as i128)
        }),
        (Form::Bool, _) => numbers_order(piece, broken, cx, |value: u8| value),
        (_, Some(PType::F16)) => numbers_order(piece, broken, cx, float_key::<i16>),
        (_, Some(PType::F32)) => numbers_order(piece, broken, cx, float_key::<i32>),
        (_, Some(PType::F64)) => numbers_order(piece, broken, cx, float_key::<i64>),
        (_, Some(ptype)) => {
            with_integer!(ptype, T => numbers_order(piece, broken, cx, |value: T| value))
        }
        _ => Ok(Order::of_repeats(piece.rows.len())),
    }
}

fn without_decoding(Piece { array, rows }: &Piece, cx: &mut Context) -> Result<Option<Order>> {
    if let Some(known) = array
        .exact_order()
        .filter(|&known| known == Order::Strict || rows.len() == array.len())
    {
        return Ok(Some(known));
    }
    if array.encoded_as::<Constant>().is_some() {
        return Ok(Some(Order::of_repeats(rows.len())));
    }
    if let (Some(run_end), Some(range)) =
        (array.encoded_as::<RunEnd>(), rows.selection().as_range())
    {
        let runs = run_end.runs(array, range, cx)?.0;
        let at_best = if runs.len() < rows.len() {
            Order::Sorted
        } else {
            Order::Strict
        };
        return Ok(Some(
            order_of(array.child(1), runs.into(), cx)?.min(at_best),
        ));
    }
    if let (Some(Dict), [codes, values]) = (array.encoded_as::<Dict>(), array.children())
        && (values.len() <= array.len() || values.known_order().is_some())
        && values.is_strictly_sorted(cx)?
        // A null code and the code of a null value would differ, though their rows are equal.
        && !(codes.dtype().is_nullable() && !values.is_empty() && values.value(0, cx)?.is_null())
    {
        return order_of(codes, rows.clone(), cx).map(Some);
    }
    Ok(None)
}

fn numbers_order<T: Pod, K: Ord>(
    Piece { array, rows }: &Piece,
    broken: &AtomicBool,
    cx: &mut Context,
    key: impl Fn(T) -> K + Copy,
) -> Result<Order> {
    if let (Some(decoded), Some(range)) =
        (array.encoded_as::<Canonical>(), rows.selection().as_range())
        && let (Values::Fixed(_), None) = (decoded.values(), decoded.nulls())
    {
        return Ok(block_order(&decoded.fixed()[range], Order::Strict, key));
    }
    // `None` is null, which sorts first.
    let (mut order, mut last) = (Order::Strict, None::<Option<K>>);
    for (_, block) in rows.selection().blocks() {
        with_block(array, block, cx, |values: &[T], valid| {
            let Some(nulls) = leading_nulls(valid, values.len()) else {
                return order = Order::Unsorted;
            };
            let at = |slot: usize| (slot >= nulls).then(|| key(values[slot]));
            let border = last
                .replace(at(values.len() - 1))
                .map_or(Ordering::Less, |last| last.cmp(&at(0)));
            order = order
                .min(Order::of_pair(border))
                .min(Order::of_repeats(nulls));
            order = block_order(&values[nulls..], order, key);
        })?;
        if order == Order::Unsorted || broken.load(Relaxed) {
            return Ok(Order::Unsorted);
        }
    }
    Ok(order)
}

/// The number of nulls, if they all come first.
fn leading_nulls(valid: Valid, len: usize) -> Option<usize> {
    let Some(valid) = valid else { return Some(0) };
    let nulls = len - valid.count(len);
    (valid.count(nulls) == 0).then_some(nulls)
}

/// Compares the block with itself shifted by one row. The answer is no better than `at_best`.
fn block_order<T: Copy, K: Ord>(values: &[T], at_best: Order, key: impl Fn(T) -> K) -> Order {
    if at_best == Order::Strict && all_neighbours(values, |a, b| key(a) < key(b)) {
        return Order::Strict;
    }
    if all_neighbours(values, |a, b| key(a) <= key(b)) {
        at_best.min(Order::Sorted)
    } else {
        Order::Unsorted
    }
}

/// Reads both halves at once, since memory serves two streams faster than one.
#[inline(always)]
fn all_neighbours<T: Copy>(values: &[T], passes: impl Fn(T, T) -> bool) -> bool {
    let Some(pairs) = values.len().checked_sub(1) else {
        return true;
    };
    let starts = (0..pairs.div_ceil(2)).step_by(BLOCK / 4);
    vectorized!({
        let mut all = true;
        for start in starts {
            for start in [start, start + pairs / 2] {
                let part = &values[start..values.len().min(start + BLOCK / 4 + 1)];
                all &= part
                    .iter()
                    .zip(&part[1..])
                    .fold(true, |all, (&a, &b)| all & passes(a, b));
            }
            if !all {
                break;
            }
        }
        all
    })
}

fn strings_order(
    Piece { array, rows }: &Piece,
    broken: &AtomicBool,
    cx: &mut Context,
) -> Result<Order> {
    let decoded = array.execute_rows(rows.clone(), cx)?;
    let Values::Strings(strings) = decoded.values() else {
        return Ok(Order::Unsorted);
    };
    let nulls = decoded.null_count();
    if decoded.nulls().is_some_and(|valid| {
        valid
            .valid_indices()
            .next()
            .is_some_and(|first| first < nulls)
    }) {
        return Ok(Order::Unsorted);
    }
    let mut order = Order::of_repeats(nulls);
    for row in nulls + 1..strings.len() {
        order = order.min(Order::of_pair(text::compare(
            strings.get(row - 1),
            strings.get(row),
        )));
        if order == Order::Unsorted || broken.load(Relaxed) {
            return Ok(Order::Unsorted);
        }
    }
    Ok(order)
}
