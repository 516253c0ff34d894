//! The Gaussian regression filter.
//!
//! A pass takes out the image's own polynomial, spreads weights and heights onto a grid of a few
//! nodes per σ, convolves their moments there, and solves each pixel's normal equations from the
//! interpolated moments. Every sum has one order, so all devices give the same bits.

mod axis;
pub(super) mod cpu;
mod fences;
mod gpu;
mod model;
#[cfg(test)]
pub(super) mod reference;
pub(super) mod spec;
#[cfg(test)]
pub(super) mod tests;
mod verify;
mod workloads;

pub(super) use fences::has_wild_heights;
use model::Model;
pub(super) use spec::FAMILY;

use super::{Execute, Operation};
use crate::exec::{Input, Output, Run};
use crate::{DType, Device, Error, Format, Image, Result, Shape};

/// σ over the cutoff, for half transmission at the cutoff: for orders 0 and 1, and for order 2.
const SIGMA_PER_CUTOFF: [f64; 2] = [0.187_390_625_129_277_6, 0.291_592_269_780_118_6];
/// The most fits that can be asked for.
const MAX_PASSES: usize = 1000;
/// The most fits that the stop rule makes.
const ROBUST_PASSES: usize = 30;

/// The Gaussian regression filter: at each pixel, the value there of the polynomial that fits the
/// whole image best under a Gaussian weight. The result is the mean surface.
///
/// NaN and infinite values are holes. They have no weight, and are NaN in the result unless
/// [filled](Self::with_fill). Edges need no padding. Each channel of each image is a surface of its own.
/// A longer cutoff costs no more time.
///
/// The error is at most 1e-4 of the range that the image's own polynomial leaves, plus an ulp, where
/// 1% of the Gaussian's weight is present and the normal matrix has a condition under 1e4. Elsewhere,
/// terms that the points do not determine fade out, which lowers the order.
///
/// ```
/// use warpwright::{Device, Image, Regress, Shape};
///
/// // A tilted plane with one hole, sampled every 2 µm.
/// let mut heights: Vec<f32> = (0..40 * 60).map(|i| (i % 60) as f32).collect();
/// heights[100] = f32::NAN;
/// let surface = Image::from_vec(Shape::new(40, 60, 1), heights)?;
///
/// let filter = Regress::new(25e-6).with_spacing(2e-6, 2e-6).with_fill(true);
/// let mean = Device::auto().apply(&filter, &surface)?;
/// assert_eq!(mean.as_slice::<f32>()?[100], 40.0);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Regress {
    width: Width,
    spacing: [f64; 2],
    order: usize,
    robust: bool,
    passes: Option<usize>,
    fill: bool,
    dtype: Option<DType>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Width {
    Cutoff(f64),
    Direct([f64; 2]),
}

/// The two parts into which [`Device::regress`] splits a surface.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fit {
    /// The wavelengths above the cutoff.
    pub mean: Image<'static>,
    /// The heights minus the mean surface, formed before either is rounded. Holes are NaN.
    pub residual: Image<'static>,
    /// How many fits it took.
    pub passes: Passes,
}

/// How a regression ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Passes {
    /// The fits made; for several channels or images, the most that one took.
    pub count: usize,
    /// Whether every surface met the stop rule, or `None` if the rule was not in use.
    pub settled: Option<bool>,
}

impl Regress {
    /// A filter of order 1 that passes half the amplitude of the wavelength `cutoff`, which is in the
    /// unit of the spacing: pixels, unless [`with_spacing`](Self::with_spacing) says otherwise.
    pub const fn new(cutoff: f64) -> Self {
        Self::with_width(Width::Cutoff(cutoff))
    }

    /// A filter of order 1 with the weight exp(-(dx²/`cx` + dy²/`cy`)), for offsets in the unit of the spacing.
    pub const fn from_widths(cx: f64, cy: f64) -> Self {
        Self::with_width(Width::Direct([cx, cy]))
    }

    const fn with_width(width: Width) -> Self {
        Self { width, spacing: [1.0; 2], order: 1, robust: false, passes: None, fill: false, dtype: None }
    }

    /// The polynomial's degree: 0, 1 or 2.
    #[must_use]
    pub const fn with_order(self, order: usize) -> Self {
        Self { order, ..self }
    }

    /// The distances between columns and between rows.
    #[must_use]
    pub const fn with_spacing(self, dx: f64, dy: f64) -> Self {
        Self { spacing: [dx, dy], ..self }
    }

    /// Repeats the fit with Tukey's biweight, so that grooves and spikes do not pull the mean surface.
    /// Points lose all weight at c = 4.4478 times the median residual. Wild heights, hundreds of times the
    /// surface's range away from it, have no weight from the start.
    ///
    /// The last fit follows the first one that moves at most 1 point in 10,000 by more than c/100, or
    /// that makes c zero. After 15 fits a residual can only grow, which ends cycles at a step. There are at
    /// most 30. On a GPU the call waits to decide.
    #[must_use]
    pub const fn with_robust(self, robust: bool) -> Self {
        Self { robust, ..self }
    }

    /// Makes the filter robust with exactly this many fits, from 1 to 1,000, of which the first is
    /// unweighted. On a GPU they are all enqueued without waiting.
    #[must_use]
    pub const fn with_passes(self, passes: usize) -> Self {
        Self { passes: Some(passes), ..self }
    }

    /// Gives the mean surface its fitted value in holes, up to about 6 σ from measured points.
    /// Orders 1 and 2 then compute in f64, which is slower.
    #[must_use]
    pub const fn with_fill(self, fill: bool) -> Self {
        Self { fill, ..self }
    }

    /// The type of the results. The default is f64 for f64 and i32 input, and otherwise f32.
    /// In an integer type, holes are zero.
    #[must_use]
    pub const fn with_dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// σ along x and y, in pixels.
    fn sigma(&self) -> [f64; 2] {
        let sigma = match self.width {
            Width::Cutoff(cutoff) => [cutoff * SIGMA_PER_CUTOFF[self.order / 2]; 2],
            Width::Direct(widths) => widths.map(|width| (width / 2.0).sqrt()),
        };
        // Beyond these bounds the weights no longer change, but their arithmetic could overflow.
        [0, 1].map(|axis| (sigma[axis] / self.spacing[axis]).clamp(0.01, 1e30))
    }

    fn model(&self, shape: Shape) -> Model {
        let stops_early = self.robust && self.passes.is_none();
        let passes = self.passes.unwrap_or(if self.robust { ROBUST_PASSES } else { 1 });
        Model {
            passes,
            stops_early,
            ..Model::new([shape.width, shape.height], self.sigma(), self.order, self.fill)
        }
    }

    /// Filters into results that have been checked.
    pub(super) fn run(&self, run: &Run, input: &Image, mut results: Results) -> Result<Passes> {
        let (model, shape) = (self.model(input.shape()), input.shape());
        let bytes = input.format().bytes()
            + results.iter().flatten().map(|image| image.format().bytes()).sum::<usize>();
        let ends = run.settled(model.cost(), shape.values(), bytes, |run| match run.queue() {
            Some(queue) => gpu::regress(run, queue, &model, input, &mut results),
            None => cpu::regress(run, &model, input, &mut results),
        })?;
        if run.settings.verify {
            verify::against_cpu(run, &model, input, &results)?;
        }
        let count = ends.iter().map(|end| end.count).max().unwrap_or(0);
        Ok(Passes {
            count,
            settled: model.stops_early.then(|| ends.iter().all(|end| end.settled == Some(true))),
        })
    }
}

/// The mean surface and the residual, where they are wanted.
pub(super) type Results<'a> = [Option<Image<'a>>; 2];

/// Refuses a length that is not a positive number.
pub(super) fn check_positive(argument: &'static str, values: &[f64]) -> Result<()> {
    match values.iter().find(|value| !(value.is_finite() && **value > 0.0)) {
        Some(value) => {
            Err(Error::invalid(argument, format!("must be a finite number above zero, not {value}")))
        }
        None => Ok(()),
    }
}

impl Execute for Regress {
    fn name(&self) -> &'static str {
        "regress"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        match self.width {
            Width::Cutoff(cutoff) => check_positive("cutoff", &[cutoff])?,
            Width::Direct(widths) => check_positive("widths", &widths)?,
        }
        check_positive("spacing", &self.spacing)?;
        if self.order > 2 {
            return Err(Error::invalid("order", format!("must be 0, 1 or 2, not {}", self.order)));
        }
        if let Some(passes) = self.passes.filter(|passes| !(1..=MAX_PASSES).contains(passes)) {
            return Err(Error::invalid("passes", format!("must be from 1 to {MAX_PASSES}, not {passes}")));
        }
        let natural = if matches!(input.dtype, DType::F64 | DType::I32) { DType::F64 } else { DType::F32 };
        Ok(Format::new(input.shape, self.dtype.unwrap_or(natural)))
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        let format = self.describe(input.format())?;
        run.in_memory(input, output, format, |input, mean| {
            self.run(run, input, [Some(mean.reborrow_mut()), None]).map(drop)
        })
    }
}

impl Device {
    /// Splits a surface into its mean surface and its residual, which are placed where the input is.
    /// For the mean surface alone, use [`apply`](Self::apply).
    pub fn regress(&self, filter: &Regress, image: &Image) -> Result<Fit> {
        let format = filter.output_format(image.format())?;
        let run = self.run(filter.name(), &[image])?;
        let result = || if image.is_on_device() { run.scratch(format) } else { Image::zeros(format) };
        let result = || result().map_err(|error| error.during(filter.name()));
        let (mut mean, mut residual) = (result()?, result()?);
        let passes = self.regress_into(filter, image, Some(&mut mean), Some(&mut residual))?;
        Ok(Fit { mean, residual, passes })
    }

    /// As [`regress`](Self::regress), into one or two images that have the filter's
    /// [`output_format`](Operation::output_format). Each may be on the host or on the device.
    pub fn regress_into(
        &self,
        filter: &Regress,
        image: &Image,
        mean: Option<&mut Image>,
        residual: Option<&mut Image>,
    ) -> Result<Passes> {
        let format = filter.output_format(image.format())?;
        let mut results = [mean.map(Image::reborrow_mut), residual.map(Image::reborrow_mut)];
        for result in results.iter_mut().flatten() {
            result.check_holds(format)?;
            result.target()?;
        }
        let images: Vec<&Image> = results.iter().flatten().chain([image]).collect();
        if images.len() == 1 {
            return Err(Error::invalid("out", "needs an image for the mean surface or for the residual"));
        }
        let run = self.run(filter.name(), &images)?;
        let passes = filter.run(&run, image, results).map_err(|error| error.during(filter.name()))?;
        run.report(1.0).map(|()| passes)
    }
}
