//! Copies of many inputs in one temporary file, since a process may keep only about a thousand files open.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// The bytes of one input, for [`TextInput::from_copy`](crate::TextInput::from_copy). They are added through [`Write`].
#[derive(Clone)]
pub struct TemporaryCopy {
    file: Arc<Mutex<File>>,
    /// Where its bytes are. Several copies may be written in turns.
    extents: Vec<Range<u64>>,
}

impl TemporaryCopy {
    /// So many empty copies, which share a file.
    pub fn several(count: usize) -> io::Result<Vec<Self>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let empty = Self {
            file: Arc::new(tempfile::tempfile()?.into()),
            extents: Vec::new(),
        };
        Ok(vec![empty; count])
    }

    pub(crate) fn reader(&self) -> impl Read + Send + use<> {
        let mut rest = self.clone();
        rest.extents.reverse();
        CopyReader(rest)
    }
}

impl Write for TemporaryCopy {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0))?;
        let count = file.write(bytes)?;
        let end = start + count as u64;
        match self.extents.last_mut() {
            Some(last) if last.end == start => last.end = end,
            _ if count > 0 => self.extents.push(start..end),
            _ => {}
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The extents that are still to be read, with the next one last.
struct CopyReader(TemporaryCopy);

impl Read for CopyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let TemporaryCopy { file, extents } = &mut self.0;
        let Some(extent) = extents.last_mut() else {
            return Ok(0);
        };
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(extent.start))?;
        let count = (&*file).take(extent.end - extent.start).read(buffer)?;
        extent.start += count as u64;
        extents.pop_if(|extent| extent.is_empty());
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_that_are_written_in_turns_stay_apart() {
        let mut copies = TemporaryCopy::several(3).unwrap();
        for (copy, text) in [(0, "ab"), (1, ""), (1, "xy"), (1, "z"), (0, ""), (0, "c")] {
            assert_eq!(copies[copy].write(text.as_bytes()).unwrap(), text.len());
        }
        let texts = copies
            .iter()
            .map(|copy| io::read_to_string(copy.reader()).unwrap());
        assert_eq!(Vec::from_iter(texts), ["abc", "xyz", ""]);
    }
}
