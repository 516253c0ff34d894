//! The arithmetic of atomics and of a warp's reductions.

use super::NAN;
use super::float::{half_to_single, single_to_half};
use super::soft::{self, Rounding};
use crate::ir::Atomic;

/// One thread's atomic.
#[derive(Clone, Copy)]
pub struct Update {
    pub atomic: Atomic,
    pub bytes: usize,
    pub operands: [u64; 2],
    /// An f32 sum in global memory flushes subnormals to zero.
    pub flushes: bool,
}

impl Update {
    /// Changes a cell of `self.bytes` bytes. Returns the old value and the new one.
    #[inline(always)]
    pub fn apply(self, cell: &mut [u8]) -> [u64; 2] {
        let flush = |value: u64| if self.flushes { flush_subnormal(value) } else { value };
        let old = cell.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let operands = [flush(self.operands[0]), self.operands[1]];
        let new = flush(combine(self.atomic, 8 * self.bytes as u32, flush(old), operands));
        cell.iter_mut().zip(new.to_le_bytes()).for_each(|(byte, new)| *byte = new);
        [old, new]
    }
}

/// The new value of `bits` bits, given the old one and the operands.
#[inline(always)]
pub fn combine(atomic: Atomic, bits: u32, old: u64, [operand, swap]: [u64; 2]) -> u64 {
    let signed_less = |a: u64, b: u64| ((a << (64 - bits)) as i64) < ((b << (64 - bits)) as i64);
    let less = |a, b, signed| if signed { signed_less(a, b) } else { a < b };
    let halves = |add: &dyn Fn(u32, u32) -> u64| {
        add(old as u32, operand as u32) | add(old as u32 >> 16, operand as u32 >> 16) << 16
    };
    let new = match atomic {
        Atomic::Add => old.wrapping_add(operand),
        Atomic::AddFloat if bits == 64 => (f64::from_bits(old) + f64::from_bits(operand)).to_bits(),
        Atomic::AddFloat => {
            let sum = f32::from_bits(old as u32) + f32::from_bits(operand as u32);
            if sum.is_nan() { NAN } else { sum.to_bits() }.into()
        }
        Atomic::AddHalves => {
            halves(&|a, b| single_to_half((half_to_single(a) + half_to_single(b)).to_bits()).into())
        }
        Atomic::AddBrains => halves(&|a, b| {
            let [a, b] = [a, b].map(|brain| f32::from_bits(brain << 16).into());
            soft::Target { format: soft::BRAIN, rounding: Rounding::Nearest }.fused_multiply_add(a, 1.0, b)
        }),
        Atomic::Minimum { signed } if less(old, operand, signed) => old,
        Atomic::Maximum { signed } if less(operand, old, signed) => old,
        Atomic::Minimum { .. } | Atomic::Maximum { .. } | Atomic::Exchange => operand,
        Atomic::Increment if old >= operand => 0,
        Atomic::Increment => old + 1,
        Atomic::Decrement if old == 0 || old > operand => operand,
        Atomic::Decrement => old - 1,
        Atomic::And => old & operand,
        Atomic::Or => old | operand,
        Atomic::Xor => old ^ operand,
        Atomic::CompareAndSwap if old == operand => swap,
        Atomic::CompareAndSwap => old,
        Atomic::Arrive => match old.wrapping_sub(operand) {
            complete if complete as u32 == 0 => complete ^ 1 << 63 | complete << 1 >> 33,
            waiting => waiting,
        },
    };
    new & u64::MAX >> (64 - bits)
}

fn flush_subnormal(single: u64) -> u64 {
    if single & 0x7f80_0000 == 0 { single & 1 << 31 } else { single }
}
