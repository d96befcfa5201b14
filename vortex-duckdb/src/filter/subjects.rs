//! The stored fields that DuckDB's expressions name.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef};
use vortex_file::Expr;
use vortex_file::array::arrow::types::UUID_EXTENSION;
use vortex_file::expr::nested;

use super::types::{compares_alike, has_collation, is_widening};
use crate::api::{Expression, ExpressionKind};
use crate::column::BoundColumn;

/// The columns that DuckDB's filters can name.
pub struct FilterColumns<'a> {
    pub columns: &'a [Arc<BoundColumn>],
    /// The position that DuckDB gives the first of those.
    pub first_position: usize,
}

/// A column, or a field within structs.
pub(super) struct StoredField {
    pub names: Vec<String>,
    pub field: FieldRef,
}

/// A field whose values compare here as they do in DuckDB.
pub(super) struct Subject {
    pub expr: Expr,
    pub data_type: DataType,
    /// Whether DuckDB first casts it to a type that has all its values.
    pub is_widened: bool,
}

impl FilterColumns<'_> {
    /// The field that `expression` is, if we can test it for DuckDB.
    pub(super) fn subject(&self, expression: &Expression) -> Option<Subject> {
        if let (ExpressionKind::Cast, [inner]) = (&expression.kind, &expression.children[..]) {
            let subject = self.subject(inner)?;
            let keeps_values = is_widening(&inner.logical_type, &expression.logical_type)?;
            return keeps_values.then_some(Subject {
                is_widened: true,
                ..subject
            });
        }
        let StoredField { names, field } = self.stored_field(expression)?;
        if !compares_alike(&field) || has_collation(&expression.logical_type)? {
            return None;
        }
        Some(Subject {
            expr: nested(names),
            data_type: field.data_type().clone(),
            is_widened: false,
        })
    }

    pub(super) fn stored_field(&self, expression: &Expression) -> Option<StoredField> {
        let (mut names, field) = match (&expression.kind, &expression.children[..]) {
            (&ExpressionKind::Column(position), _) => {
                let column = self
                    .columns
                    .get(position.checked_sub(self.first_position)?)?;
                // DuckDB has renamed a column whose name is taken, and we would find the other one.
                if column.is_cast || column.declared.name != *column.field().name() {
                    return None;
                }
                (Vec::new(), column.field().clone())
            }
            (ExpressionKind::Function(function), [parent, key]) if function == "struct_extract" => {
                let parent = self.stored_field(parent)?;
                (parent.names, struct_field(&parent.field, key)?)
            }
            _ => return None,
        };
        // To DuckDB, any other extension type may be something else than what is stored.
        if field
            .extension_type_name()
            .is_some_and(|name| name != UUID_EXTENSION)
        {
            return None;
        }
        names.push(field.name().clone());
        Some(StoredField { names, field })
    }
}

/// The one field of a struct that `key` names. DuckDB ignores the case of names.
fn struct_field(parent: &FieldRef, key: &Expression) -> Option<FieldRef> {
    let (DataType::Struct(fields), ExpressionKind::Constant(key)) = (parent.data_type(), &key.kind)
    else {
        return None;
    };
    let key = key.to_text().ok()?;
    let mut named = fields
        .iter()
        .filter(|field| field.name().eq_ignore_ascii_case(&key));
    match (named.next(), named.next()) {
        (Some(only), None) => Some(only.clone()),
        _ => None,
    }
}
