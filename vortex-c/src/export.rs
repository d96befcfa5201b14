//! Our batches, as an `ArrowArrayStream`.
//!
//! arrow-rs has such a stream, but a panic in its callbacks ends the process, and it has one code for all our errors.

use std::ffi::{c_char, c_int};
use std::ptr;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::SchemaRef;
use vortex_file::Result;
use vortex_file::array::arrow::to_c_schema;

use crate::arguments::required;
use crate::status::{Failure, Status, drop_guarded, guarded};

/// The `private_data` of a stream.
struct ExportedStream {
    schema: SchemaRef,
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
    /// Every later call gives it again, so that a stream that has failed never seems to be complete.
    failure: Option<Failure>,
}

pub(crate) fn export_stream(
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
) -> FFI_ArrowArrayStream {
    let exported = ExportedStream {
        schema,
        batches: Box::new(batches),
        failure: None,
    };
    FFI_ArrowArrayStream {
        get_schema: Some(get_schema),
        get_next: Some(get_next),
        get_last_error: Some(get_last_error),
        release: Some(release),
        private_data: Box::into_raw(Box::new(exported)).cast(),
    }
}

impl ExportedStream {
    /// # Safety
    ///
    /// `stream` is null or came from [`export_stream`], and nothing else uses it for `'a`.
    unsafe fn of<'a>(stream: *mut FFI_ArrowArrayStream) -> Option<&'a mut Self> {
        // SAFETY: the data is ours until `release`, which leaves a null pointer in its place.
        unsafe { stream.as_ref()?.private_data.cast::<Self>().as_mut() }
    }

    fn export_schema(&mut self) -> Result<FFI_ArrowSchema> {
        to_c_schema(&self.schema)
    }

    fn export_next(&mut self) -> Result<FFI_ArrowArray> {
        match self.batches.next().transpose()? {
            Some(batch) => Ok(FFI_ArrowArray::new(&StructArray::from(batch).into_data())),
            // A released array marks the end.
            None => Ok(FFI_ArrowArray::empty()),
        }
    }
}

/// The interface's codes are those of `errno`.
fn errno(status: Status) -> c_int {
    match status {
        Status::Ok => 0,
        Status::Invalid => libc::EINVAL,
        Status::NotFound => libc::ENOENT,
        Status::Io | Status::Input => libc::EIO,
        Status::Corrupt => libc::EBADMSG,
        Status::Unsupported => libc::ENOSYS,
        Status::OutOfBounds => libc::ERANGE,
        Status::Limit => libc::ENOMEM,
        Status::Internal => libc::ENOTRECOVERABLE,
    }
}

/// The body of a callback that fills `out`.
///
/// # Safety
///
/// `stream` is as for [`ExportedStream::of`], and `out` is null or can be written.
unsafe fn answer<T>(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut T,
    export: fn(&mut ExportedStream) -> Result<T>,
) -> c_int {
    // SAFETY: the caller promises the same.
    let Some(exported) = (unsafe { ExportedStream::of(stream) }) else {
        return errno(Status::Invalid);
    };
    if exported.failure.is_none() {
        let outcome = guarded(|| {
            let out = required(ptr::NonNull::new(out), "out")?;
            let value = export(exported)?;
            // SAFETY: it can be written. What it holds now is not ours to drop.
            unsafe { out.write(value) };
            Ok(())
        });
        exported.failure = outcome.err();
    }
    match &exported.failure {
        Some(failure) => errno(failure.status),
        None => 0,
    }
}

unsafe extern "C" fn get_schema(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut FFI_ArrowSchema,
) -> c_int {
    // SAFETY: by the interface, the consumer passes this stream and room for a schema.
    unsafe { answer(stream, out, ExportedStream::export_schema) }
}

unsafe extern "C" fn get_next(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut FFI_ArrowArray,
) -> c_int {
    // SAFETY: by the interface, the consumer passes this stream and room for an array.
    unsafe { answer(stream, out, ExportedStream::export_next) }
}

unsafe extern "C" fn get_last_error(stream: *mut FFI_ArrowArrayStream) -> *const c_char {
    // SAFETY: by the interface, the consumer passes this stream.
    let exported = unsafe { ExportedStream::of(stream) };
    match exported.and_then(|exported| exported.failure.as_ref()) {
        Some(failure) => failure.message.as_ptr(),
        None => ptr::null(),
    }
}

unsafe extern "C" fn release(stream: *mut FFI_ArrowArrayStream) {
    // SAFETY: by the interface, the consumer passes this stream, whose data `export_stream` has boxed. The struct is
    // overwritten and not dropped, since that would call this function again.
    unsafe {
        if let Some(exported) = ExportedStream::of(stream) {
            drop_guarded(Box::from_raw(exported));
            stream.write(FFI_ArrowArrayStream::empty());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;
    use std::sync::Arc;

    use arrow_schema::Schema;

    use super::*;

    /// It panics when it is read, and when it is dropped.
    struct Broken;

    impl Iterator for Broken {
        type Item = Result<RecordBatch>;

        fn next(&mut self) -> Option<Self::Item> {
            panic!("while reading")
        }
    }

    impl Drop for Broken {
        fn drop(&mut self) {
            panic!("while dropping")
        }
    }

    #[test]
    fn no_panic_leaves_a_callback() {
        let mut stream = export_stream(Arc::new(Schema::empty()), Broken);
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: the stream is live until it is released, and so is its message.
        unsafe {
            assert_eq!(get_next(&mut stream, &mut array), libc::ENOTRECOVERABLE);
            let message = CStr::from_ptr(get_last_error(&mut stream));
            assert_eq!(message, c"internal error: while reading");
            release(&mut stream);
        }
        assert!(stream.release.is_none());
    }
}
