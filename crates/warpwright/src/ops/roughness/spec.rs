//! The options of roughness.

use super::{MAX_FORM_ORDER, Roughness};
use crate::Result;
use crate::ops::regress::spec::{ORDER, PASSES, ROBUST, SPACING};
use crate::ops::spec::{Bound, Built, Declaration, Family, Kind, Options, Parameter};

pub(crate) static FAMILY: Family = Family {
    commands: &[],
    others: &[Declaration {
        name: "roughness",
        parameters: &[SPACING, S_FILTER, FORM, L_FILTER, ORDER, ROBUST, PASSES],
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
    Ok(Built::figures(steps))
}
