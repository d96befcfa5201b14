//! Reads JSON. Objects become structs, arrays become lists, and a mix of kinds becomes text.
//!
//! The start of an input shows its [`layout`], which says where the rows are and what the [`boundary`] between blocks
//! is. A [`cursor`] then goes through each block once, and hands each value to the [`builder`] for its path. A path
//! names a place in the rows, as `user.id` and `tags[]` do. What the builders saw decides the types ([`paths`]).

mod boundary;
mod builder;
mod cursor;
mod document;
mod layout;
mod paths;
mod read;

pub use read::Json;
