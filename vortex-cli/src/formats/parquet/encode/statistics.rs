//! What the footer says of the values in a chunk and in each of its pages.

use anyhow::Result;
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;
use vortex_file::expr::prefix;

use super::plain::{Bounds, Plain};

/// Longer bounds are cut short, as the crate's own are.
const MOST_BOUND_BYTES: usize = 64;

/// What is known of one page.
pub struct PageSummary<T> {
    pub values: usize,
    pub nulls: usize,
    pub bounds: Option<Bounds<T>>,
}

impl<T> PageSummary<T> {
    fn lacks_bounds(&self) -> bool {
        self.values > 0 && self.bounds.is_none()
    }
}

/// A bound as the footer holds it.
struct StoredBound {
    bytes: Vec<u8>,
    is_exact: bool,
}

pub fn chunk_statistics<T: Plain>(
    pages: &[&PageSummary<T>],
    column: &ColumnDescriptor,
) -> Statistics {
    let mut extremes = Vec::new();
    if !pages.iter().any(|page| page.lacks_bounds()) {
        for bounds in pages.iter().filter_map(|page| page.bounds) {
            extremes.extend([bounds.min, bounds.max]);
        }
    }
    let chunk = ChunkSummary {
        bounds: T::bounds(&extremes, column).and_then(|bounds| stored(bounds, column)),
        nulls: pages.iter().map(|page| page.nulls as u64).sum(),
        is_signed: column.sort_order().is_signed(),
    };
    match column.physical_type() {
        PhysicalType::BOOLEAN => chunk.typed(|bytes| bytes == [1]).into(),
        PhysicalType::INT32 => chunk.numbers(i32::from_le_bytes).into(),
        PhysicalType::INT64 => chunk.numbers(i64::from_le_bytes).into(),
        PhysicalType::FLOAT => chunk.numbers(f32::from_le_bytes).into(),
        PhysicalType::DOUBLE => chunk.numbers(f64::from_le_bytes).into(),
        PhysicalType::BYTE_ARRAY => chunk.typed(ByteArray::from).into(),
        _ => chunk.typed(FixedLenByteArray::from).into(),
    }
}

struct ChunkSummary {
    bounds: Option<Bounds<StoredBound>>,
    nulls: u64,
    is_signed: bool,
}

impl ChunkSummary {
    fn numbers<T, const N: usize>(self, parse: fn([u8; N]) -> T) -> ValueStatistics<T> {
        self.typed(|bytes| parse(bytes.try_into().expect("a number has its type's width")))
    }

    fn typed<T>(self, parse: impl Fn(Vec<u8>) -> T) -> ValueStatistics<T> {
        let nulls = Some(self.nulls);
        let Some(Bounds { min, max }) = self.bounds else {
            return ValueStatistics::new(None, None, None, nulls, false);
        };
        let least = Some(parse(min.bytes));
        let greatest = Some(parse(max.bytes));
        ValueStatistics::new(least, greatest, None, nulls, false)
            .with_min_is_exact(min.is_exact)
            .with_max_is_exact(max.is_exact)
            // Old readers look in other fields, which they take to be signed.
            .with_backwards_compatible_min_max(self.is_signed)
    }
}

/// The bounds of each page. There is no index unless all that have values have bounds.
pub fn column_index<T: Plain>(
    pages: &[&PageSummary<T>],
    column: &ColumnDescriptor,
) -> Result<Option<ColumnIndexMetaData>> {
    let mut index = ColumnIndexBuilder::new(column.physical_type());
    for page in pages {
        let nulls = page.nulls as i64;
        match page.bounds.and_then(|bounds| stored(bounds, column)) {
            Some(Bounds { min, max }) => index.append(false, min.bytes, max.bytes, nulls),
            None if page.values == 0 => index.append(true, Vec::new(), Vec::new(), nulls),
            None => return Ok(None),
        }
    }
    Ok(Some(index.build()?))
}

/// Bounds that are short, and still lie around the values. `None` if there are none such.
fn stored<T: Plain>(bounds: Bounds<T>, column: &ColumnDescriptor) -> Option<Bounds<StoredBound>> {
    let min = bounds.min.bytes();
    let max = bounds.max.bytes();
    if column.physical_type() != PhysicalType::BYTE_ARRAY && min.len() > MOST_BOUND_BYTES {
        return None;
    }
    let is_text = matches!(
        column.converted_type(),
        ConvertedType::UTF8 | ConvertedType::JSON
    );
    let above_max = if max.len() <= MOST_BOUND_BYTES {
        max.to_vec()
    } else {
        prefix::upper_bound(&max[..MOST_BOUND_BYTES], is_text)?
    };
    let below_min = prefix::lower_bound(&min[..min.len().min(MOST_BOUND_BYTES)], is_text);
    Some(Bounds {
        min: StoredBound {
            is_exact: below_min == min,
            bytes: below_min.to_vec(),
        },
        max: StoredBound {
            is_exact: above_max == max,
            bytes: above_max,
        },
    })
}
