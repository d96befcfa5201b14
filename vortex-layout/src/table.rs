//! Files end to end, seen through one schema. It is all that a scan knows of them.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use vortex_array::compute::Order;
use vortex_array::serde::MAX_ROWS;
use vortex_array::{Array, Context, DType, Error, Result, Rows, Value, ensure};
use vortex_expr::Bounds;

use crate::bounds;
use crate::index::KeyIndex;
use crate::reader::{field_at, projected_dtype, read_in_parts};
use crate::segment_uses::SegmentUse;
use crate::segments::{Segments, fetched};
use crate::stored_table::StoredTable;

/// Turns a file's column into the table's type for it.
pub trait Conversion: Send + Sync {
    /// The same values in the table's type, or an error if one does not fit.
    fn convert(&self, array: &Array, cx: &mut Context) -> Result<Array>;

    /// What bounds on the stored values say of the converted ones.
    fn convert_bounds(&self, stored: Bounds) -> Bounds;

    /// The positive number by which it multiplies each stored integer, if that is all that it does, or 1 if it leaves
    /// strings as they are. Only then can an index of the stored values be used.
    fn factor(&self) -> Option<i128> {
        None
    }
}

/// Where one file has a column of the table.
#[derive(Clone)]
pub enum ColumnOrigin {
    /// In its column at this position, with the table's type.
    Stored(usize),
    /// In its column at this position, with another type.
    Converted(usize, Arc<dyn Conversion>),
    /// Nowhere. All its rows have this value, which is that of a partition, or null.
    Constant(Value),
}

/// One file of a [`Table`].
#[derive(Clone)]
pub struct TableFile {
    /// What errors call it.
    pub name: Arc<str>,
    /// Its footer.
    pub stored: Arc<StoredTable>,
    /// The origin of each of the table's columns. Without these, the file has just the table's columns.
    pub origins: Option<Arc<[ColumnOrigin]>>,
}

/// The rows of some files, numbered through them in order.
pub struct Table {
    dtype: DType,
    files: Vec<TableFile>,
    /// The first row of each file, and then the number of rows.
    starts: Vec<usize>,
}

/// Where one file has a field that may be nested in a column.
enum FieldOrigin<'a> {
    Stored(std::borrow::Cow<'a, [usize]>),
    /// The stored column, and the path within it once it is converted.
    Converted(usize, &'a dyn Conversion, &'a [usize]),
    Constant(&'a Value),
}

/// A column of the table that one file has an index for.
pub(crate) struct IndexedColumn<'a> {
    pub index: &'a Arc<KeyIndex>,
    /// See [`Conversion::factor`].
    pub factor: i128,
    pub is_sorted: bool,
}

impl TableFile {
    fn check_origins(&self, row: &DType) -> Result<()> {
        let Some(origins) = &self.origins else {
            return Ok(());
        };
        let stored_columns = self.stored.statistics().len();
        let exists = |origin: &ColumnOrigin| match origin {
            ColumnOrigin::Stored(column) | ColumnOrigin::Converted(column, _) => {
                *column < stored_columns
            }
            ColumnOrigin::Constant(_) => true,
        };
        ensure!(
            origins.len() == row.fields().unwrap_or_default().len() && origins.iter().all(exists),
            Invalid,
            "{}: each column of the table needs one origin that the file has",
            self.name
        );
        Ok(())
    }

    fn origin<'a>(&'a self, path: &'a [usize]) -> FieldOrigin<'a> {
        let (Some(origins), [column, rest @ ..]) = (&self.origins, path) else {
            return FieldOrigin::Stored(path.into());
        };
        match &origins[*column] {
            ColumnOrigin::Stored(stored) if stored == column => FieldOrigin::Stored(path.into()),
            ColumnOrigin::Stored(stored) => FieldOrigin::Stored([&[*stored], rest].concat().into()),
            ColumnOrigin::Converted(stored, to) => FieldOrigin::Converted(*stored, &**to, rest),
            // A constant struct is null, and so then are its fields.
            ColumnOrigin::Constant(value) => FieldOrigin::Constant(value),
        }
    }

    /// What the footer and the file's path say of all its rows.
    pub(crate) fn bounds(&self, path: &[usize]) -> Bounds {
        let rows = self.stored.rows();
        let of_column = |column: usize| self.stored.statistics()[column].bounds.clone();
        match self.origin(path) {
            FieldOrigin::Stored(path) if path.len() == 1 => of_column(path[0]),
            FieldOrigin::Converted(column, to, []) => to.convert_bounds(of_column(column)),
            FieldOrigin::Constant(Value::Null) => Bounds {
                nulls: Some(rows),
                ..bounds::unknown(rows)
            },
            FieldOrigin::Constant(value) => Bounds {
                min: Some(value.clone()),
                max: Some(value.clone()),
                nulls: Some(0),
                ..bounds::unknown(rows)
            },
            FieldOrigin::Stored(_) | FieldOrigin::Converted(..) => bounds::unknown(rows),
        }
    }

    /// How the footer says that the field at `path` is ordered.
    pub(crate) fn order(&self, path: &[usize]) -> Option<Order> {
        match self.origin(path) {
            FieldOrigin::Stored(path) if path.len() == 1 => self.stored.statistics()[path[0]].order,
            _ => None,
        }
    }

    /// The index of the field at `path`, if it has one that can be searched.
    pub(crate) fn index(&self, path: &[usize]) -> Option<IndexedColumn<'_>> {
        let (column, conversion) = match self.origin(path) {
            FieldOrigin::Stored(path) if path.len() == 1 => (path[0], None),
            FieldOrigin::Converted(column, to, []) => (column, Some(to)),
            _ => return None,
        };
        let statistics = &self.stored.statistics()[column];
        let index = statistics.index.as_ref()?;
        index.check(&self.stored.fields()[column].dtype).ok()?;
        Some(IndexedColumn {
            index,
            factor: conversion.map_or(Some(1), Conversion::factor)?,
            is_sorted: statistics.order.is_some(),
        })
    }

    /// Calls `visit` for each segment that the field at `path` needs for `rows` of this file.
    pub(crate) fn segment_uses(
        &self,
        path: &[usize],
        rows: Range<usize>,
        visit: &mut dyn FnMut(SegmentUse),
    ) {
        match self.origin(path) {
            FieldOrigin::Stored(path) => self.stored.segment_uses(&path, rows, visit),
            FieldOrigin::Converted(column, ..) => self.stored.segment_uses(&[column], rows, visit),
            FieldOrigin::Constant(_) => {}
        }
    }
}

impl Table {
    /// The rows of `files`, as the struct type `dtype`.
    pub fn new(dtype: DType, files: Vec<TableFile>) -> Result<Self> {
        let mut starts = Vec::with_capacity(files.len() + 1);
        let mut rows = 0;
        starts.push(rows);
        for file in &files {
            file.check_origins(&dtype)?;
            rows += file.stored.rows();
            ensure!(
                rows <= MAX_ROWS,
                Limit,
                "a table may have at most {MAX_ROWS} rows"
            );
            starts.push(rows);
        }
        Ok(Self {
            dtype,
            files,
            starts,
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts[self.files.len()]
    }

    /// The type of the field at `path`. It is nullable if any struct around it is.
    pub fn projected_dtype(&self, path: &[usize]) -> Result<DType> {
        projected_dtype(&self.dtype, path)
    }

    /// What the footers and the files' paths say of a whole column.
    pub fn column_bounds(&self, column: usize) -> Bounds {
        let of_files = self.files.iter().map(|file| file.bounds(&[column]));
        of_files.reduce(bounds::merge).unwrap_or_default()
    }

    pub(crate) fn file(&self, file: usize) -> &TableFile {
        &self.files[file]
    }

    /// The file that holds `row`, which is in bounds.
    pub(crate) fn file_of(&self, row: usize) -> usize {
        self.starts.partition_point(|&start| start <= row) - 1
    }

    /// The files that `rows` reach into.
    pub(crate) fn files_in(&self, rows: Range<usize>) -> Range<usize> {
        if rows.is_empty() {
            return 0..0;
        }
        self.file_of(rows.start)..self.file_of(rows.end - 1) + 1
    }

    /// The one file that holds all of `rows`, if there is one.
    pub(crate) fn only_file_in(&self, rows: Range<usize>) -> Option<usize> {
        let files = self.files_in(rows);
        (files.len() == 1).then_some(files.start)
    }

    /// The rows of the table that a file holds.
    pub(crate) fn rows_of(&self, file: usize) -> Range<usize> {
        self.starts[file]..self.starts[file + 1]
    }

    /// Puts the name of the field at `path` in front of an error.
    pub(crate) fn in_column(&self, path: &[usize]) -> impl Fn(Error) -> Error {
        move |error| error.context(format_args!("column {:?}", name_at(&self.dtype, path)))
    }

    /// The wanted rows of the field at `path`, still encoded.
    pub fn read(
        &self,
        path: &[usize],
        rows: &Rows,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Poll<Array>> {
        let read_file = |row| {
            let file = self.file_of(row);
            let inside = rows.within(self.rows_of(file));
            let part = self.read_in_file(file, path, &inside, segments, cx);
            Ok((inside.len(), part.map_err(self.in_column(path))?))
        };
        read_in_parts(rows, read_file, || self.projected_dtype(path))
    }

    fn read_in_file(
        &self,
        file: usize,
        path: &[usize],
        rows: &Rows,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Poll<Array>> {
        let reader = self.files[file].stored.reader(file, segments);
        match self.files[file].origin(path) {
            FieldOrigin::Stored(path) => reader.read(&path, rows, cx),
            FieldOrigin::Converted(column, to, rest) => {
                let stored = fetched!(reader.read(&[column], rows, cx)?);
                Ok(Poll::Ready(field_at(to.convert(&stored, cx)?, rest, cx)?))
            }
            FieldOrigin::Constant(value) => {
                let constant =
                    Array::constant(self.projected_dtype(path)?, value.clone(), rows.len())?;
                Ok(Poll::Ready(constant))
            }
        }
    }

    /// Bounds on the field at `path` in `rows`, which are few, not empty, and in one file. They are those of the
    /// zones if the field has a zone map, and else those of the file.
    pub(crate) fn bounds(
        &self,
        path: &[usize],
        rows: Range<usize>,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Poll<Bounds>> {
        let index = self.file_of(rows.start);
        let file = &self.files[index];
        let inside = rows.start - self.starts[index]..rows.end - self.starts[index];
        let of_zones = |stored_path: &[usize]| {
            file.stored
                .zone_bounds(index, stored_path, inside, segments, cx)
                .map_err(self.in_column(path))
        };
        let bounds = match file.origin(path) {
            FieldOrigin::Stored(path) => fetched!(of_zones(&path)?),
            FieldOrigin::Converted(column, to, []) => {
                fetched!(of_zones(&[column])?).map(|stored| to.convert_bounds(stored))
            }
            FieldOrigin::Converted(..) | FieldOrigin::Constant(_) => None,
        };
        Ok(Poll::Ready(bounds.unwrap_or_else(|| file.bounds(path))))
    }
}

/// The names along `path` in the struct type `row`, joined by dots.
pub fn name_at(row: &DType, path: &[usize]) -> String {
    let mut names = Vec::new();
    let mut dtype = row;
    for &index in path {
        let Some(field) = dtype.fields().and_then(|fields| fields.get(index)) else {
            break;
        };
        names.push(field.name.as_str());
        dtype = &field.dtype;
    }
    names.join(".")
}
