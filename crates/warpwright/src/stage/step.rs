//! A stage as a pipeline sees it.

use super::{Conversion, PixelStep, Stencil};
use crate::Format;

/// One stage of an operation, with what a pipeline may fuse it with.
pub struct Step<'a>(pub(crate) StepKind<'a>);

pub(crate) enum StepKind<'a> {
    /// With the stage that does it alone.
    Pixels(Conversion, Box<dyn Stencil + 'a>),
    Folding(Box<dyn Folding>),
    Other(Box<dyn Stencil + 'a>),
}

/// A stage that can convert pixels as it loads or stores them. Each method gives `None` if one kernel could no
/// longer do it all.
pub(crate) trait Folding: Stencil {
    fn preceded_by(&self, conversion: &Conversion) -> Option<Box<dyn Folding>>;
    fn followed_by(&self, conversion: &Conversion) -> Option<Box<dyn Folding>>;
}

impl<'a> Step<'a> {
    pub(crate) fn pixels(input: Format, step: PixelStep, stage: impl Stencil + 'a) -> Self {
        Self(StepKind::Pixels(Conversion::one(input, step, stage.output()), Box::new(stage)))
    }

    pub(crate) fn folding(stage: impl Folding + 'static) -> Self {
        Self(StepKind::Folding(Box::new(stage)))
    }

    pub(crate) fn other(stage: impl Stencil + 'a) -> Self {
        Self(StepKind::Other(Box::new(stage)))
    }
}
