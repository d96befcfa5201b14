//! The shared resources that a [`Session`](crate::Session) is made of.

pub mod block_on;
pub mod cache;
pub mod interrupt;
pub mod ordered;
pub mod process;
pub mod sharing;
pub mod spin;
pub mod threads;
