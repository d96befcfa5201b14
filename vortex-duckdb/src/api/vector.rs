//! Rows as DuckDB holds them: vectors, chunks of vectors, and collections of chunks.

use std::marker::PhantomData;
use std::{ptr, slice};

use libduckdb_sys::v2 as ffi;
use vortex_file::Result;
use vortex_file::array::ensure;
use vortex_file::arrow_buffer::bit_util::get_bit_raw;

use super::context::Context;
use super::logical_type::{LogicalType, NamedType, TypeId, handles};
use super::value::Value;

owned_handle!(
    /// A vector for each column, all of one length.
    pub Chunk(duckdb_v2_data_chunk_handle), duckdb_v2_data_chunk_destroy
);

impl Chunk {
    pub fn new(columns: &[NamedType], context: &Context) -> Result<Self> {
        let factory = context.factory()?;
        let types = handles(columns);
        get!(duckdb_v2_data_chunk_create(
            factory,
            types.as_ptr(),
            types.len() as u64
        ))
        .map(Self)
    }

    /// The most rows that it takes.
    pub fn capacity(&self) -> Result<usize> {
        Ok(get!(duckdb_v2_data_chunk_get_capacity(self.0))? as usize)
    }

    pub fn vector(&mut self, index: usize) -> Result<Vector<'_>> {
        let handle = get!(duckdb_v2_data_chunk_get_vector(self.0, index as u64))?;
        Ok(Vector(handle, PhantomData))
    }
}

/// A column of a chunk. It starts flat, empty and without nulls.
pub struct Vector<'a>(ffi::duckdb_v2_vector_handle, PhantomData<&'a mut Chunk>);

/// The most digits of a decimal that DuckDB keeps in 2, in 4 and in 8 bytes. It keeps the others in 16.
const DECIMAL_WIDTHS: [(i128, usize); 3] = [(4, 2), (9, 4), (18, 8)];

/// A type whose values are plain numbers of one width, for which any bits will do.
pub struct NumberType {
    logical_type: LogicalType,
    width: usize,
}

impl NumberType {
    pub fn of(logical_type: &LogicalType) -> Result<Option<Self>> {
        use TypeId::*;
        let width = match logical_type.id()? {
            DUCKDB_V2_LOGICAL_TYPE_ID_TINYINT | DUCKDB_V2_LOGICAL_TYPE_ID_UTINYINT => 1,
            DUCKDB_V2_LOGICAL_TYPE_ID_SMALLINT | DUCKDB_V2_LOGICAL_TYPE_ID_USMALLINT => 2,
            DUCKDB_V2_LOGICAL_TYPE_ID_INTEGER
            | DUCKDB_V2_LOGICAL_TYPE_ID_UINTEGER
            | DUCKDB_V2_LOGICAL_TYPE_ID_FLOAT
            | DUCKDB_V2_LOGICAL_TYPE_ID_DATE => 4,
            DUCKDB_V2_LOGICAL_TYPE_ID_BIGINT
            | DUCKDB_V2_LOGICAL_TYPE_ID_UBIGINT
            | DUCKDB_V2_LOGICAL_TYPE_ID_DOUBLE
            | DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_SEC
            | DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_MS
            | DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP
            | DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_NS
            | DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ
            | DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ_NS => 8,
            DUCKDB_V2_LOGICAL_TYPE_ID_DECIMAL => {
                let precision = logical_type.parameters()?[0].value.to_integer()?;
                let narrow = DECIMAL_WIDTHS.iter().find(|(most, _)| precision <= *most);
                narrow.map_or(size_of::<i128>(), |(_, width)| *width)
            }
            _ => return Ok(None),
        };
        let logical_type = logical_type.try_clone()?;
        Ok(Some(Self {
            logical_type,
            width,
        }))
    }

    /// The bytes that a vector has for each row.
    pub fn width(&self) -> usize {
        self.width
    }
}

impl Vector<'_> {
    fn logical_type(&self) -> Result<LogicalType> {
        get!(duckdb_v2_vector_get_logical_type(self.0)).map(LogicalType)
    }

    /// Makes it `rows` long, and gives the memory of its values. It must be of `number_type`.
    pub fn cells(&mut self, number_type: &NumberType, rows: usize) -> Result<&mut [u8]> {
        let form = get!(duckdb_v2_vector_get_vector_type(self.0))?;
        ensure!(
            form == ffi::DUCKDB_V2_VECTOR_TYPE::DUCKDB_V2_VECTOR_TYPE_FLAT
                && self.logical_type()?.equals(&number_type.logical_type)?,
            Invalid,
            "a vector is not flat, or not of its column's type"
        );
        call!(duckdb_v2_vector_set_size(self.0, rows as u64))?;
        let cells = get!(duckdb_v2_vector_get_data_mutable(self.0))?;
        // SAFETY: a flat vector has room for its length, and nothing else reaches it while it is borrowed.
        Ok(unsafe { slice::from_raw_parts_mut(cells.cast(), rows * number_type.width) })
    }

    /// A bit for each row of a flat vector, which is set unless the row is null.
    pub fn validity(&mut self) -> Result<&mut [u64]> {
        let rows = get!(duckdb_v2_vector_get_size(self.0))?;
        let words = get!(duckdb_v2_vector_flat_get_validity_mutable(self.0))?;
        // SAFETY: as for the cells.
        Ok(unsafe { slice::from_raw_parts_mut(words, rows.div_ceil(u64::BITS.into()) as usize) })
    }

    pub fn value(&self, row: usize) -> Result<Value> {
        get!(duckdb_v2_vector_get_value(self.0, row as u64)).map(Value)
    }

    /// The greatest magnitude that the microseconds of an interval have in it, at any depth. It makes itself flat.
    pub fn most_interval_microseconds(&mut self) -> Result<u64> {
        let children = get!(duckdb_v2_vector_get_child_count(self.0))?;
        let is_interval = self.logical_type()?.id()? == TypeId::DUCKDB_V2_LOGICAL_TYPE_ID_INTERVAL;
        if children == 0 && !is_interval {
            return Ok(0);
        }
        call!(duckdb_v2_vector_flatten(self.0))?;
        let mut most = 0;
        for index in 0..children {
            let child = get!(duckdb_v2_vector_get_child(self.0, index))?;
            most = most.max(Vector(child, PhantomData).most_interval_microseconds()?);
        }
        if is_interval {
            let view = get!(duckdb_v2_vector_get_view(self.0))?;
            let intervals = view.data.cast::<ffi::duckdb_v2_interval_t>();
            for row in 0..view.count as usize {
                // SAFETY: a flat vector has a value for each row that is not null, and a bit for each if any may be.
                unsafe {
                    if view.validity.is_null() || get_bit_raw(view.validity.cast(), row) {
                        most = most.max((*intervals.add(row)).micros.unsigned_abs());
                    }
                }
            }
        }
        Ok(most)
    }

    pub fn set_constant(&mut self, value: &Value, rows: usize) -> Result<()> {
        call!(duckdb_v2_vector_make_constant(self.0, value.0, rows as u64))
    }

    /// Takes the rows of `source`, cast to its own type. If that is theirs, the two share their memory.
    pub fn set_from(&mut self, source: &Vector<'_>, context: &Context) -> Result<()> {
        if self.logical_type()?.equals(&source.logical_type()?)? {
            return call!(duckdb_v2_vector_reference(self.0, source.0));
        }
        let factory = context.factory()?;
        let mode = ffi::DUCKDB_V2_CAST_MODE::DUCKDB_V2_CAST_MODE_NORMAL;
        // In this mode a failure is an error, so there is no outcome to ask for.
        call!(duckdb_v2_vector_cast(
            factory,
            source.0,
            self.0,
            mode,
            ptr::null_mut(),
            ptr::null_mut()
        ))?;
        let rows = get!(duckdb_v2_vector_get_size(source.0))?;
        if get!(duckdb_v2_vector_get_size(self.0))? != rows {
            call!(duckdb_v2_vector_set_size(self.0, rows))?;
        }
        Ok(())
    }
}

owned_handle!(
    /// Any number of rows.
    pub Collection(duckdb_v2_column_data_collection_handle), duckdb_v2_column_data_collection_destroy
);
owned_handle!(
    SharedCursor(duckdb_v2_column_data_collection_shared_scan_state_handle),
    duckdb_v2_column_data_collection_shared_scan_state_destroy
);
owned_handle!(
    WorkerCursor(duckdb_v2_column_data_collection_worker_scan_state_handle),
    duckdb_v2_column_data_collection_worker_scan_state_destroy
);

impl Collection {
    /// Calls `visit` for each chunk in turn. `chunk` gives them a home, and has the collection's types.
    pub fn for_each_chunk(
        &self,
        mut chunk: Chunk,
        mut visit: impl FnMut(&mut Chunk) -> Result<()>,
    ) -> Result<()> {
        let shared = SharedCursor(get!(
            duckdb_v2_column_data_collection_shared_scan_state_create(self.0)
        )?);
        let worker = WorkerCursor(get!(
            duckdb_v2_column_data_collection_worker_scan_state_create(self.0)
        )?);
        while get!(duckdb_v2_column_data_collection_scan(
            self.0, shared.0, worker.0, chunk.0
        ))? {
            visit(&mut chunk)?;
        }
        Ok(())
    }
}
