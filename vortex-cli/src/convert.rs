//! `vtx convert`

use std::io::{IsTerminal, stdout};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use indicatif::{DecimalBytes, HumanCount, ProgressBar};

use crate::formats::Format;
use crate::input::{Input, is_standard_stream};
use crate::output::Output;
use crate::report::{self, WrongUsage};
use crate::text::TextOptions;

const EXAMPLES: &str = "\
Examples:
  vtx convert flights.csv flights.parquet
  vtx convert flights.parquet - --to table
  vtx convert sales.csv sales.arrow --date-format %d/%m/%Y --type zip=text --null -
  zcat log.jsonl.gz | vtx convert - log.parquet --from jsonl";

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
    #[command(flatten)]
    text: TextOptions,
}

pub fn run(args: &Args) -> Result<()> {
    let started = Instant::now();
    let from = args.from.map_or_else(|| Format::of(&args.input, "--from"), Ok)?;
    let to = args.to.map_or_else(|| Format::of(&args.output, "--to"), Ok)?;
    let to_terminal = is_standard_stream(&args.output) && stdout().is_terminal();
    if to_terminal && !to.is_text() {
        bail!(WrongUsage("a binary format cannot go to a terminal; redirect it, or use --to table".into()));
    }
    let input_name = || name(&args.input, "standard input");
    let output_name = || name(&args.output, "standard output");

    let input = Input::open(&args.input).with_context(input_name)?;
    let input_size = input.bytes.map_or("a pipe".into(), |bytes| DecimalBytes(bytes).to_string());
    let output = Output::create(&args.output, args.force).with_context(output_name)?;
    let bar = if to_terminal { ProgressBar::hidden() } else { report::progress() };
    let source = from.open(input, &args.text).with_context(input_name)?;
    if let Some(rows) = source.rows {
        report::expect_rows(&bar, rows);
    }
    let mut sink = to.create(output, source.reader.schema(), &args.text).with_context(output_name)?;
    for batch in read_ahead(source.reader) {
        let batch = batch.with_context(input_name)?;
        sink.write(&batch).with_context(output_name)?;
        bar.inc(batch.num_rows() as u64);
    }
    let output_size = DecimalBytes(sink.finish().and_then(Output::commit).with_context(output_name)?);

    bar.finish_and_clear();
    let (rows, seconds) = (HumanCount(bar.position()), started.elapsed().as_secs_f64());
    let plural = if rows.0 == 1 { "" } else { "s" };
    report::say(format_args!("{rows} row{plural}, {input_size} to {output_size}, in {seconds:.2} s"));
    Ok(())
}

fn name(path: &Path, stream: &str) -> String {
    if is_standard_stream(path) { stream.into() } else { path.display().to_string() }
}

/// Makes the next item on a thread of its own while the caller handles this one.
fn read_ahead<T: Send + 'static>(mut items: impl Iterator<Item = T> + Send + 'static) -> Box<dyn Iterator<Item = T>> {
    if rayon::current_num_threads() == 1 {
        return Box::new(items);
    }
    let (sender, receiver) = mpsc::sync_channel(1);
    let mut thread = Some(std::thread::spawn(move || items.try_for_each(|item| sender.send(item).ok())));
    Box::new(std::iter::from_fn(move || {
        receiver.recv().ok().or_else(|| {
            // A thread that died must not pass for the end of the input.
            thread.take()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            None
        })
    }))
}
