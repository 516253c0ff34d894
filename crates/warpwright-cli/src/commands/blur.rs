use warpwright::Convolve;

use super::convolve::FilterFlags;
use crate::files::Files;
use crate::outcome::Outcome;
use crate::values;

/// Blur with a Gaussian
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpwright blur photo.png soft.png --sigma 2
  warpwright blur huge.npy out.npy --sigma 8x2 --border reflect --device cuda --verify")]
pub struct Arguments {
    #[command(flatten)]
    step: Step,
    #[command(flatten)]
    files: Files,
}

#[derive(clap::Args)]
pub struct Step {
    /// The standard deviation in pixels: S, or HxW for y and x
    #[arg(long, value_name = "S", value_parser = values::sides::<f64>, allow_negative_numbers = true)]
    sigma: [f64; 2],
    /// Taps on each side of the centre [default: floor(4 sigma + 0.5)]
    #[arg(long, value_name = "R")]
    radius: Option<usize>,
    #[command(flatten)]
    filter: FilterFlags,
}

impl Step {
    pub fn operation(&self) -> Outcome<Convolve> {
        let [sigma_y, sigma_x] = self.sigma;
        self.filter.apply(
            self.radius.into_iter().fold(Convolve::gaussian_xy(sigma_x, sigma_y), Convolve::with_radius),
        )
    }
}

impl Arguments {
    pub fn run(self) -> Outcome {
        self.files.transform(|_| self.step.operation())
    }
}
