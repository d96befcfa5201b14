//! JSON Lines.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{Date32Array, DictionaryArray, Int8Array, StringArray};

use crate::{Folder, Outcome, batch, show};

fn convert(content: &str, options: &str) -> Outcome {
    Folder::with("in.jsonl", content).run(&format!("convert in.jsonl - --to jsonl {options}"))
}

#[test]
fn types_change_no_value() {
    for (values, expected) in [
        (r#"1|null|"NA""#, "Int64: 1 | ∅ | ∅"),
        (r#""123"|"true"|"""#, "Utf8: 123 | true | "),
        (r#"1|"x\n"|1.50"#, "Utf8: 1 | x\n | 1.50"),
        (
            r#"1|2.5|NaN|-Infinity|"inf""#,
            "Float64: 1.0 | 2.5 | NaN | -inf | inf",
        ),
        (r#""a \" NaN""#, "Utf8: a \" NaN"),
        (
            "123456789012345678901",
            "Decimal128(38, 0): 123456789012345678901",
        ),
        (r#""2024-01-31""#, "Date32: 2024-01-31"),
        (
            "[1]|null|[]|[null,2.5]",
            "List(Float64): [1.0] | ∅ | [] | [∅, 2.5]",
        ),
        (r#"[1]|{"b":2}|3"#, r#"Utf8: [1] | {"b":2} | 3"#),
        ("{}", "Utf8: {}"),
    ] {
        let lines: String = values
            .split('|')
            .map(|value| format!("{{\"a\": {value}}}\n"))
            .collect();
        assert_eq!(
            show(&Folder::with("in.jsonl", lines).read("in.jsonl"), 0),
            expected
        );
    }
}

#[test]
fn keys_may_come_and_go() {
    let saved = "\u{feff}{\"z\":{\"x\":[{\"y\":true}]}}\r\n\r\n{\"\\u00e9\":1,\"z\":{\"w\":NaN}}";
    let expected = "{\"z\":{\"x\":[{\"y\":true}],\"w\":null},\"é\":null}\n{\"z\":{\"x\":null,\"w\":\"NaN\"},\"é\":1}\n";
    assert_eq!(convert(saved, "").ok().stdout, expected);
}

#[test]
fn a_late_row_decides_the_schema() {
    let folder = Folder::with(
        "in.ndjson",
        "{\"amount\":1}\n".repeat(90_000) + "{\"amount\":0.5,\"late\":[true]}",
    );
    let first = folder.read("in.ndjson").slice(0, 1);
    assert_eq!(
        [show(&first, 0), show(&first, 1)],
        ["Float64: 1.0", "List(Boolean): ∅"]
    );
}

#[test]
fn types_can_be_given_by_path() {
    let outcome = convert(
        r#"{"a":{"b":"07","c":[1]}}"#,
        "--type a.b=int --type a.c=text",
    );
    assert_eq!(outcome.ok().stdout.trim(), r#"{"a":{"b":7,"c":"[1]"}}"#);
}

#[test]
fn bad_lines_are_named() {
    convert("{}\n\n{\"a\":\n", "").fails(&["in.jsonl", "line 3", "--ignore-line"]);
    convert("{}\n[{\"a\":1}]", "").fails(&["line 2", "expected an object"]);
    convert("{\"a\":1,\"a\":2}", "").fails(&["line 1", "\"a\" twice"]);
    convert("{\"a\":\"01/02/2024\"}", "").fails(&["line 1", "--date-format"]);
    convert(
        &format!("{{\"a\":{}{}}}", "[".repeat(1000), "]".repeat(1000)),
        "",
    )
    .fails(&["line 1", "--type"]);
    assert_eq!(
        convert("# made by hand\n{\"a\":1}", "--ignore-line 1")
            .ok()
            .stdout,
        "{\"a\":1}\n"
    );
}

#[test]
fn output_hides_no_null_and_no_error() {
    let values = Arc::new(StringArray::from(vec![Some("a"), None]));
    let dictionary = DictionaryArray::<Int8Type>::new(Int8Array::from(vec![0, 1]), values);
    let folder = Folder::with_batches(&[batch([("d", Arc::new(dictionary))])]);
    assert_eq!(
        folder.run("convert in.arrow - --to jsonl").ok().stdout,
        "{\"d\":\"a\"}\n{\"d\":null}\n"
    );

    let folder = Folder::with_batches(&[batch([(
        "day",
        Arc::new(Date32Array::from(vec![i32::MAX])),
    )])]);
    folder
        .run("convert in.arrow out.jsonl")
        .fails(&["out.jsonl", "2147483647"]);
    folder
        .run("convert in.arrow out.csv")
        .fails(&["out.csv", "2147483647"]);
}
