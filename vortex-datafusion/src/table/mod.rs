//! A dataset as one of the engine's tables.

mod factories;
mod locations;
mod names;
mod provider;
mod pruning;

pub use self::factories::{ExternalTables, PathTables};
pub use self::names::NamesWithoutSecrets;
pub use self::provider::VortexTable;
