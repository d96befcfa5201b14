//! Listing a table while others change it.
//!
//! A listing is not of one moment. So each journal is looked at before and after it, and what the changes in between
//! did is then undone or completed, until the files are those of one record.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use vortex_array::Result;
use vortex_file::{FileEntry, Session, display_name};

use super::access::Journal;
use super::entries::{JournalListing, Record};
use crate::errors::{busy, is_not_found};
use crate::names::id_in;
use crate::pattern::Pattern;
use crate::walk::{KeyedFile, find_files};

/// A listing starts again only when changes have outrun the records that are kept.
const MOST_LISTINGS: usize = 32;

pub struct Committed {
    pub files: Vec<KeyedFile>,
    /// Those of the tables that lie further down.
    pub inner_journals: Vec<Journal>,
}

/// The files in `folder` that match, without those of unfinished changes and those that changes have removed.
pub fn committed_files(folder: &Path, pattern: &Pattern, session: &Session) -> Result<Committed> {
    let own = Journal::of(folder, session)?;
    let mut journals = Journal::outer(folder, session)?;
    journals.push(own.clone());
    let first_inner = journals.len();
    let mut known_tables = HashSet::from_iter([String::new()]);

    'listing: for _ in 0..MOST_LISTINGS {
        let listings = session.parallel_map(&journals, Journal::list);
        let listings: Vec<_> = listings.collect::<Result<_>>()?;
        let mut found = find_files(folder, pattern, session)?;

        // Tables further down show only in the listing, which must then be done again.
        for table in found.tables {
            if known_tables.insert(table.clone()) {
                journals.push(own.inner(&table, session)?);
            }
        }
        if journals.len() > listings.len() {
            continue;
        }

        for (journal, before) in journals.iter().zip(&listings) {
            let Some(activity) = Activity::since(before, journal, session)? else {
                continue 'listing;
            };
            let find = |key: &str| FileEntry::find(own.storage.path_of(key), session);
            match activity.settle(&mut found.files, pattern, find) {
                // A still later change has removed it.
                Err(error) if is_not_found(&error) => continue 'listing,
                outcome => outcome?,
            }
        }
        return Ok(Committed {
            files: found.files,
            inner_journals: journals.split_off(first_inner),
        });
    }
    Err(busy("the table changes faster than it can be listed").context(display_name(folder)))
}

/// The changes that were under way at some time during a listing.
#[derive(Default)]
struct Activity {
    /// The ids of those that have no record yet.
    unfinished: HashSet<String>,
    /// Records from before the listing, whose removed files may still have been there.
    earlier: Vec<Record>,
    /// Records from its start until now.
    later: Vec<Record>,
}

impl Activity {
    /// There is no result if a record that matters has been tidied away.
    fn since(
        before: &JournalListing,
        journal: &Journal,
        session: &Session,
    ) -> Result<Option<Self>> {
        let after = journal.list()?;
        let announced = || before.announcements.iter().chain(&after.announcements);
        if announced().next().is_none() && before.latest() == after.latest() {
            return Ok(Some(Self::default()));
        }

        let base = before.earliest_base().min(after.earliest_base());
        let Some(mut earlier) = journal.listed_records(before, base, session)? else {
            return Ok(None);
        };
        // Read after the announcements, so a change that has just withdrawn its own is among these.
        let later = journal.records_after(before.latest())?;
        if before.latest() + (later.len() as u64) < after.latest() {
            return Ok(None);
        }

        let mut unfinished: HashSet<_> = announced().map(|change| change.id.clone()).collect();
        earlier.retain(|record| unfinished.contains(&record.id));
        for record in earlier.iter().chain(&later) {
            unfinished.remove(&record.id);
        }
        Ok(Some(Self {
            unfinished,
            earlier,
            later,
        }))
    }

    /// Makes the listed `files` those of the last record.
    fn settle(
        &self,
        files: &mut Vec<KeyedFile>,
        pattern: &Pattern,
        find: impl Fn(&str) -> Result<FileEntry>,
    ) -> Result<()> {
        if self.unfinished.is_empty() && self.earlier.is_empty() && self.later.is_empty() {
            return Ok(());
        }
        let records = || self.earlier.iter().chain(&self.later);
        let removed = records().flat_map(|record| &record.removed);
        let removed: HashSet<_> = removed.map(|file| (&*file.key, file.size)).collect();
        // A change that starts again discards files, which may have been listed.
        let added_by: HashMap<_, HashSet<_>> = records()
            .map(|record| (&*record.id, record.added.iter().collect()))
            .collect();
        files.retain(|(key, entry)| {
            let never_joined = id_in(key).is_some_and(|id| {
                self.unfinished.contains(id)
                    || added_by.get(id).is_some_and(|added| !added.contains(key))
            });
            !never_joined && !removed.contains(&(&**key, entry.version().size))
        });

        let mut accounted_for: HashSet<_> = removed.iter().map(|(key, _)| *key).collect();
        accounted_for.extend(files.iter().map(|(key, _)| &**key));
        let mut missed = Vec::new();
        for key in self.later.iter().flat_map(|record| &record.added) {
            if !accounted_for.contains(&**key) && pattern.admits_key(key) {
                missed.push((key.clone(), find(key)?));
            }
        }
        files.extend(missed);
        Ok(())
    }
}
