//! The sizes of a session as users give them: in the environment, or as text.

use std::num::NonZeroUsize;
use std::sync::Arc;

use vortex_array::{MemoryBudget, MemoryLimit, Result, ensure, error};

use crate::runtime::threads::Threads;
use crate::session::SessionOptions;

/// More than this many threads are a mistake, such as a size in the wrong place.
const MOST_THREADS: usize = 4096;

/// What a user may set of a [`Session`](crate::Session).
///
/// ```
/// use vortex_file::{Session, Settings};
///
/// let mut settings = Settings::from_env()?;
/// settings.set("threads", "3")?;
/// settings.set("memory_limit", "2 GiB")?;
/// assert_eq!(Session::new(settings.session_options()).threads(), 3);
/// # Ok::<(), vortex_file::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Without a number, there is one for each core.
    pub threads: Option<NonZeroUsize>,
    /// As in [`SessionOptions`].
    pub cache_bytes: usize,
    /// The bytes that all scans and writes together may reserve.
    pub memory_limit: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threads: None,
            cache_bytes: SessionOptions::default().cache_bytes,
            memory_limit: None,
        }
    }
}

impl Settings {
    /// The defaults, but for what `VORTEX_THREADS`, `VORTEX_CACHE_BYTES` and `VORTEX_MEMORY_LIMIT` say. It also checks
    /// `VORTEX_SIMD`, which the kernels read where they cannot fail.
    pub fn from_env() -> Result<Self> {
        if let Some(value) = variable("VORTEX_SIMD") {
            ensure!(
                value == "off" || value == "avx2",
                Invalid,
                "VORTEX_SIMD is \"off\", \"avx2\" or unset, not {value:?}"
            );
        }
        let mut settings = Self::default();
        for name in ["threads", "cache_bytes", "memory_limit"] {
            let key = format!("VORTEX_{}", name.to_uppercase());
            if let Some(value) = variable(&key) {
                let outcome = settings.set(name, &value);
                outcome.map_err(|error| error.context(&key))?;
            }
        }
        Ok(settings)
    }

    /// Sets the field of this name. A size is a number of bytes, or has a unit, as in `500MB` or `2 GiB`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        match name {
            "threads" => self.threads = Some(thread_count(value)?),
            "cache_bytes" => self.cache_bytes = size(name, value)?,
            "memory_limit" => {
                let limit = size(name, value)?;
                ensure!(limit > 0, Invalid, "a memory_limit of 0 allows no work");
                self.memory_limit = Some(limit);
            }
            _ => return Err(error!(Invalid, "there is no setting {name:?}")),
        }
        Ok(())
    }

    /// The options of a session of these sizes.
    pub fn session_options(&self) -> SessionOptions {
        let budget = |limit| MemoryLimit::new(limit) as Arc<dyn MemoryBudget>;
        SessionOptions {
            threads: match self.threads {
                Some(count) => Threads::Count(count.get()),
                None => Threads::PerCore,
            },
            cache_bytes: self.cache_bytes,
            budget: self.memory_limit.map(budget),
            ..SessionOptions::default()
        }
    }
}

/// A variable that is empty counts as unset.
fn variable(key: &str) -> Option<String> {
    let value = std::env::var_os(key).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

fn thread_count(text: &str) -> Result<NonZeroUsize> {
    match text.trim().parse::<NonZeroUsize>() {
        Ok(count) if count.get() <= MOST_THREADS => Ok(count),
        _ => Err(error!(
            Invalid,
            "threads is a number from 1 to {MOST_THREADS}, not {text:?}"
        )),
    }
}

fn size(name: &str, text: &str) -> Result<usize> {
    let bytes = parse_size::parse_size(text.trim()).ok();
    match bytes.and_then(|bytes| usize::try_from(bytes).ok()) {
        Some(bytes) => Ok(bytes),
        None => Err(error!(
            Invalid,
            "{name} is a size such as 1000000, 500MB or 2GiB, not {text:?}"
        )),
    }
}
