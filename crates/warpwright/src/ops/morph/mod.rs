//! Gray morphology with boxes, disks and balls.

mod cpu;
mod element;
mod gpu;
#[cfg(test)]
mod reference;
mod spec;
mod stage;
#[cfg(test)]
mod tests;
mod workloads;

use element::Element;
pub(super) use spec::FAMILY;
use stage::{Stage, Writes};

use super::{Effect, Execute, Extent};
use crate::exec::{Input, Output, Run};
use crate::stage::{Stencil, Step};
use crate::{Error, Format, Result, Volumes};

/// The cube of its square fits 128 bits, which decides exactly what a ball holds.
const LONGEST_SIDE: usize = 65_535;
/// Bounds the table of a ball's chords.
const MOST_CHORDS: usize = 1 << 20;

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

    fn stages(&self, format: Format) -> Result<Vec<Stage>> {
        let (radii, stack) = (self.radii()?, self.size.stack(self.volumes, format)?);
        let image = [stack.depth, format.shape.height, format.shape.width];
        let elements = match self.shape {
            MorphShape::Box => Element::of_box(radii, image),
            MorphShape::Disk => vec![Element::of_ball(radii, image)],
        };
        let writes = if self.op == MorphOp::Tophat { Writes::WithOriginal } else { Writes::Extremes };
        let mut stages = Vec::new();
        for &is_max in self.op.maxima() {
            for element in &elements {
                let follows_original = writes == Writes::WithOriginal && !stages.is_empty();
                stages.push(Stage {
                    format,
                    stack,
                    element: element.clone(),
                    is_max,
                    follows_original,
                    writes,
                });
            }
        }
        if let (Writes::WithOriginal, Some(last)) = (writes, stages.last_mut()) {
            last.writes = Writes::Difference;
        }
        Ok(stages)
    }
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
        run.stencils(&Vec::from_iter(stages.iter().map(|stage| stage as &dyn Stencil)), input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        Ok(Some(self.stages(input)?.into_iter().map(Step::other).collect()))
    }
}
