use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde_json::{Value, json};
use warpwright::{Device, Format, Histogram, Position, Statistics, Stats, StripSource, Total};

use crate::device::DeviceFlags;
use crate::files::{Input, ReadFlags};
use crate::outcome::{Failure, Outcome, Status};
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

/// The whole image's figures, and then each channel's if they were asked for.
struct Report {
    format: Format,
    stats: Vec<Stats>,
    /// The bins' edges, and counts in the order of `stats`.
    histogram: Option<(Vec<f64>, Vec<Vec<u64>>)>,
}

impl Arguments {
    pub fn run(self) -> Outcome {
        let device = self.device.open()?;
        let mut input = self.read.open(&self.input)?;
        let mut stats = Vec::new();
        for per_channel in self.scopes() {
            let options = Statistics::new().with_skip_nan(self.skip_nan).with_per_channel(per_channel);
            stats.extend(device.reduce_strips(&options, &mut input)?);
        }
        if stats[0].max().is_nan() && !self.skip_nan {
            console::note("the image holds NaN; --skip-nan leaves it out");
        }
        let histogram =
            self.histogram.map(|bins| self.count(&device, &mut input, bins, &stats[0])).transpose()?;
        let report = Report { format: input.format(), stats, histogram };
        console::print(if self.json { format!("{:#}", report.as_json()) } else { report.as_text() })?;
        Ok(Status::Fine)
    }

    /// Whether each pass is by channel.
    fn scopes(&self) -> impl Iterator<Item = bool> {
        [false].into_iter().chain(self.per_channel.then_some(true))
    }

    fn count(
        &self,
        device: &Device,
        input: &mut Input,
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
        for per_channel in self.scopes() {
            counts.extend(
                device.reduce_strips(
                    &Histogram::new(bins, range.clone()).with_per_channel(per_channel),
                    input,
                )?,
            );
        }
        Ok((Histogram::new(bins, range).edges().collect(), counts))
    }
}

impl Report {
    fn as_json(&self) -> Value {
        let value =
            |value: f64| if self.format.dtype.is_float() { json!(value) } else { json!(value as i64) };
        let position = |at: Position| json!({"image": at.image, "row": at.row, "column": at.column, "channel": at.channel});
        let object = |(index, stats): (usize, &Stats)| {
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
                "min_position": stats.min_position().map(position),
                "max_position": stats.max_position().map(position),
            });
            if let Some((edges, counts)) = &self.histogram {
                object["histogram"] = json!({"edges": edges, "counts": counts[index]});
            }
            object
        };
        let mut objects: Vec<Value> = self.stats.iter().enumerate().map(object).collect();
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
            let cells = self.stats.iter().enumerate().map(|(index, stats)| cell(index, stats));
            [label.to_owned()].into_iter().chain(cells).collect::<Vec<_>>()
        };
        let heading = |index: usize, _: &Stats| {
            index.checked_sub(1).map_or("all".into(), |channel| format!("channel {channel}"))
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
            row("min at", &|_, stats| position(stats.min_position())),
            row("max at", &|_, stats| position(stats.max_position())),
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
