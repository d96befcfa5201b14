//! The array core and its compute kernels.

mod aggregates;
mod chains;
mod checks;
mod contexts;
mod elementwise;
mod limits;
mod model;
mod order;
mod reencode;
mod selections;
mod targets;
mod toolkit;
