//! The `vtx` command.

mod convert;
mod formats;
mod input;
mod output;
mod report;
mod text;

use std::io::Write;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "\
Examples:
  vtx convert flights.csv flights.parquet
  vtx convert flights.parquet - --to table
  vtx completions bash > ~/.local/share/bash-completion/completions/vtx

Exit status: 0 on success, 1 on an error, 2 on wrong usage.";

/// Work with tables in Vortex and other formats
#[derive(Parser)]
#[command(name = "vtx", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Number of worker threads [default: one per core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Convert a table from one format to another
    Convert(Box<convert::Args>),
    /// Print a shell's completion script
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => report::failure(&error),
    }
}

fn run(cli: Cli) -> Result<()> {
    if let Some(threads) = cli.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
    }
    match cli.command {
        Command::Convert(args) => convert::run(&args),
        Command::Completions { shell } => {
            // The generator panics on a failed write, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "vtx", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}
