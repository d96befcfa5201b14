//! Merging small files, sorting partitions, and adding indexes.

use std::collections::BTreeMap;

use arrow_schema::SchemaRef;
use foldhash::HashMap;
use vortex_array::Result;
use vortex_file::{File, SortKey, Sorter, block_on, can_index};

use super::home::TableFolder;
use super::options::{ChangeOptions, Changed};
use super::schema_file::{SchemaKeeper, schema_at_risk};
use super::series::FileStarter;
use super::staging::{Description, NewFile};
use super::table_files::{TableFile, paths_of};
use super::transaction::{Edit, Transaction};
use super::write::unstored_index;
use crate::dataset::Dataset;
use crate::names::{place_of, split_key};

/// Files of one folder that are written anew together.
struct MergeJob {
    members: Vec<TableFile>,
    rows: usize,
}

/// The members of a job, and the files that take their place.
struct Merged {
    old: Vec<TableFile>,
    new: Vec<NewFile>,
}

impl MergeJob {
    fn new(members: &[(&TableFile, &File)]) -> Self {
        Self {
            members: members.iter().map(|(own, _)| (*own).clone()).collect(),
            rows: members.iter().map(|(_, file)| file.rows()).sum(),
        }
    }

    /// With only the columns that some member stores. The others are in the names of their folders, and stay there.
    fn open(&self, now: &Transaction, declared: Option<&SchemaRef>) -> Result<Dataset> {
        let files = now.opener.files(&self.members)?;
        let mut members = self.members.clone();
        let mut keys = members[0].partition_keys();
        keys.retain(|key| files.iter().any(|file| stores(file, key)));
        for member in &mut members {
            member.data.partition.retain(|(key, _)| keys.contains(key));
        }
        match now.opener.dataset(&members, None) {
            Err(_) if declared.is_some() => Ok(now.opener.whole(&self.members, declared)?.table),
            inferred => inferred,
        }
    }

    fn rewrite(&self, now: &Transaction, declared: Option<&SchemaRef>) -> Result<Merged> {
        let table = self.open(now, declared)?;
        let files = block_on(table.open_files())?;
        let description = Description {
            schema: table.schema()?,
            // Where files disagree on a key, the last one counts.
            metadata: files
                .iter()
                .flat_map(|file| file.metadata().clone())
                .collect(),
            indexed: table.indexed_columns()?,
            replaces: self.members.iter().map(|file| file.key.clone()).collect(),
        };
        let new = if now.staging.options.writing.sort_by.is_empty() {
            vec![self.join(now, &table, &description)?]
        } else {
            self.sort(now, &table, description)?
        };
        Ok(Merged {
            old: self.members.clone(),
            new,
        })
    }

    /// The members end to end, in the place of the first.
    fn join(
        &self,
        now: &Transaction,
        table: &Dataset,
        description: &Description,
    ) -> Result<NewFile> {
        let staging = &now.staging;
        let place = place_of(&self.members[0].key);
        let mut writer = staging.start(place, description, staging.writing_for(self.rows))?;
        // Copied chunks stay as large as they are.
        let may_copy = !staging.options.writing.compressor.is_compact();
        for (position, file) in block_on(table.open_files())?.into_iter().enumerate() {
            if may_copy && file.schema()?.fields() == description.schema.fields() {
                writer.copy(file, &[])?;
                continue;
            }
            for batch in table.subset(&[position])?.scan().batches()? {
                writer.write(&batch?, 0)?;
            }
        }
        writer.finish()
    }

    fn sort(
        &self,
        now: &Transaction,
        table: &Dataset,
        description: Description,
    ) -> Result<Vec<NewFile>> {
        let staging = &now.staging;
        let writing = staging.writing_for(self.rows);
        // The table has each key. One that this folder lacks is null or constant here, and so changes no order.
        let mut keys = staging.options.writing.sort_by.clone();
        keys.retain(|key| key.column_in(&description.schema).is_ok());
        let mut sorter = Sorter::new(description.schema.clone(), &keys, &writing)?;
        for batch in table.scan().threads(writing.threads).batches()? {
            staging.check()?;
            sorter.push(&batch?)?;
        }
        let (folder, _) = split_key(&self.members[0].key);
        let mut series = FileStarter::new(staging, description, &[])?.series(folder, self.rows);
        for batch in sorter.finish()? {
            series.write(&batch?, 0)?;
        }
        series.finish()
    }
}

/// Whether `file` has a column that `options` ask an index for, and no such index that we can search.
fn lacks_an_index(file: &File, options: &ChangeOptions) -> bool {
    let fields = file.dtype().fields().unwrap_or_default();
    fields
        .iter()
        .zip(file.statistics())
        .any(|(field, statistics)| {
            let is_wanted = options.writing.index.contains(&field.name) && can_index(&field.dtype);
            let index = statistics.index.as_ref();
            is_wanted && index.is_none_or(|index| index.check(&field.dtype).is_err())
        })
}

fn stores(file: &File, column: &str) -> bool {
    let fields = file.dtype().fields().unwrap_or_default();
    fields.iter().any(|field| field.name == column)
}

/// Neighbours that fit one file together, and other files that lack an index. Only neighbours are merged, so that the
/// rows keep their order.
fn small_neighbours(folder: &[(&TableFile, &File)], options: &ChangeOptions) -> Vec<MergeJob> {
    let mut jobs = Vec::new();
    let mut rest = folder;
    while !rest.is_empty() {
        let mut bytes = 0;
        let mut rows = 0;
        let fitting = rest.iter().take_while(|(own, file)| {
            bytes += own.size();
            rows += file.rows();
            bytes <= options.file_bytes && rows <= options.file_rows
        });
        let (members, later) = rest.split_at(fitting.count().max(1));
        if members.len() > 1 || lacks_an_index(members[0].1, options) {
            jobs.push(MergeJob::new(members));
        }
        rest = later;
    }
    jobs
}

/// The work so far, by folder. That on a folder holds for as long as the files that it replaces are there.
struct Optimizer {
    folders: HashMap<String, Vec<Merged>>,
    needs_search: bool,
    keeper: SchemaKeeper,
}

impl Optimizer {
    fn plan(&mut self, now: &Transaction) -> Result<Edit> {
        // What was appended meanwhile is left for the next time, unless its folder must be done again anyway.
        let keys = paths_of(&now.files);
        let is_intact = |merged: &Merged| merged.old.iter().all(|file| keys.contains(&*file.key));
        let count = self.folders.len();
        self.folders
            .retain(|_, merged| merged.iter().all(is_intact));
        if self.folders.len() < count {
            self.needs_search = true;
        }

        let files = now.opener.files(&now.files)?;
        if self.needs_search {
            self.rewrite_other_folders(now, &files)?;
            self.needs_search = false;
        }

        let mut edit = Edit::default();
        for merged in self.folders.values().flatten() {
            edit.added.extend(merged.new.iter().cloned());
            edit.removed
                .extend(merged.old.iter().map(TableFile::stored));
        }

        // Files without rows go too, unless they keep the schema.
        let mut thorough = edit.clone();
        let empty = now
            .files
            .iter()
            .zip(&files)
            .filter(|(_, file)| file.rows() == 0);
        thorough.removed.extend(empty.map(|(own, _)| own.stored()));
        let has_empty_files = thorough.removed.len() > edit.removed.len();
        if has_empty_files
            && schema_at_risk(now, &thorough, self.keeper.declared.as_ref())?.is_none()
        {
            return Ok(thorough);
        }
        self.keeper.complete(now, &mut edit)?;
        Ok(edit)
    }

    /// `files` are those of the transaction, opened.
    fn rewrite_other_folders(&mut self, now: &Transaction, files: &[File]) -> Result<()> {
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for (own, file) in now.files.iter().zip(files) {
            let (folder, _) = split_key(&own.key);
            if file.rows() > 0 && !self.folders.contains_key(folder) {
                folders.entry(folder).or_default().push((own, file));
            }
        }
        let options = &now.staging.options;
        let mut jobs = Vec::new();
        for members in folders.values() {
            if options.writing.sort_by.is_empty() {
                jobs.extend(small_neighbours(members, options));
            } else {
                jobs.push(MergeJob::new(members));
            }
        }

        let rewrite = |job: &MergeJob| job.rewrite(now, self.keeper.declared.as_ref());
        let mut outcome = Ok(());
        let mut spoiled = Vec::new();
        for (job, merged) in now.staging.rewrite_each(jobs, |job| job.rows, rewrite)? {
            let folder = split_key(&job.members[0].key).0.to_owned();
            match merged {
                Ok(merged) => self.folders.entry(folder).or_default().push(merged),
                Err(lost) => {
                    spoiled.push(folder);
                    outcome = Err(lost);
                }
            }
        }
        for folder in spoiled {
            self.folders.remove(&folder);
        }
        outcome
    }
}

impl ChangeOptions {
    /// [`Dataset::optimize`] with these options, whose `writing` has the keys to sort by, and the columns to index.
    /// A file that lacks one of those indexes is rewritten, however large it is.
    pub fn optimize(self, table: &mut Dataset) -> Result<Changed> {
        let folder = TableFolder::of(table)?;
        // It says what is wrong with a key.
        Sorter::new(table.schema()?, &self.writing.sort_by, &self.writing)?;
        self.writing.check_index(&*table.schema()?)?;
        for name in &self.writing.index {
            let files = block_on(table.open_files())?;
            if !files.is_empty() && !files.iter().any(|file| stores(file, name)) {
                return Err(unstored_index(name));
            }
        }
        let mut optimizer = Optimizer {
            folders: HashMap::default(),
            needs_search: true,
            keeper: SchemaKeeper::new(folder.options.schema.clone()),
        };
        let changed = folder.begin(self)?.commit(|now| optimizer.plan(now))?;
        folder.show(table, changed)
    }
}

impl Dataset {
    /// Merges the small files of each partition, which keeps the rows in their order. With keys, it rewrites each
    /// partition sorted by them. It then shows the new files.
    pub fn optimize(&mut self, sort_by: &[SortKey]) -> Result<Changed> {
        let mut options = ChangeOptions::for_table(self);
        options.writing.sort_by = sort_by.into();
        options.optimize(self)
    }
}
