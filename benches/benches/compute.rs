//! Sortedness and aggregates on encoded data, each beside the obvious way.

use std::hint::black_box;

use arrow_arith::aggregate::{max, min, sum};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use rand::prelude::*;
use vortex_array::compute::Aggregate;
use vortex_array::{Array, Context, PType};
use vortex_benches::race;
use vortex_compress::encodings::{BitPacked, FrameOfReference};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn report(name: &str, [ours, obvious]: [f64; 2]) {
    println!(
        "{name:28} {:8.3} ms, the obvious way {:8.3} ms, {:5.1} times as fast",
        ours * 1e3,
        obvious * 1e3,
        obvious / ours
    );
}

fn main() -> vortex_array::Result<()> {
    let sorted = arrow_array::Int32Array::from_iter_values(0..10_000_000);
    // The answer is remembered on an array, so each round gets a new one.
    let mut ours = || {
        assert!(
            Array::from_arrow(&sorted, &mut Context::default())
                .unwrap()
                .is_sorted(&mut Context::default())
                .unwrap()
        )
    };
    let mut row_by_row = || {
        assert!(
            black_box(sorted.values())
                .windows(2)
                .all(|pair| pair[0] <= pair[1])
        )
    };
    report("is_sorted", race(31, [&mut ours, &mut row_by_row]));

    let rows = 4_000_000;
    let packed = |ptype: PType, len: usize, width: usize| {
        let values: Vec<u64> = StdRng::seed_from_u64(1).random_iter().take(len).collect();
        BitPacked::of(ptype.into(), &values, 0, width)
    };
    let arrays = [
        (
            "for(bitpacked)",
            FrameOfReference::of(packed(PType::I64, rows, 13)?, 1000)?,
        ),
        (
            "dict",
            Array::dict(packed(PType::U8, rows, 6)?, packed(PType::I64, 64, 40)?)?,
        ),
        (
            "runend",
            Array::run_end(
                Array::sequence(PType::U32.into(), 20, 20, rows / 20)?,
                packed(PType::I64, rows / 20, 20)?,
                rows,
            )?,
        ),
    ];
    for (name, array) in arrays {
        for (aggregate, kernel) in [
            (Aggregate::Sum, sum as fn(&_) -> _),
            (Aggregate::Min, min),
            (Aggregate::Max, max),
        ] {
            let mut ours = || {
                drop(black_box(
                    array
                        .aggregate(&[aggregate], &mut Context::default())
                        .unwrap(),
                ))
            };
            let mut decoded = || {
                assert!(
                    kernel(
                        array
                            .to_arrow(&mut Context::default())
                            .unwrap()
                            .as_primitive::<Int64Type>()
                    )
                    .is_some()
                )
            };
            report(
                &format!("{aggregate:?} of {name}"),
                race(21, [&mut ours, &mut decoded]),
            );
        }
    }
    Ok(())
}
