//! Separable convolution.
//!
//! Every path does the same arithmetic. The columns are filtered first, then the rows. A pass takes its inputs
//! from left to right or top to bottom, in chains of 32 fused multiply-adds; it adds up each 32 chains in
//! order, and then those sums in order. Every sum starts from −0, which changes no value.
//!
//! In a volume the slices are filtered before all that, or after it if the border wraps.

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
use crate::stage::{AlongDepth, Border, Conversion, Stencil, Step, on_its_side};
use crate::{DType, Format, Result, Volumes};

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
    slices: Taps,
    volumes: Volumes,
    /// Along x, y and z, for a Gaussian.
    sigmas: Option<[f64; 3]>,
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
            volumes: Volumes::ONE,
            sigmas: None,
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
        Self { slices, sigmas: Some(sigmas), ..Self::from_taps(rows, columns) }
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
        Self { rows: cut(sigma_x), columns: cut(sigma_y), slices, ..self }
    }

    /// Also filters along z, through the images of a batch.
    #[must_use]
    pub fn with_slices(self, taps: impl Into<Vec<f64>>) -> Self {
        let sigmas = self.sigmas.map(|[x, y, _]| [x, y, 0.0]);
        Self { slices: Taps::listed("slices", taps.into()), sigmas, ..self }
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
        Ok((self.columns.checked()?.len() / 2, self.rows.checked()?.len() / 2))
    }

    fn stages(&self, input: Format) -> Result<Stages> {
        let output = self.describe(input)?;
        let pass = |taps: &Taps| taps.checked().map(|taps| Pass::new(taps, self.correlation));
        let (along_x, along_y, along_z) = (pass(&self.rows)?, pass(&self.columns)?, pass(&self.slices)?);
        let narrow = [input, output].iter().all(|format| !matches!(format.dtype, DType::I32 | DType::F64))
            && [&along_x, &along_y, &along_z].iter().all(|pass| pass.suits_f32())
            && along_z.suits_f32_after(&along_y);
        let real = if narrow { DType::F32 } else { DType::F64 };
        let filter = |from: Format, to: Format, [along_x, along_y]: [Pass; 2], constant| Filter {
            reader: Conversion::none(from),
            writer: Conversion::none(to),
            real,
            along_x,
            along_y,
            border: self.border,
            constant,
        };
        if along_z.is_identity() {
            return Ok(Stages::Planes(filter(input, output, [along_x, along_y], self.constant)));
        }

        let (stack, gain) = (self.volumes.stack(input.shape.batch)?, along_z.taps.iter().sum::<f64>());
        let depth = |from: Format, to: Format| {
            let passes = [Pass::new(&[1.0], true), along_z];
            let turned = filter(on_its_side(from, stack), on_its_side(to, stack), passes, self.constant);
            AlongDepth::new(turned, stack, input.shape)
        };
        let between = Format::new(input.shape, real);
        Ok(if along_x.is_identity() && along_y.is_identity() {
            Stages::Depth(depth(input, output))
        } else if self.border == Border::Wrap {
            Stages::PlanesFirst(filter(input, between, [along_x, along_y], 0.0), depth(between, output))
        } else {
            let planes = filter(between, output, [along_x, along_y], self.constant * gain);
            Stages::DepthFirst(depth(input, between), planes)
        })
    }
}

enum Stages {
    Planes(Filter),
    Depth(AlongDepth<Filter>),
    /// No slice is then filtered twice where the work is cut.
    DepthFirst(AlongDepth<Filter>, Filter),
    /// Only the first stage of a chain may wrap round the rows.
    PlanesFirst(Filter, AlongDepth<Filter>),
}

impl Execute for Convolve {
    fn name(&self) -> &'static str {
        "convolve"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        let taps = [self.rows.checked()?, self.columns.checked()?, self.slices.checked()?];
        let negative = taps.into_iter().flatten().any(|&tap| tap < 0.0);
        if taps[2] != [1.0] {
            self.volumes.stack(input.shape.batch)?;
        }
        self.border.check_constant(self.constant)?;
        let unsigned = matches!(input.dtype, DType::U8 | DType::U16);
        let natural = if negative && unsigned { DType::F32 } else { input.dtype };
        Ok(Format::new(input.shape, self.dtype.unwrap_or(natural)))
    }

    fn effect(&self) -> Effect {
        let sum = |taps: &Taps| taps.checked().map_or(f64::NAN, |taps| taps.iter().sum());
        let gain = sum(&self.rows) * sum(&self.columns) * sum(&self.slices);
        // Normalised taps add up to 1 only as closely as f64 rounds them.
        Effect { keeps_values: (gain - 1.0).abs() < 1e-9, ..Effect::NONE }
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        let stages = self.stages(input.format())?;
        let stages: &[&dyn Stencil] = match &stages {
            Stages::Planes(planes) => &[planes],
            Stages::Depth(depth) => &[depth],
            Stages::DepthFirst(depth, planes) => &[depth, planes],
            Stages::PlanesFirst(planes, depth) => &[planes, depth],
        };
        run.stencils(stages, input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        Ok(Some(match self.stages(input)? {
            Stages::Planes(planes) => vec![Step::folding(planes)],
            Stages::Depth(depth) => vec![Step::other(depth)],
            Stages::DepthFirst(depth, planes) => vec![Step::other(depth), Step::folding(planes)],
            Stages::PlanesFirst(planes, depth) => vec![Step::folding(planes), Step::other(depth)],
        }))
    }
}
