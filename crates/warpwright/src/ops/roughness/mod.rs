//! Height parameters of a surface, after filtering and form removal.

mod form;
mod spec;

use form::remove_form;
pub(super) use spec::FAMILY;

use super::regress::{Passes, Regress, check_positive};
use crate::exec::Run;
use crate::simd::load_row;
use crate::{DType, Device, Error, Format, Image, Operation, Result, Shape};

const NAME: &str = "roughness";
const MAX_FORM_ORDER: usize = 6;
/// What the steps' own f64 rounding can leave of a perfect form, as a share of the largest height.
const ROUNDING: f64 = 1e-13;

/// The steps from a height map to its roughness: an S-filter, form removal and an L-filter, in that
/// order. Each is optional; with none, only the mean height is taken out. Holes are left out of everything.
///
/// ```
/// use warpwright::{Device, Image, Roughness, Shape};
///
/// // Ridges of ±1 on a steep slope.
/// let heights = (0..40 * 60).map(|i| (i % 60) as f64 * 50.0 + [1.0, -1.0, -1.0, 1.0][i % 4]);
/// let surface = Image::from_vec(Shape::new(40, 60, 1), heights.collect())?;
///
/// let texture = Device::auto().roughness(&Roughness::new().with_form(1), &surface)?;
/// assert!((texture.sq - 1.0).abs() < 1e-9);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Roughness {
    spacing: [f64; 2],
    s_filter: Option<f64>,
    form: usize,
    l_filter: Option<f64>,
    order: usize,
    robust: bool,
    passes: Option<usize>,
}

/// Height parameters, in the unit of the heights, over the measured points and about their mean.
#[derive(Debug)]
#[non_exhaustive]
pub struct Texture {
    /// The mean magnitude.
    pub sa: f64,
    /// The root mean square.
    pub sq: f64,
    /// From the deepest pit to the highest peak.
    pub sz: f64,
    /// The highest peak.
    pub sp: f64,
    /// The depth of the deepest pit, as a positive number.
    pub sv: f64,
    /// The skewness. It is NaN if the surface is flat but for rounding.
    pub ssk: f64,
    /// The kurtosis, which is 3 for normal noise. It is NaN if the surface is flat but for rounding.
    pub sku: f64,
    /// The points that count.
    pub measured: usize,
    /// The holes.
    pub non_measured: usize,
    /// How the L-filter ended, if there was one.
    pub passes: Option<Passes>,
    /// The heights that the parameters describe: f64 in host memory, with NaN in holes.
    pub surface: Image<'static>,
}

impl Default for Roughness {
    fn default() -> Self {
        Self::new()
    }
}

impl Roughness {
    /// No filters and no form removal.
    pub const fn new() -> Self {
        Self {
            spacing: [1.0; 2],
            s_filter: None,
            form: 0,
            l_filter: None,
            order: 1,
            robust: false,
            passes: None,
        }
    }

    /// The distances between columns and between rows, in the unit of the cutoffs. The default is 1.
    #[must_use]
    pub const fn with_spacing(self, dx: f64, dy: f64) -> Self {
        Self { spacing: [dx, dy], ..self }
    }

    /// Takes out wavelengths below `cutoff`, by keeping the mean surface of a [`Regress`].
    #[must_use]
    pub const fn with_s_filter(self, cutoff: f64) -> Self {
        Self { s_filter: Some(cutoff), ..self }
    }

    /// Takes out the least-squares polynomial of this degree, up to 6. Degree 1 levels the surface.
    #[must_use]
    pub const fn with_form(self, form: usize) -> Self {
        Self { form, ..self }
    }

    /// Takes out wavelengths above `cutoff`, by keeping the residual of a [`Regress`].
    #[must_use]
    pub const fn with_l_filter(self, cutoff: f64) -> Self {
        Self { l_filter: Some(cutoff), ..self }
    }

    /// The order of both filters: 0, 1 or 2. The default is 1.
    #[must_use]
    pub const fn with_order(self, order: usize) -> Self {
        Self { order, ..self }
    }

    /// Makes the L-filter robust: see [`Regress::with_robust`].
    #[must_use]
    pub const fn with_robust(self, robust: bool) -> Self {
        Self { robust, ..self }
    }

    /// Makes the L-filter robust with exactly this many fits: see [`Regress::with_passes`].
    #[must_use]
    pub const fn with_passes(self, passes: usize) -> Self {
        Self { passes: Some(passes), ..self }
    }

    fn filter(&self, cutoff: f64) -> Regress {
        Regress::new(cutoff)
            .with_spacing(self.spacing[0], self.spacing[1])
            .with_order(self.order)
            .with_dtype(DType::F64)
    }

    fn long_filter(&self, cutoff: f64) -> Regress {
        let filter = self.filter(cutoff).with_robust(self.robust);
        self.passes.map_or(filter, |passes| filter.with_passes(passes))
    }

    fn check(&self, input: Format) -> Result<()> {
        let shape = input.shape;
        if shape.batch != 1 || shape.channels != 1 || shape.values() == 0 {
            return Err(Error::invalid(
                "image",
                format!("is {shape}, but roughness takes one height map with one channel"),
            ));
        }
        check_positive("s_filter", self.s_filter.as_slice())?;
        check_positive("l_filter", self.l_filter.as_slice())?;
        self.long_filter(1.0).output_format(input)?;
        if self.form > MAX_FORM_ORDER {
            return Err(Error::invalid(
                "form",
                format!("must be from 0 to {MAX_FORM_ORDER}, not {}", self.form),
            ));
        }
        match (self.s_filter, self.l_filter) {
            (Some(short), Some(long)) if short >= long => Err(Error::invalid(
                "s_filter",
                format!("must be shorter than the L-filter's cutoff, but {short} is not under {long}"),
            )),
            (_, None) if self.robust || self.passes.is_some() => {
                Err(Error::invalid("l_filter", "is the filter that is made robust; give its cutoff"))
            }
            _ => Ok(()),
        }
    }

    fn measure(&self, run: &Run, image: &Image) -> Result<Texture> {
        let format = Format::new(Shape::new(image.shape().height, image.shape().width, 1), DType::F64);
        let mut surface = Image::zeros(format)?;
        match self.s_filter {
            Some(cutoff) => drop(self.filter(cutoff).run(
                &run.part(0.0..0.4),
                image,
                [Some(surface.reborrow_mut()), None],
            )?),
            None => widen(run, image, surface.as_slice_mut()?)?,
        }
        let has_steps = self.s_filter.is_some() || self.form > 0 || self.l_filter.is_some();
        let rounding = if has_steps { rounding_of(surface.as_slice()?, image.dtype()) } else { 0.0 };
        if self.form > 0 {
            remove_form(&run.part(0.4..0.5), &mut surface, self.form)?;
        }
        let mut passes = None;
        if let Some(cutoff) = self.l_filter {
            let unfiltered = std::mem::replace(&mut surface, Image::zeros(format)?);
            passes = Some(self.long_filter(cutoff).run(
                &run.part(0.5..1.0),
                &unfiltered,
                [None, Some(surface.reborrow_mut())],
            )?);
        }
        Texture::of(surface, rounding, passes)
    }
}

/// Copies heights as f64, with NaN in every hole.
fn widen(run: &Run, image: &Image, heights: &mut [f64]) -> Result<()> {
    let on_host = image.is_on_device().then(|| image.to_host()).transpose()?;
    let source = on_host.as_ref().unwrap_or(image).source();
    for (row, heights) in heights.chunks_mut(image.shape().width).enumerate() {
        load_row(run.settings.simd, image.dtype(), source.row_bytes(0, 0, row as isize), heights);
        heights.iter_mut().filter(|z| z.is_infinite()).for_each(|z| *z = f64::NAN);
    }
    Ok(())
}

/// The range that rounding alone leaves, when the steps take out all of these heights.
fn rounding_of(heights: &[f64], input: DType) -> f64 {
    // Heights in f32 lie within half an ulp of their form, on either side, and the fit adds a little.
    let share = if input == DType::F32 { 1.5 * f64::from(f32::EPSILON) } else { ROUNDING };
    share * heights.iter().fold(0.0, |largest, z| if z.abs() > largest { z.abs() } else { largest })
}

impl Texture {
    /// Heights whose range is no more than `rounding` are a flat surface.
    fn of(mut surface: Image<'static>, rounding: f64, passes: Option<Passes>) -> Result<Self> {
        let heights = surface.as_slice_mut::<f64>()?;
        let Some(&datum) = heights.iter().find(|z| !z.is_nan()) else {
            return Err(Error::invalid("image", "has no measured points, only holes"));
        };
        // About one of the heights, a large offset costs no digits, and a flat surface is exactly flat.
        let [count, sum] = sums(heights, |z| [1.0, z - datum]);
        heights.iter_mut().for_each(|z| *z = (*z - datum) - sum / count);
        let (mut sp, mut sv) =
            heights.iter().fold((0.0, 0.0), |(peak, pit), &z| (z.max(peak), (0.0 - z).max(pit)));
        if sp + sv <= rounding {
            heights.iter_mut().filter(|z| !z.is_nan()).for_each(|z| *z = 0.0);
            (sp, sv) = (0.0, 0.0);
        }
        // Fourth powers of heights in units of Sz neither overflow nor vanish.
        let unit = (sp + sv).max(f64::MIN_POSITIVE);
        let powers = |z: f64| [z.abs(), z * z, z * z * z, (z * z) * (z * z)];
        let [first, second, third, fourth] = sums(heights, |z| powers(z / unit)).map(|sum| sum / count);
        Ok(Self {
            sa: first * unit,
            sq: second.sqrt() * unit,
            sz: sp + sv,
            sp,
            sv,
            ssk: third / (second * second.sqrt()),
            sku: fourth / (second * second),
            measured: count as usize,
            non_measured: heights.len() - count as usize,
            passes,
            surface,
        })
    }
}

/// Sums over the measured points, in blocks so that rounding does not build up.
fn sums<const N: usize>(heights: &[f64], terms: impl Fn(f64) -> [f64; N]) -> [f64; N] {
    let add = |a: [f64; N], b: [f64; N]| std::array::from_fn(|i| a[i] + b[i]);
    let block = |block: &[f64]| block.iter().filter(|z| !z.is_nan()).map(|&z| terms(z)).fold([0.0; N], add);
    heights.chunks(4096).map(block).fold([0.0; N], add)
}

impl Device {
    /// The height parameters of one height map. The filters run on this device; form removal and the
    /// sums run on the CPU in f64, so the call waits.
    pub fn roughness(&self, steps: &Roughness, image: &Image) -> Result<Texture> {
        steps.check(image.format())?;
        let run = self.run(NAME, &[image])?;
        let texture = steps.measure(&run, image).map_err(|error| error.during(NAME))?;
        run.report(1.0).map(|()| texture)
    }
}

#[cfg(test)]
mod tests;
