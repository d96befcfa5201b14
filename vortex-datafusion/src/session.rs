//! Adding the format, and tables of it, to a session.

use std::sync::Arc;

use datafusion::catalog::DynamicFileCatalog;
use datafusion::common::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionContext;
use datafusion_distributed::DistributedConfig;

use crate::format::VortexFormat;
use crate::options::VortexOptions;
use crate::rules::{self, Placement};
use crate::table::{ExternalTables, NamesWithoutSecrets, PathTables, VortexTable};

/// The session with the Vortex format, its optimizer rules, and paths as tables.
///
/// It also turns off DataFusion's cache of folder listings, behind which a changed file of another format would go unnoticed.
pub fn register(ctx: SessionContext) -> Result<SessionContext> {
    let state = ctx.state();
    let mut config = state.config().clone();
    let options = VortexOptions::of(config.options());
    config.options_mut().extensions.insert(options);
    let placement = match DistributedConfig::from_config_options(config.options()) {
        Ok(_) => Placement::Workers,
        Err(_) => Placement::OneProcess,
    };
    let rules = rules::among(state.physical_optimizers().to_vec(), placement);
    let runtime = RuntimeEnvBuilder::from_runtime_env(state.runtime_env())
        .with_object_list_cache_limit(0)
        .build_arc()?;
    let paths = Arc::new(PathTables::new(runtime.clone()));
    let catalogs = DynamicFileCatalog::new(state.catalog_list().clone(), paths.clone());
    let mut state = SessionStateBuilder::new_from_existing(state)
        .with_catalog_list(Arc::new(catalogs))
        .with_config(config)
        .with_runtime_env(runtime)
        .with_table_factory("VORTEX".into(), Arc::new(ExternalTables))
        .with_physical_optimizer_rules(rules)
        .build();
    state.register_file_format(Arc::new(VortexFormat::new()), true)?;
    state.register_relation_planner(Arc::new(NamesWithoutSecrets))?;
    let ctx = SessionContext::new_with_state(state);
    paths.attach(&ctx);
    Ok(ctx)
}

/// Names a Vortex file, a folder, a glob or a URL as a table. Folders named like `year=2024` become columns.
///
/// The table keeps the schema that it has now, and each query looks for its files again.
pub async fn register_table(ctx: &SessionContext, name: &str, path: &str) -> Result<()> {
    let table = VortexTable::open(&ctx.runtime_env(), &[path.into()], None).await?;
    ctx.register_table(name, Arc::new(table))?;
    Ok(())
}
