//! SSE2, AVX2 and NEON, through `fearless_simd`.

use bytemuck::cast;
use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::{BLOCK, Lane, NO_BYTE, ROUNDER};

/// A level with at most two blocks in a register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Portable<S>(pub S);

impl<S: Simd> super::Simd for Portable<S> {
    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0.vectorize(kernel)
    }

    #[inline(always)]
    fn splat<T: Lane>(self, value: T) -> S::u8s {
        match size_of::<T>() {
            4 => S::f32s::splat(self.0, cast(value)).bitcast(),
            _ => S::f64s::splat(self.0, cast(value)).bitcast(),
        }
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> S::u8s {
        S::u8s::from_slice(self.0, bytes)
    }

    #[inline(always)]
    fn store(self, register: S::u8s, bytes: &mut [u8]) {
        register.store_slice(bytes);
    }

    #[inline(always)]
    fn join_blocks(self, block: impl Fn(usize) -> [u8; BLOCK]) -> S::u8s {
        let first = u8x16::simd_from(self.0, block(0));
        match Self::BYTES {
            BLOCK => self.load(first.as_slice()),
            _ => self.load(first.combine(block(1)).as_slice()),
        }
    }

    #[inline(always)]
    fn split_blocks(self, register: S::u8s, mut take: impl FnMut(usize, [u8; BLOCK])) {
        for (index, &block) in register.as_slice().as_chunks().0.iter().enumerate() {
            take(index, block);
        }
    }

    #[inline(always)]
    fn shuffle(self, register: S::u8s, indices: &[u8; BLOCK]) -> S::u8s {
        if const { Self::MODERN } {
            register.swizzle_dyn_within_blocks(S::u8s::block_splat((*indices).simd_into(self.0)))
        } else {
            self.load(&shuffle_slowly(register.as_slice(), indices))
        }
    }

    #[inline(always)]
    fn zip(self, first: S::u8s, second: S::u8s) -> [S::u8s; 2] {
        #[cfg(target_arch = "x86_64")]
        if const { Self::BYTES > BLOCK } {
            let avx2 = self.0.level().as_avx2().expect("wide registers come with AVX2");
            let [low, high] = avx2::zip(avx2, first.as_slice(), second.as_slice());
            return [self.load(&low), self.load(&high)];
        }
        let (first, second) = (first.bitcast::<S::i32s>(), second.bitcast::<S::i32s>());
        [first.zip_low(second).bitcast(), first.zip_high(second).bitcast()]
    }

    #[inline(always)]
    fn permute(self, register: S::u8s, indices: S::u8s) -> S::u8s {
        #[cfg(target_arch = "x86_64")]
        if const { Self::BYTES > BLOCK } {
            let avx2 = self.0.level().as_avx2().expect("wide registers come with AVX2");
            return self.load(&avx2::permute(avx2, register.as_slice(), indices.as_slice()));
        }
        let bytes: S::u8s = (indices.bitcast::<S::u32s>() * 0x0404_0404 + 0x0302_0100).bitcast();
        self.shuffle(register, bytes.as_slice().first_chunk().expect("a register has a block"))
    }

    #[inline(always)]
    fn look_up(self, indices: S::u8s, table: &[f32; 256]) -> S::u8s {
        // From memory, each index is one load. Taking it out of a register costs more.
        let bytes = std::hint::black_box(indices);
        S::f32s::from_fn(
            self.0,
            #[inline(always)]
            |lane| table[usize::from(bytes[4 * lane])],
        )
        .bitcast()
    }

    #[inline(always)]
    fn round_to_bytes(self, floats: [S::u8s; 4]) -> S::u8s {
        #[cfg(target_arch = "x86_64")]
        if const { Self::BYTES > BLOCK } {
            let avx2 = self.0.level().as_avx2().expect("wide registers come with AVX2");
            let [a, b, c, d] = &floats;
            return self
                .load(&avx2::round_to_bytes(avx2, [a.as_slice(), b.as_slice(), c.as_slice(), d.as_slice()]));
        }
        let [a, b, c, d] = floats;
        let low: S::u16s = self.whole(a).saturating_narrow(self.whole(b)).bitcast();
        low.saturating_narrow(self.whole(c).saturating_narrow(self.whole(d)).bitcast())
    }

    #[inline(always)]
    fn in_order(self, bytes: S::u8s) -> S::u8s {
        #[cfg(target_arch = "x86_64")]
        if const { Self::BYTES > BLOCK } {
            let avx2 = self.0.level().as_avx2().expect("wide registers come with AVX2");
            return self.load(&avx2::in_order(avx2, bytes.as_slice()));
        }
        bytes
    }

    #[inline(always)]
    fn round_to_halves(self, [a, b]: [S::u8s; 2]) -> S::u8s {
        #[cfg(target_arch = "x86_64")]
        if const { Self::BYTES > BLOCK } {
            let avx2 = self.0.level().as_avx2().expect("wide registers come with AVX2");
            return self.load(&avx2::round_to_halves(avx2, a.as_slice(), b.as_slice()));
        }
        self.whole(a).bitcast::<S::u32s>().saturating_narrow(self.whole(b).bitcast()).bitcast()
    }

    #[inline(always)]
    fn sum_bytes(self, bytes: S::u8s) -> S::u8s {
        #[cfg(target_arch = "x86_64")]
        if const { Self::BYTES > BLOCK } {
            let avx2 = self.0.level().as_avx2().expect("wide registers come with AVX2");
            return self.load(&avx2::sum_bytes(avx2, bytes.as_slice()));
        }
        let words: S::u32s = bytes.bitcast();
        let halves = (words & 0x00ff_00ff) + (words >> 8 & 0x00ff_00ff);
        ((halves & 0xffff) + (halves >> 16)).bitcast()
    }
}

impl<S: Simd> Portable<S> {
    /// Zero for what is NaN or negative, the nearest integer up to 2²², and something larger above that.
    #[inline(always)]
    fn whole(self, floats: S::u8s) -> S::i32s {
        let (floats, zero) = (floats.bitcast::<S::f32s>(), S::f32s::splat(self.0, 0.0));
        (floats.simd_gt(zero).select(floats, zero) + ROUNDER).bitcast::<S::i32s>() - ROUNDER.to_bits() as i32
    }
}

#[inline(never)]
fn shuffle_slowly(bytes: &[u8], indices: &[u8; BLOCK]) -> [u8; BLOCK] {
    indices.map(|index| if index == NO_BYTE { 0 } else { bytes[usize::from(index)] })
}

/// The portable zips and narrowing cross blocks, which doubles the shuffles, and no portable conversion rounds.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::{must_cast, pod_read_unaligned};

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn zip(_avx2: Avx2, first: &[u8], second: &[u8]) -> [[u8; 32]; 2] {
            let (first, second) = (pod_read_unaligned(first), pod_read_unaligned(second));
            must_cast([_mm256_unpacklo_epi32(first, second), _mm256_unpackhi_epi32(first, second)])
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn permute(_avx2: Avx2, register: &[u8], indices: &[u8]) -> [u8; 32] {
            must_cast(_mm256_permutevar8x32_epi32(pod_read_unaligned(register), pod_read_unaligned(indices)))
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn round_to_bytes(_avx2: Avx2, floats: [&[u8]; 4]) -> [u8; 32] {
            let whole = |index: usize| _mm256_cvtps_epi32(pod_read_unaligned(floats[index]));
            let (low, high) =
                (_mm256_packs_epi32(whole(0), whole(1)), _mm256_packs_epi32(whole(2), whole(3)));
            must_cast(_mm256_packus_epi16(low, high))
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn round_to_halves(_avx2: Avx2, first: &[u8], second: &[u8]) -> [u8; 32] {
            let whole = |floats: &[u8]| _mm256_cvtps_epi32(pod_read_unaligned(floats));
            must_cast(_mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packus_epi32(
                whole(first),
                whole(second),
            )))
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn sum_bytes(_avx2: Avx2, bytes: &[u8]) -> [u8; 32] {
            must_cast(_mm256_sad_epu8(pod_read_unaligned(bytes), _mm256_setzero_si256()))
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn in_order(_avx2: Avx2, bytes: &[u8]) -> [u8; 32] {
            let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
            must_cast(_mm256_permutevar8x32_epi32(pod_read_unaligned(bytes), order))
        }
    );
}
