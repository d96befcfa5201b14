//! How numbers are spelled.

use std::borrow::Cow;

use arrow_schema::DECIMAL256_MAX_PRECISION;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// Respells `text` with a decimal point, an ASCII minus and no thousands separators. It may still be no number.
pub fn plain(text: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    let (point, separator) = if mark == DecimalMark::Point {
        ('.', ',')
    } else {
        (',', '.')
    };
    if text
        .bytes()
        .all(|byte| byte < 0x80 && byte != b',' && byte != separator as u8)
    {
        return Some(text.into());
    }
    let (sign, unsigned) = text
        .strip_prefix(['-', '−'])
        .map_or(("", text), |unsigned| ("-", unsigned));
    let (whole, fraction) = unsigned.split_at(unsigned.find(point).unwrap_or(unsigned.len()));
    let groups: Vec<&str> = whole.split([separator, '\u{a0}', '\u{202f}']).collect();
    let well_grouped = match groups.as_slice() {
        [first, rest @ ..] if !rest.is_empty() => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && rest.iter().all(|group| group.len() == 3)
        }
        _ => true,
    };
    well_grouped.then(|| {
        [sign, &groups.concat(), &fraction.replacen(point, ".", 1)]
            .concat()
            .into()
    })
}

/// Respells a [`plain`] number without an exponent or needless zeros, so that `1.50e1` becomes `15`.
/// `None` if it is no number, or has more digits on one side of the point than any exact type holds.
pub fn positional(text: &str) -> Option<String> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }

    // The value is `significant` times ten to the `power`.
    let significant = digits.trim_matches('0');
    if significant.is_empty() {
        return Some("0".into());
    }
    let trailing_zeros = digits.len() - digits.trim_end_matches('0').len();
    let power = i64::from(exponent) + trailing_zeros as i64 - fraction.len() as i64;
    let most_digits = i64::from(DECIMAL256_MAX_PRECISION);
    if significant.len() as i64 + power > most_digits || -power > most_digits {
        return None;
    }

    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    let places = power.unsigned_abs() as usize;
    if power >= 0 {
        return Some(format!("{sign}{significant}{}", "0".repeat(places)));
    }
    let padded = format!("{significant:0>width$}", width = places + 1);
    let (whole, fraction) = padded.split_at(padded.len() - places);
    Some(format!("{sign}{whole}.{fraction}"))
}

/// Whether a float parser that made `value` of `text` ran out of range, and gave infinity or zero in its place.
#[inline]
pub fn left_float_range(text: &str, value: f64) -> bool {
    if value.is_infinite() {
        // An infinity that was meant is spelled in letters.
        return text.bytes().any(|byte| byte.is_ascii_digit());
    }
    let mut mantissa = text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
    value == 0.0 && mantissa.any(|byte| matches!(byte, b'1'..=b'9'))
}

/// A short integer with nothing odd about it: by far the commonest cell.
#[inline]
pub fn is_small_integer(text: &str) -> bool {
    match text.as_bytes() {
        b"0" => true,
        [b'-', b'1'..=b'9', rest @ ..] | [b'1'..=b'9', rest @ ..] => {
            rest.len() < FLOAT_DIGITS && rest.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    }
}

pub fn is_non_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    matches!(unsigned, "NaN" | "nan" | "inf" | "Inf" | "Infinity")
}

/// A 64-bit float keeps any number of this many digits.
pub const FLOAT_DIGITS: usize = 15;

/// What some numbers ask of the type that is to hold them.
#[derive(Clone, Copy, Default)]
pub struct Demands {
    pub fraction: bool,
    /// An exponent, a NaN or an infinity.
    pub float_only: bool,
    pub beyond_integer: bool,
    pub beyond_float: bool,
    pub whole_digits: usize,
    pub scale: usize,
}

impl Demands {
    /// Those of one [`plain`] number. `None` if it is no number, or is a code such as 00123 or +4930123.
    pub fn of(text: &str) -> Option<Self> {
        if is_non_finite(text) {
            return Some(Self {
                float_only: true,
                ..Self::default()
            });
        }
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned);
        let fraction = rest.starts_with('.');
        let (decimals, exponent) = if fraction {
            split_digits(&rest[1..])
        } else {
            ("", rest)
        };
        let is_code =
            (whole.len() > 1 && whole.starts_with('0')) || (text.starts_with('+') && !fraction);
        if is_code || (decimals.is_empty() && (fraction || whole.is_empty())) {
            return None;
        }
        let mut demands = Self {
            fraction,
            whole_digits: whole.len(),
            scale: decimals.len(),
            ..Self::default()
        };
        let decimals = decimals.trim_end_matches('0');
        let digits = match whole {
            "" | "0" => decimals.trim_start_matches('0').len(),
            _ => whole.len() + decimals.len(),
        };
        if !exponent.is_empty() {
            let value: f64 = text.parse().ok()?;
            demands.float_only = true;
            return (value.is_finite() && (value != 0.0 || digits == 0)).then_some(demands);
        }
        if digits > FLOAT_DIGITS {
            demands.beyond_integer = text.parse::<i64>().is_err();
            // Up to 17 digits with a long fraction are how programs print floats. Amounts and ids must be exact.
            let printed_float = digits <= 17 && decimals.len() > 4;
            let kept = || {
                unsigned
                    .parse()
                    .is_ok_and(|value: f64| format!("{value:.*}", demands.scale) == unsigned)
            };
            demands.beyond_float = !printed_float && !kept();
        }
        Some(demands)
    }

    pub fn merge(&mut self, other: Self) {
        self.fraction |= other.fraction;
        self.float_only |= other.float_only;
        self.beyond_integer |= other.beyond_integer;
        self.beyond_float |= other.beyond_float;
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}
