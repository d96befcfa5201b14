//! Checking the pointers and counts in a caller's Arrow structs, for which arrow-rs has only assertions.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_schema::DataType;
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use vortex_file::Result;
use vortex_file::array::arrow::types::physical_children;
use vortex_file::array::{ensure, error};

use crate::arguments::{optional_text, required, text};

/// This only guards the stack. The writer has a lower limit of its own.
const MOST_SCHEMA_LEVELS: usize = 130;

/// The `count` structs that `pointers` lists.
///
/// # Safety
///
/// `pointers` is null, or leads to `count` pointers that are null or valid for `'a`.
unsafe fn children<'a, T>(pointers: *mut *mut T, count: i64) -> Result<Vec<&'a T>> {
    ensure!(count >= 0, Invalid, "n_children is {count}");
    ensure!(
        count == 0 || !pointers.is_null(),
        Invalid,
        "children is null, but n_children is {count}"
    );
    let mut children = Vec::new();
    for position in 0..count as usize {
        // SAFETY: the caller promises this pointer, and what it leads to.
        let child = unsafe { (*pointers.add(position)).as_ref() };
        children.push(required(child, "a child")?);
    }
    Ok(children)
}

/// The number of children that a type with this format has, unless any number will do.
fn child_count(format: &str) -> Option<usize> {
    match format {
        "+l" | "+L" | "+vl" | "+vL" | "+m" => Some(1),
        "+r" => Some(2),
        _ if format.starts_with("+w:") => Some(1),
        _ => None,
    }
}

/// Refuses what arrow-rs would panic on, or would silently drop.
///
/// # Safety
///
/// The pointers in `schema` are null or valid.
pub(crate) unsafe fn check_schema(schema: &FFI_ArrowSchema, level: usize) -> Result<()> {
    ensure!(
        level < MOST_SCHEMA_LEVELS,
        Limit,
        "the schema is nested too deeply"
    );
    // SAFETY: the caller promises valid pointers, which includes those in the children and the dictionary.
    unsafe {
        let format = text(schema.format, "a field's format")?;
        optional_text(schema.name, "a field's name")?;
        let children = children(schema.children, schema.n_children)?;
        ensure!(
            child_count(format).is_none_or(|count| count == children.len()),
            Invalid,
            "a field of the format {format:?} has {} children",
            children.len()
        );
        for child in children.into_iter().chain(schema.dictionary()) {
            check_schema(child, level + 1)?;
        }
    }
    let name = schema.name().unwrap_or_default();
    if let Err(cause) = schema.metadata() {
        return Err(error!(Invalid, "the metadata of {name:?}: {cause}"));
    }
    if let Some(values) = schema.dictionary()
        && let Some(extension) = values.metadata()?.get(EXTENSION_TYPE_NAME_KEY)
    {
        return Err(error!(
            Unsupported,
            "type of {name:?}: a dictionary whose values have the extension type {extension}"
        ));
    }
    Ok(())
}

/// Refuses an array that lacks a buffer or a child of its type.
///
/// # Safety
///
/// The pointers in `array` are null or valid.
pub(crate) unsafe fn check_array(array: &FFI_ArrowArray, data_type: &DataType) -> Result<()> {
    let layout = arrow_data::layout(data_type);
    // Views have one more, for the sizes of their data buffers.
    let least_buffers = layout.buffers.len()
        + usize::from(layout.can_contain_null_mask)
        + usize::from(layout.variadic);
    ensure!(
        array.n_buffers >= least_buffers as i64,
        Invalid,
        "an array of {data_type} has {} buffers",
        array.n_buffers
    );
    ensure!(
        array.n_buffers == 0 || !array.buffers.is_null(),
        Invalid,
        "buffers is null in an array of {data_type}"
    );
    let fields = physical_children(data_type);
    ensure!(
        array.n_children == fields.len() as i64,
        Invalid,
        "an array has {} children, but its type has {}",
        array.n_children,
        fields.len()
    );
    // SAFETY: the caller promises valid pointers, which includes those in the children and the dictionary.
    unsafe {
        for (child, field) in children(array.children, array.n_children)?
            .iter()
            .zip(fields)
        {
            check_array(child, field.data_type())?;
        }
        if let DataType::Dictionary(_, values) = data_type {
            check_array(required(array.dictionary(), "a dictionary")?, values)?;
        }
    }
    Ok(())
}
