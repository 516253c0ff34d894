//! One register of numbers, as wide as the level has them. Every level gives the same bits, except in
//! [`Vector::min`] and [`Vector::max`].

use std::marker::PhantomData;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::{BLOCK, Simd};

/// In the widest register, of the narrowest type that has arithmetic.
pub(crate) const MOST_LANES: usize = 16;

pub(crate) enum Kind {
    F32,
    F64,
    I32,
    I64,
    // Keys, which are only compared.
    U8,
    U16,
    U32,
    U64,
}

/// The type of a vector's lanes.
pub(crate) trait Lane: Pod {
    const KIND: Kind;
}

macro_rules! lanes {
    ($($type:ty: $kind:ident),*) => {$(impl Lane for $type { const KIND: Kind = Kind::$kind; })*};
}
lanes!(f32: F32, f64: F64, i32: I32, i64: I64, u8: U8, u16: U16, u32: U32, u64: U64);

#[derive(Clone, Copy)]
pub(crate) struct Vector<S: Simd, T> {
    pub simd: S,
    register: S::Register,
    lane: PhantomData<T>,
}

/// A vector, or one number for all lanes.
pub(crate) trait Operand<S: Simd, T> {
    fn register(self, simd: S) -> S::Register;
}

impl<S: Simd, T: Lane> Operand<S, T> for T {
    #[inline(always)]
    fn register(self, simd: S) -> S::Register {
        simd.splat(self)
    }
}

impl<S: Simd, T: Lane> Operand<S, T> for Vector<S, T> {
    #[inline(always)]
    fn register(self, _: S) -> S::Register {
        self.register
    }
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*);)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self, $($operand: impl Operand<S, T>),*) -> Self {
            Self::new(self.simd, self.simd.$name::<T>(self.register, $($operand.register(self.simd)),*))
        }
    )*};
}

impl<S: Simd, T: Lane> Vector<S, T> {
    pub const LEN: usize = S::BYTES / size_of::<T>();

    #[inline(always)]
    fn new(simd: S, register: S::Register) -> Self {
        Self { simd, register, lane: PhantomData }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        Self::new(simd, simd.splat(value))
    }

    /// The first values of a slice.
    #[inline(always)]
    pub fn load(simd: S, values: &[T]) -> Self {
        Self::new(simd, simd.load(cast_slice(&values[..Self::LEN])))
    }

    /// As [`Self::load`], from another type.
    #[inline(always)]
    pub fn convert<U: Copy>(simd: S, values: &[U], convert: impl Fn(U) -> T) -> Self {
        let mut lanes = [T::zeroed(); MOST_LANES];
        for (lane, &value) in lanes.iter_mut().zip(&values[..Self::LEN]) {
            *lane = convert(value);
        }
        Self::load(simd, &lanes)
    }

    /// Into the first values of a slice.
    #[inline(always)]
    pub fn store(self, values: &mut [T]) {
        self.simd.store(self.register, cast_slice_mut(&mut values[..Self::LEN]));
    }

    #[inline(always)]
    pub fn bitcast<U: Lane>(self) -> Vector<S, U> {
        Vector::new(self.simd, self.register)
    }

    /// See [`Simd::permute`].
    #[inline(always)]
    pub fn permute(self, indices: Vector<S, i32>) -> Self {
        Self::new(self.simd, self.simd.permute(self.register, indices.register))
    }

    /// `self * factor + term`, with one rounding.
    #[inline(always)]
    pub fn fma(self, factor: impl Operand<S, T>, term: impl Operand<S, T>) -> Self {
        // The baseline's emulation is long, and is needed in hundreds of places.
        #[inline(never)]
        fn emulated<S: Simd, T: Lane>(simd: S, [a, b, c]: [S::Register; 3]) -> S::Register {
            simd.fma::<T>(a, b, c)
        }
        let simd = self.simd;
        let operands @ [a, b, c] = [self.register, factor.register(simd), term.register(simd)];
        Self::new(
            simd,
            if const { S::MODERN } { simd.fma::<T>(a, b, c) } else { emulated::<S, T>(simd, operands) },
        )
    }

    methods! {
        abs();
        floor();
        /// The levels differ if an operand is NaN, or if both are zeros.
        min(other);
        /// As [`Self::min`].
        max(other);
        min_bytes(other);
        max_bytes(other);
        mul_halves(other);
        if_less(other, yes, no);
        if_at_most(other, yes, no);
        if_equal(other, yes, no);
    }

    #[inline(always)]
    pub fn if_greater(
        self,
        other: impl Operand<S, T>,
        yes: impl Operand<S, T>,
        no: impl Operand<S, T>,
    ) -> Self {
        Self::new(self.simd, other.register(self.simd)).if_less(self, yes, no)
    }

    #[inline(always)]
    pub fn if_nan(self, yes: impl Operand<S, T>, no: impl Operand<S, T>) -> Self {
        self.if_equal(self, no, yes)
    }
}

/// Lanes of `i32` also stand for mere bytes.
impl<S: Simd> Vector<S, i32> {
    pub const BLOCKS: usize = S::BYTES / BLOCK;

    #[inline(always)]
    pub fn to_f32(self) -> Vector<S, f32> {
        Vector::new(self.simd, self.simd.to_f32::<i32>(self.register))
    }

    #[inline(always)]
    pub fn join_blocks(simd: S, block: impl Fn(usize) -> [u8; BLOCK]) -> Self {
        Self::new(simd, simd.join_blocks(block))
    }

    #[inline(always)]
    pub fn split_blocks(self, take: impl FnMut(usize, [u8; BLOCK])) {
        self.simd.split_blocks(self.register, take);
    }

    #[inline(always)]
    pub fn load_bytes(simd: S, bytes: &[u8]) -> Self {
        Self::new(simd, simd.load(&bytes[..S::BYTES]))
    }

    #[inline(always)]
    pub fn store_bytes(self, bytes: &mut [u8]) {
        self.simd.store(self.register, &mut bytes[..S::BYTES]);
    }

    /// See [`Simd::shuffle`].
    #[inline(always)]
    pub fn shuffle(self, indices: &[u8; BLOCK]) -> Self {
        Self::new(self.simd, self.simd.shuffle(self.register, indices))
    }

    /// See [`Simd::zip`].
    #[inline(always)]
    pub fn zip(self, other: Self) -> [Self; 2] {
        let [low, high] = self.simd.zip(self.register, other.register);
        [Self::new(self.simd, low), Self::new(self.simd, high)]
    }

    /// See [`Simd::look_up`].
    #[inline(always)]
    pub fn look_up(self, table: &[f32; 256]) -> Vector<S, f32> {
        Vector::new(self.simd, self.simd.look_up(self.register, table))
    }

    /// See [`Simd::round_to_bytes`].
    #[inline(always)]
    pub fn round_to_bytes([a, b, c, d]: [Vector<S, f32>; 4]) -> Self {
        Self::new(a.simd, a.simd.round_to_bytes([a.register, b.register, c.register, d.register]))
    }

    /// See [`Simd::round_to_halves`].
    #[inline(always)]
    pub fn round_to_halves([a, b]: [Vector<S, f32>; 2]) -> Self {
        Self::new(a.simd, a.simd.round_to_halves([a.register, b.register]))
    }

    /// See [`Simd::sum_bytes`].
    #[inline(always)]
    pub fn sum_bytes(self) -> Self {
        Self::new(self.simd, self.simd.sum_bytes(self.register))
    }

    /// See [`Simd::in_order`].
    #[inline(always)]
    pub fn in_order(self) -> Self {
        Self::new(self.simd, self.simd.in_order(self.register))
    }
}

macro_rules! operators {
    ($($trait:ident $name:ident),*) => {$(
        impl<S: Simd, T: Lane, O: Operand<S, T>> $trait<O> for Vector<S, T> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: O) -> Self {
                Self::new(self.simd, self.simd.$name::<T>(self.register, other.register(self.simd)))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div, BitAnd bitand, BitOr bitor, BitXor bitxor);

macro_rules! shifts {
    ($($trait:ident $name:ident),*) => {$(
        impl<S: Simd, T: Lane> $trait<u32> for Vector<S, T> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, count: u32) -> Self {
                Self::new(self.simd, self.simd.$name::<T>(self.register, count))
            }
        }
    )*};
}
shifts!(Shl shl, Shr shr);

impl<S: Simd, T: Lane> Neg for Vector<S, T> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(self.simd, self.simd.neg::<T>(self.register))
    }
}
