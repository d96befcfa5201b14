//! Copying a table to one file or pipe, which `vtx convert`, `vtx scan` and `vtx sql` share.

use std::io::{IsTerminal, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use vortex_file::{SortKey, Sorter, StringForm, WriteOptions};

use crate::batches::{Batches, Source};
use crate::formats::{Format, IndexChoice, SinkOptions};
use crate::input::{is_standard_stream, name_of};
use crate::output::Output;
use crate::report::{self, WrongUsage};
use crate::text::TextOptions;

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
    fn path(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new("-"))
    }

    pub fn format(&self) -> Result<Format> {
        match self.format {
            Some(format) => Ok(format),
            None if is_standard_stream(self.path()) => Ok(Format::Table),
            None => Ok(Format::of(self.path(), "--format")?),
        }
    }

    pub fn write(&self, open: impl FnOnce(StringForm) -> Result<Source>) -> Result<()> {
        let export = Export {
            path: self.path(),
            format: self.format()?,
            force: self.force,
            sort_by: &[],
            options: SinkOptions {
                compact: false,
                indexes: &IndexChoice::default(),
                text: &TextOptions::default(),
            },
        };
        export.run(open)?;
        Ok(())
    }
}

/// Where a table goes, and in what form.
pub struct Export<'a> {
    pub path: &'a Path,
    pub format: Format,
    pub force: bool,
    pub sort_by: &'a [SortKey],
    pub options: SinkOptions<'a>,
}

pub struct Written {
    pub rows: u64,
    pub bytes: u64,
}

impl Export<'_> {
    /// Copies the table that `open` gives. Opening one can take long, so the output is checked and opened first.
    pub fn run(&self, open: impl FnOnce(StringForm) -> Result<Source>) -> Result<Written> {
        let to_terminal = is_standard_stream(self.path) && stdout().is_terminal();
        if to_terminal && !self.format.is_text() {
            bail!(WrongUsage(
                "a binary format cannot go to a terminal; redirect it, or print a table".into()
            ));
        }
        let output_name = || name_of(self.path, "standard output");
        let output = Output::create(self.path, self.force).with_context(output_name)?;

        // A bar would be drawn among the rows.
        let bar = if to_terminal {
            ProgressBar::hidden()
        } else {
            report::progress()
        };
        let source = open(self.format.strings())?.keeping_labels(|_| !self.sort_by.is_empty());
        if let Some(rows) = source.rows {
            report::expect_rows(&bar, rows);
        }

        let start = || {
            let sorter = self.sorter(&source)?;
            let sink = self
                .format
                .create(output, self.path, &source, &self.options);
            anyhow::Ok((sorter, sink.with_context(output_name)?))
        };
        let (sorter, mut sink) = match start() {
            Ok(started) => started,
            Err(refusal) => return Err(source.blame_guess_or(refusal)),
        };
        let batches = match sorter {
            Some(sorter) => sorted(source.batches, sorter, &bar)?,
            None => source.batches,
        };
        for batch in batches {
            let batch = batch?;
            sink.write(&batch).with_context(output_name)?;
            bar.inc(batch.num_rows() as u64);
        }
        let output = sink.finish().with_context(output_name)?;
        Ok(Written {
            rows: bar.position(),
            bytes: output.commit().with_context(output_name)?,
        })
    }

    fn sorter(&self, source: &Source) -> Result<Option<Sorter>> {
        if self.sort_by.is_empty() {
            return Ok(None);
        }
        let sorter = Sorter::new(
            source.schema.clone(),
            self.sort_by,
            &WriteOptions::default(),
        );
        Ok(Some(sorter.context("--sort-by")?))
    }
}

/// Reads all of `batches`, which `bar` counts. Then it is set back, for the sorted rows.
fn sorted(batches: Batches, mut sorter: Sorter, bar: &ProgressBar) -> Result<Batches> {
    for batch in batches {
        let batch = batch?;
        sorter.push(&batch)?;
        bar.inc(batch.num_rows() as u64);
    }
    let sorted = sorter.finish()?;
    let rows = bar.position();
    bar.set_position(0);
    report::expect_rows(bar, rows);
    Ok(Box::new(sorted.map(|batch| Ok(batch?))))
}
