//! Finding a folder's journals, and reading and writing one.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use vortex_array::{Error, ErrorKind, Result};
use vortex_file::{Session, display_name};

use super::entries::{JournalListing, Record};
use crate::names::JOURNAL;
use crate::pattern::last_name;
use crate::storage::{self, Storage};

/// A store may refuse to create a record while another request for it is under way, which may then fail.
const MOST_TRIES_FOR_A_NUMBER: usize = 16;

/// A table's journal, as it is seen from some folder: the table's own, one of its partitions, or one around it. The
/// keys in the records that go in and out are those below that folder.
#[derive(Clone)]
pub struct Journal {
    /// The table's own folder.
    pub root: PathBuf,
    pub storage: Arc<dyn Storage>,
    /// The folders that lead from the table's down to the one that it is seen from.
    pub down_to_folder: String,
    /// Those that lead from that one down to the table's. At least one of the two is empty.
    down_to_root: String,
}

impl Journal {
    /// That of the table in `folder`.
    pub fn of(folder: &Path, session: &Session) -> Result<Self> {
        Ok(Self {
            root: folder.into(),
            storage: storage::open(folder, session)?,
            down_to_folder: String::new(),
            down_to_root: String::new(),
        })
    }

    /// That of the table that lies at `below` in the folder of this one.
    pub fn inner(&self, below: &str, session: &Session) -> Result<Self> {
        Ok(Self {
            down_to_root: below.into(),
            ..Self::of(&self.storage.path_of(below), session)?
        })
    }

    /// Those of the tables that `folder` may be a partition of, the nearest first.
    pub fn outer(folder: &Path, session: &Session) -> Result<Vec<Self>> {
        let mut journals = Vec::new();
        let mut down_to_folder = String::new();
        for (partition, table) in folder.ancestors().zip(folder.ancestors().skip(1)) {
            let name = last_name(partition);
            if !name.contains('=') {
                break;
            }
            down_to_folder = format!("{name}/{down_to_folder}");
            journals.push(Self {
                down_to_folder: down_to_folder.clone(),
                ..Self::of(table, session)?
            });
        }
        Ok(journals)
    }

    /// The one that changes to `folder` go through. A partition shares its table's, so that their changes meet.
    pub fn for_changes(folder: &Path, session: &Session) -> Result<Self> {
        for outer in Self::outer(folder, session)?.into_iter().rev() {
            if !outer.list()?.is_empty() {
                return Ok(outer);
            }
        }
        Self::of(folder, session)
    }

    /// The key of an entry, for its [storage](Journal::storage).
    pub fn key_of(name: &str) -> String {
        format!("{JOURNAL}/{name}")
    }

    pub fn list(&self) -> Result<JournalListing> {
        let is_outer = !self.down_to_folder.is_empty();
        match self.storage.list(JOURNAL) {
            Ok(entries) => Ok(JournalListing::new(entries)),
            // Someone may be allowed into one partition alone.
            Err(error)
                if is_outer && error.kind() == ErrorKind::Io(io::ErrorKind::PermissionDenied) =>
            {
                Ok(JournalListing::default())
            }
            Err(error) => Err(error.context(display_name(&self.root))),
        }
    }

    pub fn record(&self, number: u64) -> Result<Option<Record>> {
        let key = Self::key_of(&Record::name(number));
        let Some(bytes) = self.storage.read(&key)? else {
            return Ok(None);
        };
        let record = Record::parse(&bytes)
            .map_err(|error| error.context(display_name(&self.storage.path_of(&key))))?;
        Ok(Some(record.with_keys(|key| {
            let below = key.strip_prefix(&self.down_to_folder)?;
            Some(format!("{}{below}", self.down_to_root))
        })))
    }

    /// Those that follow `number` now, in order.
    pub fn records_after(&self, number: u64) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        while let Some(record) = self.record(number + 1 + records.len() as u64)? {
            records.push(record);
        }
        Ok(records)
    }

    /// Those in `listing` that come after `number`, in order. There is no result if one has been tidied away since.
    pub fn listed_records(
        &self,
        listing: &JournalListing,
        number: u64,
        session: &Session,
    ) -> Result<Option<Vec<Record>>> {
        let first = listing.records.partition_point(|&listed| listed <= number);
        session
            .parallel_map(&listing.records[first..], |&listed| self.record(listed))
            .collect()
    }

    /// Offers `record` for this number, and gives the record that has the number then.
    pub fn offer(&self, number: u64, record: &Record) -> Result<Record> {
        let key = Self::key_of(&Record::name(number));
        let stored = record.with_keys(|key| Some(format!("{}{key}", self.down_to_folder)));
        let bytes = stored.to_bytes()?;
        for _ in 0..MOST_TRIES_FOR_A_NUMBER {
            if self.storage.create(&key, bytes.clone())? {
                return Ok(record.clone());
            }
            if let Some(winner) = self.record(number)? {
                return Ok(winner);
            }
        }
        let message = format!("{key} can be neither made nor read");
        Err(Error::new(ErrorKind::Io(io::ErrorKind::Other), message))
    }

    /// Makes sure that the change `id` never commits, unless it has done so after the record `number`. The result is
    /// the record that settles it.
    pub fn abandon(&self, id: &str, mut number: u64) -> Result<Record> {
        loop {
            number += 1;
            let winner = self.offer(number, &Record::abandoned(id))?;
            if winner.id == id {
                return Ok(winner);
            }
        }
    }
}
