//! Taking rows out of a table's files, which is most of a delete and half of an upsert.

use arrow_buffer::BooleanBufferBuilder;
use foldhash::{HashMap, HashSet};
use vortex_array::Result;
use vortex_file::{File, Scan, block_on};

use super::staging::{Description, NewFile};
use super::table_files::{TableFile, paths_of};
use super::transaction::{Edit, Transaction};
use crate::dataset::Dataset;
use crate::journal::StoredFile;
use crate::names::place_of;

/// The rows that a scan found in one file.
struct Hits<'a> {
    old: &'a TableFile,
    file: &'a File,
    /// A bit for each row, up to the last that was found.
    found: BooleanBufferBuilder,
    count: usize,
}

/// What becomes of a file that loses rows.
struct Replacement {
    old: StoredFile,
    rows_removed: usize,
    /// There is none if it loses them all.
    new: Option<NewFile>,
}

/// The work on each file so far. It holds for as long as that file is in the table.
#[derive(Default)]
pub struct Rewrites {
    /// The keys of the files that have been searched.
    searched: HashSet<String>,
    replacements: HashMap<String, Replacement>,
}

impl Rewrites {
    /// Forgets the files that are not among `files` any more, and says whether any had rows to lose.
    pub fn forget_all_but(&mut self, files: &[TableFile]) -> bool {
        let keys = paths_of(files);
        let count = self.replacements.len();
        self.replacements.retain(|key, _| keys.contains(&**key));
        self.replacements.len() < count
    }

    /// Rewrites the files that have not been searched yet, without the rows that `choose` leaves in a scan of them.
    /// They are seen through the schema of `table`.
    pub fn remove_rows(
        &mut self,
        transaction: &Transaction,
        table: &Dataset,
        choose: impl FnOnce(Scan) -> Scan,
    ) -> Result<()> {
        let mut unsearched = transaction.files.clone();
        unsearched.retain(|file| !self.searched.contains(&file.key));
        let opened = transaction.opener.like(table, &unsearched)?;
        let mut hits = Vec::new();
        for (old, file) in unsearched.iter().zip(block_on(opened.open_files())?) {
            hits.push(Hits {
                old,
                file,
                found: BooleanBufferBuilder::new(0),
                count: 0,
            });
        }

        let staging = transaction.staging.clone();
        let scan = opened.scan().interrupt(move || staging.check());
        note_hits(choose(scan), &mut hits)?;
        let (hits, misses): (Vec<_>, Vec<_>) = hits.into_iter().partition(|hits| hits.count > 0);
        self.searched
            .extend(misses.iter().map(|miss| miss.old.key.clone()));

        let rewrite = |hits: &Hits| rewrite(transaction, hits);
        let mut outcome = Ok(());
        for (hits, replacement) in
            transaction
                .staging
                .rewrite_each(hits, |hits| hits.file.rows(), rewrite)?
        {
            match replacement {
                Ok(replacement) => {
                    self.searched.insert(hits.old.key.clone());
                    self.replacements.insert(hits.old.key.clone(), replacement);
                }
                Err(lost) => outcome = Err(lost),
            }
        }
        outcome
    }

    pub fn edit(&self) -> Edit {
        let mut edit = Edit::default();
        for replacement in self.replacements.values() {
            edit.added.extend(replacement.new.clone());
            edit.removed.push(replacement.old.clone());
            edit.rows_removed += replacement.rows_removed;
        }
        edit
    }
}

/// `hits` has an entry for each file of the scan, in order.
fn note_hits(scan: Scan, hits: &mut [Hits]) -> Result<()> {
    let mut starts = vec![0];
    for own in hits.iter() {
        starts.push(starts[starts.len() - 1] + own.file.rows());
    }
    for rows in scan.positions()? {
        let mut rows = rows?;
        while !rows.is_empty() {
            let first = rows.selection().get(0);
            let file = starts.partition_point(|&start| start <= first) - 1;
            let inside = rows.within(starts[file]..starts[file + 1]);
            let Hits { found, count, .. } = &mut hits[file];
            for (span, stretch) in inside.selection().clusters(1) {
                let start = stretch.get(0);
                found.append_n(start - found.len(), false);
                found.append_n(span.len(), true);
            }
            *count += inside.len();
            rows = rows.slice(inside.len()..rows.len());
        }
    }
    Ok(())
}

fn rewrite(transaction: &Transaction, hits: &Hits) -> Result<Replacement> {
    let file = hits.file;
    let mut new = None;
    if hits.count < file.rows() {
        let staging = &transaction.staging;
        let description = Description {
            schema: file.schema()?,
            metadata: file.metadata().clone(),
            indexed: file.indexed_columns(),
            replaces: vec![hits.old.key.clone()],
        };
        let writing = staging.writing_for(file.rows());
        let mut writer = staging.start(place_of(&hits.old.key), &description, writing)?;
        let without: Vec<_> = hits.found.finish_cloned().set_indices().collect();
        writer.copy(file, &without)?;
        new = Some(writer.finish()?);
    }
    Ok(Replacement {
        old: hits.old.stored(),
        rows_removed: hits.count,
        new,
    })
}
