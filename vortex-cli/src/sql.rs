//! `vtx sql` and `vtx worker`

use std::net::SocketAddr;

#[cfg(feature = "sql")]
pub use engine::{run, serve};

use crate::convert::ResultArgs;

#[cfg(feature = "sql")]
mod engine;

const EXAMPLES: &str = "\
Examples:
  vtx sql \"SELECT carrier, avg(dep_delay) FROM 'flights.vortex' GROUP BY 1\"
  vtx sql 'SELECT count(*) FROM trips' --table trips=s3://bucket/trips/
  vtx sql 'SELECT count(*) FROM trips' --table trips=/mnt/trips/ --workers http://a:7070,http://b:7070";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// One or more statements; the last one's result is shown
    query: String,
    /// Names a file, a folder, a glob or a URL as a table; may be repeated
    #[arg(long = "table", value_name = "NAME=PATH", value_parser = parse_table)]
    tables: Vec<(String, String)>,
    /// Share the work among these `vtx worker` processes
    #[arg(long, value_name = "URL,...", value_delimiter = ',')]
    workers: Vec<String>,
    #[command(flatten)]
    result: ResultArgs,
}

#[derive(clap::Args)]
#[command(after_help = "A worker trusts whoever can reach it: they can read all that it can.")]
pub struct WorkerArgs {
    /// The address to listen on
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7070")]
    listen: SocketAddr,
}

fn parse_table(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, path)| (name.into(), path.into()))
        .ok_or("write it as NAME=PATH")
}

#[cfg(not(feature = "sql"))]
pub use self::without_engine::{run, run as serve};

#[cfg(not(feature = "sql"))]
mod without_engine {
    pub fn run<T>(_: &T) -> anyhow::Result<()> {
        anyhow::bail!(
            "this build has no SQL; get it with: cargo install --locked --path vortex-cli --features sql"
        )
    }
}
