//! The options of `resize` and `to_tensor`.

use std::ops::Range;
use std::sync::Arc;

use super::workloads::workloads;
use super::{Resize, ResizeMethod, Size, ToTensor};
use crate::names::Named;
use crate::ops::spec::{
    self, Bound, Built, Command, Declaration, Family, Kind, Options, Parameter, Part, Reach,
};
use crate::{Error, Operation, Result, Shape};

pub(crate) static FAMILY: Family = Family { commands: &[RESIZE, TO_TENSOR], others: &[], workloads };

const RESIZE: Command = Command {
    name: "resize",
    help: "Give each image another size\n\n\
        nearest, linear, cubic and lanczos are Pillow's, and area is the exact mean over each pixel's footprint. \
        A calibrated file's spacing changes to match.",
    examples: &[
        "resize photo.jpg small.png --size 480x640 --method lanczos",
        "resize scan.tif half.tif --scale 0.5 --method area",
    ],
    operations: &[Declaration { name: "resize", parameters: RESIZE_PARAMETERS, build: build_resize }],
};

const TO_TENSOR: Command = Command {
    name: "to-tensor",
    help: "Resize, normalise and put the channels first, for a neural network\n\n\
        The result is (linear resize - mean) / std, with nothing rounded between. In a .npy file it is CHW or NCHW.",
    examples: &["to-tensor photo.jpg input.npy --size 224 --mean 123.7,116.3,103.5 --std 58.4,57.1,57.4"],
    operations: &[Declaration { name: "to_tensor", parameters: TENSOR_PARAMETERS, build: build_tensor }],
};

const SIZE: Parameter =
    Parameter::new("size", Kind::Sizes(1, Shape::MAX_SIDE), "The result's size: N for a square, or HxW");

const RESIZE_PARAMETERS: &[Parameter] = &[
    SIZE,
    Parameter::new("scale", Kind::Number(Bound::Positive), "Or the factor that both sides are multiplied by"),
    Parameter::new("method", Kind::Choice(ResizeMethod::names), "How a pixel follows from the input's")
        .with_default("linear"),
];

const TENSOR_PARAMETERS: &[Parameter] = &[
    SIZE.required(),
    Parameter::new(
        "mean",
        Kind::Numbers,
        "What is subtracted, in the input's units: one number, or one a channel",
    )
    .with_default("0"),
    Parameter::new("std", Kind::Numbers, "What that is divided by, in the same way").with_default("1"),
    spec::dtype("The result's type: f16, f32 or f64").with_default("f32"),
];

fn build_resize(options: &Options) -> Result<Built> {
    let size = match (options.optional::<spec::Value>("size")?, options.optional("scale")?) {
        (Some(_), None) => Size::Pixels(options.in_a_plane("size")?),
        (None, Some(scale)) => Size::Scale(scale),
        (Some(_), Some(_)) => {
            return Err(Error::invalid("scale", "cannot go with a size; give one of the two"));
        }
        (None, None) => return Err(Error::invalid("size", "must be given, or else a scale")),
    };
    let method = options.choice("method")?;
    let reach = in_parts(size.clone(), method, move |size| Resize { size, method });
    Ok(Built::new(Resize { size, method }, reach.in_its_channel()))
}

fn build_tensor(options: &Options) -> Result<Built> {
    let [height, width] = options.in_a_plane("size")?;
    let tensor = ToTensor::new(height, width)
        .with_mean(options.get::<Vec<f64>>("mean")?)
        .with_std(options.get::<Vec<f64>>("std")?)
        .with_dtype(options.choice("dtype")?);
    tensor.check()?;
    let whole = tensor.clone();
    let reach =
        in_parts(tensor.size.clone(), ResizeMethod::Linear, move |size| ToTensor { size, ..whole.clone() });
    Ok(Built::new(tensor, reach.into_planes()))
}

/// A volume keeps all its slices.
fn in_parts<T: Operation + 'static>(
    size: Size,
    method: ResizeMethod,
    with_size: impl Fn(Size) -> T + Send + Sync + 'static,
) -> Reach {
    Reach::Parts(Arc::new(move |[_, height, width], [slices, rows, columns]: [Range<usize>; 3]| {
        let (part, [rows, columns]) = size.part(method, [height, width], [rows, columns])?;
        Ok(Part { operation: Arc::new(with_size(part)), inputs: [slices, rows, columns] })
    }))
}
