//! CSV and TSV.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{Float64Array, Int64Array, ListArray, RecordBatch, StringArray};
use rand::prelude::*;

use crate::{Folder, Outcome, batch, show};

#[track_caller]
fn read(content: impl AsRef<[u8]>, options: &str) -> RecordBatch {
    Folder::with("in.csv", content).read(&format!("in.csv {options}"))
}

fn convert(content: impl AsRef<[u8]>, options: &str) -> Outcome {
    Folder::with("in.csv", content).run(&format!("convert in.csv - --to csv {options}"))
}

/// A file whose first column holds `values`, which are parted by `|`.
fn column(values: &str, delimiter: char) -> String {
    let rows: String = values
        .split('|')
        .map(|value| format!("\"{value}\"{delimiter}x\n"))
        .collect();
    format!("a{delimiter}b\n{rows}")
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let clean =
        "id,name,price,ok,day\n1,Zoë,1234.5,true,2024-01-31\n2,\"a\nb\",,false,2024-02-01\n";
    let expected = read(clean, "");
    let types: Vec<_> = expected
        .schema()
        .fields()
        .iter()
        .map(|field| field.data_type().to_string())
        .collect();
    assert_eq!(types, ["Int64", "Utf8", "Float64", "Boolean", "Date32"]);

    let semicolons = clean.replace(',', ";");
    let line_ends = |end: &str| {
        clean
            .replace('\n', end)
            .replace(&format!("a{end}b"), "a\nb")
    };
    for saved in [
        format!("\u{feff}{clean}"),
        line_ends("\r\n"),
        line_ends("\r"),
        line_ends(",\n"),
        line_ends("\n\n,,,,\n"),
        clean.trim_end().into(),
        clean.replace(',', "\t"),
        clean.replace(',', ", "),
        semicolons.replace("1234.5", "1.234,5"),
        semicolons.replace("1234.5", "1\u{a0}234,5"),
        clean.replace("1234.5", "\"1,234.5\""),
        format!("sep=;\n{semicolons}"),
        format!("Sales report\n\n{clean}"),
        format!("Sales report,,,,\n,,,,\n{clean}"),
        format!("Exported,2024-05-01\nBy,me\n\n{clean}"),
        clean
            .replace(",,", ",NA,")
            .replace("true", "TRUE")
            .replace("false", "False"),
        clean
            .replace("2024-01-31", "31/01/2024")
            .replace("2024-02-01", "1/2/2024"),
        clean
            .replace("2024-01-31", "1/31/2024")
            .replace("2024-02-01", "2/1/2024"),
        clean
            .replace("2024-01-31", "31 Jan 2024")
            .replace("2024-02-01", "1 February 2024"),
    ] {
        assert_eq!(read(&saved, ""), expected, "{saved:?}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(read(&utf16, ""), expected);
    assert_eq!(read(&utf16[2..], "--encoding utf-16le"), expected);
    assert_eq!(
        read("\"a\",\"b\"\n\"1\",\"\"\n\"\",\"\"\n\"2\",\"x\"\n", ""),
        read("a,b\n1,\n2,x\n", "")
    );
}

#[test]
fn types_change_no_value() {
    for (values, expected) in [
        ("1|NA| 3 |", "Int64: 1 | ∅ | 3 | ∅"),
        ("NA|US", "Utf8: NA | US"),
        ("00123|5", "Utf8: 00123 | 5"),
        ("+4930123", "Utf8: +4930123"),
        ("-9223372036854775808", "Int64: -9223372036854775808"),
        (
            "1|12345678901234567891",
            "Decimal128(38, 0): 1 | 12345678901234567891",
        ),
        (
            "0.5|9007199254740993",
            "Decimal128(38, 1): 0.5 | 9007199254740993.0",
        ),
        ("99999999999999.99", "Decimal128(38, 2): 99999999999999.99"),
        (
            "0.30000000000000004|1e3|NaN|-inf",
            "Float64: 0.30000000000000004 | 1000.0 | NaN | -inf",
        ),
        ("1e999", "Utf8: 1e999"),
        ("1.234", "Float64: 1.234"),
        ("1,2|3,4", "Utf8: 1,2 | 3,4"),
        ("192.168.100.200", "Utf8: 192.168.100.200"),
        ("1.2.3", "Utf8: 1.2.3"),
        ("2024-02-30", "Utf8: 2024-02-30"),
        ("12:30", "Utf8: 12:30"),
        ("12:30:00", "Time64(µs): 12:30:00"),
        (
            "2024-01-02|2024-01-02 3:04 PM",
            "Timestamp(µs): 2024-01-02T00:00:00 | 2024-01-02T15:04:00",
        ),
        (
            "2024-01-02T05:30:00+05:30",
            "Timestamp(µs, \"UTC\"): 2024-01-02T00:00:00Z",
        ),
        (
            "2024-01-02T00:00:00.000000001",
            "Timestamp(ns): 2024-01-02T00:00:00.000000001",
        ),
        (
            "2024-01-02T00:00Z|2024-01-02T00:00",
            "Utf8: 2024-01-02T00:00Z | 2024-01-02T00:00",
        ),
    ] {
        assert_eq!(show(&read(column(values, ','), ""), 0), expected);
    }
}

#[test]
fn a_late_value_decides_the_type() {
    let rows = "1,1,01/02/2024\n".repeat(80_000);
    let folder = Folder::with("in.csv", format!("a,b,c\n{rows}0.5,oops,13/02/2024\n"));
    folder
        .run("convert in.csv out.arrow")
        .ok()
        .says(&["line 80002", "\"oops\"", "--null"]);
    let first = folder.table("out.arrow").slice(0, 1);
    assert_eq!(
        [0, 1, 2].map(|column| show(&first, column)),
        ["Float64: 1.0", "Utf8: 1", "Date32: 2024-02-01"]
    );
}

#[test]
fn an_open_question_names_the_line_and_the_option_that_settles_it() {
    for (content, line, option, expected) in [
        (
            column("01/02/2024", ',').as_bytes(),
            2,
            "--date-format %m/%d/%Y",
            "a,b\n2024-01-02,x\n",
        ),
        (
            column("5|1.234", ';').as_bytes(),
            3,
            "--decimal comma",
            "a,b\n5,x\n1234,x\n",
        ),
        (
            column("1,234", '\t').as_bytes(),
            2,
            "--decimal comma",
            "a,b\n1.234,x\n",
        ),
        (
            b"a,b\n\"x\ny\",1\nz\n",
            4,
            "--fill-short-rows",
            "a,b\n\"x\ny\",1\nz,\n",
        ),
        (b"a,b\n1,2\n1,2,3\n", 3, "--ignore-line 3", "a,b\n1,2\n"),
        (b"a\nZo\xeb\n", 2, "--encoding windows-1252", "a\nZoë\n"),
        (
            b"1,2\n3,4\n",
            1,
            "--no-header",
            "column_1,column_2\n1,2\n3,4\n",
        ),
        (
            b"Title\nx,2020\ny,1\n",
            2,
            "--skip-rows 1",
            "x,\"2020\"\ny,1\n",
        ),
    ] {
        convert(content, "").fails(&[
            "in.csv",
            &format!("line {line}"),
            option.split(' ').next().unwrap(),
        ]);
        assert_eq!(convert(content, option).ok().stdout, expected);
    }
    convert("a,b\n1,\"x\n2,y\n", "").fails(&["line 2", "never closed"]);
    convert("", "").fails(&["empty"]);
}

#[test]
fn options_override_what_is_detected() {
    for (values, options, expected) in [
        ("00123", "--type a=int16", "Int16: 123"),
        ("1|NA", "--type *=text", "Utf8: 1 | NA"),
        ("1.5", "--type a=decimal(5,2)", "Decimal128(5, 2): 1.50"),
        ("x|-", "--null -", "Utf8: x | ∅"),
        ("1,5", "--decimal comma", "Float64: 1.5"),
        ("20240131", "--date-format %Y%m%d", "Date32: 2024-01-31"),
        (
            "31.1.24-10h30",
            "--date-format %d.%m.%y-%Hh%M",
            "Timestamp(µs): 2024-01-31T10:30:00",
        ),
    ] {
        assert_eq!(show(&read(column(values, ','), options), 0), expected);
    }
    for (value, data_type) in [
        ("300", "int8"),
        ("1.5", "int"),
        ("1.234", "decimal(5,2)"),
        ("2024-01-02 03:04", "date"),
    ] {
        convert(column(value, ','), &format!("--type a={data_type}"))
            .fails(&["line 2", "\"a\"", value]);
    }
    assert_eq!(
        convert(
            "a:b\n1:2\n:\n",
            "--delimiter : --out-delimiter ; --keep-empty-rows"
        )
        .stdout,
        "a;b\n1;2\n\"\";\n"
    );
}

#[test]
fn odd_names_and_quotes_lose_nothing() {
    assert_eq!(
        convert(",a,a\n1,2,3\n", "").says(&["a_3"]).stdout,
        "column_1,a,a_3\n1,2,3\n"
    );
    let table = read("a,b\n\"Hi\" she said,1\n5\" disk,2\n\"x\" ,3\n", "");
    assert_eq!(show(&table, 0), "Utf8: \"Hi\" she said | 5\" disk | x");
}

#[test]
fn formulas_stay_text_and_come_back_unchanged() {
    let table = batch([(
        "=a",
        Arc::new(StringArray::from(vec![
            "=1+1", "'=1", "@x", "-1+2", "-5", "'a", "a;=b",
        ])),
    )]);
    let folder = Folder::with_batches(std::slice::from_ref(&table));
    let written = folder
        .run("convert in.arrow - --to csv")
        .ok()
        .says(&["--no-formula-guard"])
        .stdout;
    assert_eq!(written, "'=a\n'=1+1\n''=1\n'@x\n'-1+2\n-5\n'a\n\"a;=b\"\n");
    assert_eq!(read(written, ""), table);
    assert_eq!(
        convert("a\n=1\n'=1\n", "--no-formula-guard").stdout,
        "a\n=1\n'=1\n"
    );
}

#[test]
fn nested_values_become_json() {
    let lists =
        ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1), None]), None]);
    let folder = Folder::with_batches(&[batch([("l", Arc::new(lists))])]);
    assert_eq!(
        folder.run("convert in.arrow - --to csv").ok().stdout,
        "l\n\"[1,null]\"\n\n"
    );
}

#[test]
fn awkward_values_survive_our_own_files() {
    let mut rng = StdRng::seed_from_u64(1);
    let pieces = [
        "",
        " ",
        "\"",
        ",",
        ";",
        "\t",
        "\n",
        "\r",
        "\r\n",
        "'",
        "=",
        "-",
        "NA",
        "é",
        "\u{feff}",
        "a longer word",
    ];
    // Enough to fill several blocks, whose ends then fall inside quotes.
    let rows = 60_000;
    let mut text = || {
        (0..rng.random_range(0..12))
            .map(|_| *pieces.choose(&mut rng).unwrap())
            .collect::<String>()
    };
    let texts: StringArray = (0..rows)
        .map(|row| (row % 5 != 0).then(&mut text))
        .collect();
    let integers: Int64Array = (0..rows)
        .map(|row| (row % 3 != 0).then(|| rng.random::<i64>()))
        .collect();
    let mut float = || rng.random::<f64>() * 10f64.powi(rng.random_range(-20..20));
    let floats: Float64Array = (0..rows)
        .map(|row| (row % 2 != 0).then(&mut float))
        .collect();
    let table = batch([
        ("text", Arc::new(texts)),
        (" 1", Arc::new(integers)),
        ("a,b", Arc::new(floats)),
    ]);

    for (table, name) in [
        (table.clone(), "out.csv"),
        (table.project(&[0]).unwrap(), "out.tsv"),
        (table, "out.jsonl"),
    ] {
        let folder = Folder::with_batches(std::slice::from_ref(&table));
        folder.run(&format!("convert in.arrow {name}")).ok();
        let back = folder.read(name);
        assert_eq!(back.schema(), table.schema(), "{name}");
        assert!(back == table, "{name}");
    }
}
