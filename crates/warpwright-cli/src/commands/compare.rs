use std::path::PathBuf;

use serde_json::{Value, json};
use warpwright::compare::{Alignment, Comparison, Difference, Direction, PixelRun, RunEnd, Tolerance};
use warpwright::{Shape, StripSource};

use crate::console::{self, number};
use crate::files::{ReadFlags, commit};
use crate::outcome::{Failure, Outcome, Status};
use crate::picture;
use crate::views::{self, Planes};

/// Show where two results differ: how much, in which runs, and at which block edges
///
/// The files may differ in type and format, but not in size. The exit status is 1 if any value differs.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpwright compare cpu.npy gpu.npy --map where.png
  warpwright compare ours.tif theirs.npy --tolerance 1e-5")]
pub struct Arguments {
    /// The result to trust
    a: PathBuf,
    /// The result to judge
    b: PathBuf,
    /// Let differences up to this size pass
    #[arg(long, visible_alias = "atol", value_name = "SIZE", default_value_t = 0.0)]
    tolerance: f64,
    /// Let them be larger by this share of the value in A
    #[arg(long, visible_alias = "rtol", value_name = "SHARE", default_value_t = 0.0)]
    relative_tolerance: f64,
    /// Draw where they differ
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadFlags,
}

const RUNS_SHOWN: usize = 5;

impl Arguments {
    pub fn run(self) -> Outcome {
        let tolerance = Tolerance::new(self.tolerance, self.relative_tolerance)?;
        self.map.as_deref().map(picture::check_output).transpose()?;
        let (mut a, mut b) = (self.read.open(&self.a)?, self.read.open(&self.b)?);
        let (shape, other) = (a.format().shape, b.format().shape);
        if shape != other {
            let (a, b) = (self.a.display(), self.b.display());
            return Err(Failure::bad_input(format!(
                "{a} is {shape} and {b} is {other}; only equal sizes can be compared"
            )));
        }
        let order = match views::same_order(&a.stack(), &b.stack()) {
            Some(order) => {
                console::note("the stacks have their axes in different orders; images count as in A");
                order
            }
            None => (0..shape.batch).collect(),
        };
        let found = Comparison::of_strips(&mut a, &mut Planes::new(&mut b, &order), tolerance)?;
        commit(self.map.map(|path| picture::differences(&found, shape).save(&path)).transpose()?)?;
        console::print(if self.json { format!("{:#}", as_json(&found)) } else { as_text(&found, shape) })?;
        Ok(if found.differing == 0 { Status::Fine } else { Status::Finding })
    }
}

fn as_text(found: &Comparison, shape: Shape) -> String {
    let Some(first) = found.first else {
        return match found.largest_tolerated {
            0.0 => format!("All {} values are equal.", found.values),
            most => {
                format!("All {} values agree; the largest difference is {}.", found.values, number(most, 4))
            }
        };
    };
    let percent = number(100.0 * found.differing as f64 / found.values as f64, 3);
    let mut lines = vec![format!("{} of {} values differ ({percent}%).", found.differing, found.values)];
    let mut line = |label: &str, text: String| lines.push(format!("  {label:<9} {text}"));
    let pixel = |image: usize, row: usize| {
        if shape.batch > 1 { format!("image {image}, row {row}") } else { format!("row {row}") }
    };
    let value = |Difference { image, row, column, channel, a, b, .. }| {
        let channel = if shape.channels > 1 { format!(", channel {channel}") } else { String::new() };
        format!(
            "{}, column {column}{channel}: {} in A, {} in B",
            pixel(image, row),
            number(a, 17),
            number(b, 17)
        )
    };

    let signs = found.signs;
    line(
        "sign",
        format!("B is higher in {}, lower in {}; one is NaN in {}", signs.higher, signs.lower, signs.nan),
    );
    line("first", value(first));
    if let Some(largest) = found.largest {
        line("largest", format!("{} at {}", number((largest.a - largest.b).abs(), 4), value(largest)));
        line("mean size", number(found.mean_size, 4));
    }
    if (2..=16).contains(&shape.channels) {
        line("channels", found.by_channel.iter().map(u64::to_string).collect::<Vec<_>>().join(", "));
    }
    line("runs", describe_runs(found));
    for &PixelRun { image, row, column, length, .. } in found.first_runs.iter().take(RUNS_SHOWN) {
        line("", format!("{}, columns {column} to {}", pixel(image, row), column + length - 1));
    }
    line(
        "rows",
        format!(
            "{} of {} hold differences, {} from end to end",
            found.rows,
            shape.batch * shape.height,
            found.whole_rows
        ),
    );
    if found.border_reach <= shape.height.min(shape.width) / 4 {
        line("border", format!("all lie within {} px of the image's border", found.border_reach));
    }
    found.alignments.iter().for_each(|alignment| line("blocks", describe_alignment(alignment)));
    if found.alignments.is_empty() {
        line("blocks", "the runs line up with no block size".into());
    }
    lines.join("\n")
}

fn describe_runs(found: &Comparison) -> String {
    let lengths = &found.run_lengths;
    match (lengths.keys().min(), lengths.keys().max(), lengths.iter().max_by_key(|(_, count)| **count)) {
        (Some(shortest), Some(longest), Some((commonest, _))) if shortest < longest => {
            format!("{} along rows, {shortest} to {longest} px long, most often {commonest}", found.runs)
        }
        (length, ..) => format!("{} along rows, {} px long", found.runs, length.unwrap_or(&0)),
    }
}

fn describe_alignment(alignment: &Alignment) -> String {
    let (runs, unit) = match alignment.direction {
        Direction::Rows => ("bands of rows", "rows"),
        Direction::Columns => ("runs", "columns"),
        _ => ("runs", "pixels in memory order"),
    };
    let place = if alignment.reach == 0 { "at".into() } else { format!("within {} px of", alignment.reach) };
    let (percent, verb, block) = (100.0 * alignment.share, end_name(alignment.end), alignment.block);
    format!("{percent:.0}% of the {runs} {verb} {place} a multiple of {block} {unit}")
}

fn end_name(end: RunEnd) -> &'static str {
    match end {
        RunEnd::Start => "start",
        RunEnd::End => "end",
        RunEnd::Both => "start and end",
    }
}

fn as_json(found: &Comparison) -> Value {
    let value = |Difference { image, row, column, channel, a, b, .. }| json!({"image": image, "row": row, "column": column, "channel": channel, "a": a, "b": b});
    let run = |run: &PixelRun| json!({"image": run.image, "row": run.row, "column": run.column, "length": run.length});
    let alignment = |found: &Alignment| {
        let direction = format!("{:?}", found.direction).to_lowercase();
        json!({"direction": direction, "block": found.block, "end": end_name(found.end), "reach": found.reach, "share": found.share})
    };
    json!({
        "values": found.values,
        "differing": found.differing,
        "higher": found.signs.higher,
        "lower": found.signs.lower,
        "nan": found.signs.nan,
        "by_channel": found.by_channel,
        "first": found.first.map(value),
        "largest": found.largest.map(value),
        "mean_size": found.mean_size,
        "largest_tolerated": found.largest_tolerated,
        "runs": found.runs,
        "run_lengths": found.run_lengths,
        "first_runs": found.first_runs.iter().take(100).map(run).collect::<Value>(),
        "rows": found.rows,
        "whole_rows": found.whole_rows,
        "border_reach": found.border_reach,
        "alignments": found.alignments.iter().map(alignment).collect::<Value>(),
    })
}
