//! What execution costs in stack, allocations and memory.

use allocation_counter::measure;
use vortex_array::compute::{Aggregate, Order};
use vortex_array::encodings::{FixedList, Struct};
use vortex_array::{
    Array, Context, DType, ErrorKind, Field, Kind, MemoryLimit, PType, Registry, Value, Values,
};

use crate::model::{array_of, assert_same, values_of};
use crate::reencode::through_bytes;

pub fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new()
        .stack_size(256 << 10)
        .spawn(work)
        .unwrap()
        .join()
        .unwrap();
}

/// Three sorted rows of a number, a string, a struct and a list.
pub fn samples() -> Vec<(DType, Vec<Value>)> {
    let number = DType::primitive(PType::I32, true);
    let rows = [1, 2, 3].map(Value::Int);
    let items = rows.clone().map(|row| Value::Items([row].into())).to_vec();
    vec![
        (number.clone(), rows.to_vec()),
        (
            DType::new(Kind::Utf8, true),
            ["a", "b", "c"]
                .map(|text| Value::Bytes(text.into()))
                .to_vec(),
        ),
        (
            DType::structure([Field::new("x", number.clone())], true),
            items.clone(),
        ),
        (DType::list(number, true), items),
    ]
}

#[test]
fn a_hundred_thousand_chunks_fit_a_small_stack() {
    on_a_small_stack(|| {
        for (dtype, rows) in samples() {
            let source = array_of(&dtype, &rows);
            let chunks = (0..100_000)
                .map(|at| source.slice(at % 3..at % 3 + 1).unwrap())
                .collect();
            let decoded = Array::from(
                Array::chunked(dtype, chunks)
                    .unwrap()
                    .execute(&mut Context::default())
                    .unwrap(),
            );
            assert!(
                values_of(&decoded)
                    .iter()
                    .eq(rows.iter().cycle().take(100_000))
            );
        }
    });
}

#[test]
fn ten_thousand_encodings_deep_fit_a_small_stack() {
    let layers: [fn(Array) -> vortex_array::Result<Array>; 5] = [
        |inner| Array::dict(Array::from_values(vec![0u8, 1, 2]), inner),
        |inner| inner.masked(Array::all(true, 3)),
        |inner| Array::run_end(Array::from_values(vec![1u8, 2, 3]), inner, 3),
        |inner| {
            let patch = Array::constant(inner.dtype().clone(), Value::Null, 0)?;
            inner.patched(Array::counting(PType::U8, 0)?, patch)
        },
        |inner| {
            let more = Array::constant(inner.dtype().clone(), Value::Null, 1)?;
            Array::chunked(inner.dtype().clone(), vec![inner, more])?.slice(0..3)
        },
    ];
    on_a_small_stack(move || {
        let cx = &mut Context::default();
        for (dtype, rows) in samples() {
            for layers in layers.chunks(1).chain([&layers[..]]) {
                let stack = layers.iter().cycle().take(10_000);
                let deep = stack.fold(array_of(&dtype, &rows), |inner, layer| {
                    layer(inner).unwrap()
                });
                assert_same(&values_of(&deep), &rows, &deep);
                assert_eq!(deep.value(1, cx).unwrap(), rows[1]);
                assert_eq!(
                    deep.aggregate(&[Aggregate::Count], cx).unwrap(),
                    [Value::Int(3)]
                );
                assert_eq!(deep.order(cx).unwrap() == Order::Strict, !dtype.is_nested());
                match through_bytes(&deep, &Registry::default()) {
                    Ok(stored) => assert_same(&values_of(&stored), &rows, &stored),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::Limit),
                }
            }
        }
    });
}

#[test]
fn deep_codes_fit_a_small_stack() {
    on_a_small_stack(|| {
        let rotate = |codes, _| Array::dict(codes, Array::from_values(vec![1u8, 2, 0])).unwrap();
        let deep = (0..10_000).fold(Array::from_values(vec![0u8, 1, 2]), rotate);
        assert_eq!(
            deep.execute(&mut Context::default()).unwrap().fixed::<u8>(),
            [1, 2, 0]
        );
    });
}

fn chunks_of(chunk: Array, count: usize) -> Array {
    Array::chunked(chunk.dtype().clone(), vec![chunk; count]).unwrap()
}

#[test]
fn chunks_of_a_struct_take_few_allocations() {
    let dtype = DType::structure(
        (0..8).map(|at| Field::new(format!("f{at}"), PType::I64.into())),
        false,
    );
    let stored = Struct::of(dtype, 100, vec![Array::from_values(vec![7i64; 100]); 8]).unwrap();
    for chunk in [
        stored.execute(&mut Context::default()).unwrap().into(),
        stored,
    ] {
        let chunked = chunks_of(chunk, 128);
        let allocations = measure(|| {
            assert_eq!(
                chunked.execute(&mut Context::default()).unwrap().len(),
                12_800
            )
        });
        assert!(
            allocations.count_total <= 40,
            "{allocations:?} for {chunked:?}"
        );
    }
}

#[test]
fn elements_of_chunks_are_not_copied() {
    let elements = Array::from_values(vec![0f32; 1000 * 1024]);
    let dtype = DType::new(Kind::FixedList(DType::from(PType::F32).into(), 1024), false);
    let chunked = chunks_of(FixedList::of(dtype, 1000, elements.clone()).unwrap(), 32);
    let decoded = chunked.execute(&mut Context::new(None, 1024)).unwrap();
    let Values::FixedList(joined) = decoded.values() else {
        panic!("{decoded:?}")
    };
    assert!(
        joined.children().len() == 32 && joined.children().iter().all(|chunk| chunk.is(&elements))
    );
}

#[test]
fn nulls_and_empty_lists_are_appended_as_runs() {
    let mut runs: Vec<_> = samples()
        .into_iter()
        .map(|(dtype, rows)| (dtype, rows, Value::Null))
        .collect();
    runs.push((
        runs[3].0.clone(),
        runs[3].1.clone(),
        Value::Items([].into()),
    ));
    let fixed = DType::new(Kind::FixedList(runs[2].0.clone().into(), 1000), true);
    runs.push((fixed, vec![Value::Null; 3], Value::Null));
    for (dtype, rows, value) in runs {
        let run = Array::constant(dtype.clone(), value.clone(), 1_000_000).unwrap();
        let chunked = Array::chunked(dtype.clone(), vec![array_of(&dtype, &rows), run]).unwrap();
        let cx = &mut Context::default();
        let mut decoded = None;
        let allocations = measure(|| decoded = chunked.execute(cx).ok());
        assert!(allocations.count_total <= 40, "{allocations:?} for {dtype}");
        let decoded = decoded.unwrap();
        assert_eq!(
            [2, 3, 1_000_002]
                .map(|row| decoded.value(row, cx).unwrap())
                .each_ref(),
            [&rows[2], &value, &value]
        );
    }
}

#[test]
fn chunks_without_nulls_make_no_bitmap() {
    let chunked = chunks_of(
        array_of(&DType::primitive(PType::U8, true), &[Value::Int(1)]),
        1000,
    );
    assert!(
        chunked
            .execute(&mut Context::new(None, 1000))
            .unwrap()
            .nulls()
            .is_none()
    );
}

#[test]
fn the_budget_refuses_before_anything_is_allocated() {
    for (dtype, rows) in samples() {
        let budget = MemoryLimit::new(1 << 20);
        let huge = Array::constant(dtype.clone(), Value::Null, 1 << 26).unwrap();
        let codes = Array::constant(PType::U8.into(), Value::Int(0), 1 << 26).unwrap();
        for array in [
            Array::dict(codes, array_of(&dtype, &rows)).unwrap(),
            chunks_of(huge.clone(), 2),
            huge,
        ] {
            let cx = &mut Context::new(Some(budget.clone()), usize::MAX);
            let allocations =
                measure(|| assert_eq!(array.execute(cx).unwrap_err().kind(), ErrorKind::Limit));
            assert!(
                allocations.bytes_total < 1 << 20,
                "{allocations:?} for {array:?}"
            );
        }
        assert_eq!(budget.used(), 0);
    }
}

#[test]
fn the_budget_is_charged_until_the_context_is_dropped() {
    let budget = MemoryLimit::new(1 << 20);
    let mut cx = Context::new(Some(budget.clone()), usize::MAX);
    Array::counting(PType::U32, 1000)
        .unwrap()
        .execute(&mut cx)
        .unwrap();
    assert_eq!(budget.used(), 4000);
    drop(cx);
    assert_eq!(budget.used(), 0);
}
