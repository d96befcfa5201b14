//! The printed table.

use crate::{Folder, finish};

fn print(csv: &str, width: usize) -> String {
    let folder = Folder::with("in.csv", csv);
    finish(
        folder
            .command("convert in.csv - --to table")
            .env("COLUMNS", width.to_string()),
        b"",
    )
    .ok()
    .stdout
}

#[test]
fn aligns_and_escapes() {
    let expected = r"
name\t          n
───────────  ────
日本            1
\u{1b}[2J\n  null
";
    assert_eq!(
        print("\"name\t\",n\n日本,1\n\"\x1b[2J\n\",\n", 80),
        expected.trim_start()
    );
}

#[test]
fn cuts_text_then_columns_but_never_numbers() {
    let csv = format!(
        "text,n,last\n{},1234567890123456789,abcdefgh\n",
        "x".repeat(100)
    );
    let printed = print(&csv, 40);
    assert!(
        printed.lines().all(|line| line.chars().count() <= 40),
        "{printed}"
    );
    assert!(
        printed.ends_with("x…  1234567890123456789\n1 not shown: last\n"),
        "{printed}"
    );
}

#[test]
fn repeats_the_header_when_a_later_page_is_wider() {
    let printed = print(&format!("n\n{}12345\n", "1\n".repeat(1000)), 80);
    assert!(
        printed.starts_with("n\n─\n1\n") && printed.ends_with("1\n\n    n\n─────\n12345\n"),
        "{printed}"
    );
    assert_eq!(print("a,b\n", 80), "a  b\n─  ─\n");
}
