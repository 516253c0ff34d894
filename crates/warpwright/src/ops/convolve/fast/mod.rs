//! A wide Gaussian at a cost that does not grow with σ.
//!
//! The pixels are spread onto a grid of about seven nodes for each σ, blurred there, and interpolated back: see
//! [`axis`]. Each of those steps is a stage along one axis, so most of them see only a small image.

mod axis;
mod cpu;
mod gpu;
mod regrid;
#[cfg(test)]
mod tests;

pub(super) use axis::step;
use axis::{Axis, NodeBlur};
use regrid::{Direction, Regrid, Weights};

use super::plan::{Stage, real_type, stencils};
use super::taps::Taps;
use super::{Border, Convolve};
use crate::exec::{Input, Output, Run};
use crate::ops::Execute;
use crate::stage::{AlongDepth, Cost, Stencil, on_its_side};
use crate::{DType, Format, Result, Volumes};

/// How a Gaussian blur is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlurMethod {
    /// With all its taps, at a cost that grows with σ.
    #[default]
    Exact,
    /// Within 5e-4 of the input's range of the exact result, at a cost that does not grow with σ. It reads no pixel
    /// outside the exact window.
    Fast,
}

impl BlurMethod {
    /// Every method.
    pub const ALL: &[Self] = &[Self::Exact, Self::Fast];

    /// The name on the command line and in Python, such as `fast`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Fast => "fast",
        }
    }
}

crate::names::named!(BlurMethod, "method");

/// The stages of a fast blur: to the nodes, on them, and back to the pixels. None of the three is empty.
pub(super) struct OnNodes([Vec<Stage>; 3]);

impl Convolve {
    /// Along z, y and x, if the method is the fast one.
    pub(super) fn fast_sigmas(&self) -> Option<[f64; 3]> {
        self.sigmas.filter(|_| self.method == BlurMethod::Fast).map(|[x, y, z]| [z, y, x])
    }

    /// `None` if the exact method is asked for, or if every σ is too small for nodes.
    pub(super) fn on_nodes(&self, input: Format) -> Result<Option<OnNodes>> {
        let Some(sigmas) = self.fast_sigmas() else { return Ok(None) };
        let output = self.describe(input)?;
        if sigmas.map(step) == [1; 3] {
            return Ok(None);
        }
        let depth = if sigmas[0] > 0.0 { self.volumes.stack(input.shape.batch)?.depth } else { 1 };
        let sizes = [depth, input.shape.height, input.shape.width];
        let [z, y, x] = [0, 1, 2].map(|axis| Axis::new(sigmas[axis], sizes[axis], self.border));
        let real = real_type(input, output, true);
        let mut builder = Builder { format: input, real, volumes: self.volumes, constant: self.constant };

        // Only a chain's first stage may wrap round the rows, and the passes along x are best on few rows.
        let axes = [(Along::Y, &y), (Along::X, &x), (Along::Z, &z)];
        let grids =
            Vec::from_iter(axes.into_iter().filter_map(|(along, axis)| Some((along, axis.grid.as_ref()?))));
        if grids.is_empty() {
            return Ok(None);
        }
        let mut shrinking = Vec::new();
        for (along, grid) in &grids {
            shrinking.push(builder.stage(*along, grid.shrinking(), real)?);
        }

        let mut blurring = Vec::new();
        let [slices, columns, rows] = [&z, &y, &x].map(|axis| match &axis.blur {
            NodeBlur::Taps(taps) => taps.clone(),
            NodeBlur::Matrix(_) => Taps::identity(),
        });
        if [&slices, &columns, &rows].iter().any(|taps| !taps.is_identity()) {
            // Nodes that wrap reach past the edges as far as the taps do.
            let border = if self.border == Border::Wrap { Border::Replicate } else { self.border };
            let (volumes, constant) = (self.volumes, self.constant);
            let blur = Self { slices, volumes, border, constant, ..Self::from_taps(rows, columns) };
            blurring = blur.stages(builder.format)?;
        }
        for (along, axis) in axes {
            if let NodeBlur::Matrix(matrix) = &axis.blur {
                blurring.push(builder.stage(along, matrix.clone(), real)?);
            }
        }

        let mut expanding = Vec::new();
        for (index, (along, grid)) in grids.iter().enumerate().rev() {
            let dtype = if index == 0 { output.dtype } else { real };
            expanding.push(builder.stage(*along, grid.expanding(), dtype)?);
        }
        Ok(Some(OnNodes([shrinking, blurring, expanding])))
    }
}

impl OnNodes {
    pub fn into_stages(self) -> Vec<Stage> {
        self.0.into_iter().flatten().collect()
    }

    /// Holds the nodes whole if they take no more memory than strips do. Strips would read their halo many times.
    pub fn run(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        let [shrinking, blurring, expanding] = self.0.each_ref().map(|stages| stencils(stages));
        let all = [&shrinking[..], &blurring, &expanding].concat();
        let nodes = blurring[0].output();
        if nodes.bytes() > run.settings.strip_bytes || run.settings.cap.is_some() {
            return run.stencils(&all, input, output);
        }
        let bytes = input.format().bytes() + all[all.len() - 1].output().bytes();
        run.settled(Cost::of_all(all), 1, bytes, |run| {
            let (mut spread, mut blurred) = (run.scratch(nodes)?, run.scratch(nodes)?);
            run.part(0.0..0.4).chain(&shrinking, input, Output::Image(spread.reborrow_mut()))?;
            let blurred_output = Output::Image(blurred.reborrow_mut());
            run.part(0.4..0.6).chain(&blurring, Input::Image(spread), blurred_output)?;
            run.part(0.6..1.0).chain(&expanding, Input::Image(blurred), output)
        })
    }
}

#[derive(Clone, Copy)]
enum Along {
    Z,
    Y,
    X,
}

/// Makes each stage for the result of the one before it.
struct Builder {
    format: Format,
    real: DType,
    volumes: Volumes,
    constant: f64,
}

impl Builder {
    fn stage(&mut self, along: Along, weights: Weights, dtype: DType) -> Result<Stage> {
        let Self { format: input, real, constant, .. } = *self;
        let regrid = |input, direction| Regrid { input, dtype, real, direction, weights, constant };
        let stage: Box<dyn Stencil> = match along {
            Along::Y => Box::new(regrid(input, Direction::Down)),
            Along::X => Box::new(regrid(input, Direction::Across)),
            Along::Z => {
                let stack = self.volumes.stack(input.shape.batch)?;
                let turned = regrid(on_its_side(input, stack), Direction::Down);
                Box::new(AlongDepth::new(turned, stack, input.shape))
            }
        };
        self.format = stage.output();
        self.format.check_limits()?;
        Ok(Stage::Other(stage))
    }
}
