//! The planner comes close to the size that each kind of numbers needs.

use arrow_buffer::i256;
use rand::prelude::*;
use vortex_array::encodings::{Decimal, Wrapper};
use vortex_array::{Array, Context, DType, Kind, Native, Temporal, TimeUnit};
use vortex_compress::Compressor;

use crate::{through_bytes, values_of};

const ROWS: usize = 16 << 10;

fn column<T: Native>(mut value: impl FnMut(&mut StdRng, usize) -> T) -> Array {
    let rng = &mut StdRng::seed_from_u64(1);
    Array::from_values((0..ROWS).map(|row| value(rng, row)).collect())
}

#[track_caller]
fn assert_takes_at_most(array: &Array, most_bits: f64) {
    let cx = &mut Context::default();
    let compressed = Compressor::default().compress(array, cx).unwrap();
    assert!(values_of(&through_bytes(&compressed)) == values_of(array));
    let bits = 8.0 * compressed.serialize(cx).unwrap().data_bytes() as f64 / ROWS as f64;
    assert!(bits <= most_bits, "{bits} bits in {compressed:?}");
}

#[test]
fn narrow_ranges_take_their_width_wherever_they_lie() {
    for width in [1, 7, 8, 9, 16, 17, 32, 33] {
        let offset = |rng: &mut StdRng| rng.random_range(0..1i64 << width);
        let most_bits = f64::from(width);
        assert_takes_at_most(&column(|rng, _| i64::MIN + offset(rng)), most_bits);
        assert_takes_at_most(&column(|rng, _| i64::MAX - offset(rng)), most_bits);
        assert_takes_at_most(&column(|rng, _| offset(rng) - 1), most_bits);
        assert_takes_at_most(&column(|rng, _| u64::MAX - offset(rng) as u64), most_bits);
    }
}

#[test]
fn a_count_that_wraps_is_no_sequence() {
    let bytes: Vec<u8> = (0..=255).map(|row: u8| row.wrapping_add(200)).collect();
    let array = Array::from_values(bytes);
    let compressed = vortex_compress::compress(&array).unwrap();
    assert_eq!(values_of(&compressed), values_of(&array));
}

#[test]
fn floats_with_any_decimal_places_take_the_bits_of_their_digits() {
    for places in 0..=12 {
        let scale = 10u64.pow(places) as f64;
        let floats = column(|rng, _| f64::from(rng.random_range(-500_000..500_000)) / scale);
        assert_takes_at_most(&floats, 21.0);
    }
}

#[test]
fn ascending_numbers_take_the_bits_of_their_steps() {
    for (multiple, stray_row) in [(1, 0), (256, 0), (256, 777)] {
        let mut sum = 0u64;
        let ascending = column(|rng, row| {
            sum += multiple * rng.random_range(1..=16) * 4;
            sum + u64::from(row > 0 && row == stray_row)
        });
        assert_takes_at_most(&ascending, 5.0);
    }
}

#[test]
fn whole_seconds_in_nanoseconds_take_the_bits_of_seconds() {
    for rows_per_stray in [usize::MAX, ROWS / 2, 100] {
        let nanoseconds = column(|rng, row| {
            let stray = if row % rows_per_stray == 1 { 123 } else { 0 };
            rng.random_range(-40_000..40_000i64) * 1_000_000_000 + stray
        });
        let timestamp = Temporal::Timestamp(TimeUnit::Nanosecond, None).dtype(false);
        assert_takes_at_most(&Wrapper::of(timestamp, nanoseconds).unwrap(), 18.0);
    }
}

#[test]
fn many_timestamps_in_each_second_take_the_bits_of_their_ticks() {
    let mut now = 1_700_000_000_000_000i64;
    let microseconds = column(|rng, _| {
        now += rng.random_range(0..100_000);
        now
    });
    let timestamp = Temporal::Timestamp(TimeUnit::Microsecond, None).dtype(false);
    assert_takes_at_most(&Wrapper::of(timestamp, microseconds).unwrap(), 22.0);
}

#[test]
fn wide_decimals_that_repeat_take_the_bits_of_their_codes() {
    let rng = &mut StdRng::seed_from_u64(1);
    for (precision, width) in [(38, 16), (76, 32)] {
        let mut cells = Vec::<u8>::new();
        for _ in 0..ROWS {
            let value = i256::from_i128(rng.random_range(-8..8) * 10i128.pow(30));
            cells.extend(&value.to_le_bytes()[..width]);
        }
        let kind = Kind::Decimal {
            precision,
            scale: 2,
        };
        let dtype = DType::new(kind, true);
        let valid: Array = (0..ROWS).map(|row| row % 7 != 0).collect();
        let decimals = Decimal::from_cells(dtype, cells.into(), width, Some(valid)).unwrap();
        assert_takes_at_most(&decimals, 5.5);
    }
}
