//! Pooling's options.

use std::ops::Range;
use std::sync::Arc;

use super::axis::LARGEST_OPTION;
use super::{Pool, PoolOp};
use crate::names::Named;
use crate::ops::spec::{Built, Command, Declaration, Family, Kind, Options, Parameter, Part, Reach};
use crate::{Result, Shape};

pub(crate) static FAMILY: Family =
    Family { commands: &[COMMAND], others: &[], workloads: super::workloads::workloads };

const COMMAND: Command = Command {
    name: "pool",
    help: "Take the maximum, minimum or mean of each window\n\n\
        Sizes are N or HxW. Padding is never a value, and NaN propagates.",
    examples: &[
        "pool photo.png half.png --window 2 --op mean",
        "pool features.npy out.npy --window 3 --stride 2 --padding 1 --layout chw",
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
    let window: [usize; 2] = options.get("window")?;
    let pool = Pool::new(options.choice("op")?, window)
        .with_stride(options.optional("stride")?.unwrap_or(window))
        .with_padding(options.get::<[usize; 2]>("padding")?)
        .with_dilation(options.get::<[usize; 2]>("dilation")?)
        .with_ceil(options.get("ceil")?)
        .with_indices(options.get("indices")?);
    let whole = pool.clone();
    let divide = move |shape: Shape, [rows, columns]: [Range<usize>; 2]| {
        let part = whole.part(shape, rows, columns)?;
        Ok(Part { inputs: [part.rows(), part.columns()], operation: Arc::new(part) })
    };
    Ok(Built::new(pool, Reach::Parts(Arc::new(divide)).in_its_channel()))
}
