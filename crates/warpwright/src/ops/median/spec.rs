//! The median's options.

use super::{LONGEST_SIDE, Median};
use crate::ops::spec::{self, BORDER, CONSTANT};
use crate::ops::spec::{Built, Command, Declaration, Family, Kind, Options, Parameter, Reach};
use crate::{Border, Result, Volumes};

pub(crate) static FAMILY: Family =
    Family { commands: &[COMMAND], others: &[], workloads: super::workloads::workloads };

const COMMAND: Command = Command {
    name: "median",
    help: "Take the middle value of each window\n\nSizes are odd, and NaN propagates.",
    examples: &["median noisy.png clean.png --size 5", "median stack.tif clean.tif --size 3 --layout zyx"],
    operations: &[Declaration { name: "median", parameters: &[SIZE, BORDER, CONSTANT], build }],
};

const SIZE: Parameter =
    Parameter::new("size", Kind::OddSizes(LONGEST_SIDE), "The window's size: N, HxW or ZxHxW").required();

fn build(options: &Options) -> Result<Built> {
    let (border, constant) = spec::border(options)?;
    let volumes = options.volumes().unwrap_or(Volumes::ONE);
    let median = Median { size: options.extent("size")?, border, constant, volumes };
    let reach = Reach::Around { pixels: median.radii()?, wraps: border == Border::Wrap };
    Ok(Built::new(median, reach.in_its_channel()))
}
