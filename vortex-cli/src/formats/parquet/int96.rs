//! INT96, the timestamp of Impala, Hive and Spark: nanoseconds within a Julian day.
//!
//! No 64-bit timestamp has both its range and its precision, so a column's unit is chosen from its values.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::{ArrayRef, FixedSizeBinaryArray, Int64Array};
use arrow_schema::{DataType, TimeUnit};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int96Type;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use rayon::prelude::*;

use super::shared_file::SharedFile;
use crate::formats::guard::guard;

pub const BYTES: i32 = 12;

const JULIAN_DAY_OF_1970: i64 = 2_440_588;
const NANOS_PER_DAY: i64 = 86_400_000_000_000;
const FINEST_FIRST: [TimeUnit; 4] = [
    TimeUnit::Nanosecond,
    TimeUnit::Microsecond,
    TimeUnit::Millisecond,
    TimeUnit::Second,
];
const SURVEY_BATCH_ROWS: usize = 8192;

fn nanos_per_tick(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

struct Timestamp {
    days_since_1970: i64,
    nanos_of_day: i64,
}

impl Timestamp {
    fn new(julian_day: i32, nanos_of_day: i64) -> Self {
        let stored = Self {
            days_since_1970: i64::from(julian_day) - JULIAN_DAY_OF_1970,
            nanos_of_day,
        };
        if julian_day >= 0 {
            return stored;
        }
        // Spark moves its microseconds to the Julian epoch in 64 bits. Its latest years overflow, and are stored
        // as times just before its earliest. Spark reads them by overflowing back.
        let micros_range = 1000_i128 << 64;
        let earliest = -micros_range / 2;
        let epoch_shift = i128::from(JULIAN_DAY_OF_1970) * i128::from(NANOS_PER_DAY);
        if !(earliest - epoch_shift..earliest).contains(&stored.nanos()) {
            return stored;
        }
        let nanos = stored.nanos() + micros_range;
        Self {
            days_since_1970: (nanos / i128::from(NANOS_PER_DAY)) as i64,
            nanos_of_day: (nanos % i128::from(NANOS_PER_DAY)) as i64,
        }
    }

    fn nanos(&self) -> i128 {
        i128::from(self.days_since_1970) * i128::from(NANOS_PER_DAY) + i128::from(self.nanos_of_day)
    }
}

/// What a column's values ask of its unit.
struct UnitDemands {
    /// Nanoseconds since 1970. Every unit holds zero, so both start there.
    earliest: i128,
    latest: i128,
    /// The units that cut no value short, finest first.
    exact_units: &'static [TimeUnit],
}

impl UnitDemands {
    fn observe(&mut self, value: &Timestamp) {
        self.earliest = self.earliest.min(value.nanos());
        self.latest = self.latest.max(value.nanos());
        while let [finer @ .., coarsest] = self.exact_units
            && value.nanos_of_day % nanos_per_tick(*coarsest) != 0
        {
            self.exact_units = finer;
        }
    }

    fn allow(&self, unit: TimeUnit) -> bool {
        let in_range =
            |nanos: i128| i64::try_from(nanos / i128::from(nanos_per_tick(unit))).is_ok();
        self.exact_units.contains(&unit) && in_range(self.earliest) && in_range(self.latest)
    }
}

/// Reads a column through. Gives `preferred` if that holds every value exactly, and else the finest unit that does.
pub fn choose_unit(
    file: &SharedFile,
    metadata: &ParquetMetaData,
    column: usize,
    preferred: TimeUnit,
) -> Result<TimeUnit> {
    let row_groups = metadata.row_groups().par_iter();
    let demands = row_groups
        .map(|row_group| guard(|| survey(file, row_group, column)))
        .collect::<Result<Vec<_>>>()?;
    for unit in std::iter::once(preferred).chain(FINEST_FIRST) {
        if demands.iter().all(|row_group| row_group.allow(unit)) {
            return Ok(unit);
        }
    }
    bail!(
        "no timestamp type holds these INT96 values: some are too precise for the range of the others \
         (nanoseconds reach only from 1677 to 2262)"
    )
}

fn survey(file: &SharedFile, row_group: &RowGroupMetaData, column: usize) -> Result<UnitDemands> {
    let mut demands = UnitDemands {
        earliest: 0,
        latest: 0,
        exact_units: &FINEST_FIRST,
    };
    let rows = usize::try_from(row_group.num_rows())?;
    if rows == 0 {
        return Ok(demands);
    }
    let chunk = row_group.column(column);
    let pages = SerializedPageReader::new(Arc::new(file.clone()), chunk, rows, None)?;
    let mut reader = ColumnReaderImpl::<Int96Type>::new(chunk.column_descr_ptr(), Box::new(pages));

    let mut definitions = Vec::new();
    let mut repetitions = Vec::new();
    let mut values = Vec::new();
    loop {
        let counts = reader.read_records(
            SURVEY_BATCH_ROWS,
            Some(&mut definitions),
            Some(&mut repetitions),
            &mut values,
        )?;
        if counts == (0, 0, 0) {
            return Ok(demands);
        }
        for value in values.drain(..) {
            let words = value.data();
            let nanos_of_day = i64::from(words[1]) << 32 | i64::from(words[0]);
            demands.observe(&Timestamp::new(words[2] as i32, nanos_of_day));
        }
        definitions.clear();
        repetitions.clear();
    }
}

/// Turns the stored bytes into timestamps of a unit that [`choose_unit`] gave.
pub fn decode(
    stored: &FixedSizeBinaryArray,
    unit: TimeUnit,
    target: &DataType,
) -> Result<ArrayRef> {
    let tick = nanos_per_tick(unit);
    let ticks_per_day = NANOS_PER_DAY / tick;
    let ticks = Int64Array::from_unary(stored, |bytes| {
        let nanos_of_day = i64::from_le_bytes(*bytes.first_chunk().expect("12 bytes"));
        let julian_day = i32::from_le_bytes(*bytes.last_chunk().expect("12 bytes"));
        let value = Timestamp::new(julian_day, nanos_of_day);
        // Every value fits, but the start of its day may not, nor may the bytes under a null.
        let midnight = value.days_since_1970.wrapping_mul(ticks_per_day);
        midnight.wrapping_add(value.nanos_of_day / tick)
    });
    Ok(arrow_cast::cast(&ticks, target)?)
}
