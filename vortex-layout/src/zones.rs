//! Zone maps: the bounds of each stretch of a column, in either stored form.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::OnceLock;

use vortex_array::expr::Bounds;
use vortex_array::{Canonical, Context, DType, Field, Form, Kind, PType, Result, Value};

use crate::layout::LayoutKind;
use crate::read::Reader;

/// The rows in a zone of our own files, and the grain at which any file is pruned.
pub const ZONE_ROWS: usize = 8192;

/// A column of a zone table. The discriminants are the bits of `vortex.stats`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Statistic {
    Max = 3,
    Min = 4,
    Sum = 5,
    Nulls = 6,
    Size = 7,
    Nans = 8,
    /// A max inside a struct.
    BoundedMax = 100,
    /// A bool that pruning does not need.
    Flag,
    /// Whether the value in the column before was shortened.
    Shortened,
}

use Statistic::*;

#[derive(prost::Message)]
struct ZonedMessage {
    #[prost(uint32, tag = "1")]
    zone_len: u32,
    #[prost(message, repeated, tag = "2")]
    aggregates: Vec<AggregateMessage>,
}

#[derive(prost::Message)]
struct AggregateMessage {
    #[prost(string, tag = "1")]
    id: String,
}

/// Whether values of this type have bounds that are worth keeping.
pub(crate) fn has_bounds(dtype: &DType) -> bool {
    dtype.width().is_some() || dtype.form() == Form::Strings
}

impl Statistic {
    /// The type of this column, if it applies to values of `dtype`.
    fn dtype(self, dtype: &DType) -> Option<DType> {
        let number = |ptype| Some(DType::primitive(ptype, true));
        match (self, dtype.storage_kind()) {
            (Min | Max, _) => Some(dtype.with_nullable(true)),
            (BoundedMax, _) => {
                let fields = [
                    Field::new("bound", dtype.with_nullable(true)),
                    Field::new("unknown", DType::BOOL),
                ];
                Some(DType::structure(fields, true))
            }
            (Flag, _) => Some(DType::BOOL.with_nullable(true)),
            (Shortened, _) => Some(DType::BOOL),
            (Nans, _) if !dtype.ptype().is_some_and(PType::is_float) => None,
            (Sum, Kind::Primitive(ptype)) if ptype.is_float() => number(PType::F64),
            (Sum, Kind::Primitive(ptype)) if ptype.is_signed() => number(PType::I64),
            (Sum, &Kind::Decimal { precision, scale }) => Some(DType::new(
                Kind::Decimal {
                    precision: 76.min(precision + 10),
                    scale,
                },
                true,
            )),
            (Sum, Kind::Utf8 | Kind::Binary) => None,
            (Sum | Nulls | Size | Nans, _) => number(PType::U64),
        }
    }
}

/// A zoned layout's metadata, and its table once that is decoded.
#[derive(Debug)]
pub(crate) struct ZoneMap {
    /// Whether this is `vortex.stats`, and not `vortex.zoned`.
    pub is_bitset: bool,
    pub metadata: Vec<u8>,
    zones: OnceLock<Option<Zones>>,
}

#[derive(Debug)]
struct Zones {
    zone_len: usize,
    columns: Vec<(Statistic, Canonical)>,
}

impl ZoneMap {
    pub(crate) fn new(is_bitset: bool, metadata: Vec<u8>) -> Box<Self> {
        Box::new(Self {
            is_bitset,
            metadata,
            zones: OnceLock::new(),
        })
    }

    /// The map of a table with these statistics.
    pub(crate) fn of(statistics: &[Statistic]) -> Box<Self> {
        let bits: u16 = statistics
            .iter()
            .map(|&statistic| 1 << statistic as u16)
            .sum();
        Self::new(
            true,
            [&(ZONE_ROWS as u32).to_le_bytes()[..], &bits.to_le_bytes()].concat(),
        )
    }

    /// The rows in a zone, the table's columns and its type, if the metadata is understood.
    pub(crate) fn describe(&self, dtype: &DType) -> Option<(usize, Vec<Statistic>, DType)> {
        let (zone_len, mut columns) = if self.is_bitset {
            let (zone_len, bits) = self.metadata.split_first_chunk()?;
            let by_bit: [&[Statistic]; _] = [
                &[Flag],
                &[Flag],
                &[Flag],
                &[Max, Shortened],
                &[Min, Shortened],
                &[Sum],
                &[Nulls],
                &[Size],
                &[Nans],
            ];
            let set = arrow_buffer::bit_iterator::BitIndexIterator::new(bits, 0, 8 * bits.len());
            (
                u32::from_le_bytes(*zone_len),
                set.map(|bit| by_bit.get(bit).copied())
                    .collect::<Option<Vec<_>>>()?
                    .concat(),
            )
        } else {
            let message: ZonedMessage =
                prost::Message::decode(self.metadata.strip_prefix(&[1])?).ok()?;
            let columns = message.aggregates.iter().map(|aggregate| {
                match aggregate.id.strip_prefix("vortex.")? {
                    "max" => Some(Max),
                    "bounded_max" => Some(BoundedMax),
                    "min" | "bounded_min" => Some(Min),
                    "sum" => Some(Sum),
                    "null_count" => Some(Nulls),
                    "nan_count" => Some(Nans),
                    _ => None,
                }
            });
            (message.zone_len, columns.collect::<Option<_>>()?)
        };
        columns.retain(|column| column.dtype(dtype).is_some());
        let fields = columns
            .iter()
            .filter_map(|column| Some(Field::new("", column.dtype(dtype)?)));
        let table = DType::structure(fields, false);
        (zone_len > 0 && has_bounds(dtype)).then_some((zone_len as usize, columns, table))
    }

    /// The decoded table, if it is of use. The outer `None` means that it has yet to be fetched.
    fn zones(&self, node: Reader<'_>, cx: &mut Context) -> Result<Option<&Option<Zones>>> {
        if let Some(zones) = self.zones.get() {
            return Ok(Some(zones));
        }
        let layout = &node.layout.children[1];
        let described = self
            .describe(node.dtype)
            .filter(|(len, ..)| node.layout.rows.div_ceil(*len) == layout.rows);
        let Some((zone_len, statistics, dtype)) = described else {
            return Ok(Some(self.zones.get_or_init(|| None)));
        };
        let whole = Reader {
            layout,
            dtype: &dtype,
            codes: Some((usize::MAX, 0)),
            ..node
        };
        let Some(table) = whole.read(&[], &(0..layout.rows).into(), cx)? else {
            return Ok(None);
        };
        let mut columns = Vec::new();
        for (index, statistic) in statistics.into_iter().enumerate() {
            match statistic {
                Min | Max | Nulls | Nans => {
                    columns.push((statistic, table.field(index, cx)?.execute(cx)?))
                }
                BoundedMax => {
                    columns.push((Max, table.field(index, cx)?.field(0, cx)?.execute(cx)?))
                }
                _ => {}
            }
        }
        Ok(Some(
            self.zones.get_or_init(|| Some(Zones { zone_len, columns })),
        ))
    }
}

impl Zones {
    fn get(&self, zone: usize, rows: usize, cx: &mut Context) -> Result<Bounds> {
        let mut bounds = Bounds {
            rows: self.zone_len.min(rows - zone * self.zone_len),
            ..Bounds::default()
        };
        for (statistic, column) in &self.columns {
            match (statistic, column.value(zone, cx)?) {
                (_, Value::Null) => {}
                (Min, value) => bounds.min = Some(value),
                (Max, value) => bounds.max = Some(value),
                (Nulls, Value::Int(count)) if count <= bounds.rows as i128 => {
                    bounds.nulls = Some(count as usize)
                }
                (Nans, Value::Int(count)) if count <= bounds.rows as i128 => {
                    bounds.nans = Some(count as usize)
                }
                _ => {}
            }
        }
        Ok(bounds)
    }
}

/// The bounds of the rows of both.
pub(crate) fn merge(left: Bounds, right: Bounds) -> Bounds {
    let has_values =
        |bounds: &Bounds| bounds.nulls.unwrap_or(0) + bounds.nans.unwrap_or(0) < bounds.rows;
    let (in_left, in_right) = (has_values(&left), has_values(&right));
    let outer =
        |left: Option<Value>, right: Option<Value>, side: Ordering| match (in_left, in_right) {
            (true, true) => left.zip(right).map(|(left, right)| {
                if left.compare(&right) == Some(side) {
                    left
                } else {
                    right
                }
            }),
            (true, false) => left,
            (false, _) => right,
        };
    let add = |left: Option<usize>, right: Option<usize>| Some(left? + right?);
    Bounds {
        rows: left.rows + right.rows,
        min: outer(left.min, right.min, Ordering::Less),
        max: outer(left.max, right.max, Ordering::Greater),
        nulls: add(left.nulls, right.nulls),
        nans: add(left.nans, right.nans),
    }
}

impl Reader<'_> {
    /// Bounds that hold for the field at `path` in `rows`, which are few and not empty, and perhaps in more rows.
    /// `None` means that a zone table has yet to be fetched.
    pub(crate) fn bounds(
        self,
        path: &[usize],
        rows: Range<usize>,
        cx: &mut Context,
    ) -> Result<Option<Bounds>> {
        let (layout, unknown) = (
            self.layout,
            Ok(Some(Bounds {
                rows: rows.len(),
                ..Bounds::default()
            })),
        );
        match (&layout.kind, path.split_first()) {
            (LayoutKind::Zoned(map), None) => {
                let Some(zones) = map.zones(self, cx)? else {
                    return Ok(None);
                };
                let Some(zones) = zones else { return unknown };
                let (first, last) = (rows.start / zones.zone_len, (rows.end - 1) / zones.zone_len);
                let first_bounds = zones.get(first, layout.rows, cx)?;
                let mut rest = first + 1..=last;
                rest.try_fold(first_bounds, |all, zone| {
                    Ok(merge(all, zones.get(zone, layout.rows, cx)?))
                })
                .map(Some)
            }
            (LayoutKind::Zoned(_) | LayoutKind::Indexed, _) => Self {
                layout: &layout.children[0],
                ..self
            }
            .bounds(path, rows, cx),
            (LayoutKind::Chunked, _)
                if layout.chunk_of(rows.start) == layout.chunk_of(rows.end - 1) =>
            {
                let chunk = &layout.children[layout.chunk_of(rows.start)];
                Self {
                    layout: chunk,
                    ..self
                }
                .bounds(path, rows.start - chunk.start..rows.end - chunk.start, cx)
            }
            (LayoutKind::Struct, Some((&index, rest))) => {
                let (_, children, fields) = layout.fields(self.dtype)?;
                let field = Self {
                    layout: &children[index],
                    dtype: &fields[index].dtype,
                    ..self
                };
                // A field's zones know nothing of the struct's own nulls.
                let without_counts = |bounds: Bounds| Bounds {
                    nulls: None,
                    nans: bounds.nans.filter(|&n| n == 0),
                    ..bounds
                };
                let bounds = field.bounds(rest, rows, cx)?;
                Ok(if self.dtype.is_nullable() {
                    bounds.map(without_counts)
                } else {
                    bounds
                })
            }
            _ => unknown,
        }
    }
}
