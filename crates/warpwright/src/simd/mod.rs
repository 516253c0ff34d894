//! Run-time choice of the vector instruction set.
//!
//! Kernels are written once, generic over [`Simd`] and `#[inline(always)]`, and entered through [`with_simd!`].
//! They compute with [`Vector`], or in plain loops that the compiler vectorises.

mod aligned;
mod arithmetic;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod convert;
mod portable;
mod stream;
#[cfg(test)]
mod tests;
pub(crate) mod turn;
mod vector;

pub(crate) use aligned::Aligned;
use arithmetic::Arithmetic;
#[cfg(target_arch = "x86_64")]
use avx512::Avx512;
pub(crate) use convert::{Real, load_row, nearest_bytes, store_row};
use fearless_simd::Level;
#[cfg(target_arch = "x86_64")]
use fearless_simd::x86::{Avx2, Sse2};
pub(crate) use portable::Portable;
pub(crate) use stream::copy_past_cache;
pub(crate) use vector::{Lane, MOST_LANES, Operand, Vector};

/// The bytes of a register that a shuffle picks from.
pub(crate) const BLOCK: usize = 16;
/// A shuffle's index for a byte of zero.
pub(crate) const NO_BYTE: u8 = 0x80;
pub(crate) const CACHE_LINE: usize = 64;
/// Adding this leaves the nearest integer in an f32's low bits.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

/// An instruction set, and the proof that this processor has it. These are the ways to move a register's bytes.
pub(crate) trait Simd: Arithmetic {
    const BYTES: usize = size_of::<Self::Register>();
    /// Whether there are instructions for a byte shuffle and a fused multiply-add. Testing this in a `const`
    /// block keeps the other branch from being compiled at all.
    const MODERN: bool = cfg!(target_arch = "aarch64") || Self::BYTES > BLOCK;

    /// Runs `kernel`, which must be inlined, with this set's instructions.
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R;
    fn splat<T: Lane>(self, value: T) -> Self::Register;
    /// `bytes` fill a register exactly.
    fn load(self, bytes: &[u8]) -> Self::Register;
    fn store(self, register: Self::Register, bytes: &mut [u8]);
    fn join_blocks(self, block: impl Fn(usize) -> [u8; BLOCK]) -> Self::Register;
    fn split_blocks(self, register: Self::Register, take: impl FnMut(usize, [u8; BLOCK]));
    /// Picks each block's bytes by the same indices.
    fn shuffle(self, register: Self::Register, indices: &[u8; BLOCK]) -> Self::Register;
    /// Within each block, the 32-bit lanes of both registers in turn: those of the low halves, and of the high ones.
    fn zip(self, first: Self::Register, second: Self::Register) -> [Self::Register; 2];
    /// Picks 32-bit lanes from anywhere in a register, by their numbers.
    fn permute(self, register: Self::Register, indices: Self::Register) -> Self::Register;
    /// The table's entry for each 32-bit lane, which must be under 256.
    fn look_up(self, indices: Self::Register, table: &[f32; 256]) -> Self::Register;
    /// Rounds and saturates f32s under 2³¹, and takes NaN as zero. Each block of the result has four bytes from
    /// the same block of each register in turn.
    fn round_to_bytes(self, floats: [Self::Register; 4]) -> Self::Register;
    /// Reorders the result of [`Self::round_to_bytes`] so that one register's bytes follow another's.
    fn in_order(self, bytes: Self::Register) -> Self::Register;
    /// Rounds and saturates f32s under 2³¹ to u16, one register's after the other's. Takes NaN as zero.
    fn round_to_halves(self, floats: [Self::Register; 2]) -> Self::Register;
    /// 32-bit lanes that add up to the sum of the unsigned bytes. None is over that of eight.
    fn sum_bytes(self, bytes: Self::Register) -> Self::Register;
}

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SimdLevel {
    #[cfg(target_arch = "x86_64")]
    Sse2(Portable<Sse2>),
    #[cfg(target_arch = "x86_64")]
    Avx2(Portable<Avx2>),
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
            level.as_sse2().map(Portable).map(Self::Sse2),
            level.as_avx2().map(Portable).map(Self::Avx2),
            level.as_avx2().and_then(Avx512::detect).map(Self::Avx512),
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

/// How many of `T` a vector has.
pub(crate) fn lanes<T: Lane>(level: SimdLevel) -> usize {
    with_simd!(level, simd => lanes_of::<_, T>(simd))
}

#[inline(always)]
pub(crate) fn lanes_of<S: Simd, T: Lane>(_: S) -> usize {
    Vector::<S, T>::LEN
}

/// Asks for the cache line that holds `address`, which need not exist. The processor's own fetching stops at the
/// end of each page.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    prefetch_into::<true>(address.cast());
}

/// As [`prefetch`], for a line that is needed too late to be kept in the nearest cache.
#[inline(always)]
pub(crate) fn prefetch_early<T>(address: *const T) {
    prefetch_into::<false>(address.cast());
}

#[inline(always)]
fn prefetch_into<const NEAREST: bool>(_address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        if NEAREST { _mm_prefetch::<_MM_HINT_T0>(_address) } else { _mm_prefetch::<_MM_HINT_T1>(_address) }
    }
}

/// Gives `$body` a function of its own. Unoptimised code has a place on the stack for each inlined value, and a
/// large kernel would otherwise fill a thread's.
macro_rules! apart {
    ($simd:expr, $body:expr) => {
        $crate::simd::Simd::enter(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use apart;

/// Compiles `$body` once for each level, with `$simd` as its [`Simd`], and runs the one for `$level`.
#[cfg(target_arch = "x86_64")]
macro_rules! with_simd {
    ($level:expr, $simd:ident => $body:expr) => {
        $crate::simd::with_simd!(@arms $level, $simd, $body, Sse2, Avx2, Avx512)
    };
    (@arms $level:expr, $simd:ident, $body:expr, $($variant:ident),*) => {
        match $level {
            $($crate::simd::SimdLevel::$variant($simd) => {
                $crate::simd::apart!($simd, $body)
            })*
        }
    };
}

#[cfg(not(target_arch = "x86_64"))]
macro_rules! with_simd {
    ($level:expr, $simd:ident => $body:expr) => {{
        let $crate::simd::SimdLevel::Native(level) = $level;
        fearless_simd::dispatch!(level, native => {
            let $simd = $crate::simd::Portable(native);
            $crate::simd::apart!($simd, $body)
        })
    }};
}
pub(crate) use with_simd;
