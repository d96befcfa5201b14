//! The array core and its compute kernels.

mod aggregates;
mod dense;
mod limits;
mod model;
mod narrow;
mod order;
mod reencode;
mod selections;
mod sql;
mod targets;
