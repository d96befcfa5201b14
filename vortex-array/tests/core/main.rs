//! The array core and its compute kernels.

mod aggregates;
mod limits;
mod model;
mod order;
mod reencode;
mod selections;
mod sql;
mod targets;
