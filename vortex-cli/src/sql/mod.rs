//! `vtx sql` and `vtx worker`

mod args;
#[cfg(feature = "sql")]
mod engine;
#[cfg(feature = "sql")]
mod limits;
#[cfg(feature = "sql")]
mod plans;
#[cfg(feature = "sql")]
mod tables;

pub use args::{Args, WorkerArgs};
#[cfg(feature = "sql")]
pub use engine::{run, serve};
#[cfg(not(feature = "sql"))]
pub use without_engine::{run, run as serve};

#[cfg(not(feature = "sql"))]
mod without_engine {
    pub fn run<T>(_: &T) -> anyhow::Result<()> {
        anyhow::bail!(
            "this build has no SQL; get it with: cargo install --locked --path vortex-cli --features sql"
        )
    }
}
