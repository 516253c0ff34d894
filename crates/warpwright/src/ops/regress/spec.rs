//! The regression filter's options.

use super::{MAX_PASSES, Regress, Width};
use crate::exec::{Input, Output, Run};
use crate::ops::Execute;
use crate::ops::spec::{self, Bound, Built, Declaration, Family, Kind, Options, Parameter, Reach};
use crate::{Error, Format, Result};

pub(crate) static FAMILY: Family = Family {
    commands: &[],
    others: &[Declaration {
        name: "regress",
        parameters: &[CUTOFF, WIDTHS, SPACING, ORDER, ROBUST, PASSES, FILL, DTYPE, RESIDUAL],
        build,
    }],
    workloads: super::workloads::workloads,
};

/// The Gaussian ends at this many σ.
const SIGMAS_IN_REACH: f64 = 7.0;

const CUTOFF: Parameter = Parameter::new(
    "cutoff",
    Kind::Number(Bound::Positive),
    "The wavelength of which half the amplitude passes",
);
const WIDTHS: Parameter = Parameter::new(
    "widths",
    Kind::Pair(Bound::Positive),
    "Instead of a cutoff, the weight exp(-(dx²/CX + dy²/CY))",
)
.with_placeholder("CX,CY");
pub(crate) const SPACING: Parameter =
    Parameter::new("spacing", Kind::Pair(Bound::Positive), "The distances between points along x and y")
        .with_default("1");
pub(crate) const ORDER: Parameter =
    Parameter::new("order", Kind::Whole(0, 2), "The degree of the filter's polynomial: 0, 1 or 2")
        .with_default("1");
pub(crate) const ROBUST: Parameter = Parameter::new(
    "robust",
    Kind::Switch,
    "Refit with Tukey's biweight until the surface settles, so that grooves and spikes do not pull it",
);
pub(crate) const PASSES: Parameter = Parameter::new(
    "passes",
    Kind::Whole(1, MAX_PASSES),
    "Be robust with exactly this many fits, the first of them unweighted",
);
const FILL: Parameter =
    Parameter::new("fill", Kind::Switch, "Give the mean surface its fitted value in holes");
const DTYPE: Parameter =
    spec::dtype("The results' type [default: f32 where that holds the input exactly, else f64]");
const RESIDUAL: Parameter =
    Parameter::new("residual", Kind::Switch, "Give the heights minus the mean surface, in its place");

fn build(options: &Options) -> Result<Built> {
    let width = match (options.optional("cutoff")?, options.optional("widths")?) {
        (Some(cutoff), None) => Width::Cutoff(cutoff),
        (None, Some(widths)) => Width::Direct(widths),
        _ => return Err(Error::invalid("cutoff", "give either a cutoff or widths")),
    };
    let filter = Regress {
        width,
        spacing: options.get("spacing")?,
        order: options.get("order")?,
        robust: options.get("robust")?,
        passes: options.optional("passes")?,
        fill: options.get("fill")?,
        dtype: options.optional_choice("dtype")?,
    };
    let footprint = reach(&filter).in_its_channel();
    if options.get("residual")? {
        return Ok(Built::new(Residual(filter), footprint).typed_as(filter));
    }
    Ok(Built::new(filter, footprint))
}

fn reach(filter: &Regress) -> Reach {
    if filter.robust || filter.passes.is_some() {
        // The weights depend on the median of all residuals.
        return Reach::Whole;
    }
    let [along_x, along_y] = filter.sigma().map(|sigma| (SIGMAS_IN_REACH * sigma).ceil() as u32 as usize + 2);
    Reach::Around { pixels: [0, along_y, along_x], wraps: false }
}

/// The heights minus their mean surface, as one operation.
struct Residual(Regress);

impl Execute for Residual {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn describe(&self, input: Format) -> Result<Format> {
        self.0.describe(input)
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        let format = self.describe(input.format())?;
        run.in_memory(input, output, format, |input, residual| {
            self.0.run(run, input, [None, Some(residual.reborrow_mut())]).map(drop)
        })
    }
}
