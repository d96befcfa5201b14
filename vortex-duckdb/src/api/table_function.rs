//! Table functions: two traits, and the callbacks that lead to them.
//!
//! DuckDB keeps three states for us. The bind data is the `F`, the global state is its `F::Scan`, and each thread's
//! local state is a `Worker`.

use std::mem::ManuallyDrop;

use libduckdb_sys::v2 as ffi;
use vortex_file::Result;

use super::calls::{ErrorSlot, answer, borrow_back, hand_over};
use super::context::Context;
use super::expression::Expression;
use super::logical_type::NamedType;
use super::value::Value;
use super::vector::Chunk;

/// One call of a table function of one argument.
pub trait TableFunction: Sized + Send + Sync {
    type Scan: TableScan;

    fn bind(argument: Value, context: &Context) -> Result<Self>;

    fn columns(&self) -> impl Iterator<Item = &NamedType>;

    /// An estimate, before any filter.
    fn rows(&self) -> usize;

    /// Shows all the filters that DuckDB will apply to its rows. It may be called again, with others.
    fn see_filters(&self, filters: &[Expression]);

    /// Starts to read the columns at these positions. A prepared statement does so each time it runs.
    fn start(&self, columns: &[usize], context: &Context) -> Result<Self::Scan>;
}

/// One run of a table function, which DuckDB's threads share.
pub trait TableScan: Send + Sync {
    /// What one thread keeps between chunks.
    type Worker: Send;

    /// The number of threads that it has work for, which is at least one.
    fn most_threads(&self) -> usize;

    fn new_worker(&self) -> Self::Worker;

    /// Puts the worker's next rows into `output`. Leaving that empty ends the worker.
    fn fill(&self, worker: &mut Self::Worker, output: &mut Chunk, context: &Context) -> Result<()>;

    /// The place of the worker's last chunk in the order of the rows. It never falls, and no other worker gives it.
    fn batch_index(worker: &Self::Worker) -> usize;

    /// From 0 to 1.
    fn progress(&self) -> f64;
}

type Worker<F> = <<F as TableFunction>::Scan as TableScan>::Worker;

pub(super) fn set_callbacks<F: TableFunction>(
    function: ffi::duckdb_v2_table_function_handle,
) -> Result<()> {
    call!(duckdb_v2_table_function_set_projection_pushdown(
        function, true
    ))?;
    call!(duckdb_v2_table_function_set_bind_callback(
        function,
        Some(bind::<F>)
    ))?;
    call!(duckdb_v2_table_function_set_filter_pushdown_callback(
        function,
        Some(filters::<F>)
    ))?;
    call!(duckdb_v2_table_function_set_init_global_callback(
        function,
        Some(start::<F>)
    ))?;
    call!(duckdb_v2_table_function_set_init_local_callback(
        function,
        Some(new_worker::<F>)
    ))?;
    call!(duckdb_v2_table_function_set_exec_callback(
        function,
        Some(fill::<F>)
    ))?;
    call!(duckdb_v2_table_function_set_partition_data_callback(
        function,
        Some(batch_index::<F>)
    ))?;
    call!(duckdb_v2_table_function_set_progress_callback(
        function,
        Some(progress::<F>)
    ))
}

unsafe extern "C" fn bind<F: TableFunction>(
    info: ffi::duckdb_v2_function_bind_info_handle,
    result: ffi::duckdb_v2_table_function_bind_info_handle,
    context: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let argument = Value(get!(duckdb_v2_function_bind_get_arg_value(info, 0))?);
        let function = F::bind(argument, &Context(context))?;
        for NamedType { name, logical_type } in function.columns() {
            call!(duckdb_v2_table_function_bind_add_result_column(
                result,
                &name.into(),
                logical_type.0
            ))?;
        }
        // An exact count would be a promise, which a prepared statement keeps while its files change. So would the
        // statistics of a column.
        let is_exact = false;
        call!(duckdb_v2_table_function_bind_set_cardinality(
            result,
            function.rows() as u64,
            is_exact
        ))?;
        call!(duckdb_v2_function_bind_set_bind_data(
            info,
            &mut hand_over(function)
        ))
    });
}

/// It accepts no filter, so DuckDB keeps them all. An accepted one would be only in the bind data, which the optimizer
/// makes anew whenever it copies a plan, and the copy would give the rows that the filter should drop.
unsafe extern "C" fn filters<F: TableFunction>(
    info: ffi::duckdb_v2_table_function_filter_pushdown_info_handle,
    _: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let function = get!(duckdb_v2_table_function_filter_pushdown_get_bind_data(info))?;
        // SAFETY: `bind` made it.
        let function: &F = unsafe { borrow_back(function) };
        let mut columns = Vec::new();
        for index in 0..get!(duckdb_v2_table_function_filter_pushdown_get_column_count(
            info
        ))? {
            let column = get!(duckdb_v2_table_function_filter_pushdown_get_column_index(
                info, index
            ))?;
            columns.push(column as usize);
        }
        let mut filters = Vec::new();
        for index in 0..get!(duckdb_v2_table_function_filter_pushdown_get_filter_count(
            info
        ))? {
            let filter = get!(duckdb_v2_table_function_filter_pushdown_get_filter(
                info, index
            ))?;
            filters.push(Expression::copy(filter, &columns, 0)?);
        }
        function.see_filters(&filters);
        Ok(())
    });
}

unsafe extern "C" fn start<F: TableFunction>(
    info: ffi::duckdb_v2_table_function_init_global_info_handle,
    context: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let function = get!(duckdb_v2_table_function_init_global_get_bind_data(info))?;
        // SAFETY: `bind` made it.
        let function: &F = unsafe { borrow_back(function) };
        let mut columns = Vec::new();
        for index in 0..get!(duckdb_v2_table_function_init_global_get_column_count(info))? {
            let column = get!(duckdb_v2_table_function_init_global_get_column_index(
                info, index
            ))?;
            columns.push(column as usize);
        }
        let scan = function.start(&columns, &Context(context))?;
        call!(duckdb_v2_table_function_init_global_set_max_threads(
            info,
            scan.most_threads() as u64
        ))?;
        call!(duckdb_v2_table_function_init_global_set_global_state(
            info,
            &mut hand_over(scan)
        ))
    });
}

unsafe extern "C" fn new_worker<F: TableFunction>(
    info: ffi::duckdb_v2_table_function_init_local_info_handle,
    _: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let scan = get!(duckdb_v2_table_function_init_local_get_global_state(info))?;
        // SAFETY: `start` made it.
        let scan: &F::Scan = unsafe { borrow_back(scan) };
        let worker = scan.new_worker();
        call!(duckdb_v2_table_function_init_local_set_local_state(
            info,
            &mut hand_over(worker)
        ))
    });
}

unsafe extern "C" fn fill<F: TableFunction>(
    info: ffi::duckdb_v2_table_function_exec_info_handle,
    context: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let scan = get!(duckdb_v2_table_function_exec_get_global_state(info))?;
        let worker = get!(duckdb_v2_table_function_exec_get_local_state(info))?;
        // SAFETY: `start` made it.
        let scan: &F::Scan = unsafe { borrow_back(scan) };
        // SAFETY: `new_worker` made it, and DuckDB passes it to one callback at a time.
        let worker = unsafe { &mut *worker.cast::<Worker<F>>() };
        // The chunk is only lent.
        let output = get!(duckdb_v2_table_function_exec_get_output_chunk(info))?;
        scan.fill(
            worker,
            &mut ManuallyDrop::new(Chunk(output)),
            &Context(context),
        )
    });
}

unsafe extern "C" fn batch_index<F: TableFunction>(
    info: ffi::duckdb_v2_table_function_partition_data_info_handle,
    _: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let worker = get!(duckdb_v2_table_function_partition_data_get_local_state(
            info
        ))?;
        // SAFETY: `new_worker` made it, and DuckDB passes it to one callback at a time.
        let index = F::Scan::batch_index(unsafe { &*worker.cast::<Worker<F>>() });
        call!(duckdb_v2_table_function_partition_data_set_batch_index(
            info,
            index as u64
        ))
    });
}

unsafe extern "C" fn progress<F: TableFunction>(
    info: ffi::duckdb_v2_table_function_progress_info_handle,
    _: ffi::duckdb_v2_context_handle,
    slot: ErrorSlot,
) {
    answer(slot, || {
        let scan = get!(duckdb_v2_table_function_progress_get_global_state(info))?;
        if scan.is_null() {
            return Ok(());
        }
        // SAFETY: `start` made it.
        let scan: &F::Scan = unsafe { borrow_back(scan) };
        call!(duckdb_v2_table_function_progress_set_progress(
            info,
            scan.progress()
        ))
    });
}
