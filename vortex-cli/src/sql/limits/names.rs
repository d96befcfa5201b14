//! Names as keys. Taking two names for one only makes a query seem larger.

use datafusion::sql::sqlparser::ast::{Ident, ObjectName};

pub fn normalized(name: &Ident) -> String {
    name.value.to_lowercase()
}

/// The name without its catalog and schema.
pub fn last_name(name: &ObjectName) -> String {
    let last = name.0.last().and_then(|part| part.as_ident());
    last.map(normalized).unwrap_or_default()
}
