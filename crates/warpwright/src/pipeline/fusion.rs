//! Folding conversions into the filters beside them.

use crate::stage::{Stencil, Step, StepKind};

/// The stages that do the work of `steps`. A conversion joins the filter before it, or else the one after it.
pub(super) fn fuse<'a>(steps: Vec<Step<'a>>) -> Vec<Box<dyn Stencil + 'a>> {
    let mut fused: Vec<StepKind> = Vec::new();
    for Step(mut step) in steps {
        if let (Some(StepKind::Folding(filter)), StepKind::Pixels(conversion, _)) = (fused.last_mut(), &step)
            && let Some(both) = filter.followed_by(conversion)
        {
            *filter = both;
            continue;
        }
        while let (Some(StepKind::Pixels(conversion, _)), StepKind::Folding(filter)) =
            (fused.last(), &mut step)
            && let Some(both) = filter.preceded_by(conversion)
        {
            *filter = both;
            fused.pop();
        }
        fused.push(step);
    }
    let stage = |step| match step {
        StepKind::Pixels(_, stage) | StepKind::Other(stage) => stage,
        StepKind::Folding(filter) => filter as Box<dyn Stencil + 'a>,
    };
    fused.into_iter().map(stage).collect()
}
