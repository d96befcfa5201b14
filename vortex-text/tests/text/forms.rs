//! CSV in the forms that programs and people save.

use vortex_text::ReadOptions;

use crate::{guessed, show, table};

#[track_caller]
fn read(bytes: impl AsRef<[u8]>) -> Vec<String> {
    show(&guessed(&table(bytes, ReadOptions::default())).unwrap())
}

#[test]
fn padding_and_escapes_are_no_part_of_a_value() {
    let clean = "name,n,said\nAnn,1,\"say \"\"hi, you\"\"\"\nRobert,20,a\\b\n";
    for saved in [
        "name | n | said\nAnn | 1 | \"say \"\"hi, you\"\"\"\nRobert | 20 | a\\b\n",
        "name  ; n;said\nAnn   ; 1;\"say \"\"hi, you\"\"\"\nRobert;20;a\\b\n",
        "name, n, said\nAnn, 1,  \"say \"\"hi, you\"\"\"\nRobert, 20, a\\b\n",
        "name;n;said\nAnn;1;\"say \\\"hi, you\\\"\"\nRobert;20;\"a\\\\b\"\n",
        "name,n,said\nAnn,1,\"say \\\"hi, you\\\"\"\nRobert,20,a\\b\n",
        &format!("\"SEP=,\"\r\n{clean}\x1a"),
        &format!("```csv\n{clean}```\n"),
        &format!("\u{feff}\u{feff}{clean}"),
        &format!("# by Lee, Ann, and Jo\n# more\n{clean}"),
    ] {
        assert_eq!(read(saved), read(clean), "{saved:?}");
    }
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let unmarked: Vec<u8> = clean.encode_utf16().flat_map(to_bytes).collect();
        assert_eq!(read(unmarked), read(clean));
    }
    assert_eq!(
        read("a,b\n\"C:\\dir\\\",1\n\"x\" or \"y\",2\n x ,3\n")[0],
        "a Utf8: C:\\dir\\ | \"x\" or \"y\" |  x "
    );
}

#[test]
fn numbers_and_dates_have_many_spellings() {
    for (values, expected) in [
        ("1 234,5|2 000", "Float64: 1234.5 | 2000.0"),
        ("1'234.50|7", "Float64: 1234.5 | 7.0"),
        ("12,34,567.5", "Float64: 1234567.5"),
        ("612 345 678", "Utf8: 612 345 678"),
        ("1.234,50-|7", "Float64: -1234.5 | 7.0"),
        ("1990-", "Utf8: 1990-"),
        ("－１２．５", "Float64: -12.5"),
        ("1.2e1", "Float64: 12.0"),
        ("31/Jan/2024", "Date32: 2024-01-31"),
        ("Wednesday, January 31, 2024", "Date32: 2024-01-31"),
        (
            "1/31/2024, 1:30:00\u{202f}PM",
            "Timestamp(µs): 2024-01-31T13:30:00",
        ),
        ("Jan 31 2024  1:30PM", "Timestamp(µs): 2024-01-31T13:30:00"),
        (
            "2024-01-31 10:30:00,125",
            "Timestamp(µs): 2024-01-31T10:30:00.125",
        ),
        (
            "Wed, 31 Jan 2024 10:30:00 GMT",
            "Timestamp(µs, \"UTC\"): 2024-01-31T10:30:00Z",
        ),
        ("2024.1.5", "Utf8: 2024.1.5"),
    ] {
        let text = format!("a;b\n{};x\n", values.replace('|', ";x\n"));
        assert_eq!(read(text)[0], format!("a {expected}"));
    }
}

#[test]
fn what_stays_as_written_against_expectation_gets_a_note() {
    for (row, says) in [
        ("x,$12.50", "more than a number"),
        ("x,(7.25)", "more than a number"),
        ("x,1/31/24", "--date-format"),
        ("Total,5", "row of totals"),
    ] {
        let table = table(format!("a,b\n{row}\n"), ReadOptions::default());
        assert_eq!(guessed(&table).unwrap().num_rows(), 1);
        let notes = table.take_notes();
        assert!(
            matches!(&notes[..], [note] if note.contains(says)),
            "{notes:?}"
        );
    }
}

#[test]
fn what_is_ambiguous_or_no_text_is_refused() {
    for (bytes, says) in [
        (
            &b"Who,,Sums\nname,city,n\nAnn,Oslo,1\n"[..],
            "--skip-rows 1",
        ),
        (b"Ann,1.5,2024-01-31\nBo,2,2024-02-01\n", "--no-header"),
        (
            b"a\tb\n\"5 inch\t1\nx\t2\nsay \"hi\"\t3\n",
            "line 2: a quote is closed on a later line",
        ),
        (b"PK\x03\x04\x14\0", "workbook"),
        (b"\xff\xfe\0\0a\0\0\0", "UTF-32"),
    ] {
        let error = guessed(&table(bytes, ReadOptions::default())).unwrap_err();
        assert!(error.to_string().contains(says), "{error}");
    }
}

#[test]
fn numbers_and_dates_may_name_columns() {
    for header in [
        "x,2020,2021",
        "x,0,1",
        "x,2024-01-31,2024-02-01",
        "x,n,0.5",
        "x,\"5\",\"9\"",
        "#x,m,n",
    ] {
        let columns = read(format!("{header}\nAnn,7,3\n"));
        assert!(columns[1].ends_with("Int64: 7"), "{header}");
    }
}

#[test]
fn of_two_delimiters_the_one_that_gives_numbers_wins() {
    assert_eq!(
        read("a, kg;b, m\n1,5;2,5\n"),
        ["a, kg Float64: 1.5", "b, m Float64: 2.5"]
    );
    assert_eq!(read("id,a;b\n1,x;y\n"), ["id Int64: 1", "a;b Utf8: x;y"]);

    let spaced = table("a b\n1 2\n", ReadOptions::default());
    assert_eq!(show(&guessed(&spaced).unwrap()), ["a b Utf8: 1 2"]);
    assert!(spaced.take_notes()[0].contains("--delimiter"));
}
