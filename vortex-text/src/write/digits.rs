//! Spells numbers.
//!
//! A copy of a fixed size needs no call and no branch. So a short text is appended with the padding behind it, which
//! is then cut off.

/// The digits that fit one word, a byte each.
const WORD_DIGITS: usize = 8;
const WORD_LIMIT: u64 = 10_u64.pow(WORD_DIGITS as u32);
const ZEROS: u64 = u64::from_le_bytes([b'0'; WORD_DIGITS]);

/// Appends the first `length` of `padded`.
#[inline(always)]
pub fn push_prefix<const N: usize>(padded: &[u8; N], length: usize, out: &mut Vec<u8>) {
    let end = out.len() + length;
    out.extend_from_slice(padded);
    out.truncate(end);
}

/// The values of the eight digits of `number`, the first in the lowest byte.
#[inline(always)]
fn digit_values(number: u64) -> u64 {
    // Split into halves of four digits, those into pairs, and those into digits, all lanes at once. Each division is
    // a multiplication and a shift, which is exact for numbers that small.
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let pairs = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | ((pairs - 10 * tens) << 8)
}

/// The digits of a `number` that has at most eight, with zeros in front.
#[inline(always)]
pub fn eight_digits(number: u32) -> [u8; WORD_DIGITS] {
    (digit_values(number.into()) | ZEROS).to_le_bytes()
}

/// Appends `number` as `width` digits, which is from one to eight.
#[inline(always)]
pub fn push_padded(number: u64, width: usize, out: &mut Vec<u8>) {
    let digits = (digit_values(number) | ZEROS) >> (8 * (WORD_DIGITS - width));
    push_prefix(&digits.to_le_bytes(), width, out);
}

#[inline(always)]
pub fn push_unsigned(number: u64, out: &mut Vec<u8>) {
    if number >= WORD_LIMIT {
        push_long(number, out);
        return;
    }
    let values = digit_values(number);
    // The last digit counts even if it is a zero.
    let leading_zeros = (values | (1 << 56)).trailing_zeros() as usize / 8;
    let digits = (values | ZEROS) >> (8 * leading_zeros);
    push_prefix(&digits.to_le_bytes(), WORD_DIGITS - leading_zeros, out);
}

#[inline(never)]
fn push_long(number: u64, out: &mut Vec<u8>) {
    push_unsigned(number / WORD_LIMIT, out);
    push_padded(number % WORD_LIMIT, WORD_DIGITS, out);
}

#[inline(always)]
pub fn push_signed(number: i64, out: &mut Vec<u8>) {
    push_sign(number, out);
    push_unsigned(number.unsigned_abs(), out);
}

#[inline(always)]
fn push_sign(number: i64, out: &mut Vec<u8>) {
    push_prefix(b"-", usize::from(number < 0), out);
}

/// Appends the shortest text that reads back as `number`, which is finite.
#[inline]
pub fn push_float<F: zmij::Float + Into<f64>>(number: F, out: &mut Vec<u8>) {
    /// No smaller float is written with a positive exponent.
    const LARGE: f64 = 1e12;
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format_finite(number);
    if number.into().abs() < LARGE {
        out.extend_from_slice(text.as_bytes());
    } else {
        // We write `1e16`, not `1e+16`.
        out.extend(text.bytes().filter(|&byte| byte != b'+'));
    }
}

/// The same for a 64-bit float. Most of those in tables were once short decimals, which are quicker to spell.
#[inline]
pub fn push_double(number: f64, out: &mut Vec<u8>) {
    /// Smaller numbers get an exponent, and larger ones would have over 15 digits with eight decimals.
    const SHORT: std::ops::Range<f64> = 1e-5..1e7;
    // No two decimals of 15 digits are the same float, so one that reads back as `number` is the shortest text.
    let size = number.abs();
    let scaled = (size * WORD_LIMIT as f64 + 0.5) as i64;
    if !SHORT.contains(&size) || scaled as f64 / WORD_LIMIT as f64 != size {
        push_float(number, out);
        return;
    }
    push_prefix(b"-", usize::from(number < 0.0), out);
    push_unsigned(scaled as u64 / WORD_LIMIT, out);
    out.push(b'.');
    let decimals = digit_values(scaled as u64 % WORD_LIMIT);
    // The first decimal counts even if it is a zero.
    let trailing_zeros = (decimals | 1).leading_zeros() as usize / 8;
    push_prefix(
        &(decimals | ZEROS).to_le_bytes(),
        WORD_DIGITS - trailing_zeros,
        out,
    );
}

/// Appends `unscaled` divided by ten to the power of `scale`.
#[inline]
pub fn push_decimal(unscaled: i128, scale: i8, out: &mut Vec<u8>) {
    if let Ok(unscaled) = i64::try_from(unscaled)
        && (1..=WORD_DIGITS as i8).contains(&scale)
    {
        let one = 10_u64.pow(scale as u32);
        push_sign(unscaled, out);
        push_unsigned(unscaled.unsigned_abs() / one, out);
        out.push(b'.');
        push_padded(unscaled.unsigned_abs() % one, scale as usize, out);
    } else {
        push_scaled(itoa::Buffer::new().format(unscaled), scale, out);
    }
}

/// The same for an integer of any size that is already spelled.
pub fn push_scaled(unscaled: &str, scale: i8, out: &mut Vec<u8>) {
    let places = usize::from(scale.unsigned_abs());
    if scale <= 0 {
        out.extend_from_slice(unscaled.as_bytes());
        if unscaled != "0" {
            out.resize(out.len() + places, b'0');
        }
        return;
    }
    let digits = unscaled.trim_start_matches('-').as_bytes();
    if unscaled.starts_with('-') {
        out.push(b'-');
    }
    // One digit at least stands before the point.
    let zeros = (places + 1).saturating_sub(digits.len());
    out.resize(out.len() + zeros, b'0');
    out.extend_from_slice(digits);
    out.insert(out.len() - places, b'.');
}

pub fn push_hexadecimal(bytes: &[u8], out: &mut Vec<u8>) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    for (pair, &byte) in out[start..].chunks_exact_mut(2).zip(bytes) {
        pair[0] = DIGITS[usize::from(byte >> 4)];
        pair[1] = DIGITS[usize::from(byte & 0xF)];
    }
}
