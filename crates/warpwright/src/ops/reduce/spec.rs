//! The options of reductions.

use super::histogram::MOST_BINS;
use super::{Histogram, Scope, Statistics, Sum};
use crate::Result;
use crate::ops::spec::{Bound, Built, Declaration, Family, Kind, Options, Parameter, Reach};

pub(crate) static FAMILY: Family = Family {
    commands: &[],
    others: &[
        Declaration { name: "sum", parameters: &[PER_CHANNEL, SKIP_NAN], build: sum },
        Declaration { name: "stats", parameters: &[PER_CHANNEL, SKIP_NAN], build: statistics },
        Declaration { name: "histogram", parameters: &[BINS, RANGE, PER_CHANNEL], build: histogram },
    ],
    workloads: super::workloads::workloads,
};

const PER_CHANNEL: Parameter =
    Parameter::new("per_channel", Kind::Switch, "Give the figures of each channel");
const SKIP_NAN: Parameter =
    Parameter::new("skip_nan", Kind::Switch, "Leave NaN out, where it would otherwise make every figure NaN");
const BINS: Parameter =
    Parameter::new("bins", Kind::Whole(1, MOST_BINS), "Give a histogram with this many equal bins")
        .with_flag("histogram")
        .with_placeholder("BINS")
        .required();
const RANGE: Parameter =
    Parameter::new("range", Kind::Pair(Bound::Any), "The histogram's range; its last bin includes HIGH")
        .with_placeholder("LOW,HIGH")
        .required();

fn scope(options: &Options) -> Result<Scope> {
    Ok(Scope { per_channel: options.get("per_channel")?, skip_nan: options.get("skip_nan")? })
}

fn sum(options: &Options) -> Result<Built> {
    Ok(Built::new(Sum(scope(options)?), Reach::Whole.in_all_channels()))
}

fn statistics(options: &Options) -> Result<Built> {
    Ok(Built::new(Statistics(scope(options)?), Reach::Whole.in_all_channels()))
}

fn histogram(options: &Options) -> Result<Built> {
    let [low, high] = options.get::<[f64; 2]>("range")?;
    let histogram =
        Histogram::new(options.get("bins")?, low..=high).with_per_channel(options.get("per_channel")?);
    Ok(Built::new(histogram, Reach::Whole.in_all_channels()))
}
