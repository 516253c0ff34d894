//! Convolution. This folder has the separable filters, [`general`] the other kernels, [`fast`] the wide Gaussian,
//! and [`sliding`] long boxes.
//!
//! Every path does the same arithmetic. The columns are filtered first, then the rows. A pass takes its inputs
//! from left to right or top to bottom, in chains of 32 fused multiply-adds; it adds up each 32 chains in
//! order, and then those sums in order. Every sum starts from −0, which changes no value.
//!
//! In a volume the slices are filtered before all that, or after it if all the taps are few or the border wraps.

mod cpu;
mod fast;
mod general;
mod gpu;
mod plan;
#[cfg(test)]
mod reference;
mod sliding;
mod spec;
mod stage;
mod strip;
mod taps;
#[cfg(test)]
mod tests;
mod tile;
mod tiling;
mod tuning;
mod volume;
mod weigh;
mod workloads;

pub use fast::BlurMethod;
use general::Weights;
use plan::Stage;
pub(super) use spec::FAMILY;
use stage::Filter;
use taps::Taps;

use super::{Effect, Execute, Extent};
use crate::exec::{Input, Output, Run};
use crate::stage::{Border, Step};
use crate::{DType, Error, Format, Result, Volumes};

/// A linear filter for every channel: one list of taps along each row and one down each column, or any
/// [`kernel`](Self::kernel).
///
/// It agrees with `scipy.ndimage.convolve` on the taps' outer product, even lengths included. An axis may have
/// up to 2²⁰ + 1 taps, however small the image. The result has the input's type, or f32 if negative taps meet
/// an unsigned input. Nothing is rounded to that type between the passes.
///
/// ```
/// use warpwright::{Border, Convolve, Device, Image, Shape};
///
/// let image = Image::from_vec(Shape::new(1, 4, 1), vec![0u8, 40, 80, 40])?;
/// let smooth = Convolve::rows([0.25, 0.5, 0.25]).with_border(Border::Wrap);
/// assert_eq!(Device::cpu().apply(&smooth, &image)?.to_vec::<u8>()?, [20, 40, 60, 40]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Convolve {
    rows: Taps,
    columns: Taps,
    slices: Taps,
    /// In place of the taps.
    kernel: Option<Weights>,
    volumes: Volumes,
    /// Along x, y and z, for a Gaussian.
    sigmas: Option<[f64; 3]>,
    /// Whether the taps are still the usual ones of `sigmas`.
    is_usual_gaussian: bool,
    method: BlurMethod,
    border: Border,
    constant: f64,
    correlation: bool,
    dtype: Option<DType>,
}

impl Convolve {
    fn from_taps(rows: Taps, columns: Taps) -> Self {
        Self {
            rows,
            columns,
            slices: Taps::identity(),
            kernel: None,
            volumes: Volumes::ONE,
            sigmas: None,
            is_usual_gaussian: false,
            method: BlurMethod::default(),
            border: Border::default(),
            constant: 0.0,
            correlation: false,
            dtype: None,
        }
    }

    /// `rows` run along x, and `columns` along y.
    pub fn new(rows: impl Into<Vec<f64>>, columns: impl Into<Vec<f64>>) -> Self {
        Self::from_taps(Taps::listed("rows", rows.into()), Taps::listed("columns", columns.into()))
    }

    /// Filters along x only.
    pub fn rows(taps: impl Into<Vec<f64>>) -> Self {
        Self::new(taps, [1.0])
    }

    /// Filters along y only.
    pub fn columns(taps: impl Into<Vec<f64>>) -> Self {
        Self::new([1.0], taps)
    }

    /// Any kernel of `[height, width]` or `[depth, height, width]`, with its `weights` row by row. It may have up to
    /// 2²⁰ + 1 of them. A pixel under a weight of zero is left out, even if it is NaN.
    ///
    /// ```
    /// use warpwright::{Convolve, Device, Image, Shape};
    ///
    /// let image = Image::from_vec(Shape::new(2, 2, 1), vec![0f32, 0.0, 0.0, 1.0])?;
    /// let laplacian = Convolve::kernel([3, 3], [0.0, 1.0, 0.0, 1.0, -4.0, 1.0, 0.0, 1.0, 0.0]);
    /// assert_eq!(Device::cpu().apply(&laplacian, &image)?.to_vec::<f32>()?, [0.0, 1.0, 1.0, -2.0]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn kernel(size: impl Into<Extent>, weights: impl Into<Vec<f64>>) -> Self {
        let Extent { depth, sides: [height, width] } = size.into();
        let kernel = Weights::new([depth.unwrap_or(1), height, width], weights.into());
        Self { kernel: Some(kernel), ..Self::from_taps(Taps::identity(), Taps::identity()) }
    }

    /// A Gaussian blur of `sigma` pixels, cut off at a radius of ⌊4σ + ½⌋ and scaled to sum to one.
    pub fn gaussian(sigma: f64) -> Self {
        Self::gaussian_xy(sigma, sigma)
    }

    /// A Gaussian blur with its own σ along each axis. Zero leaves an axis as it is.
    pub fn gaussian_xy(sigma_x: f64, sigma_y: f64) -> Self {
        Self::gaussian_xyz(sigma_x, sigma_y, 0.0)
    }

    /// The same in a volume, whose slices are the images of a batch.
    pub fn gaussian_xyz(sigma_x: f64, sigma_y: f64, sigma_z: f64) -> Self {
        let sigmas = [sigma_x, sigma_y, sigma_z];
        let [rows, columns, slices] = sigmas.map(|sigma| Taps::gaussian(sigma, None));
        Self { slices, sigmas: Some(sigmas), is_usual_gaussian: true, ..Self::from_taps(rows, columns) }
    }

    /// The mean of a window, placed as in `scipy.ndimage.uniform_filter`.
    pub fn box_filter(height: usize, width: usize) -> Self {
        Self::from_taps(Taps::uniform(width), Taps::uniform(height)).with_correlation(true)
    }

    /// Sobel's unscaled derivative, positive where values rise to the right.
    pub fn sobel_x() -> Self {
        Self::new([1.0, 0.0, -1.0], [1.0, 2.0, 1.0])
    }

    /// Sobel's unscaled derivative, positive where values rise downwards.
    pub fn sobel_y() -> Self {
        Self::new([1.0, 2.0, 1.0], [1.0, 0.0, -1.0])
    }

    /// Cuts a Gaussian off at `radius` pixels. Other filters refuse it.
    #[must_use]
    pub fn with_radius(self, radius: usize) -> Self {
        let Some([sigma_x, sigma_y, sigma_z]) = self.sigmas else {
            return Self {
                rows: Taps::refused("radius", "only a Gaussian takes one; leave it out".into()),
                ..self
            };
        };
        let cut = |sigma| Taps::gaussian(sigma, Some(radius));
        let slices = if sigma_z == 0.0 { self.slices } else { cut(sigma_z) };
        Self { rows: cut(sigma_x), columns: cut(sigma_y), slices, is_usual_gaussian: false, ..self }
    }

    /// How a Gaussian is computed. [`BlurMethod::Fast`] refuses other filters, and a radius.
    #[must_use]
    pub fn with_method(self, method: BlurMethod) -> Self {
        Self { method, ..self }
    }

    /// Also filters along z, through the images of a batch.
    #[must_use]
    pub fn with_slices(self, taps: impl Into<Vec<f64>>) -> Self {
        let sigmas = self.sigmas.map(|[x, y, _]| [x, y, 0.0]);
        Self { slices: Taps::listed("slices", taps.into()), sigmas, is_usual_gaussian: false, ..self }
    }

    /// How the batch divides into volumes, for taps along z. By default it is one.
    #[must_use]
    pub fn with_volumes(self, volumes: Volumes) -> Self {
        Self { volumes, ..self }
    }

    /// What lies past the edges. The default is [`Border::Replicate`].
    #[must_use]
    pub fn with_border(self, border: Border) -> Self {
        Self { border, ..self }
    }

    /// The value of every pixel outside the image for [`Border::Constant`]. The default is zero.
    #[must_use]
    pub fn with_constant(self, constant: f64) -> Self {
        Self { constant, ..self }
    }

    /// Applies the taps as they are listed, without reversing them, as `scipy.ndimage.correlate` does.
    #[must_use]
    pub fn with_correlation(self, correlation: bool) -> Self {
        Self { correlation, ..self }
    }

    /// The result's type. Integers are rounded to nearest and saturate.
    #[must_use]
    pub fn with_dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// How many rows above or below, and how many columns to the left or right, a result depends on.
    pub fn reach(&self) -> Result<(usize, usize)> {
        self.reach_in_a_volume().map(|[_, rows, columns]| (rows, columns))
    }

    /// Along z, y and x.
    fn reach_in_a_volume(&self) -> Result<[usize; 3]> {
        let [width, height, depth] = self.checked_taps()?.map(<[f64]>::len);
        let sides = self.kernel.as_ref().map_or([depth, height, width], |kernel| kernel.sides);
        Ok(sides.map(|side| side / 2))
    }

    /// A part of the input gives the whole's bits if it starts on multiples of these, along z, y and x.
    fn grid_steps(&self) -> Result<[usize; 3]> {
        let [along_x, along_y, along_z] = self.checked_taps()?;
        Ok(match self.fast_sigmas() {
            Some(sigmas) => sigmas.map(fast::step),
            None => [along_z, along_y, along_x].map(sliding::step),
        })
    }

    /// Along x, y and z, if all the options go together.
    fn checked_taps(&self) -> Result<[&[f64]; 3]> {
        let taps = [self.rows.checked()?, self.columns.checked()?, self.slices.checked()?];
        if let Some(kernel) = &self.kernel {
            kernel.check()?;
            if !self.slices.is_identity() {
                return Err(Error::invalid("slices", "do not go with a kernel; give it three axes instead"));
            }
        }
        if self.method == BlurMethod::Fast && !self.is_usual_gaussian {
            return Err(Error::invalid("method", "fast is only for a Gaussian that is given no radius"));
        }
        Ok(taps)
    }

    /// The kernel is the outer product of these lists.
    fn factors(&self) -> Result<Vec<&[f64]>> {
        let taps = self.checked_taps()?;
        Ok(self.kernel.as_ref().map_or_else(|| taps.to_vec(), |kernel| vec![&kernel.values]))
    }
}

impl Execute for Convolve {
    fn name(&self) -> &'static str {
        "convolve"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        let negative = self.factors()?.into_iter().flatten().any(|&tap| tap < 0.0);
        if !self.slices.is_identity() || self.reach_in_a_volume()?[0] > 0 {
            self.volumes.stack(input.shape.batch)?;
        }
        self.border.check_constant(self.constant)?;
        let unsigned = matches!(input.dtype, DType::U8 | DType::U16);
        let natural = if negative && unsigned { DType::F32 } else { input.dtype };
        Ok(Format::new(input.shape, self.dtype.unwrap_or(natural)))
    }

    fn effect(&self) -> Effect {
        let product = |factors: Vec<&[f64]>| factors.iter().map(|taps| taps.iter().sum::<f64>()).product();
        let gain = self.factors().map_or(f64::NAN, product);
        // Normalised taps add up to 1 only as closely as f64 rounds them.
        Effect { keeps_values: (gain - 1.0).abs() < 1e-9, ..Effect::NONE }
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        match self.on_nodes(input.format())? {
            Some(blur) => blur.run(run, input, output),
            None => run.stencils(&plan::stencils(&self.stages(input.format())?), input, output),
        }
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        let stages = match self.on_nodes(input)? {
            Some(blur) => blur.into_stages(),
            None => self.stages(input)?,
        };
        Ok(Some(stages.into_iter().map(Stage::into_step).collect()))
    }
}
