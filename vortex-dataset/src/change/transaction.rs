//! One change, from its announcement to its tidying up.
//!
//! A change is a *plan*: a function from the table's files to those that are added and removed. When another change
//! commits first, the plan is asked again with the files as they are then. So changes take effect one after another,
//! and there are no rules for which of them conflict. Plans remember their work, so asking again is usually quick.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use vortex_array::{Error, Result, ensure};
use vortex_file::{FileEntry, OpenOptions, Session, as_url, display_name};

use super::lease::{Lease, TAKEN_FOR_DEAD, clear_up_after_others, trim_records};
use super::options::{ChangeOptions, Changed};
use super::staging::{NewFile, Staging};
use super::table_files::{Opener, TableFile};
use crate::data_file::partition_of;
use crate::errors::{busy, in_path, is_not_found};
use crate::journal::{Journal, JournalListing, Record, StoredFile, committed_files};
use crate::pattern::{Pattern, has_extension};
use crate::storage;

/// A change gives up once others have spoiled files that it wrote this many times.
const MOST_RESTARTS: usize = 32;
/// How long, and how often, a change waits for one that began in a partition before the table had a journal.
const MOST_WAIT_FOR_PARTITION: Duration = Duration::from_secs(30);
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// What a plan would do.
#[derive(Clone, Default)]
pub struct Edit {
    pub added: Vec<NewFile>,
    pub removed: Vec<StoredFile>,
    pub rows_added: usize,
    pub rows_removed: usize,
}

/// Dropping it before it has committed undoes it.
pub struct Transaction {
    pub staging: Arc<Staging>,
    pub opener: Opener,
    /// The table as of the record `version`, or perhaps of a later one. In the order of their keys.
    pub files: Vec<TableFile>,
    pub name: String,
    pub journal: Journal,
    version: u64,
    pub folder: PathBuf,
    restarts: usize,
    /// Whether it may have committed, so that its files must stay.
    may_have_committed: bool,
}

fn absolute_folder(folder: &Path, session: &Session) -> Result<PathBuf> {
    let url = as_url(folder);
    let is_a_file = match url {
        Some(url) => {
            ensure!(
                !url.contains('?'),
                Unsupported,
                "URL with a query, as a folder"
            );
            // A store would take objects below that name, but readers would find the file.
            has_extension(url) && FileEntry::find(url, session).is_ok()
        }
        None => folder.exists() && !folder.is_dir(),
    };
    ensure!(
        !is_a_file,
        Invalid,
        "{}: it is a file, and a table is a folder",
        display_name(folder)
    );
    match url {
        Some(url) => Ok(url.into()),
        None => std::path::absolute(folder).map_err(in_path(folder)),
    }
}

/// A file that the table has under two names, through a link, would be rewritten for each of them.
fn check_no_file_is_there_twice(files: &[TableFile]) -> Result<()> {
    let mut by_inode = HashMap::default();
    for entry in files.iter().map(|file| &file.data.entry) {
        if !entry.is_remote()
            && let Some(other) = by_inode.insert(&entry.version().tag, entry)
        {
            ensure!(
                entry.path().canonicalize()? != other.path().canonicalize()?,
                Invalid,
                "{} and {} are one file; remove the link before changing the table",
                other.name(),
                entry.name()
            );
        }
    }
    Ok(())
}

/// Announces a change to `folder` in the journal that it is to go through.
fn announce(folder: &Path, session: &Session) -> Result<(Journal, Lease, JournalListing)> {
    let mut journal = Journal::for_changes(folder, session)?;
    loop {
        let (lease, listing) = Lease::announce(&journal)?;
        // A change to the table around it may just have begun, and missed this announcement.
        let outermost = Journal::for_changes(folder, session);
        if outermost
            .as_ref()
            .is_ok_and(|outermost| outermost.root == journal.root)
        {
            return Ok((journal, lease, listing));
        }
        lease.withdraw()?;
        journal = outermost?;
    }
}

impl Transaction {
    pub fn begin(folder: &Path, options: ChangeOptions, opening: OpenOptions) -> Result<Self> {
        let session = options.writing.session.clone();
        let folder = absolute_folder(folder, &session)?;
        let storage = storage::open(&folder, &session)?;
        let (journal, lease, listing) = announce(&folder, &session)?;
        // What others left is invisible, so it can wait for the next change if this fails.
        let _ = clear_up_after_others(&journal, &listing, &lease.announcement, &session);
        let mut transaction = Self {
            staging: Arc::new(Staging::new(options, storage, lease)),
            opener: Opener::new(&folder, opening),
            files: Vec::new(),
            name: display_name(&folder),
            journal,
            version: listing.latest(),
            folder,
            restarts: 0,
            may_have_committed: false,
        };
        let inner_journals = transaction.list()?;
        if !inner_journals.is_empty() {
            transaction.wait_for_changes_in(&inner_journals)?;
            transaction.list()?;
        }
        check_no_file_is_there_twice(&transaction.files)?;
        Ok(transaction)
    }

    /// Finds the table's files. The result is the journals that lie further down.
    fn list(&mut self) -> Result<Vec<Journal>> {
        self.files.clear();
        // Only a partition that is about to be made can be missing.
        if as_url(&self.folder).is_none()
            && !self.folder.try_exists().map_err(in_path(&self.folder))?
        {
            return Ok(Vec::new());
        }
        let found = committed_files(&self.folder, &Pattern::new("")?, self.staging.session())?;
        for (key, entry) in found.files {
            let is_text = entry.is_remote() || self.folder.join(&key) == entry.path();
            ensure!(is_text, Invalid, "{}: the name is not UTF-8", entry.name());
            self.files.push(TableFile::new(key, entry));
        }
        self.sort_files();
        Ok(found.inner_journals)
    }

    /// Changes to a partition that begin from now on see our announcement, and use our journal. Earlier ones may have
    /// a journal of their own, and must end first.
    fn wait_for_changes_in(&self, journals: &[Journal]) -> Result<()> {
        let staging = &self.staging;
        let began = Instant::now();
        for journal in journals {
            loop {
                let listing = journal.list()?;
                if listing.announcements.is_empty() {
                    break;
                }
                clear_up_after_others(
                    journal,
                    &listing,
                    &staging.lease.announcement,
                    staging.session(),
                )?;
                if began.elapsed() > MOST_WAIT_FOR_PARTITION {
                    return Err(
                        busy("another change is at work here").context(display_name(&journal.root))
                    );
                }
                staging.check()?;
                std::thread::sleep(TIME_BETWEEN_LOOKS);
            }
        }
        Ok(())
    }

    /// If the folder is a partition of a table, what its path says of its rows.
    pub fn outer_partition(&self) -> Vec<(String, Option<String>)> {
        partition_of(self.journal.down_to_folder.split('/'))
    }

    fn sort_files(&mut self) {
        self.files.sort_by(|left, right| left.key.cmp(&right.key));
    }

    /// Does `read`, and does it again for as long as it loses a file to a change that has committed since.
    pub fn with_current_files<T>(&mut self, mut read: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        loop {
            self.staging.check()?;
            match read(self) {
                // After a failed upload it must not go on: a file that appears later would pass for committed.
                Err(error) if self.staging.may_have_strays() => return Err(error),
                Err(error) if is_not_found(&error) && self.learn_of_losses()? => {
                    self.count_restart()?
                }
                outcome => return outcome,
            }
        }
    }

    fn count_restart(&mut self) -> Result<()> {
        self.restarts += 1;
        if self.restarts > MOST_RESTARTS {
            let message = "other changes keep rewriting the same files; nothing was changed";
            return Err(busy(message).context(&self.name));
        }
        Ok(())
    }

    /// Brings the files up to date after one was missed, and says whether that has changed them.
    fn learn_of_losses(&mut self) -> Result<bool> {
        let before: Vec<_> = self.files.iter().map(TableFile::stored).collect();
        let is_as_before = |files: &[TableFile]| {
            files
                .iter()
                .map(TableFile::stored)
                .eq(before.iter().cloned())
        };
        self.catch_up()?;
        if is_as_before(&self.files) {
            // A change that failed leaves no record, and its files may have been listed.
            self.list()?;
        }
        Ok(!is_as_before(&self.files))
    }

    /// Follows the records since `version`.
    ///
    /// A file that one record adds may have been removed by a record that is yet to be read. So failing to find one is
    /// an error only once there are no more records.
    fn catch_up(&mut self) -> Result<()> {
        let mut added = Vec::new();
        let mut found = Ok(());
        loop {
            let records = self.journal.records_after(self.version)?;
            if records.is_empty() {
                return found;
            }
            for record in records {
                self.follow(record, &mut added)?;
            }
            found = self.find_added(&mut added);
        }
    }

    /// `added` has the keys of the files that earlier records have added, and that are yet to be found.
    fn follow(&mut self, record: Record, added: &mut Vec<String>) -> Result<()> {
        let is_ours = record.id == self.staging.lease.id();
        ensure!(!is_ours, Invalid, "{}: {TAKEN_FOR_DEAD}", self.name);
        self.version += 1;
        let removed: HashSet<_> = record.removed.iter().map(|file| &file.key).collect();
        self.files.retain(|file| !removed.contains(&file.key));
        added.retain(|key| !removed.contains(key));
        added.extend(record.added);
        Ok(())
    }

    /// Moves the files with these keys into the table, as far as they are found.
    fn find_added(&mut self, keys: &mut Vec<String>) -> Result<()> {
        let known: HashSet<_> = self.files.iter().map(|file| &file.key).collect();
        keys.retain(|key| !known.contains(key));
        let everything = Pattern::new("")?;
        keys.retain(|key| everything.admits_key(key));

        let session = self.staging.session();
        let find = |key: &String| FileEntry::find(self.staging.storage.path_of(key), session);
        let entries: Vec<_> = session.parallel_map(keys, find).collect::<Result<_>>()?;
        let found = keys.drain(..).zip(entries);
        self.files
            .extend(found.map(|(key, entry)| TableFile::new(key, entry)));
        self.sort_files();
        Ok(())
    }

    /// Commits what `plan` says for the files as they are at that moment.
    pub fn commit(mut self, mut plan: impl FnMut(&Self) -> Result<Edit>) -> Result<Changed> {
        loop {
            let edit = self.with_current_files(&mut plan)?;
            if edit.added.is_empty() && edit.removed.is_empty() {
                return Ok(Changed::default());
            }
            if self.staging.discard_all_but(&edit.added)? {
                self.count_restart()?;
            }
            self.staging.publish(&edit.added)?;
            self.staging.check()?;
            self.staging.lease.check_stands()?;
            if self.offer(&edit)? {
                return self.finish(&edit);
            }
            self.catch_up()?;
        }
    }

    /// Tries for the next record, and says whether that is ours.
    fn offer(&mut self, edit: &Edit) -> Result<bool> {
        let id = self.staging.lease.id();
        let added = edit.added.iter().map(|file| file.key.clone()).collect();
        let record = Record::committed(id, added, edit.removed.clone());
        let is_ours = |winner: &Record| winner.id == id && winner.is_committed;

        self.may_have_committed = true;
        let failure = match self.journal.offer(self.version + 1, &record) {
            Ok(winner) => {
                self.may_have_committed = is_ours(&winner);
                return Ok(self.may_have_committed);
            }
            Err(failure) => failure,
        };

        // The record may be there all the same. A store may even be about to make it, unless another gets in first.
        let winner = if self.journal.storage.is_remote() {
            self.journal.abandon(id, self.version).map(Some)
        } else {
            self.journal.record(self.version + 1)
        };
        match winner {
            Ok(Some(winner)) if is_ours(&winner) => Ok(true),
            Ok(_) => {
                self.may_have_committed = false;
                Err(failure.context(&self.name))
            }
            Err(_) => Err(self.in_doubt(failure)),
        }
    }

    fn in_doubt(&self, cause: Error) -> Error {
        cause.context(format_args!(
            "{}: the change has been made whole or not at all, and it is not known which",
            self.name
        ))
    }

    fn finish(self, edit: &Edit) -> Result<Changed> {
        // The number was really free only if our announcement has stood all along.
        let lease = &self.staging.lease;
        lease.check_stands().map_err(|cause| self.in_doubt(cause))?;

        let removed: Vec<_> = edit.removed.iter().map(|file| file.key.clone()).collect();
        self.staging.storage.remove(&removed).map_err(|cause| {
            cause.context("the change was made, but other tools will see old files until a later one can remove them")
        })?;
        // A later change clears away what this fails to.
        if lease.withdraw().is_ok() {
            let _ = trim_records(&self.journal, self.version + 1);
        }
        Ok(Changed {
            rows_added: edit.rows_added,
            rows_removed: edit.rows_removed,
            files_added: edit.added.len(),
            files_removed: edit.removed.len(),
            bytes_added: edit.added.iter().map(|file| file.size).sum(),
        })
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.may_have_committed {
            return;
        }
        // The announcement is what hides the files, so it stays unless they are surely gone.
        let staging = &self.staging;
        if staging.discard_all_but(&[]).is_ok() && !staging.may_have_strays() {
            let _ = staging.lease.withdraw();
        }
    }
}
