//! One file of a dataset, and what its folders say of it.

use percent_encoding::percent_decode_str;
use vortex_file::FileEntry;

/// What Hive calls the folder of the rows whose value is null.
pub const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// A file of a [`Dataset`](crate::Dataset).
#[derive(Clone, Debug)]
pub struct DataFile {
    /// Where it is, and which version.
    pub entry: FileEntry,
    /// The columns that its folders stand for, each with the value of all its rows as text, or null.
    pub partition: Vec<(String, Option<String>)>,
}

/// A name that is not UTF-8 once its escapes are undone is taken to have none.
fn unescape(text: &str) -> String {
    match percent_decode_str(text).decode_utf8() {
        Ok(plain) => plain.into_owned(),
        Err(_) => text.to_owned(),
    }
}

/// What these `folders`, the outermost first, say of the rows in them.
pub fn partition_of<'a>(
    folders: impl IntoIterator<Item = &'a str>,
) -> Vec<(String, Option<String>)> {
    let mut partition: Vec<(String, Option<String>)> = Vec::new();
    for folder in folders {
        if let Some((key, value)) = folder.split_once('=')
            && !key.is_empty()
        {
            let key = unescape(key);
            partition.retain(|(known, _)| *known != key);
            partition.push((key, (value != NULL_PARTITION).then(|| unescape(value))));
        }
    }
    partition
}

impl DataFile {
    /// The file that lies in these `folders` of its table, the outermost first. Those named like `year=2026` give it
    /// its partition, and where two have one key, the inner one counts.
    pub fn new<'a>(entry: FileEntry, folders: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            entry,
            partition: partition_of(folders),
        }
    }

    /// Its value for a column, if its folders give one.
    pub fn partition_value(&self, column: &str) -> Option<Option<&str>> {
        let (_, value) = self.partition.iter().find(|(key, _)| key == column)?;
        Some(value.as_deref())
    }
}
