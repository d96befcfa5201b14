//! The Parquet and Arrow IPC crates panic on some damaged files. This makes an error of that.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Result, anyhow};

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs a call into one of those crates. After an error, what the call worked on must not be used again.
pub fn guard<T, E: Into<anyhow::Error>>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let default_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !GUARDED.get() {
                default_hook(info);
            }
        }));
    });

    let outer = GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    GUARDED.set(outer);
    match outcome {
        Ok(result) => result.map_err(Into::into),
        Err(panic) => {
            let cause = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(anyhow!(
                "damaged or unsupported data: {}",
                cause.unwrap_or("no cause given")
            ))
        }
    }
}
