//! `vtx convert`

use std::io::{IsTerminal, stdout};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use indicatif::{DecimalBytes, HumanCount, ProgressBar};

use crate::formats::{Format, Source};
use crate::input::{Input, is_standard_stream, name_of};
use crate::output::Output;
use crate::report::{self, WrongUsage};
use crate::text::TextOptions;

const EXAMPLES: &str = "\
Examples:
  vtx convert flights.parquet flights.vortex
  vtx convert flights.vortex s3://bucket/flights.vortex --compact
  vtx convert sales.csv sales.arrow --date-format %d/%m/%Y --type zip=text --null -
  zcat log.jsonl.gz | vtx convert - log.vortex --from jsonl";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The table to read, or - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file to write, or - for standard output
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The format of IN [default: from its extension]
    #[arg(long, value_name = "FORMAT", ignore_case = true, value_parser = Format::readable())]
    from: Option<Format>,
    /// The format of OUT [default: from its extension]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Option<Format>,
    /// Replace OUT if it exists
    #[arg(long, short)]
    force: bool,
    /// Make the smallest Vortex file, which takes longer to read
    #[arg(long)]
    compact: bool,
    #[command(flatten)]
    text: TextOptions,
}

pub fn run(args: &Args) -> Result<()> {
    let started = Instant::now();
    let from = args
        .from
        .map_or_else(|| Format::of(&args.input, "--from"), Ok)?;
    let to = args
        .to
        .map_or_else(|| Format::of(&args.output, "--to"), Ok)?;
    if args.compact && to != Format::Vortex {
        bail!(WrongUsage("--compact is for Vortex output".into()));
    }
    let input_name = name_of(&args.input, "standard input");
    let input = Input::open(&args.input, from == Format::Vortex).context(input_name.clone())?;
    // Huge pages speed up a short conversion, but add a fifth to the memory of a long one. A refusal costs only that.
    #[cfg(target_os = "linux")]
    if input.bytes.is_some_and(|bytes| bytes > 128 << 20) {
        let _ = nix::sys::prctl::set_thp_disable(true);
    }
    let input_size = input
        .bytes
        .map_or("a pipe".into(), |bytes| DecimalBytes(bytes).to_string());
    let target = Target {
        path: &args.output,
        format: to,
        force: args.force,
        compact: args.compact,
        text: &args.text,
    };
    let (rows, bytes) = target.fill(&input_name, || from.open(input, &args.text))?;
    let (plural, seconds) = (
        if rows == 1 { "" } else { "s" },
        started.elapsed().as_secs_f64(),
    );
    report::say(format_args!(
        "{} row{plural}, {input_size} to {}, in {seconds:.2} s",
        HumanCount(rows),
        DecimalBytes(bytes)
    ));
    Ok(())
}

/// Where a table goes, and in what form.
struct Target<'a> {
    path: &'a Path,
    format: Format,
    force: bool,
    compact: bool,
    text: &'a TextOptions,
}

impl Target<'_> {
    /// Copies a table here, and gives its rows and the bytes written. It is opened only once the output is.
    fn fill(&self, input_name: &str, open: impl FnOnce() -> Result<Source>) -> Result<(u64, u64)> {
        let to_terminal = is_standard_stream(self.path) && stdout().is_terminal();
        if to_terminal && !self.format.is_text() {
            bail!(WrongUsage(
                "a binary format cannot go to a terminal; redirect it, or print a table".into()
            ));
        }
        let (input_name, output_name) = (
            || input_name.to_owned(),
            || name_of(self.path, "standard output"),
        );
        let output = Output::create(self.path, self.force).with_context(output_name)?;
        let bar = if to_terminal {
            ProgressBar::hidden()
        } else {
            report::progress()
        };
        let source = open().with_context(input_name)?;
        if let Some(rows) = source.rows {
            report::expect_rows(&bar, rows);
        }
        let mut sink = self
            .format
            .create(output, &source, self.compact, self.text)
            .with_context(output_name)?;
        for batch in read_ahead(source.reader, source.stack_bytes)? {
            let batch = batch.with_context(input_name)?;
            sink.write(&batch).with_context(output_name)?;
            bar.inc(batch.num_rows() as u64);
        }
        Ok((
            bar.position(),
            sink.finish()
                .and_then(Output::commit)
                .with_context(output_name)?,
        ))
    }
}

/// Where the result of a query goes.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct ResultArgs {
    /// The format of the result [default: from the extension of OUT, or else table]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    format: Option<Format>,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(long, short)]
    force: bool,
}

impl ResultArgs {
    pub fn write(&self, input_name: &str, open: impl FnOnce() -> Result<Source>) -> Result<()> {
        let file = self
            .output
            .as_deref()
            .filter(|path| !is_standard_stream(path));
        let format = self.format.map_or_else(
            || file.map_or(Ok(Format::Table), |path| Format::of(path, "--format")),
            Ok,
        )?;
        let (path, text) = (file.unwrap_or("-".as_ref()), &TextOptions::default());
        Target {
            path,
            format,
            force: self.force,
            compact: false,
            text,
        }
        .fill(input_name, open)
        .map(drop)
    }
}

/// Makes the next item on a thread of its own while the caller handles this one.
fn read_ahead<T: Send + 'static>(
    mut items: impl Iterator<Item = T> + Send + 'static,
    stack_bytes: usize,
) -> Result<Box<dyn Iterator<Item = T>>> {
    if rayon::current_num_threads() == 1 {
        return Ok(Box::new(items));
    }
    let (sender, receiver) = mpsc::sync_channel(1);
    let produce = move || items.try_for_each(|item| sender.send(item).ok());
    let mut thread = Some(
        std::thread::Builder::new()
            .stack_size(stack_bytes)
            .spawn(produce)?,
    );
    Ok(Box::new(std::iter::from_fn(move || {
        receiver.recv().ok().or_else(|| {
            // A thread that died must not pass for the end of the input.
            thread
                .take()?
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            None
        })
    })))
}
