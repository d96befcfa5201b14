//! TPC-H gives the same answers on Vortex as on Parquet.

use vortex_testkit::tpch;

use crate::{Twins, rows};

#[tokio::test(flavor = "multi_thread")]
async fn all_22_queries_agree_with_parquet() {
    let twins = Twins::new();
    for (name, reader) in tpch::tables(0.01) {
        let schema = reader.schema();
        let path = twins.path(&format!("{name}.parquet"));
        let batch = datafusion::arrow::compute::concat_batches(
            &schema,
            &reader.map(Result::unwrap).collect::<Vec<_>>(),
        )
        .unwrap();
        twins.add(name, &[batch]).await;
        rows(&twins.memory, &format!("COPY {name} TO '{path}'"))
            .await
            .unwrap();
        twins.memory.deregister_table(name).unwrap();
        twins
            .memory
            .register_parquet(name, path, Default::default())
            .await
            .unwrap();
    }
    for number in 1..=22 {
        twins.agree(&tpch::query(number)).await;
    }
}
