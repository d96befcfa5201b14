//! Opening a dataset.

use std::path::Path;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use vortex_array::{Result, ensure};
use vortex_file::{FileEntry, OpenOptions, Scannable, display_name, wait_for};

use crate::data_file::DataFile;
use crate::dataset::{Dataset, Home};
use crate::errors::is_not_found;
use crate::infer::{infer_schema, prefer_stored_columns};
use crate::listing::Listing;
use crate::table_schema::TableSchema;

/// A change may remove a file between the listing and its opening. The table is then listed again.
const MOST_LISTINGS: usize = 16;
const NO_SOURCES: &str = "a dataset needs at least one file";

/// How to open a [`Dataset`].
#[derive(Clone, Debug, Default)]
pub struct DatasetOptions {
    /// How its files are opened, and in which session.
    pub opening: OpenOptions,
    /// The table's schema, partition columns included. Without one, those of all the files are merged.
    ///
    /// With one, a file is opened only once a scan needs it. Its columns are cast where that changes no value, to and
    /// from text too. Those that it lacks are null, and those that the schema lacks are left out.
    pub schema: Option<SchemaRef>,
}

fn name_of_several(first: &Path, count: usize) -> String {
    match count {
        1 => display_name(first),
        _ => format!("{} and {} more", display_name(first), count - 1),
    }
}

impl DatasetOptions {
    /// The files of these sources in turn. Each is a file, a folder or a glob, local or at a URL.
    pub fn open(&self, sources: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Dataset> {
        self.open_if(sources, |_| Ok(()))
    }

    /// [`DatasetOptions::open`] for a host that restricts access. It fails if `check` does for any file that is found,
    /// before it opens one.
    pub fn open_if(
        &self,
        sources: impl IntoIterator<Item = impl AsRef<Path>>,
        check: impl Fn(&Path) -> Result<()>,
    ) -> Result<Dataset> {
        let sources: Vec<_> = sources
            .into_iter()
            .map(|own| own.as_ref().to_owned())
            .collect();
        ensure!(!sources.is_empty(), Invalid, "{NO_SOURCES}");
        let name = name_of_several(&sources[0], sources.len());
        let session = &self.opening.session;
        let mut listings_left = MOST_LISTINGS;
        loop {
            let listings = session.parallel_map(&sources, |source| Listing::of(source, session));
            let listings: Vec<_> = listings.collect::<Result<_>>()?;
            let home = self.home_of(&listings);
            listings_left -= 1;
            let files = Listing::into_files(listings);
            for file in &files {
                check(file.entry.path())?;
            }
            match wait_for(self.open_files(&name, files)) {
                Err(error) if is_not_found(&error) && listings_left > 0 => {}
                opened => return Ok(opened?.at_home(home)),
            }
        }
    }

    /// Just these files, such as [bytes of the caller's own](FileEntry::given). They have no partitions.
    pub fn open_entries(&self, entries: Vec<FileEntry>) -> Result<Dataset> {
        ensure!(!entries.is_empty(), Invalid, "{NO_SOURCES}");
        let name = name_of_several(entries[0].path(), entries.len());
        let files = entries.into_iter().map(|entry| DataFile::new(entry, []));
        wait_for(self.open_files(&name, files.collect()))
    }

    fn home_of(&self, listings: &[Listing]) -> Option<Home> {
        let [only] = listings else {
            return None;
        };
        Some(Home {
            folder: only.whole_folder()?.into(),
            has_declared_schema: self.schema.is_some(),
        })
    }

    /// Files that are listed already. Errors call the dataset `name`.
    pub async fn open_files(&self, name: &str, mut files: Vec<DataFile>) -> Result<Dataset> {
        let registry = &self.opening.registry;
        let mut opened = Vec::new();
        let schema = match &self.schema {
            Some(schema) => TableSchema::new(schema, &[], registry)?,
            None => {
                let entries: Vec<_> = files.iter().map(|file| &file.entry).collect();
                opened = self.opening.open_entries(&entries).await?;
                infer_schema(&mut files, &opened, registry)?
            }
        };
        let opened = opened.into_iter().map(Some);
        Dataset::new(name, Arc::new(schema), files, opened, self.opening.clone())
    }

    /// A `dataset` that these options opened, with the `files` that a new listing has found. It keeps its schema, and
    /// is the very same if they are.
    pub async fn reopen(&self, dataset: &Dataset, mut files: Vec<DataFile>) -> Result<Dataset> {
        let known = dataset.data_files();
        let is_unchanged = |(old, new): (&DataFile, &DataFile)| old.entry.is_same_as(&new.entry);
        if known.len() == files.len() && known.iter().zip(&files).all(is_unchanged) {
            return Ok(dataset.clone());
        }
        let mut opened = Vec::new();
        if self.schema.is_none() {
            let entries: Vec<_> = files.iter().map(|file| &file.entry).collect();
            opened = self.opening.open_entries(&entries).await?;
            prefer_stored_columns(&mut files, &opened)?;
        }
        let schema = dataset.table_schema().clone();
        let opened = opened.into_iter().map(Some);
        Dataset::new(dataset.name(), schema, files, opened, self.opening.clone())
    }
}

impl Dataset {
    /// Opens a file, a folder or a glob, local or at a URL. [`DatasetOptions`] has other ways.
    pub fn open(source: impl AsRef<Path>) -> Result<Self> {
        DatasetOptions::default().open([source])
    }
}
