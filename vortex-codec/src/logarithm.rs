//! A logarithm for estimates of size, on which stored bytes depend.

/// Close to the logarithm. It uses no library, whose last bit may depend on the CPU.
#[inline]
pub fn log2(value: f64) -> f64 {
    const FRACTION_BITS: u64 = 52;
    const EXPONENT_BIAS: u64 = 1023;
    /// Between two powers of two, the logarithm is nearly a parabola that bulges this much.
    const BULGE: f64 = 0.344;

    let exponent = value.to_bits() >> FRACTION_BITS;
    let fraction_bits = value.to_bits() & ((1 << FRACTION_BITS) - 1);
    let fraction = f64::from_bits(fraction_bits | EXPONENT_BIAS << FRACTION_BITS) - 1.0;
    exponent as f64 - EXPONENT_BIAS as f64 + fraction + BULGE * fraction * (1.0 - fraction)
}
