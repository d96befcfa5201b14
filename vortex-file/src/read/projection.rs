//! From the columns and the expressions that a caller names to fields of the table, and the schema of the result.

use arrow_schema::{Schema, SchemaRef};
use foldhash::HashMap;
use vortex_array::arrow::StringForm;
use vortex_array::{DType, Result, error};
use vortex_expr::{BoundExpr, FieldPath, SelectItem, resolve};
use vortex_layout::name_at;
use vortex_layout::scan::{FieldSource, ProjectedField};

use super::scannable::Scannable;

/// For more names than this, an index of the table's columns is quicker than a search for each.
const FEW_NAMES: usize = 16;

#[derive(Clone)]
pub(super) enum Projection {
    All,
    Names(Vec<String>),
    Paths(Vec<(FieldPath, StringForm)>),
    Items(Vec<SelectItem>),
}

fn resolve_all(row: &DType, names: &[String]) -> Result<Vec<FieldPath>> {
    let mut columns = HashMap::default();
    if names.len() > FEW_NAMES {
        for (index, field) in row.fields().unwrap_or_default().iter().enumerate() {
            columns.entry(field.name.as_str()).or_insert(index);
        }
    }
    let path = |name: &String| match columns.get(name.as_str()) {
        Some(&index) => Ok(vec![index]),
        None => resolve(row, name),
    };
    names.iter().map(path).collect()
}

fn project(table: &dyn Scannable, path: FieldPath, strings: StringForm) -> Result<ProjectedField> {
    let row = table.dtype();
    let columns = row.fields().unwrap_or_default().len();
    let mut shape = match path.first() {
        Some(&column) if column < columns => table.shapes().column(column)?.clone(),
        _ => return Err(error!(Invalid, "there is no field at {path:?}")),
    };
    for &index in &path[1..] {
        let name = name_at(row, &path);
        let Some(child) = shape.child(index) else {
            return Err(error!(Invalid, "{name:?} is no field of a struct"));
        };
        shape = child.renamed(&name);
    }
    if strings != StringForm::AsWritten {
        shape = shape.with_strings(strings);
    }
    let source = FieldSource::Stored(path);
    Ok(ProjectedField { source, shape })
}

fn project_all(table: &dyn Scannable, strings: StringForm) -> Result<Vec<ProjectedField>> {
    let columns = 0..table.dtype().fields().unwrap_or_default().len();
    columns
        .map(|column| project(table, vec![column], strings))
        .collect()
}

fn select(
    table: &dyn Scannable,
    items: &[SelectItem],
    strings: StringForm,
) -> Result<Vec<ProjectedField>> {
    let row = table.shapes().logical_dtype()?;
    let mut fields = Vec::with_capacity(items.len());
    for item in items {
        let SelectItem::Named(name, expr) = item else {
            fields.extend(project_all(table, strings)?);
            continue;
        };
        let bound = BoundExpr::bind(expr, &row)?;
        if let Some(path) = bound.as_field() {
            let mut stored = project(table, path.clone(), strings)?;
            stored.shape = stored.shape.renamed(name);
            fields.push(stored);
        } else {
            let shape = bound.shape(name)?.with_strings(strings);
            let columns = bound.columns();
            let source = FieldSource::Computed(bound, columns);
            fields.push(ProjectedField { source, shape });
        }
    }
    Ok(fields)
}

impl Projection {
    /// Its fields in `table`, and their schema. Text comes as `strings`, unless the projection says otherwise.
    pub fn resolve(
        &self,
        table: &dyn Scannable,
        strings: StringForm,
    ) -> Result<(Vec<ProjectedField>, SchemaRef)> {
        let fields: Result<Vec<_>> = match self {
            Self::All => project_all(table, strings),
            Self::Items(items) => select(table, items, strings),
            Self::Names(names) => resolve_all(table.dtype(), names)?
                .into_iter()
                .map(|path| project(table, path, strings))
                .collect(),
            Self::Paths(paths) => paths
                .iter()
                .map(|(path, strings)| project(table, path.clone(), *strings))
                .collect(),
        };
        let fields = fields?;
        if matches!(self, Self::All) && strings == StringForm::AsWritten {
            return Ok((fields, table.shapes().schema()?));
        }
        let arrow_fields: Vec<_> = fields.iter().map(|own| own.shape.field().clone()).collect();
        let mut metadata = table.shapes().metadata();
        // pandas' notes give types by the names of columns, which may now stand for other values.
        if matches!(self, Self::Items(_)) {
            metadata.remove("pandas");
        }
        let schema = Schema::new_with_metadata(arrow_fields, metadata);
        Ok((fields, schema.into()))
    }
}
