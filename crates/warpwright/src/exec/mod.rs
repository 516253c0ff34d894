//! Runs operations' stages: on threads, in launches that fit the budget, and in strips that fit memory.

mod accumulating;
mod automatic;
mod chain;
mod copy;
mod slicing;
mod streaming;
mod strips;
#[cfg(test)]
mod tests;
mod threads;
mod verify;
mod walk;

use std::ops::Range;

pub(crate) use copy::{Stores, copy};
pub(crate) use strips::CheckedSource;
pub use strips::{StripSink, StripSource};
pub(crate) use verify::first_difference;

use crate::device::Settings;
use crate::gpu::Queue;
use crate::image::{Memory, Source, Target};
use crate::stage::{Cost, Stencil};
use crate::{Error, Format, Image, Result};

/// An operation's input.
pub enum Input<'a> {
    Image(Image<'a>),
    Strips(&'a mut dyn StripSource),
}

impl Input<'_> {
    pub(crate) fn format(&self) -> Format {
        match self {
            Self::Image(image) => image.format(),
            Self::Strips(source) => source.format(),
        }
    }
}

/// Where an operation's result goes. An image has been checked to have the result's format.
pub enum Output<'a> {
    Image(Image<'a>),
    Strips(&'a mut dyn StripSink),
}

/// One call's device and settings.
#[derive(Clone)]
pub struct Run<'a> {
    pub(crate) settings: &'a Settings,
    operation: &'static str,
    /// The GPU that was asked for, or that an image is on.
    queue: Option<Queue>,
    /// Whether the caller has a host image, and so waits for the result in any case.
    waits: bool,
    /// The part of the call's progress that this run covers.
    span: Range<f64>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        settings: &'a Settings,
        operation: &'static str,
        queue: Option<Queue>,
        waits: bool,
    ) -> Self {
        Self { settings, operation, queue, waits, span: 0.0..1.0 }
    }

    /// The run for a step that makes up `span` of this one's progress.
    pub(crate) fn part(&self, span: Range<f64>) -> Self {
        Self { span: self.overall(span.start)..self.overall(span.end), ..self.clone() }
    }

    fn overall(&self, done: f64) -> f64 {
        self.span.start + done * (self.span.end - self.span.start)
    }

    /// Tells the caller how much is done, and fails if the caller wants to stop.
    pub(crate) fn report(&self, done: f64) -> Result<()> {
        match &self.settings.progress {
            Some(progress) if progress(self.overall(done)).is_break() => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    /// The GPU of this run, or `None` for the CPU. An automatic device has one only within [`Self::settled`].
    pub(crate) fn queue(&self) -> Option<&Queue> {
        self.queue.as_ref()
    }

    /// A new image in the memory of this run's processor. On a GPU its values are undefined.
    pub(crate) fn scratch(&self, format: Format) -> Result<Image<'static>> {
        self.queue().map_or_else(|| Image::zeros(format), |queue| Image::on_device(queue, format))
    }

    /// Runs a stage. The input and the output may each be on the host, on the device, or in strips.
    pub(crate) fn stencil(&self, stage: &dyn Stencil, input: Input, output: Output) -> Result<()> {
        self.stencils(&[stage], input, output)
    }

    /// The same for one or more stages in a row. Only the first may wrap.
    pub(crate) fn stencils(&self, stages: &[&dyn Stencil], input: Input, output: Output) -> Result<()> {
        let bytes = input.format().bytes() + stages[stages.len() - 1].output().bytes();
        self.settled(Cost::of_all(stages.iter().copied()), 1, bytes, |run| run.chain(stages, input, output))
    }

    /// Computes whole rows that are in host or device memory.
    fn rows(&self, stage: &dyn Stencil, source: &Source, target: &mut Target) -> Result<()> {
        let resident = source.grid().memory == Memory::Device && target.grid().memory == Memory::Device;
        match self.queue() {
            None => self.stencil_on_cpu(stage, source, target)?,
            Some(queue) if resident => self.stencil_on_gpu(queue, stage, source, target)?,
            Some(queue) => streaming::run(self, queue, stage, source, target)?,
        }
        if self.settings.verify { verify::stencil(self, stage, source, target) } else { Ok(()) }
    }

    fn stencil_on_cpu(&self, stage: &dyn Stencil, source: &Source, target: &mut Target) -> Result<()> {
        let (threads, most) = self.tiling(target.region(), stage.cost(), stage.repeated_rows());
        let tiles = match stage.walks_through_images() {
            true => target.tiles_through_images(most, stage.image_halo()),
            false => target.tiles(most, stage.repeated_rows()),
        };
        self.each(threads, tiles, |mut tile| stage.run_cpu(self.settings.simd, source, &mut tile))
    }

    fn stencil_on_gpu(
        &self,
        queue: &Queue,
        stage: &dyn Stencil,
        source: &Source,
        target: &mut Target,
    ) -> Result<()> {
        self.sliced(queue, target, stage.cost(), stage.repeated_rows(), &mut |slice| {
            stage.run_gpu(queue, source, slice)
        })
    }
}
