//! TPC-H tables and queries, from the `tpchgen` crates.

use arrow_array::RecordBatchReader;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator,
    PartSuppGenerator, RegionGenerator, SupplierGenerator,
};
use tpchgen_arrow::{
    CustomerArrow, LineItemArrow, NationArrow, OrderArrow, PartArrow, PartSuppArrow, RegionArrow,
    SupplierArrow,
};

/// The values that the specification gives each query for validation, separated by `|`.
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
    // Each generator makes part 1 of 1, which is the whole table.
    let lineitem = LineItemArrow::new(LineItemGenerator::new(scale, 1, 1));
    let orders = OrderArrow::new(OrderGenerator::new(scale, 1, 1));
    let customer = CustomerArrow::new(CustomerGenerator::new(scale, 1, 1));
    let part = PartArrow::new(PartGenerator::new(scale, 1, 1));
    let partsupp = PartSuppArrow::new(PartSuppGenerator::new(scale, 1, 1));
    let supplier = SupplierArrow::new(SupplierGenerator::new(scale, 1, 1));
    let nation = NationArrow::new(NationGenerator::new(scale, 1, 1));
    let region = RegionArrow::new(RegionGenerator::new(scale, 1, 1));
    [
        ("lineitem", Box::new(lineitem)),
        ("orders", Box::new(orders)),
        ("customer", Box::new(customer)),
        ("part", Box::new(part)),
        ("partsupp", Box::new(partsupp)),
        ("supplier", Box::new(supplier)),
        ("nation", Box::new(nation)),
        ("region", Box::new(region)),
    ]
}

/// Query 1 to 22, as one statement.
pub fn query(number: usize) -> String {
    let sql = as_one_statement(&filled_template(number));
    match number {
        // As floats, the bounds of this query would lose a third of its rows.
        6 => sql
            .replace("0.06 - 0.01", "0.05")
            .replace("0.06 + 0.01", "0.07"),
        // The templates leave out the limits that the specification sets.
        3 => format!("{sql} limit 10"),
        10 => format!("{sql} limit 20"),
        2 | 18 | 21 => format!("{sql} limit 100"),
        _ => sql,
    }
}

fn filled_template(number: usize) -> String {
    let template = tpchgen::q_and_a::queries::query(number as i32).unwrap();
    // An interval needs no precision, and `:s` is the number of the query stream.
    let mut text = template.replace("day (3)", "day").replace(":s", "0");
    let values: Vec<_> = PARAMETERS[number - 1].split('|').collect();
    // From the last to the first, so that `:1` does not match the start of `:10`.
    for (index, value) in values.iter().enumerate().rev() {
        text = text.replace(&format!(":{}", index + 1), value);
    }
    text
}

/// Query 15 creates a view, selects from it and drops it. The view becomes a `with` clause.
fn as_one_statement(text: &str) -> String {
    let statements: Vec<_> = text.split(';').collect();
    if let Some(view) = statements[0].trim().strip_prefix("create view ")
        && let Some((name, definition)) = view.split_once(" as")
    {
        return format!("with {name} as ({definition}) {}", statements[1]);
    }
    statements[0].into()
}
