//! A crop's options and its benchmark.

use std::ops::Range;
use std::sync::Arc;

use super::Crop;
use crate::bench::{Suite, Workload};
use crate::ops::spec::{Built, Command, Declaration, Family, Kind, Options, Parameter, Part, Reach};
use crate::{DType, Result, Shape};

pub(crate) static FAMILY: Family = Family { commands: &[COMMAND], others: &[], workloads };

const COMMAND: Command = Command {
    name: "crop",
    help: "Keep a rectangle of each image",
    examples: &["crop photo.png face.png --size 200x300 --origin 40x120"],
    operations: &[Declaration { name: "crop", parameters: PARAMETERS, build }],
};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("size", Kind::Sizes(1, Shape::MAX_SIDE), "The rectangle's size: N or HxW").required(),
    Parameter::new("origin", Kind::Sizes(0, Shape::MAX_SIDE), "Its first row and column, counted from 0")
        .with_placeholder("YxX")
        .with_default("0"),
];

fn build(options: &Options) -> Result<Built> {
    // A volume keeps all its slices.
    let ([top, left], [height, width]) = (options.in_a_plane("origin")?, options.in_a_plane("size")?);
    let divide = move |_: [usize; 3], [slices, rows, columns]: [Range<usize>; 3]| {
        Ok(Part {
            operation: Arc::new(Crop::new(0..rows.len(), 0..columns.len())),
            inputs: [slices, top + rows.start..top + rows.end, left + columns.start..left + columns.end],
        })
    };
    let crop = Crop::new(top..top + height, left..left + width);
    Ok(Built::new(crop, Reach::Parts(Arc::new(divide)).in_its_channel()))
}

fn workloads() -> Vec<Workload> {
    let frames = Shape::new(1080, 1920, 3).with_batch(32);
    vec![Workload::new(Suite::Headline, "crop-batch", frames, DType::U8, Crop::new(0..1080, 420..1500))]
}
