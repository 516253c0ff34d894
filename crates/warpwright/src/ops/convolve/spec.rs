//! The options of convolutions.

use super::taps::{MOST, Taps};
use super::{BlurMethod, Convolve};
use crate::names::Named;
use crate::ops::spec::{self, BORDER, CONSTANT};
use crate::ops::spec::{Array, Bound, Built, Command, Declaration, Family, Kind, Options, Parameter, Reach};
use crate::{Border, Error, Extent, Result, Volumes};

pub(crate) static FAMILY: Family =
    Family { commands: &[CONVOLVE, BLUR], others: &[], workloads: super::workloads::workloads };

const CONVOLVE: Command = Command {
    name: "convolve",
    help: "Filter with a kernel, or with taps along the rows, down the columns and through a volume's slices\n\n\
        Weights are used as given, not normalised. Nothing is rounded between the passes.",
    examples: &[
        "convolve in.png out.png --rows 1/4,1/2,1/4 --columns 1/4,1/2,1/4",
        "convolve in.png edges.tif --rows 1,2,1 --columns -1,0,1 --border mirror",
        "convolve in.npy out.npy --box 5x9",
        "convolve in.png sharp.png --kernel sharpen.txt --dtype u8",
    ],
    operations: &[
        Declaration {
            name: "convolve",
            parameters: &[ROWS, COLUMNS, SLICES, KERNEL, CORRELATE, BORDER, CONSTANT, DTYPE],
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
        "blur scan.tif background.tif --sigma 100 --method fast",
        "blur stack.tif soft.tif --sigma 0.5um --layout zyx",
    ],
    operations: &[Declaration {
        name: "blur",
        parameters: &[SIGMA, RADIUS, METHOD, BORDER, CONSTANT, DTYPE],
        build: blur,
    }],
};

const ROWS: Parameter = Parameter::new("rows", Kind::Numbers, "Taps along x, such as 1,2,1 or 1/3,1/3,1/3")
    .with_placeholder("TAPS");
const COLUMNS: Parameter = Parameter::new("columns", Kind::Numbers, "Taps along y").with_placeholder("TAPS");
const SLICES: Parameter =
    Parameter::new("slices", Kind::Numbers, "Taps along z, in a volume").with_placeholder("TAPS");
const KERNEL: Parameter =
    Parameter::new("kernel", Kind::Array, "Any 2-D or 3-D kernel, from a .npy, TIFF or text file");
const SIZE: Parameter =
    Parameter::new("size", Kind::Sizes(1, MOST), "The mean over a window of N, HxW or ZxHxW pixels")
        .with_flag("box")
        .required();
const AXIS: Parameter =
    Parameter::new("axis", Kind::Choice(|| vec!["x", "y", "z"]), "Sobel's derivative along an axis")
        .with_flag("sobel")
        .with_placeholder("AXIS")
        .required();
const CORRELATE: Parameter = Parameter::new("correlate", Kind::Switch, "Correlate: do not reverse the taps");
const SIGMA: Parameter = Parameter::new(
    "sigma",
    Kind::Sides(Bound::NotNegative),
    "The standard deviation in pixels: S, HxW for y and x, or ZxHxW",
)
.with_placeholder("S")
.required();
const RADIUS: Parameter = Parameter::new(
    "radius",
    Kind::Whole(0, MOST / 2),
    "Taps on each side of the centre [default: floor(4 sigma + 0.5)]",
)
.with_placeholder("R");
const METHOD: Parameter = Parameter::new(
    "method",
    Kind::Choice(BlurMethod::names),
    "fast is within 5e-4 of the range of exact, at a cost that does not grow with sigma",
)
.with_default("exact");
const DTYPE: Parameter =
    spec::dtype("The result's type [default: the input's; f32 for negative taps on unsigned input]");

fn listed_taps(options: &Options) -> Result<Built> {
    let taps = |name| options.optional::<Vec<f64>>(name);
    let (rows, columns, slices) = (taps("rows")?, taps("columns")?, taps("slices")?);
    let has_taps = rows.is_some() || columns.is_some() || slices.is_some();
    match options.optional("kernel")? {
        Some(_) if has_taps => {
            return Err(Error::invalid(
                "kernel",
                "does not go with rows, columns or slices; give one or the other",
            ));
        }
        Some(kernel) => return general_kernel(kernel, options),
        None if !has_taps => {
            return Err(Error::invalid("rows", "give taps for rows, for columns or for both, or a kernel"));
        }
        None => {}
    }
    if slices.is_some() && options.volumes().is_none() {
        return Err(Error::invalid("slices", "need the layout zyx or zyxc"));
    }
    let [rows, columns, slices] = [rows, columns, slices].map(|taps| taps.unwrap_or_else(|| vec![1.0]));
    let filter = Convolve::new(rows, columns).with_slices(slices);
    finish(filter.with_correlation(options.get("correlate")?), options)
}

/// In a volume, a kernel of two axes takes each slice alone.
fn general_kernel(Array { shape, values }: Array, options: &Options) -> Result<Built> {
    let sides = match (&shape[..], options.volumes()) {
        (&[height, width] | &[1, height, width], _) => [1, height, width],
        (&[depth, height, width], Some(_)) => [depth, height, width],
        ([_, _, _], None) => {
            return Err(Error::invalid("kernel", "has three axes, which need the layout zyx or zyxc"));
        }
        ([_], _) => {
            return Err(Error::invalid("kernel", "has one axis; give such taps as rows, columns or slices"));
        }
        _ => return Err(Error::invalid("kernel", format!("must have 2 or 3 axes, not {}", shape.len()))),
    };
    finish(Convolve::kernel(sides, values).with_correlation(options.get("correlate")?), options)
}

/// A box is always placed as a correlation would place it.
fn box_filter(options: &Options) -> Result<Built> {
    let Extent { depth, sides: [height, width] } = options.extent("size")?;
    let slices = Taps::uniform(depth.unwrap_or(1));
    finish(Convolve { slices, ..Convolve::box_filter(height, width) }, options)
}

/// It smooths along every other axis, as SciPy's does.
fn sobel(options: &Options) -> Result<Built> {
    let axis: &str = options.get("axis")?;
    let taps = |along| if along == axis { [1.0, 0.0, -1.0] } else { [1.0, 2.0, 1.0] };
    let filter = Convolve::new(taps("x"), taps("y"));
    let filter = match options.volumes() {
        Some(_) => filter.with_slices(taps("z")),
        None if axis == "z" => {
            return Err(Error::invalid("axis", "z needs the layout zyx or zyxc; use x or y"));
        }
        None => filter,
    };
    finish(filter.with_correlation(options.get("correlate")?), options)
}

fn blur(options: &Options) -> Result<Built> {
    let (sigma_z, [sigma_y, sigma_x]) = options.sides("sigma")?;
    let mut filter = Convolve::gaussian_xyz(sigma_x, sigma_y, sigma_z.unwrap_or(0.0));
    if let Some(radius) = options.optional("radius")? {
        filter = filter.with_radius(radius);
    }
    finish(filter.with_method(options.choice("method")?), options)
}

fn finish(filter: Convolve, options: &Options) -> Result<Built> {
    let (border, constant) = spec::border(options)?;
    let (dtype, volumes) = (options.optional_choice("dtype")?, options.volumes().unwrap_or(Volumes::ONE));
    let filter = Convolve { border, constant, dtype, volumes, ..filter };
    let (pixels, wraps) = (filter.reach_in_a_volume()?, border == Border::Wrap);
    let reach = match filter.grid_steps()? {
        [1, 1, 1] => Reach::Around { pixels, wraps },
        steps => Reach::OnGrid { pixels, wraps, steps },
    };
    Ok(Built::new(filter, reach.in_its_channel()))
}
