//! Gray morphology with boxes, disks and balls.

mod cpu;
mod element;
mod gpu;
#[cfg(test)]
mod reference;
mod rings;
mod runs;
mod spec;
mod stage;
mod taps;
#[cfg(test)]
mod tests;
mod workloads;

use element::Element;
pub(super) use spec::FAMILY;
use stage::{Stage, Writes};

use super::{Effect, Execute, Extent};
use crate::exec::{Input, Output, Run};
use crate::stage::{AlongDepth, Stack, Stencil, Step, StepKind, on_its_side};
use crate::{Error, Format, Result, Volumes};

/// The cube of its square fits 128 bits, which decides exactly what a ball holds.
const LONGEST_SIDE: usize = 65_535;
/// Bounds the table of a ball's chords.
const MOST_CHORDS: usize = 1 << 20;
/// Within one stage a box reads each of its slices.
const DEEPEST_WITHOUT_A_STAGE: usize = 2;
/// A box whose radii span more takes a stage for each axis, so that no tile has a wide margin both ways.
const MOST_CORNER_BYTES: usize = 5000;

/// What a [`Morph`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MorphOp {
    /// The least value of each window.
    Erode,
    /// The greatest value of each window.
    Dilate,
    /// An erosion and then a dilation, which removes bright details.
    Opening,
    /// A dilation and then an erosion, which removes dark details.
    Closing,
    /// The image less its opening, which removes the background. A difference that is too large saturates.
    Tophat,
}

impl MorphOp {
    /// Every choice.
    pub const ALL: &[Self] = &[Self::Erode, Self::Dilate, Self::Opening, Self::Closing, Self::Tophat];

    /// The name on the command line and in Python, such as `erode`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Erode => "erode",
            Self::Dilate => "dilate",
            Self::Opening => "opening",
            Self::Closing => "closing",
            Self::Tophat => "tophat",
        }
    }

    /// For each of its steps, whether that takes the maximum.
    fn maxima(self) -> &'static [bool] {
        match self {
            Self::Erode => &[false],
            Self::Dilate => &[true],
            Self::Opening | Self::Tophat => &[false, true],
            Self::Closing => &[true, false],
        }
    }
}

crate::names::named!(MorphOp, "op");

/// The shape of a [`Morph`]'s window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MorphShape {
    /// Every pixel within the size.
    #[default]
    Box,
    /// The offsets within (size − 1) / 2: an ellipse if the sides differ, and a ball in a volume.
    Disk,
}

impl MorphShape {
    /// Every choice.
    pub const ALL: &[Self] = &[Self::Box, Self::Disk];

    /// `box` or `disk`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Box => "box",
            Self::Disk => "disk",
        }
    }
}

crate::names::named!(MorphShape, "shape");

/// Gray morphology of each channel, as `scipy.ndimage` does it with a flat footprint. The type is kept.
///
/// The sides are odd, and three of them take the batch as a volume. Pixels outside the image are no values.
/// A NaN makes its windows NaN, and −0 is below +0.
///
/// ```
/// use warpwright::{Device, Image, Morph, MorphOp, Shape};
///
/// let row = Image::from_slice(Shape::new(1, 5, 1), &[10u8, 10, 50, 10, 10])?;
/// let spots = Device::cpu().apply(&Morph::new(MorphOp::Tophat, 3), &row)?;
/// assert_eq!(spots.as_slice::<u8>()?, [0, 0, 40, 0, 0]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Morph {
    op: MorphOp,
    size: Extent,
    shape: MorphShape,
    volumes: Volumes,
}

impl Morph {
    /// With a box of up to 65,535 pixels a side.
    pub fn new(op: MorphOp, size: impl Into<Extent>) -> Self {
        Self { op, size: size.into(), shape: MorphShape::default(), volumes: Volumes::ONE }
    }

    /// The window's shape. The default is a box.
    #[must_use]
    pub fn with_shape(self, shape: MorphShape) -> Self {
        Self { shape, ..self }
    }

    /// How the batch divides into volumes, for a window of three sizes. By default it is one.
    #[must_use]
    pub fn with_volumes(self, volumes: Volumes) -> Self {
        Self { volumes, ..self }
    }

    fn radii(&self) -> Result<[usize; 3]> {
        let radii = self.size.radii(LONGEST_SIDE)?;
        if self.shape == MorphShape::Disk && (2 * radii[0] + 1) * (2 * radii[1] + 1) > MOST_CHORDS {
            let message = format!("a ball's depth times its height may be up to {MOST_CHORDS}; use a box");
            return Err(Error::invalid("size", message));
        }
        Ok(radii)
    }

    /// What makes one erosion or dilation, in turn.
    fn parts(&self, format: Format, stack: Stack) -> Result<Vec<Part>> {
        // Offsets beyond an image's own size reach nothing new.
        let (radii, sizes) = (self.radii()?, [stack.depth, format.shape.height, format.shape.width]);
        let reach @ [deep, down, across] = [0, 1, 2].map(|axis| radii[axis].min(sizes[axis] - 1));
        if self.shape == MorphShape::Disk {
            return Ok(vec![Part::Upright(Element::of_ball(radii, reach))]);
        }
        let is_deep = deep > DEEPEST_WITHOUT_A_STAGE;
        let margins = down * across * format.shape.interleaved() * format.dtype.size().max(2);
        let is_wide = margins > MOST_CORNER_BYTES;
        let first = [if is_deep { 0 } else { deep }, if is_wide { 0 } else { down }, across];
        let parts = [
            (first != [0; 3] || !is_deep).then(|| Part::Upright(Element::of_box(first))),
            is_wide.then(|| Part::Upright(Element::of_box([0, down, 0]))),
            is_deep.then(|| Part::OnItsSide(Element::of_box([0, deep, 0]))),
        ];
        Ok(parts.into_iter().flatten().collect())
    }

    fn stages(&self, format: Format) -> Result<Vec<Box<dyn Stencil>>> {
        let stack = self.size.stack(self.volumes, format)?;
        let (parts, is_tophat) = (self.parts(format, stack)?, self.op == MorphOp::Tophat);
        let count = self.op.maxima().len() * parts.len();
        let stage = |(number, (is_max, part)): (usize, (bool, &Part))| -> Box<dyn Stencil> {
            let writes = match is_tophat {
                false => Writes::Extremes,
                true if number + 1 < count => Writes::WithOriginal,
                true => Writes::Difference,
            };
            let (Part::Upright(element) | Part::OnItsSide(element)) = part;
            let follows_original = is_tophat && number > 0;
            let stage = Stage { format, stack, element: element.clone(), is_max, follows_original, writes };
            match part {
                Part::Upright(_) => Box::new(stage),
                Part::OnItsSide(_) => {
                    let shape = stage.output().shape;
                    let turned = Stage { format: on_its_side(format, stack), stack: Stack::FLAT, ..stage };
                    Box::new(AlongDepth::new(turned, stack, shape))
                }
            }
        };
        let in_turn =
            self.op.maxima().iter().flat_map(|&is_max| parts.iter().map(move |part| (is_max, part)));
        Ok(in_turn.enumerate().map(stage).collect())
    }
}

/// A window, and how the volume lies that it is applied to.
enum Part {
    Upright(Element),
    OnItsSide(Element),
}

impl Execute for Morph {
    fn name(&self) -> &'static str {
        self.op.name()
    }

    fn describe(&self, input: Format) -> Result<Format> {
        self.radii()?;
        self.size.stack(self.volumes, input)?;
        if self.op == MorphOp::Tophat {
            stage::with_original(input).check_limits()?;
        }
        Ok(input)
    }

    fn effect(&self) -> Effect {
        Effect { keeps_values: self.op != MorphOp::Tophat, ..Effect::NONE }
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        let stages = self.stages(input.format())?;
        run.stencils(&Vec::from_iter(stages.iter().map(Box::as_ref)), input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        Ok(Some(self.stages(input)?.into_iter().map(|stage| Step(StepKind::Other(stage))).collect()))
    }
}
