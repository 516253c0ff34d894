//! The options of colour conversions.

use super::sampling::Sampling;
use super::{Color, ColorSpace};
use crate::names::Named;
use crate::ops::spec::{self, Built, Command, Declaration, Family, Kind, Options, Parameter, Reach};
use crate::{Error, Format, Result};

pub(crate) static FAMILY: Family =
    Family { commands: &[COMMAND], others: &[], workloads: super::workloads::workloads };

const COMMAND: Command = Command {
    name: "color",
    help: "Convert between colour spaces, or apply a matrix or look-up tables",
    examples: &[
        "color photo.jpg gray.png --to gray",
        "color photo.png lab.tif --to lab --dtype f32",
        "color frame.npy rgb.png --from nv12 --to rgb",
        "color raw.tif rgb.tif --from bayer_rggb --to rgb",
        "color photo.png negative.png --matrix -1,0,0,255,0,-1,0,255,0,0,-1,255",
    ],
    operations: &[
        Declaration { name: "color", parameters: &[SOURCE, TARGET, DTYPE], build: spaces },
        Declaration { name: "color_matrix", parameters: &[MATRIX, DTYPE], build: matrix },
        Declaration { name: "color_tables", parameters: &[TABLES, DTYPE], build: tables },
    ],
};

const SPACE: Kind = Kind::Choice(ColorSpace::names);
const SOURCE: Parameter =
    Parameter::new("source", SPACE, "The input's space [default: rgb; gray for one channel, rgba for four]")
        .with_flag("from")
        .with_placeholder("SPACE")
        .with_default_of_input(usual_space);
const TARGET: Parameter = Parameter::new("target", SPACE, "The result's space")
    .with_flag("to")
    .with_placeholder("SPACE")
    .required();
const MATRIX: Parameter = Parameter::new(
    "matrix",
    Kind::Numbers,
    "Twelve numbers: for each result channel, three weights and an offset",
)
.required();
const TABLES: Parameter = Parameter::new(
    "tables",
    Kind::Tables,
    "Look-up tables as .npy or text: one for all channels, or a row or column for each",
)
.required();
const DTYPE: Parameter = spec::dtype("The result's type [default: the input's]");

fn usual_space(input: Format) -> &'static str {
    match input.shape.channels {
        1 => "gray",
        4 => "rgba",
        _ => "rgb",
    }
}

fn spaces(options: &Options) -> Result<Built> {
    finish(Color::new(options.choice("source")?, options.choice("target")?), options)
}

fn matrix(options: &Options) -> Result<Built> {
    let numbers: Vec<f64> = options.get("matrix")?;
    match numbers.as_chunks() {
        (&[first, second, third], []) => finish(Color::matrix([first, second, third]), options),
        _ => Err(Error::invalid("matrix", format!("must have twelve numbers, not {}", numbers.len()))),
    }
}

fn tables(options: &Options) -> Result<Built> {
    finish(Color::tables(options.get::<Vec<Vec<f32>>>("tables")?), options)
}

fn finish(color: Color, options: &Options) -> Result<Built> {
    let reach = match color.sampling() {
        Sampling::Full => Reach::PIXEL,
        sampling if sampling.has_chroma_below() => Reach::Whole,
        Sampling::Yuv(_) => Reach::InPairs { pixels: 0 },
        // A pixel at an edge repeats its neighbour, which reaches one further.
        Sampling::Bayer(_) => Reach::InPairs { pixels: 2 },
    };
    Ok(Built::new(Color { dtype: options.optional_choice("dtype")?, ..color }, reach.in_all_channels()))
}
