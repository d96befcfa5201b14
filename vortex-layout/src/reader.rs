//! From a layout and the wanted rows to an array that is still encoded, or to the bounds of those rows.

use std::ops::Range;
use std::task::Poll;

use vortex_array::encodings::Struct;
use vortex_array::{Array, BLOCK, Context, DType, Result, Rows, error};
use vortex_expr::Bounds;

use crate::layout::{DictMessage, Layout, LayoutKind};
use crate::segments::{SegmentRequest, Segments, fetched, read_all};
use crate::zone_map::{ZoneMap, ZoneTable};

/// Once more than one row in this many is wanted, the whole segment counts as read.
const DENSE_ONE_IN: usize = 8;
/// Neighbouring rows, such as an index gives, are one place. Of more rows than this, it is not worth counting those.
const MOST_ROWS_IN_COUNTED_RUNS: usize = 4096;
const EVERYWHERE: usize = usize::MAX;

/// Reads `rows` from parts that lie end to end, such as chunks or files, and joins them as `dtype`.
///
/// `read_part` gets a row. It reads the wanted rows of that row's part, and also says how many those are.
#[inline]
pub(crate) fn read_in_parts(
    rows: &Rows,
    mut read_part: impl FnMut(usize) -> Result<(usize, Poll<Array>)>,
    dtype: impl FnOnce() -> Result<DType>,
) -> Result<Poll<Array>> {
    let mut parts = Vec::new();
    let mut done = 0;
    while done < rows.len() {
        let (len, part) = read_part(rows.selection().get(done))?;
        if len == rows.len() {
            return Ok(part);
        }
        parts.push(part);
        done += len;
    }
    let parts = fetched!(read_all(parts.into_iter().map(Ok))?);
    Ok(Poll::Ready(Array::chunked(dtype()?, parts)?))
}

/// The type of the field at `path`. It is nullable if any struct around it is.
pub(crate) fn projected_dtype(row: &DType, path: &[usize]) -> Result<DType> {
    let mut dtype = row;
    let mut is_nullable = row.is_nullable();
    for &index in path {
        let Some(field) = dtype.fields().and_then(|fields| fields.get(index)) else {
            return Err(error!(Invalid, "there is no field {index}"));
        };
        dtype = &field.dtype;
        is_nullable |= dtype.is_nullable();
    }
    Ok(dtype.with_nullable(is_nullable))
}

/// The field at `path` within an array of structs.
pub(crate) fn field_at(mut array: Array, path: &[usize], cx: &mut Context) -> Result<Array> {
    for &index in path {
        array = array.field(index, cx)?;
    }
    Ok(array)
}

/// One node on the way down the layout tree, and what is known of it from above.
#[derive(Clone, Copy)]
pub(crate) struct LayoutReader<'a> {
    pub segments: &'a dyn Segments,
    pub file: usize,
    pub layout: &'a Layout,
    pub dtype: &'a DType,
    /// In how many places its segments will be read, where the wanted rows don't tell. All of a dictionary's values
    /// are wanted, but only those that some code names are read.
    pub place_count: Option<usize>,
}

impl<'a> LayoutReader<'a> {
    fn enter(self, layout: &'a Layout, dtype: &'a DType) -> Self {
        Self {
            layout,
            dtype,
            ..self
        }
    }

    /// The data of a zoned or an indexed layout.
    fn data(self) -> Self {
        self.enter(&self.layout.children[0], self.dtype)
    }

    /// The wanted rows of the field at `path`.
    pub fn read(self, path: &[usize], rows: &Rows, cx: &mut Context) -> Result<Poll<Array>> {
        let whole = match &self.layout.kind {
            LayoutKind::Flat(segment) => fetched!(self.read_segment(*segment, rows)?),
            LayoutKind::Dict(message) => fetched!(self.read_dict(message, rows, cx)?),
            LayoutKind::Chunked => return self.read_chunks(path, rows, cx),
            LayoutKind::Struct => return self.read_struct(path, rows, cx),
            LayoutKind::Zoned(_) | LayoutKind::Indexed => return self.data().read(path, rows, cx),
            LayoutKind::Unsupported(id) => return Err(error!(Unsupported, "layout {id}")),
        };
        Ok(Poll::Ready(field_at(whole, path, cx)?))
    }

    fn read_segment(self, segment: u32, rows: &Rows) -> Result<Poll<Array>> {
        let place_count = match self.place_count {
            Some(place_count) => place_count,
            None if rows.len() * DENSE_ONE_IN > self.layout.rows => EVERYWHERE,
            None if rows.selection().as_range().is_some() => rows.len().div_ceil(BLOCK),
            None if rows.len() <= MOST_ROWS_IN_COUNTED_RUNS => rows.selection().clusters(1).count(),
            None => rows.len(),
        };
        let array = fetched!(self.segments.get(SegmentRequest {
            file: self.file,
            segment,
            layout_id: self.layout.id(),
            dtype: self.dtype,
            len: self.layout.rows,
            place_count,
            rows: self.place_count.is_none().then_some(rows),
        })?);
        Ok(Poll::Ready(array.select(rows)?))
    }

    fn read_dict(
        self,
        message: &DictMessage,
        rows: &Rows,
        cx: &mut Context,
    ) -> Result<Poll<Array>> {
        let values = Self {
            layout: &self.layout.children[0],
            place_count: self.place_count.or(Some(rows.len())),
            ..self
        };
        let values = values.read(&[], &Rows::from(0..values.layout.rows), cx)?;
        let codes_dtype = message.codes_dtype(self.dtype)?;
        let codes = self
            .enter(&self.layout.children[1], &codes_dtype)
            .read(&[], rows, cx)?;
        Ok(Poll::Ready(Array::dict(fetched!(codes), fetched!(values))?))
    }

    fn read_chunks(self, path: &[usize], rows: &Rows, cx: &mut Context) -> Result<Poll<Array>> {
        let read_chunk = |row| {
            let chunk = &self.layout.children[self.layout.chunk_of(row)];
            let inside = rows.within(chunk.start..chunk.start + chunk.rows);
            let part = self.enter(chunk, self.dtype).read(path, &inside, cx)?;
            Ok((inside.len(), part))
        };
        read_in_parts(rows, read_chunk, || projected_dtype(self.dtype, path))
    }

    fn read_struct(self, path: &[usize], rows: &Rows, cx: &mut Context) -> Result<Poll<Array>> {
        let parts = self.layout.struct_parts(self.dtype)?;
        let validity = match parts.validity {
            Some(layout) => Some(self.enter(layout, &DType::BOOL).read(&[], rows, cx)?),
            None => None,
        };
        let field = |index: usize| self.enter(&parts.layouts[index], &parts.fields[index].dtype);
        let array = match path.split_first() {
            Some((&index, rest)) => fetched!(field(index).read(rest, rows, cx)?),
            None => {
                let reads = (0..parts.fields.len()).map(|index| field(index).read(&[], rows, cx));
                Struct::of(self.dtype.clone(), rows.len(), fetched!(read_all(reads)?))?
            }
        };
        Ok(Poll::Ready(match validity {
            Some(validity) => array.masked(fetched!(validity))?,
            None => array,
        }))
    }

    /// What a zone map says of the field at `path`, if it has one. The bounds hold for `rows`, which are few and not
    /// empty, and perhaps for more rows.
    pub fn bounds(
        self,
        path: &[usize],
        rows: Range<usize>,
        cx: &mut Context,
    ) -> Result<Poll<Option<Bounds>>> {
        let layout = self.layout;
        match (&layout.kind, path.split_first()) {
            (LayoutKind::Zoned(map), None) => match fetched!(self.zone_table(map, cx)?) {
                Some(table) => Ok(Poll::Ready(Some(table.bounds(rows, layout.rows, cx)?))),
                None => Ok(Poll::Ready(None)),
            },
            (LayoutKind::Zoned(_) | LayoutKind::Indexed, _) => self.data().bounds(path, rows, cx),
            (LayoutKind::Chunked, _)
                if layout.chunk_of(rows.start) == layout.chunk_of(rows.end - 1) =>
            {
                let chunk = &layout.children[layout.chunk_of(rows.start)];
                let inside = rows.start - chunk.start..rows.end - chunk.start;
                self.enter(chunk, self.dtype).bounds(path, inside, cx)
            }
            (LayoutKind::Struct, Some((&index, rest))) => {
                let parts = layout.struct_parts(self.dtype)?;
                let field = self.enter(&parts.layouts[index], &parts.fields[index].dtype);
                let mut bounds = fetched!(field.bounds(rest, rows, cx)?);
                // A field's zones know nothing of the struct's own nulls, which may hide NaNs too.
                if self.dtype.is_nullable()
                    && let Some(bounds) = &mut bounds
                {
                    bounds.nulls = None;
                    bounds.nans = bounds.nans.filter(|&nans| nans == 0);
                }
                Ok(Poll::Ready(bounds))
            }
            _ => Ok(Poll::Ready(None)),
        }
    }

    /// The decoded table of this zoned layout, unless it is in a form that we don't know.
    fn zone_table(self, map: &'a ZoneMap, cx: &mut Context) -> Result<Poll<Option<&'a ZoneTable>>> {
        if let Some(table) = map.decoded.get() {
            return Ok(Poll::Ready(Some(table)));
        }
        let layout = &self.layout.children[1];
        let Some(schema) = map.schema(self.dtype) else {
            return Ok(Poll::Ready(None));
        };
        if self.layout.rows.div_ceil(schema.zone_rows) != layout.rows {
            return Ok(Poll::Ready(None));
        }
        let reader = LayoutReader {
            place_count: Some(EVERYWHERE),
            ..self.enter(layout, &schema.dtype)
        };
        let stored = fetched!(reader.read(&[], &Rows::from(0..layout.rows), cx)?);
        let table = ZoneTable::decode(&schema, &stored, cx)?;
        Ok(Poll::Ready(Some(map.decoded.get_or_init(|| table.into()))))
    }
}
