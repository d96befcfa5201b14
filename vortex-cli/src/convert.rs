//! `vtx convert`

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{DecimalBytes, HumanCount};
use vortex_dataset::{ChangeOptions, DatasetWriteOptions, WriteMode};
use vortex_file::{Compressor, SortKey, StringForm, as_url, without_query};

use crate::batches::{Source, Typing};
use crate::change;
use crate::export::Export;
use crate::formats::{Format, IndexChoice, SinkOptions};
use crate::input::is_standard_stream;
use crate::inputs::{Inputs, Reading};
use crate::output::can_be_abandoned;
use crate::report::{self, WrongUsage};
use crate::text::{self, TextOptions};

const EXAMPLES: &str = "\
Examples:
  vtx convert flights.parquet flights.vortex
  vtx convert flights.vortex s3://bucket/flights.vortex --compact
  vtx convert 'logs/*.jsonl.gz' old.parquet logs.vortex --sort-by time --index user_id
  vtx convert flights.csv flights/ --partition-by year,month --mode append
  vtx convert sales.csv sales.arrow --date-format %d/%m/%Y --type zip=text --null -";

const MODES: [&str; 4] = ["error", "append", "replace-partitions", "overwrite"];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "vtx convert [OPTIONS] <IN>... <OUT>")]
pub struct Args {
    // The parser would allow no option between two separate arguments, of which the first may be repeated.
    /// Each IN is a file, a folder, a glob, a URL, or - for standard input. The last path is OUT: a file, a folder of
    /// Vortex files with a / at its end, or - for standard output
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The format of each IN [default: from its extension]
    #[arg(long, value_name = "FORMAT", ignore_case = true, value_parser = Format::readable())]
    from: Option<Format>,
    /// The format of OUT [default: from its extension]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Option<Format>,
    /// Replace the file OUT if it exists
    #[arg(long, short)]
    force: bool,
    /// Make the smallest Vortex file, which takes longer to read
    #[arg(long)]
    compact: bool,
    /// Sort the rows by these columns, each of which `desc` may follow
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    sort_by: Vec<String>,
    /// Index these columns, so that a few of their values are found without a scan. Vortex input keeps its indexes
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    index: Vec<String>,
    /// In a folder: make a folder for each value of these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    partition_by: Vec<String>,
    /// In a folder: what to do if it holds a table already [default: error]
    #[arg(long, value_name = "MODE")]
    #[arg(value_parser = PossibleValuesParser::new(MODES).try_map(|mode| mode.parse::<WriteMode>()))]
    mode: Option<WriteMode>,
    #[command(flatten)]
    text: TextOptions,
}

pub fn run(args: &Args) -> Result<()> {
    let (output, inputs) = match &args.paths[..] {
        [inputs @ .., output] if !inputs.is_empty() => (output, inputs),
        _ => bail!(WrongUsage(
            "OUT is missing: vtx convert <IN>... <OUT>".into()
        )),
    };
    if is_folder(output) {
        to_folder(inputs, output, args)
    } else {
        to_file(inputs, output, args)
    }
}

fn is_folder(path: &Path) -> bool {
    let is_local = as_url(path).is_none() && !is_standard_stream(path);
    let text = without_query(path).to_string_lossy();
    text.ends_with(std::path::is_separator) || (is_local && path.is_dir())
}

fn to_file(inputs: &[PathBuf], output: &Path, args: &Args) -> Result<()> {
    let started = Instant::now();
    if !args.partition_by.is_empty() || args.mode.is_some() {
        bail!(WrongUsage(
            "--partition-by and --mode are for a folder; put a / at the end of OUT".into()
        ));
    }
    let format = match args.to {
        Some(format) => format,
        None => Format::of(output, "--to")?,
    };
    if args.compact && format != Format::Vortex {
        bail!(WrongUsage("--compact is for Vortex output".into()));
    }
    if !args.index.is_empty() && format != Format::Vortex {
        bail!(WrongUsage("--index is for Vortex output".into()));
    }
    if args.text.out_delimiter.is_some() && !matches!(format, Format::Csv | Format::Tsv) {
        bail!(WrongUsage(
            "--out-delimiter is for CSV and TSV output".into()
        ));
    }
    let inputs = Inputs::list(inputs, args.from, &args.text)?;
    let export = Export {
        path: output,
        format,
        force: args.force,
        sort_by: &args.sort_keys(),
        options: SinkOptions {
            compact: args.compact,
            indexes: &args.indexes(&inputs)?,
            text: &args.text,
        },
    };
    let write = |typing| {
        export.run(|strings| {
            let source = inputs.read(&Reading::all(strings, typing))?;
            Ok(source.with_labels(|labels| labels.has_name))
        })
    };
    let written = if can_be_abandoned(output) {
        guessing_first(write)?
    } else {
        write(Typing::Settled)?
    };

    let input_size = match inputs.bytes() {
        Some(bytes) => DecimalBytes(bytes).to_string(),
        None => "a pipe".into(),
    };
    let plural = if written.rows == 1 { "" } else { "s" };
    let seconds = started.elapsed().as_secs_f64();
    report::say(format_args!(
        "{} row{plural}, {input_size} to {}, in {seconds:.2} s",
        HumanCount(written.rows),
        DecimalBytes(written.bytes)
    ));
    Ok(())
}

fn to_folder(inputs: &[PathBuf], output: &Path, args: &Args) -> Result<()> {
    let started = Instant::now();
    if args.to.is_some_and(|format| format != Format::Vortex) {
        bail!(WrongUsage("a folder is written only as Vortex".into()));
    }
    if args.force {
        bail!(WrongUsage(
            "OUT is a folder, and --force is for a file; use --mode overwrite".into()
        ));
    }
    let inputs = Inputs::list(inputs, args.from, &args.text)?;
    let indexes = args.indexes(&inputs)?;
    let write = |typing| {
        let bar = report::progress();
        let source = inputs.read(&Reading::all(StringForm::Views, typing))?;
        let source = source.keeping_labels(|labels| labels.has_name);
        if let Some(rows) = source.rows {
            report::expect_rows(&bar, rows);
        }
        let mut options = args.dataset_options(&source, change::options(&bar));
        indexes.apply(&mut options.changing.writing, &source.schema)?;
        let mut writer = match options.create(output, source.schema.clone()) {
            Ok(writer) => writer,
            Err(refusal) => return Err(source.blame_guess_or(refusal.into())),
        };
        for batch in source.batches {
            writer.write(&batch?)?;
        }
        Ok(writer.finish()?)
    };
    change::report(&guessing_first(write)?, started);
    Ok(())
}

/// Text is read in one pass, with types that are guessed from its start. If a later value needs a wider type, what
/// `write` has done is dropped, and it runs again.
fn guessing_first<T>(write: impl Fn(Typing) -> Result<T>) -> Result<T> {
    match write(Typing::Guessed) {
        Err(error) if text::is_wrong_guess(&error) => write(Typing::Settled),
        outcome => outcome,
    }
}

impl Args {
    fn sort_keys(&self) -> Vec<SortKey> {
        self.sort_by.iter().cloned().map(SortKey::from).collect()
    }

    fn indexes(&self, inputs: &Inputs) -> Result<IndexChoice> {
        Ok(IndexChoice {
            asked: change::column_names(&self.index),
            inherited: inputs.indexed_columns()?,
        })
    }

    fn dataset_options(&self, source: &Source, mut changing: ChangeOptions) -> DatasetWriteOptions {
        changing.writing.sort_by = self.sort_keys();
        if self.compact {
            changing.writing.compressor = Compressor::compact();
        }
        DatasetWriteOptions {
            changing,
            mode: self.mode.unwrap_or_default(),
            partition_by: self.partition_by.clone(),
            metadata: source.metadata.clone(),
            ..DatasetWriteOptions::default()
        }
    }
}
