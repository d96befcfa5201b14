//! Arguments, exit statuses, pipes and the output file.

use std::fs;

use crate::{Folder, finish};

#[test]
fn describes_itself() {
    let folder = Folder::new();
    assert!(folder.run("--help").ok().stdout.contains("Examples:"));
    assert!(
        folder
            .run("convert --help")
            .ok()
            .stdout
            .contains("--date-format")
    );
    assert_eq!(
        folder.run("--version").ok().stdout.trim(),
        concat!("vtx ", env!("CARGO_PKG_VERSION"))
    );
    assert!(
        folder
            .run("completions bash")
            .ok()
            .stdout
            .contains("--skip-rows")
    );
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::with("in.csv", "a\n1\n");
    for (arguments, hint) in [
        ("convert in.csv", "OUT"),
        ("convert in.csv out.xlsx", "--to"),
        ("convert - out.csv", "--from"),
        ("convert in.csv out.csv --from table", "parquet"),
        ("convert in.csv out.csv --threads 0", "--threads"),
        ("convert in.csv out.csv --type a=Binary", "Binary"),
        ("convert in.csv out.csv --type b=int", "\"a\""),
        ("convert in.csv out.csv --date-format %Q", "--date-format"),
    ] {
        assert_eq!(folder.run(arguments).says(&[hint]).status, 2, "{arguments}");
    }
}

#[test]
fn errors_name_the_file() {
    let folder = Folder::with("in.csv", "a\n1\n");
    folder
        .run("convert missing.parquet out.csv")
        .fails(&["missing.parquet"]);
    folder
        .run("convert in.csv nowhere/out.csv")
        .fails(&["nowhere/out.csv"]);
    folder
        .run("convert in.csv out.csv --from parquet")
        .fails(&["in.csv", "not a Parquet file"]);
    folder
        .run("convert in.csv out.csv --from arrow")
        .fails(&["in.csv", "not an Arrow"]);
}

#[test]
fn replaces_a_file_only_when_forced_and_only_with_a_whole_one() {
    let folder = Folder::with("in.CSV", "a;b\n1;x\n");
    fs::write(folder.path("out.csv"), "old").unwrap();
    folder
        .run("convert in.CSV out.csv")
        .fails(&["out.csv", "--force"]);
    folder
        .run("convert in.CSV out.csv --force --type b=int")
        .fails(&["in.CSV", "line 2"]);
    assert_eq!(fs::read_to_string(folder.path("out.csv")).unwrap(), "old");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);

    let outcome = folder
        .run("convert in.CSV in.CSV --force")
        .ok()
        .says(&["1 row, 8 B to 8 B, in "]);
    assert_eq!(outcome.stdout, "");
    assert_eq!(
        fs::read_to_string(folder.path("in.CSV")).unwrap(),
        "a,b\n1,x\n"
    );
}

#[cfg(unix)]
#[test]
fn keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::with("in.csv", "a\n1\n");
    fs::write(folder.path("real.csv"), "old").unwrap();
    fs::set_permissions(folder.path("real.csv"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.csv", folder.path("link.csv")).unwrap();
    folder.run("convert in.csv link.csv --force").ok();
    assert_eq!(
        fs::read_to_string(folder.path("real.csv")).unwrap(),
        "a\n1\n"
    );
    assert_eq!(
        fs::metadata(folder.path("real.csv"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
}

#[test]
fn reads_every_format_from_a_pipe() {
    let folder = Folder::with("in.csv", "a,b\n1,x\n");
    for format in ["parquet", "arrow", "csv", "tsv", "jsonl"] {
        let bytes = folder
            .command(&format!("convert in.csv - --to {format}"))
            .output()
            .unwrap()
            .stdout;
        let mut back = folder.command(&format!("convert - - --from {format} --to csv --threads 1"));
        assert_eq!(finish(&mut back, &bytes).ok().stdout, "a,b\n1,x\n");
    }
}

#[test]
fn ends_quietly_on_a_closed_pipe() {
    let rows: String = (0..20_000).map(|row| format!("{row}\n")).collect();
    let folder = Folder::with("in.csv", format!("a\n{rows}"));
    folder.run("convert in.csv in.vortex").ok();
    let conversions = ["vortex", "parquet", "arrow", "csv", "jsonl", "table"]
        .map(|to| format!("convert in.csv - --to {to}"));
    let others = [
        "scan in.vortex",
        "inspect in.vortex",
        "inspect in.vortex --json",
        "completions bash",
    ];
    for arguments in conversions.iter().map(String::as_str).chain(others) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.command(arguments).stdout(writer).output().unwrap();
        assert_eq!(
            (
                output.status.code(),
                String::from_utf8(output.stderr).unwrap().as_str()
            ),
            (Some(0), "")
        );
    }
}

#[cfg(unix)]
#[test]
fn any_other_broken_pipe_is_an_error() {
    let rows: String = (0..200_000).map(|row| format!("{row}\n")).collect();
    let folder = Folder::with("in.csv", format!("a\n{rows}"));
    assert!(
        std::process::Command::new("mkfifo")
            .arg(folder.path("out.csv"))
            .status()
            .unwrap()
            .success()
    );
    let path = folder.path("out.csv");
    std::thread::spawn(move || drop(fs::File::open(path)));
    folder
        .run("convert in.csv out.csv --force")
        .fails(&["out.csv", "Broken pipe"]);
}
