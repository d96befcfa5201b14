//! Filters and projections that compute: their values, the rows that may fail, and what they spare a scan.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::builder::{Int64Builder, MapBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::*;
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, Schema};
use rand::prelude::*;
use vortex_file::array::PType;
use vortex_file::expr::{call, case};
use vortex_file::{ErrorKind, Expr, File, Metrics, Result, Scan, StringForm, ZONE_ROWS, column};
use vortex_testkit::{batch, random_array};

use crate::{array, counting, file_of};

fn select(scan: Scan, list: &str) -> Result<RecordBatch> {
    scan.select(Expr::parse_list(list)?).into_batch()
}

/// The values of one expression, joined by spaces.
fn shown(scan: Scan, text: &str) -> Result<String> {
    let values = select(scan, text)?.column(0).clone();
    let show = |row| match values.logical_nulls() {
        Some(nulls) if nulls.is_null(row) => "null".into(),
        _ => array_value_to_string(&values, row).unwrap(),
    };
    Ok((0..values.len())
        .map(show)
        .collect::<Vec<String>>()
        .join(" "))
}

fn filtered(file: &File, condition: &str) -> Scan {
    file.scan().filter(Expr::parse(condition).unwrap())
}

fn orders() -> File {
    let orders = record_batch!(
        ("id", Int64, [1, 2, 3, 4]),
        ("item", Utf8, [Some("Tea"), Some("Rye"), None, Some("Tea")]),
        ("price", Float64, [2.5, 4.0, 1.0, 3.0]),
        ("quantity", Int8, [Some(2), None, Some(0), Some(127)])
    );
    file_of(&orders.unwrap())
}

#[test]
fn projections_compute() {
    let file = orders();
    for (text, values) in [
        ("price * quantity", "5.0 null 0.0 381.0"),
        ("1 + 2 * 3 - -id", "8 9 10 11"),
        ("7 // 2 || upper(item)", "3TEA 3RYE null 3TEA"),
        ("NULL", "null null null null"),
        ("coalesce(quantity, NULL, id * 10)", "2 20 0 127"),
        ("if(id < 3, 'early', item)", "early early null Tea"),
        (
            "CASE item WHEN 'Tea' THEN 1.5 WHEN 'Rye' THEN id END",
            "1.5 2.0 null 1.5",
        ),
        ("quantity > 1", "true null false true"),
        ("(price > id OR quantity > 1)::INT + 1", "2 2 1 2"),
        ("item LIKE 'T' || '%'", "true false null true"),
        (
            "SUBSTRING(item FROM 2 FOR 1) || TRIM(LEADING 'T' FROM item)",
            "eea yRye null eea",
        ),
        (
            "EXTRACT(DAY FROM DATE '2024-02-27' + INTERVAL (id) DAY)",
            "28 29 1 2",
        ),
        ("[id, 7][2 - id % 2]", "1 7 3 7"),
    ] {
        assert_eq!(shown(file.scan(), text).unwrap(), values, "{text}");
    }
}

#[test]
fn projections_are_named_and_typed() {
    let file = orders();
    let found = select(file.scan(), "id AS key, lower( item ), *").unwrap();
    let names = found.schema_ref().fields().iter().map(|field| field.name());
    assert!(names.eq(["key", "lower( item )", "id", "item", "price", "quantity"]));
    assert_eq!(found.column(1).data_type(), &DataType::Utf8);

    let lowered = file
        .scan()
        .select([("item", call("lower", [column("item")]))]);
    let as_views = lowered
        .clone()
        .strings(StringForm::Views)
        .into_batch()
        .unwrap();
    assert_eq!(as_views.column(0).data_type(), &DataType::Utf8View);
    let (rows, encoded) = lowered.arrays().unwrap().next().unwrap().unwrap();
    assert_eq!([rows, encoded[0].len()], [4, 4]);
}

#[test]
fn projections_follow_takes_lookups_and_limits() {
    let file = orders();
    let keys = array(Int64Array::from(vec![4, 1]));
    for (scan, values) in [
        (file.scan().take(&[3, 0, 3]), "40 10 40"),
        (file.scan().take(&[]), ""),
        (file.scan().lookup([("id", keys)]), "10 40"),
        (filtered(&file, "id % 2 = 0").limit(1), "20"),
        (
            filtered(&file, "price * 2 > id + 3").take(&[3, 1, 0]),
            "20 10",
        ),
    ] {
        assert_eq!(shown(scan, "id * 10").unwrap(), values);
    }
}

/// `text` is a number in all rows but each seventh, whose `kind` says so.
fn mixed(rows: usize) -> File {
    let is_word = |row: usize| row % 7 == 6;
    let text = |row| {
        if is_word(row) {
            "x".into()
        } else {
            (row % 10).to_string()
        }
    };
    let kind = |row| if is_word(row) { "word" } else { "number" };
    file_of(&batch([
        ("row", counting(rows)),
        (
            "text",
            array(StringArray::from_iter_values((0..rows).map(text))),
        ),
        (
            "kind",
            array(StringArray::from_iter_values((0..rows).map(kind))),
        ),
    ]))
}

#[test]
fn a_row_that_is_dropped_or_not_chosen_raises_no_error() {
    for rows in [14, 700] {
        let file = mixed(rows);
        let expected = (0..rows).filter(|row| row % 7 != 6 && row % 10 > 4).count();
        for condition in [
            "kind = 'number' AND text::INT > 4",
            "text::INT > 4 AND kind = 'number'",
            "text::INT > 4 AND row % 7 <> 6",
            "text::INT > 4 AND text::BIGINT < 10 AND length(kind) = 6",
            "NOT (text::INT <= 4 OR upper(kind) = 'WORD')",
            "row < 0 OR (text::INT > 4 AND regexp_matches(text, '[0-9]'))",
            "CASE WHEN kind = 'word' THEN 0 ELSE text::INT END > 4",
            "CASE WHEN text::INT > 4 AND row % 7 < 6 THEN true WHEN row < 0 THEN 'x'::BOOL END",
            "coalesce(CASE kind WHEN 'word' THEN 0 END, text::INT) > 4",
            // Each term fails for some rows that the other drops.
            "if(row % 7 = 6, text::INT, 0) + row >= 0 AND TRY_CAST(text AS INT) > 4",
            "if(row % 14 = 6, text, if(row % 14 = 13, '0', text))::INT > 4
                AND if(row % 14 = 13, text, if(row % 14 = 6, '0', text))::INT > 4",
        ] {
            for batch_rows in [100, 1000] {
                let scan = filtered(&file, condition).batch_rows(batch_rows);
                let numbers = select(scan, "text::INT").unwrap();
                assert_eq!(numbers.num_rows(), expected, "{condition}");
            }
        }
    }
}

#[test]
fn a_row_that_no_key_finds_or_that_is_past_the_limit_raises_no_error() {
    let file = mixed(14);
    let keys = [
        ("row", array(Int64Array::from(vec![5, 6]))),
        ("text", array(StringArray::from(vec!["5", "nothing"]))),
        ("kind", array(StringArray::from(vec!["number", "word"]))),
    ];
    let lookup = filtered(&file, "if(row = 6, kind, text)::INT > 4").lookup(keys);
    let found: Vec<_> = lookup.matches().unwrap().map(Result::unwrap).collect();
    assert_eq!(found[0].pairs, [(0, 0)]);

    let first = |limit| shown(filtered(&file, "text::INT > 3").limit(limit), "row");
    assert_eq!(first(2).unwrap(), "4 5");
    assert_eq!(first(3).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_row_that_counts_raises_an_error_that_names_the_expression() {
    let file = orders();
    let overflow = "at line 1, column 12, in `quantity + 1`: overflow";
    for outcome in [
        shown(filtered(&file, "id > 1 AND quantity + 1 > 5"), "id"),
        shown(filtered(&file, "id < 2 OR  quantity + 1 < 5"), "id"),
        shown(file.scan(), "id, price, quantity + 1"),
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().contains(overflow), "{error}");
    }
    let built = case([(column("id").gt(1), column("item").cast(PType::I32))], 0);
    let error = file.scan().select([("n", built)]).into_batch().unwrap_err();
    assert!(
        error
            .to_string()
            .contains("in `CAST(item AS i32)`: cannot cast 'Rye'"),
        "{error}"
    );
}

/// Twenty zones, in which `x`, `ts` and `s` ascend. `ts` takes 100 days for each.
fn ascending(timestamp: &str) -> File {
    const ROWS: usize = 20 * ZONE_ROWS;
    const START_OF_2021: i64 = 1_609_459_200;
    let second = |row: usize| START_OF_2021 + (row * 100 * 86_400 / ZONE_ROWS) as i64;
    let seconds = TimestampSecondArray::from_iter_values((0..ROWS).map(second));
    let letter = |place: usize| char::from(b'a' + (place % 26) as u8);
    let word = |row: usize| format!("{}{}{row}", letter(row / 26_000), letter(row / 1000));
    let numbers = (0..ROWS as i64).map(|row| row - 19 * ZONE_ROWS as i64);
    file_of(&batch([
        ("x", array(Int64Array::from_iter_values(numbers))),
        ("ts", cast(&seconds, &timestamp.parse().unwrap()).unwrap()),
        (
            "s",
            array(StringArray::from_iter_values((0..ROWS).map(word))),
        ),
    ]))
}

#[test]
fn monotonic_forms_skip_zones() {
    for timestamp in ["Timestamp(µs)", "Timestamp(ms, \"Asia/Tokyo\")"] {
        let file = ascending(timestamp);
        for (condition, zones_read) in [
            ("year(ts) = 2024", 5),
            ("ts::date = '2024-03-01'", 1),
            ("x + 1 > 5", 1),
            ("starts_with(s, 'ab')", 1),
            ("date_trunc('month', ts) = '2024-03-01'", 1),
            ("ts + INTERVAL 1 HOUR < '2021-02-01'", 1),
            ("5 - x * 2 < 0", 1),
            ("round(x / 1000) IN (2, 3)", 1),
            ("abs(x) < 10", 2),
        ] {
            let metrics = Arc::new(Metrics::default());
            let rows = filtered(&file, condition)
                .metrics(metrics.clone())
                .count()
                .unwrap();
            let truths = select(file.scan(), &format!("coalesce({condition})")).unwrap();
            assert!(
                rows > 0 && rows == truths.column(0).as_boolean().true_count(),
                "{condition}"
            );
            assert_eq!(
                metrics.zones_pruned.load(Relaxed),
                20 - zones_read,
                "{condition} on {timestamp}"
            );
        }
        let everything = filtered(&file, "year(ts) > 2000 AND x // 2 < 10000").tasks();
        assert_eq!(everything.unwrap().known_rows(), Some(file.rows()));
    }
}

/// Within `coalesce`, a form is computed for each row. On its own it becomes a test of the stored values.
#[test]
fn monotonic_forms_give_what_computing_them_gives() {
    let rng = &mut StdRng::seed_from_u64(1);
    let forms = [
        "x + 100",
        "7 - x",
        "x * -3",
        "x // 10",
        "x / 4",
        "-x",
        "floor(x * 0.5)",
        "x::SMALLINT",
        "x::FLOAT",
    ];
    let types = [
        "Int8",
        "UInt8",
        "Int64",
        "UInt64",
        "Float32",
        "Float64",
        "Decimal128(19, 2)",
    ];
    for data_type in types {
        let values = random_array(rng, &data_type.parse().unwrap(), 40);
        let file = file_of(&batch([("x", values), ("row", counting(40))]));
        for form in forms {
            let sign = ["=", "<>", "<", "<=", ">", ">="].choose(rng).unwrap();
            let literal = ["0", "3", "-2.5", "100", "1e18", "'inf'::DOUBLE"]
                .choose(rng)
                .unwrap();
            let [plain, computed] = [form, &format!("coalesce({form})")]
                .map(|subject| filtered(&file, &format!("{subject} {sign} {literal}")));
            for row in 0..file.rows() {
                let count = |scan: &Scan| scan.clone().range(row..row + 1).count().ok();
                assert_eq!(
                    count(&plain),
                    count(&computed),
                    "{form} {sign} {literal} on {data_type}, row {row}"
                );
            }
        }
    }
}

#[test]
fn fields_are_reached_by_dots_and_subscripts_and_read_on_their_own() {
    const ROWS: usize = 20_000;
    let rng = &mut StdRng::seed_from_u64(1);
    let noise = Int64Array::from_iter_values((0..ROWS).map(|_| rng.random()));
    let points = array(StructArray::from(batch([
        ("x", counting(ROWS)),
        ("noise", array(noise)),
    ])));
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    for row in 0..ROWS {
        maps.keys()
            .append_value(if row % 2 == 0 { "even" } else { "odd" });
        maps.values().append_value(row as i64);
        maps.append(true).unwrap();
    }
    let file = file_of(&batch([("p", points), ("m", array(maps.finish()))]));
    for (text, values) in [("[p][1].x", "0 1 2"), ("m['odd']", "null 1 null")] {
        assert_eq!(shown(file.scan().limit(3), text).unwrap(), values);
    }
    for text in ["p.x * 2", "p['x'] * 2", "(p).x * 2"] {
        let metrics = Arc::new(Metrics::default());
        let doubled = select(file.scan().metrics(metrics.clone()), text).unwrap();
        assert_eq!(doubled.column(0).as_primitive::<Int64Type>().value(21), 42);
        assert!(metrics.bytes_read.load(Relaxed) < ROWS as u64, "{text}");
    }
}

#[test]
fn uuids_compare_with_their_text() {
    const LOW: &str = "01010101-0101-0101-0101-010101010101";
    const HIGH: &str = "F0F0F0F0-f0f0-f0f0-f0f0-f0f0f0f0f0f0";
    let bytes = [Some([1; 16]), None, Some([0xF0; 16])];
    let ids = FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes.into_iter(), 16).unwrap();
    let uuid = Field::new("id", DataType::FixedSizeBinary(16), true)
        .with_metadata([("ARROW:extension:name".into(), "arrow.uuid".into())].into());
    let schema = Schema::new(vec![uuid, Field::new("text", DataType::Utf8, true)]);
    let texts = array(StringArray::from(vec![HIGH; 3]));
    let file = file_of(&RecordBatch::try_new(schema.into(), vec![array(ids), texts]).unwrap());
    for (text, truths) in [
        (format!("id = '{HIGH}'"), "false null true"),
        (format!("id NOT IN ('{LOW}')"), "false null true"),
        (format!("id < UUID '{HIGH}'"), "true null false"),
        (format!("id::TEXT = '{LOW}'"), "true null false"),
        ("id = text".into(), "false null true"),
    ] {
        assert_eq!(shown(file.scan(), &text).unwrap(), truths, "{text}");
    }
    let error = filtered(&file, "id = 'f0'").count().unwrap_err();
    assert!(
        error.to_string().contains("cannot be compared with \"f0\""),
        "{error}"
    );
}

#[test]
fn durations_keep_their_unit_through_choices() {
    let waits = DurationSecondArray::from(vec![Some(90), None]);
    let file = file_of(&batch([("wait", array(waits))]));
    let found = select(file.scan(), "coalesce(wait, wait)").unwrap();
    assert_eq!(found.column(0), file.take(&[0, 1]).unwrap().column(0));
    let long = filtered(&file, "coalesce(wait, INTERVAL 1 HOUR) > INTERVAL 2 MINUTE");
    assert_eq!(long.count().unwrap(), 1);
}

/// Strings of up to twelve bytes lie inside their views, and take other paths.
#[test]
fn short_and_long_text_agrees_with_the_standard_library() {
    let rng = &mut StdRng::seed_from_u64(1);
    let letters = ['A', 'b', 'B', 'é', 'É', 'Ⱥ', ' '];
    for most_letters in [2, 16] {
        let mut word = |_| -> String {
            let len = rng.random_range(0..=most_letters);
            (0..len).map(|_| letters.choose(rng).unwrap()).collect()
        };
        let words: Vec<String> = (0..500).map(&mut word).collect();
        let table = batch([("s", array(StringArray::from(words.clone())))]);
        let computed = |text: &str| Expr::parse(text).unwrap().evaluate(&table).unwrap();
        let lowered = computed("lower(s)");
        let joined = computed("s || '-' || s");
        let found = computed("contains(lower(s), 'bé')");
        for (row, word) in words.iter().enumerate() {
            let lower = word.to_lowercase();
            assert_eq!(lowered.as_string::<i32>().value(row), lower);
            assert_eq!(
                joined.as_string::<i32>().value(row),
                format!("{word}-{word}")
            );
            assert_eq!(found.as_boolean().value(row), lower.contains("bé"));
        }
    }
}
