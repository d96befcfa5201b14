//! Picks the instruction set at run time. `VORTEX_SIMD=off` in the environment forces the portable path.
#![allow(unsafe_code)]

/// Evaluates the expression in a copy compiled for the best instruction set that this CPU has.
///
/// Only code that is inlined into the expression gains. Results never depend on the instruction set.
///
/// The expression borrows its variables, so a loop that writes may have to load them again at each step, and then does
/// not vectorize. An `#[inline(always)]` function that takes them by value avoids that.
///
/// ```
/// let values = [3u32; 1000];
/// let sum: u32 = vortex_codec::vectorized!(values.iter().sum());
/// assert_eq!(sum, 3000);
/// ```
#[macro_export]
macro_rules! vectorized {
    ($body:expr) => {
        $crate::cpu::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}

/// The function behind [`vectorized!`](crate::vectorized).
#[inline(always)]
pub fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `has_avx2` has checked for each of these features.
        return unsafe { with_avx2(body) };
    }
    body()
}

/// Whether the AVX2 copies of the kernels are in use.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn has_avx2() -> bool {
    static FOUND: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        std::env::var_os("VORTEX_SIMD").is_none_or(|setting| setting != "off")
            && is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt")
    });
    *FOUND
}
