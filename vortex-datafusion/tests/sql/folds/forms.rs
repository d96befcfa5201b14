//! The queries and the tables that fold, and those that must not.

use datafusion::physical_plan::displayable;
use datafusion::prelude::SessionContext;

use super::{PRODUCT, Run, agree, create, matrix, session, set};
use crate::{Twins, rows};

async fn matrices() -> SessionContext {
    let ctx = session(2);
    create(&ctx, "a", &matrix(6, 7)).await;
    create(&ctx, "b", &matrix(7, 5)).await;
    create(&ctx, "c", &matrix(5, 4)).await;
    create(&ctx, "v", "SELECT i, x FROM b WHERE j = 2").await;
    ctx
}

fn product_with(term: &str, condition: &str) -> String {
    format!("SELECT a.i, b.j, {term} FROM a, b WHERE a.j = b.i AND {condition} GROUP BY a.i, b.j")
}

#[tokio::test]
async fn a_fold_is_found_however_it_is_written() {
    let ctx = matrices().await;
    for sql in [
        PRODUCT,
        "SELECT sum(r.x * l.x), r.j FROM b r JOIN a l ON r.i = l.j GROUP BY l.i, r.j",
        "SELECT p.i, q.i, sum(p.x * q.x) FROM a p JOIN a q USING (j) GROUP BY 1, 2",
        "SELECT a.i, sum(a.x * v.x) FROM a JOIN v ON a.j = v.i GROUP BY a.i",
        "SELECT sum(p.x * q.x) FROM a p JOIN a q ON p.i = q.i AND p.j = q.j",
        "SELECT p.i, q.i, sum(p.x * q.x) FROM a p JOIN a q USING (i, j) GROUP BY p.i, q.i",
        "SELECT p.i, q.i, sum(p.x * q.x) FROM v p CROSS JOIN v q GROUP BY 1, 2",
        "SELECT p.i, q.i, sum(p.x * q.x) FROM v p JOIN v q ON p.i < q.i GROUP BY 1, 2",
        "SELECT a.i % 2, sum(a.x * b.x) FROM a JOIN b ON a.j = b.i GROUP BY 1",
        "SELECT a.i, b.j, sum(a.x * b.x) FROM a JOIN b ON a.j + 1 = b.i GROUP BY 1, 2",
        "SELECT i, j, sum(t) FROM (SELECT a.i, b.j, a.x * b.x AS t FROM a JOIN b ON a.j = b.i) GROUP BY i, j",
        "SELECT a.i, c.j, sum(a.x * b.x * c.x) FROM a JOIN b ON a.j = b.i JOIN c ON b.j = c.i GROUP BY 1, 2",
        &format!("{PRODUCT} HAVING sum(a.x * b.x) > 0 ORDER BY 3, 1, 2 LIMIT 7"),
        &format!("SELECT i, j, x / sum(abs(x)) OVER (PARTITION BY i) FROM ({PRODUCT})"),
        &product_with("exp(sum(a.x * b.x) / 8)", "a.x > 0"),
        &product_with("sum(0.5 * a.x * b.x)", "a.i >= b.j"),
        &product_with(
            "sum(a.x * b.x * -0.125)",
            "a.i + b.j < 7 AND (a.i = 1 OR b.j > 1)",
        ),
        &product_with(
            "sum(a.x * b.x / 8)",
            "abs(a.i - b.j) <= (SELECT max(j) - 1 FROM c)",
        ),
        &product_with("sum(2 * (a.x * b.x))", "a.i + b.j > 100"),
        &product_with(
            "sum(a.x * b.x), sum(abs(a.x) * b.i), sum(a.j * b.j * 3)",
            "true",
        ),
    ] {
        agree(&ctx, sql, "folded").await;
    }
    set(&ctx, "datafusion.optimizer.prefer_hash_join = false").await;
    agree(&ctx, PRODUCT, "folded").await;
}

#[tokio::test]
async fn folds_nest_and_repeat() {
    let ctx = matrices().await;
    let chained = format!(
        "WITH ab AS ({PRODUCT}) SELECT ab.i, c.j, sum(ab.x * c.x) FROM ab JOIN c ON ab.j = c.i GROUP BY 1, 2"
    );
    agree(&ctx, &chained, "folded folded").await;

    // Each round runs the same operator again, whichever path it takes.
    for term in ["p.x * c.x", "p.x * (c.x * (1 / (4 - c.i)))"] {
        let powers = format!(
            "WITH RECURSIVE p AS (SELECT 0 AS n, i, x FROM v WHERE i < 4 UNION ALL
             SELECT p.n + 1, c.j, sum({term}) FROM p JOIN c ON p.i = c.i WHERE p.n < 3 GROUP BY p.n, c.j)
             SELECT * FROM p"
        );
        let expected = Run::without_folds(&ctx, &powers).await.sorted_rows();
        assert_eq!(expected.len(), 16);
        let run = Run::new(&ctx, &powers).await;
        assert!(
            displayable(&*run.plan)
                .indent(false)
                .to_string()
                .contains("FoldExec")
        );
        assert_eq!(run.sorted_rows(), expected);
    }
}

#[tokio::test]
async fn other_queries_stay_with_the_engine() {
    let ctx = matrices().await;
    for sql in [
        product_with("sum(a.x + b.x)", "true"),
        product_with("sum(a.x * a.x)", "true"),
        product_with("sum(DISTINCT a.x * b.x), sum(a.x * b.x)", "true"),
        product_with("sum(a.x * b.x) FILTER (WHERE a.x > b.x)", "true"),
        product_with("sum(a.x * b.x), count(*)", "true"),
        product_with("sum(a.x * b.x)", "a.x > b.x"),
        product_with("sum(a.x * b.x)", "a.j > b.j"),
        product_with("sum(a.x * b.x)", "a.i + random() < b.j"),
        product_with("sum(a.x * b.x / 0.0)", "true"),
        product_with("sum(a.i * b.j / 2)", "true"),
        product_with("sum(CAST(a.x * b.x AS BIGINT))", "true"),
        product_with("sum(a.x::DECIMAL(9, 2) * b.x::DECIMAL(9, 2))", "true"),
        PRODUCT.replace("JOIN", "LEFT JOIN"),
        PRODUCT.replace("a.j = b.i", "(a.j IS NOT DISTINCT FROM b.i)"),
        PRODUCT.replace("a.j = b.i", "a.x = b.x"),
        PRODUCT.replace("BY a.i, b.j", "BY ROLLUP (a.i, b.j)"),
    ] {
        agree(&ctx, &sql, "").await;
    }
}

#[tokio::test]
async fn keys_have_any_type_and_the_sides_need_not_agree() {
    let ctx = session(2);
    let sql =
        "SELECT a.n, b.n AS m, a.i, b.j, sum(a.x * b.x) FROM a JOIN b ON a.n = b.n AND a.j = b.i
               GROUP BY 1, 2, 3, 4";
    for [left, right] in [
        ["arrow_cast(#, 'Int8')", "#"],
        ["arrow_cast(#, 'UInt64')", "arrow_cast(#, 'Int32')"],
        ["# * 1000000000000 - 9223372036854775807"; 2],
        ["arrow_cast(#, 'UInt64') + 18446744073709551000"; 2],
        [
            "arrow_cast('k' || #, 'Utf8')",
            "arrow_cast('k' || #, 'Utf8View')",
        ],
        ["arrow_cast('k' || #, 'Dictionary(Int32, Utf8)')"; 2],
        ["#::INT::DATE"; 2],
        ["to_timestamp_seconds(#)"; 2],
        ["#::DECIMAL(9, 2)"; 2],
    ] {
        for (name, key, batches) in [("a", left, 100), ("b", right, 101)] {
            let [n, i, j] = ["value", "i", "j"].map(|column| key.replace('#', column));
            let select = format!(
                "SELECT {n} AS n, {i} AS i, {j} AS j, x + value AS x FROM ({}), range({batches})",
                matrix(5, 5)
            );
            create(&ctx, name, &select).await;
        }
        // Were `n` not seen to be a batch key, the matrices would be sparse.
        let run = agree(&ctx, sql, "folded").await;
        assert_eq!(run.answer.num_rows(), 2500, "{left}");
    }
}

#[tokio::test]
async fn special_values_give_what_sql_gives() {
    let ctx = session(2);
    let left = "SELECT column1 AS i, column2 AS j, column3::DOUBLE AS x FROM (VALUES
        (0, 0, '2'), (0, 0, '-1'),  -- repeats are not added before they meet an infinity
        (1, 1, 'inf'), (1, 2, '1'), -- an infinity without a partner
        (2, 2, NULL), (3, 2, '-0'), (NULL, 2, '3'), (4, NULL, '5'),
        (5, 3, '1e200'), (5, 4, '-1e200'), (6, 5, '-1e-200'))";
    let right = "SELECT column1 AS i, 0 AS j, column2::DOUBLE AS x FROM (VALUES
        (0, 'inf'), (2, '7'), (NULL, '1'), (3, '1e200'), (4, '1e200'), (5, '1e-200'))";
    create(&ctx, "a", left).await;
    create(&ctx, "b", right).await;
    let rows = agree(&ctx, PRODUCT, "folded").await.sorted_rows();
    let sums: Vec<_> = rows
        .iter()
        .map(|row| format!("{}:{}", row[0], row[2]))
        .collect();
    assert_eq!(
        sums,
        [":21.0", "0:NaN", "1:7.0", "2:", "3:0.0", "5:NaN", "6:0.0"]
    );
}

#[tokio::test]
async fn what_the_matrices_cannot_compute_goes_to_the_engine() {
    let ctx = matrices().await;
    for term in [
        // These wrap around.
        "sum((a.i * 20)::TINYINT * b.j::TINYINT)",
        "sum((a.i + 4000000000000000001) * b.j)",
        // A double would round this.
        "sum((a.i + 1000000001) * (b.j + 1000000001))",
    ] {
        agree(&ctx, &product_with(term, "true"), "fallback_values").await;
    }
    // The row that divides by zero has no partner.
    let unjoined = product_with("sum(a.x * (b.x * (6 / (6 - b.i))))", "true");
    create(&ctx, "a", &matrix(6, 6)).await;
    agree(&ctx, &unjoined, "fallback_values").await;
    let failing = product_with("sum(a.x * (6 / b.j))", "true");
    let error = rows(&ctx, &failing).await.unwrap_err().to_string();
    assert!(error.contains("Divide by zero"), "{error}");
}

#[tokio::test]
async fn files_fold_too() {
    let twins = Twins::new();
    twins.add("a", &[twins.table(&matrix(9, 8)).await]).await;
    let parquet = twins.path("b.parquet");
    rows(
        &twins.ours,
        &format!("COPY ({}) TO '{parquet}'", matrix(8, 7)),
    )
    .await
    .unwrap();
    let sql = PRODUCT.replace("JOIN b", &format!("JOIN '{parquet}' b"));
    assert_eq!(
        agree(&twins.ours, &sql, "folded").await.answer.num_rows(),
        63
    );
}
