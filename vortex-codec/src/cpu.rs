//! Picks the instruction set at run time. `VORTEX_SIMD=off` in the environment forces the portable path, and
//! `VORTEX_SIMD=avx2` rules out AVX-512. On 64-bit Arm the portable path is NEON, which all those CPUs have.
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
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2")]
        fn with_avx512<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        match instruction_set() {
            // SAFETY: `InstructionSet::detect` has checked for each of the features.
            InstructionSet::Avx512 => return unsafe { with_avx512(body) },
            // SAFETY: as above.
            InstructionSet::Avx2 => return unsafe { with_avx2(body) },
            InstructionSet::Portable => {}
        }
    }
    body()
}

/// Each includes those before it.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum InstructionSet {
    Portable,
    Avx2,
    Avx512,
}

#[cfg(target_arch = "x86_64")]
impl InstructionSet {
    fn detect() -> Self {
        let setting = std::env::var_os("VORTEX_SIMD").unwrap_or_default();
        let has_avx2 = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        // VBMI2 leaves out the first CPUs with AVX-512, which lower their clock to run it.
        let has_avx512 = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vbmi2")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("fma");
        if setting == "off" || !has_avx2 {
            Self::Portable
        } else if setting == "avx2" || !has_avx512 {
            Self::Avx2
        } else {
            Self::Avx512
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn instruction_set() -> InstructionSet {
    static FOUND: std::sync::LazyLock<InstructionSet> =
        std::sync::LazyLock::new(InstructionSet::detect);
    *FOUND
}

/// Whether kernels that are written for AVX2 may be used.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn has_avx2() -> bool {
    instruction_set() >= InstructionSet::Avx2
}
