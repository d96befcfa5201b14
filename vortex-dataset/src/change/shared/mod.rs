//! One write whose rows come from many processes.
//!
//! Its announcement belongs to no process. Under it, each task writes a *part*: drafts, which no reader lists. The
//! commit is an ordinary write, which takes over the drafts of the parts that it is given. So a task that fails, runs
//! twice or outlives the commit can add nothing to the table, and giving the write up can take nothing from it.

mod part;
mod portable;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::SchemaRef;
use vortex_array::{Result, ensure, error};
use vortex_file::{Session, display_name};

pub use self::part::{Part, PartWriter};
use super::intake::Terms;
use super::lease::{Lease, files_written_by};
use super::options::{ChangeOptions, Changed};
use super::staging::Staging;
use super::write::{DatasetWriteOptions, WriteMode, Writing};
use crate::journal::Journal;
use crate::storage;

/// A write into a folder that any number of processes add rows to, and that is committed once, whole or not at all.
///
/// It holds no resources, and travels [as bytes](SharedWrite::to_bytes). One that is neither committed nor aborted is
/// cleared away by a later change, once no part has been written to for a day.
///
/// ```
/// use vortex_dataset::{ChangeOptions, Dataset, DatasetWriteOptions};
/// use vortex_file::{arrow_array, arrow_schema};
///
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// let trips = arrow_array::record_batch!(("delay", Int32, [4, 75]))?;
/// let write = DatasetWriteOptions::default().share(folder, trips.schema())?;
///
/// let mut parts = Vec::new();
/// for _task in 0..3 {
///     let mut writer = write.start_part(ChangeOptions::default())?;
///     writer.write_slice(&trips, 0)?;
///     parts.push(writer.finish()?);
/// }
/// write.commit(ChangeOptions::default(), &parts)?;
/// assert_eq!(Dataset::open(folder)?.rows()?, 6);
/// # Ok::<(), vortex_file::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SharedWrite {
    id: String,
    folder: PathBuf,
    /// The folder of the table whose journal has the announcement.
    journal_root: PathBuf,
    mode: WriteMode,
    has_declared_schema: bool,
    terms: Terms,
}

impl DatasetWriteOptions {
    /// Begins a write whose rows come from other processes. Like [`DatasetWriteOptions::create`], it fails at once if
    /// the options don't suit the table.
    pub fn share(self, folder: impl AsRef<Path>, schema: SchemaRef) -> Result<SharedWrite> {
        let trial = Writing::begin(self, folder.as_ref(), schema)?;
        let journal = &trial.transaction.journal;
        Ok(SharedWrite {
            id: Lease::announce_shared(journal)?.id().into(),
            folder: trial.transaction.folder.clone(),
            journal_root: journal.root.clone(),
            mode: trial.options.mode,
            has_declared_schema: trial.options.has_declared_schema,
            terms: trial.terms.clone(),
        })
    }
}

impl SharedWrite {
    /// Starts one attempt at one task. `options` say how its files are written.
    pub fn start_part(&self, options: ChangeOptions) -> Result<PartWriter> {
        let session = &options.writing.session;
        let lease = self.lease(session)?;
        let storage = storage::open(&self.folder, session)?;
        let staging = Arc::new(Staging::for_part(options, storage, lease)?);
        PartWriter::new(staging, &self.terms, display_name(&self.folder))
    }

    /// Makes the rows of `parts` appear in that order, and those that they replace go, in one step.
    ///
    /// It is to be called once, with one part for each task. It ends the write, also if it fails.
    pub fn commit(&self, options: ChangeOptions, parts: &[Part]) -> Result<Changed> {
        let session = options.writing.session.clone();
        let outcome = self.commit_parts(options, parts);
        // What this fails to remove is hidden, and need not spoil the outcome.
        let _ = self.abort(&session);
        outcome
    }

    fn commit_parts(&self, changing: ChangeOptions, parts: &[Part]) -> Result<Changed> {
        let name = display_name(&self.folder);
        // Unless it is renewed first, a write that has been silent for a day would clear itself away.
        self.lease(&changing.writing.session)?.keep()?;
        let options = DatasetWriteOptions {
            changing,
            mode: self.mode,
            partition_by: self.terms.partition_by.clone(),
            metadata: self.terms.metadata.clone(),
            partitions_only_in_folders: !self.terms.unstored.is_empty(),
            has_declared_schema: self.has_declared_schema,
        };
        let mut writing = Writing::begin(options, &self.folder, self.terms.schema.clone())?;
        ensure!(
            writing.terms.partition_by == self.terms.partition_by,
            Invalid,
            "{name}: the table was partitioned by {:?} while these rows were written",
            writing.terms.partition_by
        );
        let drafts = Part::drafts_of(parts, &self.id).map_err(|error| error.context(&name))?;
        let rows = parts.iter().map(Part::rows).sum();
        let adopted = writing.adopt(&drafts, rows);
        adopted.map_err(|error| error.context(&name))?;
        writing.finish()
    }

    /// Ends the write, and removes its parts. It never changes the table, so it does no harm after a commit.
    pub fn abort(&self, session: &Session) -> Result<()> {
        // The announcement goes first: a task that finishes after the listing then finds it gone, and removes its own.
        let journal = Journal::of(&self.journal_root, session)?;
        if let Some(lease) = Lease::join(&journal, &self.id)? {
            lease.withdraw()?;
        }
        let drafts = files_written_by(&self.id, &journal, session)?;
        journal.storage.remove(&drafts)
    }

    fn lease(&self, session: &Session) -> Result<Lease> {
        let journal = Journal::of(&self.journal_root, session)?;
        Lease::join(&journal, &self.id)?.ok_or_else(|| {
            error!(
                Invalid,
                "{}: this write has ended, or the folder is not the same on every machine",
                display_name(&self.folder)
            )
        })
    }
}
