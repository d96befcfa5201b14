//! Taking batches, and finishing the file.

use std::collections::BTreeMap;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use vortex_array::serde::MAX_ROWS;
use vortex_array::{Array, DType, Error, Result, ensure};

use super::arrays::usual_schema;
use super::copying::LeftOut;
use super::destination::Destination;
use super::options::WriteOptions;
use super::output::check_segment_count;
use super::pipeline::Pipeline;
use super::sink::Sink;
use crate::file::File;
use crate::names::display_name;
use crate::runtime::process::ProcessBound;

impl WriteOptions {
    /// Starts a local file or, with the feature `urls`, an object. It appears, or replaces the old one, when finished.
    pub fn create(self, path: impl AsRef<Path>, schema: SchemaRef) -> Result<Writer> {
        let name = display_name(path.as_ref());
        let destination = Destination::in_session(path.as_ref(), true, &self.session)?;
        let mut writer = self
            .writer(destination, schema)
            .map_err(|error| error.context(&name))?;
        writer.name = Some(name);
        Ok(writer)
    }

    /// [`WriteOptions::create`] for arrays of the struct type `dtype`. Its columns get their usual Arrow types.
    pub fn create_for(self, path: impl AsRef<Path>, dtype: &DType) -> Result<Writer> {
        self.create(path, usual_schema(dtype)?)
    }

    /// Starts a file in any sink, such as a `Vec<u8>`.
    pub fn writer<S: Sink>(self, sink: S, schema: SchemaRef) -> Result<Writer<S>> {
        Ok(Writer {
            name: None,
            pipeline: ProcessBound::new(Pipeline::new(sink, &schema, self)?),
            metadata: BTreeMap::new(),
            rows: 0,
            has_failed: false,
        })
    }
}

/// Writes batches as they come, in memory that does not grow with the file. Dropping it abandons the file.
///
/// ```
/// use std::sync::Arc;
///
/// use vortex_file::arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// use vortex_file::{File, Writer};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("delays.vortex");
/// let delays: ArrayRef = Arc::new(Int64Array::from(vec![4, 75]));
/// let batch = RecordBatch::try_from_iter([("delay", delays)])?;
/// let mut writer = Writer::create(&path, batch.schema())?;
/// writer.write(&batch)?;
/// writer.write(&batch)?;
/// writer.finish()?;
/// assert_eq!(File::open(&path)?.rows(), 4);
/// # Ok::<(), vortex_file::Error>(())
/// ```
pub struct Writer<S = Destination> {
    name: Option<String>,
    pipeline: ProcessBound<Pipeline<S>>,
    metadata: BTreeMap<String, String>,
    rows: usize,
    has_failed: bool,
}

impl Writer {
    /// [`WriteOptions::create`] with the default options.
    pub fn create(path: impl AsRef<Path>, schema: SchemaRef) -> Result<Self> {
        WriteOptions::default().create(path, schema)
    }
}

fn named(error: Error, name: Option<&str>) -> Error {
    match name {
        Some(name) => error.context(name),
        None => error,
    }
}

impl<S: Sink> Writer<S> {
    /// Adds rows. Their fields match the writer's by name, and are cast where that changes no value. After an error
    /// the file cannot be finished.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write_slice(batch, 0)
    }

    /// [`Writer::write`] for a batch that keeps `held_bytes` alive, though its buffers do not show that. A slice that
    /// came through Arrow's C interface is one. If that is much more than its rows need, they are copied.
    pub fn write_slice(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        self.add_rows(batch.num_rows(), |pipeline| {
            pipeline.push(batch, held_bytes)
        })
    }

    /// Adds the rows of `file`, but for those whose ascending numbers are in `without`. Its columns match as those of a
    /// batch do. Its [metadata](File::metadata) is not taken over, and the rows get the writer's own
    /// [indexes](WriteOptions::index).
    ///
    /// If it is one of our files and has just the writer's fields, the chunks that lose no row are verified and
    /// copied in the encodings that they have. All other rows are compressed anew, and so are small stripes that can
    /// be merged with their neighbours.
    pub fn write_file(&mut self, file: &File, without: &[usize]) -> Result<()> {
        let rows = file.rows().saturating_sub(without.len());
        self.add_rows(rows, |pipeline| {
            pipeline.push_file(file, LeftOut::new(without, file)?)
        })
    }

    /// Adds the rows of a struct array. Its columns match as those of a batch do.
    ///
    /// If they have the writer's stored types, each chunk keeps its encodings where those are in the core editions,
    /// and it has at most 2^21 rows and 16 MiB. All other rows are compressed anew, and so are small chunks that can
    /// be merged with their neighbours.
    pub fn write_array(&mut self, array: &Array) -> Result<()> {
        self.add_rows(array.len(), |pipeline| pipeline.push_array(array))
    }

    fn add_rows(
        &mut self,
        rows: usize,
        push: impl FnOnce(&mut Pipeline<S>) -> Result<()>,
    ) -> Result<()> {
        let written = self.check_has_room(rows).and_then(|()| {
            // It stays set if there is a panic, too.
            self.has_failed = true;
            push(self.pipeline.get_mut()?)
        });
        self.has_failed = written.is_err();
        written.map_err(|error| named(error, self.name.as_deref()))?;
        self.rows += rows;
        Ok(())
    }

    fn check_is_sound(&self) -> Result<()> {
        ensure!(!self.has_failed, Invalid, "an earlier write failed");
        Ok(())
    }

    /// Fails if the file would be past a limit with the rows of `batch`. [`Writer::write`] checks that first, so this is
    /// for a caller who writes a large batch in parts.
    pub fn check_can_take(&self, batch: &RecordBatch) -> Result<()> {
        self.check_has_room(batch.num_rows())
    }

    fn check_has_room(&self, more_rows: usize) -> Result<()> {
        self.check_is_sound()?;
        let rows = self.rows.saturating_add(more_rows);
        ensure!(
            rows <= MAX_ROWS,
            Limit,
            "a file may have at most {MAX_ROWS} rows"
        );
        let pipeline = self.pipeline.get()?;
        let stripes = rows.div_ceil(pipeline.options().sizes.stripe_rows);
        check_segment_count(stripes.saturating_mul(pipeline.schema().fields().len()))
    }

    /// Stores a pair of the caller's own in the file, for [`File::metadata`].
    pub fn set_metadata(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.metadata.insert(key.into(), value.into());
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of bytes so far. Rows count once they are compressed, which in a sorted file is when it is finished.
    pub fn bytes(&self) -> u64 {
        self.pipeline.get().map_or(0, Pipeline::bytes)
    }

    /// Writes the footer, commits the sink and gives it back.
    pub fn finish(self) -> Result<S> {
        let name = self.name.as_deref();
        self.check_is_sound()
            .and_then(|()| self.pipeline.into_inner()?.finish(self.metadata))
            .map_err(|error| named(error, name))
    }
}
