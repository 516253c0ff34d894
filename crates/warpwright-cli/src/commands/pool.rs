use warpwright::{Pool, PoolOp};

use crate::files::Files;
use crate::outcome::Outcome;
use crate::values;

/// Take the maximum, minimum or mean of each window
///
/// Sizes are N or HxW. Padding is never a value, and NaN propagates.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpwright pool photo.png half.png --window 2 --op mean
  warpwright pool features.npy out.npy --window 3 --stride 2 --padding 1 --layout chw")]
pub struct Arguments {
    #[command(flatten)]
    step: Step,
    #[command(flatten)]
    files: Files,
}

#[derive(clap::Args)]
pub struct Step {
    /// The window's size
    #[arg(long, value_name = "SIZE", value_parser = values::sides::<usize>)]
    window: [usize; 2],
    /// What to take of each window
    #[arg(long, default_value = "max", value_parser = values::choice(PoolOp::ALL, PoolOp::name))]
    op: PoolOp,
    /// The step from one window to the next [default: the window's size]
    #[arg(long, value_name = "SIZE", value_parser = values::sides::<usize>)]
    stride: Option<[usize; 2]>,
    /// How far the windows reach beyond each edge
    #[arg(long, value_name = "SIZE", default_value = "0", value_parser = values::sides::<usize>)]
    padding: [usize; 2],
    /// The step between the pixels of a window
    #[arg(long, value_name = "SIZE", default_value = "1", value_parser = values::sides::<usize>)]
    dilation: [usize; 2],
    /// Keep a last window that is only partly inside
    #[arg(long)]
    ceil: bool,
    /// Write where each extreme lies, as row × width + column, instead of its value
    #[arg(long)]
    indices: bool,
}

impl Step {
    pub fn operation(&self) -> Pool {
        Pool::new(self.op, self.window)
            .with_stride(self.stride.unwrap_or(self.window))
            .with_padding(self.padding)
            .with_dilation(self.dilation)
            .with_ceil(self.ceil)
            .with_indices(self.indices)
    }
}

impl Arguments {
    pub fn run(self) -> Outcome {
        self.files.transform(|_| Ok(self.step.operation()))
    }
}
