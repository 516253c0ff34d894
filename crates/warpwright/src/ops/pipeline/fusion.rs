//! Folding conversions into the filters beside them.

use super::{Conversion, PixelStep};
use crate::Format;
use crate::exec::Stencil;
use crate::ops::convolve::Filter;

/// More would crowd a kernel's registers and parameters.
const MOST_FOLDED_ON_A_SIDE: usize = 4;

/// One stage of an operation, as a pipeline sees it.
pub struct Step<'a>(Kind<'a>);

enum Kind<'a> {
    /// With the stage that does it alone.
    Pixels(Conversion, Box<dyn Stencil + 'a>),
    Filter(Box<Filter>),
    Other(Box<dyn Stencil + 'a>),
}

impl<'a> Step<'a> {
    pub(crate) fn pixels(input: Format, step: PixelStep, stage: impl Stencil + 'a) -> Self {
        Self(Kind::Pixels(Conversion::one(input, step, stage.output()), Box::new(stage)))
    }

    pub(crate) fn filter(filter: Filter) -> Self {
        Self(Kind::Filter(Box::new(filter)))
    }

    pub(crate) fn other(stage: impl Stencil + 'a) -> Self {
        Self(Kind::Other(Box::new(stage)))
    }
}

/// The stages that do the work of `steps`. A conversion joins the filter before it, or else the one after it.
pub(super) fn fuse<'a>(steps: Vec<Step<'a>>) -> Vec<Box<dyn Stencil + 'a>> {
    let mut fused: Vec<Kind> = Vec::new();
    for Step(mut step) in steps {
        if let (Some(Kind::Filter(filter)), Kind::Pixels(conversion, _)) = (fused.last_mut(), &step)
            && fold(filter, |filter| filter.writer = filter.writer.then(conversion))
        {
            continue;
        }
        while let (Some(Kind::Pixels(conversion, _)), Kind::Filter(filter)) = (fused.last(), &mut step)
            && fold(filter, |filter| filter.reader = conversion.then(&filter.reader))
        {
            fused.pop();
        }
        fused.push(step);
    }
    let stage = |step| match step {
        Kind::Pixels(_, stage) | Kind::Other(stage) => stage,
        Kind::Filter(filter) => filter as Box<dyn Stencil + 'a>,
    };
    fused.into_iter().map(stage).collect()
}

/// Makes a change to `filter` if one kernel can still do it all.
fn fold(filter: &mut Filter, change: impl FnOnce(&mut Filter)) -> bool {
    let mut changed = filter.clone();
    change(&mut changed);
    let folds =
        changed.reader.count().max(changed.writer.count()) <= MOST_FOLDED_ON_A_SIDE && changed.can_fuse();
    if folds {
        *filter = changed;
    }
    folds
}
