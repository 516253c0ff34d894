//! A projection's options and its benchmarks.

use super::{Project, ProjectOp};
use crate::bench::{Suite, Workload};
use crate::names::Named;
use crate::ops::spec::{self, Built, Command, Declaration, Family, Kind, Options, Parameter, Reach};
use crate::{DType, Result, Shape, Volumes};

pub(crate) static FAMILY: Family = Family { commands: &[COMMAND], others: &[], workloads };

const COMMAND: Command = Command {
    name: "project",
    help: "Take the maximum, minimum, mean or sum along z\n\n\
        z is a TIFF's Z axis, or else its pages, and an array's third axis from the end. NaN propagates.",
    examples: &[
        "project cells.tif brightest.tif --op max",
        "project volume.npy slabs.npy --op mean --depth 4",
    ],
    operations: &[Declaration { name: "project", parameters: PARAMETERS, build }],
};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("op", Kind::Choice(ProjectOp::names), "What to take along z").with_default("max"),
    Parameter::new(
        "depth",
        Kind::Whole(1, Shape::MAX_SIDE),
        "Planes that make one of the result [default: all]",
    ),
    spec::dtype(
        "The result's type [default: the input's for max and min, and one that holds a mean or a sum]",
    ),
];

fn build(options: &Options) -> Result<Built> {
    let project = Project {
        op: options.choice("op")?,
        depth: options.optional("depth")?,
        volumes: options.volumes().map_or(1, Volumes::count),
        dtype: options.optional_choice("dtype")?,
    };
    Ok(Built::new(project, Reach::Depth.in_its_channel()))
}

fn workloads() -> Vec<Workload> {
    let volume = Shape::new(1024, 1024, 1).with_batch(256);
    vec![
        Workload::new(Suite::Headline, "project-max", volume, DType::U16, Project::new(ProjectOp::Max)),
        Workload::new(Suite::Tuning, "project-mean", volume, DType::F32, Project::new(ProjectOp::Mean)),
    ]
}
