use warpwright::{Border, Convolve, DType};

use crate::files::Files;
use crate::outcome::{Failure, Outcome};
use crate::values::{self, Numbers};

/// Filter with separable taps: along the rows, down the columns, or both
///
/// Taps are used as given, not normalised. Nothing is rounded between the two passes.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpwright convolve in.png out.png --rows 1/4,1/2,1/4 --columns 1/4,1/2,1/4
  warpwright convolve in.png edges.tif --rows 1,2,1 --columns -1,0,1 --border mirror
  warpwright convolve in.npy out.npy --box 5x9")]
pub struct Arguments {
    #[command(flatten)]
    step: Step,
    #[command(flatten)]
    files: Files,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("filter").args(["rows", "columns", "box_size", "sobel"]).multiple(true).required(true))]
pub struct Step {
    /// Taps along x, such as 1,2,1 or 1/3,1/3,1/3
    #[arg(long, value_name = "TAPS", allow_hyphen_values = true)]
    rows: Option<Numbers>,
    /// Taps along y
    #[arg(long, value_name = "TAPS", allow_hyphen_values = true)]
    columns: Option<Numbers>,
    /// The mean over a window of N or HxW pixels
    #[arg(long = "box", value_name = "SIZE", value_parser = values::sides::<usize>, conflicts_with_all = ["rows", "columns", "sobel"])]
    box_size: Option<[usize; 2]>,
    /// Sobel's derivative along an axis
    #[arg(long, value_name = "AXIS", conflicts_with_all = ["rows", "columns"])]
    sobel: Option<Axis>,
    /// Correlate: do not reverse the taps
    #[arg(long)]
    correlate: bool,
    #[command(flatten)]
    filter: FilterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Axis {
    X,
    Y,
}

/// What all convolutions share.
#[derive(clap::Args)]
pub struct FilterFlags {
    /// What lies beyond the image's edges
    #[arg(long, value_name = "NAME", default_value = "replicate", value_parser = values::choice(Border::ALL, Border::name))]
    border: Border,
    /// The value of the constant border [default: 0]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    constant: Option<f64>,
    /// The result's type [default: the input's; f32 for negative taps on unsigned input]
    #[arg(long, value_name = "TYPE", value_parser = values::choice(DType::ALL, DType::name))]
    dtype: Option<DType>,
}

impl FilterFlags {
    pub fn apply(&self, filter: Convolve) -> Outcome<Convolve> {
        if self.constant.is_some() && self.border != Border::Constant {
            return Err(Failure::bad_input("--constant needs --border constant"));
        }
        let filter = filter.with_border(self.border).with_constant(self.constant.unwrap_or(0.0));
        Ok(self.dtype.into_iter().fold(filter, Convolve::with_dtype))
    }
}

impl Step {
    pub fn operation(&self) -> Outcome<Convolve> {
        let filter = match (self.rows.clone(), self.columns.clone(), self.box_size, self.sobel) {
            (Some(rows), Some(columns), ..) => Convolve::new(rows.0, columns.0),
            (Some(rows), ..) => Convolve::rows(rows.0),
            (_, Some(columns), ..) => Convolve::columns(columns.0),
            (_, _, Some([height, width]), _) => Convolve::box_filter(height, width),
            (.., Some(Axis::X)) => Convolve::sobel_x(),
            _ => Convolve::sobel_y(),
        };
        self.filter.apply(if self.correlate { filter.with_correlation(true) } else { filter })
    }
}

impl Arguments {
    pub fn run(self) -> Outcome {
        self.files.transform(|_| self.step.operation())
    }
}
