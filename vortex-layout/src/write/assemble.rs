//! Building the layout tree and the statistics from compressed chunks.

use vortex_array::compute::Order;
use vortex_array::expr::Bounds;
use vortex_array::serde::Serialized;
use vortex_array::{Context, DType, Result, Value, error};
use vortex_compress::Compressor;

use super::job::{Chunk, Compressed, is_split};
use super::zone_table::{shortened, zone_table};
use crate::layout::{DictMessage, Layout, LayoutKind};
use crate::zones::{has_bounds, merge};
use crate::{ColumnStatistics, ZONE_ROWS};

/// With fewer zones, a map saves too little over the file's own statistics to pay for its bytes.
const LEAST_ZONES: usize = 3;
/// A larger dictionary is unlikely to come again, and is not kept for comparison.
const MOST_SHARED_DICT_BYTES: usize = 64 << 10;

/// Writes an array as the next segment, and returns its number.
pub type Store<'a> = &'a mut dyn FnMut(&Serialized) -> Result<u32>;

/// Collects what the footer needs.
pub struct Assembler {
    dtype: DType,
    columns: Vec<Column>,
}

#[derive(Default)]
struct Column {
    leaves: Vec<Leaf>,
    zones: Vec<Vec<Bounds>>,
    /// While the column is sorted: how strictly, and its last value.
    order: Option<(Order, Value)>,
    longest: Option<usize>,
    nulls: usize,
    plain_bytes: u64,
}

#[derive(Default)]
struct Leaf {
    chunks: Vec<Layout>,
    dict: Option<OpenDict>,
}

/// A dictionary that the next chunk may share.
struct OpenDict {
    message: DictMessage,
    values: Layout,
    stored_values: Option<(Vec<&'static str>, Vec<u8>)>,
    codes: Vec<Layout>,
}

fn flat(array: &Serialized, rows: usize, store: Store<'_>) -> Result<Layout> {
    Layout::new(LayoutKind::Flat(store(array)?), rows, Vec::new())
}

impl Leaf {
    fn push(&mut self, chunk: Chunk, rows: usize, store: Store<'_>) -> Result<()> {
        let (message, values, value_count, codes) = match chunk {
            Chunk::Dict {
                message,
                values,
                value_count,
                codes,
            } => (message, values, value_count, codes),
            Chunk::Flat(array) => {
                self.close_dict()?;
                return flat(&array, rows, store).map(|chunk| self.chunks.push(chunk));
            }
        };
        let mut stored_values =
            (values.data_bytes() <= MOST_SHARED_DICT_BYTES).then(<(Vec<_>, Vec<u8>)>::default);
        if let Some((ids, bytes)) = &mut stored_values {
            values.write(ids, |piece| Ok(std::io::Write::write_all(bytes, piece)?))?;
        }
        let is_same = |open: &OpenDict| {
            stored_values.is_some()
                && (&open.message, open.values.rows, &open.stored_values)
                    == (&message, value_count, &stored_values)
        };
        if !self.dict.as_ref().is_some_and(is_same) {
            self.close_dict()?;
            self.dict = Some(OpenDict {
                message,
                values: flat(&values, value_count, store)?,
                stored_values,
                codes: Vec::new(),
            });
        }
        let codes = flat(&codes, rows, store)?;
        self.dict
            .iter_mut()
            .zip([codes])
            .for_each(|(open, codes)| open.codes.push(codes));
        Ok(())
    }

    fn close_dict(&mut self) -> Result<()> {
        if let Some(OpenDict {
            message,
            values,
            codes,
            ..
        }) = self.dict.take()
        {
            let codes = Layout::chunked(codes)?;
            self.chunks.push(Layout::new(
                LayoutKind::Dict(message),
                codes.rows,
                vec![values, codes],
            )?);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Layout> {
        self.close_dict()?;
        Layout::chunked(self.chunks)
    }
}

impl Assembler {
    /// For rows of this struct type.
    pub fn new(dtype: DType) -> Self {
        Self {
            columns: dtype
                .fields()
                .unwrap_or_default()
                .iter()
                .map(|_| Column::default())
                .collect(),
            dtype,
        }
    }

    /// Stores a job's result. Results come in the order of their jobs.
    pub fn commit(&mut self, done: Compressed, store: Store<'_>) -> Result<()> {
        let column = &mut self.columns[done.column];
        column.leaves.resize_with(done.chunks.len(), Leaf::default);
        for (leaf, chunk) in column.leaves.iter_mut().zip(done.chunks) {
            leaf.push(chunk, done.rows, store)?;
        }
        column.zones.resize_with(done.zones.len(), Vec::new);
        for (all, zones) in column.zones.iter_mut().zip(done.zones) {
            for zone in zones {
                let open = all.pop_if(|last| last.rows < ZONE_ROWS);
                all.push(open.into_iter().fold(zone, merge));
            }
        }
        column.order = match (column.order.take(), done.order) {
            (_, Some((order, _, last))) if done.first_row == 0 => Some((order, last)),
            (Some((so_far, end)), Some((order, first, last))) => {
                Some((so_far.min(order).min(Order::of_values(&end, &first)), last))
                    .filter(|it| it.0 != Order::Unsorted)
            }
            _ => None,
        };
        column.longest = column.longest.max(done.longest);
        column.nulls += done.nulls;
        column.plain_bytes += done.plain_bytes as u64;
        Ok(())
    }

    /// Stores the zone tables, and returns the root of the layout and each column's statistics.
    pub fn finish(
        self,
        rows: usize,
        store: Store<'_>,
        cx: &Context,
    ) -> Result<(Layout, Vec<ColumnStatistics>)> {
        let (mut layouts, mut statistics) = (Vec::new(), Vec::new());
        for (column, field) in self
            .columns
            .into_iter()
            .zip(self.dtype.fields().unwrap_or_default())
        {
            let own_zones = column.zones.first().filter(|_| has_bounds(&field.dtype));
            let bounds = own_zones
                .and_then(|zones| zones.iter().cloned().reduce(merge))
                .unwrap_or_default();
            let (min, min_is_exact) = shortened(bounds.min.as_ref(), &field.dtype, false);
            let (max, max_is_exact) = shortened(bounds.max.as_ref(), &field.dtype, true);
            let bounds = Bounds {
                rows,
                min,
                max,
                nulls: Some(column.nulls),
                nans: bounds.nans,
            };
            let (order, longest) = (column.order.map(|(order, _)| order), column.longest);
            statistics.push(ColumnStatistics {
                bounds,
                min_is_exact,
                max_is_exact,
                order,
                longest,
                plain_bytes: Some(column.plain_bytes),
            });

            let mut parts = Parts {
                leaves: column.leaves.into_iter(),
                zones: column.zones.into_iter(),
                rows,
                store,
                cx,
            };
            layouts.push(if rows == 0 {
                Layout::chunked(Vec::new())
            } else {
                parts.layout(&field.dtype, true)
            }?);
        }
        Ok((Layout::new(LayoutKind::Struct, rows, layouts)?, statistics))
    }
}

/// A column's leaves and zones, in the order in which a walk of its type meets them.
struct Parts<'a> {
    leaves: std::vec::IntoIter<Leaf>,
    zones: std::vec::IntoIter<Vec<Bounds>>,
    rows: usize,
    store: Store<'a>,
    cx: &'a Context,
}

impl Parts<'_> {
    fn layout(&mut self, dtype: &DType, zoned: bool) -> Result<Layout> {
        if let Some(fields) = dtype.fields().filter(|_| is_split(dtype)) {
            let (validity, zoned) = (
                dtype.is_nullable().then_some(&DType::BOOL),
                zoned && !dtype.is_nullable(),
            );
            let children = validity
                .into_iter()
                .chain(fields.iter().map(|field| &field.dtype));
            let children = children
                .map(|child| self.layout(child, zoned))
                .collect::<Result<_>>()?;
            return Layout::new(LayoutKind::Struct, self.rows, children);
        }
        let data = self
            .leaves
            .next()
            .ok_or_else(|| error!(Invalid, "a column of {dtype} has too few parts"))?
            .finish()?;
        let zones = if zoned && has_bounds(dtype) {
            self.zones.next()
        } else {
            None
        };
        let Some(zones) = zones.filter(|zones| zones.len() >= LEAST_ZONES) else {
            return Ok(data);
        };
        let cx = &mut self.cx.sibling();
        let (map, table) = zone_table(&zones, dtype, cx)?;
        let table = flat(
            &Compressor::default().compress(&table, cx)?.serialize(cx)?,
            zones.len(),
            self.store,
        )?;
        Layout::new(LayoutKind::Zoned(map), self.rows, vec![data, table])
    }
}
