//! Integer and bit operations that several instructions are built from.

use super::row::truth;
use super::{operations, serial, vector};

operations! {
    copy = vector!(Move, |a: u32| -> u32 { a });
    not = vector!(Not, |a: u32| -> u32 { !a });
    and = vector!(Bits, |a: u32, b: u32| -> u32 { a & b });
    or = vector!(Bits, |a: u32, b: u32| -> u32 { a | b });
    xor = vector!(Arithmetic, |a: u32, b: u32| -> u32 { a ^ b });
    /// The bits of `a` where `mask` is set, and of `b` elsewhere.
    select = vector!(Bits, |a: u32, b: u32, mask: u32| -> u32 { a & mask | b & !mask });
    shift_left = vector!(Bits, |a: u32, n: u32| -> u32 { a.unbounded_shl(n) });
    shift_right = vector!(Bits, |a: u32, n: u32| -> u32 { a.unbounded_shr(n) });
    shift_right_signed = vector!(Bits, |a: i32, n: u32| -> i32 { a >> n.min(31) });
    /// Extends the sign of a value that has `spare` bits above it.
    extend_sign = vector!(Bits, |a: i32, spare: u32| -> i32 { a.wrapping_shl(spare).wrapping_shr(spare) });
    /// The low halves of two words, side by side.
    pack_halves = vector!(Bits, |low: u32, high: u32| -> u32 { low & 0xffff | high << 16 });

    add = vector!(Arithmetic, |a: u32, b: u32| -> u32 { a.wrapping_add(b) });
    subtract = vector!(Arithmetic, |a: u32, b: u32| -> u32 { a.wrapping_sub(b) });
    multiply_add = vector!(Arithmetic, |a: u32, b: u32, c: u32| -> u32 { a.wrapping_mul(b).wrapping_add(c) });
    multiply_wide = vector!(Arithmetic, |a: u32, b: u32| -> u64 { u64::from(a) * u64::from(b) });
    multiply_wide_signed = vector!(Arithmetic, |a: i32, b: i32| -> i64 { i64::from(a) * i64::from(b) });
    minimum = vector!(Arithmetic, |a: u32, b: u32| -> u32 { a.min(b) });
    maximum = vector!(Arithmetic, |a: u32, b: u32| -> u32 { a.max(b) });
    minimum_signed = vector!(Arithmetic, |a: i32, b: i32| -> i32 { a.min(b) });
    maximum_signed = vector!(Arithmetic, |a: i32, b: i32| -> i32 { a.max(b) });

    // Halves are kept apart where that is simple, since joining them costs vector shuffles.
    add_64 = vector!(Arithmetic, |a: u32, a_high: u32, b: u32, b_high: u32| -> (u32, u32) {
        let low = a.wrapping_add(b);
        (low, a_high.wrapping_add(b_high).wrapping_add((low < a).into()))
    });
    subtract_64 = vector!(Arithmetic, |a: u32, a_high: u32, b: u32, b_high: u32| -> (u32, u32) {
        (a.wrapping_sub(b), a_high.wrapping_sub(b_high).wrapping_sub((a < b).into()))
    });
    multiply_64 = vector!(Arithmetic, |a: u64, b: u64| -> u64 { a.wrapping_mul(b) });
    shift_left_64 = vector!(Bits, |low: u32, high: u32, n: u32| -> (u32, u32) {
        let carried = low.unbounded_shr(32u32.wrapping_sub(n)) | low.unbounded_shl(n.wrapping_sub(32));
        (low.unbounded_shl(n), high.unbounded_shl(n) | carried)
    });
    shift_right_64 = vector!(Bits, |a: u64, n: u32| -> u64 { a.unbounded_shr(n) });
    shift_right_signed_64 = vector!(Bits, |a: i64, n: u32| -> i64 { a >> n.min(63) });

    // Comparisons end with a predicate that inverts the answer.
    equal = vector!(Equality, |a: u32, b: u32, invert: u32| -> u32 { truth(a == b) ^ invert });
    less = vector!(Arithmetic, |a: u32, b: u32, invert: u32| -> u32 { truth(a < b) ^ invert });
    less_signed = vector!(Arithmetic, |a: i32, b: i32, invert: u32| -> u32 { truth(a < b) ^ invert });
    equal_64 = vector!(Equality, |a: u32, a_high: u32, b: u32, b_high: u32, invert: u32| -> u32 {
        truth((a ^ b) | (a_high ^ b_high) == 0) ^ invert
    });
    less_64 = vector!(Arithmetic, |a: u32, a_high: u32, b: u32, b_high: u32, invert: u32| -> u32 {
        truth((a_high < b_high) | (a_high == b_high) & (a < b)) ^ invert
    });
    less_signed_64 = vector!(Arithmetic, |a: u32, a_high: i32, b: u32, b_high: i32, invert: u32| -> u32 {
        truth((a_high < b_high) | (a_high == b_high) & (a < b)) ^ invert
    });

    /// The quotient and the remainder; division by zero gives all ones for both.
    divide = vector!(Arithmetic, |a: u32, b: u32| -> (u32, u32) {
        let quotient = truncated(f64::from(a) / f64::from(b));
        (quotient | truth(b == 0), a.wrapping_sub(quotient.wrapping_mul(b)) | truth(b == 0))
    });
    divide_signed = vector!(Arithmetic, |a: i32, b: i32| -> (u32, u32) {
        let quotient = truncated(f64::from(a) / f64::from(b));
        (quotient | truth(b == 0), (a as u32).wrapping_sub(quotient.wrapping_mul(b as u32)) | truth(b == 0))
    });
    /// As `divide`, by two to a power below 31.
    halve = vector!(Arithmetic, |a: u32, n: u32| -> (u32, u32) { (a.wrapping_shr(n), a & !u32::MAX.wrapping_shl(n)) });
    halve_signed = vector!(Arithmetic, |a: i32, n: u32| -> (i32, i32) {
        let quotient = a.wrapping_add(a >> 31 & !(-1i32).wrapping_shl(n)).wrapping_shr(n);
        (quotient, a.wrapping_sub(quotient.wrapping_shl(n)))
    });
    divide_64 = serial!(Arithmetic, |a: u64, b: u64| -> (u64, u64) {
        a.checked_div(b).map_or((!0, !0), |quotient| (quotient, a % b))
    });
    divide_signed_64 = serial!(Arithmetic, |a: i64, b: i64| -> (i64, i64) {
        if b == 0 { (-1, -1) } else { (a.wrapping_div(b), a.wrapping_rem(b)) }
    });
}

/// The low word of a number's integer part, with no conversion instruction. An f64 quotient of two 32-bit
/// integers never rounds across an integer, so this divides exactly.
#[inline(always)]
fn truncated(value: f64) -> u32 {
    (value.trunc() + (3u64 << 51) as f64).to_bits() as u32
}
