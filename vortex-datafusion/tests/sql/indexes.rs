//! Writing indexes, and using them.

use datafusion::physical_plan::collect;
use vortex_dataset::Dataset;

use crate::{Twins, metric, rows};

#[tokio::test]
async fn statements_write_and_keep_indexes_that_filters_use() {
    let twins = Twins::new();
    let ctx = &twins.ours;
    let place = twins.path("t/");
    let source = "SELECT value * 618041 % 1000003 AS id, CAST(value AS VARCHAR) AS \"Name\" FROM range(20000)";
    let copy = |columns: &str| {
        format!("COPY ({source}) TO '{place}' STORED AS VORTEX OPTIONS (index '{columns}')")
    };
    let error = rows(ctx, &copy("id, name")).await.unwrap_err().to_string();
    assert!(error.contains("no column \"name\" to index"), "{error}");

    for statement in [
        copy("id, Name"),
        format!("CREATE EXTERNAL TABLE t STORED AS VORTEX LOCATION '{place}'"),
        "INSERT INTO t VALUES (618041, 'new')".into(),
    ] {
        rows(ctx, &statement).await.unwrap();
    }
    let table = Dataset::open(&place).unwrap();
    for file in table.open_files().await.unwrap() {
        assert_eq!(file.indexed_columns(), ["id", "Name"]);
    }

    let query = "SELECT \"Name\" FROM t WHERE id IN (618041, 236079, 5, 6) ORDER BY 1";
    assert_eq!(rows(ctx, query).await.unwrap(), ["1", "2", "new"]);
    let frame = ctx.sql(query).await.unwrap();
    let plan = frame.create_physical_plan().await.unwrap();
    collect(plan.clone(), ctx.task_ctx()).await.unwrap();
    assert!(metric(&plan, "rows_pruned") > 19_900);
}
