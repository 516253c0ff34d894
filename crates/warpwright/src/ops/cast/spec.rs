//! A cast's option and its benchmark.

use super::Cast;
use crate::bench::{Suite, Workload};
use crate::ops::spec::{self, Built, Declaration, Family, Options, Reach};
use crate::{DType, Result, Shape};

pub(crate) static FAMILY: Family = Family { commands: &[], others: &[CONVERT], workloads };

const CONVERT: Declaration =
    Declaration { name: "convert", parameters: &[spec::dtype("The result's type").required()], build };

fn build(options: &Options) -> Result<Built> {
    Ok(Built::new(Cast::new(options.choice("dtype")?), Reach::PIXEL.in_its_channel()))
}

fn workloads() -> Vec<Workload> {
    let frames = Shape::new(1080, 1920, 3).with_batch(32);
    vec![Workload::new(Suite::Tuning, "cast-batch", frames, DType::U8, Cast::new(DType::F32))]
}
