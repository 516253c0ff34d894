use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use warpwright::{DType, Device, Roughness, spec};
use warpwright_io::Length;

use super::regress::{FitFlags, report_passes};
use crate::cutoffs::Cutoffs;
use crate::declared::help;
use crate::device::DeviceFlags;
use crate::files::{ReadFlags, commit, write_map};
use crate::outcome::{Failure, Outcome, Status};
use crate::{console, interrupt};

/// Measure areal roughness: Sa, Sq, Sz, Sp, Sv, Ssk and Sku
///
/// The S-filter, form removal and the L-filter run in that order, each only if asked for. The figures are taken
/// about the mean of what remains, over the measured points.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpwright roughness scan.x3p --s-filter 8um --form 2 --l-filter 0.8mm
  warpwright roughness lot/*.sur --l-filter 250um --order 2 --robust --csv > lot.csv
  warpwright roughness points.xyz --xy-unit mm --z-unit um --form 1 --json")]
pub struct Arguments {
    /// Height maps: X3P, SDF, .sur, GSF, text, TIFF or .npy
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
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
    /// Print JSON, in metres: an object for one file, a list for several
    #[arg(long)]
    json: bool,
    /// Print CSV, in metres: a row for each file
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Also write the surface that the figures describe (one input only)
    #[arg(long, value_name = "FILE")]
    surface: Option<PathBuf>,
    #[command(flatten)]
    read: ReadFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

/// One file's figures, by their JSON keys.
type Record = Map<String, Value>;

impl Arguments {
    pub fn run(self) -> Outcome {
        if self.surface.is_some() && self.inputs.len() > 1 {
            return Err(Failure::bad_input("--surface takes one input"));
        }
        if self.fit.is_robust() && self.l_filter.is_none() {
            return Err(Failure::bad_input("--robust and --passes apply to the L-filter; give --l-filter"));
        }
        let device = self.device.open()?;
        let (mut records, mut status) = (Vec::new(), Status::Fine);
        for path in &self.inputs {
            // One bad file must not cost the others their figures.
            match self.measure(&device, path) {
                Ok(record) => records.push(record),
                Err(failure) if failure.status == Status::Interrupted => return Err(failure),
                Err(failure) => status = status.max(failure.report()),
            }
        }
        interrupt::check()?;
        if !records.is_empty() {
            console::print(match &records[..] {
                [record] if self.json && self.inputs.len() == 1 => format!("{:#}", json!(record)),
                _ if self.json => format!("{:#}", json!(records)),
                _ if self.csv => as_csv(&records),
                _ => as_table(&records),
            })?;
        }
        Ok(status)
    }

    fn measure(&self, device: &Device, path: &Path) -> Outcome<Record> {
        let map = self.read.height_map(path)?;
        let cutoffs =
            Cutoffs::new(&map, path, &Vec::from_iter(self.s_filter.into_iter().chain(self.l_filter)))?;
        self.surface.as_ref().map(|path| map.check_output(path, DType::F64)).transpose()?;
        let texture = device.roughness(&self.options(&cutoffs)?, &map.heights);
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
        let passes = texture.passes.filter(|_| self.fit.is_robust());
        passes.inspect(|&passes| report_passes(path, passes));
        let shape = map.heights.shape();
        let record = json!({
            "file": path.to_string_lossy(),
            "rows": shape.height,
            "columns": shape.width,
            "dx": map.spacing.map(|spacing| spacing.x),
            "dy": map.spacing.map(|spacing| spacing.y),
            "non_measured": texture.non_measured,
            "sa": texture.sa,
            "sq": texture.sq,
            "sz": texture.sz,
            "sp": texture.sp,
            "sv": texture.sv,
            "ssk": texture.ssk,
            "sku": texture.sku,
            "xy_unit": map.spacing_in_metres.then_some("m"),
            "z_unit": map.heights_in_metres.then_some("m"),
            "passes": passes.map(|passes| passes.count),
        });
        commit(
            self.surface
                .as_ref()
                .map(|path| write_map(&map.with_heights(texture.surface), path))
                .transpose()?,
        )?;
        Ok(record.as_object().cloned().unwrap_or_default())
    }

    fn options(&self, cutoffs: &Cutoffs) -> Outcome<Roughness> {
        let size = |length: Length| spec::Value::Number(cutoffs.size(length));
        let mut options = self.fit.options("roughness", cutoffs.spacing)?;
        options.set_given([
            ("s_filter", self.s_filter.map(size)),
            ("form", self.form.map(spec::Value::Whole)),
            ("l_filter", self.l_filter.map(size)),
        ])?;
        Ok(options.build_as()?)
    }
}

fn as_csv(records: &[Record]) -> String {
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        // Still the same path, but no longer a formula to a spreadsheet.
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("./{text}"),
        Value::String(text) => text.clone(),
        number => number.to_string(),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    let rows = records.iter().map(|record| record.values().map(cell).collect::<Vec<_>>());
    for row in [records[0].keys().cloned().collect()].into_iter().chain(rows) {
        writer.write_record(row).expect("the rows have one length, and go to memory");
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).trim_end().to_owned()
}

/// A line for each figure if there is one file, and else a line for each file.
fn as_table(records: &[Record]) -> String {
    const HEADINGS: [&str; 11] =
        ["File", "Points", "Spacing", "Non-measured", "Sa", "Sq", "Sz", "Sp", "Sv", "Ssk", "Sku"];
    let row = |record: &Record| {
        let figure = |key: &str, unit: Option<&str>| match record[key].as_f64() {
            Some(value) if unit.is_some_and(|unit| !record[unit].is_null()) => {
                Length::Metres(value).to_string()
            }
            Some(value) => console::number(value, 4),
            None => "-".into(),
        };
        let mut cells = vec![
            record["file"].as_str().unwrap_or_default().replace(char::is_control, "?"),
            format!("{} × {}", record["columns"], record["rows"]),
            format!("{} × {}", figure("dx", Some("xy_unit")), figure("dy", Some("xy_unit"))),
            record["non_measured"].to_string(),
        ];
        cells.extend(["sa", "sq", "sz", "sp", "sv"].map(|key| figure(key, Some("z_unit"))));
        cells.extend(["ssk", "sku"].map(|key| figure(key, None)));
        cells
    };
    match records {
        [record] => HEADINGS
            .iter()
            .zip(row(record))
            .map(|(name, cell)| format!("{name:<13} {cell}"))
            .collect::<Vec<_>>()
            .join("\n"),
        _ => console::table(&Vec::from_iter(
            [HEADINGS.map(String::from).to_vec()].into_iter().chain(records.iter().map(row)),
        )),
    }
}
