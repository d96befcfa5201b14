//! The vtx command
