//! `vtx convert`, and the copying of a table to its output that `vtx scan` and `vtx sql` share.

use std::io::{IsTerminal, stdout};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use indicatif::{DecimalBytes, HumanCount, ProgressBar};

use crate::batches::Source;
use crate::formats::{Format, SinkOptions};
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
    let from = match args.from {
        Some(format) => format,
        None => Format::of(&args.input, "--from")?,
    };
    let to = match args.to {
        Some(format) => format,
        None => Format::of(&args.output, "--to")?,
    };
    if args.compact && to != Format::Vortex {
        bail!(WrongUsage("--compact is for Vortex output".into()));
    }

    let input_name = name_of(&args.input, "standard input");
    let input = Input::open(&args.input, from == Format::Vortex).context(input_name.clone())?;
    #[cfg(target_os = "linux")]
    limit_huge_pages(&input);
    let input_size = match input.bytes {
        Some(bytes) => DecimalBytes(bytes).to_string(),
        None => "a pipe".into(),
    };
    let export = Export {
        path: &args.output,
        format: to,
        force: args.force,
        options: SinkOptions {
            compact: args.compact,
            text: &args.text,
        },
    };
    let written = export.run(&input_name, || from.open(input, &args.text))?;

    let plural = if written.rows == 1 { "" } else { "s" };
    let seconds = started.elapsed().as_secs_f64();
    report::say(format_args!(
        "{} row{plural}, {input_size} to {}, in {seconds:.2} s",
        HumanCount(written.rows),
        DecimalBytes(written.bytes)
    ));
    Ok(())
}

/// Huge pages speed up a short conversion, but add a fifth to the memory of a long one.
#[cfg(target_os = "linux")]
fn limit_huge_pages(input: &Input) {
    const LONG_INPUT_BYTES: u64 = 128 << 20;
    if input.bytes.is_some_and(|bytes| bytes > LONG_INPUT_BYTES) {
        // A refusal costs only that memory.
        let _ = nix::sys::prctl::set_thp_disable(true);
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
        let path = self.output.as_deref().unwrap_or(Path::new("-"));
        let format = match self.format {
            Some(format) => format,
            None if is_standard_stream(path) => Format::Table,
            None => Format::of(path, "--format")?,
        };
        let export = Export {
            path,
            format,
            force: self.force,
            options: SinkOptions {
                compact: false,
                text: &TextOptions::default(),
            },
        };
        export.run(input_name, open)?;
        Ok(())
    }
}

/// Where a table goes, and in what form.
struct Export<'a> {
    path: &'a Path,
    format: Format,
    force: bool,
    options: SinkOptions<'a>,
}

struct Written {
    rows: u64,
    bytes: u64,
}

impl Export<'_> {
    /// Copies the table that `open` gives. Opening one can take long, so the output is checked and opened first.
    fn run(&self, input_name: &str, open: impl FnOnce() -> Result<Source>) -> Result<Written> {
        let to_terminal = is_standard_stream(self.path) && stdout().is_terminal();
        if to_terminal && !self.format.is_text() {
            bail!(WrongUsage(
                "a binary format cannot go to a terminal; redirect it, or print a table".into()
            ));
        }
        let input_name = || input_name.to_owned();
        let output_name = || name_of(self.path, "standard output");
        let output = Output::create(self.path, self.force).with_context(output_name)?;

        // A bar would be drawn among the rows.
        let bar = if to_terminal {
            ProgressBar::hidden()
        } else {
            report::progress()
        };
        let source = open().with_context(input_name)?;
        if let Some(rows) = source.rows {
            report::expect_rows(&bar, rows);
        }

        let sink = self.format.create(output, &source, &self.options);
        let mut sink = sink.with_context(output_name)?;
        for batch in read_ahead(source.reader, source.stack_bytes)? {
            let batch = batch.with_context(input_name)?;
            sink.write(&batch).with_context(output_name)?;
            bar.inc(batch.num_rows() as u64);
        }
        let output = sink.finish().with_context(output_name)?;
        Ok(Written {
            rows: bar.position(),
            bytes: output.commit().with_context(output_name)?,
        })
    }
}

/// Makes the next item on a thread of its own while the caller handles this one.
fn read_ahead<T: Send + 'static>(
    items: impl Iterator<Item = T> + Send + 'static,
    stack_bytes: usize,
) -> Result<Box<dyn Iterator<Item = T>>> {
    if rayon::current_num_threads() == 1 {
        return Ok(Box::new(items));
    }
    let (sender, receiver) = mpsc::sync_channel(1);
    let produce = move || {
        for item in items {
            if sender.send(item).is_err() {
                // The caller has given up.
                break;
            }
        }
    };
    let thread = std::thread::Builder::new().stack_size(stack_bytes);
    let producer = Some(thread.spawn(produce)?);
    Ok(Box::new(ReadAhead { receiver, producer }))
}

struct ReadAhead<T> {
    receiver: mpsc::Receiver<T>,
    /// `None` once it has ended.
    producer: Option<JoinHandle<()>>,
}

impl<T> Iterator for ReadAhead<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        if let Ok(item) = self.receiver.recv() {
            return Some(item);
        }
        // A thread that died must not pass for the end of the input.
        if let Err(panic) = self.producer.take()?.join() {
            std::panic::resume_unwind(panic);
        }
        None
    }
}
