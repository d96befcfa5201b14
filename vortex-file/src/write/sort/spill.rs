//! Runs in a temporary file. The file has no name, so it is gone when it is closed, however the process ends.
//!
//! A page is stored as a header and then its columns, each a serialized array in plain encodings. The header's numbers
//! are the page's rows, its bytes, and where each column ends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use vortex_array::serde::{Loaders, Serialized};
use vortex_array::{Context, Error, Registry, Result};

use super::block::{Page, SortSchema};

/// The numbers in a header before the ends of the columns.
const LEADING_NUMBERS: usize = 2;
/// Columns start at multiples of this, so that their values can be used where they lie.
const COLUMN_ALIGNMENT: usize = 16;

fn in_temporary_folder(cause: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::from(cause).context(format_args!(
        "a sort's temporary file in {}",
        folder.display()
    ))
}

/// A page that is ready to be stored.
pub(super) struct SerializedPage {
    rows: usize,
    bytes: usize,
    columns: Vec<Serialized>,
}

impl SerializedPage {
    pub fn new(page: &Page, schema: &SortSchema, cx: &mut Context) -> Result<Self> {
        let columns = (0..schema.fields.len()).map(|index| page.column(index)?.serialize(cx));
        Ok(Self {
            rows: page.rows.len(),
            bytes: page.bytes,
            columns: columns.collect::<Result<_>>()?,
        })
    }
}

/// Writes one run after the other.
pub(super) struct SpillWriter {
    file: File,
    position: u64,
    /// The bytes of each finished run.
    runs: Vec<Range<u64>>,
    largest_page_bytes: usize,
    encodings: Vec<&'static str>,
    /// Kept from page to page for its memory.
    body: Vec<u8>,
}

impl SpillWriter {
    pub fn new() -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile().map_err(in_temporary_folder)?,
            position: 0,
            runs: Vec::new(),
            largest_page_bytes: 0,
            encodings: Vec::new(),
            body: Vec::new(),
        })
    }

    pub fn write(&mut self, page: &SerializedPage) -> Result<()> {
        let mut header = vec![page.rows, page.bytes];
        let body = &mut self.body;
        body.clear();
        for column in &page.columns {
            body.resize(body.len().next_multiple_of(COLUMN_ALIGNMENT), 0);
            column.write(&mut self.encodings, |bytes| Ok(body.write_all(bytes)?))?;
            header.push(body.len());
        }
        for bytes in [bytemuck::cast_slice(&header), &body[..]] {
            self.file.write_all(bytes).map_err(in_temporary_folder)?;
            self.position += bytes.len() as u64;
        }
        self.largest_page_bytes = self.largest_page_bytes.max(page.bytes);
        Ok(())
    }

    pub fn end_run(&mut self) {
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..self.position);
    }

    pub fn run_count(&self) -> usize {
        self.runs.len()
    }

    pub fn largest_page_bytes(&self) -> usize {
        self.largest_page_bytes
    }

    /// Its runs, for one thread at a time to read. The file is closed with the last of them.
    pub fn into_runs(self) -> impl Iterator<Item = SpilledRun> {
        let file = Arc::new(SpillFile {
            file: self.file,
            loaders: Loaders::new(self.encodings, &Registry::default()),
        });
        self.runs.into_iter().map(move |unread| SpilledRun {
            file: file.clone(),
            unread,
        })
    }
}

struct SpillFile {
    file: File,
    loaders: Loaders,
}

pub(super) struct SpilledRun {
    file: Arc<SpillFile>,
    unread: Range<u64>,
}

impl SpilledRun {
    fn read(&mut self, out: &mut [u8]) -> Result<()> {
        let mut file = &self.file.file;
        file.seek(SeekFrom::Start(self.unread.start))
            .and_then(|_| file.read_exact(out))
            .map_err(in_temporary_folder)?;
        self.unread.start += out.len() as u64;
        Ok(())
    }

    pub fn next_page(&mut self, schema: &SortSchema) -> Result<Option<Page>> {
        if self.unread.is_empty() {
            return Ok(None);
        }
        let cx = &mut Context::default();
        let mut header = vec![0usize; LEADING_NUMBERS + schema.fields.len()];
        self.read(bytemuck::cast_slice_mut(&mut header))?;
        let rows = header[0];
        let bytes = header[1];
        let ends = &header[LEADING_NUMBERS..];
        let mut body = cx.allocate::<u8>(ends.last().copied().unwrap_or(0))?;
        self.read(&mut body)?;
        let body = vortex_array::Buffer::from(body.freeze());

        let mut columns = Vec::with_capacity(ends.len());
        let mut start = 0;
        for (field, &end) in schema.fields.iter().zip(ends) {
            let stored = body.slice(start..end)?;
            columns.push(self.file.loaders.deserialize(&stored, &field.dtype, rows)?);
            start = end.next_multiple_of(COLUMN_ALIGNMENT);
        }
        Ok(Some(Page {
            block: schema.block(columns, cx)?,
            rows: 0..rows,
            bytes,
        }))
    }
}
