//! The `vtx` command.

mod batches;
mod change;
mod convert;
mod export;
mod formats;
mod input;
mod inputs;
mod inspect;
mod output;
mod piecewise;
mod report;
mod scan;
mod signals;
mod source;
mod sql;
mod text;
mod verify;

use std::io::Write;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use vortex_file::{Session, SessionOptions, Settings, Threads};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "\
Examples:
  vtx convert flights.csv flights.vortex
  vtx scan flights.vortex --where 'dep_delay > 600' --columns carrier,dep_delay
  vtx inspect flights.vortex
  vtx completions bash > ~/.local/share/bash-completion/completions/vtx

Exit status: 0 on success, 1 on an error, 2 on wrong usage.";

/// Work with tables in Vortex and other formats
#[derive(Parser)]
#[command(name = "vtx", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Number of worker threads [default: the variable VORTEX_THREADS, or one per core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Convert tables of any format into one file or folder
    Convert(Box<convert::Args>),
    /// Print or save some rows and columns of a table
    Scan(scan::Args),
    /// Show what a Vortex file or folder holds, and how it is stored
    Inspect(inspect::Args),
    /// Check that Vortex files are whole
    Verify(verify::Args),
    /// Delete rows from a folder of Vortex files
    Delete(change::DeleteArgs),
    /// Merge the small files of a folder, or sort it
    Optimize(change::OptimizeArgs),
    /// Run a SQL query
    Sql(sql::Args),
    /// Serve parts of SQL queries for `vtx sql --workers`
    Worker(sql::WorkerArgs),
    /// Print a shell's completion script
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(mistake) => return report::wrong_arguments(&mistake),
    };
    match signals::install().and_then(|()| run(cli)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) if signals::is_stopping() => ExitCode::from(signals::INTERRUPTED_STATUS),
        Err(error) => report::failure(&error),
    }
}

fn run(cli: Cli) -> Result<()> {
    let settings = Settings::from_env()?;
    if let Some(threads) = cli.threads.or(settings.threads) {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads.get())
            .build_global()?;
    }
    // Text and Parquet are worked on in Rayon's global pool, so Vortex is too.
    let options = SessionOptions {
        threads: Threads::RayonGlobal,
        ..settings.session_options()
    };
    Session::new(options).make_default()?;
    match cli.command {
        Command::Convert(args) => convert::run(&args),
        Command::Scan(args) => scan::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Verify(args) => verify::run(&args),
        Command::Delete(args) => change::delete(&args),
        Command::Optimize(args) => change::optimize(&args),
        Command::Sql(args) => sql::run(&args),
        Command::Worker(args) => sql::serve(&args),
        Command::Completions { shell } => {
            // The generator panics on a failed write, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "vtx", &mut script);
            Ok(output::StandardOutput.write_all(&script)?)
        }
    }
}
