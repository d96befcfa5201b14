//! C's pointers as Rust's values. Each error names the argument.

use std::ffi::{CStr, c_char};
use std::slice;

use vortex_file::Result;
use vortex_file::array::{ensure, error};

pub(crate) fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| error!(Invalid, "{name} is NULL"))
}

/// # Safety
///
/// `text` is null, or ends in a zero byte and lives for `'a`.
pub(crate) unsafe fn optional_text<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>> {
    if text.is_null() {
        return Ok(None);
    }
    // SAFETY: it is not null, and the caller promises the rest.
    let bytes = unsafe { CStr::from_ptr(text) };
    match bytes.to_str() {
        Ok(text) => Ok(Some(text)),
        Err(_) => Err(error!(Invalid, "{name} is not UTF-8: {bytes:?}")),
    }
}

/// # Safety
///
/// As for [`optional_text`].
pub(crate) unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller promises the same.
    required(unsafe { optional_text(text, name) }?, name)
}

/// An array, which may be null if it is empty.
///
/// # Safety
///
/// `first` is null, or points to `count` items that live for `'a`.
pub(crate) unsafe fn items<'a, T>(first: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    ensure!(
        !first.is_null(),
        Invalid,
        "{name} is NULL, but its count is {count}"
    );
    // This is what a negative count becomes.
    ensure!(
        count <= isize::MAX as usize / size_of::<T>(),
        Invalid,
        "{name} cannot have {count} items"
    );
    // SAFETY: it is not null, and the caller promises the rest.
    Ok(unsafe { slice::from_raw_parts(first, count) })
}
