//! The native part of the `vtx` Python module. `python/vtx` has the public interface.

mod allocator;
mod array;
mod arrow;
mod batches;
mod callbacks;
mod change;
mod contents;
mod dataset;
mod errors;
mod file;
mod filesystem;
mod filter;
mod frames;
mod interrupt;
mod portions;
#[cfg(feature = "sql")]
mod provider;
mod range_labels;
mod rows;
mod settings;
mod shared_write;
mod shuffle;
mod storage;
mod summary;
mod table;
mod text;
mod write;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    allocator::configure();
    settings::apply_environment()?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("MAX_DEPTH", vortex_file::expr::MAX_DEPTH)?;
    module.add_class::<array::Array>()?;
    module.add_class::<batches::Batches>()?;
    module.add_class::<change::Changed>()?;
    module.add_class::<contents::Contents>()?;
    module.add_class::<dataset::Dataset>()?;
    module.add_class::<file::File>()?;
    module.add_class::<frames::Frame>()?;
    module.add_class::<frames::Frames>()?;
    module.add_class::<storage::Storage>()?;
    module.add_class::<summary::ColumnSummary>()?;
    module.add_class::<portions::PortionScan>()?;
    module.add_class::<range_labels::RangeLabels>()?;
    module.add_class::<shared_write::SharedWriter>()?;
    module.add_class::<table::Table>()?;
    module.add_class::<text::TextBatches>()?;
    module.add_class::<text::TextTable>()?;
    module.add_class::<write::Writer>()?;
    module.add_function(wrap_pyfunction!(arrow::field_metadata, module)?)?;
    module.add_function(wrap_pyfunction!(callbacks::forget_callbacks, module)?)?;
    module.add_function(wrap_pyfunction!(callbacks::stop_callbacks, module)?)?;
    module.add_function(wrap_pyfunction!(change::delete, module)?)?;
    module.add_function(wrap_pyfunction!(change::optimize, module)?)?;
    module.add_function(wrap_pyfunction!(change::upsert, module)?)?;
    module.add_function(wrap_pyfunction!(change::write_dataset, module)?)?;
    module.add_function(wrap_pyfunction!(filter::metadata_pairs, module)?)?;
    module.add_function(wrap_pyfunction!(portions::conform_rows, module)?)?;
    module.add_function(wrap_pyfunction!(portions::files_to_read, module)?)?;
    module.add_function(wrap_pyfunction!(rows::cast_rows, module)?)?;
    module.add_function(wrap_pyfunction!(rows::filter_rows, module)?)?;
    module.add_function(wrap_pyfunction!(settings::configure, module)?)?;
    module.add_function(wrap_pyfunction!(settings::settings, module)?)?;
    module.add_function(wrap_pyfunction!(storage::check_extension, module)?)?;
    module.add_function(wrap_pyfunction!(storage::display_name, module)?)?;
    module.add_function(wrap_pyfunction!(table::evaluate, module)?)?;
    #[cfg(feature = "sql")]
    module.add_function(wrap_pyfunction!(provider::table_provider, module)?)?;
    Ok(())
}
