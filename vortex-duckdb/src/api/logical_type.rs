//! DuckDB's types.

use libduckdb_sys::v2 as ffi;
pub use libduckdb_sys::v2::DUCKDB_V2_LOGICAL_TYPE_ID as TypeId;
use vortex_file::Result;

use super::calls::{copy_text, written_text};

owned_handle!(pub LogicalType(duckdb_v2_logical_type_handle), duckdb_v2_logical_type_destroy);

// SAFETY: a type never changes, and belongs to no thread.
unsafe impl Send for LogicalType {}
// SAFETY: as above.
unsafe impl Sync for LogicalType {}

/// A column of a table.
pub struct NamedType {
    pub name: String,
    pub logical_type: LogicalType,
}

impl LogicalType {
    pub fn try_clone(&self) -> Result<Self> {
        get!(duckdb_v2_logical_type_copy(self.0)).map(Self)
    }

    pub fn id(&self) -> Result<TypeId> {
        get!(duckdb_v2_logical_type_get_id(self.0))
    }

    pub fn equals(&self, other: &Self) -> Result<bool> {
        get!(duckdb_v2_logical_type_is_equal(self.0, other.0))
    }

    /// The number of things in its brackets, such as a struct's fields. A collation counts as one.
    pub fn parameter_count(&self) -> Result<usize> {
        Ok(get!(duckdb_v2_logical_type_get_param_count(self.0))? as usize)
    }

    /// Its alias, such as `JSON`, or else the name of its id.
    pub fn name(&self) -> Result<String> {
        let name = get!(duckdb_v2_logical_type_get_name(self.0))?;
        // SAFETY: `self` lends it.
        Ok(unsafe { copy_text(name) })
    }

    /// How SQL writes it.
    pub fn to_text(&self) -> Result<String> {
        written_text(|text, capacity| get!(duckdb_v2_logical_type_to_text(self.0, text, capacity)))
    }
}

pub(super) fn handles(columns: &[NamedType]) -> Vec<ffi::duckdb_v2_logical_type_handle> {
    columns.iter().map(|column| column.logical_type.0).collect()
}
