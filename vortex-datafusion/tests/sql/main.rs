//! SQL on our files gives what it gives on tables in memory.

mod casts;
mod computed;
mod dense;
mod files;
mod folds;
mod guards;
mod indexes;
mod joins;
mod late_fetch;
mod many_files;
mod narrow;
mod pitfalls;
mod pushdown;
mod rules;
mod sorted_grouping;
mod tables;
mod tpch;
mod workers;
mod writes;

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::Result;
use datafusion::datasource::MemTable;
use datafusion::physical_plan::{ExecutionPlan, collect, displayable};
use datafusion::prelude::{SessionConfig, SessionContext};
use rand::prelude::*;
use tempfile::TempDir;

/// The same tables twice: as our files, and in memory under an engine that has none of our rules.
struct Twins {
    folder: TempDir,
    ours: SessionContext,
    memory: SessionContext,
}

/// Runs a random check once for each seed, and names the seed that fails.
fn for_seeds(seeds: u64, check: impl Fn(&mut StdRng) -> vortex_array::Result<()>) {
    for seed in 0..seeds {
        // The output is shown only if the test fails.
        println!("seed {seed}");
        check(&mut StdRng::seed_from_u64(seed)).unwrap();
    }
}

/// Each row as text.
async fn rows(ctx: &SessionContext, sql: &str) -> Result<Vec<String>> {
    let batches = ctx.sql(sql).await?.collect().await?;
    let row = |batch: &RecordBatch, row| {
        batch
            .columns()
            .iter()
            .map(|column| array_value_to_string(column, row).unwrap())
            .collect::<Vec<_>>()
            .join("|")
    };
    Ok(batches
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(move |at| row(batch, at)))
        .collect())
}

fn metric(plan: &Arc<dyn ExecutionPlan>, name: &str) -> usize {
    let own = plan
        .metrics()
        .and_then(|metrics| metrics.sum_by_name(name))
        .map_or(0, |sum| sum.as_usize());
    own + plan
        .children()
        .into_iter()
        .map(|child| metric(child, name))
        .sum::<usize>()
}

impl Twins {
    fn new() -> Self {
        Self::with_partitions(2)
    }

    fn with_partitions(partitions: usize) -> Self {
        let config = SessionConfig::new()
            .with_target_partitions(partitions)
            .with_repartition_file_min_size(1000);
        let [ours, memory] = [(); 2].map(|()| SessionContext::new_with_config(config.clone()));
        Self {
            folder: TempDir::new().unwrap(),
            ours: vortex_datafusion::register(ours).unwrap(),
            memory,
        }
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn write(&self, name: &str, batch: &RecordBatch) {
        let path = PathBuf::from(self.path(name));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        vortex_file::write(path, batch.schema(), [batch.clone()]).unwrap();
    }

    /// A table with a file for each batch.
    async fn add(&self, name: &str, files: &[RecordBatch]) {
        for (index, batch) in files.iter().enumerate() {
            self.write(&format!("{name}/{index:03}.vortex"), batch);
        }
        vortex_datafusion::register_table(&self.ours, name, &self.path(&format!("{name}/")))
            .await
            .unwrap();
        self.memory
            .register_table(
                name,
                Arc::new(MemTable::try_new(files[0].schema(), vec![files.to_vec()]).unwrap()),
            )
            .unwrap();
    }

    /// Checks that both give the same rows, in the same order if the query has one, and returns them.
    async fn agree(&self, sql: &str) -> Vec<String> {
        let mut ours = rows(&self.ours, sql).await.expect(sql);
        let mut expected = rows(&self.memory, sql).await.expect(sql);
        if !sql.to_uppercase().contains("ORDER BY") {
            ours.sort();
            expected.sort();
        }
        assert!(
            ours == expected,
            "{sql}: {:?}",
            ours.iter()
                .zip(&expected)
                .find(|(a, b)| a != b)
                .ok_or((ours.len(), expected.len()))
        );
        ours
    }

    async fn physical_plan(&self, sql: &str) -> Arc<dyn ExecutionPlan> {
        let frame = self.ours.sql(sql).await.unwrap();
        frame.create_physical_plan().await.unwrap()
    }

    /// The physical plan as text.
    async fn plan(&self, sql: &str) -> String {
        let plan = self.physical_plan(sql).await;
        displayable(&*plan).indent(false).to_string()
    }

    async fn bytes_read(&self, sql: &str) -> usize {
        let plan = self.physical_plan(sql).await;
        collect(plan.clone(), self.ours.task_ctx()).await.unwrap();
        metric(&plan, "bytes_read")
    }

    /// The result of a query that needs no table.
    async fn table(&self, sql: &str) -> RecordBatch {
        let batches = self.memory.sql(sql).await.unwrap().collect().await.unwrap();
        datafusion::arrow::compute::concat_batches(&batches[0].schema(), &batches).unwrap()
    }
}
