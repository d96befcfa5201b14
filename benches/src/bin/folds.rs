//! Matrix products in SQL on Vortex files, with the rule for folds and without it, in one process and in turns.
//!
//!     cargo run --release -p vortex-benches --features sql --bin folds [ROUNDS]
//!
//! `benches/folds.py` runs this, and times DuckDB and the command on the same files.

use std::path::Path;

use datafusion::common::Result;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use tokio::runtime::Runtime;
use vortex_benches::{Heap, race};
use vortex_datafusion::{register, register_table};

#[global_allocator]
static ALLOCATOR: Heap = Heap;

const PRODUCT: &str =
    "SELECT a.i, b.j, sum(a.x * b.x) AS x FROM a JOIN b ON a.j = b.i GROUP BY a.i, b.j";
const ATTENTION: &str = "SELECT q.b, q.h, q.t AS i, k.t AS j, sum(q.x * k.x) AS x FROM q JOIN k \
    ON q.b = k.b AND q.h = k.h AND q.d = k.d WHERE q.t >= k.t GROUP BY q.b, q.h, q.t, k.t";

/// A query on small tables takes under a millisecond, so it gets this many times the rounds.
const SMALL_ROUNDS_FACTOR: usize = 200;

struct Case {
    name: String,
    sql: &'static str,
    tables: [&'static str; 2],
    /// The keys of both tables, as expressions of the row's number, `value`.
    keys: String,
    rows: usize,
    value_type: &'static str,
}

fn cases() -> Vec<Case> {
    let product = |name: &str, keys: &str, rows, value_type| Case {
        name: name.into(),
        sql: PRODUCT,
        tables: ["a", "b"],
        keys: keys.into(),
        rows,
        value_type,
    };
    let mut cases = Vec::new();
    for value_type in ["DOUBLE", "REAL"] {
        let name = format!("512 × 512, `{value_type}`");
        cases.push(product(
            &name,
            "value / 512 AS i, value % 512 AS j",
            512 * 512,
            value_type,
        ));
        cases.push(Case {
            name: format!("8 × 8 heads of 128 × 64, `{value_type}`"),
            sql: ATTENTION,
            tables: ["q", "k"],
            keys:
                "value / 65536 AS b, value / 8192 % 8 AS h, value / 64 % 128 AS t, value % 64 AS d"
                    .into(),
            rows: 8 * 8 * 128 * 64,
            value_type,
        });
    }
    let diagonal = "value AS i, value AS j";
    cases.push(product(
        "10 × 10",
        "value / 10 AS i, value % 10 AS j",
        100,
        "DOUBLE",
    ));
    cases.push(product("diagonal of 100", diagonal, 100, "DOUBLE"));
    cases.push(product("diagonal of 262,144", diagonal, 1 << 18, "DOUBLE"));
    cases
}

impl Case {
    /// Writes the tables into `folder`, and gives a session with the rule and one without.
    async fn sessions(&self, folder: &Path) -> Result<[SessionContext; 2]> {
        let on = register(SessionContext::new())?;
        let off = register(SessionContext::new())?;
        off.sql("SET vortex.folds = false").await?;
        std::fs::create_dir_all(folder)?;
        for (seed, name) in self.tables.into_iter().enumerate() {
            let path = folder.join(format!("{name}.vortex")).display().to_string();
            let Self {
                keys,
                rows,
                value_type,
                ..
            } = self;
            let copy = format!(
                "COPY (SELECT {keys}, sin(value * 1.7 + {seed})::{value_type} AS x FROM range({rows}) ORDER BY value) \
                 TO '{path}'"
            );
            count_rows(&on, &copy).await?;
            for ctx in [&on, &off] {
                register_table(ctx, name, &path).await?;
            }
        }
        std::fs::write(folder.join("query.sql"), self.sql)?;
        Ok([on, off])
    }
}

/// Plans and runs `sql`.
async fn count_rows(ctx: &SessionContext, sql: &str) -> Result<usize> {
    let batches = ctx.sql(sql).await?.execute_stream().await?;
    batches
        .try_fold(0, async |rows, batch| Ok(rows + batch.num_rows()))
        .await
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let rounds = arguments
        .next()
        .map_or(5, |text| text.parse().expect("a number of rounds"));
    // A folder that is named keeps each case's tables and query.
    let scratch = tempfile::tempdir()?;
    let folder = arguments
        .next()
        .map_or(scratch.path().into(), std::path::PathBuf::from);
    let runtime = Runtime::new()?;

    println!("| In Rust | ms | rule off, ms | off / on |");
    println!("|---|--:|--:|--:|");
    for (index, case) in cases().iter().enumerate() {
        let sessions = runtime.block_on(case.sessions(&folder.join(index.to_string())))?;
        let run = |ctx| runtime.block_on(count_rows(ctx, case.sql)).unwrap();
        let mut rows = [0; 2];
        let [rows_on, rows_off] = &mut rows;
        let rounds = if case.rows <= 100 {
            rounds * SMALL_ROUNDS_FACTOR
        } else {
            rounds
        };
        let [on, off] = race(
            rounds,
            [&mut || *rows_on = run(&sessions[0]), &mut || {
                *rows_off = run(&sessions[1])
            }],
        );
        assert_eq!(rows[0], rows[1], "{}", case.name);
        println!(
            "| {} | {:.2} | {:.2} | {:.2} |",
            case.name,
            on * 1e3,
            off * 1e3,
            off / on
        );
    }
    Ok(())
}
