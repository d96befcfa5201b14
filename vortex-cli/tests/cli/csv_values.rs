//! CSV whose values could be split, or changed by the type that is asked for.

use crate::{Folder, show};

#[test]
fn one_column_may_hold_other_delimiters() {
    for (name, content, options) in [
        (
            "in.csv",
            "Genres\nDrama|Comedy\nAction|Crime\nDrama|War\n",
            "",
        ),
        ("in.csv", "Genres\nDrama\nAction|Crime\nA|B|C\n", ""),
        ("in.csv", "mail_to\na@x;b@y\nc@x;d@y\n", ""),
        ("in.csv", "Ids\n1;2\n3;4\n", ""),
        ("in.csv", "Both\na;b|c\nd|e|f;g;h\n", ""),
        ("in.csv", "Tags\na\tb\n", ""),
        ("in.tsv", "name\nSmith, Ann\nDoe, Jo\n", ""),
        ("in.csv", "To\na;b\nc;d\n", "--skip-rows 0"),
    ] {
        let table = Folder::with(name, content).read(&format!("{name} {options}"));
        let lines: Vec<&str> = content.lines().collect();
        assert_eq!(table.num_columns(), 1, "{content:?}");
        assert_eq!(table.schema().field(0).name(), lines[0]);
        assert_eq!(show(&table, 0), format!("Utf8: {}", lines[1..].join(" | ")));
    }
}

#[test]
fn a_title_is_still_told_from_one_column() {
    for content in [
        "Sales\nname;n\nAnn;1\nJo;2\n",
        "sales\nname|n\nAnn|1\n",
        "Sales\n\nname;n\nAnn;x\n",
        "Sales;\nname;n\nAnn;x\n",
        "# Sales\nname;n\nAnn;x\n",
    ] {
        let table = Folder::with("in.csv", content).read("in.csv");
        assert_eq!(table.schema().field(1).name(), "n", "{content:?}");
    }
    let folder = Folder::with("in.csv", "Staff\nname;city\nAnn;Oslo\n");
    folder
        .run("convert in.csv out.arrow")
        .fails(&["line 2", "--skip-rows 1", "--skip-rows 0"]);
    assert_eq!(show(&folder.read("in.csv --skip-rows 1"), 1), "Utf8: Oslo");
}

#[test]
fn a_given_type_takes_any_spelling_of_its_values() {
    for (values, data_type, expected) in [
        ("1.0 -2.00 1e3 1.50e1 100e-2", "int", "1 -2 1000 15 1"),
        ("9007199254740993.0", "int", "9007199254740993"),
        ("255.0 -0.0", "uint8", "255 0"),
        ("1e38 -inf 0e-99 NaN", "Float32", "1e38 -inf 0.0 NaN"),
        ("65504 0.5", "Float16", "65504 0.5"),
        ("1e2 125e-2 -5e-2", "decimal(5,2)", "100.00 1.25 -0.05"),
    ] {
        let folder = Folder::with("in.csv", format!("a\n{}\n", values.replace(' ', "\n")));
        let shown = show(&folder.read(&format!("in.csv --type a={data_type}")), 0);
        let (_, shown) = shown.split_once(": ").unwrap();
        assert_eq!(shown.replace(" | ", " "), expected);
    }
}

#[test]
fn a_given_type_refuses_what_it_cannot_hold() {
    let long_number = format!("1{}", "0".repeat(256));
    for (values, data_type) in [
        (
            "1.5 1e-1 1e19 1e999999999999 9223372036854775808.0 NaN . e1",
            "int",
        ),
        ("256.0 -1.0", "uint8"),
        ("1e50 -1e39 1e-50", "Float32"),
        ("70000 1e-10", "Float16"),
        ("1e999 1e-999", "float"),
        ("1e3 1000 1e-3", "decimal(5,2)"),
        (long_number.as_str(), "decimal(5,2)"),
        ("2024-01-02T03:04:05.5", "Timestamp(s)"),
        ("9999-01-01T00:00:00", "Timestamp(ns)"),
        ("01:02:03.0000001", "time"),
    ] {
        for value in values.split(' ') {
            Folder::with("in.csv", format!("a\n{value}\n"))
                .run(&format!("convert in.csv out.arrow --type a={data_type}"))
                .fails(&["line 2", "does not fit"]);
        }
    }
    Folder::with("in.jsonl", "{\"a\":1e50}")
        .run("convert in.jsonl out.arrow --type a=Float32")
        .fails(&["line 1", "does not fit"]);
}
