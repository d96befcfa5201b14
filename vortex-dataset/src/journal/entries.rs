//! What a journal holds: announcements and records.

use std::time::SystemTime;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use vortex_array::{Result, ensure, error};

use crate::names::DRAFT_SUFFIX;
use crate::storage::Entry;

/// A listing can make up for this many changes that commit while it runs.
pub const RECORDS_KEPT: u64 = 16;
const RECORD_SUFFIX: &str = ".commit";
/// Stores list in the order of names, and this sorts after the digits of records. So a listing that shows the record
/// of an unfinished change also shows its announcement.
const ANNOUNCEMENT_PREFIX: &str = "change.";
const RECORD_VERSION: u32 = 1;
const MOST_HOST_BYTES: usize = 128;

/// Says that a change has begun, and has not tidied up. All of it is in the name of an empty file.
#[derive(Clone, Debug)]
pub struct Announcement {
    pub id: String,
    /// The latest record when it began. Later ones are kept for as long as it is.
    pub base: u64,
    /// The machine that it runs on, where its lock can be trusted.
    pub host: String,
    pub renewed: SystemTime,
}

impl Announcement {
    pub fn this_host() -> String {
        let host = hostname::get().unwrap_or_default();
        let host = utf8_percent_encode(&host.to_string_lossy(), NON_ALPHANUMERIC).to_string();
        let mut host = host.replace('%', "-");
        host.truncate(MOST_HOST_BYTES);
        host
    }

    pub fn name(&self) -> String {
        let Self { id, base, host, .. } = self;
        format!("{ANNOUNCEMENT_PREFIX}{id}.{base}.{host}")
    }

    fn parse(entry: &Entry) -> Option<Self> {
        let mut parts = entry.name.strip_prefix(ANNOUNCEMENT_PREFIX)?.split('.');
        Some(Self {
            id: parts.next()?.into(),
            base: parts.next()?.parse().ok()?,
            host: parts.next()?.into(),
            renewed: entry.modified,
        })
    }
}

/// A data file that a record names. Its size tells it from another that someone has given its name since.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StoredFile {
    pub key: String,
    pub size: u64,
}

/// The outcome of one change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub id: String,
    /// If not, the change was given up, and can never commit.
    pub is_committed: bool,
    pub added: Vec<String>,
    pub removed: Vec<StoredFile>,
}

impl Record {
    pub fn committed(id: &str, added: Vec<String>, removed: Vec<StoredFile>) -> Self {
        Self {
            version: RECORD_VERSION,
            id: id.into(),
            is_committed: true,
            added,
            removed,
        }
    }

    pub fn abandoned(id: &str) -> Self {
        Self {
            is_committed: false,
            ..Self::committed(id, Vec::new(), Vec::new())
        }
    }

    pub fn name(number: u64) -> String {
        format!("{number:020}{RECORD_SUFFIX}")
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(|cause| error!(Invalid, "{cause}"))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let damaged = |cause| error!(Corrupt, "not the record of a change: {cause}");
        let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
        ensure!(
            version == RECORD_VERSION,
            Unsupported,
            "version {version} of a change's record"
        );
        serde_json::from_slice(bytes).map_err(damaged)
    }

    /// The same with each key mapped, and without those that map to none.
    pub fn with_keys(&self, map: impl Fn(&str) -> Option<String>) -> Self {
        let map_file = |file: &StoredFile| {
            Some(StoredFile {
                key: map(&file.key)?,
                size: file.size,
            })
        };
        Self {
            version: self.version,
            id: self.id.clone(),
            is_committed: self.is_committed,
            added: self.added.iter().filter_map(|key| map(key)).collect(),
            removed: self.removed.iter().filter_map(map_file).collect(),
        }
    }
}

/// The names in a journal.
#[derive(Default)]
pub struct JournalListing {
    /// Ascending.
    pub records: Vec<u64>,
    pub announcements: Vec<Announcement>,
    /// Those of changes that ended long ago, which a late request has brought back.
    pub echoes: Vec<Announcement>,
    /// Records and announcements that are being written, or whose writer was killed at that moment.
    pub drafts: Vec<Entry>,
}

impl JournalListing {
    pub fn new(entries: Vec<Entry>) -> Self {
        let mut listing = Self::default();
        for entry in entries {
            if entry.name.ends_with(DRAFT_SUFFIX) {
                listing.drafts.push(entry);
            } else if let Some(digits) = entry.name.strip_suffix(RECORD_SUFFIX) {
                // Signed, so that no number is too large to count on from.
                let number = digits.parse::<i64>().ok();
                listing.records.extend(number.map(i64::unsigned_abs));
            } else {
                listing.announcements.extend(Announcement::parse(&entry));
            }
        }
        listing.records.sort_unstable();
        // The records after a standing announcement are kept, so one whose records are gone does not stand.
        let first = listing.records.first().copied().unwrap_or(0);
        let latest = listing.latest();
        let is_echo = |change: &mut Announcement| {
            change.base < first.saturating_sub(1) && change.base + RECORDS_KEPT < latest
        };
        listing.echoes = listing.announcements.extract_if(.., is_echo).collect();
        listing
    }

    /// The number of the latest record. They count from 1.
    pub fn latest(&self) -> u64 {
        self.records.last().copied().unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.announcements.is_empty()
    }

    /// The record of each announced change, if it has one, comes after this one.
    pub fn earliest_base(&self) -> u64 {
        let bases = self.announcements.iter().map(|change| change.base);
        bases.fold(self.latest(), u64::min)
    }
}
