//! The median filter. Every method picks the same value, so each device chooses its own by the window's size.

mod cpu;
mod gpu;
mod histograms;
mod network;
mod ranks;
#[cfg(test)]
mod reference;
mod rows;
mod small;
mod spec;
mod squares;
#[cfg(test)]
mod tests;
mod workloads;

use std::ops::Range;

use network::Network;
pub(super) use spec::FAMILY;

use super::{Effect, Execute, Extent};
use crate::exec::{Input, Output, Run};
use crate::gpu::Queue;
use crate::image::{Source, Target};
use crate::simd::SimdLevel;
use crate::stage::{Border, Cost, Stack, Stencil, Step};
use crate::{Error, Format, Result, Volumes};

/// These two bound the memory that a thread sorts in.
const LONGEST_SIDE: usize = 4095;
const MOST_VALUES: usize = 1 << 20;

/// The middle value of each window, for every channel, as `scipy.ndimage.median_filter` gives it.
///
/// The sides are odd, and three of them take the batch as a volume. A NaN makes its windows NaN.
///
/// ```
/// use warpwright::{Device, Image, Median, Shape};
///
/// let row = Image::from_slice(Shape::new(1, 5, 1), &[1u8, 2, 200, 4, 5])?;
/// assert_eq!(Device::cpu().apply(&Median::new([1, 3]), &row)?.as_slice::<u8>()?, [1, 2, 4, 5, 5]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Median {
    size: Extent,
    border: Border,
    constant: f64,
    volumes: Volumes,
}

impl Median {
    /// A window of up to 4,095 pixels a side, and 2²⁰ in all.
    pub fn new(size: impl Into<Extent>) -> Self {
        Self { size: size.into(), border: Border::default(), constant: 0.0, volumes: Volumes::ONE }
    }

    /// What lies past the edges. The default is [`Border::Replicate`].
    #[must_use]
    pub fn with_border(self, border: Border) -> Self {
        Self { border, ..self }
    }

    /// The value outside the image for [`Border::Constant`], which is rounded to its type. The default is zero.
    #[must_use]
    pub fn with_constant(self, constant: f64) -> Self {
        Self { constant, ..self }
    }

    /// How the batch divides into volumes, for a window of three sizes. By default it is one.
    #[must_use]
    pub fn with_volumes(self, volumes: Volumes) -> Self {
        Self { volumes, ..self }
    }

    fn radii(&self) -> Result<[usize; 3]> {
        let radii = self.size.radii(LONGEST_SIDE)?;
        let values: usize = radii.iter().map(|radius| 2 * radius + 1).product();
        if values > MOST_VALUES {
            return Err(Error::invalid("size", format!("holds {values} pixels; use at most {MOST_VALUES}")));
        }
        Ok(radii)
    }

    fn stage(&self, format: Format) -> Result<Stage> {
        self.border.check_constant(self.constant)?;
        let (radii, stack) = (self.radii()?, self.size.stack(self.volumes, format)?);
        Ok(Stage { format, radii, stack, border: self.border, constant: self.constant })
    }
}

impl Execute for Median {
    fn name(&self) -> &'static str {
        "median"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        Ok(self.stage(input)?.format)
    }

    fn effect(&self) -> Effect {
        Effect::NONE
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        run.stencil(&self.stage(input.format())?, input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        Ok(Some(vec![Step::other(self.stage(input)?)]))
    }
}

struct Stage {
    format: Format,
    /// Along z, y and x.
    radii: [usize; 3],
    stack: Stack,
    border: Border,
    constant: f64,
}

impl Stage {
    fn sides(&self) -> [usize; 3] {
        self.radii.map(|radius| 2 * radius + 1)
    }

    /// In a window.
    fn values(&self) -> usize {
        self.sides().iter().product()
    }

    /// About how many steps of a network make one median.
    fn network_steps(&self) -> usize {
        let [depth, height, width] = self.sides();
        Network::steps_for_a_window(depth * width, height)
    }
}

impl Stencil for Stage {
    fn output(&self) -> Format {
        self.format
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        rows.start as isize - self.radii[1] as isize..(rows.end + self.radii[1]) as isize
    }

    fn source_images(&self, images: Range<usize>) -> Range<usize> {
        self.stack.around(images, self.radii[0], self.border == Border::Wrap)
    }

    fn wraps(&self) -> bool {
        self.border == Border::Wrap
    }

    fn halo(&self) -> usize {
        2 * self.radii[1]
    }

    fn image_halo(&self) -> usize {
        self.stack.halo(self.radii[0])
    }

    fn cost(&self) -> Cost {
        let channels = self.format.shape.channels as f64;
        let bytes = 2.0 * channels * self.format.dtype.size() as f64;
        Cost { bytes, operations: channels * gpu::operations(self) as f64, ..Cost::default() }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        cpu::run(self, level, source, target);
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        gpu::run(self, queue, source, target)
    }
}
