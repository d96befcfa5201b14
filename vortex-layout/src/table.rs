use std::ops::Range;
use std::sync::OnceLock;

use arrow_buffer::Buffer;
use vortex_array::expr::Bounds;
use vortex_array::{Array, Context, DType, Error, ErrorKind, Field, Result, Rows, flat};

use crate::layout::{Layout, LayoutKind, Part, Purpose};
use crate::read::{Reader, Segments, dtype_at};
use crate::{ColumnFacts, ColumnStatistics};

/// A file's rows as a table: its type, its layout and its statistics.
#[derive(Debug)]
pub struct Table {
    dtype: DType,
    layout: Layout,
    stored_statistics: Option<Buffer>,
    facts: Option<Vec<ColumnFacts>>,
    statistics: OnceLock<Vec<ColumnStatistics>>,
}

impl Table {
    /// A root that is not a non-nullable struct becomes the one column `value`. Only our own files have `facts`.
    pub fn new(
        root: DType,
        layout: Layout,
        statistics: Option<Buffer>,
        facts: Option<Vec<ColumnFacts>>,
    ) -> Result<Self> {
        let (dtype, layout, stored_statistics) = match root.fields() {
            Some(_) if !root.is_nullable() => (root, layout, statistics),
            fields => {
                let statistics = statistics.filter(|_| fields.is_none());
                let layout = Layout::new(LayoutKind::Struct, layout.rows, vec![layout])?;
                (
                    DType::structure([Field::new("value", root)], false),
                    layout,
                    statistics,
                )
            }
        };
        Ok(Self {
            dtype,
            layout,
            stored_statistics,
            facts,
            statistics: OnceLock::new(),
        })
    }

    /// The type of a row, which is a non-nullable struct.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The columns.
    pub fn fields(&self) -> &[Field] {
        self.dtype.fields().unwrap_or_default()
    }

    /// The type of the field at `path`. It is nullable if any struct around it is.
    pub fn dtype_at(&self, path: &[usize]) -> Result<DType> {
        dtype_at(&self.dtype, path)
    }

    /// The names along `path`, joined by dots.
    pub fn name_at(&self, path: &[usize]) -> String {
        let step = |dtype: &mut &DType, &index: &usize| {
            let field = dtype.fields()?.get(index)?;
            *dtype = &field.dtype;
            Some(field.name.clone())
        };
        path.iter()
            .scan(&self.dtype, step)
            .collect::<Vec<_>>()
            .join(".")
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.layout.rows
    }

    /// What the footer says of each column. Statistics that do not parse, or that some writers got wrong, are unknown.
    pub fn statistics(&self) -> &[ColumnStatistics] {
        self.statistics.get_or_init(|| {
            let (fields, rows) = (self.fields(), self.rows());
            let stored = self.stored_statistics.as_ref();
            let entries = stored.and_then(|bytes| {
                flat::parse::<flat::FileStatistics>(bytes, "")
                    .ok()?
                    .fields()
            });
            let entries = entries.filter(|entries| entries.len() == fields.len());
            let column = |(index, field): (usize, &Field)| match entries {
                Some(entries) => {
                    let facts = self.facts.as_ref().and_then(|facts| facts.get(index));
                    ColumnStatistics::read(entries.get(index), facts, &field.dtype, rows)
                }
                None => ColumnStatistics {
                    bounds: Bounds {
                        rows,
                        ..Bounds::default()
                    },
                    ..Default::default()
                },
            };
            fields.iter().enumerate().map(column).collect()
        })
    }

    /// Calls `visit` for each segment that the field at `path`, which must exist, needs for `rows`.
    pub fn parts(&self, path: &[usize], rows: Range<usize>, visit: &mut dyn FnMut(&Part)) {
        let root = Part {
            segment: 0,
            dtype: self.dtype.clone(),
            len: 0,
            rows: 0..self.rows(),
            purpose: Purpose::Data,
        };
        self.layout.parts(&root, path, &rows, visit);
    }

    fn root<'a>(&'a self, segments: &'a dyn Segments) -> Reader<'a> {
        Reader {
            segments,
            layout: &self.layout,
            dtype: &self.dtype,
            origin: 0,
            codes: None,
        }
    }

    pub(crate) fn in_column(&self, path: &[usize]) -> impl Fn(Error) -> Error {
        move |error| error.context(format_args!("column {:?}", self.name_at(path)))
    }

    /// The wanted rows of the field at `path`, still encoded, or `None` if `segments` lacks some.
    pub(crate) fn read(
        &self,
        path: &[usize],
        rows: &Rows,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        self.root(segments)
            .read(path, rows, cx)
            .map_err(self.in_column(path))
    }

    /// What the zone maps say of the field at `path` in `rows`, or `None` if `segments` lacks their table. The field
    /// must exist, and the rows must be in bounds and not empty.
    pub fn bounds(
        &self,
        path: &[usize],
        rows: Range<usize>,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Option<Bounds>> {
        match self.root(segments).bounds(path, rows.clone(), cx) {
            // In another writer's file this may be a form that we do not know, and the data may still be good.
            Err(error)
                if self.facts.is_none()
                    && matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Unsupported) =>
            {
                Ok(Some(Bounds {
                    rows: rows.len(),
                    ..Bounds::default()
                }))
            }
            found => found.map_err(self.in_column(path)),
        }
    }
}
