//! The module's allocator, which keeps freed memory for long enough to serve the next query.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_long};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay` in `mimalloc.h`, for which the crate has no name.
const PURGE_DELAY_OPTION: c_int = 15;
/// jemalloc's default. With mimalloc's own, of one second, an engine's joins spent a fifth of their time on the page
/// faults of buffers that the query before had just freed.
const PURGE_DELAY_MILLISECONDS: c_long = 10_000;

unsafe extern "C" {
    fn mi_option_set_default(option: c_int, value: c_long);
}

/// Sets how long free memory is kept from the system, unless `MIMALLOC_PURGE_DELAY` says so.
pub fn configure() {
    // SAFETY: it checks the option's number, and only stores the value. The module has started no thread yet.
    unsafe { mi_option_set_default(PURGE_DELAY_OPTION, PURGE_DELAY_MILLISECONDS) }
}
