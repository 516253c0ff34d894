mod output;

use std::path::{Path, PathBuf};

use warpwright::{DType, Device, Lines, Parameters, Roughness, Texture, spec};
use warpwright_io::{Crop, HeightMap, Length, Report};

use self::output::Record;
use super::regress::{FitFlags, report_passes};
use crate::cutoffs::Cutoffs;
use crate::declared::help;
use crate::device::DeviceFlags;
use crate::files::{ReadFlags, commit, write_map};
use crate::outcome::{Failure, Outcome, Status};
use crate::{console, interrupt, values};

/// Measure the roughness of a surface or a profile: Sa, Sq, Ra, Rz and others
///
/// Cropping, outlier removal, the S-filter, form removal and the L-filter run in that order, each only if asked
/// for. The figures are taken about the mean of what remains, over the measured points.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpwright roughness scan.x3p --s-filter 8um --form 2 --l-filter 0.8mm
  warpwright roughness scan.opd --outliers --form 1 --l-filter 25um --profiles rows --report scan.html
  warpwright roughness trace.csv --crop 468um:733um --form 1 --parameters all --json
  warpwright roughness lot/ --l-filter 250um --order 2 --robust --parameters all > lot.csv
  warpwright roughness points.xyz --xy-unit mm --z-unit um --form 1 --json")]
pub struct Arguments {
    /// Height maps or profiles: an instrument's own file, X3P, SDF, .sur, GSF, text, TIFF or .npy.
    /// A folder stands for its files, and gives CSV
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// Keep FROM:TO along x, then along y, from the first point: 468um:733um, or 0px:200px,1mm:
    #[arg(long, value_name = "X0:X1[,Y0:Y1]")]
    crop: Option<Crop>,
    /// Make holes of spikes that lie this many deviations from their neighbours; 6 if no number follows
    #[arg(long, value_name = "DEVIATIONS")]
    outliers: Option<Option<f64>>,
    /// Remove wavelengths shorter than this: 8um, or 3px
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    s_filter: Option<Length>,
    #[arg(long, value_name = "N", help = help("roughness", "form"))]
    form: Option<usize>,
    /// Remove wavelengths longer than this: 0.8mm, or 80px
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    l_filter: Option<Length>,
    #[command(flatten)]
    fit: FitFlags,
    /// height: Sa, Sq, Sz, Sp, Sv, Ssk and Sku. all: also a surface's Sdq, Sal, Sk, volumes and so on, or a
    /// profile's Ra, Rz, Rk and so on [default: height, or all with --report]
    #[arg(long, value_name = "SET", value_parser = values::choice(Parameters::ALL, Parameters::name))]
    parameters: Option<Parameters>,
    /// Add Ra, Rz and the other profile parameters, as the mean over a surface's rows or columns
    #[arg(long, value_name = "LINES", value_parser = values::choice(Lines::ALL, Lines::name))]
    profiles: Option<Lines>,
    /// A profile's sections, each one cutoff long [default: all that fit, or 5 with no L-filter]
    #[arg(long, value_name = "N")]
    sections: Option<usize>,
    /// Print JSON, in metres: an object for one file, a list for several
    #[arg(long)]
    json: bool,
    /// Print CSV, in metres: a row for each file
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Also write the surface that the figures describe (one input only)
    #[arg(long, value_name = "FILE")]
    surface: Option<PathBuf>,
    /// Also write a page with the settings, the figures, maps and curves (one input only)
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    read: ReadFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

impl Arguments {
    pub fn run(self) -> Outcome {
        let has_folder = self.inputs.iter().any(|path| path.is_dir());
        let is_batch = has_folder || self.inputs.len() > 1;
        self.check(is_batch)?;
        let paths = self.inputs.iter().map(|path| files_of(path)).collect::<Outcome<Vec<_>>>()?.concat();
        let is_csv = self.csv || (has_folder && !self.json);
        // Scripts that give a list of files and read the seven figures rely on every row having them.
        let lists_errors = is_batch && (is_csv || self.json) && (has_folder || self.has_more_figures());

        let device = self.device.open()?;
        let (mut records, mut status) = (Vec::new(), Status::Fine);
        for path in &paths {
            // One bad file must not cost the others their figures.
            match self.measure(&device, path) {
                Ok(record) => records.push(record),
                Err(failure) if failure.status == Status::Interrupted => return Err(failure),
                Err(failure) => {
                    records.extend(lists_errors.then(|| Record::of_failure(path, &failure.message)));
                    status = status.max(failure.report());
                }
            }
        }
        interrupt::check()?;
        if !records.is_empty() {
            console::print(match (self.json, is_csv) {
                (true, _) => output::as_json(&records, is_batch),
                (_, true) => output::as_csv(&records, lists_errors),
                _ => output::as_table(&records),
            })?;
        }
        Ok(status)
    }

    fn check(&self, is_batch: bool) -> Outcome<()> {
        for (flag, output) in [("--surface", &self.surface), ("--report", &self.report)] {
            if output.is_some() && is_batch {
                return Err(Failure::bad_input(format!("{flag} takes one input file")));
            }
        }
        if self.fit.is_robust() && self.l_filter.is_none() {
            return Err(Failure::bad_input("--robust and --passes apply to the L-filter; give --l-filter"));
        }
        Ok(self.report.iter().try_for_each(Report::check_output)?)
    }

    fn parameters(&self) -> Parameters {
        self.parameters.unwrap_or(if self.report.is_some() { Parameters::All } else { Parameters::Height })
    }

    fn has_more_figures(&self) -> bool {
        self.parameters() == Parameters::All || self.profiles.is_some()
    }

    fn outliers(&self) -> Option<f64> {
        self.outliers.map(|deviations| deviations.unwrap_or(Roughness::USUAL_OUTLIERS))
    }

    fn measure(&self, device: &Device, path: &Path) -> Outcome<Record> {
        let mut map = self.read.height_map(path)?;
        if let Some(crop) = &self.crop {
            map = map
                .cropped(crop)
                .map_err(|error| Failure::bad_input(error).about("--crop").about(path.display()))?;
        }
        let cutoffs =
            Cutoffs::new(&map, path, &Vec::from_iter(self.s_filter.into_iter().chain(self.l_filter)))?;
        self.surface.as_ref().map(|path| map.check_output(path, DType::F64)).transpose()?;
        let texture = device.roughness(&self.steps(&map, &cutoffs)?, &map.heights);
        let texture = texture.map_err(|error| Failure::from(error).about(path.display()))?;

        let note = |text: &str| console::note(format_args!("{}: {text}", path.display()));
        if !map.heights_in_metres {
            note(
                "the file names no unit for its heights, so the figures are in its own numbers; --z-unit names it",
            );
        }
        if map.spacing.is_some() && !map.spacing_in_metres {
            note("the file names no unit for x and y, so dx and dy are its own numbers; --xy-unit names it");
        }
        texture.notes.iter().for_each(|text| note(text));
        let passes = texture.passes.filter(|_| self.fit.is_robust());
        passes.inspect(|&passes| report_passes(path, passes));
        let record =
            Record::new(path, &map, &texture, passes.map(|passes| passes.count), self.has_more_figures());

        let report =
            self.report.as_ref().map(|output| self.report(path, &map, &texture, &cutoffs).write(output));
        let report = report.transpose()?;
        let surface = self.surface.as_ref().map(|path| write_map(&map.with_heights(texture.surface), path));
        commit(surface.transpose()?.into_iter().chain(report))?;
        Ok(record)
    }

    fn steps(&self, map: &HeightMap, cutoffs: &Cutoffs) -> Outcome<Roughness> {
        let size = |length: Length| spec::Value::Number(cutoffs.size(length));
        let mut options = self.fit.options("roughness", cutoffs.spacing)?;
        options.set_given([
            ("s_filter", self.s_filter.map(size)),
            ("form", self.form.map(spec::Value::Whole)),
            ("l_filter", self.l_filter.map(size)),
        ])?;
        let mut steps =
            options.build_as::<Roughness>()?.with_parameters(self.parameters()).with_scale(map.scale());
        steps = self.outliers().map_or(steps, |deviations| steps.with_outliers(deviations));
        steps = self.profiles.map_or(steps, |lines| steps.with_profiles(lines));
        Ok(self.sections.map_or(steps, |sections| steps.with_sections(sections)))
    }

    fn report<'a>(
        &self,
        path: &Path,
        map: &'a HeightMap,
        texture: &'a Texture,
        cutoffs: &Cutoffs,
    ) -> Report<'a> {
        let cutoff = |cutoff: Option<Length>| cutoff.map(|cutoff| format!("{cutoff:.12}"));
        let settings = [
            ("Crop", self.crop.map(|crop| crop.to_string())),
            ("Outliers", self.outliers().map(|deviations| format!("from {deviations} deviations"))),
            ("S-filter", cutoff(self.s_filter)),
            ("Form", self.form.filter(|&degree| degree > 0).map(|degree| format!("degree {degree}"))),
            ("L-filter", cutoff(self.l_filter)),
            ("Filter order", Some(self.fit.order.unwrap_or(1).to_string())),
            (
                "Robust",
                texture
                    .passes
                    .filter(|_| self.fit.is_robust())
                    .map(|passes| format!("{} passes", passes.count)),
            ),
            ("Profiles", self.profiles.map(|lines| format!("the mean over the {lines}"))),
        ];
        let mut report =
            Report::new(path.display(), map, texture).with_lines(self.profiles.unwrap_or(Lines::Rows));
        for (name, value) in settings {
            report = report.with_setting(name, value.as_deref().unwrap_or("none"));
        }
        // The flags for reading and for the device are settings too.
        let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
        let words: Vec<String> = words.skip_while(|word| word != "roughness").collect();
        cutoffs.notes.iter().fold(report.with_setting("Command", words.join(" ")), Report::with_note)
    }
}

/// The files of a folder that are not hidden, by name; or else the path itself.
fn files_of(path: &Path) -> Outcome<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.map_err(|error| Failure::bad_input(error).about(path.display()))?;
    let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let (folders, mut files): (Vec<_>, Vec<_>) =
        visible.map(|entry| entry.path()).partition(|path| path.is_dir());
    for folder in folders {
        console::note(format_args!(
            "{}: a folder inside a folder is left out; name it too",
            folder.display()
        ));
    }
    if files.is_empty() {
        return Err(Failure::bad_input("the folder holds no files").about(path.display()));
    }
    files.sort();
    Ok(files)
}
