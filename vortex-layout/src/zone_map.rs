//! Zone maps: the bounds of each stretch of a column, in either stored form.

use arrow_buffer::bit_iterator::BitIndexIterator;
use once_cell::race::OnceBox;
use prost::Message;
use vortex_array::{Array, Canonical, Context, DType, Field, Kind, PType, Result, Value};
use vortex_expr::Bounds;

use crate::bounds::{self, has_bounds};

/// The rows in a zone of our own files, and the grain at which any file is pruned.
pub const ZONE_ROWS: usize = 8192;

/// The sum of decimals has this many more digits than they do, up to the most that a decimal may have.
const SUM_DIGITS: u8 = 10;
const MOST_DECIMAL_DIGITS: u8 = 76;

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
                    precision: MOST_DECIMAL_DIGITS.min(precision + SUM_DIGITS),
                    scale,
                },
                true,
            )),
            (Sum, Kind::Utf8 | Kind::Binary) => None,
            (Sum | Nulls | Size | Nans, _) => number(PType::U64),
        }
    }
}

/// The two layouts that hold zone maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ZoneFormat {
    /// `vortex.stats`: the zone's length, and a bit for each statistic. We write this one.
    Stats,
    /// `vortex.zoned`: a version byte, and a message that names the statistics.
    Zoned,
}

/// A zoned layout's metadata, and its table once that is decoded.
#[derive(Debug)]
pub(crate) struct ZoneMap {
    pub format: ZoneFormat,
    pub metadata: Vec<u8>,
    pub decoded: OnceBox<ZoneTable>,
}

/// What a zone table holds.
pub(crate) struct ZoneSchema {
    pub zone_rows: usize,
    pub statistics: Vec<Statistic>,
    /// A struct with a field for each statistic.
    pub dtype: DType,
}

/// The columns of a zone table that pruning uses. Each has a row for each zone.
#[derive(Debug)]
pub(crate) struct ZoneTable {
    zone_rows: usize,
    columns: Vec<(Statistic, Canonical)>,
}

fn parse_stats(metadata: &[u8]) -> Option<(u32, Vec<Statistic>)> {
    let (zone_rows, bits) = metadata.split_first_chunk()?;
    let mut statistics = Vec::new();
    for bit in BitIndexIterator::new(bits, 0, 8 * bits.len()) {
        statistics.extend_from_slice(match bit {
            0..=2 => &[Flag],
            3 => &[Max, Shortened],
            4 => &[Min, Shortened],
            5 => &[Sum],
            6 => &[Nulls],
            7 => &[Size],
            8 => &[Nans],
            _ => return None,
        });
    }
    Some((u32::from_le_bytes(*zone_rows), statistics))
}

fn parse_zoned(metadata: &[u8]) -> Option<(u32, Vec<Statistic>)> {
    const VERSION: u8 = 1;
    let message = ZonedMessage::decode(metadata.strip_prefix(&[VERSION])?).ok()?;
    let mut statistics = Vec::new();
    for aggregate in &message.aggregates {
        statistics.push(match aggregate.id.strip_prefix("vortex.")? {
            "max" => Max,
            "bounded_max" => BoundedMax,
            "min" | "bounded_min" => Min,
            "sum" => Sum,
            "null_count" => Nulls,
            "nan_count" => Nans,
            _ => return None,
        });
    }
    Some((message.zone_len, statistics))
}

impl ZoneMap {
    pub fn new(format: ZoneFormat, metadata: Vec<u8>) -> Box<Self> {
        Box::new(Self {
            format,
            metadata,
            decoded: OnceBox::new(),
        })
    }

    /// The map of a table with these statistics.
    pub fn of(statistics: &[Statistic], zone_rows: usize) -> Box<Self> {
        let bits: u16 = statistics
            .iter()
            .map(|&statistic| 1 << statistic as u16)
            .sum();
        let mut metadata = (zone_rows as u32).to_le_bytes().to_vec();
        metadata.extend(bits.to_le_bytes());
        Self::new(ZoneFormat::Stats, metadata)
    }

    /// What the table holds for a column of `dtype`, if the metadata is understood.
    pub fn schema(&self, dtype: &DType) -> Option<ZoneSchema> {
        let (zone_rows, mut statistics) = match self.format {
            ZoneFormat::Stats => parse_stats(&self.metadata)?,
            ZoneFormat::Zoned => parse_zoned(&self.metadata)?,
        };
        if zone_rows == 0 || !has_bounds(dtype) {
            return None;
        }
        statistics.retain(|statistic| statistic.dtype(dtype).is_some());
        let fields = statistics
            .iter()
            .filter_map(|statistic| Some(Field::new("", statistic.dtype(dtype)?)));
        Some(ZoneSchema {
            zone_rows: zone_rows as usize,
            dtype: DType::structure(fields, false),
            statistics,
        })
    }
}

impl ZoneTable {
    pub fn decode(schema: &ZoneSchema, table: &Array, cx: &mut Context) -> Result<Self> {
        let mut columns = Vec::new();
        for (index, &statistic) in schema.statistics.iter().enumerate() {
            match statistic {
                Min | Max | Nulls | Nans => {
                    columns.push((statistic, table.field(index, cx)?.execute(cx)?));
                }
                BoundedMax => {
                    columns.push((Max, table.field(index, cx)?.field(0, cx)?.execute(cx)?));
                }
                Sum | Size | Flag | Shortened => {}
            }
        }
        Ok(Self {
            zone_rows: schema.zone_rows,
            columns,
        })
    }

    /// The bounds of the zones that `rows`, which are not empty, reach into. The column has `column_rows` rows.
    pub fn bounds(
        &self,
        rows: std::ops::Range<usize>,
        column_rows: usize,
        cx: &mut Context,
    ) -> Result<Bounds> {
        let first = rows.start / self.zone_rows;
        let last = (rows.end - 1) / self.zone_rows;
        let mut all = self.zone(first, column_rows, cx)?;
        for zone in first + 1..=last {
            all = bounds::merge(all, self.zone(zone, column_rows, cx)?);
        }
        Ok(all)
    }

    fn zone(&self, zone: usize, column_rows: usize, cx: &mut Context) -> Result<Bounds> {
        let rows = self.zone_rows.min(column_rows - zone * self.zone_rows);
        let mut bounds = bounds::unknown(rows);
        for (statistic, column) in &self.columns {
            match (statistic, column.value(zone, cx)?) {
                (_, Value::Null) => {}
                (Min, value) => bounds.min = Some(value),
                (Max, value) => bounds.max = Some(value),
                (Nulls, Value::Int(count)) if count <= rows as i128 => {
                    bounds.nulls = Some(count as usize);
                }
                (Nans, Value::Int(count)) if count <= rows as i128 => {
                    bounds.nans = Some(count as usize);
                }
                _ => {}
            }
        }
        Ok(bounds)
    }
}
