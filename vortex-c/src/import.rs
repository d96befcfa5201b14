//! The caller's `ArrowArrayStream`, as record batches.
//!
//! arrow-rs has a reader for that, but it misplaces the rows of sliced structs, ignores null rows, and panics on a
//! name that is not UTF-8 and on a failure that has no message.

use std::ffi::{CStr, c_int};
use std::io;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Schema, SchemaRef};
use vortex_file::Result;
use vortex_file::array::arrow::from_c_array;
use vortex_file::array::{ensure, error};

use crate::arguments::required;
use crate::structure::{check_array, check_schema};

pub(crate) struct ImportedStream {
    stream: FFI_ArrowArrayStream,
    schema: SchemaRef,
}

impl ImportedStream {
    /// # Safety
    ///
    /// `stream`, its schema and its arrays follow the rules of Arrow's C interfaces.
    pub unsafe fn try_new(mut stream: FFI_ArrowArrayStream) -> Result<Self> {
        ensure!(stream.release.is_some(), Invalid, "the stream is released");
        let get_schema = required(stream.get_schema, "the stream's get_schema")?;
        let mut schema = FFI_ArrowSchema::empty();
        // SAFETY: the stream is live, and the schema is checked only once the stream has said that it is there.
        unsafe {
            let code = get_schema(&mut stream, &mut schema);
            check_code(&mut stream, code)?;
            check_schema(&schema, 0)?;
        }
        let schema = Schema::try_from(&schema)?.into();
        Ok(Self { stream, schema })
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let get_next = required(self.stream.get_next, "the stream's get_next")?;
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: the stream is live, and `try_new` was promised that it follows the interface.
        unsafe {
            let code = get_next(&mut self.stream, &mut array);
            check_code(&mut self.stream, code)?;
        }
        if array.is_released() {
            return Ok(None);
        }

        let row_type = DataType::Struct(self.schema.fields().clone());
        // SAFETY: a stream's arrays are valid, and of its schema.
        let rows = unsafe {
            check_array(&array, &row_type)?;
            from_c_array(array, row_type)?
        };
        ensure!(
            rows.null_count() == 0,
            Invalid,
            "a row of a table cannot be null"
        );
        let columns = rows.as_struct().columns().to_vec();
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(Some(RecordBatch::try_new_with_options(
            self.schema(),
            columns,
            &options,
        )?))
    }
}

/// Fails with the stream's own message if its last callback has, by returning `code`.
///
/// # Safety
///
/// `stream` is live.
unsafe fn check_code(stream: &mut FFI_ArrowArrayStream, code: c_int) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let mut cause = io::Error::from_raw_os_error(code).to_string();
    if let Some(get_last_error) = stream.get_last_error {
        // SAFETY: it may be called after a failure, and gives null or a string that lives until the next callback.
        unsafe {
            let message = get_last_error(stream);
            if !message.is_null() {
                cause = CStr::from_ptr(message).to_string_lossy().into_owned();
            }
        }
    }
    Err(error!(External, "the stream failed: {cause}"))
}
