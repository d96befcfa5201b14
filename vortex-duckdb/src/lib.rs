//! A DuckDB extension: `read_vortex(source)`, `FROM 'x.vortex'` and `COPY ... TO 'x.vortex'`.
//!
//! `api` makes DuckDB's C API safe, and has all the `unsafe`. `read` binds a call, `filter` translates its filters,
//! `scan` runs it on DuckDB's threads, and `column` and `numbers` fill DuckDB's vectors. `copy` writes.

mod access;
#[allow(unsafe_code, reason = "this is the edge to C")]
mod api;
mod column;
mod copy;
mod filter;
mod numbers;
mod read;
mod scan;
mod types;

use std::path::Path;

use vortex_file::{Result, display_name};

use crate::api::{Extension, ExtensionInput, Replacement, ReplacementScan, TableMacro};
use crate::column::PLACEHOLDER_COLUMN;
use crate::copy::CopyToVortex;
use crate::read::VortexScan;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What DuckDB calls when it loads a file that is named `vortex.duckdb_extension`.
#[allow(unsafe_code, reason = "DuckDB finds it by its name")]
#[unsafe(no_mangle)]
extern "C" fn vortex_init_c_api_v2(input: ExtensionInput) {
    input.load(register);
}

fn register(extension: &Extension) -> Result<()> {
    // Users call a macro, because the function's argument has to go by name. DuckDB takes two calls with the same
    // positional arguments for the same scan, and may run only one of them, though each has been given other filters.
    extension.add_table_function::<VortexScan>("vortex_scan", "files")?;
    extension.add_table_macro(&TableMacro {
        name: "read_vortex",
        parameter: "source",
        body: &format!("SELECT * EXCLUDE ({PLACEHOLDER_COLUMN}) FROM vortex_scan(files := source)"),
        description: "Reads Vortex files: a file, a folder, a glob or a URL, or a list of those.",
    })?;
    extension.add_replacement_scan::<VortexPath>()?;
    extension.add_copy_function::<CopyToVortex>("vortex")
}

/// Lets a path stand for a table, as in `FROM 'x.vortex'`.
struct VortexPath;

impl ReplacementScan for VortexPath {
    fn replace(table: &str) -> Option<Replacement> {
        // A URL's query is no part of its name.
        let name = display_name(table.as_ref());
        let name = Path::new(&name);
        if !name.extension()?.eq_ignore_ascii_case("vortex") {
            return None;
        }
        Some(Replacement {
            function: "read_vortex",
            alias: name.file_stem()?.to_str()?.into(),
        })
    }
}
