//! The `vtx` command.

fn main() {}
