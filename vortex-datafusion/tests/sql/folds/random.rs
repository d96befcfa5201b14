//! Seeded random folds, with holes, repeats, nulls and values that are no numbers.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{cast, take_record_batch};
use datafusion::arrow::datatypes::DataType;
use datafusion::prelude::SessionContext;
use rand::prelude::*;

use super::{Run, register, session, set};

const SPECIAL: [f64; 8] = [
    f64::NAN,
    f64::INFINITY,
    f64::NEG_INFINITY,
    -0.0,
    0.0,
    1e200,
    -1e30,
    1e-200,
];

/// A table `(h, t, d, e, x)` whose keys have so many values. Each kind of flaw is in about half of the tables.
fn tensor(rng: &mut StdRng, lens: [i64; 4], data_type: &DataType, flaws: f64) -> RecordBatch {
    let [holes, repeats, null_keys, nulls, specials] =
        [10.0, 5.0, 1.0, 10.0, 1.0].map(|weight| if rng.random() { flaws * weight } else { 0.0 });
    let step = *[1, 3, -1000].choose(rng).unwrap();
    let mut keys = [const { Vec::new() }; 4];
    let mut values = Vec::new();
    for cell in 0..lens.iter().product::<i64>() {
        let mut copies = usize::from(cell == 0 || !rng.random_bool(holes));
        while rng.random_bool(repeats) {
            copies += 2;
        }
        for _ in 0..copies {
            let mut rest = cell;
            for (axis, len) in lens.into_iter().enumerate() {
                // Only `t` is not joined, so only there can the sides differ.
                let key = rest % len * if axis == 1 { step } else { 1 };
                keys[axis].push((cell == 0 || !rng.random_bool(null_keys)).then_some(key));
                rest /= len;
            }
            let value = if data_type.is_floating() && rng.random_bool(specials) {
                *SPECIAL.choose(rng).unwrap()
            } else {
                rng.random_range(-100.0..100.0)
            };
            values.push((!rng.random_bool(nulls)).then_some(value));
        }
    }
    let keys = keys.map(|key| Arc::new(Int64Array::from(key)) as ArrayRef);
    let values = cast(&Float64Array::from(values), data_type).unwrap();
    let columns = ["h", "t", "d", "e"]
        .into_iter()
        .zip(keys)
        .chain([("x", values)]);
    shuffled(&RecordBatch::try_from_iter(columns).unwrap(), rng)
}

fn shuffled(table: &RecordBatch, rng: &mut StdRng) -> RecordBatch {
    let mut order: Vec<u32> = (0..table.num_rows() as u32).collect();
    order.shuffle(rng);
    take_record_batch(table, &UInt32Array::from(order)).unwrap()
}

fn query(keys: &[&str], aggregates: &str, mask: &str) -> String {
    let keys = keys.join(", ");
    format!(
        "SELECT {keys}, {aggregates} FROM q JOIN k ON q.h = k.h AND q.d = k.d AND q.e = k.e
         WHERE {mask} GROUP BY {keys}"
    )
}

/// Checks that the fold runs, and that each sum is the engine's within the bound of summation.
async fn check(ctx: &SessionContext, keys: &[&str], term: &str, mask: &str) -> Run {
    let sql = query(keys, &format!("sum({term})"), mask);
    let run = Run::new(ctx, &sql).await;
    assert_eq!(run.paths(), "folded", "{sql}");
    // Either sum may be off by a rounding for each term, and one for the scale.
    let bound = format!("(count(*) + 1) * {:e} * sum(abs({term}))", f64::EPSILON);
    let reference =
        Run::without_folds(ctx, &query(keys, &format!("sum({term}), {bound}"), mask)).await;
    let sums = run.by_keys(keys.len(), keys.len());
    let expected = reference.by_keys(keys.len(), keys.len());
    let bounds = reference.by_keys(keys.len(), keys.len() + 1);
    assert!(sums.keys().eq(expected.keys()), "{sql}");
    for (group, &sum) in &sums {
        let is_close = match (sum, expected[group]) {
            (Some(sum), Some(expected)) if expected.is_finite() => {
                (sum - expected).abs() <= bounds[group].unwrap()
                    && sum.to_bits() != (-0.0f64).to_bits()
            }
            (sum, expected) => format!("{sum:?}") == format!("{expected:?}"),
        };
        assert!(
            is_close,
            "{sql}: {group:?} has {sum:?}, not {:?}",
            expected[group]
        );
    }
    run
}

#[tokio::test]
async fn small_folds_agree_with_the_engine_on_the_calling_thread() {
    let ctx = session(2);
    for seed in 0..120 {
        println!("seed {seed}");
        let rng = &mut StdRng::seed_from_u64(seed);
        let types = [
            DataType::Float64,
            DataType::Float64,
            DataType::Float32,
            DataType::Int32,
        ];
        let data_type = types.choose(rng).unwrap();
        let [h, d, e] = [3, 4, 2].map(|most| rng.random_range(1..=most));
        // Some lines have more than a word of cells.
        let d = if seed % 10 == 0 { 70 } else { d };
        for name in ["q", "k"] {
            let t = rng.random_range(1..=6);
            let table = tensor(rng, [h, t, d, e], data_type, 0.03);
            register(
                &ctx,
                name,
                &table,
                rng.random_range(1..4),
                rng.random_range(1..50),
            );
        }
        let terms = [
            "q.x * k.x",
            "k.x * q.x * 0.3",
            "3 * (q.x * k.x)",
            "-q.x * k.x / 7.0",
        ];
        let term = terms.choose(rng).unwrap();
        let groupings: [(&[&str], &str); 6] = [
            (&["q.h", "q.t", "k.t"], "true"),
            (&["k.t", "k.h", "q.t"], "q.t >= k.t"),
            (&["q.h", "q.t", "k.t"], "(q.t + k.h) % 2 = 0 OR k.t IS NULL"),
            (&["q.t", "k.t"], "q.t <> k.t"),
            (&["q.h", "k.e", "k.t"], "true"),
            (&["q.t"], "true"),
        ];
        let (keys, mask) = groupings.choose(rng).unwrap();
        assert_eq!(check(&ctx, keys, term, mask).await.tasks(), 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn large_folds_have_the_same_bits_for_any_threads_batches_and_order() {
    let keys = ["q.h", "q.t", "k.t"];
    for (seed, data_type) in [(1, DataType::Float64), (2, DataType::Float32)] {
        let rng = &mut StdRng::seed_from_u64(seed);
        let tables = [("q", 700), ("k", 4)]
            .map(|(name, t)| (name, tensor(rng, [7, t, 8, 2], &data_type, 0.002)));
        let mut answers = Vec::new();
        for (partitions, batch_rows) in [(2, 8192), (1, 100_000), (5, 777)] {
            let ctx = session(partitions);
            set(
                &ctx,
                &format!("datafusion.execution.batch_size = {batch_rows}"),
            )
            .await;
            for (name, table) in &tables {
                register(&ctx, name, &shuffled(table, rng), partitions, batch_rows);
            }
            let mask = "(q.t + k.t) % 5 <> 1";
            let run = if answers.is_empty() {
                check(&ctx, &keys, "q.x * k.x", mask).await
            } else {
                Run::new(&ctx, &query(&keys, "sum(q.x * k.x)", mask)).await
            };
            assert_eq!(run.paths(), "folded");
            assert_eq!(run.tasks() > 0, partitions > 1);
            answers.push(run.answer);
        }
        // Arrow compares bytes.
        assert!(answers.iter().all(|answer| *answer == answers[0]));
    }
}

#[tokio::test]
async fn repeats_are_added_in_an_order_of_their_own() {
    let rng = &mut StdRng::seed_from_u64(0);
    let ctx = session(1);
    let tables = ["q", "k"].map(|name| (name, tensor(rng, [2, 20, 3, 1], &DataType::Float64, 0.0)));
    let mut answers = Vec::new();
    for _ in 0..5 {
        for (name, table) in &tables {
            register(&ctx, name, &shuffled(table, rng), 3, 7);
        }
        // Without `t`, each key comes twenty times.
        answers.push(
            check(&ctx, &["q.h", "q.d"], "q.x * k.x", "true")
                .await
                .answer,
        );
    }
    assert!(answers.iter().all(|answer| *answer == answers[0]));
}
