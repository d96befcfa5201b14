//! A context's limit is for one call, and its budget is for all that is held.

use arrow_array::LargeStringArray;
use vortex_array::encodings::Struct;
use vortex_array::{
    Array, Context, DType, ErrorKind, Field, Kind, MemoryLimit, PType, Target, Value,
};

const ROWS: usize = 1000;
/// Enough for one decoded column of [`ROWS`] rows, and not for ten.
const LIMIT: usize = 20_000;

fn columns() -> [Array; 4] {
    let numbers = Array::counting(PType::U64, ROWS).unwrap();
    let text = Value::Bytes("a string too long for a view".into());
    [
        numbers.clone(),
        numbers.masked(Array::all(false, ROWS)).unwrap(),
        Array::all(true, 100 * ROWS),
        Array::constant(DType::new(Kind::Utf8, false), text, ROWS).unwrap(),
    ]
}

#[test]
fn a_context_serves_any_number_of_calls() {
    let strings = LargeStringArray::from(vec!["a"; ROWS]);
    let first = Context::new(None, LIMIT);
    for mut cx in [first.sibling(), first] {
        let mut kept = Vec::new();
        for column in columns().iter().cycle().take(200) {
            kept.push(column.execute(&mut cx).unwrap());
            assert_eq!(column.to_arrow(&mut cx).unwrap().len(), column.len());
            column.value(7, &mut cx).unwrap();
        }
        for _ in 0..50 {
            assert_eq!(Array::from_arrow(&strings, &mut cx).unwrap().len(), ROWS);
        }
    }
}

#[test]
fn the_limit_counts_all_of_one_call() {
    let fields = (0..10).map(|at| Field::new(format!("f{at}"), PType::U64.into()));
    let column = Array::counting(PType::U64, ROWS + 1).unwrap();
    let column = column.slice(0..ROWS).unwrap();
    let table = Struct::of(DType::structure(fields, false), ROWS, vec![column; 10]).unwrap();
    let list = DType::list(table.dtype().clone(), false);
    let ends = Array::from_values(vec![0, ROWS as u32]);
    let one_row = vortex_array::encodings::List::of(list, table.clone(), ends).unwrap();

    let cx = &mut Context::new(None, 2 * LIMIT);
    let errors = [
        table.to_arrow(cx).err(),
        table.execute_until(Target::Flat, cx).err(),
        table.serialize(cx).err(),
        one_row.value(0, cx).err(),
    ];
    for error in errors {
        assert_eq!(error.unwrap().kind(), ErrorKind::Limit);
    }
    // A refusal does not spoil the context.
    assert_eq!(table.child(0).execute(cx).unwrap().len(), ROWS);
}

#[test]
fn a_budget_gets_back_the_buffers_that_were_dropped() {
    let budget = MemoryLimit::new(LIMIT);
    let mut cx = Context::new(Some(budget.clone()), usize::MAX);
    for column in columns().iter().cycle().take(1000) {
        assert_eq!(column.to_arrow(&mut cx).unwrap().len(), column.len());
    }
    drop(cx);
    assert_eq!(budget.used(), 0);
}

#[test]
fn a_budget_counts_the_results_that_are_kept() {
    for column in columns() {
        let budget = MemoryLimit::new(LIMIT);
        let mut cx = Context::new(Some(budget.clone()), usize::MAX);
        let results: Vec<_> = (0..3).map(|_| column.execute(&mut cx)).collect();
        assert!(results[0].is_ok());
        assert_eq!(results[2].as_ref().unwrap_err().kind(), ErrorKind::Limit);
        drop(cx);
        drop(results);
        assert_eq!(budget.used(), 0);
    }
}
