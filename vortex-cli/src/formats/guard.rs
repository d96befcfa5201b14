//! The Parquet and Arrow IPC crates panic on some damaged files. This makes an error of that.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Result, anyhow};

thread_local! {
    /// Whether this thread is inside [`guard`].
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs a call into one of those crates. After an error, what the call worked on must not be used again.
pub fn guard<T, E: Into<anyhow::Error>>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(silence_guarded_panics);

    let was_guarded = GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    GUARDED.set(was_guarded);
    match outcome {
        Ok(result) => result.map_err(Into::into),
        Err(panic) => Err(anyhow!(
            "damaged or unsupported data: {}",
            message_of(&*panic)
        )),
    }
}

/// Any other panic is a fault of ours, and is printed as usual.
fn silence_guarded_panics() {
    let default_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !GUARDED.get() {
            default_hook(info);
        }
    }));
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    if let Some(message) = panic.downcast_ref::<String>() {
        message
    } else if let Some(message) = panic.downcast_ref::<&str>() {
        message
    } else {
        "no cause given"
    }
}
