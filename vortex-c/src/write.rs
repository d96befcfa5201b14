//! Writing a file.

use std::ffi::c_char;
use std::mem::{self, MaybeUninit};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use vortex_file::array::ensure;
use vortex_file::{WriteOptions, check_extension};

use crate::arguments::{required, text};
use crate::import::ImportedStream;
use crate::status::{Status, report};

/// A flag of `vtx_write`: make the smallest file, which takes longer to read.
pub const VTX_WRITE_COMPACT: u32 = 1;

/// Writes all of `stream` as one file, local or at a URL. The file appears, or replaces the old one, whole or not at
/// all. `flags` is 0 or `VTX_WRITE_COMPACT`. The extension of another format, such as `.parquet`, is refused.
///
/// The call takes the stream over and releases it, even if it fails. It calls the stream only on the caller's thread,
/// but any thread may release the arrays: after a failure, even when the call has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtx_write(
    path: *const c_char,
    stream: Option<&mut FFI_ArrowArrayStream>,
    flags: u32,
    message: Option<&mut MaybeUninit<*mut c_char>>,
) -> Status {
    report(message, || {
        // This comes first, so that every other failure releases the stream.
        let stream = mem::replace(required(stream, "stream")?, FFI_ArrowArrayStream::empty());
        // SAFETY: the caller passes a string or null.
        let path = unsafe { text(path, "path") }?;
        check_extension(path.as_ref())?;
        let unknown_flags = flags & !VTX_WRITE_COMPACT;
        ensure!(
            unknown_flags == 0,
            Invalid,
            "unknown flags: {unknown_flags:#x}"
        );

        // SAFETY: the caller passes a stream that follows the interface.
        let mut batches = unsafe { ImportedStream::try_new(stream) }?;
        let options = WriteOptions::compact(flags & VTX_WRITE_COMPACT != 0);
        let mut writer = options.create(path, batches.schema())?;
        while let Some(batch) = batches.next_batch()? {
            writer.write(&batch)?;
        }
        writer.finish()?;
        Ok(())
    })
}
