//! Runs the `vtx` command as a user would.

mod binary;
mod command;
mod csv;
mod csv_values;
mod damaged_arrow;
mod folders;
mod inputs;
mod json;
#[cfg(unix)]
mod signals;
#[cfg(feature = "sql")]
mod sql;
mod table;
mod vortex;

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::StreamWriter;
use tempfile::TempDir;

/// A scratch folder to run the command in.
struct Folder(TempDir);

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Outcome {
    #[track_caller]
    fn ok(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self
    }

    #[track_caller]
    fn says(self, parts: &[&str]) -> Self {
        assert!(
            parts.iter().all(|part| self.stderr.contains(part)),
            "{parts:?} not in {:?}",
            self.stderr
        );
        self
    }

    /// Checks for exit status 1 and a one-line error with each of `parts`.
    #[track_caller]
    fn fails(self, parts: &[&str]) {
        assert_eq!(
            (self.status, self.stderr.lines().count()),
            (1, 1),
            "{}",
            self.stderr
        );
        self.says(parts);
    }
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        fs::write(folder.path(name), content).unwrap();
        folder
    }

    /// A folder with `batches` in the IPC stream `in.arrow`.
    fn with_batches(batches: &[RecordBatch]) -> Self {
        let mut writer = StreamWriter::try_new(Vec::new(), &batches[0].schema()).unwrap();
        for batch in batches {
            writer.write(batch).unwrap();
        }
        Self::with("in.arrow", writer.into_inner().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vtx"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .env_remove("COLUMNS");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn run(&self, arguments: &str) -> Outcome {
        finish(&mut self.command(arguments), b"")
    }

    /// The IPC file `name`, as one batch.
    fn table(&self, name: &str) -> RecordBatch {
        let reader = FileReader::try_new(File::open(self.path(name)).unwrap(), None).unwrap();
        let schema = RecordBatchReader::schema(&reader);
        arrow_select::concat::concat_batches(
            &schema,
            &reader.map(Result::unwrap).collect::<Vec<_>>(),
        )
        .unwrap()
    }

    /// What the command reads from `input`, which may be followed by options.
    #[track_caller]
    fn read(&self, input: &str) -> RecordBatch {
        self.run(&format!("convert {input} read.arrow --force"))
            .ok();
        self.table("read.arrow")
    }
}

fn finish(command: &mut Command, input: &[u8]) -> Outcome {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// A column's type and values, as in `Int64: 1 | ∅ | 3`.
fn show(table: &RecordBatch, column: usize) -> String {
    use arrow_cast::display::{ArrayFormatter, FormatOptions};
    let array = table.column(column);
    let formatter =
        ArrayFormatter::try_new(array, &const { FormatOptions::new().with_null("∅") }).unwrap();
    let values: Vec<_> = (0..array.len())
        .map(|row| formatter.value(row).to_string())
        .collect();
    format!("{}: {}", array.data_type(), values.join(" | "))
}

/// A batch of nullable columns.
fn batch<const N: usize>(columns: [(&str, arrow_array::ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}
