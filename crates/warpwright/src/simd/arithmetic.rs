//! Each operation on lanes, as `fearless_simd` spells it and as AVX-512 does.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use fearless_simd::prelude::*;

use super::Portable;
use super::vector::{Kind, Lane};

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
macro_rules! avx512_type { (F32) => { __m512 }; (F64) => { __m512d }; ($integer:ident) => { __m512i } }
#[rustfmt::skip]
macro_rules! portable_type {
    (F32) => { S::f32s }; (F64) => { S::f64s }; (I32) => { S::i32s }; (I64) => { S::i64s };
    (U8) => { S::u8s }; (U16) => { S::u16s }; (U32) => { S::u32s }; (U64) => { S::u64s };
}

/// Gives a function's registers the type for `T`, and evaluates the expression for that type.
macro_rules! by_kind {
    ($cast:path, $type:ident, $registers:tt, $($kind:ident => $result:expr),*) => {{
        const { assert!(matches!(T::KIND, $(Kind::$kind)|*), "the operation is not defined for this type") };
        $(if const { matches!(T::KIND, Kind::$kind) } {
            by_kind!(@cast $cast, $type!($kind), $registers);
            return $cast($result);
        })*
        unreachable!()
    }};
    (@cast $cast:path, $type:ty, [$($register:ident)*]) => { $(let $register: $type = $cast($register);)* };
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($($register:ident),* $(; $count:ident)?) {
        $($kind:ident: $portable:expr, $avx512:expr;)*
    })*) => {
        /// A register has no type of its own: each operation takes its lanes as `T`.
        pub(crate) trait Arithmetic: Copy {
            type Register: Copy;
            $($(#[$doc])* fn $name<T: Lane>(self, $($register: Self::Register),* $(, $count: u32)?) -> Self::Register;)*
        }

        impl<S: Simd> Arithmetic for Portable<S> {
            type Register = S::u8s;
            $(#[inline(always)]
            fn $name<T: Lane>(self, $($register: S::u8s),* $(, $count: u32)?) -> S::u8s {
                by_kind!(Bytes::bitcast, portable_type, [$($register)*], $($kind => $portable),*)
            })*
        }

        #[cfg(target_arch = "x86_64")]
        impl Arithmetic for super::Avx512 {
            type Register = __m512i;
            $(#[inline(always)]
            fn $name<T: Lane>(self, $($register: __m512i),* $(, $count: u32)?) -> __m512i {
                // SAFETY: `self` proves that the processor has these instructions.
                unsafe { by_kind!(bytemuck::must_cast, avx512_type, [$($register)*], $($kind => $avx512),*) }
            })*
        }
    };
}

operations! {
    add(a, b) {
        F32: a + b, _mm512_add_ps(a, b);
        F64: a + b, _mm512_add_pd(a, b);
        I32: a + b, _mm512_add_epi32(a, b);
    }
    sub(a, b) {
        F32: a - b, _mm512_sub_ps(a, b);
        F64: a - b, _mm512_sub_pd(a, b);
        I32: a - b, _mm512_sub_epi32(a, b);
    }
    mul(a, b) {
        F32: a * b, _mm512_mul_ps(a, b);
        F64: a * b, _mm512_mul_pd(a, b);
        I32: a * b, _mm512_mullo_epi32(a, b);
    }
    div(a, b) {
        F32: a / b, _mm512_div_ps(a, b);
        F64: a / b, _mm512_div_pd(a, b);
    }
    neg(a) {
        F32: -a, _mm512_xor_ps(a, _mm512_set1_ps(-0.0));
        F64: -a, _mm512_xor_pd(a, _mm512_set1_pd(-0.0));
    }
    fma(a, b, c) {
        F32: a.mul_add_precise(b, c), _mm512_fmadd_ps(a, b, c);
        F64: a.mul_add_precise(b, c), _mm512_fmadd_pd(a, b, c);
    }
    abs(a) {
        F32: a.abs(), _mm512_abs_ps(a);
    }
    floor(a) {
        F32: a.floor(), _mm512_roundscale_ps::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(a);
    }
    to_f32(a) {
        I32: a.to_float::<S::f32s>(), _mm512_cvtepi32_ps(a);
    }
    min(a, b) {
        F32: a.min(b), _mm512_min_ps(a, b);
        I32: a.min(b), _mm512_min_epi32(a, b);
        I64: a.min(b), _mm512_min_epi64(a, b);
        U8: a.min(b), _mm512_min_epu8(a, b);
        U16: a.min(b), _mm512_min_epu16(a, b);
        U32: a.min(b), _mm512_min_epu32(a, b);
        U64: a.min(b), _mm512_min_epu64(a, b);
    }
    max(a, b) {
        F32: a.max(b), _mm512_max_ps(a, b);
        F64: a.max(b), _mm512_max_pd(a, b);
        I32: a.max(b), _mm512_max_epi32(a, b);
        I64: a.max(b), _mm512_max_epi64(a, b);
        U8: a.max(b), _mm512_max_epu8(a, b);
        U16: a.max(b), _mm512_max_epu16(a, b);
        U32: a.max(b), _mm512_max_epu32(a, b);
        U64: a.max(b), _mm512_max_epu64(a, b);
    }
    /// Of each unsigned byte.
    min_bytes(a, b) {
        I32: a.bitcast::<S::u8s>().min(b.bitcast::<S::u8s>()), _mm512_min_epu8(a, b);
    }
    max_bytes(a, b) {
        I32: a.bitcast::<S::u8s>().max(b.bitcast::<S::u8s>()), _mm512_max_epu8(a, b);
    }
    /// Of each 16 bits, modulo 2¹⁶.
    mul_halves(a, b) {
        I32: a.bitcast::<S::u16s>() * b.bitcast::<S::u16s>(), _mm512_mullo_epi16(a, b);
    }
    if_less(a, b, yes, no) {
        F32: a.simd_lt(b).select(yes, no), _mm512_mask_blend_ps(_mm512_cmplt_ps_mask(a, b), no, yes);
        F64: a.simd_lt(b).select(yes, no), _mm512_mask_blend_pd(_mm512_cmplt_pd_mask(a, b), no, yes);
        I32: a.simd_lt(b).select(yes, no), _mm512_mask_blend_epi32(_mm512_cmplt_epi32_mask(a, b), no, yes);
        I64: a.simd_lt(b).select(yes, no), _mm512_mask_blend_epi64(_mm512_cmplt_epi64_mask(a, b), no, yes);
    }
    if_at_most(a, b, yes, no) {
        F32: a.simd_le(b).select(yes, no), _mm512_mask_blend_ps(_mm512_cmple_ps_mask(a, b), no, yes);
        F64: a.simd_le(b).select(yes, no), _mm512_mask_blend_pd(_mm512_cmple_pd_mask(a, b), no, yes);
    }
    if_equal(a, b, yes, no) {
        F32: a.simd_eq(b).select(yes, no), _mm512_mask_blend_ps(_mm512_cmpeq_ps_mask(a, b), no, yes);
        F64: a.simd_eq(b).select(yes, no), _mm512_mask_blend_pd(_mm512_cmpeq_pd_mask(a, b), no, yes);
    }
    bitand(a, b) {
        I32: a & b, _mm512_and_si512(a, b);
        I64: a & b, _mm512_and_si512(a, b);
    }
    bitor(a, b) {
        I32: a | b, _mm512_or_si512(a, b);
    }
    bitxor(a, b) {
        I32: a ^ b, _mm512_xor_si512(a, b);
        I64: a ^ b, _mm512_xor_si512(a, b);
    }
    shl(a; count) {
        I32: a << count, _mm512_sllv_epi32(a, _mm512_set1_epi32(count as i32));
    }
    /// Repeats the sign.
    shr(a; count) {
        I32: a >> count, _mm512_srav_epi32(a, _mm512_set1_epi32(count as i32));
        I64: a >> count, _mm512_srav_epi64(a, _mm512_set1_epi64(count.into()));
    }
}
