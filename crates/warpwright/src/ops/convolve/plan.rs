//! The stages of an exact convolution.

use std::iter::once;

use super::general::General;
use super::sliding::Sliding;
use super::taps::Pass;
use super::volume::{self, Volume};
use super::{Border, Convolve, Filter};
use crate::ops::Execute;
use crate::stage::{AlongDepth, Conversion, Stencil, Step, StepKind, on_its_side};
use crate::{DType, Format, Result};

pub(super) enum Stage {
    /// A pipeline can fold conversions into it.
    Planes(Box<Filter>),
    Other(Box<dyn Stencil>),
}

impl Stage {
    fn planes(filter: Filter) -> Vec<Self> {
        match Sliding::suits(&filter) {
            true => Sliding::stages(filter).into_iter().map(Self::other).collect(),
            false => vec![Self::Planes(Box::new(filter))],
        }
    }

    pub fn other(stage: impl Stencil + 'static) -> Self {
        Self::Other(Box::new(stage))
    }

    pub fn into_step(self) -> Step<'static> {
        match self {
            Self::Planes(filter) => Step::folding(*filter),
            Self::Other(stage) => Step(StepKind::Other(stage)),
        }
    }
}

pub(super) fn stencils(stages: &[Stage]) -> Vec<&dyn Stencil> {
    let stencils = stages.iter().map(|stage| match stage {
        Stage::Planes(filter) => &**filter as &dyn Stencil,
        Stage::Other(stage) => &**stage,
    });
    stencils.collect()
}

/// The type that the arithmetic is done in.
pub(super) fn real_type(input: Format, output: Format, weights_suit_f32: bool) -> DType {
    let wide = [input, output].iter().any(|format| matches!(format.dtype, DType::I32 | DType::F64));
    if weights_suit_f32 && !wide { DType::F32 } else { DType::F64 }
}

impl Convolve {
    pub(super) fn stages(&self, input: Format) -> Result<Vec<Stage>> {
        let output = self.describe(input)?;
        if let Some(kernel) = &self.kernel {
            return Ok(vec![Stage::other(General::new(self, kernel, input, output)?)]);
        }
        let [along_x, along_y, along_z] = self.checked_taps()?.map(|taps| Pass::new(taps, self.correlation));
        let suits_f32 = [&along_x, &along_y, &along_z].iter().all(|pass| pass.suits_f32())
            && along_z.suits_f32_after(&along_y);
        let filter = |from: Format, to: Format, real, [along_x, along_y]: [Pass; 2], constant| Filter {
            reader: Conversion::none(from),
            writer: Conversion::none(to),
            real,
            along_x,
            along_y,
            border: self.border,
            constant,
        };
        if along_z.is_identity() {
            let real = real_type(input, output, suits_f32);
            return Ok(Stage::planes(filter(input, output, real, [along_x, along_y], self.constant)));
        }

        let planes_first = self.border == Border::Wrap || volume::is_short([&along_x, &along_y, &along_z]);
        let real =
            real_type(input, output, suits_f32 && (!planes_first || along_x.suits_f32_after(&along_y)));
        let (stack, between) = (self.volumes.stack(input.shape.batch)?, Format::new(input.shape, real));
        let depth = |from: Format, to: Format, constant| {
            let passes = [Pass::new(&[1.0], true), along_z.clone()];
            let turned = filter(on_its_side(from, stack), on_its_side(to, stack), real, passes, constant);
            match Sliding::suits(&turned) {
                true => Stage::other(AlongDepth::new(Sliding::of_columns(turned), stack, input.shape)),
                false => Stage::other(AlongDepth::new(turned, stack, input.shape)),
            }
        };
        if along_x.is_identity() && along_y.is_identity() {
            return Ok(vec![depth(input, output, self.constant)]);
        }
        // No slice is then filtered twice where the work is cut. But only a chain's first stage may wrap round the rows.
        if !planes_first {
            let planes = filter(between, output, real, [along_x, along_y], self.constant * along_z.sum());
            return Ok(once(depth(input, between, self.constant)).chain(Stage::planes(planes)).collect());
        }
        let outside_slice = self.constant * along_y.sum() * along_x.sum();
        let planes = filter(input, between, real, [along_x, along_y], self.constant);
        let volume = Volume { planes, along_z: along_z.clone(), stack, outside_slice, output };
        Ok(match volume.fits_one_kernel() {
            true => vec![Stage::other(volume)],
            false => Stage::planes(volume.planes)
                .into_iter()
                .chain([depth(between, output, outside_slice)])
                .collect(),
        })
    }
}
