//! Correctly rounded arithmetic in any binary format and rounding mode, in integers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

pub const HALF: Format = Format { exponent_bits: 5, fraction_bits: 10 };
pub const BRAIN: Format = Format { exponent_bits: 8, fraction_bits: 7 };
pub const SINGLE: Format = Format { exponent_bits: 8, fraction_bits: 23 };
pub const DOUBLE: Format = Format { exponent_bits: 11, fraction_bits: 52 };

/// Where a result goes. It travels to an operation as one constant word.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub format: Format,
    pub rounding: Rounding,
}

impl Target {
    pub fn encode(self) -> u32 {
        self.format.exponent_bits << 16 | self.format.fraction_bits << 8 | self.rounding as u32
    }

    pub fn decode(word: u32) -> Target {
        let rounding = [Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up][word as usize & 3];
        Target { format: Format { exponent_bits: word >> 16, fraction_bits: word >> 8 & 0xff }, rounding }
    }

    /// Rounds `significand * 2^exponent`. An inexact significand has spare low bits, the last of them set.
    pub fn round(self, negative: bool, significand: u128, exponent: i32) -> u64 {
        let Format { exponent_bits, fraction_bits } = self.format;
        let sign = u64::from(negative) << (exponent_bits + fraction_bits);
        if significand == 0 {
            return sign;
        }
        let lowest = 2 - (1 << (exponent_bits - 1)) - fraction_bits as i32;
        let last_place = (exponent + significand.ilog2() as i32 - fraction_bits as i32).max(lowest);
        // Two bits stay below the last place: the half, and whether anything lies beneath it.
        let extended = shift(significand, exponent - last_place + 2) as u64;
        let away = self.rounding == if negative { Rounding::Down } else { Rounding::Up };
        let nearest = self.rounding == Rounding::Nearest;
        let up = if nearest { extended & 3 > 2 || extended & 7 == 6 } else { away && extended & 3 != 0 };
        let bits =
            (((last_place - lowest) as u128) << fraction_bits) + u128::from((extended >> 2) + u64::from(up));
        let largest = (((1u128 << exponent_bits) - 1) << fraction_bits) - u128::from(!nearest && !away);
        sign | bits.min(largest) as u64
    }

    /// Rounds an f64, which holds every value of the narrower formats.
    pub fn convert(self, value: f64) -> u64 {
        let Format { exponent_bits, fraction_bits } = self.format;
        let magnitude = (1u64 << (exponent_bits + fraction_bits)) - 1;
        if value.is_nan() {
            return if self.format == DOUBLE { value.to_bits() } else { magnitude };
        }
        if value.is_infinite() {
            return Target { rounding: Rounding::Nearest, ..self }.round(value < 0.0, 1, 2000);
        }
        let (significand, exponent) = split(value);
        self.round(value.is_sign_negative(), significand, exponent)
    }

    /// As `convert`, but a NaN keeps its sign and the top of its payload, as it does in `cvt` from f64.
    pub fn narrow(self, value: f64) -> u64 {
        let payload = (value.to_bits() << 12 | 1 << 63) >> (64 - self.format.fraction_bits);
        if value.is_nan() {
            self.convert(f64::INFINITY.copysign(value)) | payload
        } else {
            self.convert(value)
        }
    }

    pub fn fused_multiply_add(self, a: f64, b: f64, c: f64) -> u64 {
        if !(a.is_finite() && b.is_finite()) {
            return self.convert(a * b + c);
        }
        if !c.is_finite() {
            return self.convert(c);
        }
        let ((a_bits, a_exponent), (b_bits, b_exponent)) = (split(a), split(b));
        let (c_bits, c_exponent) = split(c);
        let product =
            (a.is_sign_negative() != b.is_sign_negative(), a_bits * b_bits, a_exponent + b_exponent);
        let terms = [product, (c.is_sign_negative(), c_bits, c_exponent)];
        // The larger term gets its top bit at 125, so that all of it is kept.
        let tops =
            terms.iter().filter_map(|&(_, bits, exponent)| Some(exponent + bits.checked_ilog2()? as i32));
        let exponent = tops.max().unwrap_or(0) - 125;
        let signed = |(negative, bits, own): (bool, u128, i32)| {
            let aligned = if bits == 0 { 0 } else { shift(bits, own - exponent) as i128 };
            if negative { -aligned } else { aligned }
        };
        let sum = signed(terms[0]) + signed(terms[1]);
        let zero_sign = if terms[0].0 == terms[1].0 { terms[0].0 } else { self.rounding == Rounding::Down };
        self.round(if sum == 0 { zero_sign } else { sum < 0 }, sum.unsigned_abs(), exponent)
    }

    pub fn multiply(self, a: f64, b: f64) -> u64 {
        self.fused_multiply_add(a, b, if a.is_sign_negative() == b.is_sign_negative() { 0.0 } else { -0.0 })
    }

    pub fn divide(self, a: f64, b: f64) -> u64 {
        if !is_ordinary(a) || !is_ordinary(b) {
            return self.convert(a / b);
        }
        let ((a_bits, a_exponent), (b_bits, b_exponent)) = (split(a), split(b));
        let scale = a_bits.leading_zeros();
        let quotient = ((a_bits << scale) / b_bits) | u128::from((a_bits << scale) % b_bits != 0);
        self.round((a < 0.0) != (b < 0.0), quotient, a_exponent - scale as i32 - b_exponent)
    }

    pub fn square_root(self, a: f64) -> u64 {
        if !is_ordinary(a) || a < 0.0 {
            return self.convert(a.sqrt());
        }
        let (bits, exponent) = split(a);
        let room = bits.leading_zeros() as i32;
        let scale = room - ((exponent - room) & 1);
        let root = (bits << scale).isqrt();
        self.round(false, root | u128::from(root * root != bits << scale), (exponent - scale) / 2)
    }
}

fn is_ordinary(value: f64) -> bool {
    value.is_finite() && value != 0.0
}

/// A finite magnitude as `significand * 2^exponent`.
fn split(value: f64) -> (u128, i32) {
    let (fraction, field) = (value.to_bits() & ((1 << 52) - 1), (value.to_bits() >> 52 & 0x7ff) as i32);
    if field == 0 { (fraction.into(), -1074) } else { ((fraction | 1 << 52).into(), field - 1075) }
}

/// Multiplies by `2^left`, setting the last bit if any bit is lost.
fn shift(bits: u128, left: i32) -> u128 {
    match left {
        0.. => bits << left,
        -127..0 => bits >> -left | u128::from(bits << (128 + left) != 0),
        _ => u128::from(bits != 0),
    }
}
