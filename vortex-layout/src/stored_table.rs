//! One file's rows, as its footer describes them.

use std::ops::Range;
use std::task::Poll;

use once_cell::race::OnceBox;
use vortex_array::{Context, DType, ErrorKind, Field, Result, flat};
use vortex_expr::Bounds;

use crate::bounds;
use crate::layout::{Layout, LayoutKind};
use crate::reader::LayoutReader;
use crate::segment_uses::{Purpose, SegmentUse, SegmentWalk};
use crate::segments::Segments;
use crate::statistics::{ColumnFacts, ColumnStatistics};

/// A file's type, layout and statistics.
#[derive(Debug)]
pub struct StoredTable {
    dtype: DType,
    layout: Layout,
    stored_statistics: Option<Vec<u8>>,
    /// Only our own files have these.
    facts: Option<Vec<ColumnFacts>>,
    statistics: OnceBox<Vec<ColumnStatistics>>,
}

impl StoredTable {
    /// A root that is not a non-nullable struct becomes the one column `value`. Only our own files have `facts`.
    pub fn new(
        mut dtype: DType,
        mut layout: Layout,
        mut statistics: Option<Vec<u8>>,
        facts: Option<Vec<ColumnFacts>>,
    ) -> Result<Self> {
        let is_struct = dtype.fields().is_some();
        if !is_struct || dtype.is_nullable() {
            if is_struct {
                // They describe the struct's fields, which are not columns here.
                statistics = None;
            }
            layout = Layout::new(LayoutKind::Struct, layout.rows, vec![layout])?;
            dtype = DType::structure([Field::new("value", dtype)], false);
        }
        Ok(Self {
            dtype,
            layout,
            stored_statistics: statistics,
            facts,
            statistics: OnceBox::new(),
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

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.layout.rows
    }

    /// What the footer says of each column. Statistics that do not parse, or that some writers got wrong, are unknown.
    pub fn statistics(&self) -> &[ColumnStatistics] {
        self.statistics.get_or_init(|| {
            let unknown = ColumnStatistics {
                bounds: bounds::unknown(self.rows()),
                ..Default::default()
            };
            let parsed = self.parse_statistics();
            Box::new(parsed.unwrap_or_else(|| vec![unknown; self.fields().len()]))
        })
    }

    /// Whether any column has an index.
    pub fn has_indexes(&self) -> bool {
        let mut facts = self.facts.iter().flatten();
        facts.any(|column| column.index.is_some())
    }

    fn parse_statistics(&self) -> Option<Vec<ColumnStatistics>> {
        let bytes = self.stored_statistics.as_ref()?;
        let entries = flat::parse::<flat::FileStatistics>(bytes, "statistics")
            .ok()?
            .fields()?;
        if entries.len() != self.fields().len() {
            return None;
        }
        let columns = self.fields().iter().enumerate().map(|(index, field)| {
            let facts = self.facts.as_ref().and_then(|facts| facts.get(index));
            ColumnStatistics::read(entries.get(index), facts, &field.dtype, self.rows())
        });
        Some(columns.collect())
    }

    /// Calls `visit` for each segment that the field at `path`, which must exist, needs for `rows`.
    pub fn segment_uses(
        &self,
        path: &[usize],
        rows: Range<usize>,
        visit: &mut dyn FnMut(SegmentUse),
    ) {
        let mut walk = SegmentWalk {
            wanted: rows,
            visit,
        };
        let all_rows = 0..self.rows();
        walk.enter(&self.layout, &self.dtype, path, &all_rows, Purpose::Data);
    }

    /// A reader at the root. `segments` knows this file by the number `file`.
    pub(crate) fn reader<'a>(
        &'a self,
        file: usize,
        segments: &'a dyn Segments,
    ) -> LayoutReader<'a> {
        LayoutReader {
            segments,
            file,
            layout: &self.layout,
            dtype: &self.dtype,
            place_count: None,
        }
    }

    /// What a zone map says of the field at `path` in `rows`, if it has one. The field must exist, and the rows must
    /// be in bounds and not empty.
    pub fn zone_bounds(
        &self,
        file: usize,
        path: &[usize],
        rows: Range<usize>,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Poll<Option<Bounds>>> {
        match self.reader(file, segments).bounds(path, rows, cx) {
            // In another writer's file this may be a form that we do not know, and the data may still be good.
            Err(error)
                if self.facts.is_none()
                    && matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Unsupported) =>
            {
                Ok(Poll::Ready(None))
            }
            found => found,
        }
    }
}
