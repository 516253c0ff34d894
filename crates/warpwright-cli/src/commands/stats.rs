use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde_json::{Value, json};
use warpwright::{Device, Format, Histogram, Position, Statistics, Stats, StripSource, Total};

use crate::device::DeviceFlags;
use crate::files::ReadFlags;
use crate::input::Input;
use crate::outcome::{Failure, Outcome, Status};
use crate::views::{self, Planes};
use crate::{console, values};

/// Print the count, sum, mean, standard deviation and extremes of an image's values
///
/// The deviation divides by the count. Sums of integers are exact. A batch counts as a whole.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpwright stats photo.png --per-channel
  warpwright stats heights.npy --skip-nan --json
  warpwright stats cell.png --histogram 16 --range 0,256")]
pub struct Arguments {
    /// An image or a height map
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Print JSON; a figure that is not finite is null
    #[arg(long)]
    json: bool,
    /// Leave NaN out, where it would otherwise make every figure NaN
    #[arg(long)]
    skip_nan: bool,
    /// Add the figures of each channel
    #[arg(long)]
    per_channel: bool,
    /// Add a histogram with this many equal bins
    #[arg(long, value_name = "BINS")]
    histogram: Option<usize>,
    /// The histogram's range; its last bin includes HIGH [default: from the minimum to the maximum]
    #[arg(long, value_name = "LOW,HIGH", value_parser = range, allow_hyphen_values = true, requires = "histogram")]
    range: Option<RangeInclusive<f64>>,
    #[command(flatten)]
    read: ReadFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

fn range(text: &str) -> Result<RangeInclusive<f64>, String> {
    match text.parse::<values::Numbers>()?.0[..] {
        [low, high] => Ok(low..=high),
        _ => Err("write two numbers, such as 0,256".into()),
    }
}

struct Report {
    format: Format,
    /// The whole image's, and then each channel's if they were asked for.
    figures: Vec<Figures>,
    /// The bins' edges, and counts in the order of `figures`.
    histogram: Option<(Vec<f64>, Vec<Vec<u64>>)>,
}

struct Figures {
    stats: Stats,
    /// Of the minimum and the maximum, in the whole file.
    positions: [Option<Position>; 2],
    name: Option<String>,
}

/// One pass over some images of the batch.
struct Pass {
    images: Vec<usize>,
    /// Whether interleaved channels count apart.
    per_channel: bool,
    name: Option<String>,
}

impl Arguments {
    pub fn run(self) -> Outcome {
        let device = self.device.open()?;
        let mut input = self.read.open(&self.input)?;
        let passes = self.passes(&input);
        let mut figures = Vec::new();
        for pass in &passes {
            let options = Statistics::new().with_skip_nan(self.skip_nan).with_per_channel(pass.per_channel);
            let in_file = |at: Position| Position::new(pass.images[at.image], at.row, at.column, at.channel);
            for stats in device.reduce_strips(&options, &mut Planes::new(&mut input, &pass.images))? {
                let positions = [stats.min_position(), stats.max_position()].map(|at| at.map(in_file));
                figures.push(Figures { stats, positions, name: pass.name.clone() });
            }
        }
        let whole = &figures[0].stats;
        if whole.max().is_nan() && !self.skip_nan {
            console::note("the image holds NaN; --skip-nan leaves it out");
        }
        let histogram =
            self.histogram.map(|bins| self.count(&device, &mut input, &passes, bins, whole)).transpose()?;
        let report = Report { format: input.format(), figures, histogram };
        console::print(if self.json { format!("{:#}", report.as_json()) } else { report.as_text() })?;
        Ok(Status::Fine)
    }

    /// One for the whole image, and if asked one for each index of a stack's channel axis.
    fn passes(&self, input: &Input) -> Vec<Pass> {
        let all = (0..input.format().shape.batch).collect();
        let mut passes = vec![Pass { images: all, per_channel: false, name: None }];
        if self.per_channel {
            let description = input.description();
            for (channel, images) in views::images_by_channel(&input.stack()).into_iter().enumerate() {
                let name = description.channel_names().get(channel).filter(|name| !name.is_empty()).cloned();
                passes.push(Pass { images, per_channel: true, name });
            }
        }
        passes
    }

    fn count(
        &self,
        device: &Device,
        input: &mut Input,
        passes: &[Pass],
        bins: usize,
        whole: &Stats,
    ) -> Outcome<(Vec<f64>, Vec<Vec<u64>>)> {
        let range = match (self.range.clone(), whole.min(), whole.max()) {
            (Some(range), ..) => range,
            (_, low, high) if !(high - low).is_finite() => {
                return Err(Failure::bad_input(
                    "the values have no finite range; give the histogram one with --range",
                ));
            }
            (_, low, high) if low == high => low - 0.5..=high + 0.5,
            (_, low, high) => low..=high,
        };
        let mut counts = Vec::new();
        for pass in passes {
            let histogram = Histogram::new(bins, range.clone()).with_per_channel(pass.per_channel);
            counts.extend(device.reduce_strips(&histogram, &mut Planes::new(input, &pass.images))?);
        }
        Ok((Histogram::new(bins, range).edges().collect(), counts))
    }
}

impl Report {
    fn as_json(&self) -> Value {
        let value =
            |value: f64| if self.format.dtype.is_float() { json!(value) } else { json!(value as i64) };
        let position = |at: Position| json!({"image": at.image, "row": at.row, "column": at.column, "channel": at.channel});
        let object = |(index, Figures { stats, positions, name }): (usize, &Figures)| {
            let exact_sum = match stats.sum() {
                Total::Integer(sum) => serde_json::Number::from_i128(sum),
                Total::Float(_) => None,
            };
            let mut object = json!({
                "count": stats.count(),
                "sum": exact_sum.map_or_else(|| json!(stats.sum().to_f64()), Value::Number),
                "mean": stats.mean(),
                "std": stats.std(),
                "min": value(stats.min()),
                "max": value(stats.max()),
                "min_position": positions[0].map(position),
                "max_position": positions[1].map(position),
            });
            if let Some(name) = name {
                object["name"] = json!(name);
            }
            if let Some((edges, counts)) = &self.histogram {
                object["histogram"] = json!({"edges": edges, "counts": counts[index]});
            }
            object
        };
        let mut objects: Vec<Value> = self.figures.iter().enumerate().map(object).collect();
        let mut whole = objects.remove(0);
        if !objects.is_empty() {
            whole["channels"] = objects.into();
        }
        whole
    }

    fn as_text(&self) -> String {
        let shape = self.format.shape;
        let number = |value: f64| console::number(value, 10);
        let position = |at: Option<Position>| {
            let Some(at) = at else { return "-".to_owned() };
            let axes = [
                (shape.batch > 1, at.image),
                (true, at.row),
                (true, at.column),
                (shape.channels > 1, at.channel),
            ];
            format!("{:?}", axes.iter().filter(|axis| axis.0).map(|axis| axis.1).collect::<Vec<_>>())
        };
        let row = |label: &str, cell: &dyn Fn(usize, &Stats) -> String| {
            let cells = self.figures.iter().enumerate().map(|(index, figures)| cell(index, &figures.stats));
            [label.to_owned()].into_iter().chain(cells).collect::<Vec<_>>()
        };
        let heading = |index: usize, _: &Stats| match (index.checked_sub(1), &self.figures[index].name) {
            (None, _) => "all".into(),
            (Some(channel), None) => format!("channel {channel}"),
            (Some(channel), Some(name)) => format!("channel {channel} {name:?}"),
        };
        let mut rows = vec![
            row(&self.format.to_string(), &heading),
            row("count", &|_, stats| stats.count().to_string()),
            row("sum", &|_, stats| match stats.sum() {
                Total::Integer(sum) => sum.to_string(),
                Total::Float(sum) => number(sum),
            }),
            row("mean", &|_, stats| number(stats.mean())),
            row("std", &|_, stats| number(stats.std())),
            row("min", &|_, stats| number(stats.min())),
            row("max", &|_, stats| number(stats.max())),
            row("min at", &|index, _| position(self.figures[index].positions[0])),
            row("max at", &|index, _| position(self.figures[index].positions[1])),
        ];
        if let Some((edges, counts)) = &self.histogram {
            rows.push(Vec::new());
            for (bin, edges) in edges.windows(2).enumerate() {
                let label = format!("{} to {}", console::number(edges[0], 6), console::number(edges[1], 6));
                rows.push(row(&label, &|index, _| counts[index][bin].to_string()));
            }
        }
        console::table(&rows)
    }
}
