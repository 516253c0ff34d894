//! Resizing, and its form that makes a neural network's input.

mod axis;
mod cpu;
mod gpu;
mod nearest;
#[cfg(test)]
mod reference;
mod spec;
mod stage;
mod tensor;
#[cfg(test)]
mod tests;
mod workloads;

use std::ops::Range;

use axis::{Axis, Filter, Side};
use nearest::NearestStage;
pub(super) use spec::FAMILY;
use stage::ResizeStage;
pub use tensor::ToTensor;

use crate::exec::{Input, Output, Run};
use crate::names::named;
use crate::ops::{Effect, Execute};
use crate::stage::{Stencil, Step, StepKind};
use crate::{DType, Error, Format, Result, Shape};

/// How a resized pixel follows from the input's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResizeMethod {
    /// The pixel under its centre.
    Nearest,
    /// A triangle that reaches one pixel of the coarser grid to each side.
    #[default]
    Linear,
    /// The Catmull-Rom cubic, which reaches two.
    Cubic,
    /// A windowed sinc, which reaches three.
    Lanczos,
    /// The exact mean over its footprint.
    Area,
}

impl ResizeMethod {
    /// Every choice.
    pub const ALL: &[Self] = &[Self::Nearest, Self::Linear, Self::Cubic, Self::Lanczos, Self::Area];

    /// Its name on the command line and in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nearest => "nearest",
            Self::Linear => "linear",
            Self::Cubic => "cubic",
            Self::Lanczos => "lanczos",
            Self::Area => "area",
        }
    }

    /// Nothing for the method that weighs no pixels.
    fn filter(self, dtype: DType) -> Option<Filter> {
        match self {
            Self::Nearest => None,
            Self::Linear if dtype == DType::U8 => Some(Filter::Linear),
            Self::Linear => Some(Filter::Tent),
            Self::Cubic => Some(Filter::Cubic),
            Self::Lanczos => Some(Filter::Lanczos),
            Self::Area => Some(Filter::Box),
        }
    }
}

named!(ResizeMethod, "method");

/// Gives each image another size, and keeps its type. Filters widen when they shrink an image, so nothing aliases.
///
/// For u8, all methods but [`Area`](ResizeMethod::Area) give the bits of Pillow 13. Each channel stands alone.
///
/// ```
/// use warpwright::{Device, Image, Resize, ResizeMethod, Shape};
///
/// let row = Image::from_vec(Shape::new(1, 3, 1), vec![0u8, 30, 90])?;
/// let shrink = Resize::new(1, 2).with_method(ResizeMethod::Area);
/// assert_eq!(Device::cpu().apply(&shrink, &row)?.to_vec::<u8>()?, [10, 70]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Resize {
    size: Size,
    method: ResizeMethod,
}

/// The size of a result.
#[derive(Clone, Debug)]
enum Size {
    Pixels([usize; 2]),
    Scale(f64),
    /// Some rows and columns of a larger result, from an input that is cropped to what they need.
    Part([Side; 2]),
}

impl Size {
    /// For an input of this height and width.
    fn sides(&self, input: [usize; 2]) -> Result<[Side; 2]> {
        let (argument, sizes) = match *self {
            Self::Part(ref sides) => return Ok(sides.clone()),
            Self::Pixels(sizes) => ("size", sizes),
            Self::Scale(scale) if scale.is_finite() && scale > 0.0 => {
                ("scale", input.map(|size| ((size as f64 * scale).round_ties_even() as usize).max(1)))
            }
            Self::Scale(scale) => {
                return Err(Error::invalid(
                    "scale",
                    format!("must be a finite number above zero, not {scale}"),
                ));
            }
        };
        if sizes.iter().any(|size| !(1..=Shape::MAX_SIDE).contains(size)) {
            let message =
                format!("the result must have 1 to 2^30 rows and columns, not {}×{}", sizes[0], sizes[1]);
            return Err(Error::invalid(argument, message));
        }
        Ok([0, 1].map(|axis| Side::whole(input[axis], sizes[axis])))
    }

    fn sides_of(&self, input: Format) -> Result<[Side; 2]> {
        self.sides([input.shape.height, input.shape.width])
    }

    /// The size of some `outputs`, and the rows and columns of the `input` that `method` makes them from.
    fn part(
        &self,
        method: ResizeMethod,
        input: [usize; 2],
        outputs: [Range<usize>; 2],
    ) -> Result<(Self, [Range<usize>; 2])> {
        let whole = self.sides(input)?;
        let inputs = [0, 1].map(|axis| {
            let filter = method.filter(DType::U8).unwrap_or(Filter::Linear);
            let read = Axis::new(filter, whole[axis].clone()).inputs(outputs[axis].clone());
            // One more on each side serves every type, whichever way its windows' ends round.
            read.start.saturating_sub(1)..input[axis].min(read.end + 1)
        });
        let side =
            |axis: usize| Side { outputs: outputs[axis].clone(), skipped: inputs[axis].start, ..whole[axis] };
        Ok((Self::Part([side(0), side(1)]), inputs))
    }

    /// Input pixels from one pixel of the result to the next.
    fn step(&self, input: Format) -> [f64; 2] {
        self.sides_of(input).map_or([1.0; 2], |sides| sides.map(|side| side.ratio()))
    }
}

fn resized(input: Shape, [rows, columns]: &[Side; 2]) -> Shape {
    Shape { height: rows.outputs.len(), width: columns.outputs.len(), ..input }
}

impl Resize {
    /// To this size, by the linear method.
    pub fn new(height: usize, width: usize) -> Self {
        Self { size: Size::Pixels([height, width]), method: ResizeMethod::default() }
    }

    /// To the whole size that is nearest to `scale` times the input's, and at least one pixel.
    pub fn by(scale: f64) -> Self {
        Self { size: Size::Scale(scale), method: ResizeMethod::default() }
    }

    /// By another method.
    #[must_use]
    pub fn with_method(self, method: ResizeMethod) -> Self {
        Self { method, ..self }
    }

    fn stage(&self, input: Format) -> Result<Box<dyn Stencil>> {
        let sides = self.size.sides_of(input)?;
        let output = Format::new(resized(input.shape, &sides), input.dtype);
        Ok(match self.method.filter(input.dtype).filter(|_| !sides.iter().all(Side::is_kept)) {
            Some(filter) => Box::new(ResizeStage::new(filter, sides, input, output, Vec::new())),
            None => Box::new(NearestStage::new(&sides, output)),
        })
    }
}

impl Execute for Resize {
    fn name(&self) -> &'static str {
        "resize"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        Ok(Format::new(resized(input.shape, &self.size.sides_of(input)?), input.dtype))
    }

    fn effect_on(&self, input: Format) -> Effect {
        Effect { step: self.size.step(input), ..Effect::NONE }
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        run.stencil(&*self.stage(input.format())?, input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        Ok(Some(vec![Step(StepKind::Other(self.stage(input)?))]))
    }
}
