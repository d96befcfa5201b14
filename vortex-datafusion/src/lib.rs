//! SQL on Vortex files, with DataFusion.
//!
//! [`register`] adds all of it to a session. Its tables are [`VortexTable`]s, which read through [`vortex_dataset`].
//!
//! ```
//! # #[tokio::main]
//! # async fn main() -> datafusion::error::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("squares.vortex").display().to_string();
//! let ctx = vortex_datafusion::register(datafusion::prelude::SessionContext::new())?;
//! ctx.sql(&format!("COPY (SELECT value * value AS n FROM range(100)) TO '{path}'")).await?.collect().await?;
//! assert_eq!(ctx.sql(&format!("SELECT n FROM '{path}' WHERE n > 9000")).await?.count().await?, 5);
//! # Ok(())
//! # }
//! ```

mod arithmetic;
mod budget;
mod casts;
mod computed;
mod convert;
pub mod distributed;
mod files;
mod folds;
mod format;
mod joins;
pub mod kernels;
mod opener;
mod options;
mod pushdown;
mod row_ids;
mod rules;
mod session;
mod sink;
mod source;
mod statistics;
mod steps;
mod stores;
mod table;
mod util;
mod wire;

pub use format::VortexFormat;
pub use options::VortexOptions;
pub use session::{register, register_table};
pub use stores::{escape_hashes, runtime_with_urls};
pub use table::VortexTable;
