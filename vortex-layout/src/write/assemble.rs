//! Building the layout tree and the statistics from compressed chunks.

use vortex_array::compute::Order;
use vortex_array::serde::Serialized;
use vortex_array::{Context, DType, Result, error};
use vortex_compress::Compressor;
use vortex_expr::Bounds;

use super::job::{Chunk, Compressed, DictChunk, EncodedSegment, SortedRun, is_laid_out_by_field};
use super::zone_table::{StoredBound, zone_table};
use crate::bounds::{has_bounds, merge};
use crate::layout::{DictMessage, Layout, LayoutKind};
use crate::parallel::{ParallelFor, parallel_map};
use crate::statistics::ColumnStatistics;
use crate::zone_map::ZoneMap;

/// With fewer zones, a map saves too little over the file's own statistics to pay for its bytes.
const LEAST_ZONES: usize = 3;
/// A larger dictionary is unlikely to come again, and is not kept for comparison.
const MOST_SHARED_DICT_BYTES: usize = 64 << 10;

/// Writes the next segment, and returns its number.
pub type StoreSegment<'a> = &'a mut dyn FnMut(&EncodedSegment) -> Result<u32>;

/// Collects what the footer needs.
pub struct Assembler {
    columns: Vec<ColumnSoFar>,
    zone_rows: usize,
}

struct ColumnSoFar {
    dtype: DType,
    leaves: Vec<Leaf>,
    /// The bounds of each zone, for each leaf that has zones.
    zones: Vec<Vec<Bounds>>,
    /// All its rows, for as long as they are in order.
    sorted: Option<SortedRun>,
    longest_string: Option<usize>,
    nulls: usize,
    plain_bytes: u64,
}

/// The chunks of one field that is no struct, or of a struct's validity.
#[derive(Default)]
struct Leaf {
    chunks: Vec<Layout>,
    open_dict: Option<OpenDict>,
}

/// A dictionary that the next chunk may share.
struct OpenDict {
    message: DictMessage,
    values: Layout,
    fingerprint: Option<Fingerprint>,
    codes: Vec<Layout>,
}

/// All that is stored of a small dictionary's values.
#[derive(PartialEq)]
struct Fingerprint {
    encodings: Vec<&'static str>,
    bytes: Vec<u8>,
}

/// A zone map whose table is compressed, and not stored yet.
struct ReadyZones {
    map: Box<ZoneMap>,
    table: EncodedSegment,
    count: usize,
}

impl Fingerprint {
    fn of(values: &Serialized) -> Result<Option<Self>> {
        if values.data_bytes() > MOST_SHARED_DICT_BYTES {
            return Ok(None);
        }
        let mut encodings = Vec::new();
        let mut bytes = Vec::new();
        values.write(&mut encodings, |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(Some(Self { encodings, bytes }))
    }
}

fn store_flat(segment: &EncodedSegment, rows: usize, store: StoreSegment<'_>) -> Result<Layout> {
    Layout::new(LayoutKind::Flat(store(segment)?), rows, Vec::new())
}

impl Leaf {
    fn push(&mut self, chunk: Chunk, rows: usize, store: StoreSegment<'_>) -> Result<()> {
        match chunk {
            Chunk::Flat(segment) => {
                self.close_dict()?;
                self.chunks.push(store_flat(&segment, rows, store)?);
                Ok(())
            }
            Chunk::Dict(dict) => self.push_dict(dict, rows, store),
        }
    }

    fn push_dict(&mut self, dict: DictChunk, rows: usize, store: StoreSegment<'_>) -> Result<()> {
        let fingerprint = Fingerprint::of(&dict.values.array)?;
        if let Some(open) = &mut self.open_dict
            && fingerprint.is_some()
            && open.fingerprint == fingerprint
            && open.message == dict.message
            && open.values.rows == dict.value_count
        {
            open.codes.push(store_flat(&dict.codes, rows, store)?);
            return Ok(());
        }
        self.close_dict()?;
        self.open_dict = Some(OpenDict {
            message: dict.message,
            values: store_flat(&dict.values, dict.value_count, store)?,
            fingerprint,
            codes: vec![store_flat(&dict.codes, rows, store)?],
        });
        Ok(())
    }

    fn close_dict(&mut self) -> Result<()> {
        if let Some(open) = self.open_dict.take() {
            let codes = Layout::chunked(open.codes)?;
            let kind = LayoutKind::Dict(open.message);
            self.chunks
                .push(Layout::new(kind, codes.rows, vec![open.values, codes])?);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Layout> {
        self.close_dict()?;
        Layout::chunked(self.chunks)
    }
}

/// The rows of both, if the second go on in order where the first end.
fn join_sorted(first: Option<SortedRun>, second: Option<SortedRun>) -> Option<SortedRun> {
    let first = first?;
    let second = second?;
    let seam = Order::of_values(&first.last, &second.first);
    let order = first.order.min(second.order).min(seam);
    (order != Order::Unsorted).then_some(SortedRun {
        order,
        first: first.first,
        last: second.last,
    })
}

/// The types of the leaves that have zones, in the order in which a job finds them.
fn zoned_leaves<'a>(dtype: &'a DType, found: &mut Vec<&'a DType>) {
    match dtype.fields() {
        Some(fields) if !dtype.is_nullable() => {
            for field in fields {
                zoned_leaves(&field.dtype, found);
            }
        }
        _ if has_bounds(dtype) => found.push(dtype),
        _ => {}
    }
}

impl ColumnSoFar {
    fn statistics(&self, rows: usize) -> ColumnStatistics {
        let mut all = Bounds::default();
        if has_bounds(&self.dtype)
            && let Some(zones) = self.zones.first()
        {
            all = zones.iter().cloned().reduce(merge).unwrap_or_default();
        }
        let lower = StoredBound::lower(&all, &self.dtype);
        let upper = StoredBound::upper(&all, &self.dtype);
        ColumnStatistics {
            bounds: Bounds {
                rows,
                min: lower.value,
                max: upper.value,
                nulls: Some(self.nulls),
                nans: all.nans,
            },
            min_is_exact: lower.is_exact,
            max_is_exact: upper.is_exact,
            order: self.sorted.as_ref().map(|run| run.order),
            longest: self.longest_string,
            plain_bytes: Some(self.plain_bytes),
            index: None,
        }
    }

    /// The zone map of each leaf that has zones. A column with too few zones has none at all.
    fn zone_maps(&self, zone_rows: usize, cx: &Context) -> Result<Vec<ReadyZones>> {
        if self.zones.iter().any(|zones| zones.len() < LEAST_ZONES) {
            return Ok(Vec::new());
        }
        let mut dtypes = Vec::new();
        zoned_leaves(&self.dtype, &mut dtypes);
        let mut maps = Vec::new();
        for (zones, dtype) in self.zones.iter().zip(dtypes) {
            let cx = &mut cx.sibling();
            let (map, table) = zone_table(zones, zone_rows, dtype, cx)?;
            let table = EncodedSegment {
                array: Compressor::default().compress(&table, cx)?.serialize(cx)?,
                checksums: Vec::new(),
            };
            maps.push(ReadyZones {
                map,
                table,
                count: zones.len(),
            });
        }
        Ok(maps)
    }
}

impl Assembler {
    /// For rows of this struct type.
    pub fn new(dtype: &DType, zone_rows: usize) -> Self {
        let fields = dtype.fields().unwrap_or_default();
        let columns = fields.iter().map(|field| ColumnSoFar {
            dtype: field.dtype.clone(),
            leaves: Vec::new(),
            zones: Vec::new(),
            sorted: None,
            longest_string: None,
            nulls: 0,
            plain_bytes: 0,
        });
        Self {
            columns: columns.collect(),
            zone_rows,
        }
    }

    /// Stores a job's result. Results come in the order of their jobs.
    pub fn commit(&mut self, done: Compressed, store: StoreSegment<'_>) -> Result<()> {
        let column = &mut self.columns[done.column];
        column.leaves.resize_with(done.chunks.len(), Leaf::default);
        for (leaf, chunk) in column.leaves.iter_mut().zip(done.chunks) {
            leaf.push(chunk, done.rows, store)?;
        }
        let statistics = done.statistics;
        column.zones.resize_with(statistics.zones.len(), Vec::new);
        for (all, zones) in column.zones.iter_mut().zip(statistics.zones) {
            for zone in zones {
                // A job that ends inside a zone leaves it to the next one to finish.
                match all.pop_if(|last| last.rows < self.zone_rows) {
                    Some(start) => all.push(merge(start, zone)),
                    None => all.push(zone),
                }
            }
        }
        column.sorted = match done.first_row {
            0 => statistics.sorted,
            _ => join_sorted(column.sorted.take(), statistics.sorted),
        };
        column.longest_string = column.longest_string.max(statistics.longest_string);
        column.nulls += statistics.nulls;
        column.plain_bytes += statistics.plain_bytes as u64;
        Ok(())
    }

    /// Stores the zone tables, and returns the root of the layout and each column's statistics.
    pub fn finish(
        self,
        rows: usize,
        store: StoreSegment<'_>,
        parallel_for: ParallelFor<'_>,
        cx: &Context,
    ) -> Result<(Layout, Vec<ColumnStatistics>)> {
        let summaries = parallel_map(parallel_for, self.columns.len(), |index| {
            let column = &self.columns[index];
            (
                column.statistics(rows),
                column.zone_maps(self.zone_rows, cx),
            )
        });
        let summaries: Vec<_> = summaries.collect();

        let mut layouts = Vec::new();
        let mut all_statistics = Vec::new();
        for (column, (statistics, zone_maps)) in self.columns.into_iter().zip(summaries) {
            let mut builder = LayoutBuilder {
                leaves: column.leaves.into_iter(),
                zone_maps: zone_maps?.into_iter(),
                rows,
                store,
            };
            layouts.push(match rows {
                0 => Layout::chunked(Vec::new())?,
                _ => builder.build(&column.dtype, false)?,
            });
            all_statistics.push(statistics);
        }
        let root = Layout::new(LayoutKind::Struct, rows, layouts)?;
        Ok((root, all_statistics))
    }
}

/// A column's leaves and zone maps, in the order in which a walk of its type meets them.
struct LayoutBuilder<'a> {
    leaves: std::vec::IntoIter<Leaf>,
    zone_maps: std::vec::IntoIter<ReadyZones>,
    rows: usize,
    store: StoreSegment<'a>,
}

impl LayoutBuilder<'_> {
    fn build(&mut self, dtype: &DType, is_under_nulls: bool) -> Result<Layout> {
        if is_laid_out_by_field(dtype) {
            let is_under_nulls = is_under_nulls || dtype.is_nullable();
            let mut children = Vec::new();
            if dtype.is_nullable() {
                children.push(self.build(&DType::BOOL, is_under_nulls)?);
            }
            for field in dtype.fields().unwrap_or_default() {
                children.push(self.build(&field.dtype, is_under_nulls)?);
            }
            return Layout::new(LayoutKind::Struct, self.rows, children);
        }
        let Some(leaf) = self.leaves.next() else {
            return Err(error!(Invalid, "a column of {dtype} has too few parts"));
        };
        let data = leaf.finish()?;
        if !is_under_nulls
            && has_bounds(dtype)
            && let Some(zones) = self.zone_maps.next()
        {
            let table = store_flat(&zones.table, zones.count, self.store)?;
            return Layout::new(LayoutKind::Zoned(zones.map), self.rows, vec![data, table]);
        }
        Ok(data)
    }
}
