//! The options of morphology.

use super::{LONGEST_SIDE, Morph, MorphOp, MorphShape};
use crate::names::Named;
use crate::ops::spec::{Built, Command, Declaration, Family, Kind, Options, Parameter, Reach};
use crate::{Result, Volumes};

pub(crate) static FAMILY: Family =
    Family { commands: &[COMMAND], others: &[], workloads: super::workloads::workloads };

const COMMAND: Command = Command {
    name: "morph",
    help: "Erode, dilate, open or close, or subtract the background\n\n\
        Sizes are odd. Pixels outside the image are no values, and NaN propagates.",
    examples: &[
        "morph mask.png grown.png --op dilate --size 5",
        "morph cells.tif spots.tif --op tophat --size 51 --shape disk",
    ],
    operations: &[Declaration { name: "morph", parameters: PARAMETERS, build }],
};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("op", Kind::Choice(MorphOp::names), "What to do; tophat subtracts the opening").required(),
    Parameter::new("size", Kind::OddSizes(LONGEST_SIDE), "The window's size: N, HxW or ZxHxW").required(),
    Parameter::new(
        "shape",
        Kind::Choice(MorphShape::names),
        "The window's shape; in a volume, a disk is a ball",
    )
    .with_default("box"),
];

fn build(options: &Options) -> Result<Built> {
    let morph = Morph::new(options.choice("op")?, options.extent("size")?)
        .with_shape(options.choice("shape")?)
        .with_volumes(options.volumes().unwrap_or(Volumes::ONE));
    let pixels = morph.radii()?.map(|radius| radius * morph.op.maxima().len());
    Ok(Built::new(morph, Reach::Around { pixels, wraps: false }.in_its_channel()))
}
