//! The native half of `vtx.configure`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use vortex_file::{Session, Settings};

use crate::errors::raised;

/// What the default session was last given. It is locked only under the GIL, so no fork finds it locked.
static IN_FORCE: Mutex<Option<Settings>> = Mutex::new(None);

fn in_force() -> MutexGuard<'static, Option<Settings>> {
    IN_FORCE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn apply(settings: Settings) {
    Session::default().configure(settings.session_options());
    *in_force() = Some(settings);
}

pub fn apply_environment() -> PyResult<()> {
    apply(Settings::from_env().map_err(raised)?);
    Ok(())
}

/// Changes the settings of these names, all or none.
#[pyfunction]
pub fn configure(changes: Vec<(String, String)>, lift_memory_limit: bool) -> PyResult<()> {
    let old = in_force().unwrap_or_default();
    let mut new = old;
    for (name, value) in changes {
        new.set(&name, &value).map_err(raised)?;
    }
    if lift_memory_limit {
        new.memory_limit = None;
    }
    if new != old {
        apply(new);
    }
    Ok(())
}

/// The number of threads, the size of the cache and the memory limit.
#[pyfunction]
pub fn settings() -> (usize, usize, Option<usize>) {
    let settings = in_force().unwrap_or_default();
    let threads = Session::default().threads();
    (threads, settings.cache_bytes, settings.memory_limit)
}
