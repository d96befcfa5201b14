//! Adding the format, and tables of it, to a session.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::datasource::provider::DefaultTableFactory;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionContext;

use crate::format::VortexFormat;
use crate::options::VortexOptions;
use crate::rules;
use crate::stores::escape_hashes;

/// The session with the Vortex format, its optimizer rules, and paths as tables.
///
/// It also turns off DataFusion's cache of folder listings, behind which a changed file would go unnoticed.
pub fn register(ctx: SessionContext) -> Result<SessionContext> {
    let state = ctx.state();
    let mut config = state.config().clone();
    let options = VortexOptions::of(config.options());
    config.options_mut().extensions.insert(options);
    let rules = rules::among(state.physical_optimizers().to_vec());
    let runtime = RuntimeEnvBuilder::from_runtime_env(state.runtime_env())
        .with_object_list_cache_limit(0)
        .build_arc()?;
    let mut state = SessionStateBuilder::new_from_existing(state)
        .with_config(config)
        .with_runtime_env(runtime)
        .with_table_factory("VORTEX".into(), Arc::new(DefaultTableFactory::new()))
        .with_optimizer_rule(Arc::new(rules::EscapedPartitions))
        .with_physical_optimizer_rules(rules)
        .build();
    state.register_file_format(Arc::new(VortexFormat::new()), true)?;
    Ok(SessionContext::new_with_state(state).enable_url_table())
}

/// Names a Vortex file, a folder, a glob or a URL as a table. Folders named like `year=2024` become columns.
pub async fn register_table(ctx: &SessionContext, name: &str, path: &str) -> Result<()> {
    let state = ctx.state();
    let url = ListingTableUrl::parse(escape_hashes(path))?;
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
