//! What the benchmarks share.

mod heap;

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use arrow_array::{
    BooleanArray, FixedSizeListArray, Int32Array, ListViewArray, StringViewArray, StructArray,
};
use arrow_schema::{DataType, Field};
pub use heap::Heap;
use rand::prelude::*;
use vortex_array::{Array, Context};

/// The median seconds of each job. They take turns, so that a noisy machine hurts all alike.
pub fn race<const N: usize>(rounds: usize, mut jobs: [&mut dyn FnMut(); N]) -> [f64; N] {
    let mut times = [(); N].map(|()| Vec::new());
    let random = &mut StdRng::seed_from_u64(1);
    for _ in 0..rounds {
        // A job pays for the caches and the freed memory that the one before it left.
        let mut turns: [usize; N] = std::array::from_fn(|turn| turn);
        turns.shuffle(random);
        for turn in turns {
            let started = Instant::now();
            black_box(&mut jobs[turn])();
            times[turn].push(started.elapsed().as_secs_f64());
        }
    }
    times.map(|mut times| *times.select_nth_unstable_by(rounds / 2, f64::total_cmp).1)
}

/// `chunks` chunks of `rows` rows of a kind: bool, varbinview, struct, list-view or fixed-size-list.
pub fn chunked(kind: &str, chunks: usize, rows: usize, list_size: usize) -> Array {
    let numbers = |len: usize| Arc::new(Int32Array::from_iter_values(0..len as i32));
    let field = |name: usize| Arc::new(Field::new(name.to_string(), DataType::Int32, false));
    let chunk: Arc<dyn arrow_array::Array> = match kind {
        "bool" => Arc::new(BooleanArray::from_iter(
            (0..rows).map(|row| Some(row % 3 == 0)),
        )),
        "varbinview" => Arc::new(StringViewArray::from_iter_values(
            (0..rows).map(|row| "text ".repeat(row % 5)),
        )),
        "struct" => Arc::new(StructArray::new(
            (0..8).map(field).collect(),
            vec![numbers(rows); 8],
            None,
        )),
        "list-view" => Arc::new(ListViewArray::new(
            field(0),
            (0..rows as i32).collect(),
            vec![3; rows].into(),
            numbers(rows + 3),
            None,
        )),
        _ => Arc::new(FixedSizeListArray::new(
            field(0),
            list_size as i32,
            numbers(rows * list_size),
            None,
        )),
    };
    let chunk = Array::from_arrow(&chunk, &mut Context::default()).unwrap();
    Array::chunked(chunk.dtype().clone(), vec![chunk; chunks]).unwrap()
}
