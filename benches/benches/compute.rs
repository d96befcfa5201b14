//! Sortedness and aggregates on encoded data, each beside the obvious way.

use std::hint::black_box;

use arrow_arith::aggregate::{max, min, sum};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int32Array, Int64Array};
use rand::prelude::*;
use vortex_array::compute::Aggregate;
use vortex_array::{Array, Context, PType, Result};
use vortex_benches::race;
use vortex_compress::encodings::{BitPacked, FrameOfReference};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SORTED_ROWS: i32 = 10_000_000;
const SORTED_ROUNDS: usize = 31;
const AGGREGATED_ROWS: usize = 4_000_000;
const AGGREGATE_ROUNDS: usize = 21;
const RUN_LEN: usize = 20;

type Kernel = fn(&Int64Array) -> Option<i64>;

/// Each of our aggregates, and Arrow's kernel for it.
const AGGREGATES: [(Aggregate, Kernel); 3] = [
    (Aggregate::Sum, sum),
    (Aggregate::Min, min),
    (Aggregate::Max, max),
];

fn report(name: &str, [ours, obvious]: [f64; 2]) {
    println!(
        "{name:28} {:8.3} ms, the obvious way {:8.3} ms, {:5.1} times as fast",
        ours * 1e3,
        obvious * 1e3,
        obvious / ours
    );
}

/// The obvious way compares row by row.
fn sortedness() {
    let sorted = Int32Array::from_iter_values(0..SORTED_ROWS);
    let mut ours = || {
        // The answer is remembered on an array, so each round gets a new one.
        let array = Array::from_arrow(&sorted, &mut Context::default()).unwrap();
        assert!(array.is_sorted(&mut Context::default()).unwrap());
    };
    let mut row_by_row = || {
        let values = black_box(sorted.values());
        assert!(values.windows(2).all(|pair| pair[0] <= pair[1]));
    };
    report(
        "is_sorted",
        race(SORTED_ROUNDS, [&mut ours, &mut row_by_row]),
    );
}

/// The obvious way decodes, and then calls Arrow's kernel.
fn aggregates(name: &str, array: &Array) {
    for (aggregate, kernel) in AGGREGATES {
        let mut ours = || {
            let totals = array.aggregate(&[aggregate], &mut Context::default());
            black_box(totals.unwrap());
        };
        let mut decode_first = || {
            let decoded = array.to_arrow(&mut Context::default()).unwrap();
            assert!(kernel(decoded.as_primitive::<Int64Type>()).is_some());
        };
        let seconds = race(AGGREGATE_ROUNDS, [&mut ours, &mut decode_first]);
        report(&format!("{aggregate:?} of {name}"), seconds);
    }
}

/// Random numbers of `width` bits.
fn packed(ptype: PType, len: usize, width: usize) -> Array {
    let values: Vec<u64> = StdRng::seed_from_u64(1).random_iter().take(len).collect();
    BitPacked::of(ptype.into(), &values, 0, width).unwrap()
}

fn main() -> Result<()> {
    sortedness();

    let rows = AGGREGATED_ROWS;
    let framed = FrameOfReference::of(packed(PType::I64, rows, 13), 1000)?;
    let dict = Array::dict(packed(PType::U8, rows, 6), packed(PType::I64, 64, 40))?;
    let runs = rows / RUN_LEN;
    let ends = Array::sequence(PType::U32.into(), RUN_LEN as i128, RUN_LEN as i128, runs)?;
    let run_end = Array::run_end(ends, packed(PType::I64, runs, 20), rows)?;

    aggregates("for(bitpacked)", &framed);
    aggregates("dict", &dict);
    aggregates("runend", &run_end);
    Ok(())
}
