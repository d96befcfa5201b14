//! Vortex as a DataFusion file format.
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
mod convert;
pub mod distributed;
mod footers;
mod format;
pub mod kernels;
mod opener;
mod rules;
mod schema;
mod sink;
mod source;
mod statistics;
mod stores;

use std::sync::Arc;

use datafusion::common::config::ConfigExtension;
use datafusion::common::{DataFusionError, Result, extensions_options};
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::datasource::provider::DefaultTableFactory;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionContext;
pub use format::VortexFormat;
pub use stores::runtime_with_urls;
use vortex_file::ErrorKind;

/// An expression of the engine's, as opposed to one of ours.
type Engine = Arc<dyn datafusion::physical_expr::PhysicalExpr>;

extensions_options! {
    /// The switches, as in `SET vortex.narrowing = false`. None changes an answer.
    pub struct VortexOptions {
        /// Tell the engine which columns are sorted.
        pub sortedness: bool, default = true
        /// Compute aggregates of whole columns without decoding them.
        pub encoded_aggregates: bool, default = true
        /// Group by keys with few possible values in an array, and not in a hash table.
        pub dense_grouping: bool, default = true
        /// Narrow columns ahead of a sort or a grouping.
        pub narrowing: bool, default = true
    }
}

impl ConfigExtension for VortexOptions {
    const PREFIX: &'static str = "vortex";
}

impl VortexOptions {
    fn of(config: &datafusion::config::ConfigOptions) -> Self {
        config.extensions.get::<Self>().cloned().unwrap_or_default()
    }
}

/// The session with the Vortex format, its optimizer rules, and paths as tables.
///
/// It also turns off DataFusion's cache of folder listings, behind which a changed file would go unnoticed.
pub fn register(ctx: SessionContext) -> Result<SessionContext> {
    let state = ctx.state();
    let (mut config, rules) = (
        state.config().clone(),
        rules::among(state.physical_optimizers().to_vec()),
    );
    let options = VortexOptions::of(config.options());
    config.options_mut().extensions.insert(options);
    let runtime = RuntimeEnvBuilder::from_runtime_env(state.runtime_env())
        .with_object_list_cache_limit(0)
        .build_arc()?;
    let builder = SessionStateBuilder::new_from_existing(state)
        .with_config(config)
        .with_runtime_env(runtime);
    let builder = builder.with_table_factory("VORTEX".into(), Arc::new(DefaultTableFactory::new()));
    let mut state = builder.with_physical_optimizer_rules(rules).build();
    state.register_file_format(Arc::new(VortexFormat::new()), true)?;
    Ok(SessionContext::new_with_state(state).enable_url_table())
}

/// Names a Vortex file, a folder, a glob or a URL as a table. Folders named like `year=2024` become columns.
pub async fn register_table(ctx: &SessionContext, name: &str, path: &str) -> Result<()> {
    let (state, url) = (ctx.state(), ListingTableUrl::parse(path)?);
    let extension = if url.is_collection() { ".vortex" } else { "" };
    let options = ListingOptions::new(Arc::new(VortexFormat::new())).with_file_extension(extension);
    let config = ListingTableConfig::new(url).with_listing_options(options);
    let config = config
        .infer_partitions_from_path(&state)
        .await?
        .infer_schema(&state)
        .await?;
    if config
        .file_schema
        .as_ref()
        .is_none_or(|schema| schema.fields().is_empty())
    {
        return datafusion::common::plan_err!(
            "{}: no Vortex files",
            vortex_file::display_name(path.as_ref())
        );
    }
    ctx.register_table(name, Arc::new(ListingTable::try_new(config)?))
        .map(drop)
}

/// The position of the item that `is_it` finds. If there is none, `new` gives it and it goes at the end.
fn position_or_push<T>(
    items: &mut Vec<T>,
    is_it: impl Fn(&T) -> bool,
    new: impl FnOnce() -> T,
) -> usize {
    items.iter().position(is_it).unwrap_or_else(|| {
        items.push(new());
        items.len() - 1
    })
}

fn engine_error(error: vortex_file::Error) -> DataFusionError {
    match error.kind() {
        ErrorKind::Limit => DataFusionError::ResourcesExhausted(error.to_string()),
        _ => DataFusionError::External(error.into()),
    }
}
