//! The Gregorian calendar, carried on to all years. Year 0 is 1 BC, and days are counted from 1970-01-01.
//!
//! The conversions follow Neri and Schneider, "Euclidean affine functions and their application to calendar
//! algorithms". They have no branches or tables, so loops over them vectorise. Their years begin in March, which puts
//! the leap day last.

pub const SECONDS_IN_DAY: i64 = 86_400;
pub const MONTHS_IN_YEAR: i32 = 12;

/// The calendar repeats after an *era* of 400 years.
const YEARS_IN_ERA: i32 = 400;
const DAYS_IN_ERA: u32 = 146_097;
const DAYS_IN_FOUR_YEARS: u32 = 1461;
/// From 0000-03-01.
const DAYS_TO_1970: u32 = 719_468;
/// From March 1 to January 1.
const DAYS_TO_JANUARY: u32 = 306;

/// A date as people write it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CivilDate {
    pub year: i32,
    /// From 1.
    pub month: u32,
    /// From 1.
    pub day: u32,
}

impl CivilDate {
    #[inline(always)]
    pub fn of(days: i32) -> Self {
        // Whole eras are set aside, so that the rest is positive, and fits 32 bits when counted in quarter days.
        let eras = days / DAYS_IN_ERA as i32;
        let rest = (days % DAYS_IN_ERA as i32 + DAYS_TO_1970 as i32) as u32;

        let quarters = 4 * rest + 3;
        let century = quarters / DAYS_IN_ERA;
        let quarters_in_century = (quarters % DAYS_IN_ERA) | 3;
        let year_in_century = quarters_in_century / DAYS_IN_FOUR_YEARS;
        let since_march = quarters_in_century % DAYS_IN_FOUR_YEARS / 4;

        // A line with this slope steps up exactly where the months do. They are numbered 3 to 14.
        let on_line = 2141 * since_march + 197_913;
        let month = on_line >> 16;
        let is_next_year = since_march >= DAYS_TO_JANUARY;
        let year = 100 * century + year_in_century + u32::from(is_next_year);
        Self {
            year: year as i32 + eras * YEARS_IN_ERA,
            month: if is_next_year { month - 12 } else { month },
            day: (on_line & 0xFFFF) / 2141 + 1,
        }
    }

    #[inline(always)]
    pub fn first_of(year: i32, month: u32) -> Self {
        Self {
            year,
            month,
            day: 1,
        }
    }

    /// The days since 1970.
    #[inline(always)]
    pub fn days(self) -> i64 {
        let is_before_march = self.month < 3;
        let year = self.year - i32::from(is_before_march);
        let month = self.month + if is_before_march { 12 } else { 0 };
        let eras = year.div_euclid(YEARS_IN_ERA);
        let year_in_era = year.rem_euclid(YEARS_IN_ERA) as u32;
        let to_year = DAYS_IN_FOUR_YEARS * year_in_era / 4 - year_in_era / 100;
        let to_month = (979 * month - 2919) / 32;
        let in_era = to_year + to_month + self.day - 1;
        i64::from(eras) * i64::from(DAYS_IN_ERA) + i64::from(in_era) - i64::from(DAYS_TO_1970)
    }

    #[inline(always)]
    pub fn days_in_month(self) -> u32 {
        // A multiple of 100 is one of 400 if it is one of 16.
        let leap_cycle = if self.year % 100 == 0 { 16 } else { 4 };
        let is_leap = self.year & (leap_cycle - 1) == 0;
        // Odd months are long until July, and even ones from August.
        let usual = 30 + ((self.month + self.month / 8) & 1);
        if self.month == 2 {
            28 + u32::from(is_leap)
        } else {
            usual
        }
    }

    /// The same day of another month, or the last day of that month if it is too short.
    #[inline(always)]
    pub fn plus_months(self, months: i32) -> Self {
        let month = self.month as i32 - 1 + months.rem_euclid(MONTHS_IN_YEAR);
        let year = self.year + months.div_euclid(MONTHS_IN_YEAR) + month / MONTHS_IN_YEAR;
        let first = Self::first_of(year, (month % MONTHS_IN_YEAR) as u32 + 1);
        Self {
            day: self.day.min(first.days_in_month()),
            ..first
        }
    }
}

/// The day of the week, from 0 for Monday.
#[inline(always)]
pub fn since_monday(days: i64) -> i64 {
    // 1970 began on a Thursday.
    (days + 3).rem_euclid(7)
}

/// The year of ISO 8601, whose weeks begin on Monday and belong to the year of their Thursday.
#[inline(always)]
pub fn iso_year(days: i32) -> i32 {
    let to_thursday = 3 - since_monday(days.into()) as i32;
    CivilDate::of(days.saturating_add(to_thursday)).year
}

/// The Monday on which an ISO year begins. Its first week holds January 4.
#[inline(always)]
pub fn iso_year_start(year: i32) -> i64 {
    let fourth = CivilDate::first_of(year, 1).days() + 3;
    fourth - since_monday(fourth)
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate};

    use super::*;

    #[test]
    fn dates_agree_with_chrono() {
        for days in (-90_000_000..90_000_000).step_by(9973).chain(-800..12_000) {
            let expected = NaiveDate::from_epoch_days(days).unwrap();
            let date = CivilDate::of(days);
            assert_eq!(
                (date.year, date.month, date.day),
                (expected.year(), expected.month(), expected.day())
            );
            assert_eq!(date.days(), i64::from(days));
            assert_eq!(
                date.days_in_month(),
                u32::from(expected.num_days_in_month())
            );
            assert_eq!(iso_year(days), expected.iso_week().year());
        }
    }

    #[test]
    fn the_first_and_last_days_come_back() {
        for days in [i32::MIN, i32::MAX] {
            assert_eq!(CivilDate::of(days).days(), i64::from(days));
        }
    }
}
