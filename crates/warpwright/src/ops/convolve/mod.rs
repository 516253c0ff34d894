//! Separable convolution.
//!
//! Every path does the same arithmetic. The columns are filtered first, then the rows. A pass takes its inputs
//! from left to right or top to bottom, in chains of 32 fused multiply-adds; it adds up each 32 chains in
//! order, and then those sums in order. Every sum starts from −0, which changes no value.

mod cpu;
mod gpu;
#[cfg(test)]
mod reference;
mod spec;
mod stage;
mod strip;
mod taps;
#[cfg(test)]
mod tests;
mod tiling;
mod tuning;
mod weigh;
mod workloads;

pub(super) use spec::FAMILY;
use stage::Filter;
use taps::{Pass, Taps};

use super::{Effect, Execute};
use crate::exec::{Input, Output, Run};
use crate::stage::{Border, Conversion, Step};
use crate::{DType, Error, Format, Result};

/// A separable filter: one list of taps along each row, and one down each column, for every channel.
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
    /// Along x and y, for a Gaussian.
    sigmas: Option<[f64; 2]>,
    border: Border,
    constant: f64,
    correlation: bool,
    dtype: Option<DType>,
}

impl Convolve {
    fn from_taps(rows: Taps, columns: Taps) -> Self {
        let border = Border::default();
        Self { rows, columns, sigmas: None, border, constant: 0.0, correlation: false, dtype: None }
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

    /// A Gaussian blur of `sigma` pixels, cut off at a radius of ⌊4σ + ½⌋ and scaled to sum to one.
    pub fn gaussian(sigma: f64) -> Self {
        Self::gaussian_xy(sigma, sigma)
    }

    /// A Gaussian blur with its own σ along each axis. Zero leaves an axis as it is.
    pub fn gaussian_xy(sigma_x: f64, sigma_y: f64) -> Self {
        let blur = Self::from_taps(Taps::gaussian(sigma_x, None), Taps::gaussian(sigma_y, None));
        Self { sigmas: Some([sigma_x, sigma_y]), ..blur }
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
        let [rows, columns] = match self.sigmas {
            Some(sigmas) => sigmas.map(|sigma| Taps::gaussian(sigma, Some(radius))),
            None => [Taps::refused("radius", "only a Gaussian takes one; leave it out".into()), self.columns],
        };
        Self { rows, columns, ..self }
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
        Ok((self.columns.checked()?.len() / 2, self.rows.checked()?.len() / 2))
    }

    fn filter(&self, input: Format) -> Result<Filter> {
        let output = self.describe(input)?;
        let along_x = Pass::new(self.rows.checked()?, self.correlation);
        let along_y = Pass::new(self.columns.checked()?, self.correlation);
        let narrow = [input, output].iter().all(|format| !matches!(format.dtype, DType::I32 | DType::F64))
            && along_x.suits_f32()
            && along_y.suits_f32();
        Ok(Filter {
            reader: Conversion::none(input),
            writer: Conversion::none(output),
            real: if narrow { DType::F32 } else { DType::F64 },
            along_x,
            along_y,
            border: self.border,
            constant: self.constant,
        })
    }
}

impl Execute for Convolve {
    fn name(&self) -> &'static str {
        "convolve"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        let negative = self.rows.checked()?.iter().chain(self.columns.checked()?).any(|&tap| tap < 0.0);
        if self.constant != 0.0 && self.border != Border::Constant {
            let message = format!("has no effect on the {} border; use the constant border", self.border);
            return Err(Error::invalid("constant", message));
        }
        let unsigned = matches!(input.dtype, DType::U8 | DType::U16);
        let natural = if negative && unsigned { DType::F32 } else { input.dtype };
        Ok(Format::new(input.shape, self.dtype.unwrap_or(natural)))
    }

    fn effect(&self) -> Effect {
        let sum = |taps: &Taps| taps.checked().map_or(f64::NAN, |taps| taps.iter().sum());
        let gain = sum(&self.rows) * sum(&self.columns);
        // Normalised taps add up to 1 only as closely as f64 rounds them.
        Effect { keeps_values: (gain - 1.0).abs() < 1e-9, ..Effect::NONE }
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        run.stencil(&self.filter(input.format())?, input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        Ok(Some(vec![Step::folding(self.filter(input)?)]))
    }
}
