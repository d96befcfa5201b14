//! What one task adds to a shared write.

use std::sync::Arc;

use arrow_array::RecordBatch;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use vortex_array::{Result, ensure, error};
use vortex_file::ProcessBound;

use crate::change::intake::{Intake, Terms};
use crate::change::staging::{NewFile, Staging};
use crate::change::write::abandoned;
use crate::journal::StoredFile;
use crate::names::id_in;

/// The files that a [`PartWriter`] has made, for [`SharedWrite::commit`](super::SharedWrite::commit).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    drafts: Vec<StoredFile>,
    rows: usize,
}

impl Part {
    /// The number of its rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// For the way to the process that commits.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(|cause| error!(Invalid, "{cause}"))
    }

    /// The part that gave these [bytes](Part::to_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes)
            .map_err(|cause| error!(Invalid, "these bytes are no part of a write: {cause}"))
    }

    /// The files of `parts`, which are to be those of the write `id`.
    pub(super) fn drafts_of(parts: &[Self], id: &str) -> Result<Vec<NewFile>> {
        let mut seen = HashSet::default();
        let mut drafts = Vec::new();
        for StoredFile { key, size } in parts.iter().flat_map(|part| &part.drafts) {
            ensure!(
                id_in(key) == Some(id),
                Invalid,
                "{key} is part of another write"
            );
            ensure!(seen.insert(key), Invalid, "{key} is given twice");
            drafts.push(NewFile {
                key: key.clone(),
                size: *size,
            });
        }
        Ok(drafts)
    }
}

/// Writes one part of a [`SharedWrite`](super::SharedWrite), in bounded memory. Dropping it removes its files.
pub struct PartWriter {
    /// There is none after an error.
    attempt: ProcessBound<Option<Attempt>>,
    name: String,
}

/// The intake comes first, so that its unfinished files are dropped before they are removed.
struct Attempt {
    intake: Intake,
    drafts: Drafts,
}

/// When it is dropped, it removes the files that were started and are not `kept`.
struct Drafts {
    staging: Arc<Staging>,
    kept: Vec<NewFile>,
}

impl Drop for Drafts {
    fn drop(&mut self) {
        // The end of the write removes what this fails to.
        let _ = self.staging.discard_all_but(&self.kept);
    }
}

impl PartWriter {
    pub(super) fn new(staging: Arc<Staging>, terms: &Terms, name: String) -> Result<Self> {
        let attempt = Attempt {
            intake: Intake::new(&staging, terms).map_err(|error| error.context(&name))?,
            drafts: Drafts {
                staging,
                kept: Vec::new(),
            },
        };
        Ok(Self {
            attempt: ProcessBound::new(Some(attempt)),
            name,
        })
    }

    /// As [`DatasetWriter::write_slice`](crate::DatasetWriter::write_slice). An error undoes only this part.
    pub fn write_slice(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        let slot = self.attempt.get_mut()?;
        let mut attempt = slot.take().ok_or_else(abandoned)?;
        let written = attempt.intake.write(batch, held_bytes);
        written.map_err(|error| error.context(&self.name))?;
        *slot = Some(attempt);
        Ok(())
    }

    /// Finishes its files. No reader sees them unless the result is committed.
    pub fn finish(self) -> Result<Part> {
        let attempt = self.attempt.into_inner()?.ok_or_else(abandoned)?;
        attempt.finish().map_err(|error| error.context(&self.name))
    }
}

impl Attempt {
    fn finish(mut self) -> Result<Part> {
        let mut files = self.intake.router.finish()?;
        files.sort_by(|left, right| left.key.cmp(&right.key));
        let staging = &self.drafts.staging;
        // They keep the names of drafts. This syncs them, which the machine that commits could not do.
        staging.publish(&files)?;
        staging.lease.check_stands()?;
        self.drafts.kept.clone_from(&files);
        let stored = |NewFile { key, size }| StoredFile { key, size };
        Ok(Part {
            drafts: files.into_iter().map(stored).collect(),
            rows: self.intake.rows,
        })
    }
}
