//! The tables that SQL makes: by `CREATE EXTERNAL TABLE`, and by naming a path.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider, TableProviderFactory, UrlTableFactory};
use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::datasource::dynamic_file::DynamicListTableFactory;
use datafusion::datasource::listing::ListingTable;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::CreateExternalTable;
use datafusion::physical_expr::create_lex_ordering;
use datafusion::prelude::SessionContext;
use vortex_dataset::{DataFile, Listing};
use vortex_file::{display_name, is_presigned, without_query, without_secrets};

use super::locations::resolve;
use super::provider::{Declarations, VortexTable};
use crate::format::VortexFormat;
use crate::stores::{escape_hashes, open_options};
use crate::util::blocking;

const EXTENSION: &str = "vortex";

/// Makes the tables that are `STORED AS VORTEX`.
#[derive(Debug)]
pub struct ExternalTables;

/// The columns that the statement declares, if any. As in all of DataFusion's tables, the partitions come last.
fn declared_schema(statement: &CreateExternalTable) -> Result<Option<SchemaRef>> {
    let schema = statement.schema.as_arrow();
    if schema.fields().is_empty() {
        return Ok(None);
    }
    let keys = &statement.table_partition_cols;
    let mut order: Vec<usize> = (0..schema.fields().len()).collect();
    order.retain(|&column| !keys.contains(schema.field(column).name()));
    for key in keys {
        order.push(schema.index_of(key)?);
    }
    Ok(Some(schema.project(&order)?.into()))
}

#[async_trait]
impl TableProviderFactory for ExternalTables {
    async fn create(
        &self,
        state: &dyn Session,
        statement: &CreateExternalTable,
    ) -> Result<Arc<dyn TableProvider>> {
        if statement.unbounded {
            return not_impl_err!("a Vortex table cannot be unbounded");
        }
        let format = VortexFormat::new().with_options(&statement.options)?;
        let declared = declared_schema(statement)?;
        let mut table =
            VortexTable::open(state.runtime_env(), &statement.locations, declared).await?;
        let schema = table.schema();
        for key in &statement.table_partition_cols {
            if schema.index_of(key).is_err() {
                return plan_err!("cannot partition by {key:?}, which no folder or file has");
            }
        }
        // DataFusion would pass over an unknown column in silence.
        for key in statement.order_exprs.iter().flatten() {
            for column in key.expr.column_refs() {
                schema.index_of(&column.name)?;
            }
        }
        table.declared = Declarations {
            partitioned_by: statement.table_partition_cols.clone(),
            orderings: create_lex_ordering(
                &schema,
                &statement.order_exprs,
                state.execution_props(),
            )?,
            format,
            constraints: statement.constraints.clone(),
            column_defaults: statement.column_defaults.clone(),
            definition: statement.definition.as_deref().map(without_secrets),
        };
        Ok(Arc::new(table))
    }
}

/// Makes the table for a name that the catalog lacks, if that is a path. Other formats are left to DataFusion.
#[derive(Debug)]
pub struct PathTables {
    runtime: Arc<RuntimeEnv>,
    other_formats: DynamicListTableFactory,
}

impl PathTables {
    pub fn new(runtime: Arc<RuntimeEnv>) -> Self {
        Self {
            runtime,
            other_formats: DynamicListTableFactory::default(),
        }
    }

    /// Tells it the session whose catalog it is in, and whose formats it knows.
    pub fn attach(&self, ctx: &SessionContext) {
        self.other_formats
            .session_store()
            .with_state(ctx.state_weak_ref());
    }

    /// Goes by the extension, and else by the files that are there.
    async fn is_vortex(&self, location: &str) -> Result<bool> {
        let path = without_query(Path::new(location));
        // DataFusion's own formats would drop the query.
        if is_presigned(location) {
            if path
                .extension()
                .is_some_and(|extension| extension != EXTENSION)
            {
                let name = display_name(path);
                return plan_err!("{name}: only Vortex is read from a URL with a query");
            }
            return Ok(true);
        }
        if let Some(extension) = path.extension()
            && !location.ends_with(['/', '*'])
            && !path.is_dir()
        {
            return Ok(extension == EXTENSION);
        }
        // Whatever is wrong with the location, DataFusion will meet it too, and report it in its usual way.
        let Ok(source) = resolve(location, &self.runtime) else {
            return Ok(false);
        };
        let session = open_options(&self.runtime).session;
        blocking(move || match Listing::of(source.as_ref(), &session) {
            Ok(listing) => Ok(Listing::into_files(vec![listing])
                .iter()
                .any(has_our_extension)),
            Err(_) => Ok(false),
        })
        .await
    }
}

fn has_our_extension(file: &DataFile) -> bool {
    file.entry.path().extension() == Some(EXTENSION.as_ref())
}

#[async_trait]
impl UrlTableFactory for PathTables {
    async fn try_new(&self, location: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if self.is_vortex(location).await? {
            let table = VortexTable::open(&self.runtime, &[location.into()], None).await?;
            return Ok(Some(Arc::new(table)));
        }
        let table = self.other_formats.try_new(&escape_hashes(location)).await?;
        // DataFusion also finds the files that are hidden from a dataset.
        if let Some(table) = &table
            && let Some(listing) = table.downcast_ref::<ListingTable>()
            && listing.options().format.get_ext() == EXTENSION
        {
            return plan_err!("{}: no Vortex files", display_name(location.as_ref()));
        }
        Ok(table)
    }
}
