//! The parameters of a surface or a profile, after filtering and form removal.

mod areal;
mod correlation;
mod direction;
mod elements;
mod field;
mod figure;
mod form;
mod heights;
mod material;
mod options;
mod outliers;
mod profile;
mod slopes;
mod spec;
mod spectrum;
mod texture;

use field::Field;
pub use figure::{Figure, Quantity};
use form::remove_form;
pub use options::{Lines, Parameters, Scale};
pub(super) use spec::FAMILY;
pub use texture::Texture;

use super::regress::{Passes, Regress, check_positive, has_wild_heights};
use crate::exec::Run;
use crate::simd::load_row;
use crate::{DType, Device, Error, Format, Image, Operation, Result, Shape};

const NAME: &str = "roughness";
const MAX_FORM_ORDER: usize = 6;
/// Under this many deviations, ordinary noise would count as outliers.
const LEAST_OUTLIERS: f64 = 2.0;
/// What the steps' own f64 rounding can leave of a perfect form, as a share of the largest height.
const ROUNDING: f64 = 1e-13;

const WILD: &str = "some heights lie hundreds of times the surface's range away from it, and sway the figures; \
                    if they are faults, remove outliers or name their value as no data";

/// The steps from a height map to its roughness: outlier removal, an S-filter, form removal and an L-filter, in
/// that order. Each is optional; with none, only the mean height is taken out. Holes are left out of everything.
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
    outliers: Option<f64>,
    parameters: Parameters,
    profiles: Option<Lines>,
    sections: Option<usize>,
    scale: Option<Scale>,
}

impl Default for Roughness {
    fn default() -> Self {
        Self::new()
    }
}

impl Roughness {
    /// A limit for [`with_outliers`](Self::with_outliers) that normal noise all but never reaches.
    pub const USUAL_OUTLIERS: f64 = 6.0;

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
            outliers: None,
            parameters: Parameters::Height,
            profiles: None,
            sections: None,
            scale: None,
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

    /// Makes holes of spikes: up to four points together that lie more than this many deviations from their
    /// neighbours. It is at least 2. A scratch or an edge is no spike.
    #[must_use]
    pub const fn with_outliers(self, deviations: f64) -> Self {
        Self { outliers: Some(deviations), ..self }
    }

    /// Which parameters [`Texture::figures`] holds.
    #[must_use]
    pub const fn with_parameters(self, parameters: Parameters) -> Self {
        Self { parameters, ..self }
    }

    /// Adds the mean of the profile parameters of a surface's rows or columns. Each line goes through the
    /// filters and form removal alone, as a stylus's trace would.
    #[must_use]
    pub const fn with_profiles(self, lines: Lines) -> Self {
        Self { profiles: Some(lines), ..self }
    }

    /// The sections of a profile, each as long as the L-filter's cutoff. The default is as many as leave half a
    /// cutoff at each end. With no L-filter they share the whole length, and the default is 5.
    #[must_use]
    pub const fn with_sections(self, sections: usize) -> Self {
        Self { sections: Some(sections), ..self }
    }

    /// The spacing for distances and slopes, where it is not the filters' or not in the unit of the heights.
    #[must_use]
    pub const fn with_scale(self, scale: Scale) -> Self {
        Self { scale: Some(scale), ..self }
    }

    fn scale(&self) -> Scale {
        self.scale.unwrap_or(Scale::Common(self.spacing))
    }

    /// The lines that are measured as profiles.
    fn lines(&self, shape: Shape) -> Option<Lines> {
        self.profiles.or(match (self.parameters, shape.height, shape.width) {
            (Parameters::All, 1, _) => Some(Lines::Rows),
            (Parameters::All, _, 1) => Some(Lines::Columns),
            _ => None,
        })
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
        if let Some(deviations) =
            self.outliers.filter(|value| !(LEAST_OUTLIERS..f64::INFINITY).contains(value))
        {
            let message =
                format!("must be a number of deviations from {LEAST_OUTLIERS} up, not {deviations}");
            return Err(Error::invalid("outliers", message));
        }
        if self.parameters == Parameters::All || self.profiles.is_some() {
            check_positive("spacing", &self.scale().for_distances().unwrap_or([1.0; 2]))?;
        }
        if self.sections == Some(0) {
            return Err(Error::invalid("sections", "must be at least 1"));
        }
        if self.sections.is_some() && self.lines(shape).is_none() {
            let message =
                "belong to profiles; ask for all parameters of a profile, or for a surface's profiles";
            return Err(Error::invalid("sections", message));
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
        let (shape, dtype) = (image.shape(), image.dtype());
        let is_areal = self.parameters == Parameters::All && shape.height > 1 && shape.width > 1;
        let lines = self.lines(shape);
        let [for_outliers, for_filters, for_areal, for_profiles] =
            shares(run, [self.outliers.is_some(), true, is_areal, lines.is_some()]);

        let mut prepared =
            (self.outliers.is_some() || lines.is_some()).then(|| widened(run, image)).transpose()?;
        let mut outliers = None;
        if let Some((deviations, heights)) = self.outliers.zip(prepared.as_mut()) {
            outliers = Some(outliers::remove(&for_outliers, heights, deviations, rounding_share(dtype))?);
        }
        let Primary { heights: primary, rounding, has_wild } =
            self.primary(&for_filters.part(0.0..0.5), prepared.as_ref().unwrap_or(image), dtype)?;
        let mut texture = match self.without_waviness(&for_filters.part(0.5..1.0), &primary)? {
            Some((roughness, passes)) => {
                drop(primary);
                Texture::of(roughness, rounding, Some(passes))?
            }
            None => Texture::of(primary, rounding, None)?,
        };
        texture.outliers = outliers;
        texture.notes.extend(has_wild.then(|| WILD.to_owned()));
        if is_areal {
            let figures = areal::measure(&for_areal, Field::of(&texture.surface)?, texture.sq, self.scale())?;
            texture.figures.extend(figures);
        }
        if let Some((lines, heights)) = lines.zip(prepared) {
            let profiles = profile::measure(&for_profiles, self, Field::of(&heights)?, dtype, lines)?;
            texture.figures.extend(profiles.figures);
            texture.notes.extend(profiles.notes);
            texture.sections = Some(profiles.sections);
        }
        Ok(texture)
    }

    /// The S-filter and form removal, for heights that first came as `dtype`.
    fn primary(&self, run: &Run, image: &Image, dtype: DType) -> Result<Primary> {
        let mut surface = match self.s_filter {
            Some(cutoff) => {
                let mut mean = zeros_like(image)?;
                self.filter(cutoff).run(&run.part(0.0..0.8), image, [Some(mean.reborrow_mut()), None])?;
                mean
            }
            None => widened(run, image)?,
        };
        let has_steps = self.s_filter.is_some() || self.form > 0 || self.l_filter.is_some();
        let rounding = if has_steps { rounding_share(dtype) * largest(surface.as_slice()?) } else { 0.0 };
        let has_wild = has_wild_heights(surface.as_slice()?, image.shape().width);
        if self.form > 0 {
            remove_form(&run.part(0.8..1.0), &mut surface, self.form)?;
        }
        Ok(Primary { heights: surface, rounding, has_wild })
    }

    /// The L-filter's residual, if there is one.
    fn without_waviness(&self, run: &Run, primary: &Image) -> Result<Option<(Image<'static>, Passes)>> {
        let Some(cutoff) = self.l_filter else { return Ok(None) };
        let mut residual = zeros_like(primary)?;
        let passes = self.long_filter(cutoff).run(run, primary, [None, Some(residual.reborrow_mut())])?;
        Ok(Some((residual, passes)))
    }
}

/// The heights before the L-filter.
struct Primary {
    heights: Image<'static>,
    /// The range that rounding alone would leave of them, after all steps.
    rounding: f64,
    /// Form removal and the figures are not robust, even where the L-filter is.
    has_wild: bool,
}

/// Equal parts of the progress for the stages that will run.
fn shares<'a, const N: usize>(run: &Run<'a>, stages: [bool; N]) -> [Run<'a>; N] {
    let count = |stages: &[bool]| stages.iter().filter(|&&runs| runs).count() as f64;
    let before = |stage: usize| count(&stages[..stage]) / count(&stages);
    std::array::from_fn(|stage| run.part(before(stage)..before(stage + 1)))
}

fn zeros_like(image: &Image) -> Result<Image<'static>> {
    Image::zeros(Format::new(Shape::new(image.shape().height, image.shape().width, 1), DType::F64))
}

/// A copy of the heights as f64 in host memory, with NaN in every hole.
fn widened(run: &Run, image: &Image) -> Result<Image<'static>> {
    let on_host = image.is_on_device().then(|| image.to_host()).transpose()?;
    let (source, mut copy) = (on_host.as_ref().unwrap_or(image).source(), zeros_like(image)?);
    for (row, heights) in copy.as_slice_mut::<f64>()?.chunks_mut(image.shape().width).enumerate() {
        load_row(run.settings.simd, image.dtype(), source.row_bytes(0, 0, row as isize), heights);
        heights.iter_mut().filter(|z| z.is_infinite()).for_each(|z| *z = f64::NAN);
    }
    Ok(copy)
}

/// The range that rounding alone leaves when the steps take out a perfect form, as a share of its largest height.
fn rounding_share(input: DType) -> f64 {
    // Heights in f32 lie within half an ulp of their form, on either side, and the fit adds a little.
    if input == DType::F32 { 1.5 * f64::from(f32::EPSILON) } else { ROUNDING }
}

fn largest(heights: &[f64]) -> f64 {
    heights.iter().fold(0.0, |largest, z| if z.abs() > largest { z.abs() } else { largest })
}

impl Device {
    /// The parameters of one height map. The areal filters run on this device; the rest runs on the CPU in
    /// f64, so the call waits.
    pub fn roughness(&self, steps: &Roughness, image: &Image) -> Result<Texture> {
        steps.check(image.format())?;
        let run = self.run(NAME, &[image])?;
        let texture = steps.measure(&run, image).map_err(|error| error.during(NAME))?;
        run.report(1.0).map(|()| texture)
    }
}

#[cfg(test)]
mod tests;
