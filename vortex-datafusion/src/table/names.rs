//! What a table is called when a query names it by a URL with a password or a signature.

use datafusion::common::{Result, TableReference, plan_datafusion_err};
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::sql::sqlparser::ast::TableFactor;
use vortex_file::{display_name, url_has_secrets};

/// Plans such a table under its [`display_name`]. The name goes into plans, into errors and into the names of columns.
#[derive(Debug)]
pub struct NamesWithoutSecrets;

impl RelationPlanner for NamesWithoutSecrets {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::Table {
            name,
            alias,
            args: None,
            ..
        } = &relation
            && let Ok(reference) = context.object_name_to_table_reference(name.clone())
            && url_has_secrets(reference.table())
        {
            let shown = display_name(reference.table().as_ref());
            let source = context.context_provider().get_table_source(reference);
            let source = source.map_err(|_| plan_datafusion_err!("table '{shown}' not found"))?;
            let plan = LogicalPlanBuilder::scan(TableReference::bare(shown), source, None)?;
            let planned = PlannedRelation::new(plan.build()?, alias.clone());
            return Ok(RelationPlanning::Planned(Box::new(planned)));
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}
