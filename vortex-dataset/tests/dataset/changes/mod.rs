//! Changes, beside a table in memory: alone, with failures, and with each other.

mod failures;
mod interleaving;
mod operations;
mod place;
mod sequences;
mod shared;
mod store;
mod writing;
