//! A guess neither drops rows nor is given up without need.

use vortex_text::{ReadOptions, TextTable};

use crate::{csv, in_blocks, settled, table, whole};

#[test]
fn data_is_not_taken_for_a_header_under_a_title() {
    for text in [
        "city\nParis, France\nRome, Italy\nOslo, Norway\n",
        "id,,\n1,a1,b1\n2,a2,b2\n3,a3,b3\n",
        "name,age\nAnn,1\nCy,2\nDi,3\n\nBo,4,x\nEd,5,y\n",
    ] {
        let table = TextTable::new(vec![csv("in.csv", text)], ReadOptions::default());
        let error = table.and_then(|table| settled(&table)).unwrap_err();
        assert!(
            error.to_string().contains("may be a row of data"),
            "{error}"
        );
    }
}

#[test]
fn late_text_in_an_empty_column_needs_no_second_pass() {
    let row = format!("{},\n", "x".repeat(1000));
    let text = format!("a,b\n{}x,hello\n", row.repeat(10_000));
    let table = table(text, in_blocks(1 << 16, 2));
    let batch = whole(table.read_guessing().unwrap()).unwrap();
    assert_eq!(batch.num_rows(), 10_001);
}
