//! Run-time choice of the vector instruction set.
//!
//! Kernels are written once, generic over `fearless_simd::Simd` and `#[inline(always)]`, and entered through
//! [`with_simd!`]. For the same bits at every level they use `mul_add_precise`, never `mul_add`, and
//! neither `min` nor `max` where an operand may be NaN or a zero of either sign.

mod convert;

pub(crate) use convert::{Real, load_row, store_bytes, store_row};
use fearless_simd::Level;
#[cfg(target_arch = "x86_64")]
use fearless_simd::x86::{Avx2, Avx512, Sse2};

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SimdLevel {
    #[cfg(target_arch = "x86_64")]
    Sse2(Sse2),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    /// Whatever the build targets: NEON on 64-bit Arm.
    #[cfg(not(target_arch = "x86_64"))]
    Native(Level),
}

impl SimdLevel {
    /// From the baseline to the widest.
    pub fn available() -> impl Iterator<Item = Self> {
        let level = Level::new();
        #[cfg(target_arch = "x86_64")]
        let levels = [
            level.as_sse2().map(Self::Sse2),
            level.as_avx2().map(Self::Avx2),
            level.as_avx512().map(Self::Avx512),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let levels = [Some(Self::Native(level))];
        levels.into_iter().flatten()
    }

    pub fn baseline() -> Self {
        Self::available().next().expect("every target has a baseline")
    }

    pub fn best() -> Self {
        Self::available().last().expect("every target has a baseline")
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Sse2(_) => "SSE2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "AVX-512",
            #[cfg(not(target_arch = "x86_64"))]
            Self::Native(level) => {
                if level.is_fallback() {
                    "scalar"
                } else {
                    "NEON"
                }
            }
        }
    }
}

/// Asks for a cache line that will soon be read. Any address is harmless.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Compiles `$body` once for each level, with `$simd` as its token, and runs the one for `$level`.
#[cfg(target_arch = "x86_64")]
macro_rules! with_simd {
    ($level:expr, $simd:ident => $body:expr) => {
        $crate::simd::with_simd!(@arms $level, $simd, $body, Sse2, Avx2, Avx512)
    };
    (@arms $level:expr, $simd:ident, $body:expr, $($variant:ident),*) => {
        match $level {
            $($crate::simd::SimdLevel::$variant($simd) => {
                fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
            })*
        }
    };
}

#[cfg(not(target_arch = "x86_64"))]
macro_rules! with_simd {
    ($level:expr, $simd:ident => $body:expr) => {{
        let $crate::simd::SimdLevel::Native(level) = $level;
        fearless_simd::dispatch!(level, $simd => $body)
    }};
}
pub(crate) use with_simd;
