//! What the ticks of a timestamp type mean on the wall.

use vortex_array::TimeUnit;
use vortex_buffer::Result;

use super::signature::Monotonicity;
use super::types::ticks_in;
use super::whole::Divisor;
use crate::calendar::SECONDS_IN_DAY;
use crate::zone::Zone;

/// A unit and a zone.
#[derive(Clone)]
pub struct Clock {
    pub unit: TimeUnit,
    pub zone: Zone,
    second: Divisor<i64>,
}

/// What a clock shows.
pub struct Reading {
    /// Since 1970.
    pub day: i64,
    /// In ticks.
    pub since_midnight: i64,
    /// The seconds by which it is ahead of UTC.
    pub offset: i64,
}

impl Clock {
    pub fn of(unit: TimeUnit, zone: Option<&str>) -> Result<Self> {
        Ok(Self {
            unit,
            zone: Zone::of(zone)?,
            second: Divisor::new(ticks_in(TimeUnit::Second, unit)),
        })
    }

    pub fn is_utc(&self) -> bool {
        matches!(self.zone, Zone::Fixed(0))
    }

    /// Whether it is never set forward or back.
    pub fn is_fixed(&self) -> bool {
        matches!(self.zone, Zone::Fixed(_))
    }

    #[inline]
    pub fn read(&self, instant: i64) -> Reading {
        let seconds = self.second.floor(instant);
        let offset = self.zone.offset(seconds);
        let local = seconds.saturating_add(offset);
        let whole_seconds = local.rem_euclid(SECONDS_IN_DAY) * self.second.value();
        Reading {
            day: local.div_euclid(SECONDS_IN_DAY),
            since_midnight: whole_seconds + self.second.rest(instant, seconds),
            offset,
        }
    }

    /// The ticks by which it is ahead of UTC.
    #[inline]
    pub fn offset(&self, instant: i64) -> i64 {
        self.zone.offset(self.second.floor(instant)) * self.second.value()
    }

    /// The ticks since 1970 that it shows.
    #[inline]
    pub fn local(&self, instant: i64) -> Option<i64> {
        instant.checked_add(self.offset(instant))
    }

    /// When it shows `local`.
    #[inline]
    pub fn instant(&self, local: i64) -> Option<i64> {
        let offset = self.zone.offset_at_local(self.second.floor(local));
        local.checked_sub(offset * self.second.value())
    }

    /// See [`Zone::is_steady`].
    pub fn is_steady(&self, instant: i64) -> bool {
        self.zone.is_steady(self.second.floor(instant))
    }

    /// That of anything that grows with what the clock shows.
    pub fn monotonicity(&self) -> Monotonicity {
        if self.is_fixed() {
            return Monotonicity::INCREASING;
        }
        let clock = self.clone();
        Monotonicity::within_integers(move |min, max| clock.is_steady(min) && clock.is_steady(max))
    }
}
