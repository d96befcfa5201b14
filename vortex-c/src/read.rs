//! Opening a table, and the questions that it answers.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use vortex_dataset::{Dataset, open_if_one_file};
use vortex_file::array::arrow::to_c_schema;
use vortex_file::array::error;
use vortex_file::{Expr, OpenOptions, Result, Scan, Scannable};

use crate::arguments::{items, optional_text, required, text};
use crate::export::export_stream;
use crate::status::{Status, drop_guarded, report};

/// An open file, or many files as one table. Any number of threads may use it at once.
pub struct TableHandle(Arc<dyn Scannable>);

/// Opens a file, a folder or a glob, local or at a URL. Close `*table` with `vtx_close`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtx_open(
    source: *const c_char,
    table: Option<&mut MaybeUninit<*mut TableHandle>>,
    message: Option<&mut MaybeUninit<*mut c_char>>,
) -> Status {
    report(message, || {
        let table = required(table, "table")?.write(ptr::null_mut());
        // SAFETY: the caller passes a string or null.
        let source = Path::new(unsafe { text(source, "source") }?);
        let opened: Arc<dyn Scannable> = match open_if_one_file(source, &OpenOptions::default())? {
            Some(file) => Arc::new(file),
            None => Arc::new(Dataset::open(source)?),
        };
        *table = Box::into_raw(Box::new(TableHandle(opened)));
        Ok(())
    })
}

/// Closes a table, once no other call is using it. Its streams go on working. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn vtx_close(table: Option<Box<TableHandle>>) {
    drop_guarded(table);
}

/// The table's schema: a struct with a child for each column. The caller releases `*schema`.
#[unsafe(no_mangle)]
pub extern "C" fn vtx_schema(
    table: Option<&TableHandle>,
    schema: Option<&mut MaybeUninit<FFI_ArrowSchema>>,
    message: Option<&mut MaybeUninit<*mut c_char>>,
) -> Status {
    report(message, || {
        let schema = required(schema, "schema")?.write(FFI_ArrowSchema::empty());
        *schema = to_c_schema(whole_scan(table)?.schema()?.as_ref())?;
        Ok(())
    })
}

/// Counts the rows that pass `filter`, a SQL condition such as "delay > 60". With NULL, it counts all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtx_count_rows(
    table: Option<&TableHandle>,
    filter: *const c_char,
    count: Option<&mut MaybeUninit<u64>>,
    message: Option<&mut MaybeUninit<*mut c_char>>,
) -> Status {
    report(message, || {
        let count = required(count, "count")?.write(0);
        // SAFETY: the caller passes a string or null.
        let scan = unsafe { with_filter(whole_scan(table)?, filter) }?;
        *count = scan.count()? as u64;
        Ok(())
    })
}

/// Starts to read the rows that pass `filter`, in the table's order. The caller releases `*stream`.
///
/// `columns` has `column_count` names, and a name with dots reaches into structs. NULL and 0 select all columns.
/// `filter` is a SQL condition, or NULL for all rows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtx_scan(
    table: Option<&TableHandle>,
    columns: *const *const c_char,
    column_count: usize,
    filter: *const c_char,
    stream: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
    message: Option<&mut MaybeUninit<*mut c_char>>,
) -> Status {
    report(message, || {
        let stream = required(stream, "stream")?.write(FFI_ArrowArrayStream::empty());
        // SAFETY: the caller passes that many strings, or null.
        let scan = unsafe { with_columns(whole_scan(table)?, columns, column_count) }?;
        // SAFETY: the caller passes a string or null.
        let batches = unsafe { with_filter(scan, filter) }?.batches()?;
        *stream = export_stream(batches.schema(), batches);
        Ok(())
    })
}

/// Starts to read the rows with these numbers, in this order. The caller releases `*stream`.
///
/// `rows` has `row_count` numbers, which count from 0 and may repeat. `columns` is as for `vtx_scan`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtx_take(
    table: Option<&TableHandle>,
    columns: *const *const c_char,
    column_count: usize,
    rows: *const u64,
    row_count: usize,
    stream: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
    message: Option<&mut MaybeUninit<*mut c_char>>,
) -> Status {
    report(message, || {
        let stream = required(stream, "stream")?.write(FFI_ArrowArrayStream::empty());
        // SAFETY: the caller passes that many strings, or null.
        let scan = unsafe { with_columns(whole_scan(table)?, columns, column_count) }?;
        // SAFETY: the caller passes that many numbers, or null.
        let rows = unsafe { items(rows, row_count, "rows") }?;
        let indices: Vec<_> = rows.iter().copied().map(row_index).collect::<Result<_>>()?;
        let batches = scan.take(&indices).batches()?;
        *stream = export_stream(batches.schema(), batches);
        Ok(())
    })
}

fn whole_scan(table: Option<&TableHandle>) -> Result<Scan> {
    Ok(Scan::new(required(table, "table")?.0.clone()))
}

fn row_index(row: u64) -> Result<usize> {
    usize::try_from(row).map_err(|_| error!(OutOfBounds, "row {row} is out of bounds"))
}

/// # Safety
///
/// `columns` is null, or points to `count` pointers, each of which is null or a C string.
unsafe fn with_columns(scan: Scan, columns: *const *const c_char, count: usize) -> Result<Scan> {
    if columns.is_null() && count == 0 {
        return Ok(scan);
    }
    let mut names = Vec::new();
    // SAFETY: the caller promises that many pointers.
    for &name in unsafe { items(columns, count, "columns") }? {
        // SAFETY: the caller promises a string or null.
        names.push(unsafe { text(name, "a column's name") }?);
    }
    Ok(scan.columns(names))
}

/// # Safety
///
/// `filter` is null or a C string.
unsafe fn with_filter(scan: Scan, filter: *const c_char) -> Result<Scan> {
    // SAFETY: the caller promises the same.
    match unsafe { optional_text(filter, "filter") }? {
        Some(condition) => Ok(scan.filter(Expr::parse(condition)?)),
        None => Ok(scan),
    }
}
