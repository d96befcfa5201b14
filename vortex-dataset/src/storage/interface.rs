//! What every kind of storage does. A key is a path below the folder, with `/` between its names.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use vortex_array::Result;
use vortex_file::Sink;

/// A name in a listing.
pub struct Entry {
    pub name: String,
    /// By the storage's own clock.
    pub modified: SystemTime,
}

/// Whether the process that [claimed](Storage::claim) a key still runs.
pub enum Liveness {
    Alive,
    Dead,
    /// This storage cannot tell.
    Unknown,
}

/// Where the bytes of a new data file go.
pub struct FileSink {
    sink: Box<dyn Sink + Send>,
    size: u64,
}

impl FileSink {
    pub fn new(sink: impl Sink + Send + 'static) -> Self {
        Self {
            sink: Box::new(sink),
            size: 0,
        }
    }

    /// The number of bytes so far.
    pub fn size(&self) -> u64 {
        self.size
    }
}

impl Write for FileSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.sink.write(bytes)?;
        self.size += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

impl Sink for FileSink {
    fn commit(&mut self) -> Result<()> {
        self.sink.commit()
    }
}

pub trait Storage: Send + Sync {
    /// Whether it is behind a network, where a request that seems to have failed may still take effect.
    fn is_remote(&self) -> bool;

    /// The local path or the URL of a key.
    fn path_of(&self, key: &str) -> PathBuf;

    /// What is in a folder, which has nothing if it is not there.
    fn list(&self, folder: &str) -> Result<Vec<Entry>>;

    /// All the bytes of a small file, if it is there.
    fn read(&self, key: &str) -> Result<Option<Vec<u8>>>;

    /// Makes a small file, whole and for good, unless it is there already. Says whether it did.
    fn create(&self, key: &str, bytes: Vec<u8>) -> Result<bool>;

    /// Makes an empty file under a key that no one else uses. While the result is kept, it counts as alive.
    fn claim(&self, key: &str) -> Result<Option<fs::File>>;

    /// Gives a claim the present time, and says whether it was still there.
    fn renew(&self, key: &str) -> Result<bool>;

    /// What is known of a claim that was made on this machine.
    fn liveness(&self, key: &str) -> Liveness;

    /// Starts a data file. It may not appear under its key until it is published.
    /// Where files have permissions, it has only those that all the files which it `replaces` have.
    fn start_file(&self, key: &str, replaces: &[String]) -> Result<FileSink>;

    /// For each pair of keys, makes the file that has the first a finished data file that is to have the second. It may
    /// also stay where it was.
    fn adopt(&self, moves: &[(String, String)]) -> Result<()>;

    /// Where a finished data file can be read until it is published.
    fn path_of_unpublished(&self, key: &str) -> PathBuf;

    /// Makes finished data files appear, and last through a power cut.
    fn publish(&self, keys: &[String]) -> Result<()>;

    /// Removes files for good, published or not. Those that are not there are passed over.
    fn remove(&self, keys: &[String]) -> Result<()>;
}
