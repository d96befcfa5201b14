//! Parquet, Arrow and text as tables.

use std::fs;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    Int32Array, IntervalMonthDayNanoArray, ListArray, StringArray, TimestampSecondArray,
};
use arrow_buffer::IntervalMonthDayNano;

use crate::{Folder, Outcome, batch, finish};

fn sql(folder: &Folder, options: &str, query: &str) -> Outcome {
    let mut command = folder.command(&format!("sql --format csv {options}"));
    finish(command.arg(query), b"")
}

/// Checks that the table at `path` has the types and the rows of its conversion.
#[track_caller]
fn assert_is_as_converted(folder: &Folder, path: &str) {
    folder
        .run(&format!("convert {path} converted.vortex --force"))
        .ok();
    let ask = |table: &str| {
        let types = sql(folder, "", &format!("DESCRIBE '{table}'")).ok().stdout;
        let rows = sql(folder, "", &format!("SELECT * FROM '{table}' ORDER BY 1"));
        types + &rows.ok().stdout
    };
    assert_eq!(ask(path), ask("converted.vortex"), "{path}");
}

#[test]
fn each_format_has_the_types_of_its_conversion() {
    let text = "zip;day;price\n007;31.01.2024;1.234,5\n010;01.02.2024;7\n";
    let folder = Folder::with("t.csv", text);
    assert_is_as_converted(&folder, "t.csv");
    for name in [
        "t.parquet",
        "t.arrow",
        "t.jsonl.gz",
        "t/year=2024/a.parquet",
    ] {
        folder.save(name, text);
        assert_is_as_converted(&folder, name);
    }
    folder.save("t/year=2025/b.tsv", "zip,more\n099,true\n");
    assert_is_as_converted(&folder, "t/");
}

#[test]
fn parquet_keeps_the_types_that_the_engine_would_lose() {
    let moments = TimestampSecondArray::from(vec![1]).with_timezone("+05:30");
    let spans = IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(14, 3, 0)]);
    let table = batch([("at", Arc::new(moments)), ("span", Arc::new(spans))]);
    let folder = Folder::with_batches(&[table]);
    folder.run("convert in.arrow t.parquet").ok();
    assert_is_as_converted(&folder, "t.parquet");
}

#[test]
fn formats_are_joined_by_path_or_by_name() {
    let folder = Folder::with("a.csv", "id,n\n1,10\n2,20\n3,30\n");
    folder.save("b.parquet", "id,word\n2,two\n3,three\n");
    let join = "SELECT word, n, a.id FROM a JOIN 'b.parquet' b ON a.id = b.id WHERE n < 30";
    let joined = sql(&folder, "--table a=a.csv", join);
    assert_eq!(joined.ok().stdout, "word,n,id\ntwo,20,2\n");
    let count = sql(&folder, "", "SELECT count(*) AS n FROM 'a.csv'");
    assert_eq!(count.ok().stdout, "n\n3\n");
    // Plain Parquet keeps the scan that skips row groups.
    let plan = sql(
        &folder,
        "",
        "EXPLAIN SELECT * FROM 'b.parquet' WHERE id = 2",
    );
    assert!(plan.ok().stdout.contains("DataSourceExec"));
}

#[test]
fn a_plan_has_its_lines_in_a_table() {
    let folder = Folder::with("a.csv", "n\n1\n");
    let query = "EXPLAIN SELECT n FROM 'a.csv' ORDER BY n";
    let shown = finish(folder.command("sql").arg(query), b"").ok().stdout;
    assert!(!shown.contains("\\n"), "{shown}");
    let mut lines = shown.lines().skip_while(|line| !line.contains("SortExec"));
    assert!(
        lines.nth(1).is_some_and(|line| line.starts_with("   ")),
        "{shown}"
    );
}

#[test]
fn a_later_statement_sees_what_an_earlier_one_wrote() {
    let folder = Folder::with("a.csv", "n\n1\n");
    let query = "COPY (SELECT n + 1 AS m FROM 'a.csv') TO 'b.csv'; SELECT * FROM 'b.csv'";
    assert_eq!(sql(&folder, "", query).ok().stdout, "m\n2\n");
}

#[test]
fn signs_in_a_path_are_part_of_its_name() {
    let folder = Folder::new();
    folder.save("run.csv", "n\n0\n");
    for name in [
        "run#2.csv",
        "run#2.parquet",
        "a%20b?.parquet",
        "x#y/a.parquet",
    ] {
        folder.save(name, "n\n2\n");
        let rows = sql(&folder, "", &format!("SELECT * FROM '{name}'"));
        assert_eq!(rows.ok().stdout, "n\n2\n", "{name}");
    }
    let url = format!("file://{}", folder.path("run%232.parquet").display());
    let rows = sql(&folder, "", &format!("SELECT * FROM '{url}'"));
    assert_eq!(rows.ok().stdout, "n\n2\n");
}

#[test]
fn a_path_without_files_is_named_as_that() {
    let folder = Folder::new();
    fs::create_dir(folder.path("empty")).unwrap();
    for (path, cause) in [
        ("missing/", "No such file"),
        ("missing.csv", "No such file"),
        ("empty/", "no Vortex files"),
        ("empty/*.parquet", "no Vortex files"),
    ] {
        sql(&folder, "", &format!("SELECT * FROM '{path}'")).fails(&[path, cause]);
    }
    sql(&folder, "", "SELECT * FROM missing").fails(&["not found"]);
    sql(
        &folder,
        "",
        "CREATE TABLE empty AS SELECT 1; SELECT * FROM empty",
    )
    .ok();
}

#[test]
fn the_engine_finds_rows_by_our_page_index() {
    let rows = 0..140_000;
    let numbers: Int32Array = rows
        .clone()
        .map(|row| (row >= 70_000).then_some(row))
        .collect();
    let words = StringArray::from_iter_values(rows.clone().map(|row| format!("{row:07}")));
    let lists = rows.map(|row| Some(vec![Some(row); row as usize % 4]));
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(lists);
    let table = batch([
        ("n", Arc::new(numbers)),
        ("word", Arc::new(words)),
        ("list", Arc::new(lists)),
    ]);
    let folder = Folder::with_batches(&[table]);
    folder.run("convert in.arrow t.parquet").ok();
    for (condition, expected) in [
        ("n = 100003", "0100003,100003"),
        ("word = '0065537'", "0065537,65537"),
        ("n IS NULL AND word > '0069998'", "0069999,69999"),
    ] {
        let query = format!("SELECT word, list[1] AS first FROM 't.parquet' WHERE {condition}");
        let found = sql(&folder, "", &query).ok().stdout;
        assert_eq!(found.replace('"', ""), format!("word,first\n{expected}\n"));
    }
}
