//! Whether arrays are sorted, and what it costs to find out.

use std::cmp::Ordering;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rand::prelude::*;
use vortex_array::compute::Order;
use vortex_array::{
    Array, BLOCK, Context, Encoding, Frame, PType, Result, Selection, Step, Valid, Value,
};

use crate::model::{array_of, for_seeds, random_dtype, random_values};
use crate::reencode::reencode;

fn nulls_first(left: &Value, right: &Value) -> Ordering {
    left.compare(right)
        .unwrap_or(right.is_null().cmp(&left.is_null()))
}

fn obvious_order(rows: &[Value]) -> Order {
    let orderings = rows.windows(2).map(|pair| nulls_first(&pair[0], &pair[1]));
    match orderings.max() {
        Some(Ordering::Greater) => Order::Unsorted,
        Some(Ordering::Equal) => Order::Sorted,
        _ => Order::Strict,
    }
}

#[test]
fn order_agrees_with_a_row_by_row_loop() {
    for_seeds(400, |rng| {
        let cx = &mut Context::default();
        let dtype = random_dtype(rng, 0);
        let mut rows = random_values(rng, &dtype);
        rows.sort_by(nulls_first);
        if rng.random() {
            rows.dedup_by(|a, b| nulls_first(a, b).is_eq());
        }
        let len = rows.len();
        if len > 1 && rng.random_bool(0.4) {
            let at = rng.random_range(1..len);
            rows.swap(at - 1, at);
        }
        let array = reencode(&array_of(&dtype, &rows), rng)?;
        assert_eq!(array.order(cx)?, obvious_order(&rows), "{array:?}");
        let keep: Vec<bool> = (0..len).map(|_| rng.random()).collect();
        let kept: Vec<_> = rows
            .iter()
            .zip(&keep)
            .filter(|(_, keep)| **keep)
            .map(|(row, _)| row.clone())
            .collect();
        let filtered = array.filter(&keep.into())?;
        assert_eq!(
            filtered.is_sorted(cx)?,
            obvious_order(&kept) >= Order::Sorted,
            "{filtered:?}"
        );
        assert_eq!(filtered.order(cx)?, obvious_order(&kept), "{filtered:?}");
        Ok(())
    });
}

#[test]
fn a_break_is_found_at_the_borders_of_blocks_and_of_threads() {
    for row in [
        1,
        BLOCK - 1,
        BLOCK,
        BLOCK + 1,
        1 << 17,
        (1 << 18) + 1,
        399_999,
    ] {
        for (fall, expected) in [(0, Order::Strict), (1, Order::Sorted), (2, Order::Unsorted)] {
            let mut values: Vec<i32> = (0..400_000).collect();
            values[row] -= fall;
            let order = Array::from_values(values).order(&mut Context::default());
            assert_eq!(order.unwrap(), expected, "at {row}");
        }
    }
}

#[test]
fn a_break_is_found_in_any_row_of_either_half() {
    for len in [2, 3, 4, 5, 512, 513, 514, 515, 1100] {
        for row in 1..len {
            let values = (0..len)
                .map(|at| if at == row { 0 } else { at + 1 })
                .collect::<Vec<u32>>();
            let is_sorted = Array::from_values(values).is_sorted(&mut Context::default());
            assert!(!is_sorted.unwrap(), "{row} of {len}");
        }
    }
}

/// Counts the rows that are read from its child.
#[derive(Clone, Debug)]
struct Counting(Arc<AtomicUsize>);

impl Encoding for Counting {
    fn id(&self) -> &'static str {
        "counting"
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        self.0.fetch_add(frame.rows.len(), Relaxed);
        Ok(Step::Become(
            frame.array.child(0).clone(),
            frame.rows.clone(),
        ))
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        self.0.fetch_add(rows.len(), Relaxed);
        array.child(0).read(rows, out, cx)
    }
}

fn counted(array: Array) -> (Array, Arc<AtomicUsize>) {
    let reads = Arc::<AtomicUsize>::default();
    let dtype = array.dtype().clone();
    let counting = Array::new(Counting(reads.clone()), dtype, array.len(), vec![array]);
    (counting, reads)
}

#[test]
fn an_early_break_costs_one_block() -> Result<()> {
    let patch = |value: u64| Array::from_values(vec![value]);
    let (array, reads) =
        counted(Array::counting(PType::U64, 10_000_000)?.patched(patch(99), patch(0))?);
    assert!(!array.is_sorted(&mut Context::default())?);
    assert!(reads.load(Relaxed) <= BLOCK);
    Ok(())
}

#[test]
fn the_answer_survives_cloning_slicing_and_filtering() -> Result<()> {
    let cx = &mut Context::default();
    let (array, reads) = counted(Array::counting(PType::U32, 5000)?);
    assert!(array.clone().is_strictly_sorted(cx)?);
    reads.store(0, Relaxed);
    let every_third = (7..4000).map(|row| row % 3 == 0).collect();
    let part = array.slice(7..4000)?.filter(&every_third)?;
    assert!(part.is_strictly_sorted(cx)?);
    assert_eq!(reads.load(Relaxed), 0);
    Ok(())
}

#[test]
fn formulas_and_runs_answer_without_decoding() -> Result<()> {
    let len = 1 << 50;
    let cx = &mut Context::new(None, 1 << 20);
    let runs = Array::run_end(
        Array::from_values(vec![5, len as u64]),
        Array::from_values(vec![0u8, 1]),
        len,
    )?;
    let sorted_dict = Array::dict(
        runs.slice(0..1 << 28)?,
        Array::from_values(vec![0.5f64, 1.5]),
    )?;
    assert_eq!(sorted_dict.order(cx)?, Order::Sorted);
    assert_eq!(runs.order(cx)?, Order::Sorted);
    assert_eq!(Array::counting(PType::U64, len)?.order(cx)?, Order::Strict);
    assert_eq!(Array::all(true, len).order(cx)?, Order::Sorted);
    Ok(())
}
