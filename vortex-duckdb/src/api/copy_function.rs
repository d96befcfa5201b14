//! Formats for `COPY ... TO`: a trait, and the callbacks that lead to it.
//!
//! DuckDB keeps three states for us. The bind data is the `F`, the init data is an `F::File`, and the batch data is an
//! `F::Batch`.

use libduckdb_sys::v2 as ffi;
use vortex_file::Result;

use super::calls::{ErrorSlot, answer, borrow_back, copy_text, hand_over};
use super::context::Context;
use super::logical_type::{LogicalType, NamedType};
use super::value::Value;
use super::vector::Collection;

pub struct CopyStatement {
    pub columns: Vec<NamedType>,
    /// Those that DuckDB does not handle itself, by their names.
    pub options: Vec<(String, Value)>,
}

pub struct WrittenFile {
    pub rows: usize,
    pub bytes: u64,
}

/// One `COPY` statement, which may write many files.
pub trait CopyFunction: Sized + Send + Sync {
    /// A file that is being written. It is dropped unfinished if the statement fails.
    type File: Send + Sync;
    type Batch: Send + Sync;

    /// About how many rows DuckDB gathers for a batch.
    const BATCH_ROWS: usize;

    fn bind(statement: CopyStatement, context: &Context) -> Result<Self>;

    fn create(&self, path: &str, context: &Context) -> Result<Self::File>;

    /// Many threads may do this at once.
    fn prepare(&self, rows: &Collection, context: &Context) -> Result<Self::Batch>;

    /// A file gets its batches one at a time, and in order.
    fn write(file: &Self::File, batch: &Self::Batch) -> Result<()>;

    fn finish(file: &Self::File) -> Result<()>;

    /// What a finished file holds.
    fn written(file: &Self::File) -> Result<WrittenFile>;
}

pub(super) fn set_callbacks<F: CopyFunction>(
    function: ffi::duckdb_v2_copy_function_handle,
) -> Result<()> {
    call!(duckdb_v2_copy_to_set_bind_callback(
        function,
        Some(bind::<F>)
    ))?;
    call!(duckdb_v2_copy_to_set_batch_size_callback(
        function,
        Some(batch_rows::<F>)
    ))?;
    call!(duckdb_v2_copy_to_set_init_callback(
        function,
        Some(create::<F>)
    ))?;
    call!(duckdb_v2_copy_to_set_batch_callback(
        function,
        Some(prepare::<F>)
    ))?;
    call!(duckdb_v2_copy_to_set_flush_callback(
        function,
        Some(write::<F>)
    ))?;
    call!(duckdb_v2_copy_to_set_finalize_callback(
        function,
        Some(finish::<F>)
    ))?;
    call!(duckdb_v2_copy_to_set_statistics_callback(
        function,
        Some(written::<F>)
    ))
}

fn statement_of(info: ffi::duckdb_v2_copy_to_bind_info_handle) -> Result<CopyStatement> {
    // SAFETY: it is given only text that `info` lends.
    let copied = |text| unsafe { copy_text(text) };
    let mut statement = CopyStatement {
        columns: Vec::new(),
        options: Vec::new(),
    };
    for index in 0..get!(duckdb_v2_copy_to_bind_get_column_count(info))? {
        statement.columns.push(NamedType {
            name: copied(get!(duckdb_v2_copy_to_bind_get_column_name(info, index))?),
            logical_type: LogicalType(get!(duckdb_v2_copy_to_bind_get_column_type(info, index))?),
        });
    }
    for index in 0..get!(duckdb_v2_copy_to_bind_get_option_count(info))? {
        let name = copied(get!(duckdb_v2_copy_to_bind_get_option_name(info, index))?);
        let value = Value(get!(duckdb_v2_copy_to_bind_get_option_value(info, index))?);
        statement.options.push((name, value));
    }
    Ok(statement)
}

unsafe extern "C" fn bind<F: CopyFunction>(
    info: ffi::duckdb_v2_copy_to_bind_info_handle,
    context: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let function = F::bind(statement_of(info)?, &Context(context))?;
        call!(duckdb_v2_copy_to_bind_set_bind_data(
            info,
            &mut hand_over(function)
        ))
    });
}

unsafe extern "C" fn batch_rows<F: CopyFunction>(
    info: ffi::duckdb_v2_copy_to_batch_size_info_handle,
    _: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        call!(duckdb_v2_copy_to_batch_size_set_target(
            info,
            F::BATCH_ROWS as u64
        ))
    });
}

unsafe extern "C" fn create<F: CopyFunction>(
    info: ffi::duckdb_v2_copy_to_init_info_handle,
    context: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let function = get!(duckdb_v2_copy_to_init_get_bind_data(info))?;
        let path = get!(duckdb_v2_copy_to_init_get_file_path(info))?;
        // SAFETY: `bind` made it.
        let function: &F = unsafe { borrow_back(function) };
        // SAFETY: `info` lends it.
        let path = unsafe { copy_text(path) };
        let file = function.create(&path, &Context(context))?;
        call!(duckdb_v2_copy_to_init_set_init_data(
            info,
            &mut hand_over(file)
        ))
    });
}

unsafe extern "C" fn prepare<F: CopyFunction>(
    info: ffi::duckdb_v2_copy_to_batch_info_handle,
    context: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let function = get!(duckdb_v2_copy_to_batch_get_bind_data(info))?;
        // SAFETY: `bind` made it.
        let function: &F = unsafe { borrow_back(function) };
        let rows = Collection(get!(duckdb_v2_copy_to_batch_take_input(info))?);
        let batch = function.prepare(&rows, &Context(context))?;
        call!(duckdb_v2_copy_to_batch_set_batch_data(
            info,
            &mut hand_over(batch)
        ))
    });
}

unsafe extern "C" fn write<F: CopyFunction>(
    info: ffi::duckdb_v2_copy_to_flush_info_handle,
    _: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let file = get!(duckdb_v2_copy_to_flush_get_init_data(info))?;
        let batch = get!(duckdb_v2_copy_to_flush_get_batch_data(info))?;
        // SAFETY: `create` and `prepare` made them.
        unsafe { F::write(borrow_back(file), borrow_back(batch)) }
    });
}

unsafe extern "C" fn finish<F: CopyFunction>(
    info: ffi::duckdb_v2_copy_to_finalize_info_handle,
    _: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let file = get!(duckdb_v2_copy_to_finalize_get_init_data(info))?;
        // SAFETY: `create` made it.
        F::finish(unsafe { borrow_back(file) })
    });
}

unsafe extern "C" fn written<F: CopyFunction>(
    info: ffi::duckdb_v2_copy_to_statistics_info_handle,
    _: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let file = get!(duckdb_v2_copy_to_statistics_get_init_data(info))?;
        // SAFETY: `create` made it.
        let WrittenFile { rows, bytes } = F::written(unsafe { borrow_back(file) })?;
        call!(duckdb_v2_copy_to_statistics_set_row_count(
            info,
            rows as u64
        ))?;
        call!(duckdb_v2_copy_to_statistics_set_file_size(info, bytes))
    });
}
