//! The options of convolutions.

use super::Convolve;
use super::taps::MOST;
use crate::ops::spec::{self, BORDER, CONSTANT};
use crate::ops::spec::{Bound, Built, Command, Declaration, Family, Kind, Options, Parameter, Reach};
use crate::{Border, Error, Result};

pub(crate) static FAMILY: Family =
    Family { commands: &[CONVOLVE, BLUR], others: &[], workloads: super::workloads::workloads };

const CONVOLVE: Command = Command {
    name: "convolve",
    help: "Filter with separable taps: along the rows, down the columns, or both\n\n\
        Taps are used as given, not normalised. Nothing is rounded between the two passes.",
    examples: &[
        "convolve in.png out.png --rows 1/4,1/2,1/4 --columns 1/4,1/2,1/4",
        "convolve in.png edges.tif --rows 1,2,1 --columns -1,0,1 --border mirror",
        "convolve in.npy out.npy --box 5x9",
    ],
    operations: &[
        Declaration {
            name: "convolve",
            parameters: &[ROWS, COLUMNS, CORRELATE, BORDER, CONSTANT, DTYPE],
            build: listed_taps,
        },
        Declaration {
            name: "box",
            parameters: &[SIZE, CORRELATE, BORDER, CONSTANT, DTYPE],
            build: box_filter,
        },
        Declaration { name: "sobel", parameters: &[AXIS, CORRELATE, BORDER, CONSTANT, DTYPE], build: sobel },
    ],
};

const BLUR: Command = Command {
    name: "blur",
    help: "Blur with a Gaussian",
    examples: &[
        "blur photo.png soft.png --sigma 2",
        "blur huge.npy out.npy --sigma 8x2 --border reflect --device cuda --verify",
    ],
    operations: &[Declaration {
        name: "blur",
        parameters: &[SIGMA, RADIUS, BORDER, CONSTANT, DTYPE],
        build: blur,
    }],
};

const ROWS: Parameter = Parameter::new("rows", Kind::Numbers, "Taps along x, such as 1,2,1 or 1/3,1/3,1/3")
    .with_placeholder("TAPS");
const COLUMNS: Parameter = Parameter::new("columns", Kind::Numbers, "Taps along y").with_placeholder("TAPS");
const SIZE: Parameter =
    Parameter::new("size", Kind::Sizes(1, MOST), "The mean over a window of N or HxW pixels")
        .with_flag("box")
        .required();
const AXIS: Parameter =
    Parameter::new("axis", Kind::Choice(|| vec!["x", "y"]), "Sobel's derivative along an axis")
        .with_flag("sobel")
        .with_placeholder("AXIS")
        .required();
const CORRELATE: Parameter = Parameter::new("correlate", Kind::Switch, "Correlate: do not reverse the taps");
const SIGMA: Parameter = Parameter::new(
    "sigma",
    Kind::Sides(Bound::NotNegative),
    "The standard deviation in pixels: S, or HxW for y and x",
)
.with_placeholder("S")
.required();
const RADIUS: Parameter = Parameter::new(
    "radius",
    Kind::Whole(0, MOST / 2),
    "Taps on each side of the centre [default: floor(4 sigma + 0.5)]",
)
.with_placeholder("R");
const DTYPE: Parameter =
    spec::dtype("The result's type [default: the input's; f32 for negative taps on unsigned input]");

fn listed_taps(options: &Options) -> Result<Built> {
    let filter = match (options.optional::<Vec<f64>>("rows")?, options.optional::<Vec<f64>>("columns")?) {
        (Some(rows), Some(columns)) => Convolve::new(rows, columns),
        (Some(rows), None) => Convolve::rows(rows),
        (None, Some(columns)) => Convolve::columns(columns),
        (None, None) => return Err(Error::invalid("rows", "give taps for rows, for columns or for both")),
    };
    finish(filter.with_correlation(options.get("correlate")?), options)
}

/// A box is always placed as a correlation would place it.
fn box_filter(options: &Options) -> Result<Built> {
    let [height, width] = options.get::<[usize; 2]>("size")?;
    finish(Convolve::box_filter(height, width), options)
}

fn sobel(options: &Options) -> Result<Built> {
    let filter = if options.get::<&str>("axis")? == "x" { Convolve::sobel_x() } else { Convolve::sobel_y() };
    finish(filter.with_correlation(options.get("correlate")?), options)
}

fn blur(options: &Options) -> Result<Built> {
    let [sigma_y, sigma_x] = options.get::<[f64; 2]>("sigma")?;
    let mut filter = Convolve::gaussian_xy(sigma_x, sigma_y);
    if let Some(radius) = options.optional("radius")? {
        filter = filter.with_radius(radius);
    }
    finish(filter, options)
}

fn finish(filter: Convolve, options: &Options) -> Result<Built> {
    let (border, constant) = spec::border(options)?;
    let filter = Convolve { border, constant, dtype: options.optional_choice("dtype")?, ..filter };
    let reach = Reach::Around { pixels: filter.reach()?.into(), wraps: border == Border::Wrap };
    Ok(Built::new(filter, reach.in_its_channel()))
}
