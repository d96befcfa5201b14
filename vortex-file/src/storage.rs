//! Where a file's bytes are.

use std::io;
use std::ops::Range;

use arrow_buffer::Buffer;
use vortex_array::{Result, error};
use vortex_buffer::BufferMut;

pub enum Storage {
    /// Read by position and never mapped, so that a file that shrinks gives an error and not a signal.
    Local(std::fs::File),
    Memory(Buffer),
    #[cfg(feature = "object_store")]
    Remote(crate::remote::Object),
}

impl Storage {
    /// The bytes in `range`, which is within the file. A remote object is waited for.
    pub fn read(&self, range: Range<u64>) -> Result<Buffer> {
        let len = (range.end - range.start) as usize;
        match self {
            Self::Local(file) => {
                let mut bytes = BufferMut::<u8>::new(len)?;
                read_at(file, &mut bytes, range.start).map_err(|cause| match cause.kind() {
                    io::ErrorKind::UnexpectedEof => {
                        error!(Corrupt, "the file was cut short while it was open")
                    }
                    _ => cause.into(),
                })?;
                Ok(bytes.freeze())
            }
            Self::Memory(bytes) => Ok(bytes.slice_with_length(range.start as usize, len)),
            #[cfg(feature = "object_store")]
            Self::Remote(object) => crate::remote::wait(object.clone().read(range)),
        }
    }
}

#[cfg(unix)]
fn read_at(file: &std::fs::File, out: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, offset)
}

#[cfg(windows)]
fn read_at(file: &std::fs::File, out: &mut [u8], offset: u64) -> io::Result<()> {
    let mut done = 0;
    while done < out.len() {
        match std::os::windows::fs::FileExt::seek_read(
            file,
            &mut out[done..],
            offset + done as u64,
        )? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => done += read,
        }
    }
    Ok(())
}
