//! DuckDB's conversions from and to Arrow. Both sides lay out the structs of Arrow's C interface as its specification
//! says, so a pointer to the one is a pointer to the other.

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::{DataType, FieldRef, Fields, Schema};
use libduckdb_sys::v2 as ffi;
use vortex_file::Result;
use vortex_file::array::arrow::from_c_array;
use vortex_file::array::ensure;

use super::calls::copy_text;
use super::context::Context;
use super::logical_type::{LogicalType, NamedType, handles};
use super::vector::Chunk;

owned_handle!(
    /// Cuts Arrow arrays into chunks, which share their memory and keep it alive. It must be dropped within the query
    /// that it was made for.
    pub Importer(duckdb_v2_arrow_importer_handle), duckdb_v2_arrow_importer_destroy
);
owned_handle!(
    ImportedSchema(duckdb_v2_schema_handle),
    duckdb_v2_schema_destroy
);

// SAFETY: it belongs to a connection, and not to a thread.
unsafe impl Send for Importer {}

impl Importer {
    pub fn new(fields: Vec<FieldRef>, chunk_rows: usize, context: &Context) -> Result<Self> {
        let mut schema = FFI_ArrowSchema::try_from(Schema::new(fields))?;
        let schema = (&raw mut schema).cast();
        get!(duckdb_v2_arrow_importer_create(
            context.0,
            schema,
            chunk_rows as u64
        ))
        .map(Self)
    }

    /// What DuckDB makes of the fields. It renames those whose names are empty or taken.
    pub fn columns(&self) -> Result<Vec<NamedType>> {
        let schema = ImportedSchema(get!(duckdb_v2_arrow_importer_get_schema(self.0))?);
        let mut columns = Vec::new();
        for index in 0..get!(duckdb_v2_schema_get_count(schema.0))? {
            let mut name = ffi::duckdb_v2_str::default();
            let lent = get!(duckdb_v2_schema_get_field(schema.0, index, &mut name))?;
            columns.push(NamedType {
                // SAFETY: `schema` lends it.
                name: unsafe { copy_text(name) },
                logical_type: LogicalType(get!(duckdb_v2_logical_type_copy(lent))?),
            });
        }
        Ok(columns)
    }

    /// Starts on `rows`, which have the importer's fields. It must have given all its earlier chunks.
    pub fn start(&mut self, rows: &StructArray) -> Result<()> {
        let mut array = FFI_ArrowArray::new(&rows.to_data());
        let array = (&raw mut array).cast();
        let takes_array = true;
        let last_chunk_may_be_short = true;
        call!(duckdb_v2_arrow_importer_append(
            self.0,
            array,
            takes_array,
            last_chunk_may_be_short
        ))
    }

    /// It fails if no row is left.
    pub fn next_chunk(&mut self) -> Result<Chunk> {
        let chunk = get!(duckdb_v2_arrow_importer_next_chunk(self.0))?;
        ensure!(!chunk.is_null(), Invalid, "the importer has no more rows");
        Ok(Chunk(chunk))
    }
}

owned_handle!(
    ExporterHandle(duckdb_v2_arrow_exporter_handle),
    duckdb_v2_arrow_exporter_destroy
);

/// Copies chunks to Arrow, in the types that the connection's settings choose.
pub struct Exporter {
    handle: ExporterHandle,
    fields: Fields,
}

impl Exporter {
    pub fn new(columns: &[NamedType], context: &Context) -> Result<Self> {
        let types = handles(columns);
        let names: Vec<ffi::duckdb_v2_str> =
            columns.iter().map(|column| (&column.name).into()).collect();
        let count = columns.len() as u64;
        let an_array_for_each_chunk = 0;
        let handle = ExporterHandle(get!(duckdb_v2_arrow_exporter_create(
            context.0,
            types.as_ptr(),
            names.as_ptr(),
            count,
            an_array_for_each_chunk,
        ))?);
        let mut schema = FFI_ArrowSchema::empty();
        call!(duckdb_v2_arrow_exporter_get_schema(
            handle.0,
            (&raw mut schema).cast()
        ))?;
        let fields = Schema::try_from(&schema)?.fields;
        Ok(Self { handle, fields })
    }

    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// The rows of `chunk`, if it has any.
    pub fn export(&mut self, chunk: &mut Chunk) -> Result<Option<RecordBatch>> {
        let takes_chunk = false;
        let flushes = true;
        call!(duckdb_v2_arrow_exporter_append(
            self.handle.0,
            &mut chunk.0,
            takes_chunk,
            flushes
        ))?;
        let mut array = FFI_ArrowArray::empty();
        call!(duckdb_v2_arrow_exporter_next_array(
            self.handle.0,
            (&raw mut array).cast()
        ))?;
        if array.is_released() {
            return Ok(None);
        }
        // SAFETY: the exporter's arrays have the exporter's schema.
        let rows = unsafe { from_c_array(array, DataType::Struct(self.fields.clone())) }?;
        Ok(Some(rows.as_struct().into()))
    }
}
