//! Pure operations on all the lanes of a warp at once.
//!
//! Every register is a row of 32 words, one for each lane. A 64-bit value takes two rows, a predicate is
//! all zeros or all ones, and the bits above a narrower value are arbitrary.

pub mod address;
pub mod combine;
pub mod float;
pub mod integer;
pub mod row;
pub mod soft;

use row::Row;

pub const MAX_INPUTS: usize = 8;
pub const MAX_OUTPUTS: usize = 4;
/// Marks a register number as an index into the constants, which all warps share.
pub const CONSTANT: u16 = 1 << 15;

#[derive(Clone, Copy, Debug, Default)]
pub struct Operands<R> {
    pub inputs: [R; MAX_INPUTS],
    pub outputs: [R; MAX_OUTPUTS],
}

/// A warp's registers, and the lanes that are running.
pub struct File<'a> {
    pub registers: &'a mut [Row],
    pub constants: &'a [Row],
    pub active: u32,
    /// No other lane is alive, so whole rows may be overwritten.
    pub whole: bool,
    /// `active` as a predicate; stale while `whole`.
    pub mask: Row,
}

impl<'a> File<'a> {
    pub fn new(registers: &'a mut [Row], constants: &'a [Row]) -> Self {
        File { registers, constants, active: u32::MAX, whole: true, mask: Row::ZERO }
    }

    #[inline(always)]
    pub fn get(&self, register: u16) -> &Row {
        let table = if register & CONSTANT == 0 { &*self.registers } else { self.constants };
        &table[usize::from(register & !CONSTANT)]
    }

    /// Writes the active lanes.
    #[inline(always)]
    pub fn set(&mut self, register: u16, value: &Row) {
        let row = &mut self.registers[usize::from(register)];
        if self.whole { *row = *value } else { row.blend(value, &self.mask) }
    }

    /// As `set`, for a row in memory.
    #[inline(always)]
    pub fn set_bytes(&self, bytes: &mut [u8], value: &Row) {
        let mut row = Row::read(bytes);
        if self.whole {
            row = *value
        } else {
            row.blend(value, &self.mask)
        }
        row.write(bytes);
    }
}

/// How an uninitialised input shows in an operation's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The result is the input.
    Move,
    /// Logical not, which a branch can absorb.
    Not,
    /// Bits are only moved, masked or chosen, as when a struct is copied.
    Bits,
    Arithmetic,
    /// The first half of the inputs, less the last word, is compared with the second half for equality.
    Equality,
}

#[derive(Clone, Copy, Debug)]
pub struct Alu {
    pub run: fn(&mut File, &Operands<u16>),
    pub flow: Flow,
    pub inputs: u8,
    pub outputs: u8,
}

impl Alu {
    /// Runs on rows that lie outside any warp.
    pub fn evaluate(&self, inputs: &[Row], outputs: &mut [Row]) {
        let operands = Operands {
            inputs: std::array::from_fn(|index| CONSTANT | index as u16),
            outputs: std::array::from_fn(|index| index as u16),
        };
        (self.run)(&mut File::new(outputs, inputs), &operands);
    }
}

/// A value, or a tuple of values, made of words.
pub trait Words: Copy {
    const COUNT: usize;
    fn get(word: &impl Fn(usize) -> u32, first: usize) -> Self;
    fn put(self, words: &mut [u32; MAX_OUTPUTS], first: usize);
}

macro_rules! scalar {
    ($($ty:ty: $bits:ty, $from:expr, $to:expr;)*) => {$(
        impl Words for $ty {
            const COUNT: usize = size_of::<$bits>() / 4;

            #[inline(always)]
            fn get(word: &impl Fn(usize) -> u32, first: usize) -> Self {
                let high = if Self::COUNT == 2 { u64::from(word(first + 1)) << 32 } else { 0 };
                $from((high | u64::from(word(first))) as $bits)
            }

            #[inline(always)]
            fn put(self, words: &mut [u32; MAX_OUTPUTS], first: usize) {
                let bits: $bits = $to(self);
                words[first] = bits as u32;
                if Self::COUNT == 2 {
                    words[first + 1] = (u64::from(bits) >> 32) as u32;
                }
            }
        }
    )*};
}

/// The one NaN that f32 arithmetic gives.
pub const NAN: u32 = 0x7fff_ffff;

scalar! {
    u32: u32, u32::from, u32::from;
    i32: u32, u32::cast_signed, i32::cast_unsigned;
    u64: u64, u64::from, u64::from;
    i64: u64, u64::cast_signed, i64::cast_unsigned;
    f32: u32, f32::from_bits, |value: f32| if value.is_nan() { NAN } else { value.to_bits() };
    f64: u64, f64::from_bits, f64::to_bits;
    bool: u32, |bits: u32| bits.cast_signed() < 0, |value| u32::from(value).wrapping_neg();
}

/// Longer tuples are nested pairs.
impl<A: Words, B: Words> Words for (A, B) {
    const COUNT: usize = A::COUNT + B::COUNT;

    #[inline(always)]
    fn get(word: &impl Fn(usize) -> u32, first: usize) -> Self {
        (A::get(word, first), B::get(word, first + A::COUNT))
    }

    #[inline(always)]
    fn put(self, words: &mut [u32; MAX_OUTPUTS], first: usize) {
        self.0.put(words, first);
        self.1.put(words, first + A::COUNT);
    }
}

/// Computes all 32 lanes in a loop that the compiler turns into vector code.
#[inline(always)]
pub fn all_lanes<I: Words, O: Words>(file: &mut File, operands: &Operands<u16>, lane: impl Fn(I) -> O) {
    let mut rows = [&Row::ZERO; MAX_INPUTS];
    for (row, &register) in rows[..I::COUNT].iter_mut().zip(&operands.inputs) {
        *row = file.get(register);
    }
    let (mut low, mut high) = (Row::ZERO, Row::ZERO);
    for index in 0..32 {
        let mut words = [0; MAX_OUTPUTS];
        lane(I::get(&|word| rows[word].0[index], 0)).put(&mut words, 0);
        (low.0[index], high.0[index]) = (words[0], words[1]);
    }
    const { assert!(O::COUNT <= 2) };
    file.set(operands.outputs[0], &low);
    if O::COUNT == 2 {
        file.set(operands.outputs[1], &high);
    }
}

type Scalar = fn(&[u32; MAX_INPUTS], &mut [u32; MAX_OUTPUTS]);

/// Computes the active lanes one at a time.
#[inline(never)]
pub fn each_lane(file: &mut File, operands: &Operands<u16>, [inputs, outputs]: [usize; 2], scalar: Scalar) {
    let (mut arguments, mut results) = ([0; MAX_INPUTS], [0; MAX_OUTPUTS]);
    for lane in row::lanes(file.active) {
        for (argument, &register) in arguments[..inputs].iter_mut().zip(&operands.inputs) {
            *argument = file.get(register)[lane];
        }
        scalar(&arguments, &mut results);
        for (&result, &register) in results[..outputs].iter().zip(&operands.outputs) {
            file.registers[usize::from(register)][lane] = result;
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline]
pub fn has_wide_vectors() -> bool {
    static ANSWER: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
    });
    *ANSWER
}

/// Runs `work`, which must be inlined, compiled for the widest vectors that the processor has.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if has_wide_vectors() {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
        fn wide<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has the features that `wide` is compiled for.
        return unsafe { wide(work) };
    }
    work()
}

/// `a, b, c` to `(a, (b, c))`, as a pattern or a type.
macro_rules! nested {
    ($only:tt) => { $only };
    ($first:tt, $($rest:tt),+) => { ($first, $crate::alu::nested!($($rest),+)) };
}

/// An [`Alu::run`] from a function that is always inlined, compiled for the widest vectors that the processor has.
macro_rules! for_this_processor {
    ($body:expr) => {{
        use $crate::alu::{File, Operands};
        #[allow(unused_mut)]
        let mut run: fn(&mut File, &Operands<u16>) = $body;
        #[cfg(target_arch = "x86_64")]
        if $crate::alu::has_wide_vectors() {
            #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
            fn wide(file: &mut File, operands: &Operands<u16>) {
                $body(file, operands)
            }
            // SAFETY: the processor has the features that `wide` is compiled for.
            run = |file, operands| unsafe { wide(file, operands) };
        }
        run
    }};
}

/// An [`Alu`] for a common operation, compiled to vector code: `vector!(Flow, |a: u32, b: u32| -> u32 { .. })`.
macro_rules! vector {
    ($flow:ident, |$($name:ident: $ty:tt),+| -> $result:ty $body:block) => {{
        use $crate::alu::{Alu, File, Flow, Operands, Words, all_lanes, nested};
        type Inputs = nested!($($ty),+);
        #[inline(always)]
        fn lane(nested!($($name),+): Inputs) -> $result $body
        #[inline(always)]
        fn whole(file: &mut File, operands: &Operands<u16>) {
            all_lanes(file, operands, lane)
        }
        let run = $crate::alu::for_this_processor!(whole);
        Alu { run, flow: Flow::$flow, inputs: Inputs::COUNT as u8, outputs: <$result>::COUNT as u8 }
    }};
}

/// As [`vector!`], for a rare or branchy operation: little code, and one lane at a time.
macro_rules! serial {
    ($flow:ident, |$($name:ident: $ty:tt),+| -> $result:ty $body:block) => {{
        use $crate::alu::{Alu, File, Flow, Operands, Words, each_lane, nested};
        type Inputs = nested!($($ty),+);
        fn lane(nested!($($name),+): Inputs) -> $result $body
        fn run(file: &mut File, operands: &Operands<u16>) {
            each_lane(file, operands, [Inputs::COUNT, <$result>::COUNT], |inputs, outputs| {
                lane(Inputs::get(&|word| inputs[word], 0)).put(outputs, 0)
            })
        }
        Alu { run, flow: Flow::$flow, inputs: Inputs::COUNT as u8, outputs: <$result>::COUNT as u8 }
    }};
}

/// Names operations: each becomes a function that returns its [`Alu`].
macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident = $alu:expr;)*) => {$(
        $(#[$doc])*
        // One copy, since the optimiser knows an operation by its function's address.
        #[inline(never)]
        pub fn $name() -> $crate::alu::Alu {
            $alu
        }
    )*};
}

pub(crate) use {for_this_processor, nested, operations, serial, vector};
