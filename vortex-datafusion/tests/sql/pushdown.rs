//! What reaches the scan.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::array_value_to_string;
use rand::prelude::*;
use vortex_testkit::random_batch;

use crate::{Twins, rows};

fn random_condition(rng: &mut StdRng, batch: &RecordBatch, depth: usize) -> String {
    if depth > 0 && rng.random() {
        let [left, right] = [(); 2].map(|()| random_condition(rng, batch, depth - 1));
        return format!(
            "({left}) {} ({right})",
            ["AND", "OR", "AND NOT", "IS NULL OR"].choose(rng).unwrap()
        );
    }
    let column = rng.random_range(0..batch.num_columns());
    let field = batch.schema_ref().field(column);
    let values = batch.column(column);
    let name = field.name();
    let data_type = field.data_type();
    let form = rng.random_range(0..10);
    let mut literal = || {
        let row = rng.random_range(0..values.len());
        let text = if values.is_null(row) {
            "NULL".into()
        } else {
            format!("'{}'", array_value_to_string(values, row).unwrap())
        };
        format!("arrow_cast({text}, '{data_type}')")
    };
    match form {
        _ if !(data_type.is_numeric() || data_type.is_string())
            || *data_type == DataType::Float16 =>
        {
            format!("{name} IS NULL")
        }
        0 => format!("{name} IN ({})", [(); 5].map(|()| literal()).join(", ")),
        1 if data_type.is_string() => format!("{name} LIKE '%the _%'"),
        1 => format!("{name} > 2.5"),
        _ => format!(
            "{name} {} {}",
            ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "="][form - 2],
            literal()
        ),
    }
}

#[tokio::test]
async fn random_queries_agree_with_memory() {
    let mut pushed = 0;
    for seed in 0..60 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let twins = Twins::new();
        let table = random_batch(rng, 0);
        let half = table.num_rows() / 2;
        twins
            .add(
                "t",
                &[
                    table.slice(0, half),
                    table.slice(half, table.num_rows() - half),
                ],
            )
            .await;
        for _ in 0..if half == 0 { 0 } else { 6 } {
            let sql = format!(
                "SELECT count(*), count(a) FROM t WHERE {}",
                random_condition(rng, &table, 2)
            );
            pushed += usize::from(twins.plan(&sql).await.contains("filter="));
            twins.agree(&sql).await;
        }
    }
    assert!(pushed > 100);
}

async fn large(twins: &Twins) -> usize {
    twins
        .add(
            "t",
            &[twins
                .table("SELECT value AS k, {x: value * value % 1000003, y: value % 7} AS s FROM range(3000000)")
                .await],
        )
        .await;
    twins.bytes_read("SELECT * FROM t").await
}

#[tokio::test]
async fn joins_top_k_fields_and_statistics_spare_reads() {
    let twins = Twins::with_partitions(1);
    let all = large(&twins).await;
    twins
        .add(
            "keys",
            &[twins
                .table("SELECT value AS k FROM range(1500000, 1500100)")
                .await],
        )
        .await;
    let cases = [
        ("SELECT t.k, t.s FROM keys JOIN t USING (k)", all / 20),
        ("SELECT s FROM t ORDER BY k, s.y LIMIT 3", all / 5),
        ("SELECT max(s.y) FROM t", all / 5),
        ("SELECT count(*), min(k), max(k) FROM t", 0),
    ];
    for (sql, most) in cases {
        twins.agree(sql).await;
        let bytes = twins.bytes_read(sql).await;
        assert!(bytes <= most, "{sql}: {bytes} of {all} bytes");
    }
    let analysis = rows(&twins.ours, "EXPLAIN ANALYZE SELECT * FROM t WHERE k = 5")
        .await
        .unwrap()
        .concat();
    assert!(
        ["bytes_read=", "rows_pruned=2.99 M", "zones_pruned=366"]
            .iter()
            .all(|part| analysis.contains(part)),
        "{analysis}"
    );
}

#[tokio::test]
async fn the_first_letters_of_a_text_are_tested_in_the_scan() {
    let twins = Twins::new();
    let texts = "('13-5'), ('1'), ('13'), ('31%'), ('é_x'), ('éa'), (''), (NULL), ('%_')";
    let table = twins
        .table(&format!("SELECT * FROM (VALUES {texts}) v(s)"))
        .await;
    twins.add("t", &[table]).await;
    let many = "('13', '31', 'é_', '%_', '99')";
    for (condition, is_in_scan) in [
        ("substr(s, 1, 2) = '13'".into(), true),
        ("left(s, 2) = 'é_'".into(), true),
        ("left(s, 0) = ''".into(), true),
        (format!("substring(s FROM 1 FOR 2) IN {many}"), true),
        (format!("left(s, 2) NOT IN {many}"), true),
        (format!("(left(s, 2) IN {many}) IS NULL"), true),
        ("left(s, 2) = '1'".into(), false),
        ("left(s, 1) = '13'".into(), false),
        ("left(s, -2) = '13'".into(), false),
        ("substr(s, 2, 2) = '3-'".into(), false),
        (
            "left(s, 2) NOT IN ('13', '14', '15', '16', '1')".into(),
            false,
        ),
    ] {
        let sql = format!("SELECT s FROM t WHERE {condition}");
        twins.agree(&sql).await;
        let plan = twins.plan(&sql).await;
        assert_eq!(!plan.contains("FilterExec"), is_in_scan, "{sql}: {plan}");
    }
}
