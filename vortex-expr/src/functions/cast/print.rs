//! Casts to text, in DuckDB's spellings.

use std::fmt::{Debug, Display, Write};

use arrow_array::cast::AsArray;
use vortex_array::{TimeUnit, with_integer};
use vortex_buffer::Result;

use crate::calendar::MONTHS_IN_YEAR;
use crate::functions::base::clock::Clock;
use crate::functions::base::operands::{Number, Operands, Outcome};
use crate::functions::base::signature::Signature;
use crate::functions::base::strings::written;
use crate::functions::base::types::{Digits, SqlType, ticks_in};
use crate::functions::base::whole::{Whole, with_decimal, with_float};
use crate::moment_text::{write_date, write_offset, write_time};

pub fn conversion(from: &SqlType) -> Result<Option<Signature>> {
    use SqlType::*;
    let with_kernel = |kernel: fn(&mut Operands<'_>) -> Outcome| {
        Signature::new([from.clone()], Text, kernel).never_failing()
    };
    Ok(Some(match from {
        Bool => with_kernel(bools),
        Bytes => with_kernel(escaped_bytes),
        Uuid => with_kernel(uuids),
        &Integer(ptype) => with_integer!(ptype, T => printing(from, write_integer::<T>)),
        Int128 => printing(from, write_integer::<i128>),
        Float(_) => with_float!(from, T => printing(from, write_float::<T>)),
        &Decimal(digits) => with_decimal!(digits.is_wide(), T => {
            printing(from, move |out, value: T| write_decimal(out, value, digits))
        }),
        Date(_) => printing(from, write_date),
        &Time(unit) => times(unit),
        Timestamp(unit, zone) => timestamps(from, Clock::of(*unit, zone.as_deref())?),
        &Duration(unit) => printing(from, move |out, ticks| write_duration(out, ticks, unit)),
        Months => printing(from, write_months),
        Null | Text | List(..) | Other(_) => return Ok(None),
    }))
}

fn printing<T: Number>(
    from: &SqlType,
    write: impl Fn(&mut String, T) + Send + Sync + 'static,
) -> Signature {
    Signature::new([from.clone()], SqlType::Text, move |operands| {
        let values = operands.values::<T>(0);
        written(operands, &mut |row, out| {
            write(out, values[row]);
            Some(())
        })
    })
    .never_failing()
}

fn append(out: &mut String, text: impl Display) {
    write!(out, "{text}").expect("a string takes all text");
}

fn bools(operands: &mut Operands<'_>) -> Outcome {
    let bools = operands.arrays[0].as_boolean();
    written(operands, &mut |row, out| {
        write!(out, "{}", bools.value(row)).ok()
    })
}

fn write_integer<T: itoa::Integer>(out: &mut String, value: T) {
    out.push_str(itoa::Buffer::new().format(value));
}

/// The shortest digits that give the float back. Rust changes to an exponent at the same sizes as DuckDB, but gives it
/// no plus and no second digit.
fn write_float<T: Copy + Debug + Into<f64>>(out: &mut String, value: T) {
    let wide: f64 = value.into();
    if wide.is_nan() {
        // The sign of a computed NaN depends on the CPU.
        return out.push_str("nan");
    }
    append(out, format_args!("{value:?}"));
    if let Some(mark) = out.find('e') {
        let exponent: i32 = out[mark + 1..].parse().expect("Rust wrote it");
        out.truncate(mark);
        append(out, format_args!("e{exponent:+03}"));
    }
}

fn write_decimal<T: Display>(out: &mut String, value: T, digits: Digits) {
    append(out, value);
    let scale = digits.fraction() as usize;
    if scale == 0 {
        return;
    }
    let sign_len = usize::from(out.starts_with('-'));
    // A type that has no digit before the point shows no zero there.
    let least_len = sign_len + scale + usize::from(digits.whole() > 0);
    while out.len() < least_len {
        out.insert(sign_len, '0');
    }
    out.insert(out.len() - scale, '.');
}

fn times(unit: TimeUnit) -> Signature {
    let day = 0..ticks_in(TimeUnit::Day, unit);
    Signature::new([SqlType::Time(unit)], SqlType::Text, move |operands| {
        let ticks = operands.ticks(0)?;
        written(operands, &mut |row, out| {
            let is_in_day = day.contains(&ticks[row]);
            is_in_day.then(|| write_time(out, ticks[row] * unit.nanoseconds()))
        })
    })
}

fn timestamps(from: &SqlType, clock: Clock) -> Signature {
    let has_zone = matches!(from, SqlType::Timestamp(_, Some(_)));
    Signature::new([from.clone()], SqlType::Text, move |operands| {
        let ticks = operands.values::<i64>(0);
        written(operands, &mut |row, out| {
            let reading = clock.read(ticks[row]);
            write_date(out, reading.day.convert()?);
            out.push(' ');
            write_time(out, reading.since_midnight * clock.unit.nanoseconds());
            if has_zone {
                write_offset(out, reading.offset);
            }
            Some(())
        })
    })
}

/// Writes a part of an interval, such as `2 days`, after any others.
fn write_amount(out: &mut String, amount: i64, unit: &str) {
    let space = if out.is_empty() { "" } else { " " };
    let plural = if amount.unsigned_abs() == 1 { "" } else { "s" };
    if amount != 0 {
        append(out, format_args!("{space}{amount} {unit}{plural}"));
    }
}

fn write_duration(out: &mut String, ticks: i64, unit: TimeUnit) {
    let day = ticks_in(TimeUnit::Day, unit);
    write_amount(out, ticks / day, "day");
    let rest = ticks % day;
    if rest == 0 && ticks != 0 {
        return;
    }
    if !out.is_empty() {
        out.push(' ');
    }
    if rest < 0 {
        out.push('-');
    }
    write_time(out, rest.abs() * unit.nanoseconds());
}

fn write_months(out: &mut String, months: i32) {
    write_amount(out, (months / MONTHS_IN_YEAR).into(), "year");
    write_amount(out, (months % MONTHS_IN_YEAR).into(), "month");
    if months == 0 {
        write_time(out, 0);
    }
}

fn escaped_bytes(operands: &mut Operands<'_>) -> Outcome {
    let strings = operands.arrays[0].as_binary_view();
    written(operands, &mut |row, out| {
        for &byte in strings.value(row) {
            if matches!(byte, b' '..=b'~') && !matches!(byte, b'\\' | b'\'' | b'"') {
                out.push(byte.into());
            } else {
                append(out, format_args!("\\x{byte:02X}"));
            }
        }
        Some(())
    })
}

fn uuids(operands: &mut Operands<'_>) -> Outcome {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let uuids = operands.arrays[0].as_fixed_size_binary();
    written(operands, &mut |row, out| {
        for (position, &byte) in uuids.value(row).iter().enumerate() {
            if matches!(position, 4 | 6 | 8 | 10) {
                out.push('-');
            }
            out.push(HEX[usize::from(byte >> 4)].into());
            out.push(HEX[usize::from(byte & 0xF)].into());
        }
        Some(())
    })
}
