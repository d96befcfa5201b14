//! Telling a live change from a dead one, and clearing away what the dead have left.

use std::fs;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use foldhash::HashSet;
use vortex_array::{Result, ensure};
use vortex_file::Session;

use crate::errors::busy;
use crate::journal::{Announcement, Journal, JournalListing, RECORDS_KEPT, Record};
use crate::names::{EXTENSION, draft_name, new_id};
use crate::pattern::Pattern;
use crate::storage::Liveness;
use crate::walk::find_files;

/// Where no lock tells, a change counts as dead once it has been silent for this long.
const LEASE: Duration = Duration::from_secs(24 * 60 * 60);
const TIME_BETWEEN_RENEWALS: Duration = Duration::from_secs(10 * 60);
const MOST_ANNOUNCEMENTS: usize = 8;
/// The host of a change that no one process keeps a lock for. No machine's name is spelled with a `_`.
const NO_HOST: &str = "_shared";

/// Our own change's announcement. For as long as it stands, others leave our files alone.
pub struct Lease {
    journal: Journal,
    /// As the journal lists it, with the time by its clock.
    pub announcement: Announcement,
    key: String,
    _lock: Option<fs::File>,
    /// By the wall clock, which also runs while the machine sleeps.
    renewed: Mutex<SystemTime>,
}

impl Lease {
    /// Beside the lease, the result is what the journal holds after it.
    pub fn announce(journal: &Journal) -> Result<(Self, JournalListing)> {
        Self::announce_on(journal, &Announcement::this_host())
    }

    /// For a change that outlives this process, and so is judged by its age alone.
    pub fn announce_shared(journal: &Journal) -> Result<Self> {
        Ok(Self::announce_on(journal, NO_HOST)?.0)
    }

    /// That of the shared change `id`, if it still stands. Whoever works for the change keeps it.
    pub fn join(journal: &Journal, id: &str) -> Result<Option<Self>> {
        let mut standing = journal.list()?.announcements.into_iter();
        let found = standing.find(|change| change.id == id);
        Ok(found.map(|announcement| Self {
            journal: journal.clone(),
            key: Journal::key_of(&announcement.name()),
            _lock: None,
            renewed: Mutex::new(announcement.renewed),
            announcement,
        }))
    }

    fn announce_on(journal: &Journal, host: &str) -> Result<(Self, JournalListing)> {
        for _ in 0..MOST_ANNOUNCEMENTS {
            let announcement = Announcement {
                id: new_id()?,
                base: journal.list()?.latest(),
                host: host.into(),
                renewed: SystemTime::now(),
            };
            let key = Journal::key_of(&announcement.name());
            let mut lease = Self {
                journal: journal.clone(),
                _lock: journal.storage.claim(&key)?,
                renewed: Mutex::new(announcement.renewed),
                announcement,
                key,
            };
            let listing = journal.list().inspect_err(|_| drop(lease.withdraw()))?;
            let listed = listing
                .announcements
                .iter()
                .find(|change| change.id == lease.id());
            // After more records than that, some that it is to keep may be gone already.
            if let Some(listed) = listed
                && listing.latest() <= listed.base + RECORDS_KEPT
            {
                lease.announcement = listed.clone();
                return Ok((lease, listing));
            }
            lease.withdraw()?;
        }
        Err(busy("the table changes faster than a change can begin"))
    }

    pub fn id(&self) -> &str {
        &self.announcement.id
    }

    /// Fails if another change has taken ours for dead.
    pub fn check_stands(&self) -> Result<()> {
        let stands = self.journal.storage.read(&self.key)?.is_some();
        ensure!(stands, Invalid, "{TAKEN_FOR_DEAD}");
        Ok(())
    }

    /// Renews it if that is due. It fails if another change has taken ours for dead.
    pub fn keep(&self) -> Result<()> {
        let mut renewed = self.renewed.lock().unwrap_or_else(PoisonError::into_inner);
        if renewed
            .elapsed()
            .is_ok_and(|age| age < TIME_BETWEEN_RENEWALS)
        {
            return Ok(());
        }
        let now = SystemTime::now();
        let is_there = self.journal.storage.renew(&self.key)?;
        ensure!(is_there, Invalid, "{TAKEN_FOR_DEAD}");
        *renewed = now;
        Ok(())
    }

    pub fn withdraw(&self) -> Result<()> {
        self.journal.storage.remove(std::slice::from_ref(&self.key))
    }
}

pub const TAKEN_FOR_DEAD: &str = "this change was silent for so long that another gave it up";

/// Finishes or undoes the changes in `listing` whose writers are dead. Ours, `own`, was announced before the listing,
/// which keeps the records that this reads from being tidied away.
pub fn clear_up_after_others(
    journal: &Journal,
    listing: &JournalListing,
    own: &Announcement,
    session: &Session,
) -> Result<()> {
    // All its keys are wanted, and not only those of one partition.
    let journal = Journal::of(&journal.root, session)?;
    // Both times are by the storage's clock.
    let has_expired = |time| {
        own.renewed
            .duration_since(time)
            .is_ok_and(|age| age > LEASE)
    };
    let is_dead = |change: &Announcement| {
        let liveness = if change.host == own.host {
            journal.storage.liveness(&Journal::key_of(&change.name()))
        } else {
            Liveness::Unknown
        };
        match liveness {
            Liveness::Alive => false,
            Liveness::Dead => true,
            Liveness::Unknown => has_expired(change.renewed),
        }
    };

    let old_drafts = listing
        .drafts
        .iter()
        .filter(|draft| has_expired(draft.modified));
    let mut litter: Vec<_> = old_drafts
        .map(|draft| Journal::key_of(&draft.name))
        .collect();
    litter.extend(
        listing
            .echoes
            .iter()
            .map(|echo| Journal::key_of(&echo.name())),
    );
    journal.storage.remove(&litter)?;

    let others = listing
        .announcements
        .iter()
        .filter(|change| change.id != own.id);
    for change in others.filter(|change| is_dead(change)) {
        let Some(records) = journal.listed_records(listing, change.base, session)? else {
            // Another change has cleared up after it.
            continue;
        };
        let outcome = match records.into_iter().find(|record| record.id == change.id) {
            Some(record) => record,
            None => journal.abandon(&change.id, listing.latest())?,
        };
        let leftovers = leftovers(&journal, &outcome, session)?;
        journal.storage.remove(&leftovers)?;
        journal.storage.remove(&[Journal::key_of(&change.name())])?;
    }
    Ok(())
}

/// The files that should be gone after a change with this outcome.
fn leftovers(journal: &Journal, outcome: &Record, session: &Session) -> Result<Vec<String>> {
    if !outcome.is_committed {
        return files_written_by(&outcome.id, journal, session);
    }
    let removed = outcome.removed.iter();
    let removed: HashSet<_> = removed.map(|file| (&*file.key, file.size)).collect();
    let mut files = find_files(&journal.root, &Pattern::new("")?, session)?.files;
    files.retain(|(key, entry)| removed.contains(&(&**key, entry.version().size)));
    Ok(files.into_iter().map(|(key, _)| key).collect())
}

/// The keys of the files of the change `id`, and of its drafts.
pub fn files_written_by(id: &str, journal: &Journal, session: &Session) -> Result<Vec<String>> {
    let name = format!("*.{id}{EXTENSION}");
    // The files of a shared write have the names of drafts, and so their own drafts have two such endings.
    let draft = format!("{}*", draft_name(&name));
    let mut keys = Vec::new();
    for glob in [name, draft] {
        let found = find_files(
            &journal.root,
            &Pattern::new(&format!("**/{glob}"))?,
            session,
        )?;
        keys.extend(found.files.into_iter().map(|(key, _)| key));
    }
    Ok(keys)
}

/// Removes the records that neither a change nor a recent listing needs. `own` is that of our finished change.
pub fn trim_records(journal: &Journal, own: u64) -> Result<()> {
    let Some(last_unneeded) = own.checked_sub(RECORDS_KEPT) else {
        return Ok(());
    };
    let listing = journal.list()?;
    let last_unneeded = last_unneeded.min(listing.earliest_base());
    let unneeded = listing
        .records
        .iter()
        .filter(|&&number| number <= last_unneeded);
    let keys: Vec<_> = unneeded
        .map(|&number| Journal::key_of(&Record::name(number)))
        .collect();
    journal.storage.remove(&keys)
}
