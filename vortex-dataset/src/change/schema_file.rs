//! Keeping a table's schema when the rows or files that gave it go.
//!
//! The schema is merged from those of the files. If a change would leave it with fewer columns or narrower types, or
//! with no file at all, a file without rows is added that has the whole of it.

use arrow_schema::{Schema, SchemaRef};
use foldhash::HashSet;
use vortex_array::{ErrorKind, Result};

use super::staging::{Description, NewFile};
use super::table_files::{TableFile, agreed_metadata};
use super::transaction::{Edit, Transaction};
use crate::dataset::Dataset;
use crate::journal::StoredFile;
use crate::names::place_of;
use crate::pandas;

/// The files as one table, unless they need a declared schema for that.
fn inferred(now: &Transaction, files: &[TableFile]) -> Result<Option<Dataset>> {
    match now.opener.dataset(files, None) {
        Ok(table) => Ok(Some(table)),
        Err(error) if error.kind() == ErrorKind::Invalid => Ok(None),
        Err(error) => Err(error),
    }
}

fn has_all_of(after: &Schema, before: &Schema) -> bool {
    // pandas' notes on one file differ from those merged from several.
    let has_pair = |(key, value): (&String, &String)| match after.metadata().get(key) {
        Some(own) => own == value || key == pandas::KEY,
        None => false,
    };
    after.fields() == before.fields() && before.metadata().iter().all(has_pair)
}

/// The table as it is now, if it would lose some of its schema by `edit`.
pub fn schema_at_risk(
    now: &Transaction,
    edit: &Edit,
    declared: Option<&SchemaRef>,
) -> Result<Option<Dataset>> {
    if edit.removed.is_empty() {
        return Ok(None);
    }
    let removed: HashSet<_> = edit.removed.iter().map(|file| &file.key).collect();
    let mut files_after = now.files.clone();
    files_after.retain(|file| !removed.contains(&file.key));
    files_after.extend(now.staging.find_all(&edit.added)?);
    files_after.sort_by(|left, right| left.key.cmp(&right.key));

    let Some(before) = inferred(now, &now.files)? else {
        if !files_after.is_empty() {
            return Ok(None);
        }
        return now.opener.dataset(&now.files, declared.cloned()).map(Some);
    };
    if !files_after.is_empty()
        && let Some(after) = inferred(now, &files_after)?
        && has_all_of(&*after.schema()?, &*before.schema()?)
    {
        return Ok(None);
    }
    Ok(Some(before))
}

/// Adds a file without rows to a change's edit, if the table needs one to keep its schema.
pub struct SchemaKeeper {
    pub declared: Option<SchemaRef>,
    /// Files that were found to be safe to remove. Finding that opens every file, so it is not done again.
    safe_to_remove: HashSet<StoredFile>,
}

impl SchemaKeeper {
    pub fn new(declared: Option<SchemaRef>) -> Self {
        Self {
            declared,
            safe_to_remove: HashSet::default(),
        }
    }

    pub fn complete(&mut self, now: &Transaction, edit: &mut Edit) -> Result<()> {
        let removed: HashSet<_> = edit.removed.iter().cloned().collect();
        let leaves_files = removed.len() < now.files.len() + edit.added.len();
        if removed == self.safe_to_remove && leaves_files {
            return Ok(());
        }
        match schema_at_risk(now, edit, self.declared.as_ref())? {
            Some(table) => edit.added.push(write_schema_file(now, &table)?),
            None => self.safe_to_remove = removed,
        }
        Ok(())
    }
}

fn write_schema_file(now: &Transaction, table: &Dataset) -> Result<NewFile> {
    let description = Description {
        schema: table.schema()?,
        metadata: agreed_metadata(table)?,
        indexed: table.indexed_columns()?,
        replaces: Vec::new(),
    };
    // Beside the first file, which decides the order of the columns.
    let place = place_of(&now.files[0].key);
    let staging = &now.staging;
    let mut writer = staging.start(place, &description, staging.writing_for(0))?;
    writer.write(&table.table_schema().no_rows()?, 0)?;
    writer.finish()
}
