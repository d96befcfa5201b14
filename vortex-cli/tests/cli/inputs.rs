//! `vtx convert` with several inputs, into folders, sorted, and when a guessed type proves wrong.

use std::fs;
use std::sync::Arc;

use arrow_array::types::Int16Type;
use arrow_array::{DictionaryArray, Int32Array, Int64Array, StringArray};

use crate::{Folder, batch, finish, show};

impl Folder {
    /// Saves the table in `csv` as `name`, in the format of its extension.
    #[track_caller]
    pub fn save(&self, name: &str, csv: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut command = self.command(&format!("convert - {name} --from csv --force"));
        finish(&mut command, csv.as_bytes()).ok();
    }

    /// What the command reads from `inputs`, as CSV.
    #[track_caller]
    fn as_csv(&self, inputs: &str) -> String {
        self.run(&format!("convert {inputs} - --to csv"))
            .ok()
            .stdout
    }
}

const EXTENSIONS: [&str; 9] = [
    "vortex", "parquet", "arrow", "csv", "tsv", "jsonl", "json", "csv.gz", "json.zst",
];

#[test]
fn any_two_formats_are_merged_by_name_and_in_order() {
    let folder = Folder::new();
    for extension in EXTENSIONS {
        folder.save(&format!("a.{extension}"), "n,city\n1,Oslo\n2,Rome\n");
        folder.save(&format!("b.{extension}"), "day,n\n2026-01-31,0.5\n");
    }
    for (position, first) in EXTENSIONS.into_iter().enumerate() {
        for second in [first, EXTENSIONS[(position + 2) % EXTENSIONS.len()]] {
            assert_eq!(
                folder.as_csv(&format!("a.{first} b.{second} a.{first}")),
                "n,city,day\n1.0,Oslo,\n2.0,Rome,\n0.5,,2026-01-31\n1.0,Oslo,\n2.0,Rome,\n",
                "{first} and {second}"
            );
        }
    }
}

#[test]
fn the_extension_says_how_text_is_written() {
    let folder = Folder::new();
    for (name, start) in [
        ("a.csv.gz", &b"\x1f\x8b"[..]),
        ("a.JSONL.ZST", b"\x28\xb5\x2f\xfd"),
        ("a.json", b"["),
    ] {
        folder.save(name, "n\n1\n");
        assert!(fs::read(folder.path(name)).unwrap().starts_with(start));
        assert_eq!(folder.as_csv(name), "n\n1\n");
    }
    assert_eq!(folder.run("convert a.json a.parquet.gz").status, 2);
}

#[test]
fn a_type_suits_the_text_of_all_files() {
    let folder = Folder::with("a.csv", "zip\n10\n");
    folder.save("b.parquet", "other\nx\n");
    fs::write(folder.path("c.csv"), "zip\n007\n").unwrap();
    let table = folder.read("a.csv b.parquet c.csv");
    assert_eq!(show(&table, 0), "Utf8: 10 | ∅ | 007");
}

#[test]
fn folders_bring_their_partitions_in_every_format() {
    let folder = Folder::new();
    for extension in EXTENSIONS {
        let save = |partition: &str, csv: &str| {
            folder.save(&format!("in-{extension}/{partition}/part.{extension}"), csv)
        };
        save("year=2025/at=12%3A30", "n\n1\n2\n");
        save("year=2026/at=007", "n\n3\n");
        save("year=__HIVE_DEFAULT_PARTITION__/at=x", "n\n4\n");
        fs::write(folder.path(&format!("in-{extension}/README.md")), "?").unwrap();
        fs::write(folder.path(&format!("in-{extension}/_log.json")), "?").unwrap();
        let table = folder.read(&format!("in-{extension}"));
        assert_eq!(show(&table, 0), "Int64: 1 | 2 | 3 | 4");
        assert_eq!(show(&table, 1), "Int64: 2025 | 2025 | 2026 | ∅");
        assert_eq!(show(&table, 2), "Utf8: 12:30 | 12:30 | 007 | x");
        let glob = format!("in-{extension}/*6/*/*.{extension}");
        assert_eq!(folder.as_csv(&glob), "n,year,at\n3,2026,007\n");
    }
}

#[test]
fn a_folder_of_several_formats_gets_a_note_or_a_choice() {
    let folder = Folder::new();
    folder.save("t/a.parquet", "n\n1\n");
    folder.save("t/b.csv", "n\n2\n");
    let all = folder
        .run("convert t - --to csv")
        .ok()
        .says(&["note", "b.csv"]);
    assert_eq!(all.stdout, "n\n1\n2\n");
    assert_eq!(folder.as_csv("t --from parquet"), "n\n1\n");
    folder
        .run("convert t a.csv --from arrow")
        .fails(&["no arrow files"]);
}

#[test]
fn what_cannot_be_merged_is_named() {
    let folder = Folder::new();
    folder.save("a.parquet", "n\n9007199254740993\n");
    folder.save("b.arrow", "n\nx\n");
    folder.save("c.csv", "n\n0.5\n");
    let convert = |inputs: &str| folder.run(&format!("convert {inputs} out.vortex"));
    convert("a.parquet b.arrow").fails(&["a.parquet", "b.arrow", "\"n\""]);
    convert("a.parquet c.csv").fails(&["a.parquet", "\"n\"", "9007199254740993"]);
    convert("a.parquet missing.csv").fails(&["missing.csv"]);
    assert_eq!(convert("a.parquet - --from parquet").status, 2);
    assert!(!folder.path("out.vortex").exists());
}

#[test]
fn a_column_of_nulls_takes_the_type_of_the_others() {
    let nulls = batch([("n", Arc::new(StringArray::new_null(2)))]);
    let folder = Folder::with_batches(&[nulls]);
    folder.save("b.csv", "n\n1\n");
    for name in ["a.parquet", "a.vortex"] {
        folder.run(&format!("convert in.arrow {name}")).ok();
        let table = folder.read(&format!("{name} b.csv"));
        assert_eq!(show(&table, 0), "Int64: ∅ | ∅ | 1");
    }
}

#[test]
fn an_output_among_the_inputs_loses_nothing() {
    let folder = Folder::new();
    folder.save("new.csv", "n\n2\n");
    for extension in EXTENSIONS {
        let all = format!("all.{extension}");
        folder.save(&all, "n\n1\n");
        let convert = format!("convert {all} new.csv {all} {all}");
        folder.run(&convert).fails(&["--force"]);
        folder.run(&format!("{convert} --force")).ok();
        assert_eq!(folder.as_csv(&all), "n\n1\n2\n1\n");
    }
    folder.run("convert all.csv t/").ok();
    folder.run("convert t new.csv t/ --mode overwrite").ok();
    assert_eq!(folder.as_csv("t"), "n\n1\n2\n1\n2\n");
}

#[test]
fn a_folder_is_written_in_each_mode() {
    let folder = Folder::with("a.csv", "n,city\n2,Oslo\n1,Oslo\n3,a/b\n");
    folder.save("b.parquet", "n,city\n4,Oslo\n");
    let rows = || folder.as_csv("t --sort-by n");
    folder
        .run("convert a.csv t/ --partition-by city --sort-by n")
        .ok()
        .says(&["3 rows added", "2 files added"]);
    assert_eq!(
        folder
            .as_csv("t/city=Oslo --from vortex")
            .lines()
            .nth(1)
            .unwrap()[..1],
        *"1"
    );
    folder.run("convert b.parquet t/").fails(&["t"]);
    folder.run("convert b.parquet t --mode append").ok();
    assert_eq!(rows(), "n,city\n1,Oslo\n2,Oslo\n3,a/b\n4,Oslo\n");
    folder
        .run("convert b.parquet t/ --mode replace-partitions")
        .ok()
        .says(&["1 row added, 3 removed"]);
    assert_eq!(rows(), "n,city\n3,a/b\n4,Oslo\n");
    folder.run("convert b.parquet t/ --mode overwrite").ok();
    assert_eq!(rows(), "n,city\n4,Oslo\n");

    for wrong in [
        "t/ --force",
        "t/ --to csv",
        "t/ --mode upsert",
        "t.vortex --mode append",
        "t.vortex --partition-by n",
    ] {
        assert_eq!(folder.run(&format!("convert a.csv {wrong}")).status, 2);
    }
}

#[test]
fn every_format_can_be_sorted() {
    let folder = Folder::with("in.csv", "n,city\n1,b\n2,\n3,a\n4,b\n");
    for extension in EXTENSIONS {
        let mut convert = folder.command(&format!("convert in.csv out.{extension} --sort-by"));
        finish(convert.arg("city,n desc"), b"").ok();
        let sorted = folder.as_csv(&format!("out.{extension}"));
        assert_eq!(sorted, "n,city\n3,a\n4,b\n1,b\n2,\n");
    }
    let unknown = folder.run("convert in.csv x.csv --sort-by town");
    unknown.fails(&["--sort-by", "town"]);
}

#[test]
fn dictionaries_that_outgrow_their_keys_are_sorted_or_refused() {
    let part = |numbers: std::ops::Range<i64>| {
        let values = StringArray::from_iter_values(numbers.clone().map(|n| n.to_string()));
        let keys = (0..20_000).collect();
        let words = DictionaryArray::<Int16Type>::new(keys, Arc::new(values));
        let numbers = Int64Array::from_iter_values(numbers.map(|number| -number));
        batch([("word", Arc::new(words)), ("n", Arc::new(numbers))])
    };
    let folder = Folder::with_batches(&[part(0..20_000), part(20_000..40_000)]);
    for name in ["out.vortex", "out.parquet"] {
        folder
            .run(&format!("convert in.arrow {name} --sort-by n"))
            .ok();
        let first = folder.run(&format!("scan {name} --rows 0,39999 --format csv"));
        assert_eq!(
            first.ok().stdout.replace('"', ""),
            "word,n\n39999,-39999\n0,0\n"
        );
    }
    folder
        .run("convert in.arrow out.arrow --sort-by n")
        .fails(&["\"word\""]);
}

/// More than the reader holds back, so that the output has been started when the last row shows up.
fn with_a_late_row(header: &str, row: &str, last: &str) -> String {
    format!("{header}{}{last}", row.repeat((12 << 20) / row.len()))
}

#[test]
fn a_late_wide_value_starts_the_output_again() {
    let row = format!("1,{}\n", "x".repeat(2000));
    let folder = Folder::with("in.csv", with_a_late_row("n,s\n", &row, "0.5,y\n"));
    let rows = (12 << 20) / row.len();
    for output in ["out.vortex", "out/"] {
        let converted = folder.run(&format!("convert in.csv {output}")).ok();
        assert_eq!(converted.stderr.lines().count(), 1, "{}", converted.stderr);
        let ends = folder.run(&format!(
            "scan {output} --rows 0,{rows} --columns n --format csv"
        ));
        assert_eq!(ends.ok().stdout, "n\n1.0\n0.5\n");
    }
    // A pipe cannot be taken back, so it waits for the types.
    let piped = folder.as_csv("in.csv");
    assert!(piped.starts_with("n,s\n1.0,x"));
    assert_eq!(piped.lines().count(), rows + 2);
}

#[test]
fn a_key_that_only_the_last_row_has_can_be_sorted_by() {
    let row = format!("{{\"s\":\"{}\"}}\n", "x".repeat(2000));
    let folder = Folder::with("in.jsonl", with_a_late_row("", &row, "{\"late\":1}\n"));
    folder
        .run("convert in.jsonl out.vortex --sort-by late")
        .ok();
    let first = folder.run("scan out.vortex --limit 1 --format csv");
    assert_eq!(first.ok().stdout, "s,late\n,1\n");
}

#[test]
fn other_formats_are_scanned_as_their_conversions_are() {
    let part = |start: i32| {
        let numbers = Int32Array::from_iter_values(start..start + 100);
        let words = (start..start + 100).map(|number| format!("w{}", number % 7));
        let words = StringArray::from_iter_values(words);
        batch([("n", Arc::new(numbers)), ("word", Arc::new(words))])
    };
    let folder = Folder::with_batches(&[part(0), part(100), part(200)]);
    folder.run("convert in.arrow in.vortex").ok();
    folder.run("convert in.arrow in.parquet").ok();
    folder.run("convert in.arrow in.csv").ok();
    for query in [
        "",
        "--limit 0",
        "--limit 150 --columns word",
        "--where word='w3' --limit 20 --columns n",
        "--where n>1000",
        "--select n*2,upper(word) --where n%50=0",
        "--select 1 --rows 5,5",
        "--columns word --where (n>1)OR(true)",
        "--rows 250,1,250,100,99",
        "--rows 250,1,7 --where n>5 --columns word,n --limit 1",
    ] {
        let scan = |name: &str| folder.run(&format!("scan {name} {query} --format csv"));
        let expected = scan("in.vortex").ok().stdout;
        for name in ["in.arrow", "in.parquet", "in.csv"] {
            assert_eq!(scan(name).ok().stdout, expected, "{name} {query}");
        }
    }
    for (query, cause) in [
        ("--rows 300", "300"),
        ("--columns m", "\"m\""),
        ("--where m=1", "\"m\""),
    ] {
        let scan = folder.run(&format!("scan in.parquet {query} -o out.csv"));
        scan.fails(&["in.parquet", cause]);
    }
}
