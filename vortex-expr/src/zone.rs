//! Time zones: from an instant to what the clocks show, and back. Both are in seconds since 1970.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::timezone::Tz;
use chrono::{DateTime, Offset, TimeZone};
use vortex_array::is_utc;
use vortex_buffer::{Result, error};

use crate::calendar::{CivilDate, SECONDS_IN_DAY, since_monday};
use crate::place::excerpt;

/// The days whose offsets are remembered at once: eleven years, in 32 KiB.
const REMEMBERED_DAYS: usize = 4096;
/// The last year of changes that `chrono-tz` lists.
const LAST_LISTED_YEAR: i32 = 2099;
/// 1800-01-01, before any zone's first change.
const BEFORE_ALL_CHANGES: i64 = -5_364_662_400;

#[derive(Clone)]
pub enum Zone {
    /// This many seconds ahead of UTC.
    Fixed(i32),
    Named(Arc<NamedZone>),
}

/// A zone of the time zone database.
pub struct NamedZone {
    rules: Tz,
    /// The offsets of days without a change, since a search of the rules takes longer than all else that a kernel
    /// does. A slot holds the day above the offset, or `EMPTY`.
    days: Box<[AtomicU64]>,
}

/// All calls share what is remembered of a zone. The database has some 600 names.
static NAMED_ZONES: Mutex<BTreeMap<String, Zone>> = Mutex::new(BTreeMap::new());

/// No offset is this large.
const EMPTY: u64 = i32::MAX as u64;

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    /// The zone of a timestamp type, for many values. The clock of one that has none shows the stored time.
    pub fn of(name: Option<&str>) -> Result<Self> {
        let Some(name) = name else {
            return Ok(Self::UTC);
        };
        let mut known = NAMED_ZONES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(zone) = known.get(name) {
            return Ok(zone.clone());
        }
        let zone = Self::remembering(name, REMEMBERED_DAYS)
            .ok_or_else(|| error!(Invalid, "the time zone {:?} is unknown", excerpt(name)))?;
        if matches!(zone, Self::Named(_)) {
            known.insert(name.to_owned(), zone.clone());
        }
        Ok(zone)
    }

    /// A zone for one value.
    pub fn parse(name: &str) -> Option<Self> {
        Self::remembering(name, 1)
    }

    /// `days` is a power of two.
    fn remembering(name: &str, days: usize) -> Option<Self> {
        if is_utc(name) {
            return Some(Self::UTC);
        }
        let zone = NamedZone {
            rules: name.parse().ok()?,
            days: (0..days).map(|_| EMPTY.into()).collect(),
        };
        if name.starts_with(['+', '-']) {
            return Some(Self::Fixed(zone.search(0)));
        }
        Some(Self::Named(Arc::new(zone)))
    }

    /// How many seconds the clocks are ahead of UTC at `instant`.
    #[inline]
    pub fn offset(&self, instant: i64) -> i64 {
        match self {
            Self::Fixed(offset) => (*offset).into(),
            Self::Named(zone) => zone.offset(instant).into(),
        }
    }

    /// The offset when the clocks show `local`. As in PostgreSQL and DuckDB, a time that they show twice is the later
    /// one, and a time that they skip is read as if they had not.
    #[inline]
    pub fn offset_at_local(&self, local: i64) -> i64 {
        let after = self.offset(local.saturating_add(SECONDS_IN_DAY));
        if self.offset(local.saturating_sub(after)) == after {
            return after;
        }
        self.offset(local.saturating_sub(SECONDS_IN_DAY))
    }

    /// Whether no clock is changed within two days of `instant`. Clocks are set back by a day at most, so they then
    /// show less at all earlier instants, and more at all later ones.
    pub fn is_steady(&self, instant: i64) -> bool {
        let offset = self.offset(instant);
        (-2..=2).all(|days| self.offset(instant.saturating_add(days * SECONDS_IN_DAY)) == offset)
    }
}

impl NamedZone {
    #[inline]
    fn offset(&self, instant: i64) -> i32 {
        let Ok(day) = i32::try_from(instant.div_euclid(SECONDS_IN_DAY)) else {
            return self.search(0);
        };
        let slot = &self.days[day as usize & (self.days.len() - 1)];
        let remembered = slot.load(Ordering::Relaxed);
        if (remembered >> 32) as i32 == day && remembered != EMPTY {
            return remembered as i32;
        }
        let midnight = i64::from(day) * SECONDS_IN_DAY;
        let listed_midnight = listed_day(day) * SECONDS_IN_DAY;
        let offset = self.search(listed_midnight);
        if self.search(listed_midnight + SECONDS_IN_DAY - 1) != offset {
            return self.search(listed_midnight + (instant - midnight));
        }
        let entry = u64::from(day as u32) << 32 | u64::from(offset as u32);
        slot.store(entry, Ordering::Relaxed);
        offset
    }

    fn search(&self, instant: i64) -> i32 {
        let instant = DateTime::from_timestamp(instant.max(BEFORE_ALL_CHANGES), 0);
        let utc = instant.unwrap_or_default().naive_utc();
        let offset = self.rules.offset_from_utc_datetime(&utc);
        offset.fix().local_minus_utc()
    }
}

/// A day that the rules list, and on which they do what they do on `day`. The last rules hold for ever, and name their
/// days by month and weekday, so a later year is like a listed one whose March begins on the same weekday.
fn listed_day(day: i32) -> i64 {
    let date = CivilDate::of(day);
    if date.year <= LAST_LISTED_YEAR {
        return day.into();
    }
    let march = |year| CivilDate::first_of(year, 3).days();
    let own_march = march(date.year - i32::from(date.month < 3));
    let mut year = LAST_LISTED_YEAR - 1;
    while since_monday(march(year)) != since_monday(own_march) {
        year -= 1;
    }
    march(year) + (i64::from(day) - own_march)
}
