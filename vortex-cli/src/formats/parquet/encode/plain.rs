//! The values that Parquet stores: how each is spelled in the plain encoding, and how they sort.

use arrow_array::ArrowNativeTypeOp;
use arrow_buffer::{BooleanBuffer, ToByteSlice};
use half::f16;
use parquet::basic::{SortOrder, Type as PhysicalType};
use parquet::schema::types::ColumnDescriptor;

/// The least and the greatest of some values.
#[derive(Clone, Copy)]
pub struct Bounds<T> {
    pub min: T,
    pub max: T,
}

/// A value of one of Parquet's physical types.
pub trait Plain: Copy + Send + Sync {
    /// Its bytes, without a length. That is how statistics hold it.
    fn bytes(&self) -> &[u8];

    /// Appends `values` to a page.
    fn write(values: &[Self], column: &ColumnDescriptor, page: &mut Vec<u8>);

    /// `None` if there are no values, or if they have no order.
    fn bounds(values: &[Self], column: &ColumnDescriptor) -> Option<Bounds<Self>>;
}

macro_rules! plain_numbers {
    ($($number:ty),*) => {$(
        impl Plain for $number {
            fn bytes(&self) -> &[u8] {
                self.to_byte_slice()
            }

            fn write(values: &[Self], _: &ColumnDescriptor, page: &mut Vec<u8>) {
                page.extend_from_slice(values.to_byte_slice());
            }

            fn bounds(values: &[Self], _: &ColumnDescriptor) -> Option<Bounds<Self>> {
                number_bounds(values)
            }
        }
    )*};
}
plain_numbers!(i32, u32, i64, u64, f16, f32, f64);

fn number_bounds<T: ArrowNativeTypeOp>(values: &[T]) -> Option<Bounds<T>> {
    // The compiler may not reorder the comparisons of floats, so they vectorise only if each lane has its own bounds.
    const LANES: usize = 16;
    let mut least = [*values.first()?; LANES];
    let mut greatest = least;
    let mut has_nan = false;
    let mut widen = |group: &[T]| {
        for ((min, max), &value) in least.iter_mut().zip(&mut greatest).zip(group) {
            *min = if value < *min { value } else { *min };
            *max = if value > *max { value } else { *max };
            has_nan |= value.partial_cmp(&value).is_none();
        }
    };
    let (groups, rest) = values.as_chunks::<LANES>();
    for group in groups {
        widen(group);
    }
    widen(rest);
    // Engines that sort NaN above all numbers would skip it, if the bounds left it out.
    if has_nan {
        return None;
    }
    let mut min = least
        .into_iter()
        .min_by(|left, right| left.compare(*right))?;
    let mut max = greatest
        .into_iter()
        .max_by(|left, right| left.compare(*right))?;
    // The format asks for bounds that take in both zeros.
    if min == T::ZERO {
        min = T::ZERO.neg_wrapping();
    }
    if max == T::ZERO {
        max = T::ZERO;
    }
    Some(Bounds { min, max })
}

impl Plain for bool {
    fn bytes(&self) -> &[u8] {
        if *self { &[1] } else { &[0] }
    }

    fn write(values: &[Self], _: &ColumnDescriptor, page: &mut Vec<u8>) {
        let bits = BooleanBuffer::collect_bool(values.len(), |position| values[position]);
        page.extend_from_slice(&bits.values()[..values.len().div_ceil(8)]);
    }

    fn bounds(values: &[Self], _: &ColumnDescriptor) -> Option<Bounds<Self>> {
        Some(Bounds {
            min: *values.iter().min()?,
            max: *values.iter().max()?,
        })
    }
}

impl Plain for &[u8] {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn write(values: &[Self], column: &ColumnDescriptor, page: &mut Vec<u8>) {
        let has_length = column.physical_type() == PhysicalType::BYTE_ARRAY;
        for value in values {
            if has_length {
                page.extend_from_slice(&(value.len() as u32).to_le_bytes());
            }
            page.extend_from_slice(value);
        }
    }

    fn bounds(values: &[Self], column: &ColumnDescriptor) -> Option<Bounds<Self>> {
        match column.sort_order() {
            SortOrder::UNSIGNED => byte_bounds(values, |first| first),
            // Decimals are big-endian and of one length, so only the first byte has a sign.
            SortOrder::SIGNED => byte_bounds(values, |first| first ^ 0x80),
            SortOrder::UNDEFINED => None,
        }
    }
}

/// `rank` gives a first byte its place in the order. That settles most comparisons, without a call.
fn byte_bounds<'a>(values: &[&'a [u8]], rank: impl Fn(u8) -> u8) -> Option<Bounds<&'a [u8]>> {
    let is_less = |left: &[u8], right: &[u8]| match (left.first(), right.first()) {
        (Some(&left), Some(&right)) if left != right => rank(left) < rank(right),
        _ => left < right,
    };
    let mut min = *values.first()?;
    let mut max = min;
    for &value in values {
        if is_less(value, min) {
            min = value;
        } else if is_less(max, value) {
            max = value;
        }
    }
    Some(Bounds { min, max })
}
