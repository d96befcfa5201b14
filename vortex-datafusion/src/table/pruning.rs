//! Choosing files by their partitions, before any is opened.

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Result;
use datafusion::common::cast::as_boolean_array;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::utils::{collect_columns, conjunction_opt, reassign_expr_columns};
use vortex_dataset::Dataset;

use crate::convert;
use crate::files::partition_values;
use crate::util::{EngineExpr, engine_error};

/// The files that may have rows which pass some filters.
pub struct Pruned {
    pub dataset: Dataset,
    /// What their folders do not settle, because some file stores a column or lacks it.
    pub unsettled: Option<EngineExpr>,
}

/// Whether `filter` has one answer for all the rows that agree in the columns named `keys`.
pub fn is_on_partitions(filter: &Expr, keys: &[String]) -> bool {
    let columns = filter.column_refs();
    !columns.is_empty()
        && columns.iter().all(|column| keys.contains(&column.name))
        && !filter.is_volatile()
}

/// Applies `filters`, which name only partition columns of `schema`.
pub fn prune(mut dataset: Dataset, schema: &SchemaRef, filters: Vec<EngineExpr>) -> Result<Pruned> {
    let mut unsettled = Vec::new();
    for filter in filters {
        // The dataset rules out what it can, even where only some files have the folders.
        if let Some(ours) = convert::relaxed(&filter, schema)
            && let Ok(passing) = dataset.files_passing(&ours)
        {
            dataset = keep(dataset, &passing)?;
        }
        // The engine has the last word, since it knows every function.
        match passing_in_engine(&dataset, schema, &filter)? {
            Some(passing) => dataset = keep(dataset, &passing)?,
            None => unsettled.push(filter),
        }
    }
    Ok(Pruned {
        dataset,
        unsettled: conjunction_opt(unsettled),
    })
}

fn keep(dataset: Dataset, positions: &[usize]) -> Result<Dataset> {
    if positions.len() == dataset.data_files().len() {
        return Ok(dataset);
    }
    dataset.subset(positions).map_err(engine_error)
}

/// The files whose rows all pass `filter`, if the folders of every file settle that.
fn passing_in_engine(
    dataset: &Dataset,
    schema: &Schema,
    filter: &EngineExpr,
) -> Result<Option<Vec<usize>>> {
    let mut columns: Vec<(String, ArrayRef)> = Vec::new();
    for column in collect_columns(filter) {
        match partition_values(dataset, schema, column.index())? {
            Some(values) => columns.push((column.name().into(), values)),
            None => return Ok(None),
        }
    }
    if columns.is_empty() {
        return Ok(None);
    }
    let files = RecordBatch::try_from_iter(columns)?;
    let filter = reassign_expr_columns(filter.clone(), files.schema_ref())?;
    let answers = filter.evaluate(&files)?.into_array(files.num_rows())?;
    let answers = as_boolean_array(&answers)?;
    let passes = |&file: &usize| answers.is_valid(file) && answers.value(file);
    Ok(Some((0..files.num_rows()).filter(passes).collect()))
}
