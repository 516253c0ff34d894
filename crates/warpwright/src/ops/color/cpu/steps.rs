//! Each step on a vector of pixels. `color.cuh` has the same operations in the same order.

use super::super::conversion::Step;
use crate::simd::{MOST_LANES, ROUNDER, Simd, Vector, apart};

/// One channel of some pixels.
pub type Lanes<S> = Vector<S, f32>;
pub type Channels<S> = [Lanes<S>; 3];
/// A step's numbers, each in all lanes.
pub type Factors<S> = [Lanes<S>; 12];

const LAB_OFFSET: f32 = 0.137_931_03;
const LAB_SLOPE: f32 = 7.787;

/// log2(1 + z) / z for 1 + z from √½ to √2, highest power first.
const LOG2: [f32; 8] = [
    -0.145_744_52,
    0.236_890_57,
    -0.250_069_1,
    0.286_707_43,
    -0.360_087_22,
    0.480_939_45,
    -0.721_357_17,
    1.442_694_8,
];
/// 2^(1 + z) for z from −½ to ½.
const EXP2: [f32; 6] = [0.002_652_945_5, 0.019_343_026, 0.111_014_67, 0.480_444_85, 1.386_294, 2.0];
/// (1 + z)^(−2/3) for z from −0.11 to 0.12.
const CUBE_ROOT: [f32; 5] = [0.448_587_95, -0.499_676_47, 0.555_614_6, -0.666_650_4, 0.999_999_94];

/// Takes one step with each of `pixels`.
#[inline(always)]
pub fn take<S: Simd>(simd: S, step: Step, pixels: &mut [Channels<S>], k: &Factors<S>, whole: bool) {
    macro_rules! each {
        (|$pixel:pat_param| $result:expr) => {
            apart!(
                simd,
                for pixel in pixels {
                    let $pixel = *pixel;
                    *pixel = $result;
                }
            )
        };
    }
    match step {
        Step::Scale => each!(|pixel| scale(pixel, k)),
        Step::Matrix => each!(|pixel| matrix(pixel, k)),
        Step::RemoveGamma => {
            each!(|[a, b, c]| [remove_gamma(a, k[0]), remove_gamma(b, k[0]), remove_gamma(c, k[0])])
        }
        Step::ApplyGamma => each!(|[a, b, c]| [apply_gamma(a), apply_gamma(b), apply_gamma(c)]),
        Step::ToHsv => each!(|pixel| to_hue(pixel, k, false, whole)),
        Step::ToHls => each!(|pixel| to_hue(pixel, k, true, whole)),
        Step::FromHsv | Step::FromHls => each!(|pixel| from_hue(pixel, k, step == Step::FromHls)),
        Step::ToLab => each!(|pixel| to_lab(pixel, k)),
        Step::FromLab => each!(|pixel| from_lab(pixel, k)),
        Step::WrapHue => each!(|pixel| wrap_hue(pixel, k)),
    }
}

#[inline(always)]
pub fn factors<S: Simd>(simd: S, numbers: &[f32; 12]) -> Factors<S> {
    let mut factors = [Lanes::splat(simd, 0.0); 12];
    for (factor, &number) in factors.iter_mut().zip(numbers) {
        *factor = Lanes::splat(simd, number);
    }
    factors
}

#[inline(always)]
fn splat<S: Simd>(like: Lanes<S>, value: f32) -> Lanes<S> {
    Lanes::splat(like.simd, value)
}

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(z: Lanes<S>, terms: [f32; N]) -> Lanes<S> {
    let mut sum = splat(z, terms[0]);
    for &term in &terms[1..] {
        sum = sum.fma(z, term);
    }
    sum
}

/// Takes NaN as zero.
#[inline(always)]
pub fn clamp<S: Simd>(x: Lanes<S>, top: f32) -> Lanes<S> {
    x.if_greater(0.0, x, 0.0).min(top)
}

/// For x above 2⁻⁵⁰, infinite or NaN.
#[inline(always)]
fn power<S: Simd>(x: Lanes<S>, exponent: f32) -> Lanes<S> {
    const ROOT_HALF: i32 = 0x3f35_04f3;
    let bits = x.bitcast::<i32>() + (1f32.to_bits() as i32 - ROOT_HALF);
    let whole = ((bits >> 23) | ROUNDER.to_bits() as i32).bitcast::<f32>() - (ROUNDER + 127.0);
    let z = ((bits & 0x007f_ffff) + ROOT_HALF).bitcast::<f32>() - 1.0;
    let log = polynomial(z, LOG2).fma(z, whole) * exponent;
    let log = log.min(128.0);
    let rounded = log + (ROUNDER + 126.0);
    let scale = (rounded.bitcast::<i32>() << 23).bitcast::<f32>();
    let result = polynomial(log - (rounded - (ROUNDER + 126.0)), EXP2) * scale;
    x.if_less(f32::INFINITY, result, x)
}

#[inline(always)]
fn remove_gamma<S: Simd>(x: Lanes<S>, factor: Lanes<S>) -> Lanes<S> {
    let x = x * factor;
    x.if_greater(0.04045, power((x - 1.0).fma(0.947_867_3, 1.0), 2.4), x * 0.077_399_38)
}

#[inline(always)]
pub fn remove_gamma_of_one<S: Simd>(simd: S, x: f32, factor: f32) -> f32 {
    let mut lanes = [0.0; MOST_LANES];
    remove_gamma(Lanes::splat(simd, x), Lanes::splat(simd, factor)).store(&mut lanes);
    lanes[0]
}

#[inline(always)]
fn apply_gamma<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    x.if_greater(0.003_130_8, (power(x, 0.416_666_66) - 1.0).fma(1.055, 1.0), x * 12.92)
}

#[inline(always)]
fn scale<S: Simd>([a, b, c]: Channels<S>, k: &Factors<S>) -> Channels<S> {
    [a.fma(k[0], k[3]), b.fma(k[5], k[7]), c.fma(k[10], k[11])]
}

#[inline(always)]
fn weigh<S: Simd>([a, b, c]: Channels<S>, row: &[Lanes<S>]) -> Lanes<S> {
    c.fma(row[2], b.fma(row[1], a.fma(row[0], row[3])))
}

#[inline(always)]
pub fn matrix<S: Simd>(pixel: Channels<S>, k: &Factors<S>) -> Channels<S> {
    [weigh(pixel, &k[..4]), weigh(pixel, &k[4..8]), weigh(pixel, &k[8..])]
}

/// Anything over zero is zero.
#[inline(always)]
fn ratio<S: Simd>(above: Lanes<S>, below: Lanes<S>, whole: bool) -> Lanes<S> {
    if whole { above / below.max(1.0) } else { below.if_equal(0.0, 0.0, above / below) }
}

/// `whole` promises integers from zero up, which need fewer operations for the same bits.
#[inline(always)]
pub fn to_hue<S: Simd>([r, g, b]: Channels<S>, k: &Factors<S>, hls: bool, whole: bool) -> Channels<S> {
    let (mut high, low) = (r.max(g).max(b), r.min(g).min(b));
    if !whole {
        // NaN if any channel is not finite, else +0. That hides how `max` and `min` treat NaN and −0.
        high = high + r.fma(0.0, g.fma(0.0, b.fma(0.0, 0.0)));
    }
    let chroma = high - low;
    let difference = high.if_equal(r, g - b, high.if_equal(g, b - r, r - g));
    let start = high.if_equal(r, 0.0, high.if_equal(g, k[0] * 2.0, k[0] * 4.0));
    let hue = ratio(difference, chroma, whole).fma(k[0], start);
    let hue = hue.if_less(k[2], hue + k[1], hue);
    if hls {
        let sum = high + low;
        let reach = sum.if_less(k[5], sum, (k[5] - high) + (k[5] - low));
        [hue, sum * (k[4] * 0.5), ratio(chroma, reach, whole) * k[3]]
    } else {
        [hue, ratio(chroma, high, whole) * k[3], high * k[4]]
    }
}

#[inline(always)]
fn from_hue<S: Simd>([hue, second, third]: Channels<S>, k: &Factors<S>, hls: bool) -> Channels<S> {
    let (hue, second, third) = (hue * k[0], second * k[1], third * k[2]);
    let hue = (hue * 0.166_666_67).floor().fma(-6.0, hue);
    let (level, chroma, middle) = match hls {
        true => (second, (splat(hue, 1.0) - second.fma(2.0, -1.0).abs()) * third, 0.5),
        false => (third, second * third, 1.0),
    };
    // The clamps lose a NaN in the hue, so it goes into the chroma.
    let chroma = hue.fma(0.0, chroma);
    let two = splat(hue, 2.0);
    let [r, g, b] = [(hue - 3.0).abs() - 1.0, two - (hue - 2.0).abs(), two - (hue - 4.0).abs()];
    [
        chroma.fma(clamp(r, 1.0) - middle, level),
        chroma.fma(clamp(g, 1.0) - middle, level),
        chroma.fma(clamp(b, 1.0) - middle, level),
    ]
}

#[inline(always)]
fn wrap_hue<S: Simd>([hue, second, third]: Channels<S>, k: &Factors<S>) -> Channels<S> {
    [(-((hue + 0.5) * k[1]).floor()).fma(k[0], hue), second, third]
}

/// Lab's cube root with its straight start, less 16/116 so that black is exactly zero.
#[inline(always)]
fn lab_curve<S: Simd>(t: Lanes<S>) -> Lanes<S> {
    // A third of the bits, negated, is within 4% of t^(−1/3).
    let guess = ((t.bitcast::<i32>() >> 16) * -0x5555 + 0x54a2_0000).bitcast::<f32>();
    let root = t * guess * guess;
    let correction = polynomial(root.fma(guess, -1.0), CUBE_ROOT);
    t.if_greater(0.008_856, root.fma(correction, -LAB_OFFSET), t * LAB_SLOPE)
}

#[inline(always)]
pub fn to_lab<S: Simd>([x, y, z]: Channels<S>, k: &Factors<S>) -> Channels<S> {
    let (x, y, z) = (lab_curve(x), lab_curve(y), lab_curve(z));
    [y * k[0], (x - y).fma(k[1], k[3]), (y - z).fma(k[2], k[3])]
}

#[inline(always)]
fn lab_cube<S: Simd>(f: Lanes<S>) -> Lanes<S> {
    f.if_greater(0.206_893, f * f * f, (f - LAB_OFFSET) * 0.128_419_16)
}

#[inline(always)]
fn from_lab<S: Simd>([l, a, b]: Channels<S>, k: &Factors<S>) -> Channels<S> {
    let y = l.fma(k[0], LAB_OFFSET);
    [lab_cube((a - k[3]).fma(k[1], y)), lab_cube(y), lab_cube((b - k[3]).fma(k[2], y))]
}
