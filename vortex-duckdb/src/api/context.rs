//! What a callback can ask of the connection that it runs for.

use std::ffi::c_void;
use std::ptr;

use libduckdb_sys::v2 as ffi;
use vortex_file::Result;

use super::calls::{ErrorSlot, answer, copy_text};
use super::logical_type::{LogicalType, TypeId};
use super::value::{TypeParameter, Value};

/// A connection, for the length of one callback.
pub struct Context(pub(super) ffi::duckdb_v2_context_handle);

impl Context {
    pub(super) fn factory(&self) -> Result<ffi::duckdb_v2_factory_handle> {
        get!(duckdb_v2_context_get_factory(self.0))
    }

    pub fn setting(&self, name: &str) -> Result<Value> {
        let config = get!(duckdb_v2_context_get_config(self.0))?;
        let mut value = Value(ptr::null_mut());
        let _scope = get!(duckdb_v2_config_get_option_value(
            config,
            &name.into(),
            &mut value.0
        ))?;
        Ok(value)
    }

    /// The type that SQL writes as `text`.
    pub fn parse_type(&self, text: &str) -> Result<LogicalType> {
        let factory = self.factory()?;
        get!(duckdb_v2_factory_create_type_from_text(
            factory,
            &text.into()
        ))
        .map(LogicalType)
    }

    pub fn make_type(&self, id: TypeId, parameters: &[TypeParameter]) -> Result<LogicalType> {
        let factory = self.factory()?;
        let mut names = Vec::new();
        let mut values = Vec::new();
        for TypeParameter { name, value } in parameters {
            names.push(match name.as_str() {
                "" => ffi::duckdb_v2_str::default(),
                name => name.into(),
            });
            values.push(value.0);
        }
        let count = values.len() as u64;
        get!(duckdb_v2_factory_create_type_from_id(
            factory,
            id,
            names.as_ptr(),
            values.as_ptr(),
            count
        ))
        .map(LogicalType)
    }

    /// A value that stands for a type.
    pub fn type_value(&self, logical_type: &LogicalType) -> Result<Value> {
        let factory = self.factory()?;
        get!(duckdb_v2_value_create_type(factory, logical_type.0)).map(Value)
    }

    pub(super) fn text_value(&self, text: &str) -> Result<Value> {
        let factory = self.factory()?;
        get!(duckdb_v2_value_create_varchar(factory, &text.into())).map(Value)
    }

    fn file_system(&self) -> Result<ffi::duckdb_v2_file_system_handle> {
        get!(duckdb_v2_context_get_file_system(self.0))
    }

    /// It fails if DuckDB's settings forbid access to `path`.
    pub fn file_exists(&self, path: &str) -> Result<bool> {
        let files = self.file_system()?;
        get!(duckdb_v2_file_system_path_exists(files, &path.into()))
    }

    /// Whether DuckDB takes `path` for a URL.
    pub fn is_remote(&self, path: &str) -> Result<bool> {
        let files = self.file_system()?;
        get!(duckdb_v2_file_system_path_is_remote(files, &path.into()))
    }

    /// `path`, with the home folder in place of a leading `~`.
    pub fn expand_path(&self, path: &str) -> Result<String> {
        unsafe extern "C" fn keep(
            text: *const ffi::duckdb_v2_str,
            out: *mut c_void,
            slot: ErrorSlot,
        ) {
            answer(slot, || {
                // SAFETY: DuckDB lends the text for this call, and `out` is the string below.
                unsafe { *out.cast::<String>() = copy_text(*text) };
                Ok(())
            });
        }
        let files = self.file_system()?;
        let mut expanded = String::new();
        let out = (&raw mut expanded).cast();
        call!(duckdb_v2_file_system_path_expand(
            files,
            &path.into(),
            Some(keep),
            out
        ))?;
        Ok(expanded)
    }
}
