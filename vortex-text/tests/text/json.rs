//! Reading JSON.

use std::num::NonZeroUsize;

use arrow_array::RecordBatch;
use rand::prelude::*;
use vortex_text::{
    Error, ReadOptions, Result, TextFormat, TextInput, TextTable, TextWriter, WriteOptions,
};

use crate::guessed;

fn read(text: &str, format: TextFormat, options: ReadOptions) -> Result<RecordBatch> {
    let input = TextInput::from_bytes("in", text.as_bytes(), format);
    guessed(&TextTable::new(vec![input], options)?)
}

fn in_blocks(bytes: usize, options: &ReadOptions) -> ReadOptions {
    ReadOptions {
        block_bytes: NonZeroUsize::new(bytes),
        ..options.clone()
    }
}

/// The rows of a `.json` file, as JSON with spaces between them. They must not depend on the size of a block.
fn rows_with(text: &str, options: &ReadOptions) -> String {
    let batch = read(text, TextFormat::Json, options.clone()).unwrap();
    for bytes in [1, 7, 20] {
        let again = read(text, TextFormat::Json, in_blocks(bytes, options));
        assert_eq!(again.unwrap(), batch, "{text} in blocks of {bytes}");
    }
    let lines = WriteOptions {
        format: TextFormat::JsonLines,
        ..WriteOptions::default()
    };
    let mut writer = TextWriter::try_new(Vec::new(), &batch.schema(), &lines).unwrap();
    writer.write(&batch).unwrap();
    let written = String::from_utf8(writer.finish().unwrap().output).unwrap();
    written.trim_end().replace('\n', " ")
}

fn rows(text: &str) -> String {
    rows_with(text, &ReadOptions::default())
}

fn under(key: &str) -> ReadOptions {
    ReadOptions {
        json_key: Some(key.into()),
        ..ReadOptions::default()
    }
}

#[track_caller]
fn assert_refused(text: &str, parts: &[&str]) {
    for bytes in [1, 1 << 20] {
        let options = in_blocks(bytes, &ReadOptions::default());
        let message = read(text, TextFormat::Json, options)
            .unwrap_err()
            .to_string();
        for part in parts {
            assert!(message.contains(part), "{part:?} is not in {message:?}");
        }
    }
}

#[test]
fn every_layout_gives_the_same_table() {
    for text in [
        "{\"a\":1,\"b\":\"x\"}\r\r{\"b\":null,\"a\":2}",
        "{\"a\":1,\"b\":\"x\"}{\"a\":2}",
        "{\"a\":1,\"b\":\"x\"},\n{\"a\":2},\n",
        "\u{1e}{\"a\":1,\"b\":\"x\"}\n\u{1e}{\"a\":2}\n",
        "\u{feff}{\"a\":1,\"b\":\"x\"}\n\u{feff}{\"a\":2}\n",
        "{\r\n  \"a\" : 1,\r\n  \"b\" : \"x\"\r\n}\r\n{\r\n  \"a\" : 2\r\n}\r\n",
        "```json\n// \"made {today\n[{\"a\":1,\"b\":\"x\",},\n# it's ]\n{\"a\":2},]\n```",
        r#"[{"a":1,"b":"x"},{"a":2}]"#,
        r#"[{"a":1,"b":"x"}][][{"a":2}]"#,
        r#"[["a","b"],[1,"x"],[2,null]]"#,
        "[\"a\",\"b\"]\n[1,\"x\"]\n[2,null]\n",
        r#"{"people":[{"a":1,"b":"x"},{"a":2}]}"#,
        r#"{"total_count":2,"items":[{"a":1,"b":"x"},{"a":2}],"nextPage":null}"#,
        r#"{"took":1,"hits":{"hits":[{"a":1,"b":"x"},{"a":2}],"z":[1]},"y":{}}"#,
        r#"{"columns":["a","b"],"index":[0,1],"data":[[1,"x"],[2,null]]}"#,
        r#"{"a":[1,2],"b":["x",null]}"#,
        r#"{"a":{"0":1,"1":2},"b":{"0":"x","1":null}}"#,
        r#"{"0":{"a":1,"b":"x"},"1":{"a":2}}"#,
    ] {
        assert_eq!(rows(text), r#"{"a":1,"b":"x"} {"a":2,"b":null}"#, "{text}");
    }
}

#[test]
fn other_shapes_keep_all_their_values() {
    for (text, expected) in [
        ("[]", ""),
        (r#"{"items":[],"errors":[],"total":0}"#, ""),
        (r#"{"columns":["a"],"index":[],"data":[]}"#, ""),
        (r#"{"a":1,"b":{"c":[]}}"#, r#"{"a":1,"b":{"c":[]}}"#),
        ("[{},null]", "{} {}"),
        ("[null,\"a,]\"]", r#"{"column_1":null} {"column_1":"a,]"}"#),
        ("[[1,true]]", r#"{"column_1":1,"column_2":true}"#),
        (r#"{"a":{"7":1}}"#, r#"{"index":7,"a":1}"#),
        (r#"{"7":{"index":1}}"#, r#"{"level_0":7,"index":1}"#),
        (r#"{"a":1,"b":[2]}"#, r#"{"a":1,"b":[2]}"#),
        (r#"{"a":[1],"b":[2,3]}"#, r#"{"a":[1],"b":[2,3]}"#),
        (r#"{"a":[1],"b":[{"c":2}]}"#, r#"{"a":1,"b":{"c":2}}"#),
        (
            "{\"data\":[{\"a\":1}]}\n{\"data\":[]}",
            r#"{"data":[{"a":1}]} {"data":[]}"#,
        ),
        (
            "[{\"a\": 1}, {\"a\": [\n \" x\",\n NaN,\n]}]",
            r#"{"a":"1"} {"a":"[\" x\",\"NaN\"]"}"#,
        ),
    ] {
        assert_eq!(rows(text), expected, "{text}");
    }
}

#[test]
fn one_line_of_json_lines_is_one_row() {
    let line = r#"{"data":[{"a":1},{"a":2}]}"#;
    let batch = read(line, TextFormat::JsonLines, ReadOptions::default()).unwrap();
    assert_eq!(batch.num_rows(), 1);
    assert_eq!(batch.schema().field(0).name(), "data");
}

#[test]
fn an_unclear_object_needs_its_key() {
    let order = r#"{"id":7,"order":{"lines":[{"a":1}]}}"#;
    assert_refused(order, &["--json-key order.lines", "--from jsonl"]);
    assert_eq!(rows_with(order, &under("order.lines")), r#"{"a":1}"#);

    let two = r#"{"data":[{"a":1}],"included":[{"b":2}]}"#;
    assert_refused(two, &["\"data\" and \"included\"", "--json-key"]);
    assert_eq!(rows_with(two, &under("data")), r#"{"a":1}"#);
    let missing = read(two, TextFormat::Json, under("nope"));
    assert!(matches!(missing, Err(Error::WrongOption(_))));

    let keyed = r#"{"ann":{"a":1},"bo":{"a":2}}"#;
    assert_refused(keyed, &["a row or a column"]);
    let expected = r#"{"index":"ann","a":1} {"index":"bo","a":2}"#;
    assert_eq!(rows_with(keyed, &under("*")), expected);
}

#[test]
fn a_long_wrapped_array_is_streamed_and_what_follows_is_checked() {
    let row = format!("{{\"a\":\"{}\"}},", "x".repeat(10_000));
    let start = format!("{{\"data\":[{}{{}}]", row.repeat(900));
    let read = |end: &str| read(&(start.clone() + end), TextFormat::Json, Default::default());
    assert_eq!(read(",\"count\":901}").unwrap().num_rows(), 901);
    for (end, cause) in [
        (",\"more\":[{}]}", "--json-key"),
        ("}\n{}", "--from jsonl"),
        ("", "cut short"),
    ] {
        let message = read(end).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn no_value_is_changed() {
    for value in [
        "9223372036854775807",
        "-9223372036854775809",
        "0.1234567890123456789012345678901234567890",
        "1.7976931348623157e308",
        "\"\\u0000\\\\\\\"😀\"",
    ] {
        let row = format!("{{\"a\":{value}}}");
        assert_eq!(rows(&row), row);
    }
    assert_eq!(rows(r#"{"a":1e999}"#), r#"{"a":"1e999"}"#);
    assert_eq!(rows(r#"{"\u00e9":"\ud83d\ude00"}"#), r#"{"é":"😀"}"#);
}

#[test]
fn what_cannot_be_read_is_named_with_its_line() {
    for (row, cause) in [
        (r#"{"a":"\ud83d"}"#, "surrogate"),
        (r#"{"a":"\ude00"}"#, "surrogate"),
        (r#"{"a":"\x"}"#, "invalid escape"),
        (r#"{"a":"open}"#, "not closed"),
        (r#"{"a":null,"a":1}"#, "\"a\" twice"),
        (r#"{"b":{"a":1,"\u0061":1}}"#, "\"a\" twice"),
        (r#"{"a":01}"#, "expected a value"),
        (r#"{"a":1.}"#, "expected a value"),
        (r#"{"a":True}"#, "expected a value"),
        (r#"{"a":1 "b":2}"#, "expected `,` or `}`"),
        ("{'a':1}", "double quotes"),
        ("7", "expected an object"),
    ] {
        assert_refused(&format!("{{\n}}\n{row}\n{{}}"), &["line 3", cause]);
        assert_refused(&format!("[{{\r\n}},\r\n{row}\n,{{}}]"), &["line 3", cause]);
    }
    let deep = format!("{{}}\n{{\"a\":{}", "[".repeat(100_000));
    assert_refused(&deep, &["line 2", "nested over 48"]);
    assert_refused("[[\"a\",\"b\"],\n[1]]", &["line 2", "1 values for 2"]);
    assert_refused("[{}]\n{}", &["line 2", "another array"]);
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for whole in [r#"[{"a":1},{"a":[2]}]"#, r#"{"data":[{"a":1},{"a":2}]}"#] {
        for length in 1..whole.len() {
            assert_refused(&whole[..length], &["invalid JSON"]);
        }
    }
}

#[test]
fn an_ignored_row_may_be_broken_or_span_lines() {
    let options = ReadOptions {
        ignored_lines: vec![2, 3],
        ..ReadOptions::default()
    };
    let text = "{\"a\":1}\n{\"a\":\"x\n{\n\"a\":\"y\"\n}\n{\"a\":2}";
    assert_eq!(rows_with(text, &options), r#"{"a":1} {"a":2}"#);
}

/// Writes random rows, whose strings are full of what could be taken for the edge of a row.
struct RandomJson {
    rng: StdRng,
    text: String,
    /// What may stand between two tokens.
    spaces: &'static [&'static str],
}

impl RandomJson {
    const STRING_PARTS: [&str; 12] = [
        "é",
        "😀",
        "\\\"",
        "\\\\",
        "}\\n{",
        "},{",
        "]",
        "[",
        "\\ud83d\\ude00",
        "//",
        ",",
        "sixteen or more bytes",
    ];

    fn token(&mut self, token: &str) {
        self.text += token;
        self.text += self.spaces.choose(&mut self.rng).unwrap();
    }

    fn object(&mut self, depth: usize) {
        let mut keys = vec!["text", "number", "a key of over thirty-two bytes, or }"];
        if depth < 2 {
            keys.extend(["list", "object"]);
        }
        if self.rng.random_bool(0.2) {
            keys.shuffle(&mut self.rng);
            keys.truncate(self.rng.random_range(0..4));
        }
        if self.rng.random_bool(0.01) {
            keys.push("rare");
        }
        self.token("{");
        for (position, key) in keys.into_iter().enumerate() {
            if position > 0 {
                self.token(",");
            }
            self.token(&format!("\"{key}\""));
            self.token(":");
            self.value(key, depth);
        }
        self.token("}");
    }

    fn value(&mut self, key: &str, depth: usize) {
        match key {
            _ if self.rng.random_bool(0.1) => self.token("null"),
            "object" => self.object(depth + 1),
            "list" => {
                self.token("[");
                for position in 0..self.rng.random_range(0..3) {
                    if position > 0 {
                        self.token(",");
                    }
                    self.object(depth + 1);
                }
                self.token("]");
            }
            "number" if self.rng.random_bool(0.02) => self.token("2.5e-1"),
            "number" => {
                let number = self.rng.random_range(-99..999);
                self.token(&number.to_string());
            }
            _ => {
                let parts = Self::STRING_PARTS.choose_multiple(&mut self.rng, 3);
                let content: String = parts.copied().collect();
                self.token(&format!("\"{content}\""));
            }
        }
    }
}

/// The same rows for one seed, with `spaces` between their tokens.
fn random_rows(seed: u64, spaces: &'static [&'static str; 2]) -> Vec<String> {
    let mut json = RandomJson {
        rng: StdRng::seed_from_u64(seed),
        text: String::new(),
        spaces,
    };
    let mut rows = Vec::new();
    for _ in 0..30 {
        json.object(0);
        rows.push(std::mem::take(&mut json.text));
    }
    rows
}

#[test]
fn threads_blocks_and_layout_change_nothing() {
    for seed in 0..12 {
        let mut rng = StdRng::seed_from_u64(seed);
        let lines = random_rows(seed, &["", ""]).join("\n");
        let expected = read(&lines, TextFormat::JsonLines, ReadOptions::default()).unwrap();
        assert_eq!(expected.num_rows(), 30);
        for spaces in [&["", ""], &[" ", "\r\n"], &["\n  ", "\n  "]] {
            let rows = random_rows(seed, spaces);
            let array = format!("[{}]", rows.join(","));
            let wrapped = format!("{{\"data\":{array},\"next\":\"]\"}}");
            for text in [rows.join("\n"), rows.concat(), array, wrapped] {
                let options = ReadOptions {
                    threads: NonZeroUsize::new(rng.random_range(1..5)),
                    block_bytes: NonZeroUsize::new(rng.random_range(1..3000)),
                    ..ReadOptions::default()
                };
                let batch = read(&text, TextFormat::Json, options).unwrap();
                assert!(batch == expected, "seed {seed}: {text}");
            }
        }
    }
}

#[test]
fn damaged_text_gives_one_result_for_any_block_size() {
    const SAMPLES: [&str; 5] = [
        "{\"a\":1,\"b\":[{\"c\":\"é\\n\"}]}\n{\"b\":[],\"a\":2.5}\n{}\n",
        "[{\"a\":[1,null]},\r\n// ]\n{\"a\":{}}][{\"b\":true}]",
        "{\"data\":[[\"a\",\"b\"],[1,\"x\"],[2,[]]],\"total\":{}}",
        "{\"a\":{\"1\":1,\"2\":[2]},\"b\":{\"1\":null,\"2\":NaN}}",
        "[1,\"a\",null,[2],-3e1]",
    ];
    const DAMAGE: [&str; 14] = [
        "", "{", "}", "[", "]", ",", "\"", "\\", "\n", "\r", "#", "1", "null", "}\n{",
    ];
    let mut rng = StdRng::seed_from_u64(7);
    for _ in 0..5000 {
        let mut text = SAMPLES.choose(&mut rng).unwrap().to_string();
        for _ in 0..rng.random_range(1..4) {
            let start = text.floor_char_boundary(rng.random_range(0..=text.len()));
            let end = text.floor_char_boundary(start + rng.random_range(0..3));
            text.replace_range(start..end, DAMAGE.choose(&mut rng).unwrap());
        }
        let options = ReadOptions {
            threads: NonZeroUsize::new(1),
            ..ReadOptions::default()
        };
        let small_blocks = in_blocks(rng.random_range(1..30), &options);
        let at_once = read(&text, TextFormat::Json, options);
        let in_parts = read(&text, TextFormat::Json, small_blocks);
        assert_eq!(at_once.ok(), in_parts.ok(), "{text:?}");
    }
}
