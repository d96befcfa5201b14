//! The parts of DuckDB's C API, version 2, that the extension uses, as safe Rust. They know nothing of Vortex but its
//! error type.
//!
//! Every call here is sound for the same two reasons. A handle is either owned by a type that destroys it when it is
//! dropped, or is lent by DuckDB for one callback, and then leaves this module only behind a reference. And every
//! other pointer that is passed is to a local. So `call!` and `get!` hold the `unsafe` of all plain calls, and a
//! block of its own marks each place that relies on more.

#[macro_use]
mod calls;

mod arrow;
mod context;
mod copy_function;
mod expression;
mod extension;
mod logical_type;
mod table_function;
mod value;
mod vector;

pub use arrow::{Exporter, Importer};
pub use calls::{is_permission_error, permission_error};
pub use context::Context;
pub use copy_function::{CopyFunction, CopyStatement, WrittenFile};
pub use expression::{Expression, ExpressionKind};
pub use extension::{Extension, ExtensionInput, Replacement, ReplacementScan, TableMacro};
pub use logical_type::{LogicalType, NamedType, TypeId};
pub use table_function::{TableFunction, TableScan};
pub use value::Value;
pub use vector::{Chunk, Collection, NumberType, Vector};
