//! Being loaded, and adding functions to the database.

use std::ptr;

use libduckdb_sys::v2::{self as ffi, DUCKDB_V2_FUNCTION_PARAMETER_KIND as ParameterKind};
use vortex_file::Result;

use super::calls::{ErrorSlot, answer, copy_text};
use super::context::Context;
use super::copy_function::{self, CopyFunction};
use super::logical_type::TypeId;
use super::table_function::{self, TableFunction};

/// The argument of an entry point. Only DuckDB can make one.
#[repr(transparent)]
pub struct ExtensionInput(*const ffi::duckdb_v2_extension_input);

impl ExtensionInput {
    /// Fetches the functions of the API, and then calls `register`.
    pub fn load(self, register: fn(&Extension) -> Result<()>) {
        // SAFETY: DuckDB lends it to the entry point.
        let input = unsafe { &*self.0 };
        // SAFETY: DuckDB loads a file only if its footer names that very release, which the bindings are for.
        let has_api =
            unsafe { ffi::duckdb_rs_extension_api_v2_init(input, env!("CARGO_PKG_VERSION")) };
        // If it has refused, DuckDB reports why.
        if has_api == Ok(true) {
            let extension = Extension {
                handle: input.extension,
                context: Context(input.context),
            };
            answer(input.err, || register(&extension));
        }
    }
}

/// The extension, while it is being loaded.
pub struct Extension {
    handle: ffi::duckdb_v2_extension_handle,
    context: Context,
}

/// A query with a name and one parameter.
pub struct TableMacro<'a> {
    pub name: &'a str,
    pub parameter: &'a str,
    pub body: &'a str,
    pub description: &'a str,
}

/// Is asked about each table that the catalog lacks.
pub trait ReplacementScan {
    fn replace(table: &str) -> Option<Replacement>;
}

/// A call that stands for a table. Its argument is the table's name.
pub struct Replacement {
    pub function: &'static str,
    pub alias: String,
}

owned_handle!(
    TableFunctionBuilder(duckdb_v2_table_function_handle),
    duckdb_v2_table_function_destroy
);
owned_handle!(
    MacroBuilder(duckdb_v2_macro_function_handle),
    duckdb_v2_macro_function_destroy
);
owned_handle!(
    CopyFunctionBuilder(duckdb_v2_copy_function_handle),
    duckdb_v2_copy_function_destroy
);
owned_handle!(
    ReplacementScanBuilder(duckdb_v2_replacement_scan_handle),
    duckdb_v2_replacement_scan_destroy
);
owned_handle!(
    QualifiedName(duckdb_v2_qname_handle),
    duckdb_v2_qname_destroy
);

impl Extension {
    /// Adds a parameter that takes any type, and has no default.
    fn add_parameter(
        &self,
        signature: ffi::duckdb_v2_function_signature_handle,
        name: &str,
        kind: ParameterKind,
    ) -> Result<()> {
        let any = self
            .context
            .make_type(TypeId::DUCKDB_V2_LOGICAL_TYPE_ID_ANY, &[])?;
        call!(duckdb_v2_function_signature_add_parameter(
            signature,
            &name.into(),
            any.0,
            ptr::null_mut(),
            kind
        ))
    }

    /// Its argument can only be given by name.
    pub fn add_table_function<F: TableFunction>(&self, name: &str, parameter: &str) -> Result<()> {
        let factory = self.context.factory()?;
        let function = TableFunctionBuilder(get!(duckdb_v2_table_function_create(factory))?);
        call!(duckdb_v2_table_function_set_name(function.0, &name.into()))?;
        let signature = get!(duckdb_v2_table_function_get_signature(function.0))?;
        self.add_parameter(
            signature,
            parameter,
            ParameterKind::DUCKDB_V2_FUNCTION_PARAMETER_KIND_NAMED_ONLY,
        )?;
        table_function::set_callbacks::<F>(function.0)?;
        call!(duckdb_v2_extension_register_table_function(
            self.handle,
            function.0
        ))
    }

    pub fn add_table_macro(&self, definition: &TableMacro<'_>) -> Result<()> {
        let factory = self.context.factory()?;
        let kind = ffi::DUCKDB_V2_MACRO_FUNCTION_TYPE::DUCKDB_V2_MACRO_FUNCTION_TYPE_TABLE;
        let function = MacroBuilder(get!(duckdb_v2_macro_function_create(factory, kind))?);
        call!(duckdb_v2_macro_function_set_name(
            function.0,
            &definition.name.into()
        ))?;
        call!(duckdb_v2_macro_function_set_body(
            function.0,
            &definition.body.into()
        ))?;
        let signature = get!(duckdb_v2_macro_function_get_signature(function.0))?;
        self.add_parameter(
            signature,
            definition.parameter,
            ParameterKind::DUCKDB_V2_FUNCTION_PARAMETER_KIND_STANDARD,
        )?;
        let docs = get!(duckdb_v2_macro_function_get_docs(function.0))?;
        call!(duckdb_v2_function_docs_set_description(
            docs,
            &definition.description.into()
        ))?;
        call!(duckdb_v2_extension_register_macro_function(
            self.handle,
            function.0
        ))
    }

    /// `format` is also the ending of its files' names.
    pub fn add_copy_function<F: CopyFunction>(&self, format: &str) -> Result<()> {
        let factory = self.context.factory()?;
        let function = CopyFunctionBuilder(get!(duckdb_v2_copy_function_create(factory))?);
        call!(duckdb_v2_copy_function_set_name(function.0, &format.into()))?;
        call!(duckdb_v2_copy_function_set_file_extension(
            function.0,
            &format.into()
        ))?;
        copy_function::set_callbacks::<F>(function.0)?;
        call!(duckdb_v2_extension_register_copy_function(
            self.handle,
            function.0
        ))
    }

    pub fn add_replacement_scan<R: ReplacementScan>(&self) -> Result<()> {
        let factory = self.context.factory()?;
        let scan = ReplacementScanBuilder(get!(duckdb_v2_replacement_scan_create(factory))?);
        call!(duckdb_v2_replacement_scan_set_callback(
            scan.0,
            Some(replace::<R>)
        ))?;
        call!(duckdb_v2_extension_register_replacement_scan(
            self.handle,
            scan.0
        ))
    }
}

impl QualifiedName {
    /// With dots between its parts: without quotes, `x.vortex` is a schema and a table.
    fn joined(&self) -> Result<String> {
        let mut parts = Vec::new();
        for index in 0..get!(duckdb_v2_qname_get_part_count(self.0))? {
            let part = get!(duckdb_v2_qname_get_part(self.0, index))?;
            // SAFETY: `self` lends it.
            parts.push(unsafe { copy_text(part) });
        }
        Ok(parts.join("."))
    }
}

unsafe extern "C" fn replace<R: ReplacementScan>(
    info: ffi::duckdb_v2_replacement_scan_info_handle,
    context: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let table = QualifiedName(get!(duckdb_v2_replacement_scan_get_name(info))?).joined()?;
        let Some(Replacement { function, alias }) = R::replace(&table) else {
            return Ok(());
        };
        let function = QualifiedName(get!(duckdb_v2_qname_create(&function.into(), 1))?);
        let argument = Context(context).text_value(&table)?;
        call!(duckdb_v2_replacement_scan_set_function_name(
            info, function.0
        ))?;
        call!(duckdb_v2_replacement_scan_add_argument(info, argument.0))?;
        call!(duckdb_v2_replacement_scan_set_alias(info, &(&alias).into()))
    });
}
