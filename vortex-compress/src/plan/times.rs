//! Dates and times. A timestamp may be split into its day, second and tick.

use std::rc::Rc;

use arrow_buffer::NullBuffer;
use vortex_array::encodings::Wrapper;
use vortex_array::{BLOCK, DType, PType};

use super::numbers::Numbers;
use super::planner::{Candidate, Planner, width_of};
use crate::encodings::{DateTimeParts, SECONDS_PER_DAY};

/// Timestamps that cost no more bits each than this are not worth splitting.
const CHEAP_TIMESTAMP_BITS: f64 = 3.0;
/// The time to join the three parts of a timestamp.
const JOIN_NANOSECONDS: f64 = 0.6;

/// The parts of each timestamp. Those of one before 1970 are all negative.
struct Parts {
    days: Vec<i32>,
    seconds: Vec<i32>,
    ticks: Vec<i32>,
}

impl Parts {
    /// Dividing by a constant is several times as fast.
    fn of<const PER_SECOND: i64>(timestamps: &[i64]) -> Self {
        let mut days = vec![0; timestamps.len()];
        let mut seconds = vec![0; timestamps.len()];
        let mut ticks = vec![0; timestamps.len()];
        for (row, timestamp) in timestamps.iter().enumerate() {
            let all_seconds = timestamp / PER_SECOND;
            days[row] = (all_seconds / SECONDS_PER_DAY) as i32;
            seconds[row] = (all_seconds % SECONDS_PER_DAY) as i32;
            ticks[row] = (timestamp % PER_SECOND) as i32;
        }
        Self {
            days,
            seconds,
            ticks,
        }
    }
}

/// Parts gain by the ticks or seconds that go unused. Then most timestamps end in the same digit, and not one in ten.
fn are_mostly_round(timestamps: &Numbers) -> bool {
    let sample = timestamps.sample();
    let neighbours = sample.iter().zip(&sample[1..]);
    let round = neighbours.filter(|(own, next)| own.abs_diff(**next).is_multiple_of(10));
    3 * round.count() > sample.len()
}

/// They also gain where neighbours lie within seconds of each other, so that a row costs little more than its ticks.
fn share_seconds(dtype: &DType, timestamps: &Numbers, row_cost: f64) -> bool {
    let Some(per_second) = DateTimeParts::ticks_per_second(dtype) else {
        return false;
    };
    let block = timestamps.blocks[timestamps.blocks.len() / 2];
    let seconds_in_block = block.max.abs_diff(block.min) / per_second as u64;
    seconds_in_block < BLOCK as u64 && row_cost > width_of(per_second as u64) as f64
}

impl Planner {
    /// Dates or times of `dtype`, as the integers that they are or, for timestamps, in parts.
    pub(super) fn times(
        self,
        dtype: &DType,
        integers: Rc<Numbers>,
        nulls: Option<&NullBuffer>,
    ) -> Candidate {
        if self.forces("datetimeparts")
            && let Some(parts) = self.timestamp_parts(dtype, &integers, nulls)
        {
            return parts;
        }
        let storage = self.plan_nullable(integers.clone(), nulls);
        let wrapper = dtype.clone();
        let whole = Candidate::over([storage], 0.0, |[storage]| Wrapper::of(wrapper, storage));
        let row_cost = whole.cost / integers.len() as f64;
        let may_gain = are_mostly_round(&integers) || share_seconds(dtype, &integers, row_cost);
        if row_cost <= CHEAP_TIMESTAMP_BITS || !may_gain {
            return whole;
        }
        whole.or_cheaper(self.timestamp_parts(dtype, &integers, nulls))
    }

    /// Days, seconds and ticks, if `dtype` is a timestamp and the days fit the 32 bits that other readers allow.
    fn timestamp_parts(
        self,
        dtype: &DType,
        integers: &Numbers,
        nulls: Option<&NullBuffer>,
    ) -> Option<Candidate> {
        let per_second = DateTimeParts::ticks_per_second(dtype)?;
        for bound in [integers.min, integers.max] {
            i32::try_from(bound / per_second / SECONDS_PER_DAY).ok()?;
        }
        let timestamps = integers.map_keys(|key| key);
        let parts = match per_second {
            1 => Parts::of::<1>(&timestamps),
            1_000 => Parts::of::<1_000>(&timestamps),
            1_000_000 => Parts::of::<1_000_000>(&timestamps),
            _ => Parts::of::<1_000_000_000>(&timestamps),
        };
        let days = Numbers::new(PType::I32, integers.nullable, &parts.days);
        let children = [
            self.plan_nullable(days, nulls),
            self.plan(Numbers::of(PType::I32, &parts.seconds)),
            self.plan(Numbers::of(PType::I32, &parts.ticks)),
        ];
        let time = self.time_cost(JOIN_NANOSECONDS * timestamps.len() as f64);
        let dtype = dtype.clone();
        Some(Candidate::over(children, time, |parts| {
            DateTimeParts::of(dtype, parts)
        }))
    }
}
