//! `scan`, `inspect` and `verify` on many files.

use std::fs;

use crate::Folder;

/// Three files under `t`, of which the last has a float and a column of its own.
fn partitioned() -> Folder {
    let folder = Folder::new();
    for (partition, text) in [
        ("year=2025/at=12%3A30", "n\n1\n2\n"),
        ("year=2026/at=13%3A00", "n\n3\n"),
        ("year=__HIVE_DEFAULT_PARTITION__/at=x", "city,n\nOslo,4.5\n"),
    ] {
        fs::create_dir_all(folder.path("t").join(partition)).unwrap();
        fs::write(folder.path("in.csv"), text).unwrap();
        let convert = format!("convert in.csv t/{partition}/part.vortex");
        folder.run(&convert).ok();
    }
    fs::write(folder.path("t/_unfinished.vortex"), "not yet").unwrap();
    folder
}

#[test]
fn a_folder_or_a_glob_is_scanned_as_one_table() {
    let folder = partitioned();
    let scan = |rest: &str| folder.run(&format!("scan {rest} --format csv")).ok().stdout;
    assert_eq!(
        scan("t"),
        "n,city,year,at\n1.0,,2025,12:30\n2.0,,2025,12:30\n3.0,,2026,13:00\n4.5,Oslo,,x\n"
    );
    assert_eq!(scan("t --columns n --where year=2026"), "n\n3.0\n");
    assert_eq!(scan("t --columns at --rows 3,0,2"), "at\nx\n12:30\n13:00\n");
    assert_eq!(scan("t/year=202? --columns n"), "n\n1\n2\n3\n");
}

#[test]
fn row_numbers_past_the_end_are_refused() {
    let folder = partitioned();
    for source in ["t", "t/year=2025/at=12%3A30/part.vortex"] {
        for row in [4, i64::MAX as u64, u64::MAX] {
            let outcome = folder.run(&format!("scan {source} --rows 1,{row}"));
            outcome.fails(&[&row.to_string()]);
        }
    }
}

#[test]
fn inspect_sums_up_a_folder() {
    let folder = partitioned();
    let json = folder.run("inspect t --json").ok().stdout;
    let summary: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(summary["rows"], 4);
    assert_eq!(summary["columns"].as_array().unwrap().len(), 4);
    assert_eq!(folder.run("inspect t --html t.html").status, 2);
}

#[test]
fn verify_names_the_damaged_file_and_checks_the_others() {
    let folder = partitioned();
    assert_eq!(folder.run("verify t").ok().stdout.lines().count(), 3);

    let damaged = "t/year=2026/at=13%3A00/part.vortex";
    let mut bytes = fs::read(folder.path(damaged)).unwrap();
    bytes[9] ^= 1;
    fs::write(folder.path(damaged), bytes).unwrap();
    let outcome = folder.run("verify t").says(&[damaged, "1 of 3 files"]);
    assert_eq!((outcome.status, outcome.stdout.lines().count()), (1, 2));
}

#[test]
fn a_source_without_files_is_an_error() {
    let folder = partitioned();
    folder.run("scan t/year=1999*").fails(&["year=1999*"]);
    folder.run("verify missing/").fails(&["missing"]);
}

#[test]
fn a_url_may_name_a_folder_like_a_file_and_have_escapes_in_its_glob() {
    let folder = Folder::with("in.csv", "n\n1\n");
    fs::create_dir_all(folder.path("t.vortex/my dir")).unwrap();
    folder.run("convert in.csv part.vortex").ok();
    let part = folder.path("t.vortex/my dir/part.vortex");
    fs::rename(folder.path("part.vortex"), part).unwrap();
    let root = format!("file://{}", folder.path("").display());
    for source in ["t.vortex", "*/my%20dir/*.vortex"] {
        let scan = folder.run(&format!("scan {root}{source} --format csv"));
        assert_eq!(scan.ok().stdout, "n\n1\n");
        folder.run(&format!("verify {root}{source}")).ok();
    }
}
