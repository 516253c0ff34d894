//! Plans a conversion as a short list of f32 steps. `cpu/steps.rs` and `color.cuh` carry them out, with the
//! same operations in the same order.

use std::array::from_fn;
use std::fmt;

use bytemuck::{Pod, Zeroable};

use super::space::{Coding, ColorSpace, white};
use crate::stage::Cost;
use crate::{DType, Format};

/// From a hue space to Lab, or back, is the longest way.
pub(super) const MOST_STEPS: usize = 4;

/// A change to three channels. `color.cuh` has the same names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Takes a 3×4 matrix, and uses only its diagonal and offsets, so that a NaN stays in its channel.
    Scale,
    /// Takes a 3×4 matrix.
    Matrix,
    /// Takes the factor that makes white 1.
    RemoveGamma,
    ApplyGamma,
    /// Takes a sixth of a turn, a turn, the least hue, the other two channels' scales, and the input's white.
    ToHsv,
    /// As `ToHsv`.
    ToHls,
    /// Takes the factors that make a turn 6, and the other channels 1.
    FromHsv,
    /// As `FromHsv`.
    FromHls,
    /// From XYZ over its white point. Takes the factors for L, a and b, and the zero of a and b.
    ToLab,
    /// The inverse of `ToLab`, which takes the inverse factors.
    FromLab,
    /// Brings an integer hue into one turn. Takes a turn and its inverse.
    WrapHue,
}

/// How the pixels on one side of a conversion are stored.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pixel {
    pub dtype: DType,
    /// One channel stands for three equal ones. A fourth is alpha.
    pub channels: usize,
    pub blue_first: bool,
}

impl Pixel {
    fn of(space: ColorSpace, dtype: DType) -> Self {
        let channels = if space.is_sampled() { 3 } else { space.channels() };
        Self { dtype, channels, blue_first: space.is_blue_first() }
    }

    /// Where the steps' `channel` lies in a pixel, and the other way round.
    pub fn place(&self, channel: usize) -> usize {
        if self.blue_first && channel < 3 { 2 - channel } else { channel.min(self.channels - 1) }
    }

    pub fn bytes(&self) -> usize {
        self.channels * self.dtype.size()
    }
}

/// `ColorNumbers` in `color.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Numbers {
    pub(super) steps: [[f32; 12]; MOST_STEPS],
    /// The factor for the input's alpha, or the alpha itself if the input has none.
    pub(super) alpha: f32,
}

/// What happens to one pixel. It displays as a type of `color.cuh`.
#[derive(Clone, Debug)]
pub(crate) struct Conversion {
    pub(super) input: Pixel,
    pub(super) output: Pixel,
    pub(super) steps: Vec<Step>,
    pub(super) numbers: Numbers,
}

impl Conversion {
    pub(super) fn between(source: ColorSpace, from: DType, target: ColorSpace, to: DType) -> Self {
        let mut plan = Plan::new(Pixel::of(source, from), Pixel::of(target, to));
        let (source, target) = (source.unpacked(), target.unpacked());
        if source != target && source.is_colorimetric() && target.is_colorimetric() {
            plan.decode_to_xyz(source, source.coding(from));
            plan.encode_from_xyz(target, target.coding(to));
        } else if source != target {
            let mut coding = source.coding(from);
            if matches!(target, ColorSpace::Hsv | ColorSpace::Hls) && source != ColorSpace::Lab {
                // With its chroma centred first, a gray gives three equal channels, and so a hue of zero.
                plan.scale([1.0; 3], std::mem::take(&mut coding.zero).map(|zero| -zero));
                plan.flush();
            }
            plan.decode(source, coding);
            plan.encode(target, target.coding(to));
        } else if from != to {
            plan.recode(source.coding(from), target);
        }
        plan.finish()
    }

    pub(super) fn matrix(rows: [[f64; 4]; 3], input: Format, to: DType) -> Self {
        let pixel = |dtype| Pixel { dtype, channels: input.shape.channels, blue_first: false };
        let mut plan = Plan::new(pixel(input.dtype), pixel(to));
        plan.push(Step::Matrix, rows.as_flattened());
        plan.finish()
    }

    /// The kernel's argument.
    pub fn numbers(&self) -> Numbers {
        self.numbers
    }

    /// Whether the first step is quicker as a table of its 256 results. Its factor is then 1/255.
    pub(super) fn starts_with_table(&self) -> bool {
        self.input.dtype == DType::U8 && self.steps.first() == Some(&Step::RemoveGamma)
    }

    pub fn cost(&self) -> Cost {
        let operations = self.steps.iter().map(|step| match step {
            Step::Scale | Step::WrapHue => 3.0,
            Step::Matrix => 3.0 * self.output.channels as f64,
            Step::ToHsv | Step::ToHls | Step::FromHsv | Step::FromHls | Step::FromLab => 30.0,
            Step::ToLab => 50.0,
            Step::RemoveGamma | Step::ApplyGamma => 90.0,
        });
        let moving = 2.0 * (self.input.channels + self.output.channels) as f64;
        Cost {
            bytes: (self.input.bytes() + self.output.bytes()) as f64,
            operations: moving + operations.sum::<f64>(),
            ..Cost::default()
        }
    }
}

impl fmt::Display for Conversion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("color::Conversion<")?;
        for (pixel, after) in [(self.input, ","), (self.output, "")] {
            write!(f, "{},{},{}{after}", pixel.dtype, pixel.channels, pixel.blue_first)?;
        }
        self.steps.iter().try_for_each(|step| write!(f, ",color::{step:?}"))?;
        f.write_str(">")
    }
}

type Affine = [[f64; 4]; 3];

const IDENTITY: Affine = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
const TO_XYZ: [[f64; 3]; 3] =
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]];
const FROM_XYZ: [[f64; 3]; 3] =
    [[3.240479, -1.53715, -0.498535], [-0.969256, 1.875991, 0.041556], [0.055648, -0.204043, 1.057311]];
const WHITE_POINT: [f64; 3] = [0.950456, 1.0, 1.088754];
const LUMA_601: [f64; 3] = [0.299, 0.587, 0.114];
const LUMA_709: [f64; 3] = [0.2126, 0.7152, 0.0722];

fn luma(space: ColorSpace) -> [f64; 3] {
    if matches!(space, ColorSpace::YCbCr709 | ColorSpace::YCbCr709Video) { LUMA_709 } else { LUMA_601 }
}

/// Full-range BT.601 has OpenCV's three-digit constants, here and in the inverse.
fn to_ycbcr(space: ColorSpace) -> [[f64; 3]; 3] {
    let [r, g, b] = luma(space);
    let (cb, cr) =
        if space == ColorSpace::YCbCr { (0.564, 0.713) } else { (0.5 / (1.0 - b), 0.5 / (1.0 - r)) };
    [[r, g, b], [-r, -g, 1.0 - b].map(|w| w * cb), [1.0 - r, -g, -b].map(|w| w * cr)]
}

fn from_ycbcr(space: ColorSpace) -> [[f64; 3]; 3] {
    if space == ColorSpace::YCbCr {
        return [[1.0, 0.0, 1.403], [1.0, -0.344, -0.714], [1.0, 1.773, 0.0]];
    }
    let [r, g, b] = luma(space);
    let (cb, cr) = (2.0 * (1.0 - b), 2.0 * (1.0 - r));
    [[1.0, 0.0, cr], [1.0, -cb * b / g, -cr * r / g], [1.0, cb, 0.0]]
}

/// A conversion in the making. Linear changes are merged in f64 until another kind of step follows.
struct Plan {
    conversion: Conversion,
    pending: Affine,
}

impl Plan {
    fn new(input: Pixel, output: Pixel) -> Self {
        let alpha = white(output.dtype) / if input.channels == 4 { white(input.dtype) } else { 1.0 };
        let numbers = Numbers { alpha: alpha as f32, ..Numbers::zeroed() };
        Self { conversion: Conversion { input, output, steps: Vec::new(), numbers }, pending: IDENTITY }
    }

    fn finish(mut self) -> Conversion {
        self.flush();
        self.conversion
    }

    /// From stored values to RGB whose white is 1.
    fn decode(&mut self, space: ColorSpace, coding: Coding) {
        let inverse = coding.scale.map(f64::recip);
        match space {
            ColorSpace::Hsv | ColorSpace::Hls => {
                let step = if space == ColorSpace::Hsv { Step::FromHsv } else { Step::FromHls };
                self.push(step, &[6.0 * inverse[0], inverse[1], inverse[2]]);
            }
            ColorSpace::Lab => {
                self.decode_to_xyz(space, coding);
                self.multiply(FROM_XYZ);
                self.apply_gamma();
            }
            _ => {
                self.unscale(coding);
                match space {
                    ColorSpace::Rgb | ColorSpace::Gray => {}
                    ColorSpace::Linear => self.apply_gamma(),
                    ColorSpace::Xyz => self.multiply(FROM_XYZ),
                    ycbcr => self.multiply(from_ycbcr(ycbcr)),
                }
            }
        }
    }

    /// From RGB whose white is 1 to stored values.
    fn encode(&mut self, space: ColorSpace, Coding { scale, zero }: Coding) {
        match space {
            ColorSpace::Hsv | ColorSpace::Hls => {
                let step = if space == ColorSpace::Hsv { Step::ToHsv } else { Step::ToHls };
                // Hue rests on small differences, which are exact only between unscaled values.
                let factor = self.take_factor();
                // An integer hue that would round up to a whole turn stays just below zero instead.
                let least = if self.conversion.output.dtype.is_float() { 0.0 } else { -0.5 };
                self.push(
                    step,
                    &[scale[0] / 6.0, scale[0], least, scale[1], scale[1] * factor, 1.0 / factor],
                );
            }
            ColorSpace::Lab => {
                self.remove_gamma();
                self.multiply(TO_XYZ);
                self.encode_from_xyz(space, Coding { scale, zero });
            }
            _ => {
                match space {
                    ColorSpace::Rgb => {}
                    ColorSpace::Gray => self.multiply([LUMA_601; 3]),
                    ColorSpace::Linear => self.remove_gamma(),
                    ColorSpace::Xyz => self.multiply(TO_XYZ),
                    ycbcr => self.multiply(to_ycbcr(ycbcr)),
                }
                self.scale(scale, zero);
            }
        }
    }

    /// From the stored values of Lab, linear RGB or XYZ to CIE XYZ.
    fn decode_to_xyz(&mut self, space: ColorSpace, coding: Coding) {
        if space == ColorSpace::Lab {
            let [l, a, b] = coding.scale.map(f64::recip);
            self.push(Step::FromLab, &[l / 116.0, a / 500.0, -b / 200.0, coding.zero[1]]);
            return self.scale(WHITE_POINT, [0.0; 3]);
        }
        self.unscale(coding);
        if space == ColorSpace::Linear {
            self.multiply(TO_XYZ);
        }
    }

    /// From CIE XYZ to the stored values of Lab, linear RGB or XYZ.
    fn encode_from_xyz(&mut self, space: ColorSpace, Coding { scale, zero }: Coding) {
        if space == ColorSpace::Lab {
            self.scale(WHITE_POINT.map(f64::recip), [0.0; 3]);
            return self.push(Step::ToLab, &[116.0 * scale[0], 500.0 * scale[1], 200.0 * scale[2], zero[1]]);
        }
        if space == ColorSpace::Linear {
            self.multiply(FROM_XYZ);
        }
        self.scale(scale, zero);
    }

    /// From one type to another within a space.
    fn recode(&mut self, from: Coding, space: ColorSpace) {
        let dtype = self.conversion.output.dtype;
        let Coding { scale, zero } = space.coding(dtype);
        self.unscale(from);
        self.scale(scale, zero);
        if matches!(space, ColorSpace::Hsv | ColorSpace::Hls) && !dtype.is_float() {
            self.push(Step::WrapHue, &[scale[0], 1.0 / scale[0]]);
        }
    }

    fn apply_gamma(&mut self) {
        self.push(Step::ApplyGamma, &[]);
    }

    fn remove_gamma(&mut self) {
        if self.conversion.steps.pop_if(|step| *step == Step::ApplyGamma).is_none() {
            let factor = self.take_factor();
            self.push(Step::RemoveGamma, &[factor]);
        }
    }

    fn unscale(&mut self, Coding { scale, zero }: Coding) {
        self.scale(scale.map(f64::recip), from_fn(|i| -zero[i] / scale[i]));
    }

    fn scale(&mut self, factors: [f64; 3], offsets: [f64; 3]) {
        for (i, row) in self.pending.iter_mut().enumerate() {
            *row = row.map(|weight| weight * factors[i]);
            row[3] += offsets[i];
        }
    }

    fn multiply(&mut self, matrix: [[f64; 3]; 3]) {
        let earlier = self.pending;
        self.pending = matrix.map(|row| from_fn(|j| (0..3).map(|k| row[k] * earlier[k][j]).sum()));
    }

    /// If all that is pending is one factor, leaves it to the next step.
    fn take_factor(&mut self) -> f64 {
        let factor = self.pending[0][0];
        if self.pending != IDENTITY.map(|row| row.map(|weight| weight * factor)) {
            return 1.0;
        }
        self.pending = IDENTITY;
        factor
    }

    fn flush(&mut self) {
        let rows = std::mem::replace(&mut self.pending, IDENTITY);
        if rows.map(|row| row.map(|weight| f64::from(weight as f32))) != IDENTITY {
            let diagonal = (0..3).all(|i| (0..3).all(|j| i == j || rows[i][j] == 0.0));
            self.push(if diagonal { Step::Scale } else { Step::Matrix }, rows.as_flattened());
        }
    }

    fn push(&mut self, step: Step, numbers: &[f64]) {
        self.flush();
        let Conversion { steps, numbers: all, .. } = &mut self.conversion;
        all.steps[steps.len()] = from_fn(|i| numbers.get(i).map_or(0.0, |&number| number as f32));
        steps.push(step);
    }
}
