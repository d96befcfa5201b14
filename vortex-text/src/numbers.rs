//! How numbers are spelled.

use std::borrow::Cow;

use arrow_schema::DECIMAL256_MAX_PRECISION;

/// A 64-bit float keeps any number of this many digits.
pub const FLOAT_DIGITS: usize = 15;
/// This many digits tell any two 64-bit floats apart, so programs print no more.
pub const PRINTED_FLOAT_DIGITS: usize = 17;
/// No currency has more decimals.
pub const AMOUNT_DECIMALS: usize = 4;
pub const GROUP_DIGITS: usize = 3;
/// In India, the groups above the last have this many.
const LAKH_DIGITS: usize = 2;
/// What groups thousands under either decimal mark: spaces, and the Swiss apostrophe.
const GROUP_SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];
const CURRENCY_SIGNS: [char; 5] = ['$', '€', '£', '¥', '₹'];

/// What parts a number's decimals from its whole part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl DecimalMark {
    pub(crate) fn byte(self) -> u8 {
        match self {
            Self::Point => b'.',
            Self::Comma => b',',
        }
    }

    fn thousands_separator(self) -> char {
        match self {
            Self::Point => ',',
            Self::Comma => '.',
        }
    }
}

/// Respells `text` with a decimal point, an ASCII minus and no thousands separators. It may still be no number.
pub fn plain(text: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    let separator = mark.thousands_separator();
    let is_plain = |byte: u8| byte.is_ascii() && !b", '".contains(&byte) && byte != separator as u8;
    if text.bytes().all(is_plain) && !text.ends_with('-') {
        return Some(text.into());
    }
    if text.contains(is_full_width) {
        let narrow: String = text.chars().map(narrowed).collect();
        return Some(plain(&narrow, mark)?.into_owned().into());
    }
    let point = char::from(mark.byte());
    let (sign, unsigned) = match (text.strip_prefix(['-', '−']), text.strip_suffix('-')) {
        (Some(unsigned), _) => ("-", unsigned),
        // Ledgers put the sign last. Without decimals, 1990- is more likely an open range.
        (None, Some(unsigned)) if unsigned.contains(point) => ("-", unsigned),
        (None, _) => ("", text),
    };
    if unsigned.starts_with(char::is_alphabetic) {
        return None;
    }
    let (whole, fraction) = unsigned.split_at(unsigned.find(point).unwrap_or(unsigned.len()));
    let groups: Vec<&str> = whole
        .split(|character| character == separator || GROUP_SEPARATORS.contains(&character))
        .collect();
    if groups.len() > 1 && !are_thousands(&groups) && !are_lakhs(whole) {
        return None;
    }
    let fraction = fraction.replacen(point, ".", 1);
    Some([sign, &groups.concat(), &fraction].concat().into())
}

/// The wide forms of `+,-./` and the digits, which East Asian keyboards type.
fn is_full_width(character: char) -> bool {
    ('＋'..='９').contains(&character)
}

fn narrowed(character: char) -> char {
    if !is_full_width(character) {
        return character;
    }
    char::from(b'+' + (character as u32 - '＋' as u32) as u8)
}

fn are_thousands(groups: &[&str]) -> bool {
    // The `2e1` of 1.2e1 is no group.
    let is_full = |group: &&str| split_digits(group) == (*group, "") && group.len() == GROUP_DIGITS;
    (1..=GROUP_DIGITS).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(is_full)
}

/// Whether `whole` is grouped like 12,34,567.
fn are_lakhs(whole: &str) -> bool {
    let groups: Vec<&str> = whole.split(',').collect();
    let [first, middle @ .., last] = &groups[..] else {
        return false;
    };
    (1..=LAKH_DIGITS).contains(&first.len())
        && !first.starts_with('0')
        && middle.iter().all(|group| group.len() == LAKH_DIGITS)
        && last.len() == GROUP_DIGITS
}

/// Whether `text` is a number with something beside it, as `$12`, `5%` and `(7.25)` are.
pub fn is_amount(text: &str) -> bool {
    let is_adornment =
        |character| CURRENCY_SIGNS.contains(&character) || "%()- \u{a0}".contains(character);
    let number = text.trim_matches(is_adornment);
    let is_number = |mark| plain(number, mark).is_some_and(|plain| Demands::of(&plain).is_some());
    number != text.trim_start_matches('-')
        && (is_number(DecimalMark::Point) || is_number(DecimalMark::Comma))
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

#[inline]
pub fn is_non_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    matches!(
        unsigned,
        "NaN" | "nan" | "NAN" | "inf" | "Inf" | "INF" | "Infinity"
    )
}

/// What some numbers ask of the type that is to hold them.
#[derive(Clone, Copy, Default)]
pub struct Demands {
    /// A decimal mark.
    pub fraction: bool,
    /// An exponent, a NaN or an infinity.
    pub float_only: bool,
    /// An `i64` cannot hold one.
    pub beyond_integer: bool,
    /// An `f64` would change one.
    pub beyond_float: bool,
    /// The most digits before the mark, and the most after it.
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
        let lacks_digits = decimals.is_empty() && (fraction || whole.is_empty());
        if is_code || lacks_digits {
            return None;
        }
        let mut demands = Self {
            fraction,
            whole_digits: whole.len(),
            scale: decimals.len(),
            ..Self::default()
        };

        // Only the significant digits decide whether a float keeps the number.
        let decimals = decimals.trim_end_matches('0');
        let digits = match whole {
            "" | "0" => decimals.trim_start_matches('0').len(),
            _ => whole.len() + decimals.len(),
        };
        if !exponent.is_empty() {
            let value: f64 = text.parse().ok()?;
            demands.float_only = true;
            let in_range = value.is_finite() && (value != 0.0 || digits == 0);
            return in_range.then_some(demands);
        }
        if digits > FLOAT_DIGITS {
            demands.beyond_integer = text.parse::<i64>().is_err();
            // Many decimals are how programs print floats. Amounts and ids must be exact.
            let is_printed_float =
                digits <= PRINTED_FLOAT_DIGITS && decimals.len() > AMOUNT_DECIMALS;
            demands.beyond_float = !is_printed_float && !float_keeps(unsigned, demands.scale);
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

/// Whether the nearest float, printed with `scale` decimals, is `unsigned` again.
fn float_keeps(unsigned: &str, scale: usize) -> bool {
    match unsigned.parse::<f64>() {
        Ok(value) => format!("{value:.scale$}") == unsigned,
        Err(_) => false,
    }
}

/// The digits that `text` starts with, and the rest.
fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}
