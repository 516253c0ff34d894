//! Colour conversions, matrices and per-channel tables.

mod conversion;
mod cpu;
mod folded;
mod gpu;
#[cfg(test)]
mod reference;
mod sampling;
mod space;
mod spec;
mod tables;
#[cfg(test)]
mod tests;
mod tuning;
mod workloads;

use std::ops::Range;
use std::sync::Arc;

use conversion::Conversion;
pub(crate) use folded::FUNCTOR_HEADER;
pub(crate) use gpu::{HEADER, SPAN_HEADER};
use sampling::Sampling;
pub use space::ColorSpace;
pub(super) use spec::FAMILY;
use tables::Tables;

use super::{Effect, Execute};
use crate::exec::{Input, Output, Run};
use crate::gpu::Queue;
use crate::image::{Source, Target};
use crate::simd::SimdLevel;
use crate::stage::{Cost, PixelStep, Stencil, Step};
use crate::{DType, Error, Format, Result, Shape};

/// Changes each pixel's colour: between two spaces, by a matrix, or through tables.
///
/// Images are u8, u16 or f32. Integer results round to nearest and saturate; f32 results are not clamped.
///
/// ```
/// use warpwright::{Color, ColorSpace, Device, Image, Shape};
///
/// let red = Image::from_slice(Shape::new(1, 1, 3), &[255u8, 0, 0])?;
/// let ycbcr = Device::cpu().apply(&Color::new(ColorSpace::Rgb, ColorSpace::YCbCr), &red)?;
/// assert_eq!(ycbcr.to_vec::<u8>()?, [76, 85, 255]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Color {
    rule: Rule,
    dtype: Option<DType>,
}

#[derive(Clone, Debug)]
enum Rule {
    Spaces(ColorSpace, ColorSpace),
    Matrix([[f64; 4]; 3]),
    Tables(Tables),
}

impl Color {
    /// Converts between two spaces, by way of unrounded RGB, or of CIE XYZ among linear RGB, XYZ and Lab.
    /// Alpha is kept if both have it, and is opaque if only the target has.
    pub fn new(source: ColorSpace, target: ColorSpace) -> Self {
        Self { rule: Rule::Spaces(source, target), dtype: None }
    }

    /// Makes channel `i` from row `i`: three weights for the input's channels, then an offset. The matrix
    /// works on values as they are stored, such as 0 to 255. A fourth channel is alpha, and is kept.
    pub fn matrix(rows: [[f64; 4]; 3]) -> Self {
        Self { rule: Rule::Matrix(rows), dtype: None }
    }

    /// Looks each value up in its channel's table, or in the only table.
    ///
    /// The entries are results as they are stored. They lie evenly over the input's range, with straight
    /// lines between them, so 256 entries give each u8 value its own. Tables have one length, from 2 to 65,536.
    pub fn tables(tables: impl IntoIterator<Item = impl AsRef<[f32]>>) -> Self {
        Self { rule: Rule::Tables(Tables::new(tables)), dtype: None }
    }

    /// The result's type, which is otherwise the input's. A space takes its range in that type, so that u8
    /// white becomes 1.0 in f32. The results of matrices and tables are not rescaled.
    #[must_use]
    pub fn with_dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// The arithmetic for one pixel, or the tables that take its place.
    fn conversion(&self, input: Format) -> Result<Conversion, &Tables> {
        match &self.rule {
            Rule::Spaces(source, target) => {
                Ok(Conversion::between(*source, input.dtype, *target, self.output_type(input)))
            }
            Rule::Matrix(rows) => Ok(Conversion::matrix(*rows, input, self.output_type(input))),
            Rule::Tables(tables) => Err(tables),
        }
    }

    fn sampling(&self) -> Sampling {
        if let Rule::Spaces(source, _) = self.rule { Sampling::of(source) } else { Sampling::Full }
    }

    fn stage(&self, conversion: Conversion, output: Format) -> Stage {
        Stage { conversion, output, sampling: self.sampling() }
    }

    fn output_type(&self, input: Format) -> DType {
        self.dtype.unwrap_or(input.dtype)
    }
}

impl Execute for Color {
    fn name(&self) -> &'static str {
        "color"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        for (argument, dtype) in [("image", input.dtype), ("dtype", self.output_type(input))] {
            if !matches!(dtype, DType::U8 | DType::U16 | DType::F32) {
                return Err(Error::invalid(argument, format!("colour needs u8, u16 or f32, not {dtype}")));
            }
        }
        let shape = match &self.rule {
            Rule::Spaces(source, target) => converted_shape(*source, *target, input.shape)?,
            Rule::Matrix(rows) => check_matrix(rows, input.shape).map(|()| input.shape)?,
            Rule::Tables(tables) => tables.check(input.shape).map(|()| input.shape)?,
        };
        Ok(Format::new(shape, self.output_type(input)))
    }

    fn effect(&self) -> Effect {
        use ColorSpace::{Rgb, Rgba};
        let keeps_colors = match self.rule {
            Rule::Spaces(Rgb | Rgba, Rgb | Rgba) | Rule::Matrix(_) | Rule::Tables(_) => true,
            Rule::Spaces(source, target) => source == target,
        };
        Effect { keeps_colors, ..Effect::NEW_VALUES }
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        let (from, to) = (input.format(), self.describe(input.format())?);
        match self.conversion(from) {
            Ok(conversion) => run.stencil(&self.stage(conversion, to), input, output),
            Err(tables) => run.stencil(&tables.stage(from.dtype, to), input, output),
        }
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        let output = self.describe(input)?;
        let is_planar = input.shape.planes().max(output.shape.planes()) > 1;
        let step = match self.conversion(input) {
            Err(tables) => Step::other(tables.stage(input.dtype, output)),
            Ok(conversion) if is_planar || self.sampling() != Sampling::Full => {
                Step::other(self.stage(conversion, output))
            }
            Ok(conversion) => Step::pixels(
                input,
                PixelStep::Map(Arc::new(conversion.clone())),
                self.stage(conversion, output),
            ),
        };
        Ok(Some(vec![step]))
    }
}

fn converted_shape(source: ColorSpace, target: ColorSpace, input: Shape) -> Result<Shape> {
    if target.is_sampled() {
        let message = format!("{target} can only be a source; {} has the same values", target.unpacked());
        return Err(Error::invalid("target", message));
    }
    if input.channels != source.channels() {
        let mend = match input.channels {
            1 if source.channels() == 2 => "give its rows half the width, and two channels",
            1 => "its source may be gray, nv12 or a Bayer mosaic",
            2 => "its source may be yuyv or uyvy",
            3 => "its source may be rgb or bgr",
            4 => "its source may be rgba or bgra",
            _ => "check the layout",
        };
        let message = format!(
            "{source} has {} channel{}, but the {input} image has {}; {mend}",
            source.channels(),
            if source.channels() == 1 { "" } else { "s" },
            input.channels
        );
        return Err(Error::invalid("image", message));
    }
    let height = Sampling::of(source).picture_height(source, input)?;
    Ok(Shape { height, channels: target.channels(), ..input })
}

fn check_matrix(rows: &[[f64; 4]; 3], input: Shape) -> Result<()> {
    if let Some(number) = rows.as_flattened().iter().find(|&&number| !(number as f32).is_finite()) {
        return Err(Error::invalid("matrix", format!("{number:e} is not a finite f32 number")));
    }
    if !matches!(input.channels, 3 | 4) {
        let message = format!(
            "a matrix needs 3 channels, or 4 with alpha, but the {input} image has {}; check the layout",
            input.channels
        );
        return Err(Error::invalid("image", message));
    }
    Ok(())
}

struct Stage {
    conversion: Conversion,
    output: Format,
    sampling: Sampling,
}

impl Stencil for Stage {
    fn output(&self) -> Format {
        self.output
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        let rows = self.sampling.frame_rows(rows, self.output.shape.height);
        rows.start as isize..rows.end as isize
    }

    fn halo(&self) -> usize {
        match self.sampling {
            Sampling::Bayer(_) => 2,
            // A strip holds all the rows between its luma and its chroma, so strips should be few.
            sampling if sampling.has_chroma_below() => self.output.shape.height / 32,
            _ => 0,
        }
    }

    fn repeated_rows(&self) -> usize {
        if self.sampling.has_chroma_below() { 0 } else { self.halo() }
    }

    fn cost(&self) -> Cost {
        self.conversion.cost()
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        cpu::run(self, level, source, target);
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        gpu::run(self, queue, source, target)
    }
}
