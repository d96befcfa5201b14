//! The C library. It only converts arguments, errors and Arrow's structs: the work is that of the other crates.
//!
//! `scripts/c-header` makes `include/vtx.h` of the public items here, so their comments speak to a C programmer.
#![allow(unsafe_code)]
#![allow(
    clippy::missing_safety_doc,
    reason = "the rules for pointers are the same for all functions, and open the header"
)]

#[cfg(panic = "abort")]
compile_error!("the C library turns panics into errors, for which they must unwind");

mod arguments;
mod export;
mod import;
mod read;
mod status;
mod structure;
mod write;

use std::ffi::c_char;

/// The library's version, such as "0.1.0". The string is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn vtx_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
