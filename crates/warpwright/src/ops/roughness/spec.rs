//! The options of roughness.

use super::{Lines, MAX_FORM_ORDER, Parameters, Roughness};
use crate::names::Named;
use crate::ops::regress::spec::{ORDER, PASSES, ROBUST, SPACING};
use crate::ops::spec::{Bound, Built, Declaration, Family, Kind, Options, Parameter};
use crate::{Result, Shape};

pub(crate) static FAMILY: Family = Family {
    commands: &[],
    others: &[Declaration {
        name: "roughness",
        parameters: &[
            SPACING, S_FILTER, FORM, L_FILTER, ORDER, ROBUST, PASSES, OUTLIERS, PARAMETERS, PROFILES,
            SECTIONS,
        ],
        build,
    }],
    workloads: Vec::new,
};

const CUTOFF: Kind = Kind::Number(Bound::Positive);
const S_FILTER: Parameter = Parameter::new("s_filter", CUTOFF, "Remove wavelengths shorter than this");
const L_FILTER: Parameter = Parameter::new("l_filter", CUTOFF, "Remove wavelengths longer than this");
const FORM: Parameter = Parameter::new(
    "form",
    Kind::Whole(0, MAX_FORM_ORDER),
    "Remove the best polynomial of this degree: 1 for tilt, 2 for curvature, up to 6",
)
.with_default("0");
const OUTLIERS: Parameter = Parameter::new(
    "outliers",
    Kind::Number(Bound::Positive),
    "Make holes of spikes past this many deviations",
);
const PARAMETERS: Parameter =
    Parameter::new("parameters", Kind::Choice(Parameters::names), "Which parameters to compute")
        .with_default("height");
const PROFILES: Parameter =
    Parameter::new("profiles", Kind::Choice(Lines::names), "Add the mean of these lines' profile parameters");
const SECTIONS: Parameter =
    Parameter::new("sections", Kind::Whole(1, Shape::MAX_SIDE), "The sections of a profile");

fn build(options: &Options) -> Result<Built> {
    let [dx, dy] = options.get::<[f64; 2]>("spacing")?;
    let mut steps = Roughness::new()
        .with_spacing(dx, dy)
        .with_form(options.get("form")?)
        .with_order(options.get("order")?)
        .with_robust(options.get("robust")?);
    steps.s_filter = options.optional("s_filter")?;
    steps.l_filter = options.optional("l_filter")?;
    steps.passes = options.optional("passes")?;
    steps.outliers = options.optional("outliers")?;
    steps.parameters = options.choice("parameters")?;
    steps.profiles = options.optional_choice("profiles")?;
    steps.sections = options.optional("sections")?;
    Ok(Built::figures(steps))
}
