//! Finding the partition `k=12%3A30` for the filter `k = '12:30'`.
//!
//! For such a filter DataFusion's `ListingTable` lists only the folder `k=12:30`, since it knows of fewer escapes than
//! Hive has. Written as `(k = '12:30') IS TRUE`, the filter makes it list all folders, and prune them by their values.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, TableScan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::sink::needs_escapes;

#[derive(Debug)]
pub struct EscapedPartitions;

impl OptimizerRule for EscapedPartitions {
    fn name(&self) -> &str {
        "vortex_escaped_partitions"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::TableScan(scan) = &plan else {
            return Ok(Transformed::no(plan));
        };
        let partition_columns = partition_columns(scan);
        plan.map_expressions(|filter| {
            filter.transform_down(|expr| {
                Ok(match &expr {
                    Expr::BinaryExpr(binary) if binary.op == Operator::And => Transformed::no(expr),
                    Expr::BinaryExpr(binary)
                        if names_escaped_folder(binary, &partition_columns) =>
                    {
                        Transformed::new(expr.is_true(), true, TreeNodeRecursion::Jump)
                    }
                    _ => Transformed::new(expr, false, TreeNodeRecursion::Jump),
                })
            })
        })
    }
}

/// There are none unless the scan is of a listing of Vortex files.
fn partition_columns(scan: &TableScan) -> Vec<String> {
    if let Ok(provider) = source_as_provider(&scan.source)
        && let Some(table) = provider.downcast_ref::<ListingTable>()
        && table.options().format.get_ext() == "vortex"
    {
        let columns = &table.options().table_partition_cols;
        return columns.iter().map(|(name, _)| name.clone()).collect();
    }
    Vec::new()
}

fn names_escaped_folder(comparison: &BinaryExpr, partition_columns: &[String]) -> bool {
    let (column, value) = match (&*comparison.left, &*comparison.right) {
        (Expr::Column(column), Expr::Literal(value, _))
        | (Expr::Literal(value, _), Expr::Column(column)) => (column, value),
        _ => return false,
    };
    // DataFusion would spell a float, a decimal or a time in its own way, whatever the escapes.
    let data_type = value.data_type();
    let has_plain_name = data_type.is_integer()
        || data_type == DataType::Date32
        || value
            .try_as_str()
            .flatten()
            .is_some_and(|text| !needs_escapes(text));
    comparison.op == Operator::Eq && partition_columns.contains(&column.name) && !has_plain_name
}
