//! The data files that one change writes. No reader of ours sees them before it commits.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use vortex_array::Result;
use vortex_file::{File, FileEntry, Session, WriteOptions, Writer, display_name};

use super::lease::Lease;
use super::options::ChangeOptions;
use super::table_files::TableFile;
use crate::errors::is_not_found;
use crate::names::{EXTENSION, draft_name, new_id, place_beside, split_key, time_stamp};
use crate::range_labels::RangeLabels;
use crate::storage::{FileSink, Storage};

/// A file with fewer rows is written by one thread, beside other such files.
const ROWS_WORTH_THREADS: usize = 1 << 17;
const MOVES_BETWEEN_CHECKS: usize = 256;

/// A finished file.
#[derive(Clone)]
pub struct NewFile {
    pub key: String,
    pub size: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Draft,
    Published,
    Removed,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What the threads of one change share.
pub struct Staging {
    pub options: ChangeOptions,
    pub storage: Arc<dyn Storage>,
    pub lease: Lease,
    began: String,
    /// For a part of a shared write, what tells its files from those of the other parts.
    part_id: Option<String>,
    next_number: AtomicUsize,
    /// Every file that was started, finished or not.
    started: Mutex<BTreeMap<String, Stage>>,
    /// Whether an upload has failed at its end, and so may yet appear.
    may_have_strays: AtomicBool,
}

impl Staging {
    pub fn new(options: ChangeOptions, storage: Arc<dyn Storage>, lease: Lease) -> Self {
        Self {
            options,
            storage,
            lease,
            began: time_stamp(),
            part_id: None,
            next_number: AtomicUsize::new(0),
            started: Mutex::default(),
            may_have_strays: AtomicBool::new(false),
        }
    }

    /// For a part of a shared write. Its files stay hidden, also in a store and after the write has ended.
    pub fn for_part(
        options: ChangeOptions,
        storage: Arc<dyn Storage>,
        lease: Lease,
    ) -> Result<Self> {
        Ok(Self {
            part_id: Some(new_id()?),
            ..Self::new(options, storage, lease)
        })
    }

    pub fn session(&self) -> &Session {
        &self.options.writing.session
    }

    fn started(&self) -> MutexGuard<'_, BTreeMap<String, Stage>> {
        lock(&self.started)
    }

    /// Fails if the change is to stop.
    pub fn check(&self) -> Result<()> {
        self.options.writing.interrupt.check()?;
        self.lease.keep()
    }

    pub fn tell_progress(&self, rows: usize) {
        if let Some(progress) = &self.options.progress {
            progress(rows);
        }
    }

    /// The options for a file of about this many rows, which come in their order.
    pub fn writing_for(&self, rows: usize) -> WriteOptions {
        let mut writing = self.options.writing.clone();
        writing.sort_by.clear();
        if rows < ROWS_WORTH_THREADS {
            writing.threads = 1;
        }
        writing
    }

    /// Does `work` for each item, side by side. After an error it starts no more.
    pub fn side_by_side<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        work: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let attempt = |item: I| self.check().and_then(|()| work(item));
        if self.options.writing.threads == 1 {
            return items.into_iter().map(attempt).collect();
        }
        // The pool lends its items and shares its results, and these are moved.
        let slots: Vec<_> = items.into_iter().map(Some).map(Mutex::new).collect();
        let has_failed = AtomicBool::new(false);
        let outcomes = self.session().parallel_map(&slots, |slot| {
            if has_failed.load(Relaxed) {
                return None;
            }
            let outcome = attempt(lock(slot).take()?);
            has_failed.fetch_or(outcome.is_err(), Relaxed);
            Some(Mutex::new(outcome))
        });
        let outcomes = outcomes.flatten().map(Mutex::into_inner);
        outcomes
            .map(|outcome| outcome.unwrap_or_else(PoisonError::into_inner))
            .collect()
    }

    /// Does `rewrite` for items of few `rows` side by side, and then for each of the others with all the threads.
    ///
    /// An item that loses one of its files to another change does not stop the others. It has that error as its result.
    pub fn rewrite_each<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        rows: impl Fn(&I) -> usize,
        rewrite: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<(I, Result<T>)>> {
        let attempt = |item: I| match rewrite(&item) {
            Err(error) if !is_not_found(&error) => Err(error),
            outcome => Ok((item, outcome)),
        };
        let is_small = |item: &I| rows(item) < ROWS_WORTH_THREADS;
        let (small, large): (Vec<_>, Vec<_>) = items.into_iter().partition(is_small);
        let mut done = self.side_by_side(small, attempt)?;
        for item in large {
            done.push(attempt(item)?);
        }
        Ok(done)
    }

    /// A place in `folder` that comes after those of earlier changes, and of this one so far.
    pub fn new_place(&self, folder: &str) -> String {
        let number = self.next_number.fetch_add(1, Relaxed);
        format!("{folder}part-{}-{number:06}", self.began)
    }

    /// Starts a file at this [place](crate::names::place_of).
    pub fn start(
        self: &Arc<Self>,
        place: &str,
        description: &Description,
        mut writing: WriteOptions,
    ) -> Result<FileWriter> {
        // A column of the table may be only in this file's folder, or in other files.
        writing.index.extend_from_slice(&description.indexed);
        writing.fit_index_to(&description.schema)?;
        let key = self.reserve_key(place);
        let sink = self.storage.start_file(&key, &description.replaces)?;
        // Rows in a folder are shared out, sorted and merged.
        let schema = RangeLabels::dropped_from(&description.schema);
        let mut writer = writing.writer(sink, schema)?;
        for (key, value) in &description.metadata {
            writer.set_metadata(key, value);
        }
        Ok(FileWriter {
            staging: self.clone(),
            key,
            writer,
        })
    }

    fn key_at(&self, place: &str) -> String {
        let id = self.lease.id();
        let Some(part_id) = &self.part_id else {
            return format!("{place}.{id}{EXTENSION}");
        };
        let (folder, stem) = split_key(place);
        let name = draft_name(&format!("{stem}-{part_id}.{id}{EXTENSION}"));
        format!("{folder}{name}")
    }

    fn reserve_key(&self, place: &str) -> String {
        let mut started = self.started();
        let mut key = self.key_at(place);
        // Two files may have one place, and a file that was discarded may still be in a reader's listing.
        while started.contains_key(&key) {
            let number = self.next_number.fetch_add(1, Relaxed);
            key = self.key_at(&place_beside(place, number));
        }
        started.insert(key.clone(), Stage::Draft);
        key
    }

    /// Takes over the finished files of a shared write. They stay in their folders, and in their order.
    pub fn adopt(&self, files: &[NewFile]) -> Result<Vec<NewFile>> {
        let mut moves = Vec::new();
        let mut adopted = Vec::new();
        for file in files {
            let (folder, _name) = split_key(&file.key);
            let key = self.reserve_key(&self.new_place(folder));
            moves.push((file.key.clone(), key.clone()));
            adopted.push(NewFile { key, ..*file });
        }
        for some in moves.chunks(MOVES_BETWEEN_CHECKS) {
            self.check()?;
            self.storage
                .adopt(some)
                .inspect_err(|_| self.note_failed_upload())?;
        }
        Ok(adopted)
    }

    /// Finished files, for reading.
    pub fn find_all(&self, files: &[NewFile]) -> Result<Vec<TableFile>> {
        self.side_by_side(files.iter().collect(), |file| self.find(file))
    }

    fn find(&self, file: &NewFile) -> Result<TableFile> {
        let path = match self.started().get(&file.key) {
            Some(Stage::Draft) => self.storage.path_of_unpublished(&file.key),
            _ => self.storage.path_of(&file.key),
        };
        let entry = FileEntry::find(path, self.session())?;
        Ok(TableFile::new(file.key.clone(), entry))
    }

    /// Removes the files that were started and are not among `wanted`, and says whether there were any.
    pub fn discard_all_but(&self, wanted: &[NewFile]) -> Result<bool> {
        let mut unwanted = self.started().clone();
        unwanted.retain(|_, stage| *stage != Stage::Removed);
        for file in wanted {
            unwanted.remove(&file.key);
        }
        let unwanted: Vec<_> = unwanted.into_keys().collect();
        let were_any = !unwanted.is_empty();
        self.storage.remove(&unwanted)?;
        self.mark(unwanted, Stage::Removed);
        Ok(were_any)
    }

    /// Makes `files` ready to be committed.
    pub fn publish(&self, files: &[NewFile]) -> Result<()> {
        let mut drafts = Vec::new();
        for file in files {
            match self.started()[&file.key] {
                Stage::Draft => drafts.push(file.key.clone()),
                Stage::Published => {}
                Stage::Removed => unreachable!("a plan forgets the files that it leaves out"),
            }
        }
        self.storage.publish(&drafts)?;
        self.mark(drafts, Stage::Published);
        Ok(())
    }

    fn mark(&self, keys: Vec<String>, stage: Stage) {
        self.started()
            .extend(keys.into_iter().map(|key| (key, stage)));
    }

    fn note_failed_upload(&self) {
        self.may_have_strays
            .fetch_or(self.storage.is_remote(), Relaxed);
    }

    pub fn may_have_strays(&self) -> bool {
        self.may_have_strays.load(Relaxed)
    }
}

/// What a new file is like.
#[derive(Clone)]
pub struct Description {
    pub schema: SchemaRef,
    pub metadata: BTreeMap<String, String>,
    /// The columns that get an index because its rows, or the table that they join, had one.
    pub indexed: Vec<String>,
    /// The keys of the files whose rows it takes over. No one may read it who could not read all of those.
    pub replaces: Vec<String>,
}

/// One file that is being written.
pub struct FileWriter {
    staging: Arc<Staging>,
    key: String,
    writer: Writer<FileSink>,
}

impl FileWriter {
    pub fn rows(&self) -> usize {
        self.writer.rows()
    }

    pub fn bytes(&self) -> u64 {
        self.writer.bytes()
    }

    /// `held_bytes` is as for [`Writer::write_slice`].
    pub fn write(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        self.staging.check()?;
        self.writer.write_slice(batch, held_bytes)?;
        self.staging.tell_progress(batch.num_rows());
        Ok(())
    }

    /// Adds the rows of `file` but those at the positions `without`.
    pub fn copy(&mut self, file: &File, without: &[usize]) -> Result<()> {
        self.staging.check()?;
        self.writer.write_file(file, without)?;
        self.staging.tell_progress(file.rows() - without.len());
        Ok(())
    }

    pub fn finish(self) -> Result<NewFile> {
        let Self {
            staging,
            key,
            writer,
        } = self;
        staging.check()?;
        match writer.finish() {
            Ok(sink) => Ok(NewFile {
                key,
                size: sink.size(),
            }),
            Err(error) => {
                staging.note_failed_upload();
                Err(error.context(display_name(&staging.storage.path_of(&key))))
            }
        }
    }
}
