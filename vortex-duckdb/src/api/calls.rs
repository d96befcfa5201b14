//! Calls in both directions, and the errors, text and state that cross with them.

use std::error::Error as _;
use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, ptr, slice};

use libduckdb_sys::v2::{self as ffi, DUCKDB_V2_ERROR as Code};
use vortex_file::{Error, ErrorKind, Result};

/// Where a call leaves its error.
pub(super) type ErrorSlot = *mut ffi::duckdb_v2_error_info_handle;

/// Calls a function of the API, and adds its last argument, the error slot.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: see the documentation of `api`.
        $crate::api::calls::checked(|slot| unsafe {
            libduckdb_sys::v2::$function($($argument,)* slot)
        })
    };
}

/// `call!` for a function that writes its result through the argument before the error slot.
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: see the documentation of `api`. Each such function writes its result unless it fails.
        unsafe {
            $crate::api::calls::result_of(|out, slot| libduckdb_sys::v2::$function($($argument,)* out, slot))
        }
    };
}

/// Declares a type that owns a handle.
macro_rules! owned_handle {
    ($(#[$doc:meta])* $visibility:vis $name:ident($handle:ident), $destroy:ident) => {
        $(#[$doc])*
        $visibility struct $name(pub(super) libduckdb_sys::v2::$handle);

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: the handle is this value's own.
                unsafe { libduckdb_sys::v2::$destroy(&mut self.0) };
            }
        }
    };
}

/// An error of one of DuckDB's classes, which it keeps on its way through our code.
#[derive(Debug)]
struct ClassedError {
    code: Code,
    message: String,
}

impl fmt::Display for ClassedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ClassedError {}

fn classed(code: Code, message: String) -> Error {
    Error::wrap(ErrorKind::External, ClassedError { code, message })
}

/// What DuckDB calls a "Permission Error".
pub fn permission_error(message: String) -> Error {
    classed(Code::DUCKDB_V2_ERROR_CONFIGURATION_PERMISSION, message)
}

pub fn is_permission_error(error: &Error) -> bool {
    code_of(error) == Code::DUCKDB_V2_ERROR_CONFIGURATION_PERMISSION
}

fn code_of(error: &Error) -> Code {
    if let Some(ClassedError { code, .. }) = error.source().and_then(|source| source.downcast_ref())
    {
        // These two would make the whole database unusable.
        let is_fatal = matches!(
            code,
            Code::DUCKDB_V2_ERROR_RUNTIME_INTERNAL | Code::DUCKDB_V2_ERROR_RUNTIME_FATAL
        );
        if !is_fatal {
            return *code;
        }
    }
    match error.kind() {
        ErrorKind::Io(_) | ErrorKind::Corrupt => Code::DUCKDB_V2_ERROR_IO_GENERAL,
        ErrorKind::Unsupported => Code::DUCKDB_V2_ERROR_QUERY_NOT_IMPLEMENTED,
        _ => Code::DUCKDB_V2_ERROR_INPUT_INVALID,
    }
}

/// The outcome of a call to DuckDB.
pub(super) fn checked(call: impl FnOnce(ErrorSlot) -> Code) -> Result<()> {
    let mut info = ptr::null_mut();
    let code = call(&mut info);
    if code == Code::DUCKDB_V2_ERROR_NONE {
        return Ok(());
    }
    let mut text = ffi::duckdb_v2_str::default();
    // SAFETY: these take a null handle too, and the text is copied before its owner is destroyed.
    unsafe {
        // The raw text lacks the name of the class, which DuckDB adds again.
        ffi::duckdb_v2_error_info_get_raw_text(info, &mut text);
        if text.len == 0 {
            ffi::duckdb_v2_error_info_get_text(info, &mut text);
        }
        let message = copy_text(text);
        ffi::duckdb_v2_error_info_destroy(&mut info);
        Err(classed(code, message))
    }
}

/// # Safety
///
/// If `call` succeeds, it must have written to its first argument.
pub(super) unsafe fn result_of<T>(call: impl FnOnce(*mut T, ErrorSlot) -> Code) -> Result<T> {
    let mut result = MaybeUninit::uninit();
    checked(|slot| call(result.as_mut_ptr(), slot))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { result.assume_init() })
}

/// Does the work of a callback. An error or a panic goes into `slot`, which DuckDB has passed to the callback.
pub(super) fn answer(slot: ErrorSlot, work: impl FnOnce() -> Result<()>) {
    let error = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return,
        Ok(Err(error)) => error,
        Err(panic) => {
            let owned = panic.downcast_ref::<String>().map(String::as_str);
            let cause = owned.or(panic.downcast_ref::<&str>().copied());
            Error::new(ErrorKind::Invalid, cause.unwrap_or("a panic"))
                .context("a bug in the Vortex extension")
        }
    };
    // SAFETY: a callback's slot holds a live handle, and DuckDB copies the text.
    unsafe {
        ffi::duckdb_v2_error_info_set_code(*slot, code_of(&error));
        ffi::duckdb_v2_error_info_set_text(*slot, &(&error.to_string()).into());
    }
}

/// # Safety
///
/// Whatever lent `bytes` must still be there.
pub(super) unsafe fn copy_bytes(bytes: ffi::duckdb_v2_str) -> Vec<u8> {
    if bytes.len == 0 {
        return Vec::new();
    }
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(bytes.ptr.cast(), bytes.len as usize) }.to_vec()
}

/// # Safety
///
/// Whatever lent `text` must still be there.
pub(super) unsafe fn copy_text(text: ffi::duckdb_v2_str) -> String {
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(&unsafe { copy_bytes(text) }).into_owned()
}

/// The text from a call that fills a buffer of some capacity, and gives the length that it needs.
pub(super) fn written_text(write: impl Fn(*mut c_char, u64) -> Result<u64>) -> Result<String> {
    let len = write(ptr::null_mut(), 0)?;
    // DuckDB ends it with a zero.
    let mut text = vec![0u8; len as usize + 1];
    write(text.as_mut_ptr().cast(), len + 1)?;
    Ok(String::from_utf8_lossy(&text[..len as usize]).into_owned())
}

/// `state`, for DuckDB to keep, to pass to later callbacks, and at last to drop on any thread.
pub(super) fn hand_over<T: Send>(state: T) -> ffi::duckdb_v2_opaque {
    unsafe extern "C" fn destroy<T>(state: *mut c_void) {
        // SAFETY: it is the box from below, and DuckDB destroys it once.
        let state = unsafe { Box::from_raw(state.cast::<T>()) };
        // There is no one to report a panic to.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(state)));
    }
    ffi::duckdb_v2_opaque {
        ptr: Box::into_raw(Box::new(state)).cast(),
        destroy: Some(destroy::<T>),
        equals: None,
    }
}

/// # Safety
///
/// `state` must be what [`hand_over`] made of a `T`, as DuckDB has passed it to the current callback. The reference
/// must not outlive that.
pub(super) unsafe fn borrow_back<'a, T: Sync>(state: *mut c_void) -> &'a T {
    // SAFETY: the caller's promise.
    unsafe { &*state.cast() }
}
