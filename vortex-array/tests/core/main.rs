//! The array core and its compute kernels.

mod aggregates;
mod date_texts;
mod filter_limits;
mod chains;
mod checks;
mod contexts;
mod limits;
mod model;
mod order;
mod reencode;
mod selections;
mod sql;
mod targets;
