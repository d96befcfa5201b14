//! Dates, times and durations compare by what they denote, whatever their units.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, DictionaryArray, Int32Array, Int64Array, RunArray, StructArray, make_array,
};
use arrow_schema::{DataType, Field};
use vortex_file::expr::Literal;
use vortex_file::{ErrorKind, Expr, File, Result, Scan, column};
use vortex_testkit::batch;

use crate::{array, counting, file_of};

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

/// An Arrow type, and the nanoseconds in its tick.
type Unit = (&'static str, i128);

const MOMENTS: &[Unit] = &[
    ("Date32", DAY),
    ("Date64", 1_000_000),
    ("Timestamp(s)", SECOND),
    ("Timestamp(ms)", 1_000_000),
    ("Timestamp(us, \"UTC\")", 1_000),
    ("Timestamp(ns)", 1),
];
const ZONED: &[Unit] = &[
    ("Timestamp(s, \"+05:30\")", SECOND),
    ("Timestamp(ns, \"Europe/Oslo\")", 1),
];
const TIMES: &[Unit] = &[
    ("Time32(s)", SECOND),
    ("Time32(ms)", 1_000_000),
    ("Time64(us)", 1_000),
    ("Time64(ns)", 1),
];
const DURATIONS: &[Unit] = &[
    ("Duration(s)", SECOND),
    ("Duration(ms)", 1_000_000),
    ("Duration(us)", 1_000),
    ("Duration(ns)", 1),
];

type Holds = fn(Ordering) -> bool;
const COMPARISONS: [(&str, Holds); 6] = [
    ("=", Ordering::is_eq),
    ("<>", Ordering::is_ne),
    ("<", Ordering::is_lt),
    ("<=", Ordering::is_le),
    (">", Ordering::is_gt),
    (">=", Ordering::is_ge),
];

fn is_narrow(data_type: &DataType) -> bool {
    data_type.primitive_width() == Some(4)
}

fn typed(ticks: impl IntoIterator<Item = Option<i64>>, name: &str) -> ArrayRef {
    let data_type: DataType = name.parse().unwrap();
    let data = if is_narrow(&data_type) {
        let narrow = |tick: Option<i64>| tick.map(|tick| i32::try_from(tick).unwrap());
        Int32Array::from_iter(ticks.into_iter().map(narrow)).into_data()
    } else {
        Int64Array::from_iter(ticks).into_data()
    };
    make_array(data.into_builder().data_type(data_type).build().unwrap())
}

/// Ticks that are equal across units, that only look equal, and that overflow in a finer unit.
fn samples((name, tick): Unit) -> Vec<Option<i64>> {
    let mut ticks = vec![0, 3, (3 * SECOND / tick) as i64];
    if name.starts_with("Time32") || name.starts_with("Time64") {
        ticks.push((DAY / tick - 1) as i64);
    } else {
        ticks.extend([-1, (DAY / tick) as i64, (-DAY / tick) as i64]);
        if is_narrow(&name.parse().unwrap()) {
            ticks.extend([i32::MIN, i32::MAX].map(i64::from));
        } else {
            ticks.extend([i64::MIN, i64::MAX]);
        }
    }
    ticks.into_iter().map(Some).chain([None]).collect()
}

fn nanoseconds(ticks: &[Option<i64>], (_, tick): Unit) -> Vec<Option<i128>> {
    let scale = |ticks: &Option<i64>| Some(i128::from((*ticks)?) * tick);
    ticks.iter().map(scale).collect()
}

fn numbered<const N: usize>(columns: [(&str, ArrayRef); N]) -> File {
    let rows = counting(columns[0].1.len());
    file_of(&batch(columns.into_iter().chain([("row", rows)])))
}

fn rows_of(scan: Scan) -> Result<Vec<i64>> {
    let found = scan.columns(["row"]).into_batch()?;
    let rows = found.column(0).as_primitive::<Int64Type>();
    Ok(rows.values().to_vec())
}

fn passing(file: &File, text: &str) -> Result<Vec<i64>> {
    rows_of(file.scan().filter(Expr::parse(text)?))
}

fn expected(left: &[Option<i128>], right: &[Option<i128>], holds: Holds) -> Vec<i64> {
    let mut rows = Vec::new();
    for (row, pair) in (0..).zip(left.iter().zip(right)) {
        if let (Some(left), Some(right)) = pair
            && holds(left.cmp(right))
        {
            rows.push(row);
        }
    }
    rows
}

fn pairs_of(units: &[Unit]) -> Vec<(Unit, Unit)> {
    let with_each = |&left: &Unit| units.iter().map(move |&right| (left, right));
    units.iter().flat_map(with_each).collect()
}

fn every_pair() -> Vec<(Unit, Unit)> {
    let moments = [MOMENTS, ZONED].concat();
    [pairs_of(&moments), pairs_of(TIMES), pairs_of(DURATIONS)].concat()
}

/// A file whose columns `a` and `b` have every pair of samples, and the nanoseconds of both.
fn crossed(left: Unit, right: Unit) -> (File, [Vec<Option<i128>>; 2]) {
    let mut a = Vec::new();
    let mut b = Vec::new();
    for ours in samples(left) {
        for theirs in samples(right) {
            a.push(ours);
            b.push(theirs);
        }
    }
    let exact = [nanoseconds(&a, left), nanoseconds(&b, right)];
    let file = numbered([("a", typed(a, left.0)), ("b", typed(b, right.0))]);
    (file, exact)
}

fn has_no_zone((name, _): Unit) -> bool {
    !name.contains('"')
}

/// Whether one side is read in the zone of the other, which is not UTC.
fn is_read_in_zone(left: Unit, right: Unit) -> bool {
    (has_no_zone(left) && ZONED.contains(&right)) || (has_no_zone(right) && ZONED.contains(&left))
}

#[test]
fn a_column_without_a_zone_is_read_in_that_of_the_other() {
    let seconds_ahead_in_1970 = [19_800, 3_600];
    for (&zoned, ahead) in ZONED.iter().zip(seconds_ahead_in_1970) {
        for &local in MOMENTS.iter().filter(|&&unit| has_no_zone(unit)) {
            let midnight = -ahead * SECOND / zoned.1;
            let instants = [midnight - 1, midnight, midnight + 1].map(|ticks| Some(ticks as i64));
            let file = numbered([
                ("a", typed(instants, zoned.0)),
                ("b", typed([Some(0); 3], local.0)),
            ]);
            for (text, row) in [("a < b", 0), ("b = a", 1), ("b < a", 2)] {
                assert_eq!(passing(&file, text).unwrap(), [row], "{local:?} {zoned:?}");
            }
        }
    }
}

#[test]
fn columns_of_any_two_units_compare() {
    for (left, right) in every_pair() {
        if is_read_in_zone(left, right) {
            continue;
        }
        let (file, [a, b]) = crossed(left, right);
        for (sign, holds) in COMPARISONS {
            let found = passing(&file, &format!("a {sign} b")).unwrap();
            assert_eq!(found, expected(&a, &b, holds), "{left:?} {sign} {right:?}");
        }
    }
}

#[test]
fn columns_that_are_cast_to_dates_compare() {
    let forms = [
        ("#", 1),
        ("CAST(# AS DATE)", DAY),
        ("#::DATE::TIMESTAMP", DAY),
    ];
    let floored = |values: &[Option<i128>], step: i128| -> Vec<_> {
        let floor = |value: &Option<i128>| Some((*value)?.div_euclid(step) * step);
        values.iter().map(floor).collect()
    };
    for (left, right) in pairs_of(MOMENTS) {
        let (file, [a, b]) = crossed(left, right);
        for ((ours, our_step), (theirs, their_step)) in pairs_of(&forms) {
            for (sign, holds) in COMPARISONS {
                let sides = [ours.replace('#', "a"), theirs.replace('#', "b")];
                let text = sides.join(sign);
                assert_eq!(
                    passing(&file, &text).unwrap(),
                    expected(&floored(&a, our_step), &floored(&b, their_step), holds),
                    "{text} for {left:?} and {right:?}"
                );
            }
        }
    }
}

#[test]
fn literals_and_keys_of_any_unit_find_their_rows() {
    for (stored, given) in every_pair() {
        let values = nanoseconds(&samples(stored), stored);
        let file = numbered([("a", typed(samples(stored), stored.0))]);
        let keys = typed(samples(given), given.0);
        let literals = Literal::from_arrow(&keys).unwrap();
        for (row, exact) in nanoseconds(&samples(given), given).into_iter().enumerate() {
            let rows_where = |holds| expected(&values, &vec![exact; values.len()], holds);
            let literal = || literals[row].clone();
            let cases: [(Scan, Holds); 4] = [
                (
                    file.scan().lookup([("a", keys.slice(row, 1))]),
                    Ordering::is_eq,
                ),
                (
                    file.scan().filter(column("a").eq(literal())),
                    Ordering::is_eq,
                ),
                (
                    file.scan().filter(column("a").lt(literal())),
                    Ordering::is_lt,
                ),
                (
                    file.scan().filter(column("a").gt(literal())),
                    Ordering::is_gt,
                ),
            ];
            for (scan, holds) in cases {
                let found = rows_of(scan).unwrap();
                assert_eq!(found, rows_where(holds), "{exact:?} {given:?} {stored:?}");
            }
        }
    }
}

#[test]
fn durations_keep_their_unit_in_structs_dictionaries_and_runs() {
    let wrappings = |values: ArrayRef| {
        let codes = Int32Array::from(vec![0, 1]);
        let ends = Int32Array::from(vec![1, 2]);
        [
            array(DictionaryArray::new(codes, values.clone())),
            array(RunArray::<Int32Type>::try_new(&ends, &values).unwrap()),
            values,
        ]
    };
    let within = |values: ArrayRef| {
        let field = Arc::new(Field::new("f", values.data_type().clone(), true));
        array(StructArray::from(vec![(field, values)]))
    };
    for values in wrappings(typed([Some(3), Some(3000)], "Duration(ms)")) {
        let file = numbered([("a", values.clone()), ("s", within(within(values)))]);
        for name in ["a", "s.f.f"] {
            let text = format!("{name} = INTERVAL 3 SECOND");
            assert_eq!(passing(&file, &text).unwrap(), [1]);
        }
        for keys in wrappings(typed([Some(3), Some(4)], "Duration(s)")) {
            let both = [("a", keys.clone()), ("s.f.f", keys)];
            assert_eq!(rows_of(file.scan().lookup(both)).unwrap(), [1]);
        }
    }
}

#[test]
fn text_writes_intervals() {
    let waits = [-3_000, 3, 3_000, 5_400_000, i64::MAX].map(Some);
    let months = [-1, 3, 12, 14, 0].map(Some);
    let file = numbered([
        ("wait", typed(waits, "Duration(ms)")),
        ("term", typed(months, "Interval(YearMonth)")),
    ]);
    let cases: &[(&str, &[i64])] = &[
        ("wait = INTERVAL 3 SECOND", &[2]),
        ("wait = INTERVAL '3' seconds AND wait > 0", &[2]),
        ("wait = INTERVAL '3 seconds' OR wait = '3ms'", &[1, 2]),
        ("wait = INTERVAL -3 SECOND AND wait = -INTERVAL '3s'", &[0]),
        ("wait = '1 hour 30 minutes'::INTERVAL", &[3]),
        ("wait IN (INTERVAL '1.5 hours', '-00:00:03')", &[0, 3]),
        ("wait = INTERVAL '0 days 01:30:00'", &[3]),
        ("wait BETWEEN '3001 us' AND INTERVAL 1 DAY", &[2, 3]),
        ("wait = INTERVAL 9223372036854775807 MILLISECOND", &[4]),
        ("wait >= INTERVAL 9223372036854775807 WEEK", &[]),
        ("wait = 3", &[1]),
        (
            "term = INTERVAL 1 YEAR OR term = '1 year 2 months'",
            &[2, 3],
        ),
        ("term < INTERVAL '3' MONTH AND term = term", &[0, 4]),
    ];
    for (text, rows) in cases {
        assert_eq!(passing(&file, text).unwrap(), *rows, "{text}");
    }
    for text in [
        "wait = INTERVAL 3",
        "wait = INTERVAL '1 month 2 days'",
        "wait = INTERVAL '0.5 ns'",
        "wait = INTERVAL 1 MONTH",
        "wait = TIME '00:00:03'",
        "wait = INTERVAL 99999999999999999999999999999999999999 WEEK",
        "term = INTERVAL 30 DAY",
        "term = 3",
    ] {
        let kind = passing(&file, text).unwrap_err().kind();
        assert_eq!(kind, ErrorKind::Invalid, "{text}");
    }
}

#[test]
fn times_of_different_kinds_do_not_compare() {
    let kinds = [
        "Int64",
        "Timestamp(s)",
        "Time32(s)",
        "Duration(s)",
        "Interval(YearMonth)",
    ];
    for stored in kinds {
        for given in kinds {
            let three = typed([Some(3)], given);
            let file = numbered([("a", typed([Some(3)], stored)), ("b", three.clone())]);
            let literal = Literal::from_arrow(&three).unwrap().remove(0);
            let mut scans = vec![
                file.scan().filter(column("a").eq(column("b"))),
                file.scan().lookup([("a", three)]),
            ];
            // A plain number counts the unit of the duration that it meets.
            if (stored, given) != ("Duration(s)", "Int64") {
                scans.push(file.scan().filter(column("a").eq(literal)));
            }
            for scan in scans {
                let found = rows_of(scan).map_err(|error| error.kind());
                if stored == given {
                    assert_eq!(found, Ok(vec![0]));
                } else {
                    assert_eq!(found, Err(ErrorKind::Invalid), "{stored} and {given}");
                }
            }
        }
    }
}

#[test]
fn local_times_are_read_in_the_zone_of_the_column() {
    // In UTC: 2026-03-29 01:30, 2026-10-25 01:30 and 2026-01-04 23:00.
    let seconds = [1_774_747_800, 1_792_891_800, 1_767_567_600].map(Some);
    let file = numbered([("a", typed(seconds, "Timestamp(s, \"Europe/Oslo\")"))]);
    for (text, row) in [
        // The clocks skip the first, and show the second twice.
        ("a = '2026-03-29 02:30'", 0),
        ("a = '2026-10-25 02:30:00'", 1),
        ("a = '2026-10-25 01:30:00Z'", 1),
        ("a = '2026-1-5'", 2),
        ("a = TIMESTAMP '2026-01-05 12:00'::DATE", 2),
    ] {
        assert_eq!(passing(&file, text).unwrap(), [row], "{text}");
    }
}
