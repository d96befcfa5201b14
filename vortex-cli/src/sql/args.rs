//! The arguments of `vtx sql` and `vtx worker`. A build without the feature `sql` has these too, to say what it lacks.

use std::net::SocketAddr;
use std::path::PathBuf;

use crate::export::ResultArgs;

const EXAMPLES: &str = "\
Examples:
  vtx sql \"SELECT carrier, avg(dep_delay) FROM 'flights.vortex' GROUP BY 1\"
  vtx sql 'SELECT count(*) FROM trips' --table trips=s3://bucket/trips/
  vtx sql 'SELECT count(*) FROM trips' --table trips=/mnt/trips/ --token-file token --workers https://a:7070,https://b:7070";

const WORKER_EXAMPLES: &str = "\
A worker answers only callers that have its token, and reads only under its roots.

Examples:
  (umask 077; openssl rand -hex 32 > token)
  vtx worker --token-file token --root /mnt/trips
  vtx worker --token-file token --root s3://bucket/trips/ --listen 10.0.0.1:7070 --tls-cert a.pem --tls-key a.key";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// One or more statements; the last one's result is shown
    pub(super) query: String,
    /// Names a file, a folder, a glob or a URL as a table; may be repeated
    #[arg(long = "table", value_name = "NAME=PATH", value_parser = parse_table)]
    pub(super) tables: Vec<(String, String)>,
    /// Share the work among these `vtx worker` processes
    #[arg(long, value_name = "URL,...", value_delimiter = ',')]
    pub(super) workers: Vec<String>,
    #[command(flatten)]
    pub(super) credentials: CredentialArgs,
    #[command(flatten)]
    pub(super) result: ResultArgs,
}

#[derive(clap::Args)]
#[command(after_help = WORKER_EXAMPLES)]
pub struct WorkerArgs {
    /// The address to listen on; beyond loopback it needs --tls-cert and --tls-key
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7070")]
    pub(super) listen: SocketAddr,
    /// A folder, or a URL in a store, under which queries may read; may be repeated
    #[arg(long = "root", value_name = "FOLDER|URL", required = true)]
    pub(super) roots: Vec<String>,
    /// The worker's certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub(super) tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(super) tls_key: Option<PathBuf>,
    #[command(flatten)]
    pub(super) credentials: CredentialArgs,
}

// The token itself is never an argument, where other users could see it.
#[derive(clap::Args)]
pub(super) struct CredentialArgs {
    /// A file that holds the workers' shared token [default: the variable VTX_WORKER_TOKEN]
    #[arg(long, value_name = "FILE")]
    pub(super) token_file: Option<PathBuf>,
    /// The authority that signs the workers' certificates, in PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    pub(super) tls_ca: Option<PathBuf>,
}

fn parse_table(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, path)) => Ok((name.into(), path.into())),
        None => Err("write it as NAME=PATH"),
    }
}
