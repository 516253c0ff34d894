//! Pooling's options.

use std::ops::Range;
use std::sync::Arc;

use super::axis::LARGEST_OPTION;
use super::{Pool, PoolOp};
use crate::names::Named;
use crate::ops::spec::{Built, Command, Declaration, Family, Kind, Options, Parameter, Part, Reach, Value};
use crate::{Result, Shape, Volumes};

pub(crate) static FAMILY: Family =
    Family { commands: &[COMMAND], others: &[], workloads: super::workloads::workloads };

const COMMAND: Command = Command {
    name: "pool",
    help: "Take the maximum, minimum or mean of each window\n\n\
        Sizes are N, HxW, or in a volume ZxHxW. Padding is never a value, and NaN propagates.",
    examples: &[
        "pool photo.png half.png --window 2 --op mean",
        "pool features.npy out.npy --window 3 --stride 2 --padding 1 --layout chw",
        "pool stack.tif binned.tif --window 1x2x2 --op mean --layout zyx",
    ],
    operations: &[Declaration { name: "pool", parameters: PARAMETERS, build }],
};

const STEPS: Kind = Kind::Sizes(1, LARGEST_OPTION);

const PARAMETERS: &[Parameter] = &[
    Parameter::new("window", STEPS, "The window's size").required(),
    Parameter::new("op", Kind::Choice(PoolOp::names), "What to take of each window").with_default("max"),
    Parameter::new("stride", STEPS, "The step from one window to the next [default: the window's size]"),
    Parameter::new("padding", Kind::Sizes(0, LARGEST_OPTION), "How far the windows reach beyond each edge")
        .with_default("0"),
    Parameter::new("dilation", STEPS, "The step between the pixels of a window").with_default("1"),
    Parameter::new("ceil", Kind::Switch, "Keep a last window that is only partly inside"),
    Parameter::new(
        "indices",
        Kind::Switch,
        "Write where each extreme lies, as row × width + column, instead of its value",
    ),
];

fn build(options: &Options) -> Result<Built> {
    let stride = if options.optional::<Value>("stride")?.is_some() { "stride" } else { "window" };
    let volumes = options.volumes().unwrap_or(Volumes::ONE);
    let pool = Pool::new(options.choice("op")?, options.extent("window")?)
        .with_stride(options.extent(stride)?)
        .with_padding(options.extent("padding")?)
        .with_dilation(options.extent("dilation")?)
        .with_ceil(options.get("ceil")?)
        .with_indices(options.get("indices")?)
        .with_volumes(volumes);
    let whole = pool.clone();
    let divide = move |[depth, height, width]: [usize; 3], [slices, rows, columns]: [Range<usize>; 3]| {
        let shape = Shape::new(height, width, 1).with_batch(depth * volumes.count());
        let (part, slices) = whole.part(shape, rows, columns)?.narrowed_in_depth(slices)?;
        Ok(Part { inputs: [slices, part.rows(), part.columns()], operation: Arc::new(part) })
    };
    Ok(Built::new(pool, Reach::Parts(Arc::new(divide)).in_its_channel()))
}
