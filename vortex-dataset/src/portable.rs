//! A dataset as bytes, from which another process reads the same versions of the same files.

use std::path::PathBuf;
use std::sync::Arc;

use prost::Message;
use vortex_array::{DType, Result, ensure, error};
use vortex_file::{FileEntry, OpenOptions, Scannable, Version};

use crate::data_file::DataFile;
use crate::dataset::{Dataset, Home};
use crate::table_schema::TableSchema;

#[derive(Message)]
struct DatasetMessage {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(bytes = "vec", tag = "2")]
    dtype: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    hints: Vec<u8>,
    #[prost(message, repeated, tag = "4")]
    files: Vec<FileMessage>,
    #[prost(string, optional, tag = "5")]
    folder: Option<String>,
    #[prost(bool, tag = "6")]
    has_declared_schema: bool,
}

#[derive(Message)]
struct FileMessage {
    #[prost(string, tag = "1")]
    path: String,
    #[prost(uint64, tag = "2")]
    size: u64,
    /// A 128-bit integer, little-endian.
    #[prost(bytes = "vec", tag = "3")]
    modified: Vec<u8>,
    #[prost(string, optional, tag = "4")]
    tag: Option<String>,
    #[prost(message, repeated, tag = "5")]
    partition: Vec<PartitionMessage>,
}

#[derive(Message)]
struct PartitionMessage {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, optional, tag = "2")]
    value: Option<String>,
}

impl FileMessage {
    fn of(file: &DataFile) -> Result<Self> {
        let Some(path) = file.entry.path().to_str() else {
            return Err(error!(
                Invalid,
                "{}: the path is not UTF-8",
                file.entry.name()
            ));
        };
        ensure!(
            file.entry.has_address(),
            Unsupported,
            "{path}: it has no path or URL, by which another process could find it"
        );
        let version = file.entry.version().clone();
        let pairs = file.partition.iter().cloned();
        Ok(Self {
            path: path.into(),
            size: version.size,
            modified: version.modified.to_le_bytes().into(),
            tag: version.tag,
            partition: pairs
                .map(|(key, value)| PartitionMessage { key, value })
                .collect(),
        })
    }

    fn restore(self, options: &OpenOptions) -> Result<DataFile> {
        let Ok(modified) = self.modified.try_into() else {
            return Err(error!(Invalid, "a dataset's file has no time"));
        };
        let version = Version {
            size: self.size,
            modified: i128::from_le_bytes(modified),
            tag: self.tag,
        };
        let pairs = self.partition.into_iter();
        Ok(DataFile {
            entry: FileEntry::restore(PathBuf::from(self.path), version, &options.session)?,
            partition: pairs.map(|pair| (pair.key, pair.value)).collect(),
        })
    }
}

impl Dataset {
    /// Its schema, and the paths and versions of its files. It has no credentials but those in its URLs.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let schema = self.table_schema();
        let files = self.data_files().iter().map(FileMessage::of);
        let home = self.home();
        let message = DatasetMessage {
            name: self.name().into(),
            dtype: schema.dtype.to_flatbuffer()?,
            hints: schema.hints.clone(),
            files: files.collect::<Result<_>>()?,
            folder: home.and_then(|home| home.folder.to_str()).map(String::from),
            has_declared_schema: home.is_some_and(|home| home.has_declared_schema),
        };
        Ok(message.encode_to_vec())
    }

    /// The dataset that gave these [bytes](Dataset::to_bytes). Its files are opened as scans need them.
    pub fn from_bytes(bytes: &[u8], options: OpenOptions) -> Result<Self> {
        let message = DatasetMessage::decode(bytes)
            .map_err(|cause| error!(Invalid, "these bytes are no dataset: {cause}"))?;
        let dtype = DType::from_flatbuffer(&message.dtype)?;
        let schema = TableSchema::from_parts(dtype, message.hints, options.registry.clone())?;
        let files = message.files.into_iter().map(|file| file.restore(&options));
        let files = files.collect::<Result<_>>()?;
        let home = message.folder.map(|folder| Home {
            folder: folder.into(),
            has_declared_schema: message.has_declared_schema,
        });
        let dataset = Self::new(
            &message.name,
            Arc::new(schema),
            files,
            [].into_iter(),
            options,
        )?;
        Ok(dataset.at_home(home))
    }
}
