//! TPC-H tables and queries, from the `tpchgen` crates.

use arrow_array::RecordBatchReader;
use tpchgen::generators::*;
use tpchgen_arrow::*;

/// The values that the specification gives each query for validation.
const PARAMETERS: [&str; 22] = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|0.0001",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#23|MED BOX",
    "300",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
];

/// The eight tables, by name.
pub fn tables(scale: f64) -> [(&'static str, Box<dyn RecordBatchReader + Send>); 8] {
    [
        (
            "lineitem",
            Box::new(LineItemArrow::new(LineItemGenerator::new(scale, 1, 1))),
        ),
        (
            "orders",
            Box::new(OrderArrow::new(OrderGenerator::new(scale, 1, 1))),
        ),
        (
            "customer",
            Box::new(CustomerArrow::new(CustomerGenerator::new(scale, 1, 1))),
        ),
        (
            "part",
            Box::new(PartArrow::new(PartGenerator::new(scale, 1, 1))),
        ),
        (
            "partsupp",
            Box::new(PartSuppArrow::new(PartSuppGenerator::new(scale, 1, 1))),
        ),
        (
            "supplier",
            Box::new(SupplierArrow::new(SupplierGenerator::new(scale, 1, 1))),
        ),
        (
            "nation",
            Box::new(NationArrow::new(NationGenerator::new(scale, 1, 1))),
        ),
        (
            "region",
            Box::new(RegionArrow::new(RegionGenerator::new(scale, 1, 1))),
        ),
    ]
}

/// Query 1 to 22, as one statement.
pub fn query(number: usize) -> String {
    let template = tpchgen::q_and_a::queries::query(number as i32)
        .unwrap()
        .replace("day (3)", "day")
        .replace(":s", "0");
    let values: Vec<_> = PARAMETERS[number - 1].split('|').collect();
    let text = values
        .iter()
        .enumerate()
        .rev()
        .fold(template, |text, (at, value)| {
            text.replace(&format!(":{}", at + 1), value)
        });
    let statements: Vec<_> = text.split(';').collect();
    let sql = match statements[0]
        .trim()
        .strip_prefix("create view ")
        .and_then(|view| view.split_once(" as"))
    {
        Some((name, select)) => format!("with {name} as ({select}) {}", statements[1]),
        None => statements[0].into(),
    };
    let limit = [(2, 100), (3, 10), (10, 20), (18, 100), (21, 100)]
        .into_iter()
        .find(|(own, _)| *own == number);
    // As floats, the bounds of query 6 would lose a third of its rows.
    limit.map_or(
        sql.replace("0.06 - 0.01", "0.05")
            .replace("0.06 + 0.01", "0.07"),
        |(_, rows)| format!("{sql} limit {rows}"),
    )
}
