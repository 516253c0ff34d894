//! Floating-point operations that several instructions are built from.

use super::row::truth;
use super::soft::Target;
use super::{operations, serial, vector};

const SIGN: u32 = 1 << 31;

operations! {
    add = vector!(Arithmetic, |a: f32, b: f32| -> f32 { a + b });
    subtract = vector!(Arithmetic, |a: f32, b: f32| -> f32 { a - b });
    multiply = vector!(Arithmetic, |a: f32, b: f32| -> f32 { a * b });
    divide = vector!(Arithmetic, |a: f32, b: f32| -> f32 { a / b });
    fused = vector!(Arithmetic, |a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, c) });
    square_root = vector!(Arithmetic, |a: f32| -> f32 { a.sqrt() });
    add_64 = vector!(Arithmetic, |a: f64, b: f64| -> f64 { a + b });
    subtract_64 = vector!(Arithmetic, |a: f64, b: f64| -> f64 { a - b });
    multiply_64 = vector!(Arithmetic, |a: f64, b: f64| -> f64 { a * b });
    divide_64 = vector!(Arithmetic, |a: f64, b: f64| -> f64 { a / b });
    fused_64 = vector!(Arithmetic, |a: f64, b: f64, c: f64| -> f64 { a.mul_add(b, c) });
    square_root_64 = serial!(Arithmetic, |a: f64| -> f64 { a.sqrt() });

    /// Keeps only the `sign` of `a` where `probe` has no bit of `exponent`.
    flush = vector!(Arithmetic, |a: u32, probe: u32, exponent: u32, sign: u32| -> u32 {
        if probe & exponent == 0 { a & sign } else { a }
    });
    /// Clamps to 0..=1; NaN gives 0.
    saturate = vector!(Arithmetic, |a: f32| -> f32 { if a > 0.0 { a.min(1.0) } else { 0.0 } });

    /// The smaller, or with `larger` the larger. -0 is below +0. One NaN is passed over unless `keep_nan`.
    extreme = vector!(Arithmetic, |a: f32, b: f32, larger: bool, keep_nan: bool| -> f32 {
        let key = |value: f32| (value.to_bits() ^ truth(value.is_sign_negative()) >> 1) as i32;
        let first = if a.is_nan() | b.is_nan() { a.is_nan() == keep_nan } else { (key(a) < key(b)) != larger };
        if first { a } else { b }
    });
    extreme_64 = serial!(Arithmetic, |a: f64, b: f64, larger: bool| -> f64 {
        if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_lt() != larger { a } else { b }
    });

    /// `accept` has a bit for each outcome that gives true: less, equal, greater, unordered.
    compare = vector!(Arithmetic, |a: f32, b: f32, accept: u32| -> bool {
        outcome(a < b, a == b, a > b) & accept != 0
    });
    compare_64 = vector!(Arithmetic, |a: f64, b: f64, accept: u32| -> bool {
        outcome(a < b, a == b, a > b) & accept != 0
    });

    widen = vector!(Arithmetic, |a: f32| -> f64 { a.into() });
    narrow = vector!(Arithmetic, |a: f64| -> u32 { (a as f32).to_bits() });
    from_half = vector!(Arithmetic, |a: u32| -> f32 { half_to_single(a) });
    to_half = vector!(Arithmetic, |a: u32| -> u32 { single_to_half(a) });

    // These take their operands as f64 and an encoded `Target`, and give the target's bits.
    soft_convert = serial!(Arithmetic, |a: f64, to: u32| -> u64 { Target::decode(to).convert(a) });
    soft_narrow = serial!(Arithmetic, |a: f64, to: u32| -> u64 { Target::decode(to).narrow(a) });
    soft_multiply = serial!(Arithmetic, |a: f64, b: f64, to: u32| -> u64 { Target::decode(to).multiply(a, b) });
    soft_divide = serial!(Arithmetic, |a: f64, b: f64, to: u32| -> u64 { Target::decode(to).divide(a, b) });
    soft_square_root = serial!(Arithmetic, |a: f64, to: u32| -> u64 { Target::decode(to).square_root(a) });
    soft_fused = serial!(Arithmetic, |a: f64, b: f64, c: f64, to: u32| -> u64 {
        Target::decode(to).fused_multiply_add(a, b, c)
    });
}

#[inline(always)]
fn outcome(less: bool, equal: bool, greater: bool) -> u32 {
    truth(less) & 1 | truth(equal) & 2 | truth(greater) & 4 | truth(!(less | equal | greater)) & 8
}

/// The f16 in the low half of a word.
#[inline(always)]
pub fn half_to_single(half: u32) -> f32 {
    let magnitude = half & 0x7fff;
    let bits = match magnitude {
        0..0x400 => (magnitude as i32 as f32 / (1 << 24) as f32).to_bits(),
        0x400..0x7c00 => (magnitude << 13) + (112 << 23),
        _ => magnitude << 13 | 0x7f80_0000,
    };
    f32::from_bits(bits | half << 16 & SIGN)
}

/// Rounds the bits of an f32 to the nearest f16.
#[inline(always)]
pub fn single_to_half(single: u32) -> u32 {
    let magnitude = single & !SIGN;
    let bits = if magnitude < 113 << 23 {
        // Adding a half leaves a last place of 2^-24, that of a subnormal f16.
        (f32::from_bits(magnitude) + 0.5).to_bits() - 0.5f32.to_bits()
    } else {
        ((magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13).min(0x7c00)
    };
    if magnitude > 0x7f80_0000 { 0x7fff } else { bits | (single & SIGN) >> 16 }
}
