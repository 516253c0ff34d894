use std::path::{Path, PathBuf};

use warpwright::spec::{self, Options, Value};
use warpwright::{DType, Image, Operation, Passes, Regress};
use warpwright_io::{Draft, HeightMap, Length, Spacing, Unit};

use crate::cutoffs::Cutoffs;
use crate::declared::help;
use crate::files::{Files, Job, check_distinct, commit, write_map};
use crate::outcome::{Failure, Outcome};
use crate::picture::{self, Measure, Surfaces};
use crate::{console, folder, values};

/// Find a surface's mean surface with the Gaussian regression filter
///
/// At each point a polynomial is fitted to the whole surface under a Gaussian weight. NaN is a hole.
/// OUT gets the mean surface, in metres if the heights' unit is known.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpwright regress scan.x3p waviness.x3p --cutoff 0.8mm --residual roughness.x3p
  warpwright regress scan.sur mean.sdf --cutoff 250um --order 2 --robust --plot fit.png
  warpwright regress heights.npy mean.npy --cutoff 80px")]
#[command(group = clap::ArgGroup::new("width").args(["cutoff", "widths"]).required(true))]
pub struct Arguments {
    /// The wavelength of which half the amplitude passes: 0.8mm, 25um or 80px
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    cutoff: Option<Length>,
    /// Instead of a cutoff, the weight exp(-(dx²/CX + dy²/CY)), with dx and dy in pixels
    #[arg(long, value_name = "CX,CY", value_parser = widths)]
    widths: Option<[f64; 2]>,
    /// Measure dx and dy of --widths in this unit of length instead
    #[arg(long, value_name = "UNIT", conflicts_with = "cutoff")]
    widths_unit: Option<Unit>,
    #[command(flatten)]
    fit: FitFlags,
    #[arg(long, help = help("regress", "fill"))]
    fill: bool,
    #[arg(long, value_name = "TYPE", help = help("regress", "dtype"))]
    #[arg(value_parser = values::choice(DType::ALL, DType::name))]
    dtype: Option<DType>,
    /// Also write the heights minus the mean surface
    #[arg(long, value_name = "FILE")]
    residual: Option<PathBuf>,
    /// Draw the measured surface, the mean surface and the residual, with a profile through them
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    files: Files,
}

#[derive(clap::Args)]
pub struct FitFlags {
    #[arg(long, value_name = "N", help = help("regress", "order"))]
    pub order: Option<usize>,
    #[arg(long, help = help("regress", "robust"))]
    pub robust: bool,
    #[arg(long, value_name = "N", help = help("regress", "passes"))]
    pub passes: Option<usize>,
}

impl FitFlags {
    pub fn is_robust(&self) -> bool {
        self.robust || self.passes.is_some()
    }

    /// The options of an operation that fits, as far as these flags and the spacing give them.
    pub fn options(&self, operation: &str, spacing: Spacing) -> Outcome<Options> {
        let mut options = Options::new(spec::declaration(operation)?);
        options.set_given([
            ("spacing", Some(Value::Pair([spacing.x, spacing.y]))),
            ("order", self.order.map(Value::Whole)),
            ("robust", Some(Value::Switch(self.robust))),
            ("passes", self.passes.map(Value::Whole)),
        ])?;
        Ok(options)
    }
}

fn widths(text: &str) -> Result<[f64; 2], String> {
    match text.parse::<values::Numbers>()?.0[..] {
        [both] => Ok([both; 2]),
        [cx, cy] => Ok([cx, cy]),
        _ => Err("write one number, or two for x and y".into()),
    }
}

pub fn report_passes(path: &Path, passes: Passes) {
    let ending = match passes.settled {
        Some(true) => ", when the surface had settled",
        Some(false) => "; some points were still moving, and --passes asks for more",
        None => "",
    };
    console::note(format_args!("{}: the robust filter made {} passes{ending}", path.display(), passes.count));
}

impl Arguments {
    pub fn run(self) -> Outcome {
        let further = || self.residual.iter().chain(&self.plot);
        check_distinct([&self.files.output].into_iter().chain(further()))?;
        if !self.files.is_folder() {
            return self
                .files
                .for_each(|job| self.regress(job, self.residual.as_deref(), self.plot.as_deref()));
        }
        further().try_for_each(|path| folder::create(path))?;
        self.files.for_each(|job| {
            let named_as_result = |folder: &PathBuf, ending: &str| {
                let mut name = job.output.file_name().unwrap_or_default().to_owned();
                name.push(ending);
                folder.join(name)
            };
            let residual = self.residual.as_ref().map(|folder| named_as_result(folder, ""));
            let plot = self.plot.as_ref().map(|folder| named_as_result(folder, ".png"));
            self.regress(job, residual.as_deref(), plot.as_deref())
        })
    }

    fn regress(&self, job: &Job, residual_path: Option<&Path>, plot_path: Option<&Path>) -> Outcome {
        let Job { input, output, device, .. } = *job;
        let map = job.height_map()?;
        let filter = self.filter(&map, input)?;
        let format = filter.output_format(map.heights.format())?;
        [output]
            .into_iter()
            .chain(residual_path)
            .try_for_each(|path| map.check_output(path, format.dtype))?;
        plot_path.map(picture::check_output).transpose()?;

        let mut mean = Image::zeros(format)?;
        let needs_residual = self.residual.is_some() || self.plot.is_some();
        let mut residual = needs_residual.then(|| Image::zeros(format)).transpose()?;
        let passes = device.regress_into(&filter, &map.heights, Some(&mut mean), residual.as_mut())?;
        if self.fit.is_robust() {
            report_passes(input, passes);
        }
        let mean = map.with_heights(mean);
        let mut drafts = vec![write_map(&mean, output)?];
        if let Some(residual) = residual.map(|heights| map.with_heights(heights)) {
            drafts.extend(residual_path.map(|path| write_map(&residual, path)).transpose()?);
            drafts
                .extend(plot_path.map(|path| self.plot([&map, &mean, &residual], input, path)).transpose()?);
        }
        commit(drafts)
    }

    fn filter(&self, map: &HeightMap, input: &Path) -> Outcome<Regress> {
        let (cutoff, spacing) = match (self.cutoff, self.widths_unit) {
            (Some(cutoff), _) => {
                let cutoffs = Cutoffs::new(map, input, &[cutoff])?;
                (Some(cutoffs.size(cutoff)), cutoffs.spacing)
            }
            (None, Some(unit)) => {
                let Spacing { x, y } = Cutoffs::true_spacing(map, input)?;
                let metres = unit.to_metres(1.0);
                (None, Spacing { x: x / metres, y: y / metres })
            }
            (None, None) => (None, Spacing { x: 1.0, y: 1.0 }),
        };
        let mut options = self.fit.options("regress", spacing)?;
        options.set_given([
            ("cutoff", cutoff.map(Value::Number)),
            ("widths", self.widths.map(Value::Pair)),
            ("fill", Some(Value::Switch(self.fill))),
            ("dtype", self.dtype.map(|dtype| Value::Name(dtype.name()))),
        ])?;
        Ok(options.build_as()?)
    }

    fn plot(&self, maps: [&HeightMap; 3], input: &Path, path: &Path) -> Outcome<Draft> {
        let (map, shape) = (maps[0], maps[0].heights.shape());
        if shape.batch * shape.channels > 1 {
            console::note("the plot shows the first channel of the first image");
        }
        let first_plane = |map: &HeightMap| {
            let values = map.to_f64()?.into_iter().step_by(shape.channels);
            Ok::<Vec<f64>, Failure>(values.take(shape.height * shape.width).collect())
        };
        let measure = |in_metres| if in_metres { Measure::Metres } else { Measure::Unknown };
        let surfaces = Surfaces {
            title: &self.title(input),
            columns: shape.width,
            spacing: map.spacing.unwrap_or(Spacing { x: 1.0, y: 1.0 }),
            lateral: map.spacing.map_or(Measure::Pixels, |_| measure(map.spacing_in_metres)),
            height: measure(map.heights_in_metres),
            measured: &first_plane(maps[0])?,
            mean: &first_plane(maps[1])?,
            residual: &first_plane(maps[2])?,
        };
        surfaces.draw().save(path)
    }

    fn title(&self, input: &Path) -> String {
        let name = input.file_name().unwrap_or_default().to_string_lossy();
        let robust = if self.fit.is_robust() { "robust " } else { "" };
        let cutoff = self.cutoff.map(|cutoff| format!(", cutoff {cutoff}")).unwrap_or_default();
        format!("{name}: {robust}Gaussian regression of order {}{cutoff}", self.fit.order.unwrap_or(1))
    }
}
