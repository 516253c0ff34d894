//! AVX-512 as Skylake servers and all later ones have it. `fearless_simd` has it only from Ice Lake on.

use std::arch::x86_64::*;

use bytemuck::{bytes_of, cast, must_cast, pod_read_unaligned};
use fearless_simd::x86::Avx2;

use super::{BLOCK, Lane, Simd};

/// Only [`Self::detect`] makes one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx512(());

impl Avx512 {
    pub fn detect(_: Avx2) -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        present.then_some(Self(()))
    }
}

/// Evaluates intrinsics of the features that `detect` looks for.
macro_rules! proven {
    ($proof:expr, $body:expr) => {{
        let _: Avx512 = $proof;
        // SAFETY: the proof exists only where the processor has the instructions, and none of them takes a pointer.
        unsafe { $body }
    }};
}

impl Simd for Avx512 {
    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,lzcnt")]
        fn with_features<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        proven!(self, with_features(kernel))
    }

    #[inline(always)]
    fn splat<T: Lane>(self, value: T) -> __m512i {
        match size_of::<T>() {
            4 => must_cast(proven!(self, _mm512_set1_ps(cast(value)))),
            _ => must_cast(proven!(self, _mm512_set1_pd(cast(value)))),
        }
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> __m512i {
        pod_read_unaligned(bytes)
    }

    #[inline(always)]
    fn store(self, register: __m512i, bytes: &mut [u8]) {
        bytes.copy_from_slice(bytes_of(&register));
    }

    #[inline(always)]
    fn join_blocks(self, block: impl Fn(usize) -> [u8; BLOCK]) -> __m512i {
        let [a, b, c, d] =
            [must_cast(block(0)), must_cast(block(1)), must_cast(block(2)), must_cast(block(3))];
        proven!(self, {
            let low = _mm512_inserti32x4::<1>(_mm512_castsi128_si512(a), b);
            _mm512_inserti32x4::<3>(_mm512_inserti32x4::<2>(low, c), d)
        })
    }

    #[inline(always)]
    fn split_blocks(self, register: __m512i, mut take: impl FnMut(usize, [u8; BLOCK])) {
        take(0, must_cast(proven!(self, _mm512_extracti32x4_epi32::<0>(register))));
        take(1, must_cast(proven!(self, _mm512_extracti32x4_epi32::<1>(register))));
        take(2, must_cast(proven!(self, _mm512_extracti32x4_epi32::<2>(register))));
        take(3, must_cast(proven!(self, _mm512_extracti32x4_epi32::<3>(register))));
    }

    #[inline(always)]
    fn shuffle(self, register: __m512i, indices: &[u8; BLOCK]) -> __m512i {
        proven!(self, _mm512_shuffle_epi8(register, _mm512_broadcast_i32x4(must_cast(*indices))))
    }

    #[inline(always)]
    fn zip(self, first: __m512i, second: __m512i) -> [__m512i; 2] {
        proven!(self, [_mm512_unpacklo_epi32(first, second), _mm512_unpackhi_epi32(first, second)])
    }

    #[inline(always)]
    fn permute(self, register: __m512i, indices: __m512i) -> __m512i {
        proven!(self, _mm512_permutexvar_epi32(indices, register))
    }

    /// Picks from each 32 entries, and then by the upper three bits. Microcode makes a gather slow on many processors.
    #[inline(always)]
    fn look_up(self, indices: __m512i, table: &[f32; 256]) -> __m512i {
        let table: [[__m512i; 2]; 8] = must_cast(*table);
        let mut found = [indices; 8];
        for (found, [low, high]) in found.iter_mut().zip(table) {
            *found = proven!(self, _mm512_permutex2var_epi32(low, indices, high));
        }
        for half in [4, 2, 1] {
            let upper = proven!(self, _mm512_test_epi32_mask(indices, _mm512_set1_epi32(32 * half as i32)));
            for index in 0..half {
                found[index] =
                    proven!(self, _mm512_mask_blend_epi32(upper, found[index], found[index + half]));
            }
        }
        found[0]
    }

    #[inline(always)]
    fn round_to_bytes(self, [a, b, c, d]: [__m512i; 4]) -> __m512i {
        proven!(self, {
            let low = _mm512_packs_epi32(_mm512_cvtps_epi32(must_cast(a)), _mm512_cvtps_epi32(must_cast(b)));
            let high = _mm512_packs_epi32(_mm512_cvtps_epi32(must_cast(c)), _mm512_cvtps_epi32(must_cast(d)));
            _mm512_packus_epi16(low, high)
        })
    }

    #[inline(always)]
    fn in_order(self, bytes: __m512i) -> __m512i {
        const ORDER: [i32; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];
        proven!(self, _mm512_permutexvar_epi32(must_cast(ORDER), bytes))
    }

    #[inline(always)]
    fn round_to_halves(self, [a, b]: [__m512i; 2]) -> __m512i {
        const ORDER: [i64; 8] = [0, 2, 4, 6, 1, 3, 5, 7];
        proven!(self, {
            let halves =
                _mm512_packus_epi32(_mm512_cvtps_epi32(must_cast(a)), _mm512_cvtps_epi32(must_cast(b)));
            _mm512_permutexvar_epi64(must_cast(ORDER), halves)
        })
    }

    #[inline(always)]
    fn sum_bytes(self, bytes: __m512i) -> __m512i {
        proven!(self, _mm512_sad_epu8(bytes, _mm512_setzero_si512()))
    }
}
